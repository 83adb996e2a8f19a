"""What a cheap lens and sensor do to the light that reaches them."""

from functools import cache

import numpy as np
from scipy.sparse import csr_array

from labkit.core.arrays import Array


def barrel_sources(places: Array, barrel: float) -> Array:
    """For each place in a picture taken through the lens, the place in a pinhole picture that it shows.

    places: (..., 2), from -1 to 1 across the picture, with (0, 0) at its centre.
    A place at distance r from the centre is scaled by (1 + barrel * r**2) / (1 + 2 * barrel), so the corners stay.
    Returns (..., 2).
    """
    squared = (places**2).sum(axis=-1, keepdims=True)
    return places * (1 + barrel * squared) / (1 + 2 * barrel)


def with_sensor_noise(light: Array, full_well: float, read_noise: float, normal: Array) -> Array:
    """The light that a sensor reports, where 1 is white. Nothing is clipped.

    light: (...) from 0 up. full_well: how many photons make a light of 1.
    read_noise: the standard deviation that the electronics add, independently of the photons.
    normal: (...) standard normal numbers, one for each value of `light`.
    """
    variance = light / full_well + read_noise**2
    return light + np.sqrt(variance) * normal


@cache
def lens_matrix(size_px: int, barrel: float, vignette: float) -> csr_array:
    """From a square pinhole picture to the one behind the lens: bent, soft, and `vignette` darker in a corner."""
    places = (np.mgrid[:size_px, :size_px].reshape(2, -1) + 0.5) * 2 / size_px - 1
    sources = ((barrel_sources(places.T, barrel).T + 1) * size_px / 2 - 0.5).clip(0, size_px - 1.001)
    corners = sources.astype(int) + np.array([(0, 0), (0, 1), (1, 0), (1, 1)])[..., None]  # (4, 2, pixels)
    weights = (1 - np.abs(corners - sources)).prod(axis=1) * (1 - vignette * (places**2).sum(axis=0) / 2)
    rows, columns = np.tile(np.arange(size_px**2), 4), (corners[:, 0] * size_px + corners[:, 1]).ravel()
    return csr_array((weights.ravel().astype(np.float32), (rows, columns)), shape=(size_px**2,) * 2)
