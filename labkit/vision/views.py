"""Training pictures: where a robot or a person would hold a camera in a simulated room, and what it sees."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from labkit.core.arrays import Array
from labkit.core.parallel import seeded
from labkit.vision.names import INDOOR, RENAMED
from labkit.world.camera import Camera
from labkit.world.lens import PHOTOS, photograph
from labkit.world.lived_in import WORKTOPS, lived_in
from labkit.world.looks import dress, random_camera
from labkit.world.randomization import ROOMS, Randomization
from labkit.world.render import Frame, render
from labkit.world.rooms import WALLS, Item, Room, make_room

ROOM_COUNT = 1000
KINDS = ("robot", "tall robot", "tall robot", "table", "table", "close", "hand", "hand")  # the views of one room
ROBOT_SIZE = (168, 126)
SIZES = (ROBOT_SIZE,) * 7 + ((196, 112), (196, 112), (126, 168), (112, 196), (140, 140))
PLAIN = PHOTOS.without(*PHOTOS.groups)  # every room in its usual colours, under one lamp, through a perfect lens


@dataclass(frozen=True, eq=False)
class Shot:
    frame: Frame
    camera: Camera
    items: tuple[Item, ...]  # the room's furniture, which the frame's ids refer to


def room_shots(number: int, split: str = "train", seed: int = 0, table: Randomization = PHOTOS) -> list[Shot]:
    """Several views of one room, each with a new look.

    Two rooms in five are the navigator's own kind, cleanly rendered. The others are lived in and photographed,
    by robots and by hand. With `table=PLAIN` the rooms and the cameras' places stay, and only the looks are fixed.
    """
    rng = seeded("shots", split, seed, number)
    room, clean = make_room(split, number % ROOM_COUNT), number % 5 < 2
    size = ROBOT_SIZE if clean else SIZES[rng.integers(len(SIZES))]
    room = room if clean else lived_in(room, rng)
    shots = []
    for index, kind in enumerate(("robot",) * len(KINDS) if clean else KINDS):
        looks = seeded("looks", split, seed, number, index)
        scene = dress(room, looks, ROOMS if clean and table is PHOTOS else table, split)
        while True:
            camera, x_m, y_m, heading_rad = _place_camera(room, kind, rng)
            if size[0] < size[1]:  # a camera turned on its side
                camera = replace(camera, hfov_deg=max(35.0, 0.75 * camera.hfov_deg))
            shake_deg = 0 if clean else 1 if "robot" in kind else rng.choice((2, 2, 4, 15))
            view = camera.at(x_m, y_m, heading_rad, roll_deg=rng.normal(0, shake_deg))
            # Robots do drive up to bare walls, but people seldom photograph them.
            wall_share = np.mean(render(scene, view, (16, 12), antialias=False).ids == WALLS)
            if wall_share < 0.6 or rng.random() < (0.5 if clean else 0.12):
                break
        frame = render(scene, view, size) if clean else photograph(scene, view, size, looks, table)
        shots.append(Shot(frame, camera, room.items))
    return shots


def category_masks(shot: Shot) -> np.ndarray:
    """(categories, height, width): which pixels show each of the `INDOOR` categories."""
    bodies = [[i.body for i in shot.items if RENAMED.get(i.category, i.category) == name] for name in INDOOR]
    return np.stack([np.isin(shot.frame.ids, ids) for ids in bodies])


def _place_camera(room: Room, kind: str, rng: Generator) -> tuple[Camera, float, float, float]:
    """A camera, its place and its heading. Most face a piece of furniture from close by; the rest, anywhere."""
    targets = [item for item in room.items if kind != "table" or item.category in WORKTOPS]
    while True:
        item, heading_rad = targets[rng.integers(len(targets))], rng.uniform(-math.pi, math.pi)
        hfov_deg = rng.triangular(38, 56, 92)
        if kind in ("table", "close"):
            point = np.append(rng.normal((item.low + item.high)[:2] / 2, 0.2), min(item.high[2], 0.8))
            range_m, pitch_deg = rng.uniform(0.5, 1.9), rng.triangular(5, 35, 70)
            camera = Camera(hfov_deg, point[2] + range_m * math.sin(math.radians(pitch_deg)), pitch_deg)
            place = point[:2] - range_m * math.cos(math.radians(pitch_deg)) * direction(heading_rad)
        else:
            camera = random_camera(rng)
            if kind == "tall robot":
                height_m = rng.uniform(0.1, 0.9)
                camera = Camera(hfov_deg, height_m, rng.uniform(-8, 10 + 30 * height_m))
            elif kind == "hand":
                camera = Camera(hfov_deg, rng.uniform(0.8, 1.8), rng.triangular(-12, 18, 55))
            place = rng.uniform(0, room.size_m)
            if rng.random() < 0.55:
                place = beside(item, heading_rad, 0.12 + rng.exponential(0.5 + 0.5 * (kind == "hand")))
                heading_rad += rng.normal(0, 0.4)
        if is_free(room, place, camera.height_m) and camera.height_m < 2:
            return camera, place[0], place[1], heading_rad


def direction(heading_rad: float) -> Array:
    return np.array([math.cos(heading_rad), math.sin(heading_rad)])


def beside(item: Item, heading_rad: float, gap_m: float) -> Array:
    """The point on the floor from which `item` lies straight ahead, its outline `gap_m` away."""
    ahead, half = direction(heading_rad), (item.high - item.low)[:2] / 2
    return (item.low + item.high)[:2] / 2 - ahead * (gap_m + (half / (np.abs(ahead) + 1e-9)).min())


def is_free(room: Room, place: Array, height_m: float) -> bool:
    """Whether a camera fits there: inside the room, and over, beside or (for a high table) under the furniture."""
    if (place < 0.15).any() or (place > np.subtract(room.size_m, 0.15)).any():
        return False
    return not any(
        (item.low[:2] - 0.03 < place).all() and (place < item.high[:2] + 0.03).all()
        for item in room.items
        if height_m < item.high[2] + 0.2 and not (item.category in ("table", "desk") and height_m < item.high[2] - 0.25)
    )
