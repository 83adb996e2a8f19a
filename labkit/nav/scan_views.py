"""The Scan Net's training data: frames on the way to goals, in plain, lived-in and odd rooms, with their true scans."""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator

from labkit.core.arrays import Array
from labkit.core.images import check_box
from labkit.core.parallel import seeded
from labkit.nav.arena import Arena
from labkit.nav.scanner import clues
from labkit.nav.scans import HAS_GOAL, IS_GOAL, true_scans
from labkit.nav.scenario import Scenario, styled_room
from labkit.nav.scenarios import TRAINING_ROOMS, acceptable, by_name, propose, set_moving
from labkit.vision.crops import CUES
from labkit.vision.labels import box_around
from labkit.vision.perception import Perception
from labkit.vision.train_collision import quantised
from labkit.world.camera import Camera
from labkit.world.lens import PHOTOS, photograph
from labkit.world.looks import dress, random_camera
from labkit.world.render import Frame, render
from labkit.world.rooms import FLOOR

STYLES = ("plain",) * 5 + ("odd",) * 3 + ("lived in",)
SIZES = ((168, 126),) * 7 + ((140, 140), (140, 140), (196, 112))
DRIVES = 5  # in each room
GAPS_M = (0.25, 0.35, 0.5, 0.7, 1.0, 1.3, 1.7, 2.2, 3.0)  # from the goal, of the frames after a drive's first


def room_views(eyes: Perception, number: int, split: str = "train", seed: int = 0) -> list[Array]:
    """Up to 50 frames of one room: the network's three inputs, then the true scans and maps. None may be found."""
    rng = seeded("scan views", split, seed, number)
    index, style, size = TRAINING_ROOMS + number, STYLES[number % len(STYLES)], SIZES[rng.integers(len(SIZES))]
    items = styled_room(split, index, style).items
    proposed = [propose(rng, split, index, items[k], style) for k in rng.integers(len(items), size=60 * bool(items))]
    found = acceptable([replace(s, camera=any_camera(rng), frame_px=size, textures=split) for s in proposed])
    chosen = ((set_moving(found, rng)[:3] if number % 2 else []) + found[::-1])[:DRIVES]
    chosen = [(by_name([s]) or [s])[0] if rng.random() < 0.35 else s for s in chosen]
    views = [view for scenario in chosen for view in drive_views(eyes, scenario, rng)]
    return [np.stack(column) for column in zip(*views, strict=True)]


def any_camera(rng: Generator) -> Camera:
    if rng.random() < 0.12:
        height_m = rng.uniform(0.1, 1.0)
        return Camera(rng.uniform(40, 92), height_m, rng.uniform(-5, 5 + 25 * height_m))
    camera, kind = random_camera(rng), rng.random()
    return Camera() if kind < 0.25 else replace(camera, pitch_deg=0.0) if kind < 0.65 else camera


def drive_views(eyes: Perception, scenario: Scenario, rng: Generator) -> list[tuple[Array, ...]]:
    arena, photographed = Arena([scenario]), rng.random() < (0.15 if scenario.style == "plain" else 0.5)
    poses, camera = places(arena, rng), scenario.camera
    scene = dress(scenario.room, rng, PHOTOS, scenario.textures) if photographed else scenario.scene()
    lens, frames = int(rng.integers(2**31)), []
    hfov, height, pitch, roll = rng.normal(0, (0.02, 0.03, 1.0, 1.0)) * photographed * rng.random()
    told = Camera(camera.hfov_deg * (1 + hfov), camera.height_m * (1 + height), camera.pitch_deg + pitch)
    scene = scenario.moved(scene, 0)
    for x, y, heading in poses:
        view, size = camera.at(x, y, heading, roll), scenario.frame_px
        frames.append(photograph(scene, view, size, seeded(lens)) if photographed else render(scene, view, size))
    if not (first := frames[0].ids == scenario.goal).any():
        return []
    features, box = eyes.encode([frame.rgb for frame in frames]), box_around(first)
    # People draw looser boxes than a simulator does.
    slack = rng.uniform(-0.08, 0.2, 4) * (-1, -1, 1, 1) * np.tile(np.subtract(box[2:], box[:2]), 2)
    box = check_box(box + slack * (rng.random() < 0.25), *scenario.frame_px)
    goal = eyes.goal_from_category(scenario.category) if scenario.by_name else eyes.goal_from_box(features[0], box)

    views: list[tuple[Array, ...]] = []
    scans = true_scans(arena, np.zeros(len(poses), int), poses)
    for frame, seen, scan in zip(frames, features, scans, strict=True):
        hints, shown = clues(eyes, seen, goal, told), np.isin(frame.ids, scenario.goals)
        hints[-CUES:] *= rng.random() > 0.08  # so that a goal map alone, as a category gives, may mark anything
        scan[HAS_GOAL] = np.maximum(scan[HAS_GOAL] * (shown.sum() > 20), scan[IS_GOAL])
        cells = quantised(seen.cells)
        views.append((cells.numpy(), seen.small, hints.half().numpy(), scan, true_maps(frame, shown)))
    return views


def places(arena: Arena, rng: Generator) -> Array:
    """The start, then a free pose at each of `GAPS_M`: near the straight way, and often close to an obstacle."""
    scenario, count = arena.scenarios[0], 300
    goal = next(item for item in scenario.room.items if item.body == scenario.goal)
    centre = (goal.low + goal.high)[:2] / 2
    points = centre + rng.random((count, 1)) * (arena.starts[0, :2] - centre) + rng.normal(0, 0.5, (count, 2))
    clearance_m, goal_m = arena.measure(np.zeros(count, int), points)
    free = (np.minimum(clearance_m, goal_m) > 0.16) & ((points > 0) & (points < scenario.room.size_m)).all(axis=1)
    misfit = np.abs(np.log((goal_m + 1e-6) / np.array(GAPS_M)[:, None])) + 0.5 * rng.random((len(GAPS_M), count))
    picks = np.unique((misfit + rng.random((len(GAPS_M), 1)) * clearance_m + 100 * ~free).argmin(axis=1))
    points = points[picks[free[picks]]]
    stray_rad = rng.normal(0, rng.choice((0.35, 0.35, 0.7, 1.5), len(points)))
    return np.vstack([arena.starts, np.column_stack([points, np.arctan2(*(centre - points).T[::-1]) + stray_rad])])


def true_maps(frame: Frame, shown: Array) -> Array:
    """(3, rows, columns): each cell's mean log depth, and the shares of it that are not floor, and that are goal."""
    maps = np.array([np.log(frame.depth.clip(0.05, 10)), frame.ids > FLOOR, shown], np.float32)
    return torch.nn.functional.avg_pool2d(torch.from_numpy(maps), 7).half().numpy()
