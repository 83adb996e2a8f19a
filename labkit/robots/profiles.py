"""What labkit must know of a mobile robot. The TurtleBots' facts are from their makers' sources, not from hardware."""

from collections.abc import Callable
from dataclasses import dataclass

from labkit.core.errors import LabError
from labkit.robots.images import Message
from labkit.world.bodies import BODIES, Body

MOST_M_S, MOST_RAD_S = 0.5, 2.0  # no profile may allow more


@dataclass(frozen=True)
class Bumper:
    topic: str
    kind: str  # the message's type
    pressed: Callable[[Message], bool]


@dataclass(frozen=True)
class Profile:
    name: str
    body: Body
    command: str = "/cmd_vel"
    stamped: bool | None = None  # TwistStamped in place of Twist; None asks the robot
    cameras: tuple[str, ...] = ("/camera/image_raw",)  # the first that sends is used, compressed if it can be
    odometry: str = "/odom"
    bumper: Bumper | None = None
    ros1_timeout_s: float | None = None  # the base stops this long after its last command. None: it never does,
    ros2_timeout_s: float | None = None  # and may only be driven with the watchdog
    namespace: str = ""  # goes before every topic
    speed_m_s: float = 0.2  # the limits that every command is cut to
    turn_rad_s: float = 1.0
    reach_m: float = 6.0  # the robot stops this far from where it had its go

    def __post_init__(self) -> None:
        for name, most in (("speed_m_s", MOST_M_S), ("turn_rad_s", MOST_RAD_S), ("reach_m", 100)):
            if not 0 < getattr(self, name) <= most:
                raise LabError(f"A profile's {name} must be above 0 and at most {most}, not {getattr(self, name)}.")
        if isinstance(self.cameras, str):
            object.__setattr__(self, "cameras", (self.cameras,))

    def topic(self, name: str) -> str:
        return "/" + "/".join(part for part in f"{self.namespace}/{name}".split("/") if part)

    def timeout_s(self, ros: int) -> float | None:
        return self.ros1_timeout_s if ros == 1 else self.ros2_timeout_s


def create3_hazard(message: Message) -> bool:
    """A bump, a cliff, a stall or a dropped wheel. Types 0 and 5, the reversing limit and nearness, are no contact."""
    return any(1 <= detection["type"] <= 4 for detection in message["detections"])


PROFILES = {
    "turtlebot2": Profile(
        "turtlebot2",
        BODIES["turtlebot2"],
        command="/cmd_vel_mux/input/navi",
        cameras=("/camera/rgb/image_raw",),
        bumper=Bumper("/mobile_base/events/bumper", "kobuki_msgs/BumperEvent", lambda event: event["state"] == 1),
        ros1_timeout_s=0.6,
    ),
    "turtlebot3": Profile(
        "turtlebot3",
        BODIES["turtlebot3"],
        cameras=("/camera/image_raw", "/camera/image"),
        bumper=Bumper("/sensor_state", "turtlebot3_msgs/SensorState", lambda state: state["bumper"] != 0),
        ros1_timeout_s=0.5,
    ),
    "turtlebot4": Profile(
        "turtlebot4",
        BODIES["turtlebot4"],
        cameras=("/oakd/rgb/preview/image_raw",),
        bumper=Bumper("/hazard_detection", "irobot_create_msgs/HazardDetectionVector", create3_hazard),
        ros2_timeout_s=0.5,
    ),
}


def profile_of(robot: str | Profile) -> Profile:
    if isinstance(robot, Profile):
        return robot
    if robot not in PROFILES:
        raise LabError(f"Unknown robot {robot!r}: choose from {', '.join(PROFILES)}, xarm6, or give a Profile.")
    return PROFILES[robot]
