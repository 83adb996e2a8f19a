"""Every fault, injected into each twin at full speed. The simulator times the stop, on its own clock."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from labkit.core.errors import LabError
from labkit.robots import connect
from labkit.robots.chassis import STEP_S
from labkit.robots.loop import navigate
from labkit.robots.mobile import MobileRobot
from labkit.robots.profiles import PROFILES
from labkit.robots.safety import Stopped

LIMIT_S, STILL_M_S = 0.6, 0.005
ROBOTS = {
    "turtlebot2": ("turtlebot2", {}),
    "turtlebot3-ros1": ("turtlebot3", {"ros": 1}),
    "turtlebot3-ros2": ("turtlebot3", {}),
    "turtlebot4": ("turtlebot4", {}),
}


class Watch:
    """Notes the twin's true speed at every step of its physics."""

    def __init__(self, twin):
        self.twin, self.moved_s, self.top_m_s, self.touched_s = twin, None, 0.0, None
        step = twin.chassis.step

        def watched(*speeds):
            step(*speeds)
            self.top_m_s = max(self.top_m_s, speed := twin.chassis.speed_m_s)
            self.moved_s = twin.time_s + STEP_S if speed > STILL_M_S else self.moved_s
            self.touched_s = self.touched_s or (twin.time_s if twin.chassis.touching else None)

        twin.chassis.step = watched

    def stopped_after(self, fault_s):
        self.twin.advance(3)
        assert self.top_m_s > 0.15 and self.twin.speeds == (0, 0)
        return self.moved_s - fault_s


@pytest.fixture(params=ROBOTS)
def robot(request):
    name, options = ROBOTS[request.param]
    with connect(name, **options) as robot:
        robot.watch = Watch(robot.twin)
        yield robot


def roll(robot, seconds, forward_m_s=9.0, turn_rad_s=0.0):
    for _ in range(round(seconds / 0.05)):
        robot.command(forward_m_s, turn_rad_s)


def throw(error):
    raise error


def spoil_odometry(robot):
    robot.twin.chassis.odometry = (math.nan, 0.0, 0.0)


def resend_one_frame(robot):
    frame, send = robot.video.frame.message, robot.twin._emit
    robot.twin._send_frame = lambda *_: send(robot.twin.camera_topic, "sensor_msgs/Image", frame)


def make_frames_late(robot):
    send = robot.twin._send_frame
    robot.twin._send_frame = lambda time_s, pose: send(time_s - 10, pose)


FAULTS = {
    "silent camera": (lambda robot: robot.twin.muted.add(robot.twin.camera_topic), "stale"),
    "frozen camera": (resend_one_frame, "stale"),
    "late frames": (make_frames_late, "10.. s behind"),
    "lagging link": (lambda robot: setattr(robot.link, "lag_s", 10), "lags"),
    "silent odometry": (lambda robot: robot.twin.muted.add("/odom"), "no odometry"),
    "NaN odometry": (spoil_odometry, "NaN"),
    "NaN command": (lambda robot: robot.command(math.nan, 0), "NaN"),
    "infinite step": (lambda robot: robot.move(math.inf, 0.2), "infinite"),
    "exception": (lambda robot: throw(KeyError("oops")), "oops"),
    "interrupt": (lambda robot: throw(KeyboardInterrupt()), "interrupted"),
    "stop": (lambda robot: robot.stop(), "asked for"),
    "close": (lambda robot: robot.close(), "closed"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("after_s", [0.5, 0.55])  # just after a frame has come, and just before
def test_a_fault_stops_it_in_time_and_for_good(robot, fault, after_s):
    inject, words = FAULTS[fault]
    with pytest.raises((Stopped, KeyError, KeyboardInterrupt)), robot.go():
        roll(robot, after_s)
        fault_s = robot.now()
        inject(robot)
        roll(robot, 5)
    robot.twin.muted.clear()
    with pytest.raises(Stopped, match=words):
        robot.command(0.2, 0)
    assert robot.watch.stopped_after(fault_s) <= LIMIT_S


def test_a_time_limit(robot):
    robot.go(1.0)
    fault_s = robot.now() + 1.0
    with pytest.raises(Stopped, match="time limit"):
        roll(robot, 5)
    assert robot.watch.stopped_after(fault_s) <= LIMIT_S


def test_the_bumper_stops_it_and_must_be_free_for_the_next_go(robot):
    with pytest.raises(Stopped, match="bumper"), robot.go():
        roll(robot, 60)
    assert robot.watch.stopped_after(robot.watch.touched_s) <= LIMIT_S
    robot.twin.chassis.bumped, robot.twin.chassis.step = True, lambda *_: None
    robot.wait(0.1)
    with pytest.raises(LabError, match="bumper: it is pressed"):
        robot.go()


def test_a_loop_that_hangs(robot):
    robot.go()
    roll(robot, 1)
    assert robot.watch.stopped_after(robot.now()) <= LIMIT_S


@pytest.mark.parametrize("case", ROBOTS)
@pytest.mark.parametrize("watchdog", [None, True])
def test_when_nothing_more_reaches_it(case, watchdog):
    name, options = ROBOTS[case]
    with connect(name, watchdog=watchdog, **options) as robot, robot.go():
        watch = Watch(robot.twin)
        roll(robot, 1)
        robot._send(0.2, 0)  # the worst moment: just after a command
        robot.link.cut()
        # A TurtleBot2's own timeout uses up the whole limit, so without the watchdog its braking comes on top.
        braking_s = 0.1 if name == "turtlebot2" and not watchdog else 0
        assert watch.stopped_after(robot.now()) <= LIMIT_S + braking_s + 1e-6


def test_a_base_with_no_timeout_runs_away_so_it_is_refused_without_the_watchdog():
    robot = connect("turtlebot3", watchdog=False)
    with pytest.raises(LabError, match="never stops by itself.*labkit watchdog"):
        robot.go()
    robot.link.advertise("/cmd_vel", robot.command_type)
    robot._send(0, 1)
    robot.twin.advance(5)
    assert robot.twin.chassis.speed_m_s > 0.1


def test_a_watchdog_that_dies_or_guards_another_topic():
    robot = connect("turtlebot3")
    watch = Watch(robot.twin)
    with pytest.raises(Stopped, match="watchdog"), robot.go():
        roll(robot, 1)
        dog, robot.twin.watchdog, fault_s = robot.twin.watchdog, None, robot.now()
        roll(robot, 5)
    assert watch.stopped_after(fault_s) <= LIMIT_S
    robot.twin.watchdog, dog.text = dog, dog.text.replace("cmd_vel", "other")
    with pytest.raises(LabError, match="no watchdog guards /cmd_vel"):
        robot.go()


def test_a_hiccup_halts_it_and_the_step_still_ends_right():
    robot = connect("turtlebot4")
    tick, speeds = robot.link.on_tick, []

    def hiccup():
        robot.twin.muted = {robot.twin.camera_topic} if 0.3 < robot.now() - began_s < 1.8 else set()
        speeds.append(robot.twin.chassis.speed_m_s) if 0.9 < robot.now() - began_s < 1.8 else None
        tick()

    with robot.go():
        began_s, robot.link.on_tick = robot.now(), hiccup
        robot.move(0, 0.3)
    assert max(speeds) < STILL_M_S and robot.pose[0] == pytest.approx(0.3, abs=0.01)


class Scripted:
    """A navigator that takes one plain step, and then this one."""

    def __init__(self, robot, **second):
        plain = {"turn_rad": 0.1, "forward_m": 0.2, "q_values": np.zeros(8), "arrived": False, "lost": False}
        self.robot, self.steps = robot, [plain, plain | second]

    def reset(self, image, goal):
        pass

    def act(self, image):
        self.last_s = self.robot.now()
        return SimpleNamespace(**self.steps.pop(0))


@pytest.mark.parametrize(
    ("second", "ending"),
    [
        ({"lost": True}, "lost"),
        ({"turn_rad": math.nan}, "NaN"),
        ({"q_values": [math.nan]}, "NaN"),
        ({"arrived": True}, "arrived"),
    ],
)
def test_the_policy_ends_a_run_even_under_a_loop_that_ignores_it(robot, second, ending):
    def careless(look, act, move):
        while True:
            step = act(look())
            move(step.turn_rad, step.forward_m)

    navigator = Scripted(robot, **second)
    robot.go()
    run = navigate(robot, "chair", navigator, save=False, loop=careless)
    assert ending in run.ending and run.steps == 1 and run.arrived == (ending == "arrived") and not robot.going
    assert robot.watch.stopped_after(navigator.last_s) <= LIMIT_S


def test_an_error_in_the_policy_stops_it_with_no_with_block(robot):
    navigator = Scripted(robot)
    robot.go()
    with pytest.raises(IndexError):
        navigate(robot, "chair", navigator, save=False)
    assert not robot.going and robot.watch.stopped_after(navigator.last_s) <= LIMIT_S


def test_nothing_moves_without_a_go(robot):
    for attempt in (lambda: robot.command(0.1, 0), lambda: robot.move(0, 0.2), lambda: navigate(robot, "chair")):
        with pytest.raises(Stopped, match="only after a go"):
            attempt()
    robot.wait(1)
    assert math.dist(robot.twin.chassis.pose, robot.twin.scenario.start) < 0.002


def test_speeds_and_reach_are_limited():
    robot = connect("turtlebot4", speed_m_s=0.1, reach_m=0.25)
    with pytest.raises(Stopped, match="workspace"), robot.go():
        for asked, sent in (((9, 9), (0.1, 1)), ((-9, -9), (-0.025, -1))):
            robot.command(*asked)
            assert robot.twin.speeds == sent
        roll(robot, 10)
    assert math.hypot(*robot.pose[:2]) < 0.27
    for bad in ({"speed_m_s": 0.8}, {"turn_rad_s": math.nan}):
        with pytest.raises(LabError, match="at most"):
            replace(PROFILES["turtlebot2"], **bad)


def test_a_picture_that_does_not_change_is_stale_whatever_its_stamp():
    robot = connect("turtlebot4")
    pixels = robot.twin._pixels(robot.twin.chassis.pose)
    robot.twin._pixels = lambda pose: pixels
    with pytest.raises(Stopped, match="stale"), robot.go():
        robot.look(), robot.look(), robot.move(0.3, 0), robot.look()


def test_one_driver_at_a_time():
    first = connect("turtlebot3")
    second = MobileRobot(first.profile, first.twin.link())
    with first.go():
        with pytest.raises(LabError, match="nother notebook, on .* is driving"):
            second.go()
        first.command(0.1, 0)
        second.stop()
        first.twin.advance(STEP_S)
        assert first.twin.speeds == (0.1, 0)
    with second.go():
        second.link.cut()  # as if it were killed
        second.wait(2.1)
        with first.go():
            first.move(0, 0.1)


def test_of_two_claims_at_once_exactly_one_wins():
    first = connect("turtlebot4")
    leases = sorted([first.lease, MobileRobot(first.profile, first.twin.link()).lease], key=lambda lease: lease.id)
    for lease in leases:
        lease._say("claiming")
    first.wait(0.1)
    assert [bool(lease.rival()) for lease in leases] == [False, True]


def test_a_stop_during_the_go_is_not_forgotten():
    robot = connect("turtlebot4")
    tick = robot.link.on_tick
    robot.link.on_tick = lambda: robot.stop() if robot.lease.state == "claiming" else tick()
    with pytest.raises(Stopped, match="before it set off"):
        robot.go()
    assert not robot.going and robot.lease.state == "idle"
