"""Textures: Perlin noise, patterns and a few photographs, in separate banks for training, development and test."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image

from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.core.parallel import seeded

TEXTURE_PX, LEVELS = 128, 7
PACKED_SHAPE = (2 * TEXTURE_PX + LEVELS, TEXTURE_PX + 1)
SPLITS = ("train", "dev", "test")
KINDS = ("perlin", "marble", "wood", "planks", "tiles", "stripes", "checks", "dots", "speckle", "photo")
PER_KIND = 16
BANK_SIZE = len(KINDS) * PER_KIND
# From scikit-image, which installs them; no two splits share one.
PHOTOS = {
    "train": ("astronaut", "coffee", "chelsea", "immunohistochemistry", "text", "coins"),
    "dev": ("camera", "hubble_deep_field"),
    "test": ("rocket", "page"),
}


def fade(t: Array) -> Array:
    """Perlin's easing curve, 6 t**5 - 15 t**4 + 10 t**3: from 0 to 1, level at both ends."""
    return t**3 * (t * (6 * t - 15) + 10)


def perlin(gradients: Array, size_px: int) -> Array:
    """Gradient noise that tiles: a (size_px, size_px) image, 0 on the lattice points and within -1 to 1.

    gradients: (cells, cells, 2) unit vectors (down, right), one for each lattice point.
    """
    cells = len(gradients)
    index, inside = np.divmod(np.arange(size_px) * cells / size_px, 1)
    noise = np.zeros((size_px, size_px))
    for down in (0, 1):
        for right in (0, 1):
            corner = gradients[(index.astype(int) + down) % cells][:, (index.astype(int) + right) % cells]
            ramp = corner[..., 0] * (inside - down)[:, None] + corner[..., 1] * (inside - right)
            noise += ramp * np.outer(fade(1 - abs(inside - down)), fade(1 - abs(inside - right)))
    return noise


def random_gradients(rng: np.random.Generator, cells: int) -> Array:
    angles = rng.uniform(0, 2 * np.pi, (cells, cells))
    return np.dstack([np.cos(angles), np.sin(angles)])


def fractal(octaves: Array, persistence: float) -> Array:
    """Layers of noise summed into one image, rescaled to run from exactly 0 to exactly 1.

    octaves: (layers, size, size), coarsest first. Layer k has the weight `persistence` ** k.
    """
    total = np.tensordot(persistence ** np.arange(len(octaves)), octaves, axes=1)
    return (total - total.min()) / (total.max() - total.min())


def marble(noise: Array, veins: int, turbulence: float) -> Array:
    """Upright stripes bent by noise: 0.5 + 0.5 sin(2 pi (veins * x + turbulence * noise)).

    noise: (height, width). x is a pixel's column divided by the width.
    """
    x = np.arange(noise.shape[1]) / noise.shape[1]
    return 0.5 + 0.5 * np.sin(2 * np.pi * (veins * x + turbulence * noise))


def draw(kind: str, split: str, number: int) -> Array:
    """One tiling texture with values from 0 to 1: (TEXTURE_PX, TEXTURE_PX), or with three colours for a photo."""
    rng = seeded("texture", kind, split, number)
    if kind == "photo":
        return _crop(rng, _photo(PHOTOS[split][number % len(PHOTOS[split])]))
    cells, count = int(rng.integers(2, 7)), int(rng.integers(2, 9))
    octaves = [perlin(random_gradients(rng, cells * 2**k), TEXTURE_PX) for k in range(3)]
    noise, grain = fractal(np.array(octaves), rng.uniform(0.4, 0.9)), rng.random((TEXTURE_PX, TEXTURE_PX))
    y, x = np.mgrid[:TEXTURE_PX, :TEXTURE_PX] / TEXTURE_PX
    shades, wood = rng.random((count + 1, count + 1)), 0.6 * marble(noise, 3 * count, 1.5) + 0.4 * grain[:1]
    if kind in ("planks", "tiles"):
        across, along = x * count, y * count
        if kind == "planks":
            along = (y + shades[0, across.astype(int)]) % 1
        shade = shades[across.astype(int), along.astype(int)]
        joint = (across % 1 < count / TEXTURE_PX) | (along % 1 < (count if kind == "tiles" else 1) / TEXTURE_PX)
        return np.where(joint, 0, 0.3 + 0.4 * shade + 0.3 * (wood if kind == "planks" else noise))
    if kind in ("stripes", "checks", "dots"):
        u, v, width = x * count % 1, y * count % 1, rng.uniform(0.2, 0.5)
        patterns = {"stripes": u < width, "checks": (u < 0.5) ^ (v < 0.5), "dots": np.hypot(u - 0.5, v - 0.5) < width}
        return 0.85 * patterns[kind] + 0.15 * noise
    if kind == "marble":
        return marble(noise, count, rng.uniform(0.5, 3))
    return {"perlin": noise, "wood": wood, "speckle": 0.7 * grain + 0.3 * noise}[kind]


def _crop(rng: np.random.Generator, photo: Image.Image) -> Array:
    side = rng.uniform(0.4, 1) * min(photo.size)
    left, top = rng.uniform(0, np.array(photo.size) - side)
    return np.asarray(photo.resize((TEXTURE_PX, TEXTURE_PX), box=(left, top, left + side, top + side))) / 255


@cache
def _photo(name: str) -> Image.Image:
    from skimage import data

    return Image.fromarray(getattr(data, name)()).convert("RGB")


def pick(rng: np.random.Generator, kinds: Sequence[str] = KINDS) -> int:
    """The bank index of a random texture of one of these kinds."""
    return KINDS.index(kinds[int(rng.integers(len(kinds)))]) * PER_KIND + int(rng.integers(PER_KIND))


def pack(textures: Sequence[Array]) -> Array:
    """A bank for the renderer from grey or colour images, TEXTURE_PX a side, with values from 0 to 1.

    Each texel is one integer, 0xBBGGRR, and below each image lie its halved copies, for distant surfaces.
    Each has its first row and column once more at the end, so that a texel's neighbours are always next to it.
    """
    if any(np.shape(texture) not in ((TEXTURE_PX,) * 2, (TEXTURE_PX, TEXTURE_PX, 3)) for texture in textures):
        raise LabError(f"A texture must be {TEXTURE_PX} by {TEXTURE_PX} pixels, grey or RGB.")
    packed = np.zeros((len(textures), *PACKED_SHAPE), np.int32)
    for out, texture in zip(packed, textures, strict=True):
        level, top = np.atleast_3d(255 * np.clip(texture, 0, 1)), 0
        for _ in range(LEVELS):
            weights = (1, 1 << 8, 1 << 16) if level.shape[2] == 3 else (0x010101,)
            again = np.arange(len(level) + 1) % len(level)
            out[top : top + len(again), : len(again)] = (level.round() @ weights)[again][:, again]
            top += len(again)
            level = (level[::2, ::2] + level[1::2, ::2] + level[::2, 1::2] + level[1::2, 1::2]) / 4
    return packed


def is_bank(packed: Array) -> bool:
    return packed.shape[1:] == PACKED_SHAPE and packed.dtype == np.int32 and len(packed) > 0


def unpack(packed: Array, index: int) -> Array:
    """One texture of a bank as a uint8 RGB image."""
    return (packed[index, :TEXTURE_PX, :TEXTURE_PX, None] >> (0, 8, 16) & 255).astype(np.uint8)


@cache
def bank(split: str) -> Array:
    if split not in SPLITS:
        raise LabError(f"Unknown split {split!r}: choose from {', '.join(SPLITS)}.")
    return pack([draw(kind, split, number) for kind in KINDS for number in range(PER_KIND)])
