"""Make a real camera's picture like the training camera's: the same field of view, from the same place.

A pose is six numbers: x, y and z in metres, then heading, pitch and roll in radians, as `world.camera.aim` takes them.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from PIL import Image
from scipy.optimize import least_squares

from labkit.arm.layout import WORKCELL
from labkit.arm.looks import MIDDLE_M
from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.world.camera import View, aim, project

SQUARE_DEG, SQUARE_PX = 60.0, 256  # what the network was trained on
HFOV_RANGE_DEG = (50, 120)  # narrower misses the basket, and wider is a fisheye
# The corners of the square in which the cube may lie, clockwise from the top left as the camera sees them.
TAPE_M = np.array([(0.22, -0.2, 0), (0.22, 0.2, 0), (0.62, 0.2, 0), (0.62, -0.2, 0)])
NEAR_M, NEAR_DEG = 0.08, 2.5  # a camera this near the training camera's place and aim is well inside what was trained
MISFIT_PX = 3.0


def training_square(frame: Array, hfov_deg: float) -> Array:
    """The middle 60 by 60 degrees of a frame, as a 256 px square. What the camera does not cover is black.

    frame: uint8 (height, width, 3). hfov_deg: the angle that its width spans.
    """
    height, width = frame.shape[:2]
    side_px = square_side_px(width, hfov_deg, SQUARE_DEG)
    left, top = round((width - side_px) / 2), round((height - side_px) / 2)
    square = Image.fromarray(frame).crop((left, top, width - left, height - top))
    return np.array(square.resize((SQUARE_PX, SQUARE_PX), Image.Resampling.BILINEAR))


def square_side_px(width_px: int, hfov_deg: float, wanted_deg: float) -> float:
    """How many pixels, about the middle of a pinhole camera's image, span `wanted_deg` degrees.

    The whole width, `width_px`, spans `hfov_deg` degrees. The answer may be larger than the image. Do not round it.
    """
    focal_px = width_px / 2 / math.tan(math.radians(hfov_deg) / 2)
    return 2 * focal_px * math.tan(math.radians(wanted_deg) / 2)


def pose_towards(eye_m: Array, target_m: Array | tuple[float, ...] = MIDDLE_M) -> Array:
    """The pose of a level camera at `eye_m` that aims at a point."""
    x, y, z = np.subtract(target_m, eye_m)
    return np.array([*eye_m, math.atan2(y, x) % math.tau, math.atan2(-z, math.hypot(x, y)), 0.0])


@cache
def training_pose() -> Array:
    """The middle of the range of poses that training draws its camera from."""
    ranges = [WORKCELL.ranges[f"camera.{axis}_m"] for axis in "xyz"]
    pose = pose_towards(np.array([(each.low + each.high) / 2 for each in ranges]))
    pose.flags.writeable = False
    return pose


def view_of(pose: Array, hfov_deg: float = SQUARE_DEG) -> View:
    return aim(pose[:3], pose[3], pose[4], hfov_deg, math.degrees(pose[5]))


def reprojection_errors(pose: Array, points_m: Array, pixels: Array) -> Array:
    """Where a camera with this pose would see known points, minus where they were seen.

    pose: (6,). `view_of(pose)` is its `View`, and `project(points, view, (SQUARE_PX, SQUARE_PX))` gives pixels.
    points_m: (n, 3) in the world. pixels: (n, 2), u then v.
    Returns (2n,) signed errors in pixels: u and v of the first point, then of the second, and so on.
    """
    expected = project(points_m, view_of(pose), (SQUARE_PX, SQUARE_PX))
    return (expected - pixels).ravel()


def locate_camera(pixels: Array, errors: Callable[[Array, Array, Array], Array] = reprojection_errors) -> Array:
    """The pose from which the four corners of the taped square are seen at these pixels, (4, 2) in any order."""
    pixels = np.asarray(pixels, dtype=float)
    if pixels.shape != TAPE_M.shape[:1] + (2,) or not np.isfinite(pixels).all():
        raise LabError("The camera is located from four corners, each a pair of pixel coordinates.")
    across, down = (pixels - pixels.mean(axis=0)).T
    clockwise = pixels[np.argsort(np.arctan2(down, across))]
    fit = least_squares(errors, training_pose(), args=(TAPE_M, clockwise))
    if np.abs(fit.fun).max() > MISFIT_PX or np.linalg.norm(fit.x[:3] - training_pose()[:3]) > 1.5:
        raise LabError(
            "No camera near the table sees a 40 cm square so. Check the clicks, the tape and the field of view."
        )
    return fit.x


def camera_advice(pose: Array) -> list[str]:
    """What to do to a camera with this pose, in the words of someone who stands behind it. Empty if it is right."""
    shift_m = training_pose()[:3] - pose[:3]
    moves = zip(shift_m, (("towards the arm", "back"), ("left", "right"), ("down", "up")), strict=True)
    advice = [f"move it {100 * abs(m):.0f} cm {ways[int(m > 0)]}" for m, ways in moves if abs(m) > NEAR_M]
    # Where it stays, it should aim at the middle of the table from there.
    wanted = training_pose() if advice else pose_towards(pose[:3])
    ways_of = (("turn", "right", "left"), ("tilt", "up", "down"), ("roll", "anticlockwise", "clockwise"))
    for degrees, (verb, *ways) in zip(np.degrees(wanted[3:] - pose[3:]), ways_of, strict=True):
        if abs(degrees) > NEAR_DEG:
            advice.append(f"{verb} it {abs(degrees):.0f}° {ways[int(degrees > 0)]}")
    return advice
