"""ROS image messages to RGB arrays. A message is a mapping of its fields, from a bridge or a bag."""

import base64
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.ndimage import convolve

from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.core.images import load_image

Message = Mapping[str, Any]

# The order of a pixel's bytes, with k for grey.
PLAIN = {"rgb8": "rgb", "bgr8": "bgr", "rgba8": "rgba", "bgra8": "bgra", "8uc3": "bgr", "mono8": "k", "8uc1": "k"}
# The order of the four bytes that two neighbouring pixels share.
PAIRED = {"yuv422": "uyvy", "uyvy": "uyvy", "yuv422_yuy2": "yuyv", "yuyv": "yuyv"}
# The order of the colour bytes, which follow the whole grey picture at half its resolution.
PLANAR = {"nv21": "vu", "nv12": "uv"}
BAYER = ("bayer_rggb8", "bayer_bggr8", "bayer_gbrg8", "bayer_grbg8")
ENCODINGS = (*PLAIN, "mono16", *PAIRED, *PLANAR, *BAYER)
RGB_FROM_YUV = np.array([[1.164, 0, 1.596], [1.164, -0.392, -0.813], [1.164, 2.017, 0]], np.float32)  # BT.601


def decode_image(message: Message) -> Array:
    """A sensor_msgs Image or CompressedImage as uint8 (height, width, 3), RGB.

    Its `data` is base64 text, as rosbridge sends it, or bytes, or a sequence of them.
    """
    try:
        data = base64.b64decode(message["data"]) if isinstance(message["data"], str) else bytes(message["data"])
        if "format" in message:
            return _compressed(data, message["format"].lower())
        return _raw(np.frombuffer(data, np.uint8), message)
    except LabError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise LabError(f"An image message is incomplete or damaged ({error}).") from None


def unpack_rows(data: Array, height: int, width: int, step: int, channels: int) -> Array:
    """The pixels of a raw image message, without the padding that may end each row.

    data: (bytes,) uint8, at least height * step long. Row r begins at byte r * step.
    channels: bytes to a pixel. Returns (height, width, channels).
    """
    rows = data[: height * step].reshape(height, step)
    return rows[:, : width * channels].reshape(height, width, channels)


def hfov_from_info(info: Message) -> float | None:
    """The horizontal field of view in degrees from a CameraInfo; None if the camera was never calibrated."""
    focal_px, width = info["K" if "K" in info else "k"][0], info["width"]
    width = info.get("roi", {}).get("width") or width
    return math.degrees(2 * math.atan(width / 2 / focal_px)) if focal_px and focal_px > 1 and width else None


def stamp_s(message: Message) -> float:
    """When a message was made, on its sender's clock."""
    stamp = message["header"]["stamp"]
    return float(stamp["secs"] + stamp["nsecs"] / 1e9 if "secs" in stamp else stamp["sec"] + stamp["nanosec"] / 1e9)


def _compressed(data: bytes, form: str) -> Array:
    if "compresseddepth" in form:
        raise LabError("These are depth images: choose the colour camera's topic.")
    try:
        image = load_image(data)
    except LabError:
        raise LabError(f"A compressed image ({form}) is damaged, or is neither JPEG nor PNG.") from None
    # ROS compresses with OpenCV, which takes any array for BGR: one that was RGB comes out with red and blue swapped.
    return image[..., ::-1].copy() if "compressed rgb" in form else image


def _raw(data: Array, message: Message) -> Array:
    encoding, height, width, step = message["encoding"].lower(), message["height"], message["width"], message["step"]
    if encoding not in ENCODINGS:
        raise LabError(f"Images encoded as {message['encoding']!r} cannot be read. These can: {', '.join(ENCODINGS)}.")
    if min(height, width) < 1 or len(data) < height * width:
        raise LabError(f"A {width}x{height} image message has only {len(data)} bytes.")
    if encoding in PLAIN:
        order = PLAIN[encoding]
        pixels = unpack_rows(data, height, width, step, len(order))
        return np.take(pixels, [0, 0, 0] if order == "k" else [order.index(colour) for colour in "rgb"], axis=2)
    if encoding == "mono16":
        return np.take(unpack_rows(data, height, width, step, 2), [0 if message.get("is_bigendian") else 1] * 3, axis=2)
    if encoding in BAYER:
        return _demosaic(unpack_rows(data, height, width, step, 1)[..., 0], encoding[6:10])
    if encoding in PAIRED:
        order, pairs = PAIRED[encoding], unpack_rows(data, height, width // 2, step, 4)
        grey, colour = pairs[..., order.index("y") :: 2].reshape(height, width), pairs
    else:
        # Some drivers give the step as all the bytes over the height, which counts the colour plane too.
        order, step = PLANAR[encoding], step * 2 // 3 if len(data) == height * step else step
        grey = unpack_rows(data, height, width, step, 1)[..., 0]
        colour = unpack_rows(data[height * step :], height // 2, width // 2, step, 2).repeat(2, axis=0)
    yuv = np.dstack([grey, colour[..., [order.index("u"), order.index("v")]].repeat(2, axis=1)])
    return ((yuv - np.array([16, 128, 128], np.float32)) @ RGB_FROM_YUV.T).round().clip(0, 255).astype(np.uint8)


def _demosaic(mosaic: Array, pattern: str) -> Array:
    """Each colour at each pixel, as the mean of the nearest pixels that measured it."""
    rows, columns = np.indices(mosaic.shape) % 2
    measured = (np.array(list(pattern))[2 * rows + columns, None] == np.array(list("rgb"))).astype(np.float32)
    near = np.outer([1, 2, 1], [1, 2, 1])[..., None]
    return (convolve(measured * mosaic[..., None], near) / convolve(measured, near)).round().astype(np.uint8)
