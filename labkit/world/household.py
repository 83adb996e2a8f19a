"""The things that real rooms are full of, at their real sizes: from them a network learns to judge distance.

Like the furniture, each stands on z = 0 around the origin with its front towards +y.
"""

import numpy as np
from numpy.random import Generator

from labkit.core.arrays import Vector
from labkit.world.furniture import Pieces, legs, pedestal, plant, teddy_bear
from labkit.world.shapes import Mesh, box, cushion, cylinder, sphere


def one_of(rng: Generator, *surfaces: str) -> str:
    return surfaces[rng.integers(len(surfaces))]


def slab(size: Vector, x: float = 0, y: float = 0, z: float = 0) -> Mesh:
    """A box whose underside is centred on (x, y, z)."""
    return box(size).placed((x, y, z + size[2] / 2))


def screen(rng: Generator, width: float) -> Pieces:
    height = width * rng.uniform(0.58, 0.8)
    glass = slab((0.92 * width, 0.004, 0.88 * height), 0, 0.012, 0.06 * height)
    return [
        (slab((width, 0.025, height)), one_of(rng, "dark", "dark", "metal")),
        (glass, one_of(rng, "dark", "screen")),
    ]


def monitor(rng: Generator) -> Pieces:
    pieces = [(mesh.placed((0, 0, 0.1), roll=0.1), surface) for mesh, surface in screen(rng, rng.uniform(0.36, 0.6))]
    foot = cylinder(0.11, 0.015).placed((0, 0, 0.008))
    return [*pieces, (slab((0.06, 0.03, 0.2), y=-0.04), "dark"), (foot, "dark")]


def keyboard(rng: Generator, columns: int = 17) -> Pieces:
    keys = one_of(rng, "dark", "white")
    pieces = [(slab((0.024 * columns + 0.02, 0.15, 0.012)), one_of(rng, "dark", "metal", keys))]
    places = [(0.024 * (x - columns / 2 + 0.5), 0.025 * (y - 2)) for x in range(columns) for y in range(5)]
    return pieces + [(slab((0.018, 0.018, 0.008), x, y, 0.012), keys) for x, y in places]


def laptop(rng: Generator) -> Pieces:
    lid = [(mesh.placed((0, -0.09, 0), roll=0.3), surface) for mesh, surface in screen(rng, 0.33)]
    return [*keyboard(rng, 12), (slab((0.33, 0.23, 0.014), y=0.03), "metal"), *lid]


def books(rng: Generator) -> Pieces:
    pieces, z = [], 0.0
    for _ in range(rng.integers(1, 4)):
        width, length, thick, yaw = rng.uniform((0.13, 0.19, 0.012, -0.3), (0.21, 0.28, 0.045, 0.3))
        pieces.append((slab((width - 0.006, length - 0.006, thick), z=z).placed(yaw=yaw), "white"))
        cover = slab((width, length, 0.004), z=z + thick).placed(yaw=yaw)
        pieces.append((cover, one_of(rng, "picture", "paint", "cloth")))
        z += thick + 0.004
    return pieces


def paper(rng: Generator) -> Pieces:
    z = rng.uniform(0, 0.004)
    lines = [slab((rng.uniform(0.1, 0.17), 0.003, 0.001), 0, 0.016 * k, z + 0.001) for k in range(-7, rng.integers(8))]
    return [(slab((0.21, 0.297, 0.001), z=z), "white"), *((line, "metal") for line in lines)]


def vessel(rng: Generator) -> Pieces:
    """A mug, a bottle, a bowl or a plate."""
    kind, surface = rng.integers(4), one_of(rng, "china", "paint", "metal")
    radius, height, taper = ((0.04, 0.1, 1.1), (0.037, 0.19, 1), (0.045, 0.065, 2), (0.08, 0.02, 1.5))[kind]
    pieces = [(cylinder(radius, height, taper, 12).placed((0, 0, height / 2)), surface)]
    if kind == 1:
        return [*pieces, (cylinder(radius, 0.09, 0.3).placed((0, 0, height + 0.045)), surface)]
    if kind == 0:
        pieces.append((cushion((0.05, 0.012, 0.06), 0.015).placed((0.05, 0, 0.05)), surface))
    return [*pieces, (cylinder(0.87 * radius * taper, 0.002, sides=12).placed((0, 0, height)), "wood")]


def oddment(rng: Generator) -> Pieces:
    """A pen, a mouse or a fruit, a packet, a toy or a small plant."""
    kind = rng.integers(8)
    if kind < 2:
        return [(slab((0.14, 0.01, 0.01)), "paint")]
    if kind < 4:
        return [(sphere(rng.uniform(0.025, 0.055, 3), 8).placed((0, 0, 0.025)), one_of(rng, "dark", "paint"))]
    if kind < 7:
        x, y, z = rng.uniform((0.04, 0.04, 0.01), (0.18, 0.12, 0.14))
        return [(slab((x, y, z)), one_of(rng, "paint", "picture", "dark"))]
    return [(mesh.scaled(0.4), surface) for mesh, surface in (plant if rng.random() < 0.5 else teddy_bear)(rng)]


def cable(rng: Generator) -> Pieces:
    pieces, end, yaw, bend = [], np.array([0, 0, 0.005]), 0.0, rng.normal(0, 0.5)
    for _ in range(8):
        step = 0.06 * np.array([np.cos(yaw), np.sin(yaw), 0])
        pieces.append((box((0.064, 0.007, 0.007)).placed(end + step / 2, yaw), "dark"))
        end, yaw = end + step, yaw + bend + rng.normal(0, 0.3)
    return pieces


def heap(rng: Generator) -> Pieces:
    """Something soft: a bag, or a pile of clothes."""
    size, surface = rng.uniform((0.12, 0.09, 0.07), (0.24, 0.18, 0.26)), one_of(rng, "fabric", "cloth", "dark", "white")
    pieces = [(sphere(size).placed((0, 0, 0.8 * size[2])), surface)]
    for _ in range(7):
        lump = cushion(size * rng.uniform(0.4, 1.3, 3), 0.05)
        pieces.append(
            (lump.placed(size * rng.uniform((-0.7, -0.7, 0.4), (0.7, 0.7, 1.3)), *rng.normal(0, 0.6, 3)), surface)
        )
    return pieces


def desk(rng: Generator) -> Pieces:
    width, depth, height = rng.uniform((1.1, 0.6, 0.7), (2.0, 1.0, 0.78))
    top = slab((width, depth, 0.03), z=height - 0.03)
    return [(top, one_of(rng, "white", "wood", "trim")), *legs(rng, width, depth, height - 0.03, "metal")]


def cabinet(rng: Generator) -> Pieces:
    """A chest of drawers, or a run of them as in a kitchen."""
    width, depth, height = rng.uniform((0.4, 0.4, 0.5), (0.6, 0.65, 0.95))
    units, drawers = rng.choice((1, 1, 2, 4)), rng.integers(1, 5)
    surface, each = one_of(rng, "wood", "white", "paint", "dark"), (height - 0.06) / drawers
    pieces = [(slab((units * width, depth, height)), surface)]
    for x in (np.arange(units) - (units - 1) / 2) * width:
        for z in 0.05 + each * np.arange(drawers):
            pieces.append((slab((width - 0.02, 0.03, each - 0.02), x, depth / 2, z), surface))
            pieces.append((slab((0.13, 0.07, 0.015), x, depth / 2, z + 0.7 * each), "metal"))
    return pieces


def contraption(rng: Generator) -> Pieces:
    """A stand of poles and beams: a thing with no name, so that "obstacle" does not come to mean "furniture"."""
    reach, height = rng.uniform((0.2, 0.4), (0.5, 1.4))
    pieces = pedestal(rng, reach, height)
    for _ in range(rng.integers(3, 9)):
        beam = cushion(rng.uniform((0.03, 0.03, 0.2), (0.16, 0.1, 0.6)), 0.02)
        place = rng.uniform((-0.25, -0.25, 0.1), (0.25, 0.25, height))
        pieces.append((beam.placed(place, *rng.normal(0, 1, 3)), one_of(rng, "dark", "metal", "paint")))
    return pieces


def figure(rng: Generator) -> Pieces:
    """A standing person, roughly."""
    pieces = [(cushion((0.4, 0.23, 0.62), 0.1).placed((0, 0, 1.14)), "cloth")]
    pieces.append((sphere((0.085, 0.1, 0.12)).placed((0, 0, 1.59)), "fur"))
    for side in (-1, 1):
        pieces += [
            (cylinder(0.055, 0.86, 1.6).placed((0.1 * side, 0, 0.46), roll=rng.normal(0, 0.1)), "fabric"),
            (cushion((0.1, 0.27, 0.08), 0.035).placed((0.1 * side, 0.06, 0.04)), "dark"),
            (cylinder(0.035, 0.62, 1.5).placed((0.25 * side, 0, 1.1), roll=rng.normal(0, 0.2)), "cloth"),
        ]
    return pieces


ON_TABLES = (books, books, paper, paper, vessel, vessel, vessel, oddment, oddment, oddment, oddment, cable)
ON_FLOORS = (desk, desk, cabinet, cabinet, heap, heap, contraption, figure)
DROPPED = (vessel, vessel, oddment, oddment, books)
