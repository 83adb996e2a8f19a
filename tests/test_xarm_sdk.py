"""The real arm's class, through UFACTORY's real SDK, against a mock controller on loopback. No arm is involved."""

import ast
import inspect
import re
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from mock_xarm import SDK_ADDRESSES, SET_STATE, MockController, Sockets

from labkit.arm.workcell import Command
from labkit.cli import main
from labkit.core.errors import LabError
from labkit.robots import webcam, xarm, xarm_link
from labkit.robots.recording import Recording
from labkit.robots.safety import Stopped
from labkit.robots.xarm import XArm, connect_arm

XArmAPI = pytest.importorskip("xarm.wrapper").XArmAPI

HERE, TURN = "127.0.0.1", Command(np.array([0.2, 0, 0, 0, 0, 0]))
LONG_S = 60  # a limit for a hang


class Clock:
    """Robot time, which passes only when the arm waits."""

    time_s = 100.0

    def __call__(self):
        return self.time_s

    def sleep(self, seconds):
        self.time_s += seconds


class Scene:
    """Stands in for `Webcam`, on the robot's clock."""

    def __init__(self, clock):
        self.clock, self.frozen_s = clock, None

    def newest(self):
        return np.zeros((48, 64, 3), np.uint8), self.frozen_s or self.clock()

    def close(self):
        pass


@pytest.fixture
def bench(monkeypatch):
    """`bench(**controller)` starts the mock, and points the SDK's two ports at it. `.connect()` gives an arm."""
    closing, sockets, usual_timeout = [], Sockets(), socket.getdefaulttimeout()

    def start(**settings):
        clock = Clock()
        mock, camera = MockController(clock, **settings), Scene(clock)
        sockets.ports = list(mock.ports)
        monkeypatch.setattr(XArm, "now", lambda _: clock())
        monkeypatch.setattr(xarm, "time", clock)
        monkeypatch.setattr(xarm, "Webcam", lambda _: camera)
        monkeypatch.setattr(xarm, "ANSWER_S", LONG_S)
        monkeypatch.setattr(xarm, "PATIENT_S", LONG_S)

        def connect():
            closing.append(arm := XArm(HERE, camera=0, hfov_deg=70))
            return arm

        closing.append(mock)
        return SimpleNamespace(mock=mock, clock=clock, camera=camera, connect=connect, sockets=sockets)

    yield start
    for each in reversed(closing):
        if isinstance(each, XArm):  # after its link has closed, the SDK idles for a second
            threading.Thread(target=each.close, daemon=True).start()
            assert xarm_link.comes_true(lambda arm=each: not arm._sdk.connected, LONG_S)
        else:
            sockets.ports = []
            each.close()
    socket.setdefaulttimeout(usual_timeout)


def drive(arm, steps, command=TURN):
    for _ in range(steps):
        arm.look()
        arm.move(command)


def failures(arm):
    return {finding.name: finding.detail for finding in arm.preflight() if not finding.ok}


def test_every_sdk_call_fits_the_real_signature():
    """Many SDK methods swallow unknown keywords, so each keyword must be named in a signature or read in the source."""
    package = Path(inspect.getfile(XArmAPI)).parents[1]
    source = "".join((package / "x3" / name).read_text(encoding="utf-8") for name in ("base.py", "gripper.py"))
    seen = set()
    for module in (xarm, xarm_link):
        for node in ast.walk(ast.parse(inspect.getsource(module))):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("sdk", "self._sdk"):
                assert hasattr(XArmAPI, node.attr)
            if isinstance(node, ast.Call) and ast.unparse(node.func).startswith(("sdk.", "self._sdk.", "XArmAPI")):
                seen.add(name := getattr(node.func, "attr", "__init__"))
                signature = inspect.signature(getattr(XArmAPI, name))
                signature.bind(None, *node.args, **{word.arg: word.value for word in node.keywords})
                for word in node.keywords:
                    assert word.arg in signature.parameters or f"kwargs.get('{word.arg}'" in source, (name, word.arg)
    assert {"__init__", "vc_set_joint_velocity", "set_gripper_position", "set_mode", "get_servo_angle"} <= seen


def test_the_wire_carries_radians_a_duration_and_the_gripper_the_right_way(bench):
    rig = bench()
    usual_timeout = socket.getdefaulttimeout()
    arm, mock = rig.connect(), rig.mock
    assert not failures(arm) and socket.getdefaulttimeout() == usual_timeout
    with pytest.raises(Stopped, match="only after a go"):
        drive(arm, 1)
    arm.stop()
    assert not mock.writes  # connecting, the preflight and a refused move changed nothing

    start_rad = arm.joints()
    with arm.go():
        drive(arm, 5)
        assert mock.moving
        drive(arm, 3, Command(TURN.velocities, "close"))  # by default, the SDK would wait here for the arm to rest
        drive(arm, 2, Command(TURN.velocities, "open"))
    assert mock.gripper == [0, 850] and not mock.unknown
    for velocities, duration_s in mock.commands:
        assert velocities == pytest.approx(TURN.velocities) and duration_s == pytest.approx(0.2)
    assert arm.joints() - start_rad == pytest.approx(TURN.velocities * 1.0, abs=1e-4)
    assert (mock.moving, mock.state) == (False, 4)


def raising(error):
    def fault(rig, arm):
        raise error

    return fault


def controller_error(rig, arm):
    rig.mock.error = 31  # a collision
    rig.mock.halt()


FAULTS = {
    "frozen camera": (lambda rig, arm: setattr(rig.camera, "frozen_s", rig.clock()), "camera's frames stopped"),
    "never looks again": (lambda rig, arm: [arm.move(TURN) for _ in range(20)], "more than 0.3 s old"),
    "NaN": (lambda rig, arm: drive(arm, 1, Command(np.full(6, np.nan))), "NaN"),
    "five velocities": (lambda rig, arm: drive(arm, 1, Command(np.zeros(5))), "six velocities"),
    "time limit": (lambda rig, arm: None, "time limit"),
    "exception": (raising(ZeroDivisionError()), "ZeroDivisionError"),
    "interrupt": (raising(KeyboardInterrupt()), "interrupted"),
    "stop from a thread": (lambda rig, arm: (t := threading.Thread(target=arm.stop), t.start(), t.join()), "asked"),
    "hung loop": (lambda rig, arm: rig.clock.sleep(5), "no command"),
    "dropped link": (lambda rig, arm: (rig.mock.cut(), arm._sdk.set_timeout(0.2)), "link|did not answer"),
    "stopped in Studio": (lambda rig, arm: rig.mock.halt(), "from elsewhere"),
    "controller error": (controller_error, "has an error"),
    "pushed under the floor": (lambda rig, arm: rig.mock.angles.__setitem__(1, 0.6), "beyond the floor"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_stops_the_arm_within_600_ms(bench, fault):
    (inject, reason), rig = FAULTS[fault], bench()
    arm = rig.connect()
    with pytest.raises((Stopped, ZeroDivisionError, KeyboardInterrupt)), arm.go(0.3 if fault == "time limit" else 30):
        drive(arm, 3)
        assert rig.mock.moving
        fault_s = rig.clock()
        inject(rig, arm)
        drive(arm, 50)
    assert re.search(reason, arm.reason) and rig.mock.until_s - fault_s <= 0.6
    sent = len(rig.mock.commands)
    with pytest.raises(Stopped):
        arm.move(TURN)
    assert len(rig.mock.commands) == sent


def test_a_link_that_stalls_and_comes_back_does_not_restart_the_arm(bench, monkeypatch):
    rig = bench()
    arm, mock = rig.connect(), rig.mock
    with pytest.raises(Stopped, match="did not answer"), arm.go():
        drive(arm, 2)
        monkeypatch.setattr(xarm, "ANSWER_S", 0.1)
        arm._sdk.set_timeout(0.1)
        mock.answering.clear()
        stalled_s = rig.clock()
        arm._send(TURN)
    assert mock.until_s - stalled_s <= 0.2
    rig.clock.sleep(5)
    mock.answering.set()
    assert xarm_link.comes_true(lambda: mock.state == 4, LONG_S)
    assert mock.writes[-1] == (SET_STATE, b"\4") and not mock.moving


def test_a_second_notebook_is_refused_and_cannot_disturb_the_first(bench, monkeypatch):
    rig = bench()
    first, second = rig.connect(), rig.connect()
    with first.go():
        assert xarm_link.comes_true(lambda: second._sdk.mode == 4, LONG_S)
        for command in (Command(np.zeros(6)), TURN):  # holding still is driving too
            drive(first, 2, command)
            with pytest.raises(LabError, match="Another program is driving"):
                second.go()
        with pytest.raises(LabError, match="someone else is driving"):
            second.take_over()
        second.stop()
        drive(first, 2)
    with second.go():
        drive(second, 1)
        assert rig.mock.moving


KERNEL = """
import sys, numpy as np
from mock_xarm import Sockets
Sockets(map(int, sys.argv[1:]))
from labkit.arm.workcell import Command
from labkit.robots import arm, xarm
arm.STALE_S = xarm.ANSWER_S = xarm.SILENT_S = 60  # the machine may be loaded
robot = xarm.connect_arm("127.0.0.1", camera=lambda: np.random.randint(0, 255, (48, 64, 3), "u1"), hfov_deg=70)
with robot.go():
    while True:
        robot.look()
        robot.move(Command(np.full(6, 0.1)))
"""


def test_a_killed_kernel_leaves_an_arm_that_stops_and_can_be_taken_over(bench, monkeypatch):
    rig = bench()
    with subprocess.Popen(
        [sys.executable, "-c", KERNEL, *map(str, rig.mock.ports)], cwd=Path(__file__).parent
    ) as kernel:
        try:
            assert xarm_link.comes_true(lambda: rig.mock.moving or kernel.poll(), 2 * LONG_S) and rig.mock.moving
        finally:
            kernel.kill()
    rig.clock.sleep(0.21)
    assert not rig.mock.moving and rig.mock.state == 2  # nothing told it to stop
    arm = rig.connect()
    assert "take_over" in failures(arm)["driver"]
    monkeypatch.setattr(xarm, "SILENT_S", 0.2)
    arm.take_over()
    assert not failures(arm)


@pytest.mark.parametrize(
    ("settings", "state", "name", "words"),
    [
        ({"firmware": "1.7.9"}, {}, "firmware", "1.8.0"),
        ({"axes": 7, "model": 7}, {}, "model", "xArm7"),
        ({"model": 9}, {}, "model", "Lite 6"),
        ({}, {"error": 2}, "errors", "C2"),
        ({}, {"sensitivity": 0}, "collision sensitivity", "Studio"),
        ({}, {"mode": 2, "state": 2}, "driver", "manual mode"),
        ({}, {"gripper_error": 11}, "gripper", "fault"),
        ({}, {"angles": np.zeros(6)}, "pose", "beyond the floor"),
    ],
)
def test_the_preflight_names_what_is_wrong(bench, settings, state, name, words):
    rig = bench(**settings)
    vars(rig.mock).update(state)
    arm = rig.connect()
    assert list(failures(arm)) == [name]
    with pytest.raises(LabError, match=f"{name}: .*{words}"):
        arm.go()
    assert not rig.mock.writes


def test_no_address_is_contacted_but_the_one_given(bench):
    rig = bench()
    assert not connect_arm().real
    for address in ("", "127.0.1", "/dev/null", "ws://127.0.0.1"):
        with pytest.raises(LabError, match="four numbers"):
            connect_arm(address, camera=0, hfov_deg=70)
    with pytest.raises(LabError, match="camera's number"):
        connect_arm(HERE)
    assert set(rig.sockets.asked) <= {SDK_ADDRESSES[1]}  # an earlier test's SDK may still be asking for its reports
    first = connect_arm(HERE, camera=0, hfov_deg=70)
    assert set(rig.sockets.asked) == set(SDK_ADDRESSES)
    with connect_arm(HERE, camera=0, hfov_deg=70) as again:  # the cell is run again
        assert not failures(again) and "link" in failures(first)
    with socket.socket() as deaf:  # a port of our own on which nothing listens
        deaf.bind((HERE, 0))
        rig.sockets.ports[0] = deaf.getsockname()[1]
        with pytest.raises(LabError, match="No xArm answers"):
            connect_arm(HERE, camera=0, hfov_deg=70)


def test_the_command_moves_a_real_arm_only_on_go_and_records_the_run(bench, tmp_path, capsys):
    rig = bench()
    command = f"drive --robot xarm6 --url {HERE} --camera 0 --hfov 70 --seconds 1 --speed 0.2".split()
    assert main(command) == 1 and not rig.mock.writes and "Nothing moved" in capsys.readouterr().err
    assert main([*command, "--go", "--save", str(tmp_path / "a.run")]) == 1
    run = Recording(tmp_path / "a.run")
    assert run.ending == "its time limit passed" and run.about["real"] and len(run) >= 10
    assert 0 < max(np.abs(velocities).max() for velocities, _ in rig.mock.commands) <= 0.2 + 1e-6
    assert rig.mock.gripper[0] == 850 and rig.mock.state == 4


def test_the_webcam_gives_rgb_and_notices_a_frozen_or_lost_camera(monkeypatch):
    cv2, reads, unplugged = pytest.importorskip("cv2"), [], threading.Event()

    def read():
        reads.append(time.monotonic())
        return (False, None) if unplugged.is_set() else (True, np.full((4, 6, 3), (255, 0, 0), np.uint8))

    capture = SimpleNamespace(isOpened=lambda: True, read=read, release=lambda: None)
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: capture)
    camera = webcam.Webcam(1)
    assert xarm_link.comes_true(lambda: len(reads) > 3, LONG_S)
    frame, came_s = camera.newest()
    assert frame[0, 0].tolist() == [0, 0, 255] and came_s <= reads[1]  # repeats of a frame are not news
    unplugged.set()
    camera._thread.join(LONG_S)
    with pytest.raises(LabError, match="camera 1 gave no frame"):
        camera.newest()
