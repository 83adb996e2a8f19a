"""A camera read by a thread of its own, so that the newest frame never waits behind older ones in a buffer."""

import threading
import time
from collections.abc import Callable

import numpy as np

from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.core.images import check_image

FIRST_FRAME_S = 10.0  # some cameras take seconds to wake
EXTRA = 'The xArm needs its extra: run `pip install "labkit[xarm]"`.'


class Webcam:
    """source: a camera's number on this computer, or a function that waits for a frame and returns it as uint8 RGB."""

    def __init__(self, source: int | Callable[[], Array]) -> None:
        self._read, self._close = (source, lambda: None) if callable(source) else _opencv(source)
        self._newest: tuple[Array, float] | None = None
        self._trouble, self._closing, self._news = "", threading.Event(), threading.Condition()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()
        with self._news:
            self._news.wait_for(lambda: self._newest or self._trouble, FIRST_FRAME_S)

    def newest(self) -> tuple[Array, float]:
        """The newest frame, and when it came by `time.monotonic`."""
        if self._trouble or self._newest is None:
            raise LabError(self._trouble or "No picture has come from the camera. Is another program using it?")
        return self._newest

    def close(self) -> None:
        self._closing.set()
        self._thread.join(1)

    def _watch(self) -> None:
        try:
            while not self._closing.wait(0.005):
                frame = check_image(self._read())
                # A live sensor has noise. A driver that repeats its last frame is a frozen camera.
                if self._newest is None or not np.array_equal(frame, self._newest[0]):
                    self._newest = frame.copy(), time.monotonic()
                with self._news:
                    self._news.notify_all()
        except Exception as error:
            with self._news:
                self._trouble = f"The camera failed: {str(error).rstrip('.')}. Check its cable, then connect again."
                self._news.notify_all()
        finally:
            self._close()


def _opencv(number: int) -> tuple[Callable[[], Array], Callable[[], None]]:
    try:
        import cv2
    except ImportError:
        raise LabError(EXTRA) from None
    if not isinstance(number, int) or number < 0:
        raise LabError(f"A camera is a number from 0 up, or a function that returns a frame, not {number!r}.")
    capture = cv2.VideoCapture(number)
    if not capture.isOpened():
        raise LabError(f"Camera {number} cannot be opened. Is it plugged in, and is no other notebook using it?")

    def read() -> Array:
        ok, bgr = capture.read()
        if not ok:
            raise LabError(f"camera {number} gave no frame")
        return bgr[..., ::-1]

    return read, capture.release
