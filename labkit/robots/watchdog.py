"""Stops a robot's base when its velocity commands stop coming. Run it ON THE ROBOT, with ROS 1 or ROS 2 sourced:

    python3 labkit_watchdog.py [TOPIC] [--namespace NAME]

It needs only Python 3.6 and ROS. It also sends a heartbeat, without which labkit will not drive a base that has no
timeout of its own.
"""

import argparse
import json
import os
import signal
import time
from contextlib import suppress
from typing import Any

HEARTBEAT = "/labkit/watchdog"
TIMEOUT_S = 0.3
PERIOD_S = 0.02
BEAT_S = 0.1


class Watchdog:
    """The rule, apart from ROS. `halt()` must publish a zero command, and `beat(text)` the heartbeat."""

    def __init__(self, topic: str, kind: str, halt: Any, beat: Any) -> None:
        self.halt, self.beat = halt, beat
        self.text = json.dumps({"format": 1, "topic": topic, "type": kind, "timeout_s": TIMEOUT_S})
        self.moving = True  # for all it knows: it may have been restarted under a robot that runs away
        self.heard_s = self.beat_s = float("-inf")

    def hear(self, forward_m_s: float, turn_rad_s: float, now_s: float) -> None:
        """Note a command. Its own halts come back here too, so it repeats them until one has got through."""
        self.moving, self.heard_s = forward_m_s != 0 or turn_rad_s != 0, now_s

    def tick(self, now_s: float) -> None:
        if self.moving and now_s - self.heard_s >= TIMEOUT_S:
            self.halt()
        if now_s - self.beat_s >= BEAT_S:
            self.beat_s = now_s
            self.beat(self.text)


def ros1(topic: str, heartbeat: str) -> Any:
    """A watchdog wired to rospy, and a function that lets ROS work for a moment."""
    import rospy
    from geometry_msgs.msg import Twist
    from std_msgs.msg import String

    rospy.init_node("labkit_watchdog", anonymous=True, disable_signals=True)
    commands, beats = rospy.Publisher(topic, Twist, queue_size=1), rospy.Publisher(heartbeat, String, queue_size=1)
    dog = Watchdog(topic, "geometry_msgs/Twist", lambda: commands.publish(Twist()), beats.publish)
    rospy.Subscriber(topic, Twist, lambda twist: dog.hear(twist.linear.x, twist.angular.z, time.monotonic()))
    return dog, lambda: time.sleep(PERIOD_S)


def ros2(topic: str, heartbeat: str) -> Any:
    """The same for rclpy. It waits for the base, to learn whether that takes Twist or TwistStamped."""
    import rclpy
    from geometry_msgs.msg import Twist, TwistStamped
    from std_msgs.msg import String

    rclpy.init(args=[])
    node = rclpy.create_node("labkit_watchdog_" + str(os.getpid()))
    kinds: Any = set()
    while len(kinds) != 1:
        rclpy.spin_once(node, timeout_sec=0.5)
        kinds = {each.topic_type for each in node.get_subscriptions_info_by_topic(topic)}
    (kind,) = kinds
    stamped = kind.endswith("TwistStamped")

    def halt() -> None:
        message = TwistStamped() if stamped else Twist()
        if stamped:
            message.header.stamp = node.get_clock().now().to_msg()
        commands.publish(message)

    def hear(message: Any) -> None:
        twist = message.twist if stamped else message
        dog.hear(twist.linear.x, twist.angular.z, time.monotonic())

    commands = node.create_publisher(TwistStamped if stamped else Twist, topic, 10)
    beats = node.create_publisher(String, heartbeat, 10)
    dog = Watchdog(topic, kind, halt, lambda text: beats.publish(String(data=text)))
    node.create_subscription(TwistStamped if stamped else Twist, topic, hear, 1)
    return dog, lambda: rclpy.spin_once(node, timeout_sec=PERIOD_S)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("topic", nargs="?", default="/cmd_vel", help="default: %(default)s")
    parser.add_argument("--namespace", default="", help="goes before the topic and the heartbeat's")
    args = parser.parse_args()
    prefix = ("/" + args.namespace.strip("/")).rstrip("/")
    topic = prefix + "/" + args.topic.strip("/")
    print("Waiting for the base on", topic, flush=True)
    dog, spin = (ros1 if os.environ.get("ROS_VERSION") == "1" else ros2)(topic, prefix + HEARTBEAT)
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # in place of ROS's handlers, which would end it before the last halt
        signal.signal(getattr(signal, name, signal.SIGTERM), signal.default_int_handler)
    print("Guarding", topic, flush=True)
    try:
        with suppress(KeyboardInterrupt):
            while True:
                spin()
                dog.tick(time.monotonic())
    finally:
        dog.halt()
        time.sleep(0.1)  # for it to be sent


if __name__ == "__main__":
    main()
