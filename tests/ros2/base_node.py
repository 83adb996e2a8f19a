"""An rclpy node that stands for a robot's drivers. It runs in the ROS environment, which has no labkit.

It publishes each line of its input as a typed message, and prints each velocity command that reaches it.
"""

import array
import base64
import json
import sys
import threading
from importlib import import_module

import rclpy
from rclpy.qos import qos_profile_sensor_data


def message_class(kind):
    package, name = kind.split("/")
    return getattr(import_module(f"{package}.msg"), name)


def filled(message, fields):
    for name, value in fields.items():
        if isinstance(value, dict):
            filled(getattr(message, name), value)
        else:
            setattr(message, name, array.array("B", base64.b64decode(value)) if name == "data" else value)
    return message


def report(message):
    twist = getattr(message, "twist", message)
    stamp = message.header.stamp.sec if hasattr(message, "header") else None
    heard = {"class": type(message).__name__, "stamp": stamp, "speeds": [twist.linear.x, twist.angular.z]}
    print(json.dumps(heard), flush=True)


def main(command_topic, command_kind):
    rclpy.init()
    node, publishers = rclpy.create_node("base"), {}
    node.create_subscription(message_class(command_kind), command_topic, report, 10)
    threading.Thread(target=rclpy.spin, args=(node,), daemon=True).start()
    for line in sys.stdin:
        topic, kind, fields = json.loads(line)
        if topic not in publishers:  # best effort, as sensors are
            publishers[topic] = node.create_publisher(message_class(kind), topic, qos_profile_sensor_data)
        publishers[topic].publish(filled(message_class(kind)(), fields))


if __name__ == "__main__":
    main(*sys.argv[1:])
