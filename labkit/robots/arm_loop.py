"""Cube to basket on any `Arm`: the velocity loop, a recorded run of it, and the twin's trials."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from labkit.arm.controller import ArmController
from labkit.arm.network import ArmNet
from labkit.arm.workcell import Command
from labkit.core.arrays import Array
from labkit.core.parallel import fan_out
from labkit.robots.arm import Arm
from labkit.robots.arm_overlay import marks_of
from labkit.robots.arm_twin import ArmTwin
from labkit.robots.recording import Recorder
from labkit.robots.safety import Stopped

RUN_S, TRIAL_S = 60.0, 20.0  # time limits: of a run, homing included, and of a scored trial
BASKET_SIDE_M = 0.3  # the cube starts at most 0.2 m to the side, and the basket's near edge is 0.3 m or more
RELEASED = "it let go over the basket"
OPENING_STEPS = 10

Watch = Callable[[Array, Array, Command], None]  # is shown each image, joint angles and command
Loop = Callable[[Arm, ArmController, Watch], None]


def released(grippers: list[str | None], tips_m: list[Array]) -> bool:
    """Has the gripper been told to open beside the arm, where the basket is, after it was told to close?

    grippers: each step's command so far: "open", "close", or None, which leaves the gripper as it is. It starts open.
    tips_m: each step's tip (3,). It is beside the arm when its y is more than `BASKET_SIDE_M` from 0, to either side.
    Opening elsewhere is a new try at the cube, and opening an open gripper is nothing.
    """
    closed = False
    for gripper, tip_m in zip(grippers, tips_m, strict=True):
        if closed and gripper == "open" and abs(tip_m[1]) > BASKET_SIDE_M:
            return True
        if gripper is not None:
            closed = gripper == "close"
    return False


def velocity_loop(arm: Arm, controller: ArmController, watch: Watch) -> None:
    """Reset the controller. Then look, read the joints, decide and move, until the cube has been `released`.

    Call `watch(image, joints, command)` before each move, so that the step that ends in a fault is recorded too.
    `arm.limits.tip_m(joints)` is the tip. `arm.move` keeps the pace, and raises `Stopped` to end a run: let it.
    """
    controller.reset()
    grippers: list[str | None] = []
    tips_m: list[Array] = []
    while not released(grippers, tips_m):
        image, joints = arm.look(), arm.joints()
        command = controller.act(image, joints)
        watch(image, joints, command)
        arm.move(command)
        grippers.append(command.gripper)
        tips_m.append(arm.limits.tip_m(joints))


@dataclass(frozen=True)
class ArmRun:
    ending: str  # `RELEASED`, or why the arm stopped
    seconds: float
    recording: Path | None

    def __str__(self) -> str:
        return f"Stopped after {self.seconds:.1f} s: {self.ending}." + (
            f" Recorded as {self.recording}." if self.recording else ""
        )

    @property
    def released(self) -> bool:
        """It went through the whole task. Only a person, or the twin's `marks()`, can say where the cube is."""
        return self.ending == RELEASED


def run_task(
    arm: Arm,
    controller: ArmController,
    save: str | Path | bool = True,
    loop: Loop = velocity_loop,
    watch: Watch | None = None,
) -> ArmRun:
    """Go home, do the task and stop. Call it after `arm.go()`. A safety stop is the run's `ending`; an error is raised.

    save: the recording's folder or file name; True for runs/recordings, False for none.
    """
    with arm._permit():
        began_s, ending, recorder, still = arm.now(), RELEASED, None, Command(np.zeros(6))

    def keep(image: Array, joints_rad: Array, command: Command) -> None:
        if recorder:
            belief = controller.belief
            seen = vars(belief) | {"marks": marks_of(belief)} if belief else {}
            recorder.add(image, arm.now() - began_s, joints_rad=joints_rad, **vars(command), **seen)
        if watch:
            watch(image, joints_rad, command)

    def observe() -> None:
        image, joints_rad = arm.look(), arm.joints()
        controller.act(image, joints_rad)
        keep(image, joints_rad, still)

    with ExitStack() as stack, arm._stopping(always=True):
        if save:
            about = {"real": arm.real, "hfov_deg": arm.hfov_deg, "limits": asdict(arm.limits)}
            recorder = stack.enter_context(Recorder(None if save is True else save, arm.name, None, **about))
        try:
            observe()  # a network's first call is slow enough to make a frame stale, so no command rests on it
            arm.home()
            loop(arm, controller, keep)
            for _ in range(OPENING_STEPS):  # hold still while the fingers open
                observe()
                arm.move(still)
        except Stopped:
            ending = arm.reason or ending
        if recorder:
            recorder.end(ending)
    return ArmRun(ending, arm.now() - began_s, recorder.path if recorder else None)


def twin_trials(
    network: ArmNet, trials: int = 32, seed: int = 0, textures: str = "test", speed: float = 1.0
) -> list[dict[str, bool]]:
    """The marks of each trial. `full` also needs the run to have ended by itself in time, with no referee."""
    work = partial(_trial, network=network, seed=seed, textures=textures, speed=speed)
    return fan_out(work, range(trials), processes=True, label="trials")


def _trial(number: int, network: ArmNet, seed: int, textures: str, speed: float) -> dict[str, bool]:
    with ArmTwin(number, seed, speed, textures) as twin, twin.go(TRIAL_S):
        run = run_task(twin, ArmController(network), save=False)
        return twin.marks() | {"full": twin.marks()["full"] and run.released}
