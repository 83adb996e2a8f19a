"""Things that move: people who walk back and forth along a line, blind to the robot, and a goal that drifts."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from labkit.core.arrays import Array
from labkit.world.raster import kernel
from labkit.world.rooms import Item, Room

WALK_M = (0.06, 0.14)  # a person's distance for each of the robot's steps, which are 0.2 m
DRIFT_M = (0.02, 0.05)  # the goal's
PERSON_M = 0.25  # half the width of a person's lane
TRIES = 60


@dataclass(frozen=True)
class Mover:
    body: int
    origin: tuple[float, float]  # one end of its line, as a shift from its place in the room
    way: tuple[float, float]  # from there to the other end
    speed_m: float  # a step
    phase: float = 0.0  # where it begins: 0 to 1 on the way out, 1 to 2 on the way back

    @property
    def track(self) -> Array:
        """The numbers that `shift_at` needs. All zeros is a body that never moves."""
        return np.array([*self.origin, *self.way, self.speed_m / math.hypot(*self.way), self.phase])


@kernel
def shift_at(track: Array, t: float) -> tuple[float, float]:
    along = 1 - abs((track[5] + track[4] * t) % 2 - 1)
    return track[0] + along * track[2], track[1] + along * track[3]


def free_run(room: Room, low: Array, high: Array, direction: Array, most_m: float, itself: int = -1) -> float:
    """How far a rectangle on the floor can slide in a direction, in steps of 0.1 m, before it meets something."""
    taken = room.taken[room.taken[:, 0] != itself, 1:]
    shifts = np.arange(0, most_m + 0.05, 0.1)[:, None, None] * direction
    blocked = ((low + shifts < taken[:, 2:]) & (taken[:, :2] < high + shifts)).all(axis=2).any(axis=1)
    blocked |= ((low + shifts < 0) | (high + shifts > room.size_m)).any(axis=(1, 2))
    return 0.1 * float(blocked.argmax() - 1) if blocked.any() else most_m


def drifting(room: Room, goal: Item, rng: Generator) -> Mover | None:
    """The goal sliding 0.4 to 1.2 m over free floor and back, or None if it is hemmed in."""
    for angle in rng.uniform(0, 2 * math.pi, 8):
        direction = np.array([math.cos(angle), math.sin(angle)])
        length_m = free_run(room, goal.low[:2], goal.high[:2], direction, 1.2, goal.body)
        if length_m >= 0.4:
            return Mover(goal.body, (0.0, 0.0), pair(length_m * direction), rng.uniform(*DRIFT_M))
    return None


def walking(room: Room, body: int, facing_rad: float, start: Array, goal: Array, rng: Generator) -> Mover | None:
    """A person whose line, 1.2 to 3 m long, passes within about 0.5 m of the robot's straight way to the goal."""
    direction = np.array([math.cos(facing_rad), math.sin(facing_rad)])
    for _ in range(TRIES):
        middle = start + rng.uniform(0.3, 0.85) * (goal - start) + rng.uniform(-0.4, 0.4, 2)
        back_m, on_m = (free_run(room, middle - PERSON_M, middle + PERSON_M, way * direction, 1.5) for way in (-1, 1))
        if back_m + on_m >= 1.2:
            origin, way = middle - back_m * direction, (back_m + on_m) * direction
            mover = Mover(body, pair(origin), pair(way), rng.uniform(*WALK_M), rng.uniform(0, 2))
            if math.dist(shift_at(mover.track, 0.0), start) >= 0.9:
                return mover
    return None


def draw_movers(room: Room, goal: Item, start: Array, rng: Generator) -> tuple[Mover, ...]:
    """A line for each of the room's people and one for the goal; or nothing, if any of them finds no room."""
    movers, centre = [drifting(room, goal, rng)], (goal.low + goal.high)[:2] / 2
    for body, facing_rad in room.people:
        movers.append(walking(room, body, facing_rad, start, centre, rng) if all(movers) else None)
    return tuple(filter(None, movers)) if all(movers) else ()


def pair(vector: Array) -> tuple[float, float]:
    return float(vector[0]), float(vector[1])
