"""What colour is each pixel? One texture look-up, one lamp and one shadow test for the triangle that it shows."""

import math

import numpy as np
from numba import njit

from labkit.core.arrays import Array, Vector
from labkit.world.raster import cross, dot, kernel, row, turn
from labkit.world.textures import LEVELS, TEXTURE_PX

inlined = njit(inline="always", fastmath=True, error_model="numpy")

# Along a pixel's ray d = (x, y, 1), anything that is linear on a triangle equals (d . g) * depth for some vector g.
# `prepare` finds those vectors once for each visible triangle, and these are their rows.
DEPTH, NORMAL, TEXEL, COLOUR, SECOND, EXTRAS, ROWS = 0, 1, 4, 6, 7, 8, 9


@kernel
def unit(v: Vector) -> Vector:
    scale = 1 / math.sqrt(dot(v, v) + 1e-30)
    return v[0] * scale, v[1] * scale, v[2] * scale


@kernel
def prepare(
    shown: Array,
    points: Array,
    vertices: Array,
    faces: Array,
    normals: Array,
    face_body: Array,
    face_material: Array,
    materials: Array,
    camera_from_body: Array,
) -> tuple[Array, Array]:
    """(visible faces, ROWS, 3) shading constants, and each face's place among them."""
    slot = np.full(len(faces), -1, np.int32)
    count = 0
    for face in shown.ravel():
        if face >= 0 and slot[face] < 0:
            slot[face], count = count, count + 1
    table = np.empty((count, ROWS, 3))
    for face in range(len(faces)):
        if slot[face] < 0:
            continue
        out, material, pose = table[slot[face]], materials[face_material[face]], camera_from_body[face_body[face]]
        i, j, k = faces[face, 0], faces[face, 1], faces[face, 2]
        a, b, c = row(points, i), row(points, j), row(points, k)
        wa, wb, wc = cross(b, c), cross(c, a), cross(a, b)
        scale = 1 / dot(a, wa)
        na, nb = unit(turn(pose, row(normals[face], 0))), unit(turn(pose, row(normals[face], 1)))
        nc = unit(turn(pose, row(normals[face], 2)))
        # A texture is laid along the two axes of its body that the face spans most.
        nx, ny, nz = np.abs(normals[face, 0, 0]), np.abs(normals[face, 0, 1]), np.abs(normals[face, 0, 2])
        across, down = (0, 1) if nz >= max(nx, ny) else (1, 2) if nx >= ny else (0, 2)
        texels = TEXTURE_PX / material[7]
        for n in range(3):
            weights = (wa[n] * scale, wb[n] * scale, wc[n] * scale)
            out[DEPTH, n] = weights[0] + weights[1] + weights[2]
            for axis in range(3):
                out[NORMAL + axis, n] = dot(weights, (na[axis], nb[axis], nc[axis]))
            out[TEXEL, n] = texels * dot(weights, (vertices[i, across], vertices[j, across], vertices[k, across]))
            out[TEXEL + 1, n] = -texels * dot(weights, (vertices[i, down], vertices[j, down], vertices[k, down]))
            out[COLOUR, n], out[SECOND, n] = material[n], (material[3 + n] - material[n]) / 255
        plane_m = 1 / math.sqrt(dot(row(out, DEPTH), row(out, DEPTH)))  # from the camera to the face's plane
        out[EXTRAS, 0], out[EXTRAS, 1], out[EXTRAS, 2] = material[6], material[8], texels**2 / plane_m
    return table, slot


@inlined
def along(table: Array, face: int, which: int, x: float, y: float) -> float:
    return table[face, which, 0] * x + table[face, which, 1] * y + table[face, which, 2]


@inlined
def packed(colour: Vector) -> int:
    red, green, blue = min(max(colour[0], 0.0), 1.0), min(max(colour[1], 0.0), 1.0), min(max(colour[2], 0.0), 1.0)
    return int(255 * red + 0.5) | int(255 * green + 0.5) << 8 | int(255 * blue + 0.5) << 16


@inlined
def blend(first: int, second: int, weight: int) -> int:
    """Mix two packed colours (0xBBGGRR), all channels at once; `weight` runs from 0 to 256."""
    outer = ((first & 0xFF00FF) * (256 - weight) + (second & 0xFF00FF) * weight) >> 8
    inner = ((first & 0x00FF00) * (256 - weight) + (second & 0x00FF00) * weight) >> 8
    return (outer & 0xFF00FF) | (inner & 0x00FF00)


@inlined
def texel(bank: Array, texture: int, u: float, v: float, footprint: float) -> int:
    """A bilinear look-up, in the halved copy whose texels are about as large as the pixel's `footprint`."""
    level = 0
    while footprint > 2 and level < LEVELS - 1:
        footprint, level = footprint / 4, level + 1
    last, top = (TEXTURE_PX >> level) - 1, 2 * TEXTURE_PX - (2 * TEXTURE_PX >> level)
    x, y = (int(u * 256) >> level) - 128, (int(v * 256) >> level) - 128
    left, right = np.uint32((x >> 8) & last), np.uint32((x + 256 >> 8) & last)
    above, below = np.uint32(top + ((y >> 8) & last)), np.uint32(top + ((y + 256 >> 8) & last))
    upper = blend(bank[texture, above, left], bank[texture, above, right], x & 255)
    return blend(upper, blend(bank[texture, below, left], bank[texture, below, right], x & 255), y & 255)


@inlined
def lit_share(shadow_map: Array, focal_px: float, point: Vector) -> float:
    """How much of the lamp reaches a point in its frame: four depth tests, blended."""
    size, nearness = len(shadow_map), 1 / point[2]
    u, v = point[0] * nearness * focal_px + (size - 1) / 2, point[1] * nearness * focal_px + (size - 1) / 2
    if not (nearness > 0 and 0 <= u < size - 1 and 0 <= v < size - 1):
        return 1.0
    i, j = np.uint32(v), np.uint32(u)
    k, m = np.uint32(v + 1), np.uint32(u + 1)
    upper = (shadow_map[i, j] < nearness) * (m - u) + (shadow_map[i, m] < nearness) * (u - j)
    lower = (shadow_map[k, j] < nearness) * (m - u) + (shadow_map[k, m] < nearness) * (u - j)
    return upper * (k - v) + lower * (v - i)


@kernel
def shade(
    shown: Array,
    table: Array,
    slot: Array,
    bank: Array,
    focal_px: float,
    lighting: Array,
    lamp_from_camera: Array,
    shadow_map: Array,
    shadow_focal_px: float,
) -> Array:
    """The packed colour (0xBBGGRR) of each sample in `shown`.

    lighting: rows for the lamp's position and the up direction (in the camera's frame), the lamp's colour, the
        ambient colour, the background colour, and the lamp's distance from its target.
    """
    layers, height, width = shown.shape
    lamp, up, direct, ambient = row(lighting, 0), row(lighting, 1), row(lighting, 2), row(lighting, 3)
    step, reach_m, background = 1 / focal_px, lighting[5, 0], packed(row(lighting, 4))
    lamp_x, lamp_y, lamp_z = row(lamp_from_camera, 0), row(lamp_from_camera, 1), row(lamp_from_camera, 2)
    colours = np.empty(shown.shape, np.int32)
    for layer in range(layers):
        for v in range(height):
            above, y = max(v - 1, 0), (v + 0.5 * (1 - layer) - height / 2) * step
            for u in range(width):
                seen = shown[layer, v, u]
                if seen < 0:
                    colours[layer, v, u] = background
                    continue
                if layer == 1:  # a corner borrows the colour of a pixel beside it that shows the same face
                    i, j = (v, u) if shown[0, v, u] == seen else (above, max(u - 1, 0))
                    if shown[0, i, j] == seen:
                        colours[1, v, u] = colours[0, i, j]
                        continue
                face, x = np.uint32(slot[seen]), (u + 0.5 * (1 - layer) - width / 2) * step
                z = 1 / along(table, face, DEPTH, x, y)
                nx, ny = along(table, face, NORMAL, x, y), along(table, face, NORMAL + 1, x, y)
                normal = (nx * z, ny * z, along(table, face, NORMAL + 2, x, y) * z)

                red, green, blue = table[face, COLOUR, 0], table[face, COLOUR, 1], table[face, COLOUR, 2]
                if table[face, EXTRAS, 0] >= 0:
                    across, down = along(table, face, TEXEL, x, y) * z, along(table, face, TEXEL + 1, x, y) * z
                    footprint = table[face, EXTRAS, 2] * z**3 * step**2
                    mix = texel(bank, np.uint32(table[face, EXTRAS, 0]), across, down, footprint)
                    red += table[face, SECOND, 0] * (mix & 255)
                    green += table[face, SECOND, 1] * (mix >> 8 & 255)
                    blue += table[face, SECOND, 2] * (mix >> 16)

                to_lamp = (lamp[0] - x * z, lamp[1] - y * z, lamp[2] - z)
                range_m = math.sqrt(dot(to_lamp, to_lamp))
                facing, diffuse, shine = dot(normal, to_lamp) / range_m, 0.0, 0.0
                if facing > 0:
                    lift = 2.5 * range_m / shadow_focal_px  # off the surface, which must not shadow itself
                    p = (normal[0] * lift - to_lamp[0], normal[1] * lift - to_lamp[1], normal[2] * lift - to_lamp[2])
                    lit = lit_share(shadow_map, shadow_focal_px, (dot(lamp_x, p), dot(lamp_y, p), dot(lamp_z, p)))
                    diffuse = lit * facing * 2 * reach_m / (reach_m + range_m)
                    if table[face, EXTRAS, 1] > 0:  # Phong: does the ray bounce off towards the lamp?
                        ray = (x, y, 1.0)
                        bounce = dot(ray, to_lamp) / range_m - 2 * facing * dot(ray, normal)
                        shine = lit * table[face, EXTRAS, 1] * (min(max(bounce, 0.0) ** 2 / dot(ray, ray), 1.0)) ** 8
                sky = 1 + 0.15 * dot(normal, up) + 0.1 * normal[0]  # so that shapes show in the shade too
                colours[layer, v, u] = packed(
                    (
                        red * (ambient[0] * sky + direct[0] * diffuse) + direct[0] * shine,
                        green * (ambient[1] * sky + direct[1] * diffuse) + direct[1] * shine,
                        blue * (ambient[2] * sky + direct[2] * diffuse) + direct[2] * shine,
                    )
                )
    return colours


@kernel
def resolve(colours: Array) -> Array:
    """The (height, width, 3) uint8 image. With corner samples, a pixel is half its centre and half its corners."""
    layers, height, width = colours.shape
    image = np.empty((height, width, 3), np.uint8)
    for v in range(height):
        below = min(v + 1, height - 1)
        for u in range(width):
            colour = colours[0, v, u]
            if layers == 2:
                right = np.uint32(min(u + 1, width - 1))
                upper = blend(colours[1, v, u], colours[1, v, right], 128)
                lower = blend(colours[1, below, u], colours[1, below, right], 128)
                colour = blend(colour, blend(upper, lower, 128), 128)
            image[v, u, 0], image[v, u, 1], image[v, u, 2] = colour & 255, colour >> 8 & 255, colour >> 16
    return image
