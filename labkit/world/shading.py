"""From the triangle that each sample shows to the finished image."""

import math

import numpy as np

from labkit.core.arrays import Array, Vector
from labkit.world import samples
from labkit.world.raster import LANES, cross, dot, index, kernel, row, turn
from labkit.world.samples import BLOCK, COLOUR, DEPTH, EXTRAS, FIELDS, NORMAL, ROWS, SECOND, TEXEL, TEXTURE, f32, i32
from labkit.world.textures import TEXTURE_PX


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
    poses: Array,
    camera_from_world: Array,
) -> tuple[Array, Array]:
    """(visible faces, ROWS, 3) shading constants, and each face's place among them."""
    slot = np.full(len(faces), -1, np.int32)
    count = 0
    for face in shown.ravel():
        if face >= 0 and slot[face] < 0:
            slot[face], count = count, count + 1
    table = np.empty((count, ROWS, 3), f32)
    for face in range(len(faces)):
        if slot[face] < 0:
            continue
        out, material, pose = table[slot[face]], materials[face_material[face]], poses[face_body[face]]
        i, j, k = faces[face, 0], faces[face, 1], faces[face, 2]
        a, b, c = row(points, i), row(points, j), row(points, k)
        wa, wb, wc = cross(b, c), cross(c, a), cross(a, b)
        scale = 1 / dot(a, wa)
        na = unit(turn(camera_from_world, turn(pose, row(normals[face], 0))))
        nb = unit(turn(camera_from_world, turn(pose, row(normals[face], 1))))
        nc = unit(turn(camera_from_world, turn(pose, row(normals[face], 2))))
        # A texture is laid along the two axes of its body that the face spans most.
        nx, ny, nz = np.abs(normals[face, 0, 0]), np.abs(normals[face, 0, 1]), np.abs(normals[face, 0, 2])
        across, down = (0, 1) if nz >= max(nx, ny) else (1, 2) if nx >= ny else (0, 2)
        tiles, textured = 1 / material[7], material[6] >= 0
        for n in range(3):
            weights = (wa[n] * scale, wb[n] * scale, wc[n] * scale)
            out[DEPTH, n] = weights[0] + weights[1] + weights[2]
            for axis in range(3):
                out[NORMAL + axis, n] = dot(weights, (na[axis], nb[axis], nc[axis]))
            out[TEXEL, n] = tiles * dot(weights, (vertices[i, across], vertices[j, across], vertices[k, across]))
            out[TEXEL + 1, n] = -tiles * dot(weights, (vertices[i, down], vertices[j, down], vertices[k, down]))
            out[COLOUR, n], out[SECOND, n] = material[n], textured * (material[3 + n] - material[n]) / 255
        plane_m = 1 / math.sqrt(dot(row(out, DEPTH), row(out, DEPTH)))  # from the camera to the face's plane
        out[EXTRAS, 0], out[EXTRAS, 1], out[EXTRAS, 2] = (
            textured * material[6],
            material[8],
            (TEXTURE_PX * tiles) ** 2 / plane_m,
        )
    return table, slot


@kernel
def shade(
    shown: Array, table: Array, slot: Array, bank: Array, focal_px: float, lighting: Array, shadow_map: Array
) -> Array:
    """The packed colour (0xBBGGRR) of every centre in `shown`, and of the corners that lie near an edge.

    lighting: (9, 3). In the camera's frame: the lamp's position, its three axes, and up. Then the lamp's colour, the
        ambient colour and the background; last, the lamp's distance from its target and its focal length.
    """
    layers, height, width = shown.shape
    lamp, axes = row(lighting, 0), (row(lighting, 1), row(lighting, 2), row(lighting, 3))
    up, direct, ambient, (red, green, blue) = row(lighting, 4), row(lighting, 5), row(lighting, 6), row(lighting, 7)
    colours = np.full(shown.size, int(255 * red) | int(255 * green) << 8 | int(255 * blue) << 16, np.int32)
    b, step, texture_pixels = np.ones((FIELDS, BLOCK + LANES), f32), f32(1 / focal_px), bank.ravel()
    spots, texels, nearest = np.empty((4, BLOCK), i32), np.empty((4, BLOCK), i32), np.empty((4, BLOCK), f32)
    shaded, seen, count, runs, run = np.empty(BLOCK, i32), np.empty(width + 1, i32), 0, np.empty((BLOCK, 2), index), 0
    b[TEXTURE] = 0
    for line in range(layers * height):
        layer, v = divmod(line, height)
        faces, above, below = shown[layer, v], shown[0, max(v - 1, 0)], shown[0, v]
        seen[0], seen[width] = faces[0], -2
        for n in range(width - 1):
            u, face = index(n + 1), faces[index(n + 1)]
            inner = (face == above[n]) & (face == above[u]) & (face == below[n]) & (face == below[u])
            seen[u] = -1 if inner & (layer == 1) else face
        x0, y = f32(0.5 * (1 - layer) - width / 2), f32(v + 0.5 * (1 - layer) - height / 2) * step
        start = 0
        while start < width:
            face, stop = seen[index(start)], start + 1
            while seen[index(stop)] == face:
                stop += 1
            if face >= 0:
                stop = min(stop, start + BLOCK - count)
                samples.spread(
                    b, count, stop - start, table, index(slot[index(face)]), (x0 + f32(start)) * step, y, step
                )
                runs[index(run), 0], runs[index(run), 1] = line * width + start, stop - start
                count, run = count + stop - start, run + 1
            start = stop
            if count == BLOCK or (start == width and line == layers * height - 1):
                samples.paint(b, spots, texels, texture_pixels, step)
                samples.meet_lamp(b, lamp, axes, lighting[8, 0], lighting[8, 1])
                samples.find_shadows(b, spots, nearest, shadow_map)
                samples.add_light(b, up, direct, ambient, shaded)
                n = 0
                for k in range(run):
                    for place in range(runs[k, 0], runs[k, 0] + runs[k, 1]):
                        colours[place], n = shaded[index(n)], n + 1
                count = run = 0
    return colours.reshape(shown.shape)


@kernel
def resolve(colours: Array, shown: Array) -> Array:
    """The (height, width, 3) uint8 image. A corner that shows another face gives an eighth of the pixel's colour."""
    layers, height, width = colours.shape
    image, mixed = np.empty((height, 3 * width), np.uint8), np.empty(width, np.int32)
    for v in range(height):
        centre, face, below, out = colours[0, v], shown[0, v], min(v + 1, height - 1), image[v]
        if layers == 2:
            mixed[-1] = centre[-1]
            for u in range(width - 1):
                own = centre[u]
                outer, inner = 4 * (own & 0xFF00FF), 4 * (own & 0x00FF00)
                for i, j in ((v, u), (v, u + 1), (below, u), (below, u + 1)):
                    other = colours[1, index(i), index(j)]
                    corner = own if shown[1, index(i), index(j)] == face[u] else other
                    outer, inner = outer + (corner & 0xFF00FF), inner + (corner & 0x00FF00)
                mixed[u] = (outer >> 3 & 0xFF00FF) | (inner >> 3 & 0x00FF00)
            centre = mixed
        for u in range(width):
            colour = centre[u]
            out[index(3 * u)], out[index(3 * u + 1)], out[index(3 * u + 2)] = colour, colour >> 8, colour >> 16
    return image.reshape(height, width, 3)
