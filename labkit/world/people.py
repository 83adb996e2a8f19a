"""People for the rooms: rigid figures, which glide where a real person would walk."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from labkit.world.household import figure
from labkit.world.rooms import Room
from labkit.world.scene import Part

PEOPLE = 2


def with_people(room: Room, rng: Generator) -> Room:
    """The room with `PEOPLE` more bodies, all at the origin: a scene's poses put them in their places."""
    parts, surfaces, first = list(room.parts), list(room.surfaces), room.parts[-1].body + 1
    facings = rng.uniform(0, 2 * math.pi, PEOPLE)
    for body, facing_rad in enumerate(facings, first):
        size = rng.uniform(0.8, 1.08) * np.append(rng.uniform(0.9, 1.25, 2), 1)
        pieces = [(mesh.scaled(size).placed(yaw=facing_rad - math.pi / 2), kind) for mesh, kind in figure(rng)]
        kinds = list(dict.fromkeys(surface for _, surface in pieces))
        parts += [Part(mesh, body, len(surfaces) + kinds.index(kind)) for mesh, kind in pieces]
        surfaces += kinds
    people = tuple(zip(range(first, first + PEOPLE), np.asarray(facings).tolist(), strict=True))
    return replace(room, parts=tuple(parts), surfaces=tuple(surfaces), people=people)
