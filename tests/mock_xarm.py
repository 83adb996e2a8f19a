"""A mock xArm controller on loopback, for UFACTORY's real SDK to talk to. It was written from the SDK's source.

It keeps what arrives on the wire, and moves its joints as the SDK's docstrings say that a controller does.
"""

import socket
import struct
import threading
import time
from contextlib import suppress

import numpy as np

from labkit.arm.layout import HOME_RAD

VERSION, MOTORS, SET_STATE, GET_STATE, ERRORS, SET_MODE, ANGLES, VELOCITIES, TOOL = 1, 11, 12, 13, 15, 19, 42, 81, 124
GRIPPER_TARGET, GRIPPER_POSITION, GRIPPER_ERROR = 0x0700, 0x0702, 0x000F
READS = (VERSION, GET_STATE, ERRORS, ANGLES)
SDK_ADDRESSES = [("127.0.0.1", 502), ("127.0.0.1", 30002)]  # commands and reports; the SDK has no setting for ports


class Sockets:
    """The SDK's `socket` module, for good: its threads outlive a test, and must never reach anything but a mock."""

    def __init__(self, ports=()):
        from xarm.core.comm import socket_port

        socket_port.socket, self.ports, self.asked, outer = self, list(ports), [], self

        class Redirected(socket.socket):
            def connect(self, address):
                outer.asked.append(address)
                super().connect(("127.0.0.1", outer.ports[SDK_ADDRESSES.index(address)]))  # raises for any other

        self.socket = Redirected

    def setdefaulttimeout(self, seconds):
        if self.ports:
            socket.setdefaulttimeout(seconds)

    def __getattr__(self, name):
        return getattr(socket, name)


class MockController:
    """`clock` is the robot's time. Tests pass their own, so that a loaded machine changes nothing."""

    def __init__(self, clock=time.monotonic, firmware="2.5.0", axes=6, model=6):
        self.clock, self.version = clock, f"{axes},{model},XI1300,AC1300,v{firmware}"
        self.axes, self.model = axes, model
        self.state, self.mode, self.error, self.gripper_error, self.sensitivity = 4, 0, 0, 0, 3
        self.angles, self.velocities, self.since_s, self.until_s = np.array(HOME_RAD), np.zeros(6), 0.0, 0.0
        self.commands, self.gripper, self.writes, self.unknown = [], [], [], []
        self.answering, self.lock, self.links = threading.Event(), threading.RLock(), []
        self.answering.set()
        self.servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
        self.ports = [server.getsockname()[1] for server in self.servers]
        for server, serve in zip(self.servers, (self._answer, self._report), strict=True):
            threading.Thread(target=self._accept, args=(server, serve), daemon=True).start()

    @property
    def moving(self):
        return self.clock() < self.until_s and bool(self.velocities.any())

    def joints(self):
        with self.lock:
            now_s = self.clock()
            self.angles = self.angles + self.velocities * max(0.0, min(now_s, self.until_s) - self.since_s)
            self.since_s = now_s
            return self.angles

    def halt(self, state=4):
        self.joints()
        self.state, self.until_s = state, min(self.until_s, self.clock())

    def cut(self):
        """Break every connection."""
        for link in self.links:
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.answering.set()
        self.links += self.servers
        self.cut()
        for link in self.links:
            link.close()

    def _accept(self, server, serve):
        with suppress(OSError):
            server.settimeout(None)
            while True:
                self.links.append(link := server.accept()[0])
                link.settimeout(None)
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=serve, args=(link,), daemon=True).start()

    def _report(self, link):
        with suppress(OSError):
            while True:
                report = bytearray(245)
                report[:5] = struct.pack(">IB", len(report), self._state() | self.mode << 4)
                report[87:90], report[131] = (255, 255, self.error), self.sensitivity
                report[145:147] = self.model, self.axes
                link.sendall(report)
                time.sleep(0.03)

    def _answer(self, link):
        with suppress(OSError), link.makefile("rb") as stream:
            while len(header := stream.read(6)) == 6:
                number, protocol, length = struct.unpack(">3H", header)
                request = stream.read(length)
                self.answering.wait()
                with self.lock:
                    data = self._obey(request[0], request[1:])
                    flags = 0x40 * bool(self.error) | 0x10 * (self.state >= 4)
                link.sendall(struct.pack(">3H2B", number, protocol, len(data) + 2, request[0], flags) + data)

    def _state(self):
        return 1 if self.moving else self.state

    def _obey(self, register, data):
        if register not in (*READS, TOOL):
            self.writes.append((register, data))
        if register == VERSION:
            return self.version.encode().ljust(40, b"\0")
        if register == GET_STATE:
            return bytes([self._state()])
        if register == ERRORS:
            return bytes([self.error, 0])
        if register == ANGLES:
            return struct.pack("<7f", *self.joints(), 0)
        if register == TOOL:
            return self._tool(data)
        if register == SET_STATE:
            self.halt(2 if data[0] == 0 and not self.error else 4)
        elif register == SET_MODE:
            self.halt(5)
            self.mode = data[0]
        elif register == VELOCITIES:
            velocities = np.array(struct.unpack("<7f", data[:28])[:6])
            duration_s = struct.unpack("<f", data[29:])[0] if data[29:] else 0
            self.commands.append((velocities, duration_s))
            if self.state == 2 and self.mode == 4:
                self.joints()
                self.velocities, self.until_s = velocities, self.clock() + (duration_s or np.inf)
        elif register != MOTORS:
            self.unknown.append(register)
        return b""

    def _tool(self, data):
        """Modbus to the gripper: function 3 reads registers, and 16 writes them."""
        function, address, count = struct.unpack(">BHH", data[2:7])
        if function == 16:
            self.writes.append((TOOL, data))
            if address == GRIPPER_TARGET:
                self.gripper.append(int.from_bytes(data[8:12]))
            return data[:7]
        value = {GRIPPER_POSITION: [850, *self.gripper][-1], GRIPPER_ERROR: self.gripper_error}[address]
        return data[:3] + bytes([2 * count]) + value.to_bytes(2 * count)
