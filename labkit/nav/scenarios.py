"""Drawing scenarios: fresh ones for training, and the benchmark's fixed sets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from tqdm.auto import tqdm

from labkit.core.errors import LabError
from labkit.core.parallel import seeded
from labkit.nav.arena import Arena, Scenario
from labkit.nav.glance import Glances
from labkit.nav.planner import plan
from labkit.world.looks import random_camera
from labkit.world.rooms import Item, make_room

TRAINING_ROOMS = 300
GOAL_RANGE_M = (1.2, 4.0)
START_CLEARANCE_M = 0.4  # the robot cannot see what is beside it at the start
VISIBLE_SAMPLES = 5  # of the 648 in a glance: about one cell of the backbone
# A split's rooms, textures, and how many rooms it has. Each room gives ten scenarios. Tune on "dev" only.
SPLITS = {"seen": ("train", "test", 38), "unseen": ("test", "test", 32), "dev": ("dev", "dev", 32)}
PER_ROOM = 10


def goals(split: str, index: int, benchmark: bool) -> list[Item]:
    """What may be a goal. In training rooms, every third piece of furniture is kept for the benchmark."""
    items = [item for item in make_room(split, index).items if item.category != "clutter"]
    return [item for item in items if split != "train" or (item.body % 3 == 0) == benchmark]


def propose(rng: Generator, split: str, index: int, goal: Item) -> Scenario:
    """A start anywhere in the room, facing within 30 degrees of the goal; `acceptable` judges it."""
    x, y = rng.random(2) * make_room(split, index).size_m
    towards = (goal.low + goal.high)[:2] / 2 - (x, y)
    heading = np.arctan2(towards[1], towards[0]) + np.radians(rng.uniform(-30, 30))
    return Scenario(split, index, goal.body, (float(x), float(y), float(heading)), look=int(rng.integers(2**31)))


def acceptable(candidates: Sequence[Scenario]) -> list[Scenario]:
    """Those that start in free space, with the goal in range and at least partly in view."""
    arena = Arena(candidates)
    in_range = (arena.start_goal_m >= GOAL_RANGE_M[0]) & (arena.start_goal_m <= GOAL_RANGE_M[1])
    which = np.flatnonzero(in_range & (arena.start_clearance_m >= START_CLEARANCE_M))
    if not len(which):
        return []
    _, ids = Glances(arena)(which, arena.starts[which])
    visible = (ids == arena.goals[which, None, None]).sum(axis=(1, 2)) >= VISIBLE_SAMPLES
    return [candidates[index] for index in which[visible]]


def training_scenarios(count: int, rng: Generator, rooms: int = TRAINING_ROOMS) -> list[Scenario]:
    """Fresh scenarios in the first `rooms` training rooms. Half have a random camera and radius."""
    found: list[Scenario] = []
    while len(found) < count:
        candidates = []
        for index in rng.integers(rooms, size=4 * (count - len(found)) + 8).tolist():
            if items := goals("train", index, benchmark=False):
                scenario = propose(rng, "train", index, items[rng.integers(len(items))])
                if rng.random() < 0.5:
                    scenario = replace(scenario, camera=random_camera(rng), radius_m=rng.uniform(0.15, 0.23))
                candidates.append(scenario)
        found += acceptable(candidates)
    return found[:count]


def benchmark(split: str, seed: int = 0, episodes: int | None = None) -> list[Scenario]:
    """The scenarios of a split, each solved by the planner. Seed 0 is the published set.

    Fewer `episodes` give the start of the set, which takes its rooms in turn; more add further rooms.
    """
    if split not in SPLITS:
        raise LabError(f"Unknown split {split!r}: choose from {', '.join(SPLITS)}.")
    numbers = range(set_size(split) if episodes is None else episodes)
    return [benchmark_scenario(split, seed, n) for n in tqdm(numbers, "drawing scenarios", leave=False, delay=5)]


def set_size(split: str) -> int:
    return SPLITS[split][2] * PER_ROOM


@lru_cache(maxsize=4096)
def benchmark_scenario(split: str, seed: int, number: int) -> Scenario:
    room_split, textures, rooms = SPLITS[split]
    room_number = number % rooms + number // set_size(split) * rooms
    rng, attempt = seeded("scenario", split, seed, number), 0
    while True:
        # A room in which twenty tries find nothing gives way to another.
        room_rng = seeded("benchmark room", split, seed, room_number, attempt // 20)
        index = int(room_rng.integers(TRAINING_ROOMS if room_split == "train" else 10**6))
        if items := goals(room_split, index, benchmark=True):
            goal = items[rng.integers(len(items))]
            for scenario in acceptable([propose(rng, room_split, index, goal) for _ in range(8)]):
                if plan(Arena([scenario]), 0) is not None:
                    return replace(scenario, textures=textures)
        attempt += 1
