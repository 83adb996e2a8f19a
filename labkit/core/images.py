"""Photos as people have them, turned into one kind of array; and boxes drawn on them."""

import io
import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from labkit.core.errors import LabError

MAX_PIXELS = 150_000_000  # three times a 48-megapixel photo
FORMATS = ("JPEG", "PNG", "HEIF", "AVIF", "WEBP", "TIFF", "BMP", "GIF", "PPM")

Box = tuple[int, int, int, int]  # x0, y0, x1, y1 in pixels; x1 and y1 are excluded
Source = str | PathLike[str] | bytes | bytearray | memoryview | IO[bytes]

register_heif_opener()
warnings.filterwarnings("ignore", module=r"PIL\.")  # Pillow warns of sizes below our limit, and of odd metadata


def load_image(source: Source) -> np.ndarray:
    """Read a photo from a path, bytes or an open file, as upright sRGB: uint8 (height, width, 3).

    The format is judged by content, not by name. Transparent parts come out white.
    """
    picture = open_picture(source)
    if picture.mode.startswith("I"):  # 16-bit grey, which Pillow would clip rather than scale
        picture = Image.fromarray((np.asarray(picture).clip(0, 65535) >> 8).astype(np.uint8))
    elif picture.mode == "F":
        picture = Image.fromarray((np.nan_to_num(np.asarray(picture)).clip(0, 1) * 255).round().astype(np.uint8))
    profile = picture.info.get("icc_profile")
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
    if profile and picture.mode in ("RGB", "CMYK"):
        with suppress(ImageCms.PyCMSError):  # viewers show a photo whose colour profile is broken, and so do we
            srgb = ImageCms.createProfile("sRGB")
            picture = ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB") or picture
    return np.array(picture.convert("RGB"))


def open_picture(source: Source) -> Image.Image:
    """Decode a file and turn it upright, keeping its own bit depth; any failure is a one-line `LabError`."""
    file: Path | IO[bytes]
    if isinstance(source, str | PathLike):
        file, name = Path(source).expanduser(), str(source)
    else:
        file, name = io.BytesIO(source) if isinstance(source, bytes | bytearray | memoryview) else source, "The file"
    too_large = f"{name} is past the limit of {MAX_PIXELS // 10**6} megapixels: save a smaller copy."
    Image.init()
    try:
        with Image.open(file, formats=[kind for kind in FORMATS if kind in Image.OPEN]) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise LabError(too_large)
            return ImageOps.exif_transpose(picture)
    except Image.DecompressionBombError:
        raise LabError(too_large) from None
    except UnidentifiedImageError:
        raise LabError(f"{name} is not an image, or is damaged. Use JPEG, PNG, HEIC, WebP, TIFF or BMP.") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise LabError(f"{name} cannot be opened: {error.strerror}.") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:  # what the decoders raise
        raise LabError(f"{name} is truncated or damaged ({' '.join(str(error).split())}).") from None


def check_image(image: np.ndarray) -> np.ndarray:
    """Return `image` if it is what `load_image` gives; otherwise say what is wrong with it."""
    if not isinstance(image, np.ndarray):
        raise LabError(f"Expected an image array, got {type(image).__name__}. Read photos with load_image.")
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or image.size == 0:
        raise LabError(f"Expected a uint8 RGB image of shape (height, width, 3), got {image.dtype} {image.shape}.")
    if image.shape[0] * image.shape[1] > MAX_PIXELS:
        raise LabError(f"The image is past the limit of {MAX_PIXELS // 10**6} megapixels.")
    return image


def check_box(box: Sequence[float] | np.ndarray, width: int, height: int) -> Box:
    """Put a box's corners in order and trim it to a `width` x `height` image; refuse an empty or outside one."""
    try:
        xa, ya, xb, yb = (float(value) for value in box)
    except (TypeError, ValueError):
        raise LabError("A box is four numbers in pixels: x0, y0, x1, y1.") from None
    shown = f"({xa:g}, {ya:g}, {xb:g}, {yb:g})"
    if not all(map(math.isfinite, (xa, ya, xb, yb))):
        raise LabError(f"The box {shown} has a corner that is not a finite number.")
    (x0, x1), (y0, y1) = sorted((xa, xb)), sorted((ya, yb))
    if x0 == x1 or y0 == y1:
        raise LabError(f"The box {shown} is empty: it needs a width and a height.")
    if x1 <= 0 or y1 <= 0 or x0 >= width or y0 >= height:
        raise LabError(f"The box {shown} lies outside the {width}x{height} image.")
    return max(0, math.floor(x0)), max(0, math.floor(y0)), min(width, math.ceil(x1)), min(height, math.ceil(y1))


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resample a uint8 image to a new size, with anti-aliasing. The result is always a copy."""
    return np.array(Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3))
