"""Rooms unlike the benchmark's: bare walls, furniture of the wrong size, and things that are nothing in particular.

A network that has met these cannot judge distance by a skirting board, or by knowing how wide our chairs are.
"""

import numpy as np
from numpy.random import Generator

from labkit.world import household
from labkit.world.furniture import MAKERS, Pieces, legs, pedestal
from labkit.world.looks import SURFACES
from labkit.world.rooms import Item, Room, bounds, furnish, place
from labkit.world.shapes import Mesh, box, cushion, cylinder, hull, quad, sphere

FURNITURE = (*MAKERS.items(), ("desk", household.desk), ("cabinet", household.cabinet))


def odd_room(rng: Generator) -> Room:
    size, ceiling_m = rng.uniform((3.6, 3.2), (8.0, 7.0)), rng.uniform(1.2, 3.2)
    walls = [(quad(*size).placed((*size / 2, ceiling_m), roll=np.pi), any_surface(rng))] * int(ceiling_m > 2.2)
    for wall, corner in enumerate(np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size):
        slab = box((size[wall % 2] + 0.2, 0.1, ceiling_m)).placed((size[wall % 2] / 2, -0.05, ceiling_m / 2))
        walls.append((slab.placed((*corner, 0), wall * np.pi / 2), "wall" if rng.random() < 0.7 else "floor"))
    bodies, items, taken = [[(quad(*size).placed((*size / 2, 0)), "floor")], walls], [], np.empty((0, 2, 2))
    for _ in range(round(rng.uniform(0.25, 0.6) * size.prod())):
        category, pieces = ("thing", thing(rng)) if rng.random() < 0.55 else altered(rng)
        if np.ptp(bounds(pieces), axis=0)[:2].max() < 0.6 * size.min():
            pieces = place(rng, pieces, rng.random() < 0.25, size, taken)
            if pieces:
                items.append(Item(category, len(bodies), *bounds(pieces)))
                taken = np.vstack([taken, bounds(pieces)[None, :, :2]])
                bodies.append(pieces)
    return furnish((size[0], size[1]), bodies, tuple(items))


def any_surface(rng: Generator) -> str:
    return household.one_of(rng, "paint", "paint", "cloth", *SURFACES)


def altered(rng: Generator) -> tuple[str, Pieces]:
    """A piece of furniture, stretched, and sometimes made of other stuff."""
    category, make = FURNITURE[rng.integers(len(FURNITURE))]
    stretch = rng.lognormal(0, 0.18) * rng.lognormal(0, 0.12, 3)
    swaps = {surface: any_surface(rng) for surface in SURFACES if rng.random() < 0.25}
    return category, [(mesh.scaled(stretch), swaps.get(surface, surface)) for mesh, surface in make(rng)]


def thing(rng: Generator) -> Pieces:
    """A few solids stuck together: on the floor, on legs or on a column."""
    size, surfaces = rng.uniform(0.15, 0.8) * rng.uniform(0.5, 1.3, 3), [any_surface(rng) for _ in range(3)]
    lift_m, pieces = 0.0, []
    if rng.random() < 0.35:
        lift_m = rng.uniform(0.05, 0.7)
        pieces = (
            legs(rng, size[0] + 0.13, size[1] + 0.13, lift_m, surfaces[2])
            if rng.random() < 0.7
            else pedestal(rng, 0.25, lift_m)
        )
        size += (0.13, 0.13, 0)
    pieces.append((solid(rng, size).placed((0, 0, lift_m + size[2] / 2)), surfaces[0]))
    for _ in range(rng.integers(6)):
        part = solid(rng, size * rng.uniform(0.1, 0.9, 3)).placed((0, 0, 0), *rng.normal(0, 0.5, 3))
        x, y, z = size * rng.uniform((-0.5, -0.5, 0.1), (0.5, 0.5, 1.3))
        height_m = max(lift_m + z, -part.vertices[:, 2].min())
        pieces.append((part.placed((x, y, height_m)), surfaces[rng.integers(3)]))
    return pieces


def solid(rng: Generator, size: np.ndarray) -> Mesh:
    """A box, cushion, ball, drum, cone or rock that fills a box of this size."""
    kind = rng.integers(6)
    if kind < 2:
        return cushion(size, 0.06) if kind else box(size)
    if kind == 2:
        return sphere(size / 2, 12)
    if kind < 5:
        return cylinder(0.5, 1, rng.uniform(0.8, 1.2) if kind == 3 else rng.uniform(0, 0.5), 12).scaled(size)
    points = rng.random((14, 3))
    return hull(((points - points.min(axis=0)) / np.ptp(points, axis=0) - 0.5) * size)
