"""What a mobile robot reports, and how fresh that is. Times are on the link's clock unless they are called stamps."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from labkit.robots.images import Message, hfov_from_info, stamp_s
from labkit.robots.link import Link
from labkit.robots.messages import CAMERA_INFO, COMPRESSED, IMAGE, ODOMETRY, STRING, Pose, pose_of
from labkit.robots.profiles import Profile
from labkit.robots.watchdog import HEARTBEAT

RETRY_S = 4.0  # a silent topic is subscribed to again: its publisher may have started later, with another QoS
RAW_AFTER_S = 1.0  # without a compressed frame
IDLE_S = 10.0  # frames that nobody looks at are not sent, since a class shares the Wi-Fi
FRAME_MS = 90
USUAL_DELAY_S = 0.3  # taken for a frame whose stamp says nothing
OTHER_CLOCK_S = (-1.0, 600.0)  # a first frame whose delay is outside these is stamped by a clock of its own


class Base:
    """Odometry, the bumper and the watchdog's heartbeat."""

    def __init__(self, link: Link, profile: Profile) -> None:
        self.link, self.profile = link, profile
        self.pose: Pose = (math.nan, math.nan, math.nan)
        self.ros, self.moving, self.bumps = 2, False, 0
        self.pressed: bool | None = None  # until the bumper has spoken
        self.heard_s = self.watchdog_s = self._asked_s = -math.inf
        self.watchdog: dict[str, Any] = {}
        self._stamp_s = 0.0

    def stamp_now(self) -> float:
        """The time on the robot's clock; 0 if it is not known."""
        return self._stamp_s and self._stamp_s + self.link.now() - self.heard_s

    def tick(self) -> None:
        link, profile, now_s = self.link, self.profile, self.link.now()
        if now_s - self._asked_s < RETRY_S:
            return
        if now_s - self.heard_s > RETRY_S:
            link.subscribe(profile.topic(profile.odometry), ODOMETRY, self._odometry)
            self.listen_to_bumper()
        needed = profile.timeout_s(self.ros) is None or self._asked_s == -math.inf
        if needed and now_s - self.watchdog_s > RETRY_S:
            link.subscribe(profile.topic(HEARTBEAT), STRING, self._heartbeat)
        self._asked_s = now_s

    def listen_to_bumper(self) -> None:
        """It may speak only when it is hit, so silence says nothing, and it is never subscribed to again in a run."""
        if bumper := self.profile.bumper:
            self.link.subscribe(self.profile.topic(bumper.topic), bumper.kind, self._bumper, queue=10)

    def _odometry(self, message: Message) -> None:
        if (stamp := stamp_s(message)) and stamp == self._stamp_s:
            return  # an old message, sent again
        twist = message["twist"]["twist"]
        self.moving = abs(twist["linear"]["x"] or 0) > 0.02 or abs(twist["angular"]["z"] or 0) > 0.1
        self.ros = 1 if "secs" in message["header"]["stamp"] else 2
        self.pose, self._stamp_s, self.heard_s = pose_of(message), stamp, self.link.now()

    def _bumper(self, message: Message) -> None:
        self.pressed = bool(self.profile.bumper and self.profile.bumper.pressed(message))
        self.bumps += self.pressed  # so that a touch between two ticks is not missed

    def _heartbeat(self, message: Message) -> None:
        with suppress(ValueError, TypeError):
            beat = dict(json.loads(message["data"]))
            if beat.get("topic") == self.profile.topic(self.profile.command):
                self.watchdog, self.watchdog_s = beat, self.link.now()


@dataclass(frozen=True)
class Frame:
    message: Message
    topic: str
    heard_s: float
    delay_s: float  # by how much it is older than odometry that came at the same moment


class Video:
    """The camera's newest frame, from the first of the profile's topics that sends any."""

    def __init__(self, link: Link, profile: Profile, base: Base) -> None:
        self.link, self.base = link, base
        self.cameras = [profile.topic(name).removesuffix("/compressed") for name in profile.cameras]
        self.frame: Frame | None = None
        self.hfov_deg: float | None = None
        self.has_info = False
        self.wanted_s = self._began_s = link.now()
        self._asked: dict[str, float] = {}  # the topics subscribed to, and when
        self._skew_s: float | None = None

    def silent_s(self) -> float:
        return self.link.now() - self.frame.heard_s if self.frame else math.inf

    def tick(self) -> None:
        now_s, frame = self.link.now(), self.frame
        wanted: dict[str, str] = {}
        for camera in self.cameras if now_s - self.wanted_s < IDLE_S else ():
            wanted[f"{camera}/compressed"] = COMPRESSED
            if frame.topic == camera if frame else now_s - self._began_s > RAW_AFTER_S:
                wanted[camera] = IMAGE
            if frame and not self.has_info:
                wanted[f"{camera.rpartition('/')[0]}/camera_info"] = CAMERA_INFO
        for topic in self._asked.keys() - wanted.keys():
            self.link.unsubscribe(topic)
            del self._asked[topic]
        for topic, kind in wanted.items():
            silent = kind == CAMERA_INFO or self.silent_s() > RETRY_S
            if topic not in self._asked or (silent and now_s - self._asked[topic] > RETRY_S):
                listener = self._info if kind == CAMERA_INFO else partial(self._image, topic)
                self.link.subscribe(topic, kind, listener, FRAME_MS)
                self._asked[topic] = now_s

    def _image(self, topic: str, message: Message) -> None:
        stamp, robot_stamp, delay_s = stamp_s(message), self.base.stamp_now(), USUAL_DELAY_S
        if self.frame and topic == self.frame.topic and stamp and stamp == stamp_s(self.frame.message):
            return  # an old frame, sent again
        if self.frame and self.frame.topic == f"{topic}/compressed":
            return  # a raw frame that was on its way when the compressed ones began
        if stamp and robot_stamp:
            if self._skew_s is None:
                same_clock = OTHER_CLOCK_S[0] < robot_stamp - stamp < OTHER_CLOCK_S[1]
                self._skew_s = 0.0 if same_clock else robot_stamp - stamp - USUAL_DELAY_S
            delay_s = max(0.0, robot_stamp - stamp - self._skew_s)
        self.cameras = [topic.removesuffix("/compressed")]
        self.frame = Frame(message, topic, self.link.now(), delay_s)

    def _info(self, message: Message) -> None:
        hfov_deg = hfov_from_info(message)
        self.hfov_deg, self.has_info = hfov_deg if hfov_deg and 5 <= hfov_deg <= 170 else None, True
