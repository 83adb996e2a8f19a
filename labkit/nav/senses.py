"""What a policy sees: a few coarse maps, made by the networks from pixels or, for training, from geometry."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch.nn.functional import adaptive_avg_pool2d, adaptive_max_pool2d

from labkit.core.arrays import Array
from labkit.nav.arena import Arena
from labkit.nav.footprints import TARGET
from labkit.nav.glance import Glances, robot_from_world
from labkit.nav.scanner import ScanNet, anchored, scan_frames
from labkit.nav.scans import spoiled, true_scans
from labkit.vision.backbone import Features
from labkit.vision.labels import near_obstacle, obstacle_nearness
from labkit.vision.perception import Goal, Maps, Perception
from labkit.world.camera import flow_between
from labkit.world.render import render
from labkit.world.rooms import FLOOR, WALLS

ROWS, COLUMNS = 6, 12
COLLISION, OBSTACLE, GOAL, FLOW_X, FLOW_Y = range(5)  # the channels


class Senses(Protocol):
    def __call__(self, which: Array, poses: Array, previous: Array, t: int = 0) -> Array:
        """Maps (robots, 5, ROWS, COLUMNS) from these poses, each reached from its `previous` one."""

    def scans(self, which: Array, poses: Array, t: int = 0) -> Array:
        """Scans (robots, SCAN_ROWS, WEDGES). From pixels, they are of the frames that the last maps came from."""


def coarsen(collision: Array, obstacle: Array, goal: Array, flow: Array) -> Array:
    """Batches of maps, stacked at the policy's size. A cell keeps its worst obstacle, and the mean of the rest."""

    def pooled(maps: Array, pool: Callable[..., Any]) -> Array:
        return pool(torch.as_tensor(maps, dtype=torch.float32), (ROWS, COLUMNS)).numpy()

    worst = pooled(np.stack([collision, obstacle], axis=1), adaptive_max_pool2d)
    return np.hstack([worst, pooled(goal[:, None], adaptive_avg_pool2d), pooled(flow, adaptive_avg_pool2d)])


def observe(maps: Sequence[Maps], flows: Sequence[Array | None]) -> Array:
    """Perception's maps as a policy's input. A first frame has None for its flow."""
    collision, obstacle = np.array([m.collision for m in maps]), np.array([m.obstacle for m in maps])
    still = np.zeros((2, *collision.shape[1:]))
    flow = np.array([still if each is None else each for each in flows])
    return coarsen(collision, obstacle, np.array([m.goal for m in maps]), flow)


class ScanSenses:
    """Scans straight from the room's shapes: perfect, or with `rng` spoiled like the Scan Net's. Its maps are empty."""

    def __init__(self, arena: Arena, rng: Generator | None = None) -> None:
        self.arena, self.rng = arena, rng

    def __call__(self, which: Array, poses: Array, previous: Array, t: int = 0) -> Array:
        return np.empty((len(which), 0))

    def scans(self, which: Array, poses: Array, t: int = 0) -> Array:
        scans = true_scans(self.arena, which, poses, t)
        return scans if self.rng is None else spoiled(scans, self.rng)


class GeometrySenses(ScanSenses):
    """Maps from the room's shapes too, hundreds of times cheaper than the networks'.

    Without `rng` they are perfect. With it they have errors like the networks': misjudged distances, missed and
    imagined obstacles, blurred edges, and other furniture that resembles the goal for a whole episode.
    """

    def __init__(self, arena: Arena, rng: Generator | None = None) -> None:
        super().__init__(arena, rng)
        self.glances = Glances(arena)
        bodies = 1 + arena.plans.roles.shape[1]  # the last column is for "nothing"
        self.likeness = np.zeros((len(arena), bodies), np.float32)
        self.depth_scale = np.ones(len(arena), np.float32)
        strength: Array | float = 1.0
        if rng is not None:
            self.likeness[:] = 0.9 * rng.random(self.likeness.shape) ** 7
            self.likeness[:, [FLOOR, WALLS]] *= 0.2
            self.depth_scale[:] = rng.lognormal(0, 0.06, len(arena))
            strength = rng.uniform(0.7, 1.2, (len(arena), 1))
        self.likeness[:, :-1] = np.where(arena.plans.roles == TARGET, strength, self.likeness[:, :-1])

    def __call__(self, which: Array, poses: Array, previous: Array, t: int = 0) -> Array:
        depth, ids = self.glances(which, poses, t)
        mount = self.glances.camera_from_robot[which]
        motion = mount @ robot_from_world(previous) @ np.linalg.inv(mount @ robot_from_world(poses))
        flow = flow_between(depth[:, 1::3, 1::3], motion, self.glances.half_span[which])
        depth *= self.depth_scale[which, None, None]
        if self.rng is not None:
            depth *= self.rng.lognormal(0, 0.08, (len(which), 1, 1)).astype(np.float32)
        solid, goal = ids > FLOOR, self.likeness[which[:, None, None], ids]
        maps = coarsen(near_obstacle(depth, solid), obstacle_nearness(depth, solid), goal, flow)
        return maps if self.rng is None else _corrupt(maps, self.rng)


def _corrupt(maps: Array, rng: Generator) -> Array:
    noise = rng.standard_normal(maps.shape, np.float32)
    seen = maps[:, :FLOW_X]
    beside = np.maximum(seen[..., [0, *range(COLUMNS - 1)]], seen[..., [*range(1, COLUMNS), -1]])
    seen += np.maximum(beside - seen, 0) * 0.6 * rng.random(seen[:, :1].shape, np.float32) ** 2
    maps[:, :GOAL] *= 1 - 0.6 * rng.random(maps[:, :1].shape, np.float32) ** 16
    maps[:, GOAL] *= np.exp(0.2 * rng.standard_normal((len(maps), 1, 1)) + 0.2 * noise[:, 0])
    maps += noise * np.array([0.08, 0.03, 0.01, 0.05, 0.02], np.float32)[:, None, None]
    np.clip(maps[:, :FLOW_X], 0, 1, out=maps[:, :FLOW_X])
    return maps


class PixelSenses:
    """From rendered frames alone. The simulator's one hint is the goal's box in each first frame, or its name.

    maps, flow: False leaves out the maps, or only their flow, which saves time if nothing will read them.
    """

    def __init__(
        self,
        arena: Arena,
        eyes: Perception,
        scanner: ScanNet | None = None,
        renderer: str = "fast",
        maps: bool = True,
        flow: bool = True,
    ) -> None:
        self.arena, self.eyes, self.scanner, self.renderer = arena, eyes, scanner, renderer
        self.maps, self.flow = maps, flow
        self.scenes = [scenario.scene() for scenario in arena.scenarios]
        self.goals: dict[int, Goal] = {}
        self.features: dict[int, Features] = {}

    def __call__(self, which: Array, poses: Array, previous: Array, t: int = 0) -> Array:
        features = self.eyes.encode([self.frame(n, pose, t) for n, pose in zip(which, poses, strict=True)])
        found = []
        for n, now in zip(which, features, strict=True):
            scenario, before = self.arena.scenarios[n], self.features.get(n)
            if before is None and scenario.by_name:
                self.goals[n] = self.eyes.goal_from_category(scenario.category)
            elif before is None:
                self.goals[n] = self.eyes.goal_from_box(now, scenario.goal_box())
            self.features[n] = now
            if self.maps:
                maps = self.eyes.maps_from([now], [self.goals[n]], [scenario.camera])
                found.append(observe(maps, [self.eyes.flow(before, now) if before and self.flow else None])[0])
        return np.array(found) if self.maps else np.empty((len(which), 0))

    def scans(self, which: Array, poses: Array, t: int = 0) -> Array:
        features, goals = [self.features[n] for n in which], [self.goals[n] for n in which]
        scans = scan_frames(self.eyes, features, goals, [self.arena.scenarios[n].camera for n in which], self.scanner)
        if t == 0:
            return np.array(
                [anchored(s, self.eyes.goal_map(f, g)) for s, f, g in zip(scans, features, goals, strict=True)]
            )
        return scans

    def frame(self, n: int, pose: Array, t: int) -> Array:
        scenario = self.arena.scenarios[n]
        return render(
            scenario.moved(self.scenes[n], t), scenario.camera.at(*pose), scenario.frame_px, self.renderer
        ).rgb
