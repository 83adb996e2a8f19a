"""What every robot has, twin or real: it moves only between a `go` and the first reason to stop."""

import atexit
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from labkit.core.arrays import Array
from labkit.core.errors import LabError

TIME_LIMIT_S = 120.0  # of one go, unless it names another
LONGEST_S = 1800.0
NO_GO = "it has had no go"

_going: set["Robot"] = set()


class Stopped(LabError):
    """The robot is not allowed to move. `robot.reason` says why, and only a new `go` lifts it."""


@dataclass(frozen=True)
class Finding:
    """One line of a preflight."""

    name: str
    ok: bool
    detail: str  # what was found; if it is not ok, also what to do

    def __str__(self) -> str:
        return f"{'ok  ' if self.ok else 'FAIL'} {self.name}: {self.detail}"


class Robot(ABC):
    """A machine that can look, go and stop. A subclass sends every motion inside `with self._permit(numbers)`."""

    def __init__(self, real: bool) -> None:
        self.real = real
        self.reason: str | None = NO_GO  # why it may not move; None while it may
        self._lock = threading.RLock()  # held while a command is sent, so that none can follow a stop
        self._deadline_s, self._stops, self._closed = 0.0, 0, False

    @abstractmethod
    def look(self) -> Array:
        """A fresh camera frame: uint8 (height, width, 3), RGB."""

    @abstractmethod
    def preflight(self) -> list[Finding]:
        """Check, without moving, all that a run needs."""

    def now(self) -> float:
        """Seconds on a clock that never jumps. A twin's is its simulator's."""
        return time.monotonic()

    @property
    def going(self) -> bool:
        return self.reason is None

    def go(self, seconds: float = TIME_LIMIT_S) -> AbstractContextManager[None]:
        """Allow motion for `seconds`, if the preflight passes and nobody else is driving.

        As `with robot.go():` it also stops the robot when the block ends, however it ends.
        """
        if not 0 < seconds <= LONGEST_S:
            raise LabError(f"A time limit must be above 0 and at most {LONGEST_S:g} seconds, not {seconds}.")
        if self._closed or self.going:
            raise LabError("This robot is closed: connect again." if self._closed else "This robot is going already.")
        stops = self._stops
        if faults := [f"{each.name}: {each.detail}" for each in self.preflight() if not each.ok]:
            raise LabError(f"The preflight failed. {' '.join(faults)}")
        try:
            self._claim()
            with self._lock:
                if self._stops != stops:
                    raise Stopped("The robot was stopped before it set off.")
                self.reason, self._deadline_s = None, self.now() + seconds
                _going.add(self)
        except BaseException:
            self._release()
            raise
        return self._stopping(always=True)

    def stop(self, reason: str = "stop was asked for") -> None:
        """Halt, and refuse all motion until the next go. Any thread may call it, at any time."""
        with self._lock:
            self._stops += 1
            if not self.going:
                return  # and send nothing: someone else may be driving
            self.reason = reason
            try:
                self._halt()
            finally:
                self._release()
                _going.discard(self)

    def close(self) -> None:
        try:
            self.stop("it was closed")
        finally:
            if not self._closed:
                self._closed = True
                self._disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _fail(self, reason: str) -> Stopped:
        """Stop, and give the error to raise."""
        self.stop(reason)
        return Stopped(f"The robot stopped: {reason}.")

    @contextmanager
    def _permit(self, numbers: ArrayLike = ()) -> Iterator[None]:
        """Send one command inside this block. It raises `Stopped` with no go, past the time limit, or on NaN."""
        with self._lock, self._stopping():
            if self.reason == NO_GO:
                raise Stopped("The robot moves only after a go: use `with robot.go():`.")
            if self.reason is not None:
                raise Stopped(f"The robot stopped: {self.reason}.")
            if self.now() >= self._deadline_s:
                raise self._fail("its time limit passed")
            if not np.isfinite(np.asarray(numbers, float)).all():
                raise self._fail("a command was NaN or infinite")
            yield

    @contextmanager
    def _stopping(self, always: bool = False) -> Iterator[None]:
        """Stop if the block raises; with `always`, also when it ends well."""
        try:
            yield
        except BaseException as error:
            self.stop("it was interrupted" if isinstance(error, KeyboardInterrupt) else f"{error!r} was raised")
            raise
        if always:
            self.stop("its go ended")

    @abstractmethod
    def _halt(self) -> None:
        """Command zero speed at once. It must not raise or wait when the link is down."""

    @abstractmethod
    def _claim(self) -> None:
        """Become the only driver, or raise a `LabError` that says who is."""

    @abstractmethod
    def _release(self) -> None:
        """Let others drive. It is also called after a claim that failed."""

    @abstractmethod
    def _disconnect(self) -> None: ...


def stop_all(reason: str) -> None:
    """Stop every robot that this program is driving."""
    for robot in list(_going):
        robot.stop(reason)


atexit.register(stop_all, "the program ended")
