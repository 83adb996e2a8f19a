"""A mobile robot's panel: the live view, a goal, Go and Stop."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import traitlets

from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.core.figures import Picture, gallery
from labkit.core.images import Box, check_box, resize
from labkit.nav.navigator import Navigator
from labkit.robots.loop import Run, control_loop, navigate, navigator_for
from labkit.robots.mobile import MobileRobot
from labkit.robots.safety import TIME_LIMIT_S
from labkit.robots.trials import judge
from labkit.widgets.base import data_url
from labkit.widgets.drawing import draw_box, floor_plan, rounded
from labkit.widgets.go_panel import GoPanel, panel_script

SHOWN_PX = 640
TWIN_PACE = 2.0
HELP = "Drag a box around the goal, or name its category. Then press Go."


class RobotPanel(GoPanel):
    """Only a click on Go moves the robot.

    loop: what runs after Go, such as your own `control_loop`.
    save: where runs are recorded, as for `navigate`. `panel.run` is the latest.
    """

    _esm = panel_script("robot_panel")
    actions = (*GoPanel.actions, "set_goal", "reset")

    about: traitlets.Dict = traitlets.Dict().tag(sync=True)  # what never changes
    now: traitlets.Dict = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        robot: MobileRobot,
        navigator: Navigator | None = None,
        loop: Callable[..., str] = control_loop,
        seconds: float = TIME_LIMIT_S,
        save: str | Path | bool = True,
    ) -> None:
        super().__init__(robot, HELP)
        self.robot, self._navigator, self._loop, self._seconds, self._save = robot, navigator, loop, seconds, save
        self.run: Run | None = None
        self.goal: Box | str | None = None
        self._image: Array | None = None  # on show
        self._boxed: Array | None = None  # the frame that the box was drawn on
        self.check()
        self._policy = navigator or navigator_for(robot)
        eyes = self._policy.eyes
        self.about = {
            "title": f"The real {robot.profile.name}, live" if robot.real else f"The {robot.profile.name}'s twin",
            "categories": sorted(eyes.categories) if "categories" in eyes.heads else [],
            "plan": None if robot.real else floor_plan(robot.twin.scenario),
        }
        self.refresh()

    def _show(self) -> None:
        note = "No images are coming."
        try:
            self._image = image = self.robot.glimpse()
        except LabError as error:
            self._image, image, note = None, None, str(error)
        now: dict[str, object] = {"goal": self.goal, "image": "", "note": note}
        if image is not None:
            height, width, _ = image.shape
            shown = resize(image, SHOWN_PX, max(1, SHOWN_PX * height // width)) if width > SHOWN_PX else image
            now |= {"image": data_url(shown), "size": [width, height], "note": ""}
        self.now = now | ({} if self.robot.real else {"trail": rounded(self.robot.twin.trail)})

    def set_goal(self, goal: Sequence[float] | str | None) -> None:
        """A box in the frame on show, or a category's name."""
        if not self._thread.is_alive():
            self.goal, self._boxed, self._status = None, self._image, HELP
            if isinstance(goal, str):
                self.goal = goal
            elif goal is not None and self._image is not None:
                self.goal = check_box(goal, self._image.shape[1], self._image.shape[0])
            self._status = "Ready: press Go." if self.goal else HELP
            self.refresh()

    def go(self) -> None:
        if self.goal:
            self._start(partial(self._navigate, self.goal, self._boxed), self._seconds)

    def reset(self) -> None:
        """Carry a twin back to its start."""
        if not self._thread.is_alive():
            self.robot.stop("it was reset")
            self.robot.twin.reset()
            self.robot.look()
            self.check()
            self.set_goal(None)

    def picture(self) -> Picture:
        """The static version: the view, with the goal's box."""
        figure = gallery([self.robot.look()], [self.about["title"]])
        if isinstance(self.goal, tuple):
            draw_box(figure.axes[0], self.goal)
        return figure

    def _listen(self, run: threading.Thread) -> None:
        """A mobile robot asks `_unheard` itself. It halts at once, and goes on if the silence was short."""

    def _navigate(self, goal: Box | str, image: Array | None) -> str:
        robot = self.robot
        if not isinstance(goal, str):
            self.goal = None  # its box belongs to a view that is about to change
        try:
            robot.unattended, self._status = self._unheard, "Driving. Stop, or Esc, halts it."
            if not robot.real:
                robot.twin.pace = TWIN_PACE  # or it would be done before anyone could press Stop
            # The camera may have come up since the panel was made, and only now have told its field of view.
            policy, radius_m = self._policy, robot.profile.body.radius_m
            navigator = self._navigator or Navigator(policy.policy, policy.eyes, robot.camera, radius_m)
            self.run = navigate(robot, goal, navigator, image, self._save, self._loop)
        finally:
            robot.unattended = lambda: None
            if not robot.real:
                robot.twin.pace = None
        if robot.real:
            return str(self.run)
        trial = judge(robot.twin, self.run)
        touched = "something" if trial.result == "crashed" else "nothing"
        return f"{self.run} The twin touched {touched}, and is {trial.goal_m:.2f} m from the orange piece."
