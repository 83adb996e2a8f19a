"""Furnished rooms, each made from its split and number. The floor spans (0, 0) to the room's size."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.random import Generator

from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.core.parallel import seeded
from labkit.world.furniture import MAKERS, Pieces, clutter
from labkit.world.scene import Model, Part, assemble
from labkit.world.shapes import box, quad
from labkit.world.textures import SPLITS

FLOOR, WALLS = 0, 1  # body ids; the furniture follows
AGAINST_WALLS = ("couch", "bed", "toilet", "tv", "refrigerator", "shelves")
FREE_STANDING = ("chair", "chair", "table", "teddy bear", "suitcase", "plant", "clutter", "clutter")
GAP_M = 0.15  # between the outlines of two pieces


@dataclass(frozen=True, eq=False)
class Item:
    category: str
    body: int
    low: Array  # (3,) corners of the box around it
    high: Array


@dataclass(frozen=True, eq=False)
class Room:
    size_m: tuple[float, float]
    items: tuple[Item, ...]
    parts: tuple[Part, ...]
    surfaces: tuple[str, ...]  # what each material is: "floor", "wood", "fabric", ...
    people: tuple[tuple[int, float], ...] = ()  # each one's body, and the way that it faces

    @property
    def bodies(self) -> int:
        return self.parts[-1].body + 1

    @cached_property
    def taken(self) -> Array:
        """(rectangles, 5): the body, low x and y, and high x and y of each wall and each piece of furniture."""
        walls = [part for part in self.parts if part.body == WALLS and self.surfaces[part.material] == "wall"]
        rows = [(WALLS, *bounds([(wall.mesh, "")])[:, :2].ravel()) for wall in walls]
        return np.array(rows + [(item.body, *item.low[:2], *item.high[:2]) for item in self.items])

    @cached_property
    def model(self) -> Model:
        return assemble(self.parts)


def overlaps(low: Array, high: Array, lows: Array, highs: Array, gap_m: float) -> bool:
    """Whether a rectangle on the floor comes within `gap_m` of any other, along both x and y.

    low, high: (2,) its corners with the least and the greatest x and y.
    lows, highs: (others, 2) the same for the rectangles placed so far; there may be none.
    """
    return bool(((low < highs + gap_m) & (lows < high + gap_m)).all(axis=1).any())


@lru_cache(maxsize=1024)
def make_room(split: str, index: int) -> Room:
    """Room number `index` of the split "train", "dev" or "test". No two splits share a room."""
    if split not in SPLITS:
        raise LabError(f"Unknown split {split!r}: choose from {', '.join(SPLITS)}.")
    rng = seeded("room", split, index)
    size = rng.uniform((4.0, 3.6), (7.0, 6.0))
    ceiling_m = rng.uniform(2.4, 3.0)
    bodies = [_floor(rng, size), _walls(rng, size, ceiling_m)]
    taken = np.empty((0, 2, 2))
    if rng.random() < 0.5:
        divider = _divider(rng, size, ceiling_m)
        bodies[WALLS] += divider
        taken = bounds(divider)[None, :, :2]

    wanted = [*rng.choice(AGAINST_WALLS, rng.integers(3, 7)), *rng.choice(FREE_STANDING, round(0.36 * size.prod()))]
    items = []
    for category in map(str, wanted):
        pieces = place(rng, MAKERS[category](rng), category in AGAINST_WALLS, size, taken)
        if pieces:
            low, high = bounds(pieces)
            items.append(Item(category, len(bodies), low, high))
            taken = np.vstack([taken, [(low[:2], high[:2])]])
            bodies.append(pieces + (_ornaments(rng, (low + high) / 2, high[2]) if category == "table" else []))
    return furnish((size[0], size[1]), bodies, tuple(items))


def furnish(size_m: tuple[float, float], bodies: list[Pieces], items: tuple[Item, ...] = ()) -> Room:
    """A room from the pieces of each body. Every surface of every body gets a material of its own."""
    materials: dict[tuple[int, str], int] = {}
    parts = [
        Part(mesh, body, materials.setdefault((body, surface), len(materials)))
        for body, pieces in enumerate(bodies)
        for mesh, surface in pieces
    ]
    return Room(size_m, items, tuple(parts), tuple(surface for _, surface in materials))


def bounds(pieces: Pieces) -> Array:
    """(2, 3): the low and high corners of the box around them."""
    vertices = np.vstack([mesh.vertices for mesh, _ in pieces])
    return np.array([vertices.min(axis=0), vertices.max(axis=0)])


def place(rng: Generator, pieces: Pieces, against_wall: bool, size: Array, taken: Array) -> Pieces:
    """The pieces at a free place, or none if twenty tries find no room."""
    outline = np.vstack([mesh.vertices for mesh, _ in pieces])[:, :2]
    for _ in range(20):
        wall = int(rng.integers(4))
        yaw = wall * np.pi / 2 if against_wall else rng.uniform(0, 2 * np.pi)
        turned = outline @ np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]])
        low, high = turned.min(axis=0), turned.max(axis=0)
        least, most = 0.04 - low, size - 0.04 - high
        position = rng.uniform(least, most)
        if against_wall:
            axis = 1 - wall % 2
            position[axis] = (least if wall in (0, 3) else most)[axis]
        if not overlaps(low + position, high + position, taken[:, 0], taken[:, 1], GAP_M):
            return [(mesh.placed((*position, 0), yaw), surface) for mesh, surface in pieces]
    return []


def _floor(rng: Generator, size: Array) -> Pieces:
    pieces = [(quad(*size).placed((*size / 2, 0)), "floor")]
    for layer, surface in enumerate(("rug", "cloth")):
        if rng.random() < 0.45:
            rug = quad(*rng.uniform((0.7, 0.5), (2.4, 1.7)))
            pieces.append(
                (rug.placed((*rng.uniform(1.4, size - 1.4), 0.002 * (1 + layer)), rng.uniform(0, 3)), surface)
            )
    return pieces


def _walls(rng: Generator, size: Array, ceiling_m: float) -> Pieces:
    """Four walls with skirting boards, doors, windows and pictures, and a ceiling that shows only from below."""
    pieces = [(quad(*size).placed((*size / 2, ceiling_m), roll=np.pi), "white")]
    skirting_m = rng.uniform(0.04, 0.14)
    for wall, corner in enumerate(np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size):
        length = size[wall % 2]
        on_wall = [
            (box((length + 0.2, 0.1, ceiling_m)).placed((length / 2, -0.05, ceiling_m / 2)), "wall"),
            (box((length, 0.024, skirting_m)).placed((length / 2, 0, skirting_m / 2)), "trim"),
        ]
        for x in (np.arange(3) + rng.uniform(0.4, 0.6, 3)) * length / 3:
            kind = rng.integers(6)
            if kind < 3:
                surface = ("wood", "window", "picture")[kind]
                width, height, bottom = (0.8, 2.0, 0.0) if kind == 0 else rng.uniform((0.35, 0.4, 0.7), (0.9, 1.0, 1.2))
                on_wall.append((box((width + 0.1, 0.03, height + 0.1)).placed((x, 0, bottom + height / 2)), "trim"))
                on_wall.append((box((width, 0.04, height)).placed((x, 0, bottom + height / 2)), surface))
        pieces += [(mesh.placed((*corner, 0), wall * np.pi / 2), surface) for mesh, surface in on_wall]
    return pieces


def _divider(rng: Generator, size: Array, ceiling_m: float) -> Pieces:
    """A block in a corner, which makes the room L-shaped, or a short wall that juts into it."""
    width, depth = rng.uniform(0.2, 0.4, 2) * size
    x = width / 2
    if rng.random() < 0.5:
        x, width = rng.uniform(0.3, 0.7) * size[0], 0.12
    y = depth / 2 if rng.random() < 0.5 else size[1] - depth / 2
    return [(box((width, depth, ceiling_m)).placed((x, y, ceiling_m / 2)), "wall")]


def _ornaments(rng: Generator, centre: Array, top_m: float) -> Pieces:
    pieces = []
    for _ in range(rng.integers(3)):
        position = (*centre[:2] + rng.uniform(-0.15, 0.15, 2), top_m)
        pieces += [(mesh.scaled(0.35).placed(position), surface) for mesh, surface in clutter(rng)]
    return pieces
