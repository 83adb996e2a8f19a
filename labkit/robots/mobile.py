"""A wheeled robot, twin or real. It halts at once on any doubt, and stops for good if the doubt lasts."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.robots import lease, preflight, steering
from labkit.robots.feeds import Base, Video
from labkit.robots.images import decode_image
from labkit.robots.link import TICK_S, Link
from labkit.robots.messages import TWIST, TWIST_STAMPED, Pose, header_at, twist_message
from labkit.robots.profiles import Profile
from labkit.robots.safety import Finding, Robot
from labkit.world.camera import Camera

if TYPE_CHECKING:
    from labkit.robots.twin import Twin, TwinLink

COMMAND_S = 0.25  # a command that is not renewed ends after this
PATIENCE_S = 2.0  # with a doubt, standing still
UNANSWERED_M = 0.2  # of wheel travel, asked for with none in the odometry
LONGEST_STEP_M = 1.0


class MobileRobot(Robot):
    def __init__(self, profile: Profile, link: Link) -> None:
        super().__init__(link.real)
        self.profile, self.link, self.command_type = profile, link, TWIST
        self.base = Base(link, profile)
        self.video = Video(link, profile, self.base)
        self.lease = lease.Lease(link, profile.topic(lease.TOPIC))
        self.unattended: Callable[[], str | None] = lambda: None  # one more doubt, such as a Stop button out of reach
        self._rolling, self._sent_s, self._sure_s, self._bumps, self._owed_m = False, 0.0, 0.0, 0, 0.0
        self._start = self._anchor = self.pose
        self._seen: tuple[Array, Pose] | None = None
        link.on_tick = self._supervise

    @property
    def pose(self) -> Pose:
        """By odometry: x and y in metres, and the heading in radians."""
        return self.base.pose

    @property
    def camera(self) -> Camera:
        """The profile's, with the field of view that the robot reports."""
        if not self.video.has_info:
            self.wait_until(lambda: self.video.frame is not None, preflight.WAIT_S)
            self.video.has_info = self.wait_until(lambda: self.video.has_info, 2.0) or self.video.frame is not None
        return replace(self.profile.body.camera, hfov_deg=self.video.hfov_deg or self.profile.body.camera.hfov_deg)

    @property
    def twin(self) -> "Twin":
        """The simulator behind a robot that is not real."""
        if self.real:
            raise LabError("This robot is real, and has no twin.")
        return cast("TwinLink", self.link).twin

    @property
    def needs_watchdog(self) -> bool:
        return self.base.heard_s > -math.inf and self.profile.timeout_s(self.base.ros) is None

    def now(self) -> float:
        return self.link.now()

    def preflight(self) -> list[Finding]:
        return preflight.check_all(self)

    def wait(self, seconds: float) -> None:
        """Let time pass. A twin's does not pass otherwise."""
        with self._stopping():
            self.link.sleep(seconds)

    def wait_until(self, ready: Callable[[], bool], seconds: float) -> bool:
        until_s = self.now() + seconds
        while not ready() and self.now() < until_s and not self.link.lost:
            self.video.wanted_s = self.now()
            self.wait(TICK_S)
        return ready()

    def look(self) -> Array:
        """A frame that was taken after this call began, so never one from before the last step's end."""
        with self._stopping():
            video, asked_s = self.video, self.now()
            fresh = self.wait_until(
                lambda: bool(video.frame and video.frame.heard_s - video.frame.delay_s >= asked_s), preflight.WAIT_S
            )
            if not (fresh and video.frame):
                raise self._fail(self.link.lost or f"no fresh images come on {' or '.join(video.cameras)}")
            image, before = decode_image(video.frame.message), self._seen
            if self.going and before and self._travel_m(before[1]) > 0.03 and np.array_equal(image, before[0]):
                raise self._fail("the frame is stale: it is the same as before the last step")
            self._seen = image.copy(), self.pose
            return image

    def glimpse(self) -> Array | None:
        """The newest frame without waiting, for a live view; None while the camera is silent."""
        self.video.wanted_s, frame = self.now(), self.video.frame
        return decode_image(frame.message) if frame and self.video.silent_s() < PATIENCE_S else None

    def command(self, forward_m_s: float, turn_rad_s: float) -> None:
        """Drive at these speeds, cut to the limits, and return 0.05 s later. Keep calling it to keep moving."""
        with self._permit((forward_m_s, turn_rad_s)):
            if fault := self._fault():
                raise self._fail(fault)
            top_m_s, top_rad_s = (0, 0) if self._doubt() else (self.profile.speed_m_s, self.profile.turn_rad_s)
            forward_m_s = min(max(forward_m_s, -top_m_s / 4), top_m_s)  # backwards it is blind
            turn_rad_s = min(max(turn_rad_s, -top_rad_s), top_rad_s)
            if self._travel_m(self._anchor) > 0.005:
                self._anchor, self._owed_m = self.pose, 0.0
            self._owed_m += (abs(forward_m_s) + self.profile.body.radius_m * abs(turn_rad_s)) * TICK_S
            self._send(forward_m_s, turn_rad_s)
        self.wait(TICK_S)

    def move(self, turn_rad: float, forward_m: float, steer: Callable[..., float] = steering.turn_speed) -> None:
        """Turn, then drive straight, each until the odometry says that it is done; then stand still."""
        with self._permit((turn_rad, forward_m)):
            if abs(turn_rad) > math.pi or not 0 <= forward_m <= LONGEST_STEP_M:
                raise self._fail(f"a step is at most pi radians and 0 to {LONGEST_STEP_M:g} m")
        with self._stopping():
            profile, target_rad, gain = self.profile, self.pose[2] + turn_rad, steering.GAIN_PER_S
            ticks = (4 + 2 * abs(turn_rad) / profile.turn_rad_s + 2 * forward_m / profile.speed_m_s) / TICK_S
            start: Pose | None = None  # of the straight part
            was_near = False
            while ticks > 0:
                x, y, heading_rad = self.pose
                turn_rad_s = steer(target_rad, heading_rad, gain, profile.turn_rad_s)
                # Late odometry lets it coast past, so a turn is done only if it is still near once it stands.
                tolerance_rad = steering.TURN_TOLERANCE_RAD * (3 if was_near else 1)
                was_near = steering.angle_between(target_rad, heading_rad) < tolerance_rad
                if not start and was_near and not self.base.moving:
                    start = self.pose
                if not start:
                    self.command(0, 0 if was_near else steering.at_least(turn_rad_s, steering.CREEP_RAD_S))
                elif not (left_m := forward_m - math.dist((x, y), start[:2])) <= steering.FORWARD_TOLERANCE_M:
                    self.command(steering.at_least(gain * left_m, steering.CREEP_M_S), turn_rad_s)
                else:
                    return self.command(0, 0)
                ticks -= self._rolling or not self._doubt()  # a halt for a doubt does not count
            raise self._fail("a step took far too long: the robot is stuck, or does not go where it is told")

    def _travel_m(self, since: Pose) -> float:
        """About how far the wheels have rolled."""
        turned_rad = steering.angle_between(self.pose[2], since[2])
        return math.dist(self.pose[:2], since[:2]) + self.profile.body.radius_m * turned_rad

    def _doubt(self) -> str | None:
        return next(iter(preflight.doubts(self).values()), None) or self.unattended()

    def _fault(self) -> str | None:
        """A reason to stop for good."""
        if not (doubt := self._doubt()):
            self._sure_s = self.now()
        unanswered = f"it ignores its commands: its motors are off, or {self.command_type} is the wrong message type"
        faults = (
            self.link.lost,
            self.base.bumps != self._bumps and "the bumper was hit",
            not all(map(math.isfinite, self.pose)) and "the odometry holds NaN",
            self.now() >= self._deadline_s and "its time limit passed",
            math.dist(self.pose[:2], self._start[:2]) > self.profile.reach_m and "it left its workspace",
            (rival := self.lease.rival()) and f"another notebook, on {rival}, is driving",
            self._owed_m > UNANSWERED_M and unanswered,
            self.now() - self._sure_s > PATIENCE_S and doubt,
        )
        return next((fault for fault in faults if fault), None)

    def _supervise(self) -> None:
        """The link calls this twenty times a second, whatever the student's code is doing."""
        with self._lock, self._stopping():
            if self.going:
                self.video.wanted_s = self.now()
                if fault := self._fault():
                    self.stop(fault)
                elif self._rolling and (self._doubt() or self.now() - self._sent_s > COMMAND_S):
                    self._halt()
            for each in (self.base, self.video, self.lease):
                each.tick()

    def _send(self, forward_m_s: float, turn_rad_s: float) -> None:
        header = header_at(self.base.stamp_now(), self.base.ros) if self.command_type == TWIST_STAMPED else None
        self._rolling, self._sent_s = bool(forward_m_s or turn_rad_s), self.now()
        self.link.publish(self.profile.topic(self.profile.command), twist_message(forward_m_s, turn_rad_s, header))

    def _halt(self) -> None:
        self._send(0, 0)

    def _claim(self) -> None:
        self.link.advertise(self.profile.topic(self.profile.command), self.command_type)
        if self.base.pressed is None:
            self.base.listen_to_bumper()
        self._bumps = self.base.bumps
        self.lease.claim()
        if self.base.moving:
            raise LabError("The robot is moving already: something else is driving it.")
        self._start = self._anchor = self.pose
        self._sure_s, self._owed_m, self._seen = self.now(), 0.0, None

    def _release(self) -> None:
        self.lease.release()

    def _disconnect(self) -> None:
        self.link.close()
