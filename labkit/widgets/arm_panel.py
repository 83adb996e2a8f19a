"""The arm's panel: line the camera up, see what the network sees, then Go and Stop."""

import time
from pathlib import Path

import numpy as np
import traitlets

from labkit.arm.controller import ArmController
from labkit.arm.trials import ROUND
from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.core.figures import Picture, gallery
from labkit.core.images import resize
from labkit.robots.arm import Arm
from labkit.robots.arm_camera import SQUARE_PX, camera_advice, locate_camera, training_square
from labkit.robots.arm_loop import RUN_S, ArmRun, Loop, run_task, velocity_loop
from labkit.robots.arm_overlay import SHOWN_PX, marks_of, preview, with_marks
from labkit.robots.arm_twin import ArmTwin
from labkit.widgets.base import data_url
from labkit.widgets.go_panel import GoPanel, panel_script

KEY = "Green: the arm and the cube's square as the training camera sees them. Blue: the basket's places."


class ArmPanel(GoPanel):
    """Only a click on Go moves the arm.

    loop: what runs after Go, such as your own `velocity_loop`.
    save: where runs are recorded, as for `run_task`. `panel.run` is the latest.
    """

    _esm = panel_script("arm_panel")
    actions = (*GoPanel.actions, "locate", "next_trial")

    image = traitlets.Unicode().tag(sync=True)
    caption = traitlets.Unicode().tag(sync=True)  # what the network believes
    advice = traitlets.Unicode().tag(sync=True)

    def __init__(
        self,
        arm: Arm,
        controller: ArmController | None = None,
        loop: Loop = velocity_loop,
        seconds: float = RUN_S,
        save: str | Path | bool = True,
    ) -> None:
        super().__init__(arm, "Not moving.")
        self.arm, self.controller = arm, controller or ArmController.pretrained()
        self.run: ArmRun | None = None
        self._loop, self._seconds, self._save = loop, seconds, save
        self._shown: tuple[Array, bool] | None = None  # the frame, and whether it was drawn during a run
        self.refresh()
        self.check()

    def locate(self, corners: list[list[float]]) -> None:
        """Say how to move the camera, from the taped square's corners as shares of the image's width and height."""
        try:
            advice = camera_advice(locate_camera(SQUARE_PX * np.array(corners)))
        except LabError as error:
            self.advice = str(error)
        else:
            self.advice = (
                f"Standing behind the camera: {', '.join(advice)}." if advice else "The camera is well placed."
            )

    def go(self, clear: bool = False) -> None:
        """Start a run. `clear` is the user's word that nobody is within a real arm's reach."""
        if self.real and not clear:
            raise LabError("Tick the box first: nobody may be within the arm's reach.")
        self._start(self._task, self._seconds)

    def next_trial(self) -> None:
        """Lay out the twin's next cube, basket and room."""
        if isinstance(self.arm, ArmTwin) and not self._thread.is_alive():
            self.arm.reset((self.arm.trial + 1) % ROUND)
            self._status, self.advice = f"Trial {self.arm.trial}. Not moving.", ""
            self.refresh()
            self.check()

    def picture(self) -> Picture:
        """The static version: the live view, with its guides and marks."""
        figure = gallery([preview(self.arm, self.controller)[0]], ["Predicted cube □ and gripper +"])
        figure.supxlabel(KEY.replace(" as the", "\nas the").replace(" Blue", "\nBlue"), fontsize=8)
        return figure

    def _show(self) -> None:
        try:
            frame, busy = self.arm.frame()[0], self.running or self.arm.going
            if self._shown and self._shown[0] is frame and self._shown[1] == busy:
                return
            if not busy:
                image, belief = preview(self.arm, self.controller)
            elif latest := self.controller.belief:
                square = resize(training_square(frame, self.arm.hfov_deg), SHOWN_PX, SHOWN_PX)
                image, belief = with_marks(square, marks_of(latest)), latest
            else:
                return
        except LabError as error:
            self.caption = f"No live view: {error}"
            return
        cube, tip = (", ".join(f"{100 * m:.0f}" for m in point_m) for point_m in (belief.cube_m, belief.tip_m))
        self._shown, self.image = (frame, busy), data_url(image)
        self.caption = f"Predicted cube □ at ({cube}) cm, gripper + at ({tip}) cm."

    def _task(self) -> str:
        began_s, clock_s = self.arm.now(), time.monotonic()

        def keep_pace(*_: object) -> None:  # the twin would be done before anyone could press Stop
            self._stopped.wait(0 if self.real else self.arm.now() - began_s - (time.monotonic() - clock_s))

        self.run = run_task(self.arm, self.controller, self._save, self._loop, keep_pace)
        if isinstance(self.arm, ArmTwin):
            return f"{self.run} The cube is {'' if self.arm.marks()['full'] else 'not '}in the basket."
        return str(self.run)
