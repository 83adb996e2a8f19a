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
f32: Any = np.float32  # Numba widens plain numbers to 64 bits, which would halve a vector's length
i32: Any = np.int32
LANES = 16  # samples that the processor can work on at once
BAND = 16  # rows of a triangle that are drawn with one left and right limit
NEAR_M, FAR_M = 1e-3, 50.0
SLACK = 3e-7  # edges move out by this share of a band's size, so that rounding leaves no crack between neighbours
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
def inner_span(plane: Vector, x0: float, x1: float, y0: float, y1: float) -> tuple[float, float]:
    """x0 to x1, less what lies outside an edge all the way from y0 to y1."""
    limit = (min(plane[1] * y0, plane[1] * y1) + plane[2]) * (-1 / (plane[0] + 1e-100))
    return max(x0, limit if plane[0] < 0 else x0), min(x1, x1 if plane[0] < 0 else limit)


@kernel
def from_ray(plane: Vector, x: float, y: float, step: float, slack_px: float) -> Vector:
    """d . plane in single precision: its change a pixel right and a pixel down, and its value on the ray (x, y, 1)."""
    right, down = plane[0] * step, plane[1] * step
    return f32(right), f32(down), f32(dot(plane, (x, y, 1.0)) - slack_px * (abs(right) + abs(down)))


@inlined
def fill(nearness: Array, shown: Array, face: int, start: int, count: int, u0: float, v: float, planes: Any) -> None:
    """Test a row of samples against three edges and the depth so far. An empty `shown` keeps the depth alone."""
    (e, f, g, depth), named = planes, len(shown) > 0
    for n in range(whole_vectors(count)):
        at, pixel = index(start + n), (u0 + f32(i32(n)), v, f32(1))
        inside = (max(dot(e, pixel), dot(f, pixel), dot(g, pixel)) <= 0) & (i32(n) < i32(count))
        here = dot(depth, pixel) if inside else f32(0)
        if named:
            shown[at] = i32(face) if here > nearness[at] else shown[at]
        nearness[at] = max(here, nearness[at])


@inlined
def draw_faces(
    points: Array, faces: Array, focal_px: float, width: int, height: int, layers: int, nearness: Array, shown: Array
) -> None:
    """Draw into flat (layers, height, width) buffers. Planes are found in double precision, and tested in single."""
    step, u0, v0, corner = 1 / focal_px, width / 2 - 0.5, height / 2 - 0.5, 0.5 * (layers - 1)
    for face in worth_drawing(points, faces, width / 2 * step, height / 2 * step):
        i, j, k = corners_of(faces, face)
        a, b, c = row(points, i), row(points, j), row(points, k)
        x0, x1, y0, y1 = -width * step, width * step, -height * step, height * step
        if min(a[2], b[2], c[2]) > NEAR_M:  # otherwise the triangle may reach any part of the image
            x0, x1 = min(points[i, 3], points[j, 3], points[k, 3]), max(points[i, 3], points[j, 3], points[k, 3])
            y0, y1 = min(points[i, 4], points[j, 4], points[k, 4]), max(points[i, 4], points[j, 4], points[k, 4])
        first, last = max(0, math.ceil(x0 * focal_px + u0)), min(width - 1, math.floor(x1 * focal_px + u0 + corner))
        top, bottom = max(0, math.ceil(y0 * focal_px + v0)), min(height - 1, math.floor(y1 * focal_px + v0 + corner))
        if (first > last) | (top > bottom):
            continue
        ab, bc, ca = cross(a, b), cross(b, c), cross(c, a)
        scale = 1 / dot(ab, c)
        depth = (ab[0] + bc[0] + ca[0]) * scale, (ab[1] + bc[1] + ca[1]) * scale, (ab[2] + bc[2] + ca[2]) * scale
        for band in range(top, bottom + 1, BAND):
            left, right, rows, y = first, last, min(BAND, bottom + 1 - band), (band - v0) * step
            if last - first >= LANES:  # a wide triangle fills little of its box
                xa, xb = x0, x1
                for plane in (ab, bc, ca):
                    xa, xb = inner_span(plane, xa, xb, y - step, y + rows * step)
                left, right = max(first, math.floor(xa * focal_px + u0)), min(last, math.ceil(xb * focal_px + u0))
                if (xa > xb) | (left > right):
                    continue
            x, slack_px = (left - u0) * step, SLACK * (right - left + BAND)
            e, f = from_ray(ab, x, y, step, slack_px), from_ray(bc, x, y, step, slack_px)
            planes = e, f, from_ray(ca, x, y, step, slack_px), from_ray(depth, x, y, step, 0.0)
            for v in range(rows):
                for layer in range(layers):
                    start, back = (layer * height + band + v) * width + left, f32(-0.5 * layer)
                    fill(nearness, shown, face, start, right + 1 - left, back, back + f32(v), planes)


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
