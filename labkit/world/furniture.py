"""Procedural furniture. Each piece stands on z = 0 around the origin with its front towards +y.

A maker returns convex meshes, each with the name of its surface; `looks` decides what the surfaces look like.
The navigation benchmark is built from these makers, so add new shapes beside them and leave these as they are.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from labkit.world.shapes import Mesh, box, cushion, cylinder, sphere

Pieces = list[tuple[Mesh, str]]
CORNERS = ((-1, -1), (1, -1), (1, 1), (-1, 1))


def legs(rng: Generator, width: float, depth: float, height: float, surface: str) -> Pieces:
    """Four legs, round or square, from 2 to 6 cm thick."""
    thick = rng.uniform(0.02, 0.06)
    leg = cylinder(thick / 2, height, rng.uniform(1, 1.4), 7) if rng.random() < 0.5 else box((thick, thick, height))
    return [(leg.placed((x * (width / 2 - thick), y * (depth / 2 - thick), height / 2)), surface) for x, y in CORNERS]


def pedestal(rng: Generator, reach: float, height: float) -> Pieces:
    """A central column on a disc or on five spokes."""
    pieces = [(cylinder(rng.uniform(0.02, 0.04), height, sides=8).placed((0, 0, height / 2)), "metal")]
    if rng.random() < 0.4:
        return [*pieces, (cylinder(0.8 * reach, 0.04, 0.8).placed((0, 0, 0.02)), "metal")]
    spoke = box((reach, 0.04, 0.04)).placed((reach / 2, 0, 0.05))
    return pieces + [(spoke.placed(yaw=0.4 * np.pi * k), "dark") for k in range(5)]


def chair(rng: Generator) -> Pieces:
    width, depth, seat, back = rng.uniform((0.38, 0.38, 0.40, 0.35), (0.52, 0.50, 0.49, 0.55))
    office, frame = rng.random() < 0.3, "wood" if rng.random() < 0.7 else "metal"
    padded = office or rng.random() < 0.4
    pieces = pedestal(rng, 0.3, seat) if office else legs(rng, width, depth, seat, frame)
    top = cushion((width, depth, 0.08), 0.03) if padded else box((width, depth, 0.03))
    pieces.append((top.placed((0, 0, seat)), "fabric" if padded else "wood"))
    rest = [(box((0.03, 0.03, back)).placed((x * (width / 2 - 0.03), 0, back / 2)), frame) for x in (-1, 1)]
    if padded:
        rest.append((cushion((width, 0.07, 0.75 * back), 0.03).placed((0, 0, 0.68 * back)), "fabric"))
    else:
        rest.append((box((width, 0.025, 0.09)).placed((0, 0, back - 0.04)), "wood"))
        if rng.random() < 0.5:
            rest += [(box((0.025, 0.015, back)).placed((x * width, 0, back / 2)), "wood") for x in (-0.22, 0, 0.22)]
        else:
            rest.append((box((width, 0.02, 0.06)).placed((0, 0, back / 2)), "wood"))
    lean = rng.uniform(0, 0.18)
    pieces += [(mesh.placed((0, 0.03 - depth / 2, seat), roll=lean), surface) for mesh, surface in rest]
    if rng.random() < 0.3:
        for x in (-width / 2, width / 2):
            pieces.append((box((0.04, 0.85 * depth, 0.03)).placed((x, -0.05, seat + 0.2)), frame))
            pieces.append((box((0.025, 0.025, 0.2)).placed((x, 0.2 * depth, seat + 0.1)), frame))
    return pieces


def couch(rng: Generator) -> Pieces:
    seats = int(rng.integers(2, 4))
    each, depth, lift, arm, top = rng.uniform((0.52, 0.75, 0.03, 0.1, 0.72), (0.66, 0.92, 0.16, 0.22, 0.95))
    width, arm_top = seats * each, rng.uniform(0.52, 0.66)
    pieces = legs(rng, width + arm, depth, lift, "wood")
    pieces.append((box((width, depth - 0.04, 0.3 - lift)).placed((0, 0, (0.3 + lift) / 2)), "fabric"))
    pieces.append((cushion((width + arm, 0.16, top - 0.25), 0.04).placed((0, 0.08 - depth / 2, top / 2)), "fabric"))
    for side in (-1, 1):
        rest = cushion((arm, depth, arm_top - lift), 0.05)
        pieces.append((rest.placed((side * (width + arm) / 2, 0, (arm_top + lift) / 2)), "fabric"))
    for x in (np.arange(seats) - (seats - 1) / 2) * each:
        pieces.append((cushion((each, depth - 0.16, 0.16), 0.05).placed((x, 0.08, 0.37)), "fabric"))
        back = cushion((each, 0.18, top - 0.42), 0.07)
        pieces.append((back.placed((x, 0.23 - depth / 2, top / 2 + 0.21), roll=0.2), "fabric"))
    if rng.random() < 0.6:
        pillow = cushion((0.36, 0.13, 0.34), 0.06)
        pieces.append((pillow.placed((rng.uniform(-0.35, 0.35) * width, 0, 0.6), roll=0.4), "cloth"))
    return pieces


def table(rng: Generator) -> Pieces:
    """A dining table that a robot can pass under, or a low one whose top overhangs its legs."""
    height = rng.uniform(0.34, 0.48) if rng.random() < 0.4 else rng.uniform(0.68, 0.78)
    width, depth, thick, overhang = rng.uniform((0.7, 0.5, 0.02, 0), (1.5, 0.85, 0.05, 0.22))
    if rng.random() < 0.3:
        top = cylinder(0.6 * depth, thick, sides=16).placed((0, 0, height - thick / 2))
        return [(top, "wood"), *pedestal(rng, 0.4 * depth, height - thick)]
    width, frame = width * (0.75 if height < 0.5 else 1), "wood" if rng.random() < 0.6 else "metal"
    pieces = [(box((width, depth, thick)).placed((0, 0, height - thick / 2)), "wood")]
    pieces += legs(rng, width - overhang, depth - overhang / 2, height - thick, frame)
    if rng.random() < 0.6:
        apron = box((width - overhang - 0.08, depth - overhang / 2 - 0.08, 0.07))
        pieces.append((apron.placed((0, 0, height - thick - 0.035)), frame))
    return pieces


def bed(rng: Generator) -> Pieces:
    width, length, lift, head = rng.uniform((0.9, 1.85, 0.04, 0.8), (1.6, 2.05, 0.2, 1.2))
    pieces = legs(rng, width, length, lift, "wood")
    pieces.append((box((width, length, 0.14)).placed((0, 0, lift + 0.07)), "wood"))
    pieces.append((box((width, 0.05, head)).placed((0, -length / 2, head / 2)), "wood"))
    pieces.append((cushion((width - 0.03, length - 0.05, 0.2), 0.05).placed((0, 0, lift + 0.23)), "white"))
    pieces.append((cushion((width + 0.05, 0.7 * length, 0.26), 0.07).placed((0, 0.16 * length, lift + 0.25)), "cloth"))
    for x in (-width / 4, width / 4) if width > 1.2 else (0,):
        pillow = cushion((0.55, 0.36, 0.14), 0.07)
        pieces.append((pillow.placed((x, 0.24 - length / 2, lift + 0.45), roll=-0.5), "white"))
    return pieces


def toilet(rng: Generator) -> Pieces:
    radius, seat, tank, long = rng.uniform((0.17, 0.38, 0.3, 1.15), (0.2, 0.43, 0.42, 1.4))
    bowl = [
        (cylinder(0.72 * radius, 0.2, 0.8, 12).placed((0, -0.03, 0.1)), "china"),
        (cylinder(0.56 * radius, seat - 0.22, 1.75, 14).placed((0, 0, seat / 2 + 0.05)), "china"),
        (cylinder(radius, 0.06, sides=14).placed((0, 0, seat - 0.03)), "china"),
        (cylinder(1.04 * radius, 0.025, 0.95, 14).placed((0, 0, seat + 0.02)), "white"),
    ]
    pieces, back = [(mesh.scaled((1, long, 1)), surface) for mesh, surface in bowl], -radius * long - 0.08
    pieces.append((cushion((0.2, 0.3, seat), 0.04).placed((0, back + 0.08, seat / 2)), "china"))
    pieces.append((cushion((0.4, 0.18, tank), 0.03).placed((0, back, seat + tank / 2)), "china"))
    pieces.append((cushion((0.43, 0.21, 0.04), 0.015).placed((0, back, seat + tank + 0.015)), "china"))
    pieces.append((box((0.07, 0.02, 0.015)).placed((0.13, back + 0.1, seat + tank - 0.06)), "metal"))
    if rng.random() < 0.5:
        lid = cylinder(radius, 0.02, sides=14).scaled((1, long, 1))
        pieces.append((lid.placed((0, back + 0.12, seat + radius * long), roll=np.pi / 2), "white"))
    return pieces


def teddy_bear(rng: Generator) -> Pieces:
    size, head, spread = rng.uniform((0.36, 0.19, 0.2), (0.65, 0.24, 0.7))
    pieces = [
        (sphere((0.24, 0.21, 0.3)).placed((0, 0, 0.3)), "fur"),
        (sphere((1.1 * head, head, head)).placed((0, 0.02, 0.74)), "fur"),
        (sphere((0.095, 0.09, 0.075), 8).placed((0, head - 0.01, 0.69)), "white"),
        (sphere((0.035, 0.025, 0.025), 6).placed((0, head + 0.075, 0.715)), "dark"),
    ]
    for side in (-1, 1):
        pieces += [
            (sphere((0.085, 0.04, 0.085), 8).placed((side * 0.8 * head, 0.02, 0.76 + 0.8 * head)), "fur"),
            (sphere(0.024, 6).placed((side * 0.085, 0.88 * head + 0.015, 0.79)), "dark"),
            (sphere((0.08, 0.2, 0.08), 8).placed((side * 0.26, 0.1, 0.4), yaw=-side * spread, roll=-0.5), "fur"),
            (sphere((0.1, 0.23, 0.1), 8).placed((side * 0.19, 0.22, 0.1), yaw=-side * spread), "fur"),
        ]
    return [(mesh.scaled(size), surface) for mesh, surface in pieces]


def suitcase(rng: Generator) -> Pieces:
    width, depth, height, handle = rng.uniform((0.34, 0.2, 0.48, 0.06), (0.5, 0.3, 0.72, 0.4))
    top = height + 0.05
    pieces = [(cushion((width, depth, height), 0.04).placed((0, 0, top - height / 2)), "paint")]
    pieces.append((cushion((width + 0.006, 0.015, height + 0.006), 0.03).placed((0, 0, top - height / 2)), "dark"))
    for x, y in CORNERS:
        wheel = cylinder(0.028, 0.025, sides=7).placed((x * 0.38 * width, y * 0.3 * depth, 0.028), pitch=np.pi / 2)
        pieces.append((wheel, "dark"))
    pieces += [
        (box((0.015, 0.015, handle)).placed((x, -0.3 * depth, top + handle / 2)), "metal") for x in (-0.08, 0.08)
    ]
    pieces.append((box((0.19, 0.03, 0.025)).placed((0, -0.3 * depth, top + handle)), "dark"))
    if rng.random() < 0.5:
        pocket = cushion((0.75 * width, 0.05, 0.45 * height), 0.02)
        return [*pieces, (pocket.placed((0, depth / 2, 0.4 * top)), "paint")]
    return pieces + [
        (box((0.02, depth + 0.015, 0.8 * height)).placed((x * width, 0, 0.54 * top)), "paint") for x in (-0.27, 0, 0.27)
    ]


def plant(rng: Generator) -> Pieces:
    radius, pot, tall, leaf = rng.uniform((0.09, 0.18, 0.15, 0.1), (0.16, 0.36, 0.7, 0.18))
    pieces = [(cylinder(radius, pot, 1.3, 12).placed((0, 0, pot / 2)), "paint")]
    pieces.append((cylinder(1.4 * radius, 0.035, sides=12).placed((0, 0, pot)), "paint"))
    pieces.append((cylinder(0.012, tall, sides=5).placed((0, 0, pot + tall / 2)), "wood"))
    blade = sphere((leaf, rng.uniform(0.025, 0.07), 0.008), 6).placed((leaf, 0, 0))
    for k in range(rng.integers(12, 22)):
        up, height, twist = rng.uniform((0.1, 0, -1), (1.4, 1, 1))
        pieces.append((blade.placed((0, 0, pot + tall * height), yaw=2.4 * k, pitch=-up, roll=twist), "leaf"))
    return pieces


def tv(rng: Generator) -> Pieces:
    width, stand = rng.uniform((0.6, 0.2), (1.15, 0.5))
    height, base = 0.58 * width, width * rng.uniform(0.9, 1.25)
    pieces = legs(rng, base, 0.38, 0.08, "dark")
    pieces.append((box((base, 0.38, stand - 0.08)).placed((0, 0, stand / 2 + 0.04)), "wood"))
    pieces.append((box((0.3, 0.18, 0.02)).placed((0, 0, stand + 0.01)), "dark"))
    pieces.append((box((0.07, 0.03, 0.1)).placed((0, 0, stand + 0.05)), "dark"))
    pieces.append((box((width, 0.05, height)).placed((0, 0, stand + 0.08 + height / 2)), "dark"))
    pieces.append((box((width - 0.05, 0.01, height - 0.05)).placed((0, 0.025, stand + 0.08 + height / 2)), "screen"))
    return pieces


def refrigerator(rng: Generator) -> Pieces:
    width, depth, height, split = rng.uniform((0.55, 0.55, 1.2, 0.3), (0.8, 0.68, 1.85, 0.72))
    pieces = [(box((width, depth, height)).placed((0, 0, height / 2)), "china")]
    pieces.append((box((width - 0.02, 0.01, height - 0.01)).placed((0, depth / 2, height / 2)), "dark"))
    side = 0.4 * width * rng.choice((-1, 1))
    for low, high in ((0.06, split * height - 0.008), (split * height + 0.008, height)):
        door = cushion((width, 0.06, high - low), 0.015)
        pieces.append((door.placed((0, depth / 2 + 0.035, (low + high) / 2)), "china"))
        handle = box((0.025, 0.03, 0.5 * (high - low)))
        pieces.append((handle.placed((side, depth / 2 + 0.085, (low + high + split * height) / 3)), "metal"))
    return pieces


def shelves(rng: Generator) -> Pieces:
    width, depth, gap = rng.uniform((0.55, 0.25, 0.3), (1.1, 0.4, 0.4))
    levels = int(rng.integers(2, 6))
    height = levels * gap + 0.07
    if rng.random() < 0.35:
        pieces = legs(rng, width + 0.04, depth + 0.04, height, "metal")
    else:
        pieces = [(box((0.025, depth, height)).placed((x * width / 2, 0, height / 2)), "wood") for x in (-1, 1)]
        pieces.append((box((width, 0.01, height)).placed((0, -depth / 2, height / 2)), "wood"))
    for level in range(levels + 1):
        z, x = 0.06 + level * gap, rng.uniform(-0.45, -0.1) * width
        pieces.append((box((width, depth, 0.02)).placed((0, 0, z)), "wood"))
        while level < levels and x < width / 2 - 0.14 and rng.random() < 0.88:
            thick, tall = rng.uniform((0.03, 0.15), (0.12, gap - 0.04))
            book = box((thick, 0.7 * depth, tall)).placed((x + thick / 2, 0, z + tall / 2))
            pieces.append((book, ("paint", "cloth", "white", "fabric")[rng.integers(4)]))
            x += thick + 0.004
    return pieces


def clutter(rng: Generator) -> Pieces:
    """A carton, a bin, a ball, a stool, a pouffe or a floor lamp."""
    kind, (width, depth, height) = rng.integers(6), rng.uniform((0.18, 0.18, 0.14), (0.45, 0.4, 0.5))
    if kind == 0:
        return [(box((width, depth, height)).placed((0, 0, height / 2)), "paint")]
    if kind == 1:
        return [(cylinder(0.36 * width, height + 0.1, 1.25, 12).placed((0, 0, height / 2 + 0.05)), "paint")]
    if kind == 2:
        return [(sphere(width / 2, 12).placed((0, 0, width / 2)), "paint")]
    if kind == 3:
        seat = cylinder(0.19, 0.04, sides=12).placed((0, 0, height + 0.22))
        return [(seat, "wood"), *legs(rng, 0.3, 0.3, height + 0.2, "metal")]
    if kind == 4:
        return [(cushion((width + 0.1, depth + 0.1, height), 0.07).placed((0, 0, height / 2)), "fabric")]
    return [(cylinder(0.18, 0.25, 0.6).placed((0, 0, height + 1.1)), "white"), *pedestal(rng, 0.18, height + 1)]


MAKERS: dict[str, Callable[[Generator], Pieces]] = {
    maker.__name__.replace("_", " "): maker
    for maker in (chair, couch, table, bed, toilet, teddy_bear, suitcase, plant, tv, refrigerator, shelves, clutter)
}
