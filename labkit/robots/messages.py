"""ROS messages about motion, as the dictionaries that rosbridge carries."""

import math
from typing import Any

from labkit.robots.images import Message

TWIST, TWIST_STAMPED = "geometry_msgs/Twist", "geometry_msgs/TwistStamped"
IMAGE, COMPRESSED, CAMERA_INFO = "sensor_msgs/Image", "sensor_msgs/CompressedImage", "sensor_msgs/CameraInfo"
ODOMETRY, STRING = "nav_msgs/Odometry", "std_msgs/String"

Pose = tuple[float, float, float]  # x and y in metres, and the heading in radians


def twist_message(forward_m_s: float, turn_rad_s: float, header: Message | None = None) -> dict[str, Any]:
    """A velocity command: a Twist, or a TwistStamped if there is a `header`.

    A Twist is {"linear": {"x": ..., "y": ..., "z": ...}, "angular": {the same three keys}}, with all six values
    Python floats. x points ahead, y to the left and z up. A TwistStamped is {"header": header, "twist": a Twist}.
    """
    twist = {
        "linear": {"x": float(forward_m_s), "y": 0.0, "z": 0.0},
        "angular": {"x": 0.0, "y": 0.0, "z": float(turn_rad_s)},
    }
    return twist if header is None else {"header": header, "twist": twist}


def heading_of(orientation: Message) -> float:
    """The heading in radians, from -pi to pi, of a unit quaternion {"x": ..., "y": ..., "z": ..., "w": ...}.

    It is the direction on the floor in which the robot's own x axis points, also when the robot is tilted.
    """
    x, y, z, w = (orientation[name] for name in "xyzw")
    return math.atan2(2 * (x * y + w * z), 1 - 2 * (y * y + z * z))


def pose_of(odometry: Message) -> Pose:
    """Where an Odometry message puts the robot. A bridge sends NaN as null, which becomes NaN again."""
    pose = odometry["pose"]["pose"]
    try:
        return float(pose["position"]["x"]), float(pose["position"]["y"]), heading_of(pose["orientation"])
    except TypeError:
        return math.nan, math.nan, math.nan


def header_at(time_s: float, ros: int, frame: str = "base_link") -> dict[str, Any]:
    names = ("secs", "nsecs") if ros == 1 else ("sec", "nanosec")
    return {"stamp": dict(zip(names, divmod(round(time_s * 1e9), 10**9), strict=True)), "frame_id": frame}


def short_type(kind: str) -> str:
    """A type as ROS 1 spells it, which bridges of both versions understand."""
    return kind.replace("/msg/", "/")
