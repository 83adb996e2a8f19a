"""What colour is each sample? One texture look-up, one lamp and one shadow test for the triangle that it shows.

Samples go through the steps a block at a time. Each step is a short loop in single precision with no branches,
which the compiler turns into vector instructions: that is twice as fast as one loop that does it all.
"""

from typing import Any

import numpy as np

from labkit.core.arrays import Array, Vector
from labkit.world.raster import dot, index, inlined, kernel, row, whole_vectors
from labkit.world.textures import LEVELS, TEXTURE_PX

f32: Any = np.float32  # Numba widens plain numbers to 64 bits, which would halve a vector's length
i32: Any = np.int32
ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)
SHADOW_PX, BLOCK = 256, 128

# Along a sample's ray d = (x, y, 1), anything that is linear on a triangle equals (d . g) * depth for some vector g.
# `shading.prepare` finds those vectors once for each visible triangle. These are their rows, and the material's.
DEPTH, NORMAL, TEXEL, COLOUR, SECOND, EXTRAS, ROWS = 0, 1, 4, 6, 7, 8, 9
# The rows of a block of samples.
X, Y, Z, NX, NY, NZ, U, V, RED, GREEN, BLUE, TINT = range(12)  # TINT is three rows
TEXTURE, GLOSS, FOOTPRINT, DIFFUSE, SHINE, LIT, LAMP_NEAR, FIELDS = range(14, 22)


@inlined
def spread(b: Array, first: int, count: int, table: Array, face: int, x0: float, y: float, step: float) -> None:
    """Put a run of samples that show one face into the block. Z to V are not yet multiplied by depth."""
    t = table[face]
    slopes = t[0, 0], t[1, 0], t[2, 0], t[3, 0], t[4, 0], t[5, 0]
    starts = at(t, 0, y), at(t, 1, y), at(t, 2, y), at(t, 3, y), at(t, 4, y), at(t, 5, y)
    colour, second, extras = row(t, COLOUR), row(t, SECOND), row(t, EXTRAS)
    for k in range(whole_vectors(count)):
        n, x = index(first + k), x0 + step * f32(i32(k))
        b[X, n], b[Y, n] = x, y
        for field in range(6):
            b[Z + field, n] = slopes[field] * x + starts[field]
        for axis in range(3):
            b[RED + axis, n], b[TINT + axis, n], b[TEXTURE + axis, n] = colour[axis], second[axis], extras[axis]


@kernel
def at(t: Array, which: int, y: float) -> float:
    return t[which, 1] * y + t[which, 2]


@inlined
def look_up(image: Array, spots: Array, found: Array) -> None:
    for corner in range(4):
        for n in range(BLOCK):
            found[corner, n] = image[np.uint32(spots[corner, n])]


@kernel
def between(a: float, b: float, c: float, d: float, across: float, down: float) -> float:
    upper = a + (b - a) * across
    return upper + (c + (d - c) * across - upper) * down


@inlined
def paint(b: Array, spots: Array, texels: Array, bank: Array, step: float) -> None:
    """Each sample's unlit colour, from the halved copy of its texture whose texels are about a pixel in size."""
    for n in range(BLOCK):
        b[Z, n] = z = ONE / b[Z, n]
        footprint = b[FOOTPRINT, n] * z * z * z * step * step
        level = 0
        for k in range(LEVELS - 1):
            level += footprint > f32(2 * 4**k)
        size = i32(TEXTURE_PX >> level)
        u, v = b[U, n] * z * f32(size) - HALF, b[V, n] * z * f32(size) - HALF
        b[U, n], b[V, n] = u - np.floor(u), v - np.floor(v)
        top = (2 * i32(b[TEXTURE, n]) + 2) * TEXTURE_PX - 2 * size
        for corner in range(4):
            i, j = i32(np.floor(v)) + corner // 2 & size - 1, i32(np.floor(u)) + corner % 2 & size - 1
            spots[corner, n] = (top + i) * TEXTURE_PX + j
    look_up(bank, spots, texels)
    for axis in range(3):
        for n in range(BLOCK):
            p, q = f32(i32(texels[0, n] >> 8 * axis & 255)), f32(i32(texels[1, n] >> 8 * axis & 255))
            r, s = f32(i32(texels[2, n] >> 8 * axis & 255)), f32(i32(texels[3, n] >> 8 * axis & 255))
            b[RED + axis, n] += b[TINT + axis, n] * between(p, q, r, s, b[U, n], b[V, n])


@inlined
def meet_lamp(b: Array, lamp: Vector, axes: tuple[Vector, Vector, Vector], reach_m: float, focal_px: float) -> None:
    """Each sample's light if nothing shades it, and its place in the shadow map."""
    for n in range(BLOCK):
        ray, z = (b[X, n], b[Y, n], ONE), b[Z, n]
        normal = b[NX, n], b[NY, n], b[NZ, n] = b[NX, n] * z, b[NY, n] * z, b[NZ, n] * z
        to_lamp = (lamp[0] - ray[0] * z, lamp[1] - ray[1] * z, lamp[2] - z)
        range_m = np.sqrt(dot(to_lamp, to_lamp))
        facing = max(dot(normal, to_lamp) / range_m, ZERO)
        b[DIFFUSE, n] = facing * TWO * reach_m / (reach_m + range_m)
        bounce = max(dot(ray, to_lamp) / range_m - TWO * facing * dot(ray, normal), ZERO)  # Phong's highlight
        shine = min(bounce * bounce / dot(ray, ray), ONE)
        b[SHINE, n] = b[GLOSS, n] * min(f32(8) * facing, ONE) * shine**8

        lift = f32(2.5) * range_m / focal_px  # off the surface, which must not shadow itself
        point = (normal[0] * lift - to_lamp[0], normal[1] * lift - to_lamp[1], normal[2] * lift - to_lamp[2])
        near = ONE / dot(axes[2], point)
        u, v = dot(axes[0], point) * near * focal_px, dot(axes[1], point) * near * focal_px
        edge = f32(SHADOW_PX / 2 - 0.51)
        inside = (near > ZERO) & (abs(u) < edge) & (abs(v) < edge)
        b[U, n], b[V, n] = (u + edge if inside else ZERO), (v + edge if inside else ZERO)
        b[LAMP_NEAR, n] = near if inside else f32(1e9)


@inlined
def find_shadows(b: Array, spots: Array, nearest: Array, shadow_map: Array) -> None:
    """How much of the lamp reaches each sample: four depth tests, blended."""
    for n in range(BLOCK):
        i, j = i32(b[V, n]), i32(b[U, n])
        b[V, n], b[U, n] = b[V, n] - f32(i), b[U, n] - f32(j)
        for corner in range(4):
            spots[corner, n] = (i + corner // 2) * SHADOW_PX + j + corner % 2 & SHADOW_PX**2 - 1
    look_up(shadow_map, spots, nearest)
    for n in range(BLOCK):
        p, q = f32(nearest[0, n] < b[LAMP_NEAR, n]), f32(nearest[1, n] < b[LAMP_NEAR, n])
        r, s = f32(nearest[2, n] < b[LAMP_NEAR, n]), f32(nearest[3, n] < b[LAMP_NEAR, n])
        b[LIT, n] = between(p, q, r, s, b[U, n], b[V, n])


@inlined
def channel(colour: float, ambient: float, direct: float, diffuse: float, shine: float) -> int:
    return i32(f32(255) * min(max(colour * (ambient + direct * diffuse) + direct * shine, ZERO), ONE) + HALF)


@inlined
def add_light(b: Array, up: Vector, direct: Vector, ambient: Vector, colours: Array) -> None:
    for n in range(BLOCK):
        # Ambient light leans a little, so that shapes show in the shade too.
        sky = ONE + f32(0.15) * dot((b[NX, n], b[NY, n], b[NZ, n]), up) + f32(0.1) * b[NX, n]
        diffuse, shine = b[LIT, n] * b[DIFFUSE, n], b[LIT, n] * b[SHINE, n]
        red = channel(b[RED, n], sky * ambient[0], direct[0], diffuse, shine)
        green = channel(b[GREEN, n], sky * ambient[1], direct[1], diffuse, shine)
        colours[n] = red | green << 8 | channel(b[BLUE, n], sky * ambient[2], direct[2], diffuse, shine) << 16
