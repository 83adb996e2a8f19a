"""The way to a robot's topics: rosbridge, which is JSON over a websocket."""

import json
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any, Protocol
from urllib.parse import urlsplit
from uuid import uuid4

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from labkit.core.errors import LabError
from labkit.robots.images import Message
from labkit.robots.messages import short_type

TICK_S = 0.05
PORT = 9090
CONNECT_S, ROSAPI_S = 5.0, 1.5
LARGEST_BYTES = 64 * 2**20  # a raw 4K frame is half of this
Listener = Callable[[Message], None]


class Link(Protocol):
    """What a mobile robot needs of a bridge or a twin. No call raises or waits for a link that is down."""

    real: bool
    lost: str | None  # why it ended for good
    lag_s: float  # there and back
    on_tick: Callable[[], None]  # called every TICK_S

    def now(self) -> float: ...
    def sleep(self, seconds: float) -> None: ...
    def topics(self) -> dict[str, str] | None: ...
    def subscribe(self, topic: str, kind: str, listener: Listener, every_ms: int = 0, queue: int = 1) -> None: ...
    def unsubscribe(self, topic: str) -> None: ...
    def advertise(self, topic: str, kind: str) -> None: ...
    def publish(self, topic: str, message: Message) -> None: ...
    def close(self) -> None: ...


class Rosbridge:
    """A connection with a thread of its own, which calls the listeners and `on_tick`."""

    real = True

    def __init__(self, url: str) -> None:
        self.lost: str | None = None
        self.lag_s = 0.0
        self.on_tick: Callable[[], None] = lambda: None
        self._listeners: dict[str, Listener] = {}
        self._advertised: dict[str, str] = {}
        self._calls: dict[str, Future[Message]] = {}
        self._has_rosapi, self._open = True, ExitStack()
        self.url, address = parse_url(url)
        try:
            # With a socket of our own, the library follows neither a proxy setting nor a redirect to another address.
            wire = self._open.enter_context(socket.create_connection(address, CONNECT_S))
            wire.settimeout(None)
            options: dict[str, Any] = {"open_timeout": CONNECT_S, "close_timeout": 0.5, "ping_interval": None}
            self._socket = self._open.enter_context(
                connect(self.url, sock=wire, compression=None, max_size=LARGEST_BYTES, **options)
            )
        except (OSError, ValueError, WebSocketException) as error:
            self._open.close()
            advice = "Is rosbridge running on the robot, and is this computer on its network?"
            raise LabError(f"No bridge answers at {self.url} ({error}). {advice}") from None
        threading.Thread(target=self._listen, name="labkit rosbridge", daemon=True).start()

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def topics(self) -> dict[str, str] | None:
        """Each topic's type, if the robot runs rosapi."""
        if not self._has_rosapi or self.lost:
            return None
        answer: Future[Message] = Future()
        self._calls[name := uuid4().hex] = answer
        self._send(op="call_service", id=name, service="/rosapi/topics", args={})
        try:
            values = answer.result(ROSAPI_S)["values"]
            return dict(zip(values["topics"], map(short_type, values["types"]), strict=True))
        except (TimeoutError, KeyError, TypeError, ValueError):
            self._has_rosapi = self.lag_s > ROSAPI_S / 2  # a slow link deserves another try
            return None
        finally:
            del self._calls[name]

    def subscribe(self, topic: str, kind: str, listener: Listener, every_ms: int = 0, queue: int = 1) -> None:
        """Any earlier subscription is ended first: a bridge chooses its QoS anew only then."""
        self.unsubscribe(topic)
        self._listeners[topic] = listener
        self._send(op="subscribe", id=topic, topic=topic, type=kind, throttle_rate=every_ms, queue_length=queue)

    def unsubscribe(self, topic: str) -> None:
        if self._listeners.pop(topic, None):
            self._send(op="unsubscribe", id=topic, topic=topic)

    def advertise(self, topic: str, kind: str) -> None:
        if self._advertised.get(topic) != kind:
            if topic in self._advertised:
                self._send(op="unadvertise", topic=topic)
            self._advertised[topic] = kind
            self._send(op="advertise", topic=topic, type=kind, latch=False)

    def publish(self, topic: str, message: Message) -> None:
        self._send(op="publish", topic=topic, msg=message)

    def close(self) -> None:
        self.lost = self.lost or "it was closed"
        self._open.close()

    def _send(self, **operation: Any) -> None:
        with suppress(OSError, WebSocketException):  # the listening thread reports it
            self._socket.send(json.dumps(operation))

    def _listen(self) -> None:
        try:
            ticked_s = pinged_s = self.now()
            pong = self._socket.ping()
            while True:
                with suppress(TimeoutError):
                    self._receive(json.loads(self._socket.recv(TICK_S / 2)))
                now_s = self.now()
                if now_s - ticked_s >= TICK_S:
                    # A pong queues behind the images, so its delay is theirs. It needs no clock on the robot.
                    if pong.is_set():
                        self.lag_s = max(0.0, ticked_s - pinged_s)
                        pong, pinged_s = self._socket.ping(), now_s
                    self.lag_s, ticked_s = max(self.lag_s, now_s - pinged_s), now_s
                    self.on_tick()
        except (OSError, WebSocketException):
            self.lost = self.lost or "the link dropped"
        except Exception as error:
            self.lost = self.lost or f"the bridge sent a message that cannot be read ({error!r})"
        finally:
            self.on_tick()  # which halts the robot, if the socket still works
            self._open.close()

    def _receive(self, operation: Message) -> None:
        if operation.get("op") == "publish":
            if listener := self._listeners.get(operation["topic"]):
                listener(operation["msg"])
        elif (answer := self._calls.get(operation.get("id", ""))) and not answer.done():
            answer.set_result(operation)


def parse_url(url: str) -> tuple[str, tuple[str, int]]:
    """A whole address, and its host and port, from "ws://host:port" or just "host"."""
    try:
        parts = urlsplit(url.strip() if "://" in url else f"ws://{url.strip()}")
        port = parts.port or (443 if parts.scheme == "wss" else PORT)
        if parts.scheme in ("ws", "wss") and parts.hostname:
            whole = parts if parts.port else parts._replace(netloc=f"{parts.netloc}:{port}")
            return whole.geturl(), (parts.hostname, port)
    except ValueError:
        pass
    raise LabError(f"{url!r} is not a bridge's address, which looks like ws://HOST:{PORT}.")
