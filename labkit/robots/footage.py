"""Frames from a ROS bag, a video or a folder of photos, decoded one at a time."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.core.images import load_image
from labkit.robots.images import decode_image

PHOTOS = (".jpg", ".jpeg", ".jfif", ".png", ".heic", ".heif", ".avif", ".webp", ".tif", ".tiff", ".bmp", ".ppm", ".pgm")
BAGS = (".bag", ".mcap", ".db3")
IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
PHOTO_S = 1.0  # photos count as this far apart

Undecoded = Iterator[tuple[float, Callable[[], Array]]]  # a time, and a call that gives the frame


@dataclass(frozen=True)
class Footage:
    name: str  # with the topic, for a bag
    seconds: float | None  # its length, if the file says
    undecoded: Undecoded

    def frames(self, start_s: float = 0.0, every_s: float = 0.0) -> Iterator[tuple[float, Array]]:
        """Each frame with its time since the first: from `start_s` on, and one in each `every_s` if that is set."""
        if not (0 <= start_s < math.inf and 0 <= every_s < math.inf):
            raise LabError(f"The start and the time between frames must be 0 s or more, not {start_s} and {every_s}.")
        first_s, due_s = None, start_s
        for stamp_s, decode in self.undecoded:
            first_s = stamp_s if first_s is None else first_s
            time_s = round(stamp_s - first_s, 6)
            if time_s >= round(due_s, 6):
                yield time_s, decode()
                if every_s:
                    due_s += every_s * (1 + math.floor(round((time_s - due_s) / every_s, 6)))


@contextmanager
def open_footage(source: str | Path, topic: str | None = None) -> Iterator[Footage]:
    """Open a ROS 1 bag, a ROS 2 bag (its folder, or its .mcap or .db3), a video, a folder of photos or one photo."""
    path = Path(source).expanduser().absolute()
    if not path.exists():
        raise LabError(f"There is no file or folder {source}.")
    path = path.parent if path.name == "metadata.yaml" else path
    is_bag = (path / "metadata.yaml").exists() if path.is_dir() else path.suffix in BAGS
    if topic and not is_bag:
        raise LabError(f"Only a ROS bag has topics, and {path.name} is none.")
    with ExitStack() as opened:
        if is_bag:
            yield _bag(path, topic, opened)
        elif path.is_dir() or path.suffix.lower() in PHOTOS:
            yield _photos(path)
        else:
            yield _video(path, opened)


def _photos(path: Path) -> Footage:
    def by_number(file: Path) -> list[Any]:  # so that 2.jpg comes before 10.jpg
        return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", file.name.lower()))]

    found = [each for each in path.iterdir() if not each.name.startswith(".")] if path.is_dir() else [path]
    files = sorted((each for each in found if each.suffix.lower() in PHOTOS), key=by_number)
    if not files:
        raise LabError(
            f"{path} holds no photos, and no ROS 2 bag's metadata.yaml. For a video or a bag, name its file."
        )
    frames = ((number * PHOTO_S, partial(load_image, file)) for number, file in enumerate(files))
    return Footage(path.name, (len(files) - 1) * PHOTO_S, frames)


def _video(path: Path, opened: ExitStack) -> Footage:
    damaged = f"{path.name} is not a video, or is damaged"
    with _reading(damaged):  # a playlist may name addresses, which are not to be contacted
        video = opened.enter_context(av.open(path, options={"protocol_whitelist": "file"}))
    stream = video.streams.best("video")
    if not isinstance(stream, av.VideoStream):
        raise LabError(f"{path.name} has no pictures in it.")

    def upright(frame: av.VideoFrame) -> Array:
        width = round(frame.width * (stream.sample_aspect_ratio or 1))  # some cameras' pixels are not square
        image = frame.to_ndarray(width=width, height=frame.height, format="rgb24")
        return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)))  # a phone held on end

    def frames() -> Undecoded:
        with _reading(damaged):
            for number, frame in enumerate(video.decode(stream)):
                time_s = number / float(stream.guessed_rate or 30) if frame.time is None else frame.time
                yield time_s, partial(upright, frame)

    return Footage(path.name, video.duration and video.duration / av.time_base, frames())


def _bag(path: Path, topic: str | None, opened: ExitStack) -> Footage:
    damaged = f"{path.name} is not a ROS bag, or is damaged"
    with _reading(damaged):  # before Iron, a ROS 2 bag did not carry its message definitions
        bag = opened.enter_context(AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)))
    cameras = {name: about for name, about in bag.topics.items() if about.msgtype in IMAGE_TYPES and about.msgcount}
    if not cameras:
        raise LabError(f"{path.name} has no images. Its topics: {', '.join(bag.topics) or 'none'}.")
    by_name = {name.lstrip("/"): name for name in cameras}
    if topic and topic.lstrip("/") not in by_name:
        raise LabError(f"{path.name} has no images on {topic}. It has them on {', '.join(cameras)}.")
    chosen = by_name[topic.lstrip("/")] if topic else min(cameras, key=_unlike_a_colour_camera)

    def decode(data: bytes, kind: str) -> Array:
        with _reading(damaged):
            return decode_image(vars(bag.deserialize(data, kind)))

    def frames() -> Undecoded:
        with _reading(damaged):
            for connection, time_ns, data in bag.messages(cameras[chosen].connections):
                yield (time_ns - bag.start_time) / 1e9, partial(decode, data, connection.msgtype)

    return Footage(f"{path.name}, topic {chosen}", bag.duration / 1e9, frames())


def _unlike_a_colour_camera(topic: str) -> tuple[bool, bool, str]:
    return "depth" in topic.lower(), not re.search("rgb|colou?r", topic.lower()), topic


@contextmanager
def _reading(damaged: str) -> Iterator[None]:
    """Turn what a decoder raises for a bad file, which can be nearly anything, into one line."""
    try:
        yield
    except LabError:
        raise
    except Exception as error:
        raise LabError(f"{damaged} ({getattr(error, 'strerror', None) or error}).") from error
