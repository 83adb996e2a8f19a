"""Scores in simulated rooms that nothing was trained on, from a robot's camera."""

import math

import numpy as np

from labkit.core.parallel import fan_out, seeded
from labkit.vision.approaches import approach
from labkit.vision.collision import HORIZON_M
from labkit.vision.labels import cell_targets, split_into_cells
from labkit.vision.names import INDOOR
from labkit.vision.perception import Perception
from labkit.vision.scores import recall_and_precision
from labkit.vision.views import ROBOT_SIZE, category_masks, is_free, room_shots
from labkit.world.camera import Camera, true_flow
from labkit.world.looks import dress
from labkit.world.render import render
from labkit.world.rooms import FLOOR, make_room

Samples = dict[str, list[float]]
GRID = (18, 24)


def evaluate_rendered(eyes: Perception, rooms: int, split: str = "test") -> dict[str, float]:
    """The mean of every score over `rooms` rooms: eight views, one approach and two turns in each."""

    def in_room(index: int) -> Samples:
        # Rooms numbered like this are the navigator's kind: cleanly rendered, from a low camera.
        samples = _views(eyes, 5 * index, split) | _turns(eyes, index, split)
        return samples | (_approach(eyes, 3 * index, split) if "crops" in eyes.heads else {})

    merged: Samples = {}
    for samples in fan_out(in_room, range(rooms), label="rooms"):
        for name, values in samples.items():
            merged.setdefault(name, []).extend(values)
    predicted, truth = (np.array(merged.pop(name), bool) for name in ("predicted", "truth"))
    scores = dict(zip(("collision_recall", "collision_precision"), recall_and_precision(predicted, truth), strict=True))
    return {"rooms": rooms} | scores | {name: float(np.mean(values)) for name, values in merged.items() if values}


def _goal_samples(samples: Samples, kind: str, goal: np.ndarray, mask: np.ndarray) -> None:
    """Does the map point at the goal where 1% of the view shows it, and stay low where none does?"""
    shown = split_into_cells(mask, *GRID).any(axis=-1)
    if mask.mean() > 0.01:
        samples.setdefault(f"{kind}_pointing", []).append(float(shown.flat[goal.argmax()]))
        samples.setdefault(f"{kind}_peak_present", []).append(goal.max())
    elif not mask.any():
        samples.setdefault(f"{kind}_peak_absent", []).append(goal.max())


def _views(eyes: Perception, number: int, split: str) -> Samples:
    samples: Samples = {"predicted": [], "truth": [], "log_depth_error": [], "obstacle_error": []}
    shots = room_shots(number, split)
    for shot, features in zip(shots, eyes.encode([shot.frame.rgb for shot in shots]), strict=True):
        maps = eyes.maps_from([features], cameras=[shot.camera])[0]
        log_depth, near, nearness = cell_targets(shot.frame.depth.clip(max=HORIZON_M), shot.frame.ids > FLOOR, *GRID)
        samples["predicted"].extend(maps.collision.ravel() > 0.5)
        samples["truth"].extend(near.ravel())
        samples["log_depth_error"].append(np.abs(np.log(maps.distance) - log_depth).mean())
        samples["obstacle_error"].append(np.abs(maps.obstacle - nearness).mean())
        if "categories" in eyes.heads:
            for name, mask in zip(INDOOR, category_masks(shot), strict=True):
                _goal_samples(samples, "category", eyes.goal_map(features, name), mask)
    return samples


def _approach(eyes: Perception, number: int, split: str) -> Samples:
    drive = approach(number, split)
    first, *later = eyes.encode([frame.rgb for frame in drive.frames])
    samples: Samples = {}
    for kind, method in (("crop", "template"), ("correlation", "correlation")):
        goal = eyes.goal_from_box(first, drive.box, method)
        for frame, features in zip(drive.frames[1:], later, strict=True):
            _goal_samples(samples, kind, eyes.goal_map(features, goal), frame.ids == drive.item.body)
    return samples


def _turns(eyes: Perception, index: int, split: str) -> Samples:
    """Flow after a turn of up to 15 degrees, and of 30 to 45, each with a 20 cm step: its error in pixels."""
    rng, room, camera = seeded("turns", split, index), make_room(split, index), Camera()
    scene, samples = dress(room, rng, textures=split), {}
    for name, turn_deg in (
        ("flow_error_px_small_turn", rng.uniform(0, 15)),
        ("flow_error_px_large_turn", rng.uniform(30, 45)),
    ):
        while True:
            end, heading_rad = rng.uniform(0, room.size_m), rng.uniform(-math.pi, math.pi)
            start = end - 0.2 * np.array([math.cos(heading_rad), math.sin(heading_rad)])
            if is_free(room, start, camera.height_m) and is_free(room, end, camera.height_m):
                break
        before = camera.at(start[0], start[1], heading_rad + math.radians(turn_deg) * rng.choice((-1, 1)))
        now = camera.at(end[0], end[1], heading_rad)
        frames = render(scene, before, ROBOT_SIZE), render(scene, now, ROBOT_SIZE)
        truth = true_flow(frames[1].depth, now, before)[:, 3::7, 3::7]  # at the cells' centres
        error = eyes.flow(*eyes.encode([frame.rgb for frame in frames])) - truth
        samples[name] = list(np.hypot(error[0] * ROBOT_SIZE[0], error[1] * ROBOT_SIZE[1])[truth.any(axis=0)])
    return samples
