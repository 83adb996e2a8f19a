"""The xArm6's twin: the PyBullet workcell behind the real arm's interface, seen by an ordinary webcam."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from labkit.arm.episodes import Episode, score
from labkit.arm.layout import draw_layout
from labkit.arm.looks import draw_look, scene_of
from labkit.arm.meshes import TABLE
from labkit.arm.trials import table_for
from labkit.arm.workcell import STEP_S, Command, Workcell
from labkit.core.arrays import Array
from labkit.core.parallel import seeded
from labkit.robots.arm import Arm
from labkit.robots.arm_camera import SQUARE_DEG, SQUARE_PX, TAPE_M, view_of
from labkit.robots.arm_limits import COMMAND_S, Limits
from labkit.world.camera import View, project
from labkit.world.render import render

WEBCAM_DEG, WEBCAM_PX = 70.0, (320, 240)
STICKER_M = 0.012  # the radius of a black and white mark at each corner of the cube's square


class ArmTwin(Arm):
    """Its time passes only in `move` and `wait`. Like the real arm, it runs on for 0.2 s after its last command.

    trial: the cube's cell and the basket's side, from 0 to 31, as in `labkit eval arm`. With `seed`, it also draws the
        room, the camera's errors and whether commands arrive a step late.
    textures: "test", or "dev" for tuning.
    """

    def __init__(self, trial: int = 0, seed: int = 0, speed: float = 1.0, textures: str = "test") -> None:
        super().__init__(real=False, hfov_deg=WEBCAM_DEG, limits=Limits(speed))
        self.seed, self.textures, self._steps = seed, textures, 0
        self.camera_on = True  # switch it off to see what a frozen camera does
        self._frame: tuple[Array, float] | None = None
        self._lay_out(trial)

    def reset(self, trial: int) -> None:
        """Set up another trial."""
        with self._lock:
            self.stop("it was reset")
            self._workcell.close()
            self._lay_out(trial)

    def place_camera(self, pose: Array) -> None:
        """Move the camera to a pose, as `arm_camera` defines it."""
        self._aim(view_of(pose, self._look.view.hfov_deg))

    def tape_pixels(self) -> Array:
        """(4, 2): where a careful user would click the taped corners in `look()`, each to the nearest pixel."""
        half_span = math.tan(math.radians(SQUARE_DEG) / 2) / math.tan(math.radians(WEBCAM_DEG) / 2)
        offsets = project(TAPE_M, self._look.view, (1, 1)) - 0.5
        return (SQUARE_PX * (0.5 + offsets / half_span)).round()

    def marks(self) -> dict[str, bool]:
        """The paper's three marks so far, from the simulator's truth. No command depends on them."""
        return score(Episode(self._workcell.layout, self.states, []))

    def now(self) -> float:
        return self._steps * STEP_S

    def frame(self) -> tuple[Array, float]:
        with self._lock:
            if self._frame is None or (self.camera_on and self._frame[1] != self.now()):
                seen = render(scene_of(self.states[-1], self._look), self._look.view, WEBCAM_PX)
                taped = np.where(((seen.ids == TABLE) & (self._tape > 0))[..., None], self._tape[..., None], seen.rgb)
                noise = self._look.noise * self._rng.standard_normal(taped.shape, np.float32)
                self._frame = (taped + noise + 0.5).clip(0, 255).astype(np.uint8), self.now()
            return self._frame

    def joints(self) -> Array:
        return self.states[-1].joints_rad.copy()

    def wait(self, seconds: float) -> None:
        for _ in range(round(seconds / STEP_S)):
            with self._lock:
                due = self._due.pop(0) if self._due else Command(np.zeros(6))
                self.states.append(self._workcell.step(due))
                self._steps += 1

    def _lay_out(self, trial: int) -> None:
        self.trial, self._rng = trial, seeded("arm twin", self.textures, self.seed, trial)
        layout = draw_layout(self._rng, table_for(trial))
        self._look = draw_look(self._rng, layout, textures=self.textures)
        self.limits = replace(self.limits, base_height_m=layout.arm_height_m)  # as its owner would measure it
        self._workcell = Workcell(layout)
        self.states = [self._workcell.state()]  # the truth after each step, for scores and plots
        self._due: list[Command] = []
        view = self._look.view  # its lens is a few degrees off what its maker says
        self._aim(replace(view, hfov_deg=view.hfov_deg + WEBCAM_DEG - SQUARE_DEG))

    def _aim(self, view: View) -> None:
        tape = Image.new("L", WEBCAM_PX)
        circle = np.array([(math.cos(turn), math.sin(turn), 0) for turn in np.linspace(0, math.tau, 12)])
        for corner_m in TAPE_M:
            for radius_m, grey in ((STICKER_M, 20), (STICKER_M / 2, 240)):
                ImageDraw.Draw(tape).polygon(
                    project(corner_m + radius_m * circle, view, WEBCAM_PX).ravel().tolist(), grey
                )
        self._look, self._tape = replace(self._look, view=view), np.array(tape)
        self._frame = None

    def _send(self, command: Command) -> None:
        self._due = [command, *[Command(command.velocities)] * (round(COMMAND_S / STEP_S) - 1)]

    def _halt(self) -> None:
        self._due = []

    def _claim(self) -> None:
        """Every notebook has a twin of its own."""

    def _release(self) -> None:
        """There is nobody to hand it to."""

    def _disconnect(self) -> None:
        self._workcell.close()
