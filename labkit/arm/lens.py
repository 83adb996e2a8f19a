"""The table's lens rows: a random bad camera for each training frame. The stand-in's own camera is `cheap_camera`."""

import numpy as np
import torch
import torch.nn.functional as F

from labkit.arm.looks import some_noise
from labkit.core.arrays import Array
from labkit.world.randomization import Randomization
from labkit.world.raster import f32, kernel

STEADY_LEVEL = 153  # the grey that a change of contrast leaves as it is


def through_a_lens(frame: Array, table: Randomization, rng: np.random.Generator) -> Array:
    """uint8 (height, width, 3) in and out."""
    exposure, gamma, saturation, cast, uneven, blur, grain = (
        table.draw(f"lens.{row}", rng) for row in ("exposure", "gamma", "saturation", "cast", "uneven", "blur", "grain")
    )
    balance = 2**exposure * (1 + cast * rng.standard_normal((3, 1)))
    levels = STEADY_LEVEL * ((np.arange(256) + 0.5) / STEADY_LEVEL) ** gamma  # what each of the 256 becomes
    spots = torch.from_numpy(rng.standard_normal((1, 1, *rng.integers(3, 10, 2)), f32))
    gain = 1 + max(grain, 0) * some_noise(frame.shape[:2], rng)
    if uneven > 0:
        gain *= np.exp(uneven * np.tanh(F.interpolate(3 * spots, frame.shape[:2], mode="bilinear").numpy()[0, 0]))
    return _develop(_expose(frame, (balance * levels).astype(f32), f32(saturation), gain), f32(max(blur, 0)))


@kernel
def _expose(frame: Array, levels: Array, saturation: float, gain: Array) -> Array:
    """The light on the sensor, (height, 3 * width): levels (3, 256) for each colour, times a gain for each pixel."""
    light = np.empty((frame.shape[0], 3 * frame.shape[1]), f32)
    for v in range(frame.shape[0]):
        for u in range(frame.shape[1]):
            red, green, blue = levels[0, frame[v, u, 0]], levels[1, frame[v, u, 1]], levels[2, frame[v, u, 2]]
            grey = (red + green + blue) * (f32(1) - saturation) / f32(3)
            light[v, 3 * u] = (grey + saturation * red) * gain[v, u]
            light[v, 3 * u + 1] = (grey + saturation * green) * gain[v, u]
            light[v, 3 * u + 2] = (grey + saturation * blue) * gain[v, u]
    return light


@kernel
def _develop(light: Array, blur: float) -> Array:
    """Mix in the average of each pixel's 3x3 neighbours, and return a uint8 picture."""
    height, length = light.shape
    picture, sums = np.empty((height, length), np.uint8), np.empty(length + 6, f32)
    for v in range(height):
        above, here, below = light[max(v - 1, 0)], light[v], light[min(v + 1, height - 1)]
        for n in range(length):
            sums[n + 3] = above[n] + here[n] + below[n]
        for n in range(3):  # beyond its edges, the picture goes on as at them
            sums[n], sums[length + 3 + n] = sums[n + 3], sums[length + n]
        for n in range(length):
            level = here[n] + blur * ((sums[n] + sums[n + 3] + sums[n + 6]) / f32(9) - here[n])
            picture[v, n] = np.int32(min(max(level, f32(0)), f32(255)))
    return picture.reshape(height, length // 3, 3)
