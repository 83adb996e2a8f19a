"""From a state to a picture. A `Look` is all that the picture adds: camera, light, colours, textures and clutter."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from labkit.arm.kinematics import GRIPPER, link_poses
from labkit.arm.layout import WORKCELL, Layout, draw_layout
from labkit.arm.meshes import ARM, BASKET, BODIES, CLUTTER, CUBE, MAX_CLUTTER, TABLE, workcell_model
from labkit.arm.workcell import State, Workcell
from labkit.core.arrays import Array, Vector
from labkit.core.parallel import seeded
from labkit.world.camera import View, look_at
from labkit.world.randomization import Randomization
from labkit.world.raster import f32, kernel
from labkit.world.render import render
from labkit.world.scene import Light, Material, Scene
from labkit.world.shapes import rotation
from labkit.world.textures import pick

MIDDLE_M = (0.38, 0.0, 0.08)  # where the camera and the lamp aim
CUBE_COLOUR, BASKET_COLOUR = (0.8, 0.12, 0.1), (0.15, 0.35, 0.8)
ARM_COLOUR, GRIPPER_COLOUR = (0.88, 0.88, 0.88), (0.15, 0.15, 0.16)
ROOM_COLOURS = ((0.45, 0.45, 0.45), (0.85, 0.83, 0.78), (0.7, 0.58, 0.42))  # floor, wall and table
UNLIKE_CUBE = 0.35  # clutter's colour is at least this far from the cube's: a second red cube would be a riddle
PUT_AWAY = np.array([(0.01, 0, 0, 0), (0, 0.01, 0, 0), (0, 0, 0.01, -1), (0, 0, 0, 1)])  # tiny, and under the floor


@dataclass(frozen=True, eq=False)
class Look:
    view: View
    light: Light
    materials: list[Material]  # one for each body
    poses: Array  # (bodies, 4, 4); the state supplies those of the arm, the cube and the basket
    textures: str  # which bank: "train", "dev" or "test"
    noise: float


def draw_view(rng: np.random.Generator, table: Randomization = WORKCELL) -> View:
    eye = [table.draw(f"camera.{axis}_m", rng) for axis in "xyz"]
    target = [middle + table.draw("camera.aim_m", rng) for middle in MIDDLE_M]
    return look_at(eye, target, table.draw("camera.hfov_deg", rng), table.draw("camera.roll_deg", rng))


def draw_look(
    rng: np.random.Generator, state: State | Layout, table: Randomization = WORKCELL, textures: str = "train"
) -> Look:
    """A random look. Its clutter leaves room for the cube and the basket where `state` has them."""
    view, light, noise = draw_view(rng, table), _draw_light(rng, table), table.draw("camera.noise", rng)
    materials = [_draw_surface(rng, table, usual) for usual in ROOM_COLOURS]
    usual = np.array([CUBE_COLOUR, BASKET_COLOUR, ARM_COLOUR, GRIPPER_COLOUR])
    colours = (usual + table.draw("colours.spread", rng) * rng.standard_normal(usual.shape)).clip(0, 1)
    gloss = max(0.0, table.draw("textures.gloss", rng))
    cube, basket, arm, gripper = (Material(_vector(colour), gloss=gloss) for colour in colours)
    materials += [cube, basket, *[arm] * (GRIPPER + 1), *[gripper] * 6]
    materials += [Material(_clutter_colour(rng)) for _ in range(MAX_CLUTTER)]

    poses = np.tile(np.eye(4), (BODIES, 1, 1))
    poses[TABLE] = pose_of(np.diag([1.25, 1.5, 1]), (0.35, 0, 0))
    poses[CLUTTER:] = _draw_clutter(rng, table, state)
    return Look(view, light, materials, poses, textures, noise)


def scene_of(state: State, look: Look) -> Scene:
    return Scene(workcell_model(), look.materials, look.light, poses_of(state, look), look.textures)


def poses_of(state: State, look: Look) -> Array:
    poses = look.poses.copy()
    poses[CUBE] = pose_of(Rotation.from_quat(state.cube_quaternion).as_matrix() * state.cube_size_m, state.cube_m)
    poses[BASKET, :3, 3] = state.basket_m
    poses[ARM:CLUTTER] = link_poses(state.joints_rad, state.finger_rad, state.arm_height_m)
    return poses


def photograph(state: State, look: Look, rng: np.random.Generator, size_px: int = 128) -> Array:
    """What the camera sees: uint8 (size_px, size_px, 3). `rng` draws the pixel noise."""
    image = render(scene_of(state, look), look.view, (size_px, size_px)).rgb
    return _with_noise(image.ravel(), some_noise((image.size,), rng), f32(look.noise)).reshape(image.shape)


def some_noise(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Standard normal numbers, not to be written to: a random stretch of old ones costs far less than new ones."""
    count = math.prod(shape)
    return _noise(count)[rng.integers(count) :][:count].reshape(shape)


def typical_scene(seed: int = 0) -> tuple[Scene, View]:
    """A randomised workcell at the start of an episode, and its camera."""
    rng = seeded("typical workcell", seed)
    with Workcell(draw_layout(rng)) as workcell:
        state = workcell.state()
    look = draw_look(rng, state, WORKCELL.with_range("shadows.chance", 1, 1))
    return scene_of(state, look), look.view


def _draw_light(rng: np.random.Generator, table: Randomization) -> Light:
    tint = 1 + table.draw("light.warmth", rng) * np.array([1, 0, -1])
    return Light(
        position=_vector(np.array([table.draw(f"light.{axis}_m", rng) for axis in "xyz"])),
        target=MIDDLE_M,
        spread_deg=70,
        colour=_vector(tint * table.draw("light.direct", rng)),
        ambient=_vector(tint * table.draw("light.ambient", rng)),
        shadows=table.chance("shadows.chance", rng),
    )


def _draw_surface(rng: np.random.Generator, table: Randomization, usual: Vector) -> Material:
    vivid = table.draw("colours.vivid", rng)
    colour, other = (1 - vivid) * np.outer((1, 0.5), usual) + vivid * rng.random((2, 3))
    second = colour + table.draw("textures.contrast", rng) * (other - colour)
    texture, tile_m, gloss = pick(rng), table.draw("textures.tile_m", rng), table.draw("textures.gloss", rng)
    textured = table.chance("textures.chance", rng)
    return Material(_vector(colour), _vector(second), texture if textured else -1, tile_m, max(0.0, gloss))


def _clutter_colour(rng: np.random.Generator) -> Vector:
    while np.linalg.norm((colour := rng.random(3)) - CUBE_COLOUR) < UNLIKE_CUBE:
        pass
    return _vector(colour)


def _draw_clutter(rng: np.random.Generator, table: Randomization, state: State | Layout) -> Array:
    """Poses for the clutter. What is not wanted is put away."""
    poses = np.tile(PUT_AWAY, (MAX_CLUTTER, 1, 1))
    # Keep clear of the cube, of the camera's line of sight to it, of the basket and of the arm's base.
    taken_m = np.array([state.cube_m[:2], state.cube_m[:2] + (0.08, 0), state.basket_m[:2], (0, 0)])
    for piece in rng.permutation(MAX_CLUTTER)[: int(table.draw("clutter.count", rng))]:
        sides_m = np.array([table.draw("clutter.size_m", rng) for _ in range(3)])
        clearances_m = sides_m.max() / 2 + np.array([0.06, 0.03, 0.14, 0.09])
        place_m = taken_m[0]
        while (np.linalg.norm(place_m - taken_m, axis=1) < clearances_m).any():
            place_m = rng.uniform((-0.1, -0.6), (0.8, 0.6))
        poses[piece] = pose_of(rotation(rng.uniform(0, np.pi)) * sides_m, (*place_m, sides_m[2] / 2))
    return poses


def pose_of(axes: Array, position_m: Array | tuple[float, ...]) -> Array:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = axes, position_m
    return pose


def _vector(values: Array) -> Vector:
    first, second, third = values.tolist()
    return first, second, third


@kernel
def _with_noise(levels: Array, noise: Array, amount: float) -> Array:
    noisy = np.empty_like(levels)
    for n in range(len(levels)):
        noisy[n] = np.int32(min(max(f32(levels[n]) + amount * noise[n] + f32(0.5), f32(0)), f32(255)))
    return noisy


@cache
def _noise(count: int) -> Array:
    return seeded("pixel noise").standard_normal(2 * count, np.float32)
