"""Twins driven through a real ROS 2 graph and bridge. `.ci/ros` sets them up and runs this file, which never skips.

labkit <-websocket-> bridge <-DDS-> rclpy node <-pipe-> twin, with labkit's watchdog as one more node
"""

import json
import math
import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import pytest
from test_mobile_link import KERNEL, LIMIT_S, at_speed
from twin_bridge import Running, on_wire

from labkit.core.errors import LabError
from labkit.nav.arena import Arena
from labkit.nav.navigator import Navigator
from labkit.robots import connect, watchdog
from labkit.robots.loop import ENDINGS, navigate
from labkit.robots.messages import twist_message
from labkit.robots.preflight import doubts
from labkit.robots.profiles import PROFILES
from labkit.robots.trials import judge, scenarios_for
from labkit.robots.twin import BOOTED_S, Twin
from labkit.world.render import render

ADDRESS = ("127.0.0.1", 9090)
URL = "ws://{}:{}".format(*ADDRESS)


@contextmanager
def programs():
    """Starts programs of the ROS environment, and ends them with the block."""
    assert [name for name, card in psutil.net_if_stats().items() if card.isup] == ["lo"], "Run .ci/ros."
    prefix = Path(os.environ["LABKIT_ROS"])
    variables = {
        "ROS_DISTRO": "jazzy",
        "AMENT_PREFIX_PATH": str(prefix),
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "LD_PRELOAD": os.environ["LABKIT_ROS_LIBPYTHON"],
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4",  # shared memory would reach outside the network namespace
    }
    with ExitStack() as stack:
        variables["HOME"] = stack.enter_context(TemporaryDirectory())

        def start(program, *arguments, **options):
            process = subprocess.Popen([prefix / "bin" / program, *arguments], env=variables, text=True, **options)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        yield start


@contextmanager
def graph(ros, name, **options):
    """A running twin that has no watchdog of its own. `commands` is what the node heard."""
    running = Running(twin := Twin(PROFILES[name], watchdog=False, **options))
    link, running.commands, pipes = twin.link(), [], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    ros("rosbridge_server_rs", "--no-rosapi", "--bind", "{}:{}".format(*ADDRESS))
    node = ros("python", Path(__file__).with_name("base_node.py"), "/cmd_vel", twin.types["/cmd_vel"], **pipes)

    def publisher(topic, kind):
        return lambda message: print(json.dumps([topic, kind, on_wire(message)]), file=node.stdin, flush=True)

    def obey():
        for line in node.stdout:
            running.commands.append(command := json.loads(line))
            link.publish("/cmd_vel", twist_message(*command["speeds"]))

    def listening():
        with suppress(OSError), socket.create_connection(ADDRESS):
            return True

    link.advertise("/cmd_vel", twin.types["/cmd_vel"])
    for topic in ("/odom", twin.camera_topic, twin.info_topic):
        link.subscribe(topic, twin.types[topic], publisher(topic, twin.types[topic]))
    threading.Thread(target=obey, daemon=True).start()
    try:
        running.until(listening)
        yield running
    finally:
        running.close()
        link.close()


def ready(running, robot):
    running.until(lambda: all(finding.ok for finding in robot.preflight()))


def easy_scenarios(name, navigator):
    """Short development runs that the policy finishes with room to spare: the link is on trial here, not the policy."""
    scenarios = scenarios_for(name, 40)
    for index in np.argsort(Arena(scenarios).start_goal_m):
        with connect(name, scenario=scenarios[index], encoding="jpeg") as robot, robot.go():
            trial = judge(robot.twin, navigate(robot, robot.twin.goal_box(), navigator, save=False))
        gaps_m = Arena([trial.scenario]).measure(np.zeros(len(trial.trail), int), trial.trail)
        if trial.result == "arrived" and trial.run.steps <= 10 and np.min(gaps_m) > trial.scenario.radius_m + 0.04:
            yield trial.scenario


def test_a_twin_is_driven_to_its_goal():
    body, trial = PROFILES["turtlebot4"].body, None
    navigator = Navigator.pretrained(body.camera, body.radius_m)
    for scenario in islice(easy_scenarios("turtlebot4", navigator), 3):  # real timing makes each run a little different
        with (
            programs() as ros,
            graph(ros, "turtlebot4", scenario=scenario, encoding="jpeg") as running,
            connect("turtlebot4", URL, stamped=True) as robot,
        ):
            ready(running, robot)
            assert robot.camera.hfov_deg == pytest.approx(71.6) and robot.video.hfov_deg
            with robot.go():
                run = navigate(robot, running.twin.goal_box(), navigator, save=False)
            running.last_moved_s(1.0)
        trial = judge(running.twin, run)
        print(run, f"The simulator says {trial.result}, {trial.goal_m:.2f} m from the goal.")
        assert run.ending in ENDINGS.values() or trial.result == "crashed"  # only the policy's mistakes get another try
        if trial.result == "arrived":
            break
    assert trial and trial.result == "arrived"
    moving = [command for command in running.commands if any(command["speeds"])]
    assert {command["class"] for command in running.commands} == {"TwistStamped"} and len(moving) > 50
    assert all(BOOTED_S <= command["stamp"] <= BOOTED_S + running.twin.time_s for command in moving)
    assert (np.abs([command["speeds"] for command in moving]) <= (0.2, 1.0)).all()
    assert running.commands[-1]["speeds"] == [0, 0]


@pytest.mark.parametrize("kind", ["Twist", "TwistStamped"])
def test_a_second_driver_is_refused_and_a_killed_one_is_stopped_by_the_watchdog(kind):
    options = {"twist_stamped": kind == "TwistStamped", "encoding": "jpeg"}
    with programs() as ros, graph(ros, "turtlebot3", **options) as running, connect("turtlebot3", URL) as robot:
        running.until(lambda: robot.needs_watchdog)
        assert "watchdog" in doubts(robot)
        ros("python", watchdog.__file__)
        ready(running, robot)
        with subprocess.Popen([sys.executable, "-c", KERNEL, URL]) as kernel:
            try:
                at_speed(running)
                with pytest.raises(LabError, match="nother notebook"):
                    robot.go()
                at_speed(running)
            finally:
                kernel.kill()
            fault_s = running.twin.time_s
        print(f"Stopped {(took_s := running.last_moved_s() - fault_s):.2f} s after the kill.")
        assert took_s <= LIMIT_S
    assert {command["class"] for command in running.commands} == {kind}


def test_raw_frames_arrive_exactly_and_the_wrong_type_is_noticed():
    with programs() as ros, graph(ros, "turtlebot4") as running:
        twin = running.twin
        with connect("turtlebot4", URL, stamped=True) as robot:
            ready(running, robot)
            truly = render(twin.scene, twin.scenario.camera.at(*twin.chassis.pose), twin.size).rgb
            assert np.abs(robot.look().astype(int) - truly).mean() < 0.1
            with robot.go():
                robot.move(0.3, 0)
            assert math.remainder(twin.chassis.pose[2] - twin.scenario.start[2], math.tau) == pytest.approx(
                0.3, abs=0.1
            )
        with connect("turtlebot4", URL, stamped=False) as robot:
            ready(running, robot)
            with pytest.raises(LabError, match="wrong message type"), robot.go():
                robot.move(0, 0.2)
