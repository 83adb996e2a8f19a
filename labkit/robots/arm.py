"""The arm as a lesson sees it, twin or real: `look`, `joints` and `move`, with the safety rules underneath."""

import math
from abc import abstractmethod

import numpy as np

from labkit.arm.layout import HOME_RAD
from labkit.arm.workcell import GRIPPER_ACTIONS, STEP_S, Command
from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.robots.arm_camera import HFOV_RANGE_DEG, training_square
from labkit.robots.arm_limits import Limits
from labkit.robots.safety import Finding, Robot

STALE_S = 0.3  # no command may rest on a frame older than this
STRAYED = 0.01  # metres or radians beyond a limit, at which the run ends
HOME_WITHIN_RAD = 0.35  # training episodes began about this near home


class Arm(Robot):
    """An xArm6 with its gripper, and the camera that faces it."""

    name = "xarm6"

    def __init__(self, real: bool, hfov_deg: float, limits: Limits) -> None:
        super().__init__(real)
        if not HFOV_RANGE_DEG[0] <= hfov_deg <= HFOV_RANGE_DEG[1]:
            low, high = HFOV_RANGE_DEG
            raise LabError(f"The camera's horizontal field of view must be {low} to {high} degrees, not {hfov_deg}.")
        self.hfov_deg, self.limits = hfov_deg, limits
        self.sent = Command(np.zeros(6))  # the latest command, as the limits left it
        self._seen_s = self._tick_s = -math.inf

    @abstractmethod
    def frame(self) -> tuple[Array, float]:
        """The camera's newest whole frame, and the time at which it came."""

    @abstractmethod
    def joints(self) -> Array:
        """Six angles in radians, base first."""

    @abstractmethod
    def wait(self, seconds: float) -> None:
        """Let time pass, and send nothing."""

    def look(self) -> Array:
        """The camera's view, cut to the square of 60 degrees that the network was trained on."""
        with self._stopping():
            frame, self._seen_s = self.frame()
            if self.going and self.now() - self._seen_s > STALE_S:
                raise self._fail("the camera's frames stopped coming")
            return training_square(frame, self.hfov_deg)

    def move(self, command: Command) -> None:
        """Send as much of a command as the limits allow, and return when the next is due: ten times a second."""
        with self._stopping():
            velocities = np.array(command.velocities, dtype=float)
            with self._permit(velocities):
                if velocities.shape != (6,) or command.gripper not in GRIPPER_ACTIONS:
                    raise self._fail(f"a command was not six velocities and one of {GRIPPER_ACTIONS}")
                joints_rad = self.joints()
                if limit := self.limits.broken(joints_rad, STRAYED):
                    raise self._fail(f"the arm is beyond {limit}")
                allowed = Command(self.limits.allowed(joints_rad, velocities, self.sent.velocities), command.gripper)
                if self.now() - self._seen_s > STALE_S:
                    raise self._fail(f"the last frame that was looked at is more than {STALE_S} s old")
                self._send(allowed)
                self.sent, sent_s = allowed, self.now()
            self._tick_s = self._tick_s + STEP_S if self._tick_s + STEP_S / 2 > sent_s else sent_s + STEP_S
            self.wait(max(0.0, self._tick_s - self.now()))

    def home(self) -> None:
        """Open the gripper and, unless the arm is near it already, go to the pose in which the task begins."""
        gripper: str | None = "open"
        within_rad = HOME_WITHIN_RAD
        while np.abs(away_rad := HOME_RAD - self.joints()).max() > within_rad:
            self.look()
            self.move(Command(2.5 * away_rad, gripper))
            gripper, within_rad = None, 0.05
        self.look()
        self.move(Command(np.zeros(6), gripper))

    def preflight(self) -> list[Finding]:
        return [self._check_camera(), self._check_pose()]

    def _check_camera(self) -> Finding:
        try:
            frame, came_s = self.frame()
        except LabError as error:
            return Finding("camera", False, str(error))
        if (age_s := self.now() - came_s) > STALE_S:
            return Finding("camera", False, f"Its picture has not changed for {age_s:.1f} s. Is it plugged in?")
        return Finding("camera", True, f"{frame.shape[1]}x{frame.shape[0]}, taken to be {self.hfov_deg:g} degrees wide")

    def _check_pose(self) -> Finding:
        joints_rad = self.joints()
        if limit := self.limits.broken(joints_rad, STRAYED):
            home = ", ".join(f"{angle:.0f}" for angle in np.degrees(HOME_RAD))
            return Finding("pose", False, f"The arm is beyond {limit}. Bring its joints near {home} degrees.")
        return Finding("pose", True, f"the tip is {100 * self.limits.tip_m(joints_rad)[2]:.1f} cm above the table")

    @abstractmethod
    def _send(self, command: Command) -> None:
        """Start a command that ends by itself after `arm_limits.COMMAND_S`, without waiting for it."""
