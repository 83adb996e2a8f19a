"""A twin behind a rosbridge server on loopback, for tests of the real link."""

import base64
import json
import threading
import time
from contextlib import suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from labkit.robots.chassis import STEP_S
from labkit.robots.profiles import PROFILES
from labkit.robots.twin import Twin, Undeveloped


def on_wire(message):
    return (
        message | {"data": base64.b64encode(message["data"]).decode()} if isinstance(message, Undeveloped) else message
    )


class Running:
    """Advances a twin in a thread, never faster than real time. `speeds` has its time and true speed at each step."""

    def __init__(self, twin):
        self.twin, self.speeds, self.ended = twin, [], threading.Event()
        twin.scenario.goal_box()  # the first frame compiles the renderer, which must not hold up a later one
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()

    def run(self):
        due = time.monotonic()
        while not self.ended.wait(due - time.monotonic()):
            self.twin.advance(STEP_S)
            self.speeds.append((self.twin.time_s, self.twin.chassis.speed_m_s))
            due = max(due + STEP_S, time.monotonic() - 0.05)

    def until(self, ready, seconds=60):
        deadline = time.monotonic() + seconds
        while not ready():
            assert time.monotonic() < deadline and self.thread.is_alive(), "waited in vain"
            time.sleep(0.005)

    def last_moved_s(self, watch_s=1.5):
        """Watch for a while, and give the twin's time at which it last moved."""
        until_s = self.twin.time_s + watch_s
        self.until(lambda: self.twin.time_s > until_s)
        return max((time_s for time_s, speed in self.speeds if speed > 0.005), default=None)

    def close(self):
        self.ended.set()
        self.thread.join()


class Bridge(Running):
    """`heard` has every operation received. While `stalled` is set, the sockets stay open and nothing passes."""

    def __init__(self, name="turtlebot3", rosapi=True, **options):
        super().__init__(Twin(PROFILES[name], **options))
        self.rosapi, self.heard, self.sockets, self.stalled = rosapi, [], [], False
        self.server = serve(self.talk, "127.0.0.1", 0, compression=None, ping_interval=None, close_timeout=0.1)
        self.url = f"ws://127.0.0.1:{self.server.socket.getsockname()[1]}"
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def talk(self, socket):
        def send(**operation):
            with suppress(ConnectionClosed):
                if not self.stalled:
                    socket.send(json.dumps(operation))

        link = self.twin.link()
        self.sockets.append(socket)
        with suppress(ConnectionClosed):
            for text in socket:
                self.until(lambda: not self.stalled)  # TCP loses nothing: what was held up arrives late
                self.heard.append(operation := json.loads(text))
                op, topic = operation["op"], operation.get("topic")
                if op == "subscribe":
                    link.subscribe(
                        topic, operation["type"], lambda m, t=topic: send(op="publish", topic=t, msg=on_wire(m))
                    )
                elif op == "unsubscribe":
                    link.unsubscribe(topic)
                elif op == "advertise":
                    link.advertise(topic, operation["type"])
                elif op == "publish":
                    link.publish(topic, operation["msg"])
                elif op == "call_service":
                    types = [
                        kind.replace("/", "/msg/" if self.twin.ros == 2 else "/") for kind in self.twin.types.values()
                    ]
                    values = {"topics": list(self.twin.types), "types": types} if self.rosapi else "no such service"
                    send(op="service_response", id=operation["id"], values=values, result=self.rosapi)
        link.close()

    def commands(self):
        return [
            each["msg"] for each in self.heard if each["op"] == "publish" and each["topic"] == self.twin.command_topic
        ]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stalled = False
        for socket in self.sockets:
            socket.close()
        self.server.shutdown()
        self.close()
