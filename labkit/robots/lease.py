"""One driver at a time. Whoever drives keeps saying so on a topic, and every notebook listens before it starts."""

import json
import math
import platform
import threading
from contextlib import suppress
from uuid import uuid4

from labkit.core.errors import LabError
from labkit.robots.images import Message
from labkit.robots.link import TICK_S, Link
from labkit.robots.messages import STRING

TOPIC = "/labkit/driver"
BEAT_S = 0.1
CLAIM_S = 1.0  # long enough for a word to reach a rival and its answer to come back, at the worst lag allowed
LAPSE_S = 2.0  # a driver that was killed frees the robot after this


class Lease:
    def __init__(self, link: Link, topic: str) -> None:
        self.link, self.topic, self.id = link, topic, uuid4().hex
        self.state, self._said_s = "idle", -math.inf  # or "claiming" or "driving"
        self._others: dict[str, tuple[str, str, float]] = {}  # by id: state, computer, and when it was heard
        self._lock = threading.RLock()  # or a beat could take back a release
        link.advertise(topic, STRING)
        link.subscribe(topic, STRING, self._hear, queue=20)

    def rival(self) -> str | None:
        """The computer that has the better right: it drives, or it claims at the same time with a lesser id."""
        for other, (state, computer, heard_s) in self._others.items():
            ahead = state == "driving" or (state == self.state == "claiming" and other < self.id)
            if ahead and self.link.now() - heard_s < LAPSE_S:
                return computer
        return None

    def claim(self) -> None:
        self._say("claiming")
        until_s = self.link.now() + CLAIM_S
        while not (rival := self.rival()) and self.link.now() < until_s:
            self.link.sleep(TICK_S)
        if rival:
            raise LabError(f"Another notebook, on {rival}, is driving this robot. Wait until it has finished.")
        self._say("driving")

    def release(self) -> None:
        self._say("idle")

    def tick(self) -> None:
        with self._lock:
            if self.state != "idle" and self.link.now() - self._said_s >= BEAT_S:
                self._say(self.state)

    def _say(self, state: str) -> None:
        with self._lock:
            self.state, self._said_s = state, self.link.now()
            self.link.publish(self.topic, {"data": json.dumps({"id": self.id, "state": state, "on": platform.node()})})

    def _hear(self, message: Message) -> None:
        with suppress(ValueError, KeyError, TypeError):
            word, now_s = json.loads(message["data"]), self.link.now()
            if word["id"] != self.id:
                recent = {other: heard for other, heard in self._others.items() if now_s - heard[2] < LAPSE_S}
                self._others = recent | {str(word["id"]): (word["state"], str(word["on"]), now_s)}
