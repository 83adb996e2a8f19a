"""What varies from one episode to the next: the table of ranges, and the part of it that physics feels."""

from dataclasses import dataclass

import numpy as np

from labkit.core.arrays import Array
from labkit.world.randomization import Randomization, Range

BASKET_WIDTH_M, BASKET_HEIGHT_M, BOARD_M = 0.18, 0.09, 0.008
HOME_RAD = (0.0, -0.522, -0.726, 0.0, 1.247, 0.0)  # the gripper points down, 25 cm above the table

WORKCELL = Randomization(
    {
        "cube.x_m": Range(0.22, 0.62, 0.42, "the cube's distance in front of the arm"),
        "cube.y_m": Range(-0.2, 0.2, 0, "and to its left"),
        "cube.yaw_rad": Range(-0.79, 0.79, 0, "how it is turned"),
        "cube.size_m": Range(0.03, 0.05, 0.045, "its side"),
        "cube.astray": Range(0.25, 0.25, 0, "chance that a demonstration's cube lies far out, opposite the basket"),
        "basket.left": Range(0.5, 0.5, 1, "chance that the basket is on the arm's left"),
        "basket.x_m": Range(0.2, 0.42, 0.31, "its distance in front of the arm"),
        "basket.side_m": Range(0.39, 0.43, 0.41, "and to the side, clear of the open gripper"),
        "basket.sliding": Range(0.15, 0.15, 0, "chance that its keypoint slides, when `lab`'s controller trains"),
        "arm_height.m": Range(0, 0.015, 0.0075, "of the arm's base above the table"),
        "start_pose.spread_rad": Range(0.08, 0.08, 0, "standard deviation of each joint's first angle"),
        "delay.command": Range(0.5, 0.5, 0, "chance that an episode's commands arrive one step late"),
        "delay.image": Range(0.4, 0.4, 0, "chance that images are one step older than joint angles, in training"),
        "colours.spread": Range(0.07, 0.07, 0, "standard deviation around the cube's, basket's and arm's colours"),
        "colours.vivid": Range(1, 1, 0, "how far the table, floor and wall move to any colour at all"),
        "textures.chance": Range(0.9, 0.9, 0, "chance that the table, the floor or the wall has a texture"),
        "textures.contrast": Range(0.2, 1, 0.5, "between a texture's two colours"),
        "textures.tile_m": Range(0.25, 1.5, 1, "size of one repeat"),
        "textures.gloss": Range(-0.4, 0.6, 0, "strength of highlights; none below 0"),
        "light.x_m": Range(-0.5, 1.8, 0.9, "the lamp's place"),
        "light.y_m": Range(-1.3, 1.3, 0.4, "to the left"),
        "light.z_m": Range(1.1, 2.2, 1.8, "above the table"),
        "light.direct": Range(0.2, 0.9, 0.55, "the lamp's brightness"),
        "light.ambient": Range(0.3, 0.75, 0.5, "light that comes from all around"),
        "light.warmth": Range(-0.12, 0.15, 0, "from bluish to reddish"),
        "shadows.chance": Range(0.9, 0.9, 0, "chance that the lamp casts shadows"),
        "camera.x_m": Range(1.0, 1.2, 1.1, "the camera's place; it faces the arm"),
        "camera.y_m": Range(-0.1, 0.1, 0, "to the left"),
        "camera.z_m": Range(0.75, 0.95, 0.85, "above the table"),
        "camera.aim_m": Range(-0.04, 0.04, 0, "how far it aims beside the middle of the table, on each axis"),
        "camera.roll_deg": Range(-4, 4, 0, "its roll"),
        "camera.hfov_deg": Range(56, 64, 60, "its field of view"),
        "camera.noise": Range(0, 6, 0, "standard deviation of its pixel noise, in levels of 255"),
        "clutter.count": Range(0, 10, 0, "boxes, cylinders and balls on the table, rounded down"),
        "clutter.size_m": Range(0.025, 0.12, 0.06, "each of their sides"),
        "lens.exposure": Range(-0.6, 0.6, 0, "in stops; the lens rows spoil a frame anew whenever it is trained on"),
        "lens.gamma": Range(0.7, 1.4, 1, "contrast"),
        "lens.saturation": Range(0.7, 1.3, 1, "0 is grey"),
        "lens.cast": Range(0, 0.08, 0, "error of the white balance"),
        "lens.uneven": Range(-0.5, 0.7, 0, "patches of light and shade; none below 0"),
        "lens.blur": Range(-0.5, 1, 0, "how much of a 3x3 average is mixed in; none below 0"),
        "lens.grain": Range(-0.03, 0.07, 0, "noise in brightness; none below 0"),
    }
)
PHYSICAL_GROUPS = ("cube", "basket", "arm_height", "start_pose", "delay")  # the others change only the picture


@dataclass(frozen=True)
class Dynamics:
    """Masses, friction and motors. Training only ever has these values; the stand-in has others."""

    cube_kg: float = 0.05
    friction: float = 1.0  # of the cube
    motor_gains: tuple[float, ...] = (1.0,) * 6  # each joint turns this many times as fast as it is told to
    finger_rad_s: float = 2.0


@dataclass(frozen=True)
class Layout:
    """How an episode starts."""

    cube_m: Array  # (3,) its centre
    cube_yaw_rad: float
    cube_size_m: float
    basket_m: Array  # (3,) the middle of its floor
    arm_height_m: float
    start_rad: Array  # (6,)
    delay_steps: int
    dynamics: Dynamics = Dynamics()


def draw_layout(rng: np.random.Generator, table: Randomization = WORKCELL) -> Layout:
    size_m = table.draw("cube.size_m", rng)
    side = 1 if table.chance("basket.left", rng) else -1
    return Layout(
        cube_m=np.array([table.draw("cube.x_m", rng), table.draw("cube.y_m", rng), size_m / 2]),
        cube_yaw_rad=table.draw("cube.yaw_rad", rng),
        cube_size_m=size_m,
        basket_m=np.array([table.draw("basket.x_m", rng), side * table.draw("basket.side_m", rng), 0.0]),
        arm_height_m=table.draw("arm_height.m", rng),
        start_rad=HOME_RAD + table.draw("start_pose.spread_rad", rng) * rng.standard_normal(6),
        delay_steps=int(table.chance("delay.command", rng)),
    )


def basket_boards() -> tuple[Array, Array]:
    """The centres and the sizes, each (5, 3), of the basket's floor and four sides."""
    width, height, edge = BASKET_WIDTH_M, BASKET_HEIGHT_M, (BASKET_WIDTH_M - BOARD_M) / 2
    centres = [(0, 0, BOARD_M / 2), *((x, y, height / 2) for x, y in [(edge, 0), (-edge, 0), (0, edge), (0, -edge)])]
    sizes = [(width, width, BOARD_M), *[(BOARD_M, width, height)] * 2, *[(width, BOARD_M, height)] * 2]
    return np.array(centres), np.array(sizes)
