"""UFACTORY's SDK, with its traps closed. It has run against a mock controller only, never against an arm."""

import io
import socket
import threading
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from ipaddress import IPv4Address
from typing import Any

from labkit.core.errors import LabError
from labkit.robots.webcam import EXTRA

REPORT_S = 10.0  # the longest wait for the controller's greeting, or for its next status report
CODES = {
    -1: "the link to the arm dropped",
    1: "the arm's controller has an error",
    3: "the arm did not answer in time",
    8: "the link to the arm dropped",
    9: "the arm was stopped from elsewhere",
    102: "the gripper has a fault",
}


def open_sdk(address: str) -> Any:
    """An `XArmAPI` in radians, connected to this address and to no other, whose first report has come."""
    try:
        IPv4Address(str(address))  # the SDK would take anything else for a serial port
    except ValueError:
        raise LabError(f"An xArm's address is the four numbers on its control box, not {address!r}.") from None
    usual_timeout = socket.getdefaulttimeout()
    try:
        with redirect_stdout(io.StringIO()):  # it prints its version, and its log, among a command's own output
            from xarm.wrapper import XArmAPI

            # Left on, these would try a local socket first, wait out a pause, and rewrite the tool port's settings.
            sdk = XArmAPI(address, True, do_not_open=True, forbid_uds=True, check_is_pause=False, baud_checkset=False)
            giving_up = threading.Timer(REPORT_S, sdk.disconnect)  # or it asks a silent device again for 3 minutes
            giving_up.start()
            try:
                sdk.connect()
            finally:
                giving_up.cancel()
    except ImportError:
        raise LabError(EXTRA) from None
    except Exception as error:  # the SDK raises plain Exception
        raise LabError(f"No xArm answers at {address} ({error}). Is it switched on, and on this network?") from None
    finally:
        socket.setdefaulttimeout(usual_timeout)  # the SDK sets 1 s for every socket in the process
    reports: list[Any] = []
    sdk.register_report_callback(reports.append)
    reported = comes_true(lambda: bool(reports))
    sdk.release_report_callback(reports.append)
    if not reported:
        sdk.disconnect()
        raise LabError(f"The xArm at {address} sends no status reports. Does a firewall block its port 30002?")
    return sdk


def checked(answer: Any) -> Any:
    """The value in an SDK call's answer, which is a code or (code, value). The SDK never raises for a bad code."""
    code, value = answer if isinstance(answer, tuple) else (answer, None)
    if code != 0:
        raise LabError(CODES.get(code, f"the xArm's SDK returned code {code}"))
    return value


def comes_true(condition: Callable[[], bool], within_s: float = REPORT_S) -> bool:
    deadline_s = time.monotonic() + within_s
    while not (met := condition()) and time.monotonic() < deadline_s:
        time.sleep(0.01)
    return met
