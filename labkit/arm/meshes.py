"""The workcell's shapes for drawing. The stock arm has 100,000 triangles; here each link is a few convex hulls."""

from functools import cache
from pathlib import Path

import numpy as np

from labkit.arm.kinematics import GRIPPER, links
from labkit.arm.layout import basket_boards
from labkit.core.arrays import Array
from labkit.world.scene import Model, Part, assemble
from labkit.world.shapes import Mesh, box, cylinder, hull, quad, sphere

# Body numbers, as in `Frame.ids`. Each body has the material of the same number.
FLOOR, WALL, TABLE, CUBE, BASKET, ARM = range(6)
CLUTTER, MAX_CLUTTER = ARM + 14, 9
BODIES = CLUTTER + MAX_CLUTTER

SLICES = (2, 1, 5, 3, 3, 2, 1, 2, 1, 2, 1, 1, 2, 1)  # hulls for each link: long, bent links need more


def read_stl(path: Path) -> Array:
    """The (triangles, 3, 3) corners in a binary STL file."""
    record = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("flags", "<u2")])
    return np.fromfile(path, record, offset=84)["corners"]


def light_hulls(triangles: Array, slices: int, directions: Array) -> list[Mesh]:
    """Cut a shape into slices along its length, and wrap the outermost points of each in these directions."""
    points = np.vstack([triangles[:, 0] + share * (triangles[:, 1] - triangles[:, 0]) for share in (0, 0.33, 0.67)])
    along = points[:, np.ptp(points, axis=0).argmax()]
    place = (along - along.min()) / np.ptp(along) * slices
    pieces = [points[np.abs(place - number - 0.5) < 0.6] for number in range(slices)]  # they overlap a little
    return [hull(piece[np.unique((directions @ piece.T).argmax(axis=1))], smooth=True) for piece in pieces]


@cache
def workcell_model() -> Model:
    return assemble([Part(mesh, body, material=body) for body, parts in workcell_meshes().items() for mesh in parts])


def workcell_meshes() -> dict[int, list[Mesh]]:
    """Every body in its own frame. The table, the cube and the clutter are 1 m a side: their poses scale them."""
    meshes = {
        FLOOR: [quad(12, 12).placed((0, 0, -0.75))],
        WALL: [quad(4, 12).placed((-1.0, 0, 1), pitch=np.pi / 2)],
        TABLE: [box((1, 1, 0.04)).placed((0, 0, -0.02))],
        CUBE: [box((1, 1, 1))],
        BASKET: [box(size).placed(centre) for centre, size in zip(*basket_boards(), strict=True)],
    }
    for number, (link, slices) in enumerate(zip(links(), SLICES, strict=True)):
        directions = sphere(1.0, sides=10 if number <= GRIPPER else 6).placed(yaw=0.2, pitch=0.1).vertices
        meshes[ARM + number] = light_hulls(read_stl(link.mesh), slices, directions)
    meshes[ARM].append(cylinder(0.075, 0.02).placed((0, 0, -0.009)))  # the plinth, as high as the arm is mounted
    shapes = (box((1, 1, 1)), cylinder(0.5, 1), sphere(0.5, sides=8))
    return meshes | {CLUTTER + number: [shapes[number % len(shapes)]] for number in range(MAX_CLUTTER)}
