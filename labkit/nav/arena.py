"""The task's rules, for many robots at once. `which` always gives each robot's scenario, as an index.

`t` is the number of steps taken so far, which matters only where things move.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labkit.core.arrays import Array
from labkit.core.parallel import seeded
from labkit.nav.footprints import TARGET, WALKER, Plans, distances, footprints
from labkit.nav.motion import FORWARD_M, MAX_STEPS, SUCCESS_M, TURNS_RAD, drive
from labkit.nav.scenario import Scenario
from labkit.world.camera import Camera
from labkit.world.rooms import Room

ONE = np.zeros(1, int)  # `which` for an arena with one robot
SUBSTEPS = 5  # contact and arrival are tested every 4 cm along a step
# Standard deviations of a slipping robot's errors: of its heading, as a share of its turn, and as a share of its step.
SLIP = (np.radians(1.5), 0.05, 0.08)


@dataclass(frozen=True)
class Outcome:
    """Where one step left each robot."""

    poses: Array  # (robots, 3)
    clearance_m: Array  # from its centre to the nearest obstacle; the goal is no obstacle
    goal_m: Array  # from its centre to the goal
    arrived: Array
    crashed: Array
    moved: Array

    @property
    def ended(self) -> Array:
        return self.arrived | self.crashed


class Arena:
    """Scenarios packed into arrays."""

    def __init__(self, scenarios: Sequence[Scenario]) -> None:
        self.scenarios = list(scenarios)
        slots: dict[Room, int] = {}
        self.room_slot = np.array([slots.setdefault(s.room, len(slots)) for s in scenarios])
        self.rooms = list(slots)
        self.goals = np.array([s.goal for s in scenarios])
        self.starts = np.array([s.start for s in scenarios])
        self.radius_m = np.array([s.radius_m for s in scenarios])
        self.robots = np.array([robot_row(s.camera, s.radius_m) for s in scenarios], np.float32)

        roles = np.zeros((len(self), max(room.bodies for room in self.rooms)), np.int8)
        tracks = np.zeros((*roles.shape, 6))
        for n, s in enumerate(scenarios):
            for mover in s.movers:
                roles[n, mover.body], tracks[n, mover.body] = WALKER, mover.track
            roles[n, s.goals] = TARGET

        corners, outlines = zip(*map(footprints, self.rooms), strict=True)
        self.plans = Plans(np.vstack(corners), np.vstack(outlines), spans(outlines)[self.room_slot], roles, tracks)
        self.plans.outlines[:, 1] += np.repeat(spans(corners)[:, 0], [len(rows) for rows in outlines])
        self.start_clearance_m, self.start_goal_m = self.measure(np.arange(len(self)), self.starts)

    def __len__(self) -> int:
        return len(self.scenarios)

    @cached_property
    def slips(self) -> Array:
        """(scenarios, MAX_STEPS, 3): each step's errors, drawn beforehand so that every policy meets the same."""
        shape = MAX_STEPS, len(SLIP)
        drawn = (seeded("slip", s.look).normal(0, SLIP, shape) if s.slip else np.zeros(shape) for s in self.scenarios)
        return np.array([s.slip * errors for s, errors in zip(self.scenarios, drawn, strict=True)])

    def measure(self, which: Array, poses: Array, t: Array | float = 0) -> tuple[Array, Array]:
        """Each robot's distance to the nearest obstacle, and to its goal."""
        return distances(self.plans, which, poses, np.zeros(len(poses)) + t)

    def step(self, which: Array, poses: Array, actions: Array, t: int = 0) -> Outcome:
        return self.move(which, poses, TURNS_RAD[actions], FORWARD_M[actions], t)

    def move(self, which: Array, poses: Array, turn_rad: Array, forward_m: Array, t: int = 0) -> Outcome:
        """Turn and drive, halting at the first contact. Touching an obstacle before arriving is a crash."""
        veer_rad, over_turn, over_step = self.slips[which, t % MAX_STEPS].T
        turn_rad, forward_m = turn_rad * (1 + over_turn) + veer_rad * (forward_m > 0), forward_m * (1 + over_step)
        shares = np.arange(1, SUBSTEPS + 1) / SUBSTEPS
        end = drive(poses, turn_rad, forward_m)
        path = end - (1 - shares)[:, None, None] * (end - poses) * (1, 1, 0)
        measured = self.measure(np.tile(which, SUBSTEPS), path.reshape(-1, 3), t + shares.repeat(len(which)))
        clearance_m, goal_m = (each.reshape(SUBSTEPS, -1) for each in measured)
        touching = clearance_m < self.radius_m[which]
        halted = touching | (goal_m < self.radius_m[which])
        halted[-1] = True
        last = halted.argmax(axis=0), np.arange(len(which))
        arrived = ((goal_m < SUCCESS_M) & (touching.cumsum(axis=0) == 0)).any(axis=0)
        return Outcome(path[last], clearance_m[last], goal_m[last], arrived, touching[last] & ~arrived, forward_m > 0)


def robot_row(camera: Camera, radius_m: float) -> tuple[float, float, float, float]:
    """What a policy knows about its robot."""
    return camera.hfov_deg, camera.height_m, camera.pitch_deg, radius_m


def spans(arrays: Sequence[Array]) -> Array:
    """(arrays, 2): where each array begins and ends once they are stacked."""
    ends = np.cumsum([len(array) for array in arrays])
    return np.column_stack([np.append(0, ends[:-1]), ends])
