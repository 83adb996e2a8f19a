"""Simulated approaches to a piece of furniture: the data on which crop goals are trained and scored."""

from dataclasses import dataclass

from numpy.random import Generator

from labkit.core.images import Box
from labkit.core.parallel import seeded
from labkit.vision.labels import box_around
from labkit.vision.views import ROBOT_SIZE, ROOM_COUNT, beside, is_free
from labkit.world.camera import Camera, View
from labkit.world.lens import photograph
from labkit.world.lived_in import lived_in
from labkit.world.looks import dress, random_camera
from labkit.world.render import Frame, render
from labkit.world.rooms import Item, Room, make_room
from labkit.world.scene import Scene

# For each later frame: the share of the starting distance that remains, and how far the heading strays (radians).
STAGES = ((1.0, 0.4), (0.7, 0.4), (0.45, 0.5), (0.25, 0.5), (0.1, 0.4), (0.0, 0.4), (0.7, 2.0), (0.3, 2.0))
LAST_GAP_M = 0.25
LEAST_PIXELS = 60


@dataclass(frozen=True, eq=False)
class Approach:
    item: Item
    box: Box  # around what the first frame shows of the item
    frames: list[Frame]  # the first, then one for each of STAGES
    gaps_m: list[float]  # from each frame's camera to the item's outline


def approach(number: int, split: str = "train", seed: int = 0) -> Approach:
    """Frames on the way to one goal, from 1.2 to 4 m. Every third is photographed in a lived-in room."""
    rng = seeded("approach", split, seed, number)
    room, photographed = make_room(split, number % ROOM_COUNT), number % 3 == 2
    room = lived_in(room, rng) if photographed else room
    scene = dress(room, rng, textures=split)
    camera = random_camera(rng)
    if photographed and rng.random() < 0.6:
        height_m = rng.uniform(0.5, 1.6)
        camera = Camera(rng.uniform(50, 75), height_m, height_m * rng.uniform(10, 25))

    while True:
        item, bearing_rad, gap_m = room.items[rng.integers(len(room.items))], rng.uniform(0, 6.3), rng.uniform(1.2, 4)
        first = _view_of(room, camera, item, bearing_rad, gap_m, rng.uniform(-0.5, 0.5))
        if first and (render(scene, first, ROBOT_SIZE, antialias=False).ids == item.body).sum() >= LEAST_PIXELS:
            break
    views, gaps_m = [first], [gap_m]
    for remaining, stray_rad in STAGES:
        later_m = LAST_GAP_M + remaining * (gap_m - LAST_GAP_M) + 0.5 * camera.height_m * photographed
        for _ in range(20):
            view = _view_of(room, camera, item, bearing_rad + rng.normal(0, 0.45), later_m, rng.normal(0, stray_rad))
            if view:
                views.append(view)
                gaps_m.append(later_m)
                break
    frames = _frames(scene, views, photographed, rng)
    return Approach(item, box_around(frames[0].ids == item.body), frames, gaps_m)


def _view_of(room: Room, camera: Camera, item: Item, bearing_rad: float, gap_m: float, turn_rad: float) -> View | None:
    x_m, y_m = place = beside(item, bearing_rad, gap_m)
    return camera.at(x_m, y_m, bearing_rad + turn_rad) if is_free(room, place, camera.height_m) else None


def _frames(scene: Scene, views: list[View], photographed: bool, rng: Generator) -> list[Frame]:
    if not photographed:
        return [render(scene, view, ROBOT_SIZE) for view in views]
    # One camera took the whole approach, so most frames share its faults.
    lens = int(rng.integers(2**31))
    return [
        photograph(scene, view, ROBOT_SIZE, seeded(lens, k * (rng.random() < 0.25))) for k, view in enumerate(views)
    ]
