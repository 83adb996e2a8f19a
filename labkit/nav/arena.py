"""The task's rules, for many robots at once. `which` always gives each robot's scenario, as an index."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labkit.core.arrays import Array, Size
from labkit.core.errors import LabError
from labkit.core.parallel import seeded
from labkit.nav.footprints import distances, footprints
from labkit.nav.motion import FORWARD_M, FRAME_PX, RADIUS_M, SUCCESS_M, TURNS_RAD, drive
from labkit.vision.labels import box_around
from labkit.world.camera import Camera
from labkit.world.looks import dress
from labkit.world.render import render
from labkit.world.rooms import Room, make_room
from labkit.world.scene import Scene

SUBSTEPS = 5  # contact and arrival are tested every 4 cm along a step


@dataclass(frozen=True)
class Scenario:
    """One trial: a room, a goal in it, a start, a robot and a look."""

    split: str  # of the room
    room_index: int
    goal: int  # a body of the room
    start: tuple[float, float, float]
    camera: Camera = Camera()
    radius_m: float = RADIUS_M
    textures: str = "train"
    look: int = 0  # seeds the materials and the light

    @property
    def room(self) -> Room:
        return make_room(self.split, self.room_index)

    @property
    def category(self) -> str:
        return next(item.category for item in self.room.items if item.body == self.goal)

    def scene(self) -> Scene:
        return dress(self.room, seeded("look", self.look), textures=self.textures)

    def goal_box(self, size: Size = FRAME_PX) -> tuple[int, int, int, int]:
        """The box (x0, y0, x1, y1) that a user would drag around the goal's visible part in the first frame."""
        mask = render(self.scene(), self.camera.at(*self.start), size, antialias=False).ids == self.goal
        if not mask.any():
            raise LabError(f"The goal does not show in the first frame at {size[0]} by {size[1]} pixels.")
        return box_around(mask)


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

        corners, outlines = zip(*map(footprints, self.rooms), strict=True)
        self._corners, self._outlines = np.vstack(corners), np.vstack(outlines)
        self._outlines[:, 1] += np.repeat(spans(corners)[:, 0], [len(rows) for rows in outlines])
        self._spans = spans(outlines)[self.room_slot]
        self.start_clearance_m, self.start_goal_m = self.measure(np.arange(len(self)), self.starts)

    def __len__(self) -> int:
        return len(self.scenarios)

    def measure(self, which: Array, poses: Array) -> tuple[Array, Array]:
        """Each robot's distance to the nearest obstacle, and to its goal."""
        return distances(self._corners, self._outlines, self._spans[which], self.goals[which], poses)

    def step(self, which: Array, poses: Array, actions: Array) -> Outcome:
        return self.move(which, poses, TURNS_RAD[actions], FORWARD_M[actions])

    def move(self, which: Array, poses: Array, turn_rad: Array, forward_m: Array) -> Outcome:
        """Turn and drive, halting at the first contact. Touching an obstacle before arriving is a crash."""
        shares = np.arange(1, SUBSTEPS + 1) / SUBSTEPS
        path = np.stack([drive(poses, turn_rad, share * forward_m) for share in shares])
        measured = self.measure(np.tile(which, SUBSTEPS), path.reshape(-1, 3))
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
