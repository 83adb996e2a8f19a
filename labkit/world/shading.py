"""From the triangle that each sample shows to the finished image."""

import math

import numpy as np

from labkit.core.arrays import Array, Vector
from labkit.world import samples
from labkit.world.raster import corners_of, cross, dot, f32, i32, index, kernel, move, row, turn, whole_vectors
from labkit.world.samples import BLOCK, COLOUR, DEPTH, EXTRAS, LINE, NORMAL, ROWS, SECOND, TEXEL
from labkit.world.textures import TEXTURE_PX


@kernel
def unit(v: Vector) -> Vector:
    scale = 1 / math.sqrt(dot(v, v) + 1e-30)
    return v[0] * scale, v[1] * scale, v[2] * scale


@kernel
def single(v: Vector) -> Vector:
    return f32(v[0]), f32(v[1]), f32(v[2])


@kernel
def corner_normals(vertices: Array, faces: Array, smooth: Array, crease: float) -> Array:
    """At each corner of a smooth face, the mean normal of the faces there that are not across a crease."""
    flat, out = np.empty((len(faces), 3)), np.empty((len(faces), 3, 3))
    latest, earlier = np.full(len(vertices), -1), np.empty(faces.size, np.int64)  # a chain of each vertex's corners
    for face in range(len(faces)):
        a, b, c = row(vertices, faces[face, 0]), row(vertices, faces[face, 1]), row(vertices, faces[face, 2])
        ab, ac = (b[0] - a[0], b[1] - a[1], b[2] - a[2]), (c[0] - a[0], c[1] - a[1], c[2] - a[2])
        flat[face, 0], flat[face, 1], flat[face, 2] = unit(cross(ab, ac))
        for k in range(3):
            earlier[3 * face + k], latest[faces[face, k]] = latest[faces[face, k]], 3 * face + k
    for face in range(len(faces)):
        for k in range(3):
            (x, y, z), other = row(flat, face), latest[faces[face, k]] if smooth[face] else -1
            while other >= 0:
                normal = row(flat, other // 3)
                if other // 3 != face and dot(normal, row(flat, face)) > crease:
                    x, y, z = x + normal[0], y + normal[1], z + normal[2]
                other = earlier[other]
            out[face, k, 0], out[face, k, 1], out[face, k, 2] = unit((x, y, z))
    return out


@kernel
def group_by_face(shown: Array, faces: int) -> tuple[Array, Array, Array]:
    """The samples to shade, face by face: every centre in `shown`, and the corners that lie near an edge.

    Returns the visible faces, all their samples' places (see `samples.LINE`), and where each face's places end.
    """
    layers, height, width = shown.shape
    # A run is a stretch of a row that shows one face: its first place, its length, and the face's run before it.
    runs, latest, count = np.empty((shown.size, 3), i32), np.full(faces + 1, -1, i32), 0
    seen, starts = np.full(width + 1, -2, i32), np.zeros(width + 1, i32)
    for line in range(layers * height):
        layer, v, found = index(line >= height), index(line % height), 1
        for n in range(width):
            seen[n] = shown[layer, v, n]
        for n in range(width - 1 if layer else 0):  # a corner amid four centres of its own face is not needed
            u, face, up = index(n + 1), seen[index(n + 1)], index(max(line - height - 1, 0))
            above = (face == shown[0, up, n]) & (face == shown[0, up, u])
            seen[u] = -1 if above & (face == shown[0, v, n]) & (face == shown[0, v, u]) else face
        for n in range(width):
            starts[index(found)] = n + 1
            found += seen[n] != seen[index(n + 1)]
        for n in range(found - 1):
            run, slot = index(count), index(seen[index(starts[n])] + 1)
            runs[run, 0], runs[run, 1], runs[run, 2] = line << LINE | starts[n], starts[n + 1] - starts[n], latest[slot]
            latest[slot], count = count, count + 1
    visible = np.flatnonzero(latest[1:] >= 0)
    places, ends, count = np.empty(shown.size + BLOCK, i32), np.empty(len(visible), np.int64), 0
    for k, face in enumerate(visible):
        run = latest[face + 1]
        while run >= 0:
            first, length, run = row(runs, index(run))
            for n in range(whole_vectors(length)):
                places[index(count + n)] = first + n
            count += length
        ends[k] = count
    places[count : count + BLOCK] = 0
    return visible, places, ends


@kernel
def prepare(
    visible: Array,
    points: Array,
    vertices: Array,
    faces: Array,
    normals: Array,
    face_body: Array,
    face_material: Array,
    materials: Array,
    poses: Array,
    camera_from_world: Array,
) -> Array:
    """(visible faces, ROWS, 3) shading constants."""
    table = np.empty((len(visible), ROWS, 3), f32)
    for slot, face in enumerate(visible):
        out, material, pose = table[slot], materials[face_material[face]], poses[face_body[face]]
        i, j, k = corners_of(faces, face)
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
    return table


@kernel
def shade(
    places: Array,
    ends: Array,
    table: Array,
    bank: Array,
    light: Array,
    shadow_map: Array,
    background: Array,
    camera_from_world: Array,
    lens: tuple[float, int, int, int],
) -> Array:
    """(layers, height, width) packed colours, 0xBBGGRR: the background, but for the samples at `places`."""
    (focal_px, width, height, layers), camera = lens, camera_from_world
    lamp, up = single(move(camera, row(light, 0))), single(turn(camera, (0.0, 0.0, 1.0)))
    axes = single(turn(camera, row(light, 1))), single(turn(camera, row(light, 2))), single(turn(camera, row(light, 3)))
    direct, ambient = single(row(light, 4)), single(row(light, 5))
    red, green, blue = single((background[0], background[1], background[2]))
    colours = np.full(layers * height * width, int(255 * red) | int(255 * green) << 8 | int(255 * blue) << 16, i32)
    texels, depths, step = samples.in_pairs(bank), samples.in_pairs(shadow_map), f32(1 / focal_px)
    b, pairs, found = samples.new_block(), np.empty((2, BLOCK), np.int64), np.empty((4, BLOCK), i32)
    spots, targets, shaded = np.empty(BLOCK, i32), np.empty(BLOCK, np.uint32), np.empty(BLOCK, i32)
    total, face = ends[-1] if len(ends) else 0, 0
    for first in range(0, total, BLOCK):
        samples.find_rays(b, places, first, targets, width, height, step)
        done, count, textured = 0, min(BLOCK, total - first), False
        while done < count:
            stop = min(ends[face] - first, BLOCK)
            samples.spread(b, done, stop - done, table, face)
            textured |= samples.at(table, face, SECOND) != (0, 0, 0)
            done, face = stop, face + (ends[face] == first + stop)
        if textured:
            samples.paint(b, spots, pairs, found, texels, step)
        samples.meet_lamp(b, lamp, axes, f32(light[6, 0]), f32(light[6, 1]))
        samples.find_shadows(b, spots, pairs, found, depths)
        samples.add_light(b, up, direct, ambient, shaded)
        for n in range(count):
            colours[targets[n]] = shaded[n]
    return colours.reshape(layers, height, width)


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
