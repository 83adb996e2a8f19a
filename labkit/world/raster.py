"""Which triangle does each pixel show? Numba kernels that release the GIL, so threads draw frames side by side.

A pixel's ray is d = (x, y, 1). It passes through the triangle (a, b, c), in camera space, when it is on the inner
side of the three planes through the camera and an edge: d . (a x b), d . (b x c) and d . (c x a) all have the sign
of a . (b x c). Their sum over that triple product is 1 / depth. This holds for triangles that reach behind the
camera too, so nothing needs clipping.
"""

import math

import numpy as np
from numba import njit

from labkit.core.arrays import Array, Vector

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
NEAR_M, FAR_M = 1e-3, 50.0


@kernel
def row(table: Array, index: int) -> Vector:
    return table[index, 0], table[index, 1], table[index, 2]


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
def narrow(left: float, right: float, slope: float, offset: float) -> tuple[float, float]:
    """The part of the span from `left` to `right` where slope * x + offset <= 0."""
    if slope > 0:
        return left, min(right, -offset / slope + 1e-7)  # the slack leaves no crack between neighbours
    if slope < 0:
        return max(left, -offset / slope - 1e-7), right
    return (left, right) if offset <= 0 else (1.0, 0.0)


@kernel
def rasterise(
    points: Array, faces: Array, focal_px: float, width: int, height: int, layers: int
) -> tuple[Array, Array]:
    """1 / depth and the nearest face (-1 for none) at each sample, both (layers, height, width).

    points: from `to_camera`.
    layers: 1 samples the pixels' centres; 2 adds their top left corners, for anti-aliasing.
    """
    nearness = np.zeros((layers, height, width), np.float32)
    shown = np.full((layers, height, width), -1, np.int32)
    step, half_w, half_h = 1 / focal_px, width / 2 / focal_px, height / 2 / focal_px
    for face in range(len(faces)):
        i, j, k = faces[face, 0], faces[face, 1], faces[face, 2]
        a, b, c = row(points, i), row(points, j), row(points, k)
        if max(a[2], b[2], c[2]) <= NEAR_M:
            continue
        x0, x1, y0, y1 = -half_w, half_w, -half_h, half_h
        if min(a[2], b[2], c[2]) > NEAR_M:  # otherwise the triangle may reach any part of the image
            x0, x1 = min(points[i, 3], points[j, 3], points[k, 3]), max(points[i, 3], points[j, 3], points[k, 3])
            y0, y1 = min(points[i, 4], points[j, 4], points[k, 4]), max(points[i, 4], points[j, 4], points[k, 4])
            if x1 < -half_w or x0 > half_w or y1 < -half_h or y0 > half_h:
                continue
        ab = cross(a, b)
        volume = dot(ab, c)
        if volume >= -1e-15:  # it faces away
            continue
        for layer in range(layers):
            u0, v0 = width / 2 - 0.5 * (1 - layer), height / 2 - 0.5 * (1 - layer)
            first, last = max(0, math.ceil(x0 * focal_px + u0)), min(width - 1, math.floor(x1 * focal_px + u0))
            top, bottom = max(0, math.ceil(y0 * focal_px + v0)), min(height - 1, math.floor(y1 * focal_px + v0))
            if first > last or top > bottom:
                continue
            bc, ca = cross(b, c), cross(c, a)
            gx, gy, gz = (ab[0] + bc[0] + ca[0]), (ab[1] + bc[1] + ca[1]), (ab[2] + bc[2] + ca[2])
            slope = np.float32(gx * step / volume)
            for v in range(top, bottom + 1):
                y = (v - v0) * step
                left, right = narrow((first - u0 - 0.5) * step, (last - u0 + 0.5) * step, ab[0], ab[1] * y + ab[2])
                left, right = narrow(left, right, bc[0], bc[1] * y + bc[2])
                left, right = narrow(left, right, ca[0], ca[1] * y + ca[2])
                if left > right:
                    continue
                start, stop = math.ceil(left * focal_px + u0), math.floor(right * focal_px + u0) + 1
                value = np.float32((gx * (start - u0) * step + gy * y + gz) / volume)
                for n in range(stop - start):
                    u = np.uint32(start + n)  # unsigned, so Numba does not test for a negative index
                    here = value + slope * np.float32(n)
                    if here > nearness[layer, v, u]:
                        nearness[layer, v, u], shown[layer, v, u] = here, face
    return nearness, shown


@kernel
def depth_and_ids(nearness: Array, shown: Array, face_body: Array) -> tuple[Array, Array]:
    """One layer from `rasterise` as depth in metres and body ids."""
    depth, ids = np.empty(shown.shape, np.float32), np.empty(shown.shape, np.int32)
    for v in range(shown.shape[0]):
        for u in range(shown.shape[1]):
            face = shown[v, u]
            depth[v, u], ids[v, u] = (1 / nearness[v, u], face_body[np.uint32(face)]) if face >= 0 else (FAR_M, -1)
    return depth, ids
