"""Which triangle does each pixel show? Numba kernels that release the GIL, so threads draw frames side by side.

A pixel's ray is d = (x, y, 1). It passes through the triangle (a, b, c), in camera space, when it is on the inner
side of the three planes through the camera and an edge: d . (a x b), d . (b x c) and d . (c x a) all have the sign
of a . (b x c). Their sum over that triple product is 1 / depth. This holds for triangles that reach behind the
camera too, so nothing needs clipping.
"""

import math
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

from labkit.core.arrays import Array, Vector

inlined: Callable[..., Callable[..., Any]] = njit(inline="always", fastmath=True, error_model="numpy")
index = np.uint64  # unsigned, so that Numba does not test for a negative index
f32: Any = np.float32  # Numba widens plain numbers to 64 bits, which would halve a vector's length
i32: Any = np.int32
LANES = 16  # samples that the processor can work on at once
MAX_SIDE_PX = 4096
BATCH = 256  # runs are filled this many at a time: one long loop is faster than many short ones
MOST_RUNS = BATCH + 2 * MAX_SIDE_PX + LANES
NEAR_M, FAR_M = 1e-3, 50.0
SLACK_PX = 1e-6  # so that rounding leaves no crack between neighbours


@cache
def _kernel_code(folder: Path) -> bytes:
    """The text of every file in a folder that holds kernels."""
    return b"".join(text for path in sorted(folder.glob("*.py")) if b"@kernel" in (text := path.read_bytes()))


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function on first use, and keep the machine code on disk."""
    # Numba notices changes to a kernel's own file only. The cache is filed by name, so name all that it may call.
    folders = Path(__file__).parent, Path(function.__code__.co_filename).parent
    function.__qualname__ += f"_{zlib.crc32(b''.join(map(_kernel_code, folders))):x}"
    return njit(function, cache=True, nogil=True, fastmath=True, error_model="numpy")


@kernel
def row(table: Array, i: int) -> Vector:
    return table[i, 0], table[i, 1], table[i, 2]


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def turn(pose: Array, v: Vector) -> Vector:
    return dot(row(pose, 0), v), dot(row(pose, 1), v), dot(row(pose, 2), v)


@kernel
def move(pose: Array, point: Vector) -> Vector:
    x, y, z = turn(pose, point)
    return x + pose[0, 3], y + pose[1, 3], z + pose[2, 3]


@kernel
def pose_vertices(vertices: Array, vertex_body: Array, poses: Array) -> Array:
    out = np.empty_like(vertices)
    for i in range(len(vertices)):
        out[i, 0], out[i, 1], out[i, 2] = move(poses[vertex_body[i]], row(vertices, i))
    return out


@kernel
def to_camera(vertices: Array, camera_from_world: Array) -> Array:
    """(vertices, 5): x, y and z in the camera's frame, then x / z and y / z."""
    out = np.empty((len(vertices), 5))
    for i in range(len(vertices)):
        x, y, z = move(camera_from_world, row(vertices, i))
        scale = 1 / max(z, NEAR_M)
        out[i, 0], out[i, 1], out[i, 2], out[i, 3], out[i, 4] = x, y, z, x * scale, y * scale
    return out


@kernel
def whole_vectors(count: int) -> int:
    """`count` rounded up to the processor's vector length, which spares a loop its slow last steps."""
    return (count + LANES - 1) // LANES * LANES


@kernel
def corners_of(faces: Array, face: int) -> tuple[Any, Any, Any]:
    return index(faces[index(face), 0]), index(faces[index(face), 1]), index(faces[index(face), 2])


@kernel
def worth_drawing(points: Array, faces: Array, half_w: float, half_h: float) -> Array:
    """The faces that may be in view and are turned to the camera. No `if`: the processor would guess many wrong."""
    beyond = np.empty(len(points), i32)  # a bit for each side of the view
    for n in range(len(points)):
        x, y, z = row(points, n)
        across, down = (x < -half_w * z) | (x > half_w * z) << 1, (y < -half_h * z) | (y > half_h * z) << 1
        beyond[n] = across | down << 2 | (z <= NEAR_M) << 4
    kept, in_view, count = np.empty(len(faces), i32), 0, 0
    for face in range(len(faces)):
        i, j, k = corners_of(faces, face)
        kept[index(in_view)] = face
        in_view += beyond[i] & beyond[j] & beyond[k] == 0
    for n in range(in_view):
        i, j, k = corners_of(faces, kept[n])
        kept[index(count)] = kept[n]
        count += dot(cross(row(points, i), row(points, j)), row(points, k)) < -1e-13
    return kept[:count]


@kernel
def bounds(plane: Vector, focal_px: float) -> tuple[float, float, float]:
    """An edge's plane as limits on each row: slope * y + left <= x <= slope * y + right, in pixels from the axis."""
    scale = -1 / (plane[0] if abs(plane[0]) > 1e-14 else math.copysign(1e-14, plane[1]))
    slope, offset = plane[1] * scale, plane[2] * scale * focal_px
    return slope, -1e30 if scale < 0 else offset - SLACK_PX, offset + SLACK_PX if scale < 0 else 1e30


@inlined
def fill(nearness: Array, shown: Array, runs: Array, ramps: Array, count: int) -> None:
    """The depth test along runs of samples. With an empty `shown`, only the depth is kept.

    runs: each one's start, length and face. ramps: its first 1 / depth, and the change from sample to sample.
    """
    named = len(shown) > 0
    for run in range(count):
        start, length, face, value, slope = runs[0, run], runs[1, run], runs[2, run], ramps[0, run], ramps[1, run]
        if np.uint32(start) + index(max(length, 0)) > index(len(nearness) - LANES):
            continue  # only a pose that is not finite gives such a run
        for n in range(whole_vectors(max(length, 1))):
            at, here = index(start + n), value + slope * f32(i32(n))
            nearer = (here > nearness[at]) & (i32(n) < length)
            if named:
                shown[at] = face if nearer else shown[at]
            nearness[at] = here if nearer else nearness[at]


@inlined
def draw_faces(
    points: Array, faces: Array, focal_px: float, width: int, height: int, layers: int, nearness: Array, shown: Array
) -> None:
    """Cut each face into a run for every line of samples, and fill them. Lines of corners and centres alternate."""
    step, u0, v0, extra = 1 / focal_px, width / 2 - 0.5, height / 2 - 0.5, layers - 1
    runs, ramps, count = np.empty((3, MOST_RUNS), i32), np.empty((2, MOST_RUNS), f32), 0
    for face in worth_drawing(points, faces, width / 2 * step, height / 2 * step):
        i, j, k = corners_of(faces, face)
        a, b, c = row(points, i), row(points, j), row(points, k)
        x0, x1, y0, y1 = -width * step, width * step, -height * step, height * step
        if min(a[2], b[2], c[2]) > NEAR_M:  # otherwise the triangle may reach any part of the image
            x0, x1 = min(points[i, 3], points[j, 3], points[k, 3]), max(points[i, 3], points[j, 3], points[k, 3])
            y0, y1 = min(points[i, 4], points[j, 4], points[k, 4]), max(points[i, 4], points[j, 4], points[k, 4])
        first, last = max(0.0, np.ceil(x0 * focal_px + u0)), min(width - 1.0, np.floor(x1 * focal_px + u0 + extra / 2))
        top = max(0, math.ceil((y0 * focal_px + v0) * layers + extra))
        bottom = min(layers * height - 1, math.floor((y1 * focal_px + v0) * layers + extra))
        if (first > last) | (top > bottom):
            continue
        ab, bc, ca = cross(a, b), cross(b, c), cross(c, a)
        scale, (gx, gy, gz) = 1 / dot(ab, c), (ab[0] + bc[0] + ca[0], ab[1] + bc[1] + ca[1], ab[2] + bc[2] + ca[2])
        gx, gy, gz = gx * step * scale, gy * step * scale, gz * scale
        e, f, g = bounds(ab, focal_px), bounds(bc, focal_px), bounds(ca, focal_px)
        for n in range((bottom - top) // 8 * 8 + 8):  # whole vectors of double precision
            run, line = index(count + n), i32(top + n)
            u, y = u0 + 0.5 if i32(~line & extra) else u0, (np.float64(line) - extra) / layers - v0
            left = np.ceil(min(max(first, u + max(e[0] * y + e[1], f[0] * y + f[1], g[0] * y + g[1])), width))
            right = np.floor(max(min(last, u + min(e[0] * y + e[2], f[0] * y + f[2], g[0] * y + g[2])), -1.0))
            runs[0, run] = i32(left) + i32((~line & extra) * height + (line >> extra)) * i32(width)
            runs[1, run], runs[2, run] = i32(right + 1 - left), face
            ramps[0, run], ramps[1, run] = gx * (left - u) + gy * y + gz, gx
        count += bottom + 1 - top
        if count > BATCH:
            fill(nearness, shown, runs, ramps, count)
            count = 0
    fill(nearness, shown, runs, ramps, count)


@kernel
def rasterise(
    points: Array, faces: Array, focal_px: float, width: int, height: int, layers: int
) -> tuple[Array, Array]:
    """1 / depth and the nearest face (-1 for none) at each sample, both (layers, height, width).

    points: from `to_camera`.
    layers: 1 samples the pixels' centres; 2 adds their top left corners, for anti-aliasing.
    """
    nearness = np.zeros(layers * height * width + LANES, f32)  # a row may spill over by less than a vector
    shown = np.full(len(nearness), -1, i32)
    draw_faces(points, faces, focal_px, width, height, layers, nearness, shown)
    return nearness[:-LANES].reshape(layers, height, width), shown[:-LANES].reshape(layers, height, width)


@kernel
def nearness_map(vertices: Array, faces: Array, camera_from_world: Array, focal_px: float, side: int) -> Array:
    """1 / depth in a square view."""
    nearness = np.zeros(side * side + LANES, f32)
    draw_faces(to_camera(vertices, camera_from_world), faces, focal_px, side, side, 1, nearness, np.empty(0, i32))
    return nearness[:-LANES].reshape(side, side)


@kernel
def depth_and_ids(nearness: Array, shown: Array, face_body: Array) -> tuple[Array, Array]:
    """One layer from `rasterise` as depth in metres and body ids."""
    depth, ids = np.empty(shown.shape, f32), np.empty(shown.shape, i32)
    for v in range(shown.shape[0]):
        for u in range(shown.shape[1]):
            depth[v, u] = f32(1) / nearness[v, u] if shown[v, u] >= 0 else f32(FAR_M)
        for u in range(shown.shape[1]):
            ids[v, u] = face_body[index(shown[v, u])] if shown[v, u] >= 0 else -1
    return depth, ids
