"""What colour is each sample? One texture look-up, one lamp and one shadow test for the triangle that it shows.

Samples go through the steps a block at a time. Each step is a short loop in single precision with no branches,
which the compiler turns into vector instructions: that is twice as fast as one loop that does it all.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from labkit.core.arrays import Array, Vector
from labkit.world.raster import LANES, dot, f32, i32, index, inlined, kernel, whole_vectors
from labkit.world.textures import LEVELS, PACKED_SHAPE, TEXTURE_PX

ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)
SHADOW_PX, BLOCK = 256, 128
PACKED_ROWS, PACKED_COLUMNS = PACKED_SHAPE
LINE = 13  # a sample's place is line << LINE | column, where the lines count on through both layers

# Along a sample's ray d = (x, y, 1), anything that is linear on a triangle equals (d . g) * depth for some vector g.
# `shading.prepare` finds those vectors once for each visible triangle. These are their rows, and the material's.
DEPTH, NORMAL, TEXEL, COLOUR, SECOND, EXTRAS, ROWS = 0, 1, 4, 6, 7, 8, 9
# The rows of a block of samples.
X, Y, Z, NX, NY, NZ, U, V, RED, GREEN, BLUE, TINT = range(12)  # TINT is three rows
TEXTURE, GLOSS, FOOTPRINT, DIFFUSE, SHINE, LIT, LAMP_NEAR, PER_M, FIELDS = range(14, 23)


@inlined
def new_block() -> Array:
    """(FIELDS, BLOCK and a vector to spare). Rows begin at multiples of 64 bytes, as the processor's cache lines do."""
    flat = np.zeros(FIELDS * (BLOCK + LANES) + 16, f32)
    skip = -(np.int64(flat.ctypes.data) // 4) % 16
    return as_strided(flat[skip:], (FIELDS, BLOCK + LANES), (4 * (BLOCK + LANES), 4))


@inlined
def find_rays(b: Array, places: Array, first: int, targets: Array, width: int, height: int, step: float) -> None:
    """The rays of a block of samples. Lines past the image's height hold corners, half a pixel up and to the left."""
    for n in range(BLOCK):
        u, line = i32(places[index(first + n)] & 2**LINE - 1), i32(places[index(first + n)] >> LINE)
        back, targets[n] = HALF if line >= i32(height) else ZERO, line * i32(width) + u
        b[X, n] = (f32(u) + f32(0.5 - width / 2) - back) * step
        b[Y, n] = (f32(line) + f32(0.5 - height / 2) - back * f32(2 * height + 1)) * step


@inlined
def spread(b: Array, first: int, count: int, t: Array, face: int) -> None:
    """Put one face's constants into its stretch of the block. Z is 1 / depth, and NX to V are divided by depth."""
    f = index(face)
    g = at(t, f, 0), at(t, f, 1), at(t, f, 2), at(t, f, 3), at(t, f, 4), at(t, f, 5)
    colour, second, extras = at(t, f, COLOUR), at(t, f, SECOND), at(t, f, EXTRAS)
    for k in range(whole_vectors(count)):
        n = index(first + k)
        ray = b[X, n], b[Y, n], ONE
        for field in range(6):
            b[Z + field, n] = dot(g[field], ray)
        for axis in range(3):
            b[RED + axis, n], b[TINT + axis, n], b[TEXTURE + axis, n] = colour[axis], second[axis], extras[axis]


@kernel
def at(table: Array, face: int, which: int) -> Vector:
    return table[face, which, 0], table[face, which, 1], table[face, which, 2]


@inlined
def in_pairs(image: Array) -> Array:
    """An image of 32-bit pixels, seen so that reading pixel n brings pixel n + 1 along in the upper half."""
    return as_strided(image.ravel()[:2].view(np.int64), (image.size - 1,), (4,))


@inlined
def look_up(image: Array, width: int, spots: Array, pairs: Array, found: Array) -> None:
    """Fill `found` (4, BLOCK) with the two by two pixels that have each spot at their top left."""
    for n in range(BLOCK):
        spot = np.uint32(spots[n])
        pairs[0, n], pairs[1, n] = image[spot], image[spot + index(width)]
    for n in range(BLOCK):
        upper, lower = pairs[0, n], pairs[1, n]
        found[0, n], found[1, n], found[2, n], found[3, n] = upper, upper >> 32, lower, lower >> 32


@kernel
def between(a: float, b: float, c: float, d: float, across: float, down: float) -> float:
    upper = a + (b - a) * across
    return upper + (c + (d - c) * across - upper) * down


@inlined
def paint(b: Array, spots: Array, pairs: Array, found: Array, bank: Array, step: float) -> None:
    """Each sample's unlit colour, from the halved copy of its texture whose texels are about a pixel in size."""
    for n in range(BLOCK):
        z = ONE / b[Z, n]
        footprint, size, top = b[FOOTPRINT, n] * z * z * z * step * step, f32(TEXTURE_PX), ZERO
        for level in range(1, LEVELS):
            if footprint > f32(4**level / 2):
                size, top = f32(TEXTURE_PX >> level), f32(2 * (TEXTURE_PX - (TEXTURE_PX >> level)) + level)
        u, v = b[U, n] * z * size - HALF, b[V, n] * z * size - HALF
        b[U, n], b[V, n] = u - np.floor(u), v - np.floor(v)
        i, j = i32(np.floor(v)) & i32(size - ONE), i32(np.floor(u)) & i32(size - ONE)
        spots[n] = i32(i32(b[TEXTURE, n] * f32(PACKED_ROWS) + top) + i) * PACKED_COLUMNS + j
    look_up(bank, PACKED_COLUMNS, spots, pairs, found)
    for axis in range(3):
        for n in range(BLOCK):
            p, q = f32(i32(found[0, n] >> 8 * axis & 255)), f32(i32(found[1, n] >> 8 * axis & 255))
            r, s = f32(i32(found[2, n] >> 8 * axis & 255)), f32(i32(found[3, n] >> 8 * axis & 255))
            b[RED + axis, n] += b[TINT + axis, n] * between(p, q, r, s, b[U, n], b[V, n])


@inlined
def meet_lamp(b: Array, lamp: Vector, axes: tuple[Vector, Vector, Vector], reach_m: float, focal_px: float) -> None:
    """Each sample's light if nothing shades it, and its place in the shadow map."""
    for n in range(BLOCK):
        b[Z, n] = z = ONE / b[Z, n]
        b[NX, n], b[NY, n], b[NZ, n] = b[NX, n] * z, b[NY, n] * z, b[NZ, n] * z
        to_lamp = (lamp[0] - b[X, n] * z, lamp[1] - b[Y, n] * z, lamp[2] - z)
        b[PER_M, n] = ONE / np.sqrt(dot(to_lamp, to_lamp))
    for n in range(BLOCK):
        ray, z, normal, per_m = (b[X, n], b[Y, n], ONE), b[Z, n], (b[NX, n], b[NY, n], b[NZ, n]), b[PER_M, n]
        to_lamp = (lamp[0] - ray[0] * z, lamp[1] - ray[1] * z, lamp[2] - z)
        range_m, facing = dot(to_lamp, to_lamp) * per_m, max(dot(normal, to_lamp) * per_m, ZERO)
        b[DIFFUSE, n] = facing * TWO * reach_m / (reach_m + range_m)
        bounce = max(dot(ray, to_lamp) * per_m - TWO * facing * dot(ray, normal), ZERO)  # Phong's highlight
        shine = min(bounce * bounce / dot(ray, ray), ONE)
        b[SHINE, n] = b[GLOSS, n] * min(f32(8) * facing, ONE) * shine**8

        lift = f32(2.5) * range_m / focal_px  # off the surface, which must not shadow itself
        point = (normal[0] * lift - to_lamp[0], normal[1] * lift - to_lamp[1], normal[2] * lift - to_lamp[2])
        b[U, n], b[V, n], b[LAMP_NEAR, n] = dot(axes[0], point), dot(axes[1], point), dot(axes[2], point)
    for n in range(BLOCK):
        near = ONE / b[LAMP_NEAR, n]
        u, v = b[U, n] * near * focal_px, b[V, n] * near * focal_px
        edge = f32(SHADOW_PX / 2 - 0.51)
        inside = (near > ZERO) & (abs(u) < edge) & (abs(v) < edge)
        b[U, n], b[V, n] = (u + edge if inside else ZERO), (v + edge if inside else ZERO)
        b[LAMP_NEAR, n] = near if inside else f32(1e9)


@inlined
def find_shadows(b: Array, spots: Array, pairs: Array, found: Array, shadow_map: Array) -> None:
    """How much of the lamp reaches each sample: four depth tests, blended."""
    for n in range(BLOCK):
        i, j = np.floor(b[V, n]), np.floor(b[U, n])
        b[V, n], b[U, n] = b[V, n] - i, b[U, n] - j
        spots[n] = min(np.uint32(i32(i * f32(SHADOW_PX) + j)), np.uint32(SHADOW_PX**2 - SHADOW_PX - 2))
    look_up(shadow_map, SHADOW_PX, spots, pairs, found)
    for n in range(BLOCK):
        near = f32(b[LAMP_NEAR, n]).view(np.int32)  # positive floats sort as their bits do
        p, q = ONE if found[0, n] < near else ZERO, ONE if found[1, n] < near else ZERO
        r, s = ONE if found[2, n] < near else ZERO, ONE if found[3, n] < near else ZERO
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
