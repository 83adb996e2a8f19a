"""A TurtleBot's twin: a chassis and a camera that speak the robot's own ROS topics, on a simulated clock.

It has the real machine's bad habits. It ignores a command of the wrong type without a word, its frames come late, its
clock is not yours, and a base with no timeout keeps its last command for ever.
"""

import io
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from labkit.core.errors import LabError
from labkit.core.parallel import seeded
from labkit.nav.arena import Scenario
from labkit.nav.scenarios import benchmark_scenario
from labkit.robots import messages
from labkit.robots.chassis import STEP_S, Chassis
from labkit.robots.images import Message
from labkit.robots.link import TICK_S, Listener
from labkit.robots.profiles import Profile
from labkit.robots.watchdog import HEARTBEAT, Watchdog
from labkit.world.camera import focal_length
from labkit.world.render import render

FRAME_S, CAMERA_DELAY_S = 0.1, 0.15
BOOTED_S = 86_400.0  # on the robot's clock
ENCODINGS = ("bgr8", "rgb8", "jpeg")
PADDING_BYTES = 16  # after each row of a raw frame


class Twin:
    """scenario: a `Scenario`, or the number of one among the development rooms.
    ros, twist_stamped: the dialect that it speaks; by default ROS 1 with Twist for a TurtleBot2, else TwistStamped.
    watchdog: whether one runs on it; by default, only if the base has no timeout.

    To inject a fault, add a topic to `muted`, or change `camera_delay_s` or `watchdog`, or `cut` a link.
    """

    def __init__(
        self,
        profile: Profile,
        scenario: Scenario | int = 1,
        ros: int | None = None,
        twist_stamped: bool | None = None,
        watchdog: bool | None = None,
        encoding: str = "bgr8",
    ) -> None:
        if encoding not in ENCODINGS:
            raise LabError(f"A twin's camera sends one of {', '.join(ENCODINGS)}, not {encoding!r}.")
        self.profile, self.encoding, body = profile, encoding, profile.body
        scenario = scenario if isinstance(scenario, Scenario) else benchmark_scenario("dev", 0, scenario)
        self.scenario = replace(scenario, camera=body.camera, radius_m=body.radius_m)
        self.scene, self.size = self.scenario.scene(), (2 * body.frame_px[0], 2 * body.frame_px[1])
        self.ros = ros or (1 if profile.name == "turtlebot2" else 2)
        stamped = self.ros == 2 if twist_stamped is None else twist_stamped
        self.command_topic = profile.topic(profile.command)
        self.camera_topic = profile.topic(profile.cameras[0]) + "/compressed" * (encoding == "jpeg")
        self.info_topic = profile.topic(profile.cameras[0]).rpartition("/")[0] + "/camera_info"
        self.types = {
            self.command_topic: messages.TWIST_STAMPED if stamped else messages.TWIST,
            self.camera_topic: messages.COMPRESSED if encoding == "jpeg" else messages.IMAGE,
            self.info_topic: messages.CAMERA_INFO,
            profile.topic(profile.odometry): messages.ODOMETRY,
        } | ({profile.topic(profile.bumper.topic): profile.bumper.kind} if profile.bumper else {})
        self.watchdog: Watchdog | None = None
        if profile.timeout_s(self.ros) is None if watchdog is None else watchdog:
            self.watchdog = Watchdog(
                self.command_topic,
                self.types[self.command_topic],
                halt=lambda: self._obey(0, 0),
                beat=lambda text: self._emit(profile.topic(HEARTBEAT), messages.STRING, {"data": text}),
            )
        self.links: list[TwinLink] = []
        self.muted: set[str] = set()
        self.camera_delay_s = CAMERA_DELAY_S
        self.pace: float | None = None  # simulated seconds to a real one; None is as fast as can be
        self.inbox: deque[tuple[str, str, Message]] = deque()
        self._steps, self._lock = 0, threading.RLock()
        self.reset()

    def reset(self) -> None:
        """Carry the robot back to its start."""
        with self._lock:
            scenario = self.scenario
            self.chassis = Chassis(scenario.room, scenario.radius_m, scenario.start, seeded("twin", scenario.look))
            self.speeds, self._commanded_s, self.touched = (0.0, 0.0), self.time_s, False
            self.trail = [self.chassis.pose]  # where it truly was, at each frame that found it somewhere else
            self._exposed: deque[tuple[float, messages.Pose]] = deque()

    @property
    def time_s(self) -> float:
        return self._steps * STEP_S

    def goal_box(self) -> tuple[int, int, int, int]:
        """The box around the scenario's goal, in a frame from the start."""
        return self.scenario.goal_box(self.size)

    def link(self) -> "TwinLink":
        self.links = [*self.links, TwinLink(self)]
        return self.links[-1]

    def advance(self, seconds: float) -> None:
        for _ in range(max(1, round(seconds / STEP_S))):
            with self._lock:
                self._step()

    def _step(self) -> None:
        while self.inbox:
            topic, kind, message = self.inbox.popleft()
            if topic == self.command_topic and kind == self.types[topic]:
                twist = message.get("twist", message)
                self._obey(twist["linear"]["x"], twist["angular"]["z"])
            self._emit(topic, kind, message)
        timeout_s = self.profile.timeout_s(self.ros)
        if timeout_s is not None and self.time_s - self._commanded_s >= timeout_s:
            self.speeds = (0.0, 0.0)
        if self.watchdog:
            self.watchdog.tick(self.time_s)
        was_bumped = self.chassis.bumped
        self.chassis.step(*self.speeds)
        self._steps, self.touched = self._steps + 1, self.touched or self.chassis.touching
        if self._steps % round(FRAME_S / STEP_S) == 0:
            self._exposed.append((self.time_s, pose := self.chassis.pose))
            self.trail += [pose] * (math.dist(pose, self.trail[-1]) > 0.005)
        while self._exposed and self.time_s - self._exposed[0][0] >= self.camera_delay_s:
            self._send_frame(*self._exposed.popleft())
        ticking = self._steps % round(TICK_S / STEP_S) == 0
        if self.profile.bumper and (ticking or self.chassis.bumped != was_bumped):
            hit = int(self.chassis.bumped)  # in the fields of all three robots' messages
            message = {"state": hit, "bumper": hit, "detections": [{"type": 1}] * hit}
            self._emit(self.profile.topic(self.profile.bumper.topic), self.profile.bumper.kind, message)
        if ticking:
            self._send_odometry()
            for link in self.links:
                link.on_tick()

    def _obey(self, forward_m_s: float, turn_rad_s: float) -> None:
        self.speeds, self._commanded_s = (forward_m_s, turn_rad_s), self.time_s
        if self.watchdog:
            self.watchdog.hear(forward_m_s, turn_rad_s, self.time_s)

    def _emit(self, topic: str, kind: str, message: Message) -> None:
        for link in self.links if topic not in self.muted else ():
            link.deliver(topic, kind, message)

    def _send_odometry(self) -> None:
        x, y, heading = self.chassis.odometry
        orientation = {"x": 0.0, "y": 0.0, "z": math.sin(heading / 2), "w": math.cos(heading / 2)}
        message = {
            "header": messages.header_at(BOOTED_S + self.time_s, self.ros, "odom"),
            "pose": {"pose": {"position": {"x": x, "y": y, "z": 0.0}, "orientation": orientation}},
            "twist": {"twist": messages.twist_message(*self.chassis.odometry_speeds)},
        }
        self._emit(self.profile.topic(self.profile.odometry), messages.ODOMETRY, message)

    def _send_frame(self, time_s: float, pose: messages.Pose) -> None:
        (width, height), header = self.size, messages.header_at(BOOTED_S + time_s, self.ros, "camera")
        shape = {"header": header, "width": width, "height": height}
        if self.encoding == "jpeg":
            frame = Undeveloped(header=header, format="rgb8; jpeg compressed bgr8")
        else:
            frame = Undeveloped(shape, encoding=self.encoding, step=3 * width + PADDING_BYTES, is_bigendian=0)
        frame.develop = lambda: self._pixels(pose)
        self._emit(self.camera_topic, self.types[self.camera_topic], frame)
        focal_px = focal_length(self.scenario.camera.hfov_deg, width)
        matrix = [focal_px, 0.0, width / 2, 0.0, focal_px, height / 2, 0.0, 0.0, 1.0]
        self._emit(self.info_topic, messages.CAMERA_INFO, shape | {"K" if self.ros == 1 else "k": matrix})

    def _pixels(self, pose: messages.Pose) -> bytes:
        rgb = render(self.scene, self.scenario.camera.at(*pose), self.size).rgb
        if self.encoding == "jpeg":
            Image.fromarray(rgb).save(file := io.BytesIO(), "JPEG", quality=90)
            return file.getvalue()
        rows = (rgb[..., ::-1] if self.encoding == "bgr8" else rgb).reshape(len(rgb), -1)
        return np.pad(rows, ((0, 0), (0, PADDING_BYTES))).tobytes()


class Undeveloped(dict[str, Any]):
    """An image message whose `data` is drawn when it is first read: nobody looks at most frames."""

    develop: Callable[[], bytes]

    def __missing__(self, key: str) -> bytes:
        if key != "data":
            raise KeyError(key)
        return bytes(self.setdefault(key, self.develop()))


class TwinLink:
    """One notebook's connection to a twin. After `cut`, nothing passes either way, and nobody is told."""

    real, lag_s = False, 0.0

    def __init__(self, twin: Twin) -> None:
        self.twin, self.is_cut = twin, False
        self.lost: str | None = None
        self.on_tick: Callable[[], None] = lambda: None
        self._listeners: dict[str, tuple[str, Listener]] = {}
        self._advertised: dict[str, str] = {}

    def now(self) -> float:
        return self.twin.time_s

    def sleep(self, seconds: float) -> None:
        began_s = time.monotonic()
        self.twin.advance(seconds)
        if self.twin.pace:
            time.sleep(max(0.0, began_s + seconds / self.twin.pace - time.monotonic()))

    def topics(self) -> dict[str, str] | None:
        return dict(self.twin.types)

    def subscribe(self, topic: str, kind: str, listener: Listener, every_ms: int = 0, queue: int = 1) -> None:
        self._listeners[topic] = kind, listener

    def unsubscribe(self, topic: str) -> None:
        self._listeners.pop(topic, None)

    def advertise(self, topic: str, kind: str) -> None:
        self._advertised[topic] = kind

    def publish(self, topic: str, message: Message) -> None:
        if not self.is_cut and topic in self._advertised:
            self.twin.inbox.append((topic, self._advertised[topic], message))

    def deliver(self, topic: str, kind: str, message: Message) -> None:
        if not self.is_cut and (heard := self._listeners.get(topic)) and heard[0] == kind:
            heard[1](message)

    def cut(self) -> None:
        self.is_cut = True

    def close(self) -> None:
        self.lost, self.is_cut = "it was closed", True
        self.twin.links = [link for link in self.twin.links if link is not self]
