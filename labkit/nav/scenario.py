"""One trial, as a small record from which its room, its looks and all that moves in it can be made again."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from labkit.core.arrays import Array, Size
from labkit.core.errors import LabError
from labkit.core.parallel import seeded
from labkit.nav.motion import FRAME_PX, RADIUS_M
from labkit.nav.movers import Mover, shift_at
from labkit.vision.labels import box_around
from labkit.world.camera import Camera
from labkit.world.lived_in import lived_in
from labkit.world.looks import dress
from labkit.world.odd_rooms import odd_room
from labkit.world.people import with_people
from labkit.world.render import render
from labkit.world.rooms import Room, make_room
from labkit.world.scene import Scene


@dataclass(frozen=True)
class Scenario:
    """A room, a goal in it, a start, a robot and a look."""

    split: str  # of the room
    room_index: int
    goal: int  # a body of the room
    start: tuple[float, float, float]
    camera: Camera = Camera()
    radius_m: float = RADIUS_M
    textures: str = "train"
    look: int = 0  # seeds the materials, the light and the errors of the robot's steps
    frame_px: Size = FRAME_PX
    by_name: bool = False  # the goal is given as a category, and any piece of that category will do
    slip: float = 0.0  # 0 for exact steps and turns; 1 for errors like a small robot's
    movers: tuple[Mover, ...] = ()  # if any, the room has people in it
    style: str = "plain"  # or, for training, "lived in" or "odd"

    @property
    def room(self) -> Room:
        return styled_room(self.split, self.room_index, self.style, bool(self.movers))

    @property
    def category(self) -> str:
        return next(item.category for item in self.room.items if item.body == self.goal)

    @property
    def goals(self) -> list[int]:
        """The bodies that count as the goal."""
        return (
            [item.body for item in self.room.items if item.category == self.category] if self.by_name else [self.goal]
        )

    def shifts(self, t: float) -> Array:
        """(bodies, 2): how far each body is from its place in the room after `t` steps."""
        shifts = np.zeros((self.room.bodies, 2))
        for mover in self.movers:
            shifts[mover.body] = shift_at(mover.track, t)
        return shifts

    def scene(self, t: int = 0) -> Scene:
        return self.moved(dress(self.room, seeded("look", self.look), textures=self.textures), t)

    def moved(self, scene: Scene, t: int) -> Scene:
        """A scene of this room, with everything where it is after `t` steps."""
        if not self.movers:
            return scene
        poses = np.tile(np.eye(4), (self.room.bodies, 1, 1))
        poses[:, :2, 3] = self.shifts(t)
        return replace(scene, poses=poses)

    def goal_box(self, size: Size | None = None) -> tuple[int, int, int, int]:
        """The box (x0, y0, x1, y1) that a user would drag around the goal's visible part in the first frame."""
        size = size or self.frame_px
        mask = render(self.scene(), self.camera.at(*self.start), size, antialias=False).ids == self.goal
        if not mask.any():
            raise LabError(f"The goal does not show in the first frame at {size[0]} by {size[1]} pixels.")
        return box_around(mask)


@lru_cache(maxsize=1024)
def styled_room(split: str, index: int, style: str = "plain", people: bool = False) -> Room:
    if people:
        return with_people(styled_room(split, index, style, False), seeded("people", split, index))
    if style == "plain":
        return make_room(split, index)
    rng = seeded("room", split, index, style)
    return odd_room(rng) if style == "odd" else lived_in(make_room(split, index), rng)
