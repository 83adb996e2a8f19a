"""Which triangle does each pixel show? Numba kernels that release the GIL, so threads draw frames side by side.

A pixel's ray is d = (x, y, 1). It passes through the triangle (a, b, c), in camera space, when it is on the inner
side of the three planes through the camera and an edge: d . (a x b), d . (b x c) and d . (c x a) all have the sign
of a . (b x c). Their sum over that triple product is 1 / depth. This holds for triangles that reach behind the
camera too, so nothing needs clipping.
"""

import math
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

from labkit.core.arrays import Array, Vector

inlined: Callable[..., Callable[..., Any]] = njit(inline="always", fastmath=True, error_model="numpy")
index = np.uint64  # unsigned, so that Numba does not test for a negative index
LANES = 8
NEAR_M, FAR_M = 1e-3, 50.0
SLACK_PX = 1e-6  # so that rounding leaves no crack between neighbours
_SHARED = [Path(__file__).with_name(name) for name in ("raster.py", "samples.py", "shading.py")]
_SHARED_CODE = zlib.crc32(b"".join(path.read_bytes() for path in _SHARED))


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function on first use, and keep the machine code on disk."""
    # Numba notices changes to a kernel's own file only. The cache is filed by name, so name the shared code too.
    function.__qualname__ += f"_{_SHARED_CODE:x}"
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
def corner_normals(flat: Array, faces: Array, smooth: Array, vertices: int, crease: float) -> Array:
    """At each corner of a smooth face, the mean normal of the faces there that are not across a crease."""
    corners = np.argsort(faces.ravel())  # grouped by vertex
    starts = np.searchsorted(faces.ravel()[corners], np.arange(vertices + 1))
    out = np.zeros((len(faces), 3, 3))
    for face in range(len(faces)):
        for k in range(3):
            x = y = z = 0.0
            for other in corners[starts[faces[face, k]] : starts[faces[face, k] + 1]]:
                normal = row(flat, other // 3)
                if other // 3 == face or (smooth[face] and dot(normal, row(flat, face)) > crease):
                    x, y, z = x + normal[0], y + normal[1], z + normal[2]
            scale = 1 / math.sqrt(x * x + y * y + z * z + 1e-20)
            out[face, k, 0], out[face, k, 1], out[face, k, 2] = x * scale, y * scale, z * scale
    return out


@kernel
def bounds(plane: Vector, focal_px: float) -> tuple[float, float, float]:
    """An edge's plane as limits on each row: slope * y + left <= x <= slope * y + right, in pixels from the axis."""
    scale = -1 / (plane[0] if abs(plane[0]) > 1e-14 else math.copysign(1e-14, plane[1]))
    slope, offset = plane[1] * scale, plane[2] * scale * focal_px
    return (slope, -1e30, offset + SLACK_PX) if scale < 0 else (slope, offset - SLACK_PX, 1e30)


@kernel
def whole_vectors(count: int) -> int:
    """`count` rounded up to the processor's vector length, which spares a loop its slow last steps."""
    return (count + LANES - 1) // LANES * LANES


@inlined
def fill(nearness: Array, shown: Array, start: int, count: int, value: float, slope: float, face: int) -> None:
    """The depth test along a run of pixels. With an empty `shown`, only the depth is kept."""
    named = len(shown) > 0
    for n in range(whole_vectors(count)):
        at, here = index(start + n), value + slope * np.float32(np.int32(n))
        nearer = (here > nearness[at]) & (np.int32(n) < np.int32(count))
        if named:
            shown[at] = np.int32(face) if nearer else shown[at]
        nearness[at] = here if nearer else nearness[at]


@kernel
def rasterise(
    points: Array, faces: Array, focal_px: float, width: int, height: int, layers: int
) -> tuple[Array, Array]:
    """1 / depth and the nearest face (-1 for none) at each sample, both (layers, height, width).

    points: from `to_camera`.
    layers: 1 samples the pixels' centres; 2 adds their top left corners, for anti-aliasing.
    """
    nearness = np.zeros(layers * height * width + LANES, np.float32)  # a run may spill over by less than a vector
    shown = np.full(len(nearness), -1, np.int32)
    draw_faces(points, faces, focal_px, width, height, layers, nearness, shown)
    return nearness[:-LANES].reshape(layers, height, width), shown[:-LANES].reshape(layers, height, width)


@inlined
def draw_faces(
    points: Array, faces: Array, focal_px: float, width: int, height: int, layers: int, nearness: Array, shown: Array
) -> None:
    step, half_w, half_h = 1 / focal_px, width / 2 / focal_px, height / 2 / focal_px
    for face in range(len(faces)):
        i, j, k = index(faces[face, 0]), index(faces[face, 1]), index(faces[face, 2])
        a, b, c = row(points, i), row(points, j), row(points, k)
        if max(a[2], b[2], c[2]) <= NEAR_M:
            continue
        x0, x1, y0, y1 = -2 * half_w, 2 * half_w, -2 * half_h, 2 * half_h
        if min(a[2], b[2], c[2]) > NEAR_M:  # otherwise the triangle may reach any part of the image
            x0, x1 = min(points[i, 3], points[j, 3], points[k, 3]), max(points[i, 3], points[j, 3], points[k, 3])
            y0, y1 = min(points[i, 4], points[j, 4], points[k, 4]), max(points[i, 4], points[j, 4], points[k, 4])
        ab = cross(a, b)
        volume = dot(ab, c)  # negative if it faces the camera
        if (x1 < -half_w) | (x0 > half_w) | (y1 < -half_h) | (y0 > half_h) | (volume >= -1e-15):
            continue
        for layer in range(layers):
            u0, v0 = width / 2 - 0.5 * (1 - layer), height / 2 - 0.5 * (1 - layer)
            first, last = max(0, math.ceil(x0 * focal_px + u0)), min(width - 1, math.floor(x1 * focal_px + u0))
            top, bottom = max(0, math.ceil(y0 * focal_px + v0)), min(height - 1, math.floor(y1 * focal_px + v0))
            if (first > last) | (top > bottom):
                continue
            bc, ca, scale = cross(b, c), cross(c, a), 1 / volume
            gx, gy, gz = (ab[0] + bc[0] + ca[0]), (ab[1] + bc[1] + ca[1]), (ab[2] + bc[2] + ca[2])
            slope = np.float32(gx * step * scale)
            e, f, g = bounds(ab, focal_px), bounds(bc, focal_px), bounds(ca, focal_px)
            for v in range(top, bottom + 1):
                y = v - v0
                left = max(first, u0 + max(e[0] * y + e[1], f[0] * y + f[1], g[0] * y + g[1]))
                right = min(last, u0 + min(e[0] * y + e[2], f[0] * y + f[2], g[0] * y + g[2]))
                start, stop = math.ceil(min(left, width)), math.floor(max(right, -1)) + 1
                value = np.float32(((gx * (start - u0) + gy * y) * step + gz) * scale)
                fill(nearness, shown, (layer * height + v) * width + start, stop - start, value, slope, face)


@kernel
def nearness_map(vertices: Array, faces: Array, camera_from_world: Array, focal_px: float, side: int) -> Array:
    """1 / depth in a square view."""
    nearness = np.zeros(side * side + LANES, np.float32)
    draw_faces(to_camera(vertices, camera_from_world), faces, focal_px, side, side, 1, nearness, np.empty(0, np.int32))
    return nearness[:-LANES].reshape(side, side)


@kernel
def depth_and_ids(nearness: Array, shown: Array, face_body: Array) -> tuple[Array, Array]:
    """One layer from `rasterise` as depth in metres and body ids."""
    depth, ids = np.empty(shown.shape, np.float32), np.empty(shown.shape, np.int32)
    for v in range(shown.shape[0]):
        for u in range(shown.shape[1]):
            face = shown[v, u]
            depth[v, u], ids[v, u] = (1 / nearness[v, u], face_body[index(face)]) if face >= 0 else (FAR_M, -1)
    return depth, ids
