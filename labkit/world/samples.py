"""What colour is each sample? One texture look-up, one lamp and one shadow test for the triangle that it shows.

Samples go through the steps a block at a time. Each step is a short loop in single precision with no branches,
which the compiler turns into vector instructions: that is twice as fast as one loop that does it all.
"""

import numpy as np

from labkit.core.arrays import Array, Vector
from labkit.world.raster import dot, f32, i32, index, inlined, kernel, whole_vectors
from labkit.world.textures import LEVELS, TEXTURE_PX

ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)
SHADOW_PX, BLOCK = 256, 128
LINE = 13  # a sample's place is line << LINE | column, where the lines count on through both layers

# Along a sample's ray d = (x, y, 1), anything that is linear on a triangle equals (d . g) * depth for some vector g.
# `shading.prepare` finds those vectors once for each visible triangle. These are their rows, and the material's.
DEPTH, NORMAL, TEXEL, COLOUR, SECOND, EXTRAS, ROWS = 0, 1, 4, 6, 7, 8, 9
# The rows of a block of samples.
X, Y, Z, NX, NY, NZ, U, V, RED, GREEN, BLUE, TINT = range(12)  # TINT is three rows
TEXTURE, GLOSS, FOOTPRINT, DIFFUSE, SHINE, LIT, LAMP_NEAR, FIELDS = range(14, 22)


@inlined
def find_rays(b: Array, places: Array, first: int, width: int, height: int, step: float) -> None:
    """The rays of a block of samples. Lines past the image's height hold corners, half a pixel up and to the left."""
    for n in range(BLOCK):
        u, line = i32(places[index(first + n)] & 2**LINE - 1), i32(places[index(first + n)] >> LINE)
        corner = line >= i32(height)
        b[X, n] = f32(i32(2 * u - width + 1 - corner)) * HALF * step
        b[Y, n] = f32(i32(2 * line - height + 1 - corner * (2 * height + 1))) * HALF * step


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
        z = ONE / b[Z, n]
        footprint, size = b[FOOTPRINT, n] * z * z * z * step * step, f32(TEXTURE_PX)
        for level in range(1, LEVELS):
            size = f32(TEXTURE_PX >> level) if footprint > f32(4**level / 2) else size
        u, v = b[U, n] * z * size - HALF, b[V, n] * z * size - HALF
        b[U, n], b[V, n] = u - np.floor(u), v - np.floor(v)
        top, wrap = i32(TWO * ((b[TEXTURE, n] + ONE) * f32(TEXTURE_PX) - size)), i32(size - ONE)
        for corner in range(4):
            i, j = i32(i32(np.floor(v)) + corner // 2) & wrap, i32(i32(np.floor(u)) + corner % 2) & wrap
            spots[corner, n] = i32(top + i) * TEXTURE_PX + j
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
        ray, z = (b[X, n], b[Y, n], ONE), ONE / b[Z, n]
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
        i, j = np.floor(b[V, n]), np.floor(b[U, n])
        b[V, n], b[U, n] = b[V, n] - i, b[U, n] - j
        spots[0, n] = i32(i * f32(SHADOW_PX) + j)
    for n in range(BLOCK):
        spot = min(np.uint32(spots[0, n]), np.uint32(SHADOW_PX**2 - SHADOW_PX - 2))
        for corner in range(4):
            nearest[corner, n] = shadow_map[spot + index(corner // 2 * SHADOW_PX + corner % 2)]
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
