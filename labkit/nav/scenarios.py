"""Drawing scenarios: fresh ones for training, and the benchmark's fixed sets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from tqdm.auto import tqdm

from labkit.core.errors import LabError
from labkit.core.parallel import seeded
from labkit.nav.arena import Arena
from labkit.nav.glance import Glances
from labkit.nav.movers import draw_movers
from labkit.nav.planner import plan
from labkit.nav.scenario import Scenario, styled_room
from labkit.vision.names import INDOOR, RENAMED
from labkit.world.bodies import BODIES
from labkit.world.looks import random_camera
from labkit.world.rooms import Item

TRAINING_ROOMS = 300
GOAL_RANGE_M = (1.2, 4.0)
START_CLEARANCE_M = 0.4  # the robot cannot see what is beside it at the start
VISIBLE_SAMPLES = 5  # of the 648 in a glance: about one cell of the backbone
# A split's rooms, textures, and how many rooms it has. Each room gives ten scenarios. Tune on "dev" only.
SPLITS = {
    "seen": ("train", "test", 38),
    "unseen": ("test", "test", 32),
    "moving": ("test", "test", 32),
    "dev": ("dev", "dev", 32),
    "dev-moving": ("dev", "dev", 32),
}
PER_ROOM = 10


def goals(split: str, index: int, benchmark: bool, style: str = "plain") -> list[Item]:
    """What may be a goal. In training rooms, every third piece of furniture is kept for the benchmark."""
    items = [item for item in styled_room(split, index, style).items if item.category != "clutter"]
    return [item for item in items if split != "train" or (item.body % 3 == 0) == benchmark]


def propose(rng: Generator, split: str, index: int, goal: Item, style: str = "plain") -> Scenario:
    """A start anywhere in the room, facing within 30 degrees of the goal; `acceptable` judges it."""
    x, y = rng.random(2) * styled_room(split, index, style).size_m
    towards = (goal.low + goal.high)[:2] / 2 - (x, y)
    heading = np.arctan2(towards[1], towards[0]) + np.radians(rng.uniform(-30, 30))
    start = float(x), float(y), float(heading)
    return Scenario(split, index, goal.body, start, look=int(rng.integers(2**31)), style=style)


def set_moving(scenarios: Sequence[Scenario], rng: Generator) -> list[Scenario]:
    """The same scenarios with two people who walk and a goal that drifts, where there is room for that."""
    found = []
    for scenario in scenarios:
        room = styled_room(scenario.split, scenario.room_index, scenario.style, people=True)
        goal = next(item for item in room.items if item.body == scenario.goal)
        if movers := draw_movers(room, goal, np.array(scenario.start[:2]), rng):
            found.append(replace(scenario, movers=movers))
    return acceptable(found)


def acceptable(candidates: Sequence[Scenario]) -> list[Scenario]:
    """Those that start in free space, with the goal in range and at least partly in view."""
    if not candidates:
        return []
    arena = Arena(candidates)
    in_range = (arena.start_goal_m >= GOAL_RANGE_M[0]) & (arena.start_goal_m <= GOAL_RANGE_M[1])
    which = np.flatnonzero(in_range & (arena.start_clearance_m >= START_CLEARANCE_M))
    if not len(which):
        return []
    arena = Arena([candidates[index] for index in which.tolist()])
    _, ids = Glances(arena)(np.arange(len(arena)), arena.starts)
    visible = (ids == arena.goals[:, None, None]).sum(axis=(1, 2)) >= VISIBLE_SAMPLES
    return [candidates[index] for index in which[visible]]


def training_scenarios(
    count: int, rng: Generator, rooms: int = TRAINING_ROOMS, moving: bool = False, style: str = "plain"
) -> list[Scenario]:
    """Fresh scenarios in the first `rooms` training rooms. Half have a random camera and radius, and slip."""
    found: list[Scenario] = []
    while len(found) < count:
        candidates = []
        for index in rng.integers(rooms, size=4 * (count - len(found)) + 8).tolist():
            if items := goals("train", index, False, style):
                scenario = propose(rng, "train", index, items[rng.integers(len(items))], style)
                if rng.random() < 0.5:
                    scenario = replace(scenario, camera=random_camera(rng), radius_m=rng.uniform(0.15, 0.23), slip=1.0)
                candidates.append(scenario)
        found += set_moving(acceptable(candidates), rng) if moving else acceptable(candidates)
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
            starts = acceptable([propose(rng, room_split, index, goal) for _ in range(8)])
            for scenario in set_moving(starts, rng) if split.endswith("moving") else starts:
                if solvable(scenario):
                    return replace(scenario, textures=textures)
        attempt += 1


def solvable(scenario: Scenario) -> bool:
    return plan(Arena([scenario]), 0) is not None


def on_robot(scenarios: Sequence[Scenario], name: str) -> list[Scenario]:
    """The same starts for one of `BODIES`, with slipping wheels: those from which it sees the goal and can reach it."""
    body = BODIES[name]
    fitted = [replace(s, camera=body.camera, radius_m=body.radius_m, frame_px=body.frame_px) for s in scenarios]
    return [replace(scenario, slip=1.0) for scenario in acceptable(fitted) if solvable(scenario)]


def by_name(scenarios: Sequence[Scenario]) -> list[Scenario]:
    """The same starts with the goal given as a category: those whose goal has a name that the networks know."""
    return [replace(s, by_name=True) for s in scenarios if RENAMED.get(s.category, s.category) in INDOOR]
