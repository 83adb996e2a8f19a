"""The real xArm6, in joint-velocity mode. `connect_arm` gives it, or its twin if there is no address."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from labkit.arm.workcell import Command
from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.robots.arm import Arm
from labkit.robots.arm_limits import COMMAND_S, Limits
from labkit.robots.arm_twin import ArmTwin
from labkit.robots.safety import Finding
from labkit.robots.webcam import Webcam
from labkit.robots.xarm_link import checked, comes_true, open_sdk

FIRMWARE = (1, 8, 0)  # with any older, the SDK drops `duration` without a word, and the arm never stops by itself
OTHER_MODELS = {9: "Lite 6", 12: "850"}  # they have six joints too
MANUAL_MODE, VELOCITY_MODE = 2, 4
ENABLE, MOVING, STOPPED, MODE_CHANGED = 0, 1, 4, 5  # the controller's states
GRIPPER_POSITIONS = {"open": 850, "close": 0}
GRIPPER_R_MIN = 5000
ANSWER_S, PATIENT_S = 0.25, 2.0  # how long the arm may take to answer while it moves, and otherwise
SILENT_S = 3.0  # a go lapses after this long without a command, because someone may have taken the arm over

_connected: dict[str, "XArm"] = {}


def connect_arm(url: str | None = None, **options: Any) -> Arm:
    """`XArm(url, **options)`, or with no address `ArmTwin(**options)`. Connecting moves nothing.

    Running the cell again closes the earlier connection, which holds the camera.
    """
    if url is None:
        return ArmTwin(**options)
    if url in _connected:
        _connected.pop(url).close()
    _connected[url] = XArm(url, **options)
    return _connected[url]


class XArm(Arm):
    """address: the control box's, such as "192.168.1.185".

    camera: its number on this computer, or a function that waits for a frame and returns it as uint8 RGB.
    hfov_deg: the angle that the width of its frames spans.
    speed, base_height_m: see `Limits`.
    """

    def __init__(
        self,
        address: str,
        camera: int | Callable[[], Array] | None = None,
        hfov_deg: float | None = None,
        speed: float = 1.0,
        base_height_m: float = 0.0,
    ) -> None:
        if camera is None or hfov_deg is None:
            raise LabError("A real arm needs its camera's number, and that camera's horizontal field of view.")
        super().__init__(True, hfov_deg, Limits(speed, base_height_m))
        self.address, self._claimed, self._heard_s = address, False, 0.0
        self._gripper: str | None = None
        with ExitStack() as undo:
            self._camera = Webcam(camera)
            undo.callback(self._camera.close)
            self._sdk = open_sdk(address)
            undo.pop_all()

    def frame(self) -> tuple[Array, float]:
        return self._camera.newest()

    def joints(self) -> Array:
        with self._talking():  # without `is_real` these would be the planned angles
            return np.array(checked(self._sdk.get_servo_angle(is_radian=True, is_real=True))[:6])

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)

    def preflight(self) -> list[Finding]:
        try:
            findings = [Finding("link", True, self.address), *self._check_controller(), self._check_driver()]
            if all(finding.ok for finding in findings):  # else do not even talk to a gripper that another may be using
                findings.append(self._check_gripper())
            return [*findings, *super().preflight()]
        except LabError as error:
            return [Finding("link", False, f"{self.address}: {error}. Check the cable, then connect again.")]

    def take_over(self) -> None:
        """Free an arm that a killed program left in velocity mode. It is refused if the arm moves within 3 s."""
        before_rad = self.joints()
        if comes_true(lambda: self._state() == MOVING or np.abs(self.joints() - before_rad).max() > 1e-3, SILENT_S):
            raise LabError("The arm is moving: someone else is driving it.")
        checked(self._sdk.set_state(STOPPED))
        time.sleep(SILENT_S)  # a driver that was only holding still has a command refused meanwhile, or its go lapses

    def _check_controller(self) -> list[Finding]:
        sdk, (error, _) = self._sdk, checked(self._sdk.get_err_warn_code())
        model, version = OTHER_MODELS.get(sdk.device_type, f"xArm{sdk.axis}"), ".".join(map(str, sdk.version_number))
        checks = (
            ("model", model == "xArm6", model, "The network and the limits are for an xArm6."),
            ("firmware", sdk.version_number >= FIRMWARE, version, "Before 1.8.0 a command never ends. Update it."),
            ("errors", error == 0, f"C{error}" if error else "none", "Find the cause and clear it in UFACTORY Studio."),
            ("collision sensitivity", sdk.collision_sensitivity > 0, sdk.collision_sensitivity, "Raise it in Studio."),
        )
        return [Finding(name, ok, f"{found}" if ok else f"{found}. {remedy}") for name, ok, found, remedy in checks]

    def _check_driver(self) -> Finding:
        """The controller obeys every client, so its own mode and state are the lease, and all computers see it."""
        state, mode = self._state(), self._sdk.mode
        if (
            self.going
            or state in (STOPPED, MODE_CHANGED)
            or (state != MOVING and mode not in (VELOCITY_MODE, MANUAL_MODE))
        ):
            return Finding("driver", True, "nobody else")
        if mode == MANUAL_MODE:
            return Finding("driver", False, "The arm is in manual mode. Switch that off in UFACTORY Studio.")
        remedy = "If that program was killed, call `arm.take_over()`, or add --take-over."
        return Finding("driver", False, f"Another program is driving the arm. {remedy}")

    def _check_gripper(self) -> Finding:
        try:
            return Finding("gripper", True, f"at {checked(self._sdk.get_gripper_position())} of 850")
        except LabError as error:
            return Finding("gripper", False, f"No good answer: {error}. Is the xArm Gripper fitted, and set in Studio?")

    def _state(self) -> int:
        return int(checked(self._sdk.get_state()))

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """Stop on a bad answer from the SDK."""
        with self._stopping():
            try:
                yield
            except LabError as error:
                if not self.going:
                    raise
                raise self._fail(str(error)) from None

    def _send(self, command: Command) -> None:
        if self.now() - self._heard_s > SILENT_S:
            raise self._fail(f"it had no command for {SILENT_S:g} s")
        self._heard_s = self.now()
        with self._talking():
            checked(self._sdk.vc_set_joint_velocity(command.velocities.tolist(), is_radian=True, duration=COMMAND_S))
            if command.gripper and command.gripper != self._gripper:
                # Even with wait=False the SDK would first wait for the arm to come to rest.
                position, self._gripper = GRIPPER_POSITIONS[command.gripper], command.gripper
                checked(self._sdk.set_gripper_position(position, wait=False, wait_motion=False))

    def _claim(self) -> None:
        sdk, self._gripper = self._sdk, None
        try:
            if not (driver := self._check_driver()).ok:
                raise LabError(driver.detail.rstrip("."))
            checked(sdk.set_state(STOPPED))
            checked(sdk.motion_enable(True))
            checked(sdk.set_gripper_mode(0))
            checked(sdk.set_gripper_enable(True))
            checked(sdk.set_gripper_speed(GRIPPER_R_MIN))
            if self._state() not in (STOPPED, MODE_CHANGED):  # someone else pressed Go while the motors came on
                raise LabError("another program is driving it")
            self._claimed = True
            checked(sdk.set_mode(VELOCITY_MODE))
            checked(sdk.set_state(ENABLE))
            if not comes_true(lambda: sdk.mode == VELOCITY_MODE) or self._state() in (STOPPED, MODE_CHANGED):
                raise LabError("it did not enter velocity mode. Is the emergency stop pressed?")
        except LabError as error:
            raise LabError(f"The arm cannot go: {str(error).rstrip('.')}") from None
        sdk.set_timeout(ANSWER_S)
        self._heard_s = self.now()

    def _halt(self) -> None:
        if self._claimed:
            self._claimed = False
            self._sdk.set_timeout(ANSWER_S / 2)
            # On a stalled link this queues behind any late command, and undoes it the moment that it arrives.
            self._sdk.set_state(STOPPED)
            self._sdk.set_timeout(PATIENT_S)

    def _release(self) -> None:
        self._halt()  # the stop state is also what tells others that the arm is free

    def _disconnect(self) -> None:
        self._camera.close()
        self._sdk.disconnect()
