"""What stands in the stand-in: the arm at full detail, photographed surfaces, and things that training never shows."""

from functools import cache
from pathlib import Path

import numpy as np
import pybullet_data
from PIL import Image, ImageOps
from skimage import data

from labkit.arm.kinematics import GRIPPER, links
from labkit.arm.meshes import ARM, BODIES, CLUTTER, read_stl, workcell_meshes
from labkit.core.arrays import Array
from labkit.world import textures
from labkit.world.scene import Material, Model, Part, assemble
from labkit.world.shapes import Mesh, box, cushion, cylinder, sphere

FAN, BLADES, PERSON, PERSONS_ARM = range(BODIES, BODIES + 4)  # more bodies, after the workcell's
SKIN = BODIES + 4  # a material with no body of its own
WOOD, BRICK, GRAVEL, GRASS = range(4)
# Of the clutter. Orange, pink and brown are the cube's neighbours, and the blue is the basket's.
CLUTTER_COLOURS = (
    (0.95, 0.5, 0.1),
    (0.95, 0.5, 0.6),
    (0.45, 0.28, 0.15),
    (0.2, 0.4, 0.75),
    (0.9, 0.8, 0.15),
    (0.5, 0.2, 0.55),
    (0.15, 0.55, 0.25),
    (0.92, 0.92, 0.9),
    (0.1, 0.1, 0.1),
)


@cache
def photographs() -> Array:
    """A texture bank from photographs that are installed with PyBullet and scikit-image. No split has any of them."""
    with Image.open(Path(pybullet_data.getDataPath()) / "table" / "table.png") as wood:
        photos = [wood.convert("L"), *(Image.fromarray(photo()) for photo in (data.brick, data.gravel, data.grass))]
    small = [ImageOps.autocontrast(photo.resize((textures.TEXTURE_PX,) * 2), cutoff=1) for photo in photos]
    return textures.pack([np.asarray(photo) / 255 for photo in small])


def materials(second_table: bool) -> list[Material]:
    """One for each body, and last the skin. The cube, the basket and the arm are not quite the colours of training."""
    floor = Material((0.2, 0.22, 0.27), (0.55, 0.56, 0.6), GRASS, 0.8)
    wall = Material((0.55, 0.3, 0.22), (0.85, 0.8, 0.72), BRICK, 1.2)
    wood = Material((0.62, 0.45, 0.3), (0.85, 0.72, 0.54), WOOD, 1.0, gloss=0.7)
    stone = Material((0.12, 0.1, 0.1), (0.85, 0.72, 0.66), GRAVEL, 0.9, gloss=0.9)
    cube, basket = Material((0.74, 0.16, 0.15), gloss=0.5), Material((0.13, 0.3, 0.68), gloss=0.6)
    arm, fingers = Material((0.92, 0.91, 0.88), gloss=0.8), Material((0.2, 0.2, 0.21), gloss=0.6)
    clutter = [Material(colour, gloss=0.6) for colour in CLUTTER_COLOURS]
    shirt = Material((0.15, 0.2, 0.3), (0.6, 0.62, 0.66), BRICK, 0.5)
    others = [fingers, clutter[7], shirt, shirt, Material((0.87, 0.62, 0.5))]
    table = stone if second_table else wood
    return [floor, wall, table, cube, basket, *[arm] * (GRIPPER + 1), *[fingers] * 6, *clutter, *others]


@cache
def standin_model() -> Model:
    meshes = workcell_meshes()
    for number, link in enumerate(links()):
        points, faces = np.unique(read_stl(link.mesh).reshape(-1, 3), axis=0, return_inverse=True)
        plinth = meshes[ARM][-1:] if number == 0 else []
        meshes[ARM + number] = [Mesh(points, faces.reshape(-1, 3), smooth=True), *plinth]
    meshes |= {CLUTTER + number: _household()[number % 4] for number in range(len(CLUTTER_COLOURS))}

    # The fan faces x, around its hub. The person faces x too, with feet at 0; the arm points along x from the shoulder.
    meshes[FAN] = [cylinder(0.02, 0.9).placed((-0.08, 0, -0.45)), sphere((0.09, 0.06, 0.06), 16).placed((-0.07, 0, 0))]
    blade = sphere((0.008, 0.055, 0.085), 12).placed((0.03, 0, 0.093), yaw=0.4)
    meshes[BLADES] = [blade.placed(roll=turn * 2 * np.pi / 3) for turn in range(3)]
    legs = [cylinder(0.065, 0.85, 1.4, 16).placed((0, y, 0.425)) for y in (-0.1, 0.1)]
    hanging = cylinder(0.04, 0.5, 1.3, 16).placed((0, 0.25, 1.15))
    meshes[PERSON] = [*legs, cushion((0.24, 0.42, 0.62), 0.07).placed((0, 0, 1.14)), hanging]
    meshes[PERSONS_ARM] = [cylinder(0.052, 0.3, 0.85, 16).placed((0.15, 0, 0), pitch=np.pi / 2)]
    skin = [
        (PERSON, sphere((0.1, 0.085, 0.12), 16).placed((0.01, 0, 1.6))),
        (PERSON, sphere((0.04, 0.025, 0.08), 12).placed((0, 0.25, 0.84))),
        (PERSONS_ARM, cylinder(0.04, 0.3, 0.7, 16).placed((0.45, 0, 0), pitch=np.pi / 2)),
        (PERSONS_ARM, sphere((0.085, 0.048, 0.022), 12).placed((0.66, 0, 0))),
    ]
    parts = [Part(mesh, body, material=body) for body, shapes in meshes.items() for mesh in shapes]
    return assemble(parts + [Part(mesh, body, SKIN) for body, mesh in skin])


@cache
def _household() -> list[list[Mesh]]:
    """A mug, a bottle, a pile of books and a fruit, each within a 1 m cube."""
    handle = [box((0.1, 0.25, 0.1)).placed((0, 0.37, z)) for z in (-0.2, 0.25)]
    return [
        [cylinder(0.32, 1, 1.15, 20).placed((0, -0.1, 0)), *handle, box((0.1, 0.08, 0.5)).placed((0, 0.46, 0.02))],
        [cylinder(0.5, 0.6, 1, 20).placed((0, 0, -0.2)), cylinder(0.5, 0.4, 0.25, 20).placed((0, 0, 0.3))],
        [box((0.9, 0.8, 0.32)).placed((0, 0, level / 3), yaw=0.2 * level) for level in (-1, 0, 1)],
        [sphere(0.5, 20)],
    ]
