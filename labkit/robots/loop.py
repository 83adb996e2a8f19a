"""The navigator at the wheel of a mobile robot."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from labkit.core.arrays import Array
from labkit.robots.mobile import MobileRobot
from labkit.robots.recording import Recorder
from labkit.robots.safety import Stopped

if TYPE_CHECKING:
    from labkit.nav.navigator import Navigator

PAUSE_S = 0.5  # for a step that stays in place
ENDINGS = {"arrived": "it arrived", "lost": "it lost its goal"}


@dataclass(frozen=True)
class Run:
    arrived: bool  # by the navigator's own judgement
    ending: str  # why the robot stopped
    steps: int
    seconds: float  # on the robot's clock
    recording: Path | None

    def __str__(self) -> str:
        kept = f" Recorded as {self.recording}." if self.recording else ""
        return (
            f"Stopped after {self.steps} step{'s' * (self.steps != 1)} and {self.seconds:.0f} s: {self.ending}.{kept}"
        )


def control_loop(look: Callable[[], Array], act: Callable[[Array], Any], move: Callable[[float, float], None]) -> str:
    """Look, decide and move, again and again. Returns "arrived" or "lost" once a step says so, without taking it.

    look(): a fresh image. act(image): a step, with `arrived`, `lost`, `turn_rad` and `forward_m`.
    move(turn_rad, forward_m): returns when the step is done. If any of the three raises an error, let it pass.
    """
    while True:
        step = act(look())
        if step.arrived or step.lost:
            return "arrived" if step.arrived else "lost"
        move(step.turn_rad, step.forward_m)


def navigator_for(robot: MobileRobot, weights: str | Path | None = None) -> "Navigator":
    from labkit.nav.navigator import Navigator

    return Navigator.pretrained(robot.camera, robot.profile.body.radius_m, weights)


def navigate(
    robot: MobileRobot,
    goal: Sequence[float] | str,
    navigator: "Navigator | None" = None,
    image: Array | None = None,
    save: str | Path | bool = True,
    loop: Callable[..., str] = control_loop,
) -> Run:
    """Drive a robot that has had its go to a goal, and stop it.

    goal: a category's name, or a box in `image`, which is by default the view from where the robot stands.
    save: the recording's folder or file name; True for runs/recordings, False for none.
    """
    with robot._permit():
        began_s, steps = robot.now(), 0
    with ExitStack() as stack:
        about = {"goal": goal, "radius_m": robot.profile.body.radius_m}
        with robot._stopping():
            driver = navigator or navigator_for(robot)
            where, name = save if isinstance(save, str | Path) else None, robot.profile.name
            recorder = stack.enter_context(Recorder(where, name, robot.camera, **about)) if save else None

        def act(frame: Array) -> Any:
            step = driver.act(frame)
            if recorder:
                recorder.add(frame, robot.now() - began_s, step, pose=robot.pose)
            if not np.isfinite([step.turn_rad, step.forward_m, *step.q_values]).all():
                raise robot._fail("the policy gave NaN")
            if step.arrived or step.lost:  # here, so that it holds for any `loop`
                robot.stop(ENDINGS["arrived" if step.arrived else "lost"])
            return step

        def move(turn_rad: float, forward_m: float) -> None:
            nonlocal steps
            robot.move(turn_rad, forward_m)
            steps += 1
            if not (turn_rad or forward_m):
                robot.wait(PAUSE_S)

        try:
            with robot._stopping(always=True):
                driver.reset(robot.look() if image is None else image, goal)
                loop(robot.look, act, move)
        except Stopped:
            pass  # the robot knows why
        reason = str(robot.reason)
        if recorder:
            recorder.end("arrived" if reason == ENDINGS["arrived"] else reason)
    return Run(reason == ENDINGS["arrived"], reason, steps, robot.now() - began_s, recorder.path if recorder else None)
