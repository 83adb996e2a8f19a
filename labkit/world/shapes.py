"""Convex triangle meshes, in metres, centred on the origin unless placed. Faces wind anticlockwise from outside."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from labkit.core.arrays import Array


@dataclass(frozen=True)
class Mesh:
    vertices: Array  # (vertices, 3)
    faces: Array  # (faces, 3) vertex numbers
    smooth: bool = False  # shade it as a curved surface

    def placed(self, position: ArrayLike = (0, 0, 0), yaw: float = 0, pitch: float = 0, roll: float = 0) -> "Mesh":
        """Turned about x by `roll`, y by `pitch` and z by `yaw` (radians, in that order), then moved."""
        turned = self.vertices @ rotation(yaw, pitch, roll).T if yaw or pitch or roll else self.vertices
        return Mesh(turned + np.asarray(position), self.faces, self.smooth)

    def scaled(self, factors: ArrayLike) -> "Mesh":
        return Mesh(self.vertices * np.asarray(factors), self.faces, self.smooth)


def rotation(yaw: float, pitch: float = 0, roll: float = 0) -> Array:
    (cy, sy), (cp, sp), (cr, sr) = ((math.cos(angle), math.sin(angle)) for angle in (yaw, pitch, roll))
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def hull(points: ArrayLike, smooth: bool = False) -> Mesh:
    """The convex hull of some points."""
    found = ConvexHull(points)
    a, b, c = found.points[found.simplices].transpose(1, 0, 2)
    outward = (np.cross(b - a, c - a) * found.equations[:, :3]).sum(axis=1, keepdims=True) > 0
    used, faces = np.unique(np.where(outward, found.simplices, found.simplices[:, ::-1]), return_inverse=True)
    return Mesh(found.points[used], faces.reshape(-1, 3), smooth)


def box(size: ArrayLike) -> Mesh:
    """A box with these three side lengths."""
    return _unit_box().scaled(size)


def cylinder(radius_m: float, height_m: float, taper: float = 1.0, sides: int = 10) -> Mesh:
    """An upright cylinder whose top has `taper` times the radius of its bottom."""
    unit = _unit_cylinder(sides)
    radii = radius_m * np.where(unit.vertices[:, 2:] > 0, max(taper, 0.01), 1.0)
    return Mesh(unit.vertices * np.hstack([radii, radii, np.full_like(radii, height_m)]), unit.faces, sides > 6)


def sphere(radii_m: ArrayLike, sides: int = 10) -> Mesh:
    """A ball or, with three radii, an ellipsoid."""
    return _unit_sphere(sides).scaled(radii_m)


def cushion(size: ArrayLike, rounding_m: float) -> Mesh:
    """A box with softened edges."""
    half = np.asarray(size) / 2
    unit = _unit_cushion()
    inset = min(rounding_m, 0.9 * half.min())
    return Mesh(np.sign(unit.vertices) * (half - inset * (np.abs(unit.vertices) < 1)), unit.faces, smooth=True)


def quad(width_m: float, depth_m: float) -> Mesh:
    """A level rectangle that shows only from above."""
    corners = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * (width_m / 2, depth_m / 2, 0)
    return Mesh(corners, np.array([(0, 1, 2), (0, 2, 3)]))


_CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)


@cache
def _unit_box() -> Mesh:
    return hull(_CORNERS / 2)


@cache
def _unit_cushion() -> Mesh:
    return hull(np.vstack([_CORNERS * (0.7 + 0.3 * axis) for axis in np.eye(3)]).round(6))


def _ring(sides: int, radius: float, z: float) -> Array:
    angles = 2 * np.pi * (np.arange(sides) + 0.5) / sides
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles), np.full(sides, z)])


@cache
def _unit_cylinder(sides: int) -> Mesh:
    return hull(np.vstack([_ring(sides, 1, -0.5), _ring(sides, 1, 0.5)]))


@cache
def _unit_sphere(sides: int) -> Mesh:
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, sides // 2 + 1)[1:-1]
    rings = [_ring(sides, math.cos(latitude), math.sin(latitude)) for latitude in latitudes]
    return hull(np.vstack([*rings, (0, 0, -1), (0, 0, 1)]), smooth=True)
