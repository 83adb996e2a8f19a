"""Pinhole cameras. The world has z up; a camera has x right, y down and z along its optical axis."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from labkit.core.arrays import Array, Size
from labkit.core.errors import LabError


@dataclass(frozen=True)
class View:
    """A camera placed in the world."""

    world_from_camera: Array  # (4, 4)
    hfov_deg: float

    @property
    def camera_from_world(self) -> Array:
        rotation, position = self.world_from_camera[:3, :3], self.world_from_camera[:3, 3]
        inverse = np.eye(4)
        inverse[:3, :3], inverse[:3, 3] = rotation.T, -position @ rotation
        return inverse


@dataclass(frozen=True)
class Camera:
    """A camera as it is mounted on a robot, or held in a hand."""

    hfov_deg: float = 70.0  # horizontal field of view
    height_m: float = 0.3  # above the floor
    pitch_deg: float = 0.0  # positive downwards

    def __post_init__(self) -> None:
        for name, low, high in (("hfov_deg", 5, 170), ("height_m", 0.01, 10), ("pitch_deg", -90, 90)):
            if not low <= getattr(self, name) <= high:
                raise LabError(f"A camera's {name} must be from {low} to {high}, not {getattr(self, name)}.")

    def at(self, x_m: float, y_m: float, heading_rad: float, roll_deg: float = 0.0) -> View:
        """The view from above a point on the floor. Heading 0 looks along x, and left is positive."""
        return aim((x_m, y_m, self.height_m), heading_rad, math.radians(self.pitch_deg), self.hfov_deg, roll_deg)


def aim(eye: ArrayLike, heading_rad: float, pitch_rad: float, hfov_deg: float, roll_deg: float = 0.0) -> View:
    """The view from `eye` in a direction given by its angles."""
    cos_h, sin_h, cos_p, sin_p = math.cos(heading_rad), math.sin(heading_rad), math.cos(pitch_rad), math.sin(pitch_rad)
    pose = np.eye(4)
    pose[:3, :3] = (sin_h, -sin_p * cos_h, cos_p * cos_h), (-cos_h, -sin_p * sin_h, cos_p * sin_h), (0, -cos_p, -sin_p)
    pose[:3, 3] = eye
    if roll_deg:
        cos_r, sin_r = math.cos(math.radians(roll_deg)), math.sin(math.radians(roll_deg))
        pose[:3, :2] = pose[:3, :2] @ np.array([[cos_r, -sin_r], [sin_r, cos_r]])
    return View(pose, hfov_deg)


def look_at(eye: ArrayLike, target: ArrayLike, hfov_deg: float, roll_deg: float = 0.0) -> View:
    """The upright view from `eye` that has `target` at its centre."""
    x, y, z = np.subtract(target, eye)
    return aim(eye, math.atan2(y, x), math.atan2(-z, math.hypot(x, y)), hfov_deg, roll_deg)


def focal_length(hfov_deg: float, width_px: int) -> float:
    """The focal length in pixels of an image `width_px` wide that spans `hfov_deg` degrees."""
    return width_px / 2 / math.tan(math.radians(hfov_deg) / 2)


def transform(a_from_b: Array, points_b: Array) -> Array:
    """Points given in frame b, expressed in frame a.

    a_from_b: (4, 4) rotation and translation.
    points_b: (..., 3).
    Returns (..., 3).
    """
    return points_b @ a_from_b[:3, :3].T + a_from_b[:3, 3]


def pinhole(points: Array, focal_px: float, size: Size) -> Array:
    """Where points in the camera's frame (x right, y down, z ahead) land in the image.

    points: (..., 3) in metres, with z > 0.
    size: (width, height) in pixels. The optical axis meets the image at its centre, (width / 2, height / 2).
    Returns (..., 2): u to the right and v down, in pixels.
    """
    return focal_px * points[..., :2] / points[..., 2:] + np.array(size) / 2


def project(points: ArrayLike, view: View, size: Size) -> Array:
    """World points (..., 3) to pixels (..., 2). The top left pixel's centre is (0.5, 0.5)."""
    return pinhole(transform(view.camera_from_world, np.asarray(points)), focal_length(view.hfov_deg, size[0]), size)


def unproject(depth: Array, view: View) -> Array:
    """The world point (height, width, 3) that each pixel of a depth image shows."""
    height, width = depth.shape
    rays = (_pixel_centres(height, width) - (width / 2, height / 2)) / focal_length(view.hfov_deg, width)
    return transform(view.world_from_camera, np.dstack([rays, np.ones_like(depth)]) * depth[..., None])


def true_flow(depth: Array, view: View, previous: View) -> Array:
    """How far what each pixel shows has moved in the image since the `previous` view, in a still scene.

    Returns (2, height, width), as fractions of the image's width and height; 0 where it was out of view.
    """
    height, width = depth.shape
    half_span = np.array([width, height]) / 2 / focal_length(view.hfov_deg, width)
    return flow_between(depth[None], (previous.camera_from_world @ view.world_from_camera)[None], half_span[None])[0]


def flow_between(depth: Array, previous_from_camera: Array, half_span: Array) -> Array:
    """`true_flow` for a batch: depth (n, height, width) and motions (n, 4, 4) give (n, 2, height, width).

    half_span: (n, 2) tangents of half the horizontal and vertical fields of view.
    """
    count, height, width = depth.shape
    now = (2 * _pixel_centres(height, width) / (width, height) - 1).reshape(-1, 2).T  # from -1 to 1
    z = depth.reshape(count, 1, -1)
    points = previous_from_camera @ np.concatenate([now * half_span[..., None] * z, z, np.ones_like(z)], axis=1)
    before = points[:, :2] / np.maximum(points[:, 2:3], 1e-6) / half_span[..., None]
    seen = (np.abs(before) < 1).all(axis=1, keepdims=True)
    return (seen * (now - before) / 2).reshape(count, 2, height, width)


def _pixel_centres(height: int, width: int) -> Array:
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))) + 0.5
