"""The real link, against a twin behind a bridge on loopback. Stops are timed on the twin's clock."""

import math
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import pytest
from twin_bridge import Bridge

from labkit.cli import main
from labkit.core.errors import LabError
from labkit.robots import connect
from labkit.robots.link import parse_url
from labkit.robots.safety import Stopped

LIMIT_S = 0.6
KERNEL = """
import sys
from labkit.robots import connect
robot = connect("turtlebot3", sys.argv[1])
with robot.go():
    while True:
        robot.command(0, 1)
"""


def spin(robot):
    """Turn on the spot in a thread, until the robot is stopped."""

    def work():
        with suppress(Stopped):
            while True:
                robot.command(0, 1)

    robot.go()
    (thread := threading.Thread(target=work, daemon=True)).start()
    return thread


def at_speed(bridge):
    bridge.until(lambda: bridge.speeds and bridge.speeds[-1][1] > 0.1 and bridge.twin.speeds == (0, 1))
    return bridge.twin.time_s


@pytest.mark.parametrize(
    ("name", "options", "kind", "stamp"),
    [
        ("turtlebot2", {"encoding": "rgb8"}, "geometry_msgs/Twist", None),
        ("turtlebot3", {"encoding": "jpeg", "rosapi": False}, "geometry_msgs/TwistStamped", {"sec", "nanosec"}),
        ("turtlebot4", {"encoding": "jpeg", "twist_stamped": False}, "geometry_msgs/Twist", None),
    ],
)
def test_a_step_in_each_dialect(name, options, kind, stamp):
    with Bridge(name, **options) as bridge, connect(name, bridge.url) as robot:
        assert robot.real and robot.look().shape[1::-1] == bridge.twin.size
        assert robot.camera.hfov_deg == pytest.approx(robot.profile.body.camera.hfov_deg) and robot.video.hfov_deg
        assert not bridge.commands()
        with robot.go():
            robot.move(-0.2, 0.05)
        start, end = bridge.twin.scenario.start, bridge.twin.chassis.pose
        assert math.remainder(end[2] - start[2], math.tau) == pytest.approx(-0.2, abs=0.08)
        assert math.dist(end[:2], start[:2]) == pytest.approx(0.05, abs=0.025)
        assert robot.command_type == kind
        assert all((set(each["header"]["stamp"]) if "header" in each else None) == stamp for each in bridge.commands())


def test_a_killed_kernel_and_then_the_next_driver():
    with Bridge(encoding="jpeg") as bridge, connect("turtlebot3", bridge.url) as robot:
        with subprocess.Popen([sys.executable, "-c", KERNEL, bridge.url]) as kernel:
            try:
                at_speed(bridge)
                with pytest.raises(LabError, match="nother notebook"):
                    robot.go()
                at_speed(bridge)
            finally:
                kernel.kill()
            fault_s = bridge.twin.time_s
        assert bridge.last_moved_s(1.0) - fault_s <= LIMIT_S
        bridge.until(lambda: not robot.lease.rival())
        with robot.go():
            assert robot.going


def test_a_link_that_drops_and_connecting_again():
    with Bridge(encoding="jpeg") as bridge:
        with connect("turtlebot3", bridge.url) as robot:
            thread, fault_s = spin(robot), at_speed(bridge)
            bridge.sockets[0].socket.shutdown(socket.SHUT_RDWR)
            thread.join(60)
            assert robot.reason == "the link dropped" and bridge.last_moved_s(1.0) - fault_s <= LIMIT_S
            with pytest.raises(LabError, match="no bridge"):
                robot.go()
        with connect("turtlebot3", bridge.url) as again, connect("turtlebot3", bridge.url) as twice:
            assert all(finding.ok for finding in again.preflight() + twice.preflight())


def test_a_link_that_stalls_and_delivers_its_commands_late():
    with Bridge(encoding="jpeg") as bridge, connect("turtlebot3", bridge.url) as robot:
        thread, fault_s = spin(robot), at_speed(bridge)
        bridge.stalled = True
        thread.join(60)
        assert not robot.going and bridge.last_moved_s(0.5) - fault_s <= LIMIT_S
        before, bridge.stalled = bridge.twin.chassis.pose, False
        bridge.until(lambda: '"idle"' in bridge.heard[-1].get("msg", {}).get("data", "") or not robot._doubt())
        bridge.last_moved_s(0.7)
        assert bridge.twin.speeds == (0, 0) and math.dist(bridge.twin.chassis.pose, before) < 0.05


def test_a_message_that_cannot_be_read_stops_it():
    with Bridge(encoding="jpeg") as bridge, connect("turtlebot3", bridge.url) as robot:
        thread, fault_s = spin(robot), at_speed(bridge)
        bridge.sockets[0].send('{"op": "publish", "topic": "/odom", "msg": {}}')
        thread.join(60)
        assert "cannot be read" in robot.reason and bridge.last_moved_s(0.7) - fault_s <= LIMIT_S


def test_the_command_checks_a_real_robot_and_moves_it_only_on_go(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Bridge(encoding="jpeg") as bridge:
        drive = ["drive", "--robot", "turtlebot3", "--url", bridge.url]
        assert main(drive) == 0 and main([*drive, "--snapshot", "view.png"]) == 0 and (tmp_path / "view.png").exists()
        assert main([*drive, "--category", "chair"]) == 1
        assert "ok   watchdog" in (said := capsys.readouterr().err) and "needs a typed go, or --go" in said
        assert not bridge.commands()


def test_no_bridge_and_no_other_address(monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(LabError, match="No bridge answers"):
            connect("turtlebot2", f"ws://127.0.0.1:{unused.getsockname()[1]}")
        monkeypatch.setenv("ws_proxy", f"http://127.0.0.1:{unused.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        with Bridge("turtlebot2") as bridge:
            connect("turtlebot2", bridge.url).close()
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("A twin contacts nothing."))
    assert all(finding.ok for finding in connect("turtlebot2").preflight())


def test_addresses():
    assert parse_url(" robot.local ") == ("ws://robot.local:9090", ("robot.local", 9090))
    assert parse_url("ws://[::1]:1234/x") == ("ws://[::1]:1234/x", ("::1", 1234))
    for bad in ("", "ws://", "http://robot", "ws://robot:port"):
        with pytest.raises(LabError, match="looks like"):
            parse_url(bad)
