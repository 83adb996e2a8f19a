"""Rooms as people leave them: larger or emptier than the navigator's, with desks, bags and loaded tables."""

import numpy as np
from numpy.random import Generator

from labkit.core.arrays import Array
from labkit.world import household
from labkit.world.furniture import Pieces
from labkit.world.rooms import WALLS, Item, Room, furnish, overlaps

WORKTOPS = ("table", "desk", "cabinet")


def lived_in(room: Room, rng: Generator) -> Room:
    """A stretched copy of `room` that keeps some of its furniture and gains household things."""
    stretch = np.append(1 + rng.exponential(0.35, 2).clip(max=1.2), 1)
    if rng.random() < 0.15:  # a corridor
        stretch[:2] = rng.uniform(1.5, 3), rng.uniform(1.5, 2.6) / room.size_m[1]
    size = room.size_m * stretch[:2]

    def pieces_of(body: int) -> Pieces:
        return [(part.mesh, room.surfaces[part.material]) for part in room.parts if part.body == body]

    bodies = [[(mesh.scaled(stretch), surface) for mesh, surface in pieces_of(body)] for body in range(WALLS + 1)]
    items: list[Item] = []

    def add(category: str, pieces: Pieces, position: Array, yaw: float = 0.0) -> None:
        pieces = moved(pieces, position, yaw)
        corners = np.vstack([mesh.vertices for mesh, _ in pieces])
        low, high = corners.min(axis=0), corners.max(axis=0)
        taken = np.reshape([(item.low[:2], item.high[:2]) for item in items], (-1, 2, 2))
        fits = (low[:2] > 0).all() and (high[:2] < size).all()
        if fits and not overlaps(low[:2], high[:2], taken[:, 0], taken[:, 1], 0.0):
            items.append(Item(category, len(bodies), low, high))
            bodies.append(pieces)

    def anywhere() -> Array:
        return np.append(rng.uniform(0.5, np.subtract(size, 0.5)), 0)

    while not items:
        add("desk", household.desk(rng), anywhere(), np.pi / 2 * rng.integers(4))
    for item in room.items:
        if rng.random() < 0.7:
            add(item.category, pieces_of(item.body), (item.low + item.high) / 2 * (stretch - 1))
    for maker in rng.choice(len(household.ON_FLOORS), rng.integers(3, 14)):
        make = household.ON_FLOORS[maker]
        add(make.__name__, make(rng), anywhere(), np.pi / 2 * rng.integers(4))
    for item in items:
        if item.category in WORKTOPS and rng.random() < 0.85:
            bodies += _laid_on(item, _top_m(bodies[item.body]), rng)
    for _ in range(rng.integers(4)):  # things dropped on the floor
        spot = anywhere()
        dropped = [moved(make(rng), rng.normal(0, (0.15, 0.15, 0)), rng.uniform(0, 6.3)) for make in household.DROPPED]
        add("litter", [piece for thing in dropped for piece in thing], spot)
    for _ in range(rng.integers(4, 16)):
        wall = int(rng.integers(4))
        corner = np.append(np.array([(0, 0), (1, 0), (1, 1), (0, 1)])[wall] * size, 0)
        along = np.array([rng.uniform(0.5, size[wall % 2] - 0.5), 0, 0])
        bodies.append(moved(moved(_on_wall(rng), along, 0), corner, wall * np.pi / 2))
    return furnish((size[0], size[1]), bodies, tuple(items))


def moved(pieces: Pieces, position: Array, yaw: float) -> Pieces:
    return [(mesh.placed(position, yaw), surface) for mesh, surface in pieces]


def _small_thing(rng: Generator) -> Pieces:
    return household.ON_TABLES[rng.integers(len(household.ON_TABLES))](rng)


def _on_wall(rng: Generator) -> Pieces:
    """A socket, a switch, a notice, a radiator or a loaded shelf, on a wall along x that faces +y."""
    kind, slab = rng.integers(6), household.slab
    if kind < 2:
        z = (0.3, 1.1)[kind]
        return [(slab((0.08, 0.02, 0.1), z=z), "white"), (slab((0.03, 0.024, 0.04), z=z + 0.03), "metal")]
    if kind < 4:
        return [(slab((0.21 * (kind - 1), 0.05, 0.3 * (kind - 1)), z=rng.uniform(1, 1.5)), "picture")]
    if kind == 4:
        return [(slab((0.035, 0.08, 0.55), 0.05 * fin, 0.06, 0.15), "white") for fin in range(-8, 8)]
    z = rng.uniform(0.9, 1.6)
    things = [moved(household.vessel(rng), np.array([x, 0.12, z]), x) for x in np.linspace(-0.35, 0.35, 6)]
    return [(slab((0.9, 0.24, 0.02), 0, 0.12, z - 0.02), "wood"), *(piece for thing in things for piece in thing)]


def _top_m(pieces: Pieces) -> float:
    """The height of a table's or cabinet's top, which is its first piece."""
    return float(pieces[0][0].vertices[:, 2].max())


def _laid_on(item: Item, top_m: float, rng: Generator) -> list[Pieces]:
    """Things for one worktop, each a body of its own so that it gets its own colours."""
    centre, half = np.append((item.low + item.high)[:2] / 2, top_m), np.append((item.high - item.low)[:2] / 2, 0)
    half *= 0.55 if item.category == "table" else 0.85  # a turned or round table fills less of its outline
    things = []
    if item.category == "desk" and rng.random() < 0.75:
        facing = np.pi * rng.integers(2) + (np.pi / 2 if half[1] > half[0] else 0)
        for x in rng.permutation([-0.5, 0, 0.5])[: rng.integers(1, 4)]:
            if rng.random() < 0.3:
                station = moved(household.laptop(rng), np.array([x, 0, 0]), rng.normal(0, 0.3))
            else:
                station = moved(household.monitor(rng), np.array([x, -0.17, 0]), rng.normal(0, 0.25))
                if rng.random() < 0.6:
                    station += moved(household.keyboard(rng), np.array([x, 0.15, 0]), rng.normal(0, 0.15))
            things.append(moved(station, centre, facing))
    for _ in range(round(half[0] * half[1] * rng.uniform(10, 130))):
        things.append(moved(_small_thing(rng), centre + rng.uniform(-half, half), rng.uniform(0, 6.3)))
    return things
