"""What is drawn on the arm's camera image: where things belong, and where the network thinks they are."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from PIL import Image, ImageColor, ImageDraw
from scipy.ndimage import binary_dilation, binary_erosion

from labkit.arm.controller import ArmController, Belief
from labkit.arm.heatmaps import near_peak, soft_argmax
from labkit.arm.kinematics import link_poses
from labkit.arm.layout import BASKET_WIDTH_M, WORKCELL
from labkit.arm.looks import typical_scene
from labkit.arm.meshes import ARM, CLUTTER, CUBE
from labkit.core.arrays import Array
from labkit.core.figures import ORANGE, SKY
from labkit.core.images import resize
from labkit.robots.arm import Arm
from labkit.robots.arm_camera import TAPE_M, training_pose, training_square, view_of
from labkit.world.camera import project
from labkit.world.render import render

SHOWN_PX = 512
GUIDE = "#00ffa0"

_scene = cache(typical_scene)


def marks_of(belief: Belief) -> Array:
    """(2, 2): where the network sees the cube and the gripper, as shares of the image's width and height."""
    if belief.heatmaps is None:  # `paper` gives only positions in space, so this trusts that the camera is aligned
        return project([belief.cube_m, belief.tip_m], view_of(training_pose()), (1, 1))
    cube, _, left, right = soft_argmax(near_peak(torch.tensor(belief.heatmaps)[None].log()))[0].numpy()
    return np.array([cube, (left + right) / 2])


def preview(arm: Arm, controller: ArmController) -> tuple[Array, Belief]:
    """The camera's view under the guides and the network's marks, and what the network believes. Nothing moves."""
    image, joints_rad = training_square(arm.frame()[0], arm.hfov_deg), arm.joints()
    fresh = ArmController(controller.network)
    fresh.act(image, joints_rad)
    assert fresh.belief
    return with_marks(with_guides(image, joints_rad, arm.limits.base_height_m), marks_of(fresh.belief)), fresh.belief


def with_marks(image: Array, marks: Array) -> Array:
    """The image with an orange square on the cube and a white cross on the gripper."""
    picture = Image.fromarray(image)
    pen, half = ImageDraw.Draw(picture), picture.width / 36
    if np.isfinite(marks).all():
        (u, v), (x, y) = (marks * picture.size).tolist()
        for cube, gripper, width in (("black", "black", 4), (ORANGE, "white", 2)):
            pen.line([(u + i * half, v + j * half) for i, j in _ROUND], cube, width)
            pen.line([(x - half, y), (x + half, y)], gripper, width)
            pen.line([(x, y - half), (x, y + half)], gripper, width)
    return np.array(picture)


def with_guides(image: Array, joints_rad: Array, base_height_m: float = 0.0) -> Array:
    """The image under what the training camera would see: the arm, the cube's square, the basket's places."""
    size, view, (scene, _) = (SHOWN_PX, SHOWN_PX), view_of(training_pose()), _scene()
    poses = np.array(scene.poses)
    poses[CUBE:, 2, 3] = -5  # all but the arm goes under the floor
    poses[ARM:CLUTTER] = link_poses(joints_rad, 0.0, base_height_m)
    bodies = render(replace(scene, poses=poses), view, size, antialias=False).ids
    arm = (bodies >= ARM) & (bodies < CLUTTER)
    edge, shown = arm & ~binary_erosion(arm, iterations=2), resize(image, *size)
    shown[binary_dilation(edge)], shown[edge] = 0, ImageColor.getrgb(GUIDE)

    picture = Image.fromarray(shown)
    pen = ImageDraw.Draw(picture)
    along, aside = WORKCELL.ranges["basket.x_m"], WORKCELL.ranges["basket.side_m"]
    x_m, y_m, half_m = (along.low + along.high) / 2, (aside.low + aside.high) / 2, BASKET_WIDTH_M / 2
    baskets_m = [[(x_m + i * half_m, side * y_m + j * half_m, 0) for i, j in _ROUND] for side in (1, -1)]
    for outline_m, colour in (([*TAPE_M, TAPE_M[0]], GUIDE), *((each, SKY) for each in baskets_m)):
        for ink, width in (("black", 4), (colour, 2)):
            pen.line(project(outline_m, view, size).ravel().tolist(), ink, width)
    return np.array(picture)


_ROUND = ((-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1))
