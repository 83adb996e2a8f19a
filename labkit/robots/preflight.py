"""The checks before a mobile robot may move. Each names what is wrong, and what to try."""

import math
from typing import TYPE_CHECKING

from labkit.core.errors import LabError
from labkit.robots.images import decode_image
from labkit.robots.messages import COMPRESSED, IMAGE, ODOMETRY, TWIST, TWIST_STAMPED, short_type
from labkit.robots.safety import Finding

if TYPE_CHECKING:
    from labkit.robots.mobile import MobileRobot

WAIT_S = 6.0  # for the first messages: ROS 2 takes seconds to find a publisher
LAG_S, ODOMETRY_S, FRAME_S, LATE_S, HEARTBEAT_S = 0.4, 0.35, 0.35, 1.0, 0.4  # beyond these, the robot halts
Topics = dict[str, str] | None


def doubts(robot: "MobileRobot") -> dict[str, str]:
    """What is too old to drive on, by the name of its check."""
    now_s, frame = robot.now(), robot.video.frame
    found = {
        "bridge": robot.link.lag_s > LAG_S and f"the link lags by {robot.link.lag_s:.1f} s",
        "odometry": now_s - robot.base.heard_s > ODOMETRY_S and "no odometry is coming",
        "camera": (robot.video.silent_s() > FRAME_S and "the last frame is stale")
        or (frame and frame.delay_s > LATE_S and f"frames are stale, {frame.delay_s:.1f} s behind the odometry"),
        "watchdog": robot.needs_watchdog and now_s - robot.base.watchdog_s > HEARTBEAT_S and "the watchdog is silent",
    }
    return {name: doubt for name, doubt in found.items() if doubt}


def check_all(robot: "MobileRobot") -> list[Finding]:
    topics = robot.link.topics()
    robot.wait_until(lambda: not doubts(robot), WAIT_S)
    stale = doubts(robot)
    if robot.link.lost:
        return [Finding("bridge", False, f"there is no bridge: {robot.link.lost}. Connect again.")]
    if "bridge" in stale:
        bridge = Finding("bridge", False, f"{stale['bridge']}. Send compressed images, or move nearer the Wi-Fi.")
    else:
        bridge = Finding("bridge", True, "connected" if robot.real else "a twin, in this program")
    checks = odometry(robot, topics, stale), camera(robot, topics, stale), command(robot, topics)
    return [bridge, *checks, watchdog(robot, stale), bumper(robot, topics), driver(robot)]


def wrong_type(topics: Topics, topic: str, *kinds: str) -> str | None:
    found = (topics or {}).get(topic) or kinds[0]
    return None if found in kinds else f"wrong message type: {topic} carries {found}, not {' or '.join(kinds)}."


def offered(topics: Topics, tried: list[str], *kinds: str) -> str:
    names = [name for name, kind in (topics or {}).items() if kind in kinds]
    names = [name for name in names if name.removesuffix("/compressed") not in tried]
    return f" Other topics of that type: {', '.join(sorted(names)[:8])}." if names else ""


def odometry(robot: "MobileRobot", topics: Topics, stale: dict[str, str]) -> Finding:
    topic = robot.profile.topic(robot.profile.odometry)
    if "odometry" in stale:
        silent = f"no odometry on {topic}. Is the base's driver running?{offered(topics, [topic], ODOMETRY)}"
        return Finding("odometry", False, wrong_type(topics, topic, ODOMETRY) or silent)
    if not all(map(math.isfinite, robot.pose)):
        return Finding("odometry", False, f"{topic} holds NaN. Restart the base's driver.")
    return Finding("odometry", True, f"{topic}, ROS {robot.base.ros}")


def camera(robot: "MobileRobot", topics: Topics, stale: dict[str, str]) -> Finding:
    frame, names = robot.video.frame, robot.video.cameras
    if frame is None or "camera" in stale and frame.delay_s <= LATE_S:
        wrong = next(filter(None, (wrong_type(topics, name, IMAGE) for name in names)), None)
        silent = f"no images on {' or '.join(names)}. Is the camera's driver running, and the robot off its dock?"
        return Finding("camera", False, wrong or silent + offered(topics, names, IMAGE, COMPRESSED))
    if "camera" in stale:
        advice = "Lower the camera's resolution; or, if camera and base have two computers, synchronise their clocks."
        return Finding("camera", False, f"{stale['camera']}. {advice}")
    try:
        height, width, _ = decode_image(frame.message).shape
    except LabError as error:
        return Finding("camera", False, f"{frame.topic}: {error}")
    view = f"{robot.camera.hfov_deg:.1f} degrees wide"
    source = "by camera_info" if robot.video.hfov_deg else "by the profile, as no calibrated camera_info came"
    return Finding("camera", True, f"{frame.topic}, {width}x{height}, {view} {source}")


def command(robot: "MobileRobot", topics: Topics) -> Finding:
    """This check also settles the command's type."""
    topic, stamped = robot.profile.topic(robot.profile.command), robot.profile.stamped
    known = short_type(robot.base.watchdog.get("type", "")) or (topics or {}).get(topic)
    if topics is not None and not known and robot.base.ros == 2:  # an old ROS 1 lists only what is published
        others = offered(topics, [topic], TWIST, TWIST_STAMPED)
        return Finding("command", False, f"nothing listens on {topic}. Is the base's driver running?{others}")
    allowed = (TWIST, TWIST_STAMPED) if stamped is None else (TWIST_STAMPED if stamped else TWIST,)
    if known and (wrong := wrong_type({topic: known}, topic, *allowed)):
        return Finding("command", False, wrong)
    if not robot.going:
        robot.command_type = known or allowed[0]
    guessed = not known and stamped is None and robot.base.ros == 2
    note = ", a guess, as rosapi does not answer. From Jazzy on, give stamped=True" * guessed
    return Finding("command", True, f"{topic}, {robot.command_type}{note}")


def watchdog(robot: "MobileRobot", stale: dict[str, str]) -> Finding:
    if "watchdog" in stale:
        topic = robot.profile.topic(robot.profile.command)
        advice = "Run `labkit watchdog`, and start the file that it writes on the robot."
        return Finding("watchdog", False, f"this base never stops by itself, and no watchdog guards {topic}. {advice}")
    if robot.now() - robot.base.watchdog_s < HEARTBEAT_S:
        return Finding("watchdog", True, "running on the robot")
    if "odometry" in stale:
        return Finding("watchdog", True, "not checked without odometry, which tells ROS 1 from ROS 2")
    return Finding("watchdog", True, f"none; the base stops itself after {robot.profile.timeout_s(robot.base.ros)} s")


def bumper(robot: "MobileRobot", topics: Topics) -> Finding:
    if robot.profile.bumper is None:
        return Finding("bumper", True, "this profile has none, so a collision will not stop the robot")
    topic = robot.profile.topic(robot.profile.bumper.topic)
    if wrong := wrong_type(topics, topic, short_type(robot.profile.bumper.kind)):
        return Finding("bumper", False, wrong)
    if robot.base.pressed:
        return Finding("bumper", False, "it is pressed. Move the robot clear by hand, or reset the twin.")
    if topics is not None and topic not in topics:
        return Finding("bumper", True, f"there is no {topic}, so a collision will not stop the robot")
    untried = ", which has said nothing yet: press it once, and check again" * (robot.base.pressed is None)
    return Finding("bumper", True, topic + untried)


def driver(robot: "MobileRobot") -> Finding:
    robot.wait_until(lambda: not robot.lease.rival(), LAG_S)  # word that it has finished may be on its way
    if rival := robot.lease.rival():
        return Finding("driver", False, f"another notebook, on {rival}, is driving. Wait until it has finished.")
    return Finding("driver", True, "nobody else is driving")
