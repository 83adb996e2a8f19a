"""A mobile robot's panel: the live view, a goal, Go and Stop."""

import threading
import time
from collections.abc import Callable, Sequence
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
from labkit.widgets.base import LabWidget, data_url, script
from labkit.widgets.drawing import draw_box, floor_plan, rounded
from labkit.widgets.interrupts import stop_robots_on_interrupt

UNHEARD_S = 0.4  # a real robot halts if the page is silent for this long, because its Stop could not be heard either
SHOWN_PX = 640
TWIN_PACE = 2.0
HELP = "Drag a box around the goal, or name its category. Then press Go."


class RobotPanel(LabWidget):
    """Only a click on Go moves the robot. The run has a thread of its own, so that the kernel is free to hear Stop.

    loop: what runs after Go, such as your own `control_loop`.
    save: where runs are recorded, as for `navigate`. `panel.run` is the latest.
    """

    _esm = script("robot_panel")
    actions = ("refresh", "set_goal", "go", "stop", "check", "reset")

    about: traitlets.Dict = traitlets.Dict().tag(sync=True)  # what never changes
    now: traitlets.Dict = traitlets.Dict().tag(sync=True)
    findings: traitlets.List = traitlets.List().tag(sync=True)

    def __init__(
        self,
        robot: MobileRobot,
        navigator: Navigator | None = None,
        loop: Callable[..., str] = control_loop,
        seconds: float = TIME_LIMIT_S,
        save: str | Path | bool = True,
    ) -> None:
        super().__init__()
        self.robot, self._navigator, self._loop, self._seconds, self._save = robot, navigator, loop, seconds, save
        self.run: Run | None = None
        self.goal: Box | str | None = None
        self._image: Array | None = None  # on show
        self._boxed: Array | None = None  # the frame that the box was drawn on
        self._thread, self._stopped, self._status = threading.Thread(), threading.Event(), HELP
        self.check()
        self._policy = navigator or navigator_for(robot)
        eyes = self._policy.eyes
        self.about = {
            "title": f"The real {robot.profile.name}, live" if robot.real else f"The {robot.profile.name}'s twin",
            "real": robot.real,
            "categories": sorted(eyes.categories) if "categories" in eyes.heads else [],
            "plan": None if robot.real else floor_plan(robot.twin.scenario),
        }
        stop_robots_on_interrupt()
        self.refresh()

    def refresh(self) -> None:
        """Show the newest frame. The page asks several times a second, which also proves that it is still there."""
        self._heard_s, running, note = time.monotonic(), self._thread.is_alive(), "No images are coming."
        try:
            self._image = image = self.robot.glimpse()
        except LabError as error:
            self._image, image, note = None, None, str(error)
        now = {"running": running, "status": self._status, "goal": self.goal, "image": "", "note": note}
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
        if self.goal and not self._thread.is_alive():
            self._stopped, self._status, self._heard_s = threading.Event(), "Checking…", time.monotonic()
            self._thread = threading.Thread(target=self._drive, args=(self.goal, self._boxed), daemon=True)
            self._thread.start()
        self.refresh()

    def stop(self, reason: str = "Stop was pressed") -> None:
        self._stopped.set()
        self.robot.stop(reason)

    def check(self) -> None:
        """Run the preflight."""
        if not self._thread.is_alive():
            self.findings = [[each.ok, each.name, each.detail] for each in self.robot.preflight()]

    def reset(self) -> None:
        """Carry a twin back to its start."""
        if not self._thread.is_alive():
            self.robot.stop("it was reset")
            self.robot.twin.reset()
            self.robot.look()
            self.check()
            self.set_goal(None)

    def close(self) -> None:
        if hasattr(self, "_thread") and self._thread.is_alive():
            self.stop("its panel was closed")
        super().close()

    def picture(self) -> Picture:
        """The static version: the view, with the goal's box."""
        figure = gallery([self.robot.look()], [self.about["title"]])
        if isinstance(self.goal, tuple):
            draw_box(figure.axes[0], self.goal)
        return figure

    def _unheard(self) -> str | None:
        quiet = self.robot.real and time.monotonic() - self._heard_s > UNHEARD_S
        return "the page or the kernel went quiet, so Stop could not have been heard" if quiet else None

    def _drive(self, goal: Box | str, image: Array | None) -> None:
        robot = self.robot
        try:
            with robot.go(self._seconds):
                if self._stopped.is_set():
                    raise LabError("Stop was pressed before the robot set off.")
                robot.unattended, self._status = self._unheard, "Driving. Stop, or Esc, halts it."
                if not isinstance(goal, str):
                    self.goal = None  # its box belongs to a view that is about to change
                if not robot.real:
                    robot.twin.pace = TWIN_PACE  # or it would be done before anyone could press Stop
                # The camera may have come up since the panel was made, and only now have told its field of view.
                policy, radius_m = self._policy, robot.profile.body.radius_m
                navigator = self._navigator or Navigator(policy.policy, policy.eyes, robot.camera, radius_m)
                self.run = navigate(robot, goal, navigator, image, self._save, self._loop)
            status = str(self.run)
            if not robot.real:
                trial = judge(robot.twin, self.run)
                touched = "something" if trial.result == "crashed" else "nothing"
                status += f" The twin touched {touched}, and is {trial.goal_m:.2f} m from the orange piece."
        except Exception as error:
            status = f"Not moving. {error if isinstance(error, LabError) else repr(error)}"
        robot.unattended, self._status = lambda: None, status
        if not robot.real:
            robot.twin.pace = None
