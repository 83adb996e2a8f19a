"""Where the xArm6's links are, for whole batches of joint angles at once and with no simulator running.

The numbers come from the URDF that PyBullet simulates. Frames: x points from the base across the table, z is up.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pybullet_data
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from labkit.core.arrays import Array

URDF = Path(pybullet_data.getDataPath()) / "xarm" / "xarm6_with_gripper.urdf"
GRIPPER, LEFT_FINGER, RIGHT_FINGER = 7, 9, 12  # link numbers, the same here as in PyBullet
GRASP_POINT_M = (0.0, 0.0, 0.165)  # between the fingertips, in the gripper's frame
FINGERTIP_M = (0.0, -0.02, 0.05)  # in the left finger's frame; the right one mirrors it
SHUT_RAD = 0.85  # the angle of all six finger joints when the gripper is shut; 0 is wide open


@dataclass(frozen=True)
class Link:
    """A rigid part of the arm, and the joint that it hangs on."""

    parent: int  # -1 is the mount on the table
    parent_from_joint: Array
    axis: Array  # zero for a fixed joint
    mesh: Path


@cache
def links() -> tuple[Link, ...]:
    """The base, six arm links, the gripper's body and its six finger links."""
    robot = ElementTree.parse(URDF).getroot()
    numbers, found = {"world": -1}, []

    def attribute(element: ElementTree.Element, path: str, name: str) -> str:
        return next((child.attrib[name] for child in element.findall(path)), "0 0 0")

    def vector(element: ElementTree.Element, path: str, name: str) -> Array:
        return np.array(attribute(element, path, name).split(), dtype=float)

    for number, joint in enumerate(robot.findall("joint")):
        name = attribute(joint, "child", "link")
        numbers[name] = number
        origin = np.eye(4)
        origin[:3, :3] = Rotation.from_euler("xyz", vector(joint, "origin", "rpy")).as_matrix()
        origin[:3, 3] = vector(joint, "origin", "xyz")
        mesh = attribute(robot, f"link[@name='{name}']/visual/geometry/mesh", "filename").removeprefix("package://")
        parent = numbers[attribute(joint, "parent", "link")]
        found.append(Link(parent, origin, vector(joint, "axis", "xyz"), URDF.parent / mesh))
    return tuple(found)


def link_poses(joints_rad: Array, finger_rad: ArrayLike = 0.0, arm_height_m: ArrayLike = 0.0) -> Array:
    """Forward kinematics: (..., 14, 4, 4) `world_from_link` matrices for (..., 6) joint angles."""
    batch = joints_rad.shape[:-1]
    angles = np.zeros((*batch, len(links())))
    angles[..., 1:GRIPPER] = joints_rad
    angles[..., GRIPPER + 1 :] = np.asarray(finger_rad)[..., None]
    turns = angles[..., None] * np.array([link.axis for link in links()])

    poses = np.broadcast_to(np.eye(4), (*angles.shape, 4, 4)).copy()
    poses[..., :3, :3] = Rotation.from_rotvec(turns.reshape(-1, 3)).as_matrix().reshape(*angles.shape, 3, 3)
    poses[..., 0, 2, 3] = arm_height_m
    for number, link in enumerate(links()[1:], start=1):
        poses[..., number, :, :] = poses[..., link.parent, :, :] @ link.parent_from_joint @ poses[..., number, :, :]
    return poses


def point_on(poses: Array, link: int, point_m: ArrayLike) -> Array:
    """World position (..., 3) of a point fixed to one link."""
    return poses[..., link, :3, :3] @ np.asarray(point_m) + poses[..., link, :3, 3]


def grasp_point(poses: Array) -> Array:
    """World position (..., 3) of the point between the fingertips."""
    return point_on(poses, GRIPPER, GRASP_POINT_M)


def fingertips(poses: Array) -> Array:
    """World positions (..., 2, 3) of the left and right fingertip."""
    mirrored = np.multiply(FINGERTIP_M, (1, -1, 1))
    return np.stack([point_on(poses, LEFT_FINGER, FINGERTIP_M), point_on(poses, RIGHT_FINGER, mirrored)], axis=-2)


def jacobian(axes: Array, origins_m: Array, tip_m: Array) -> Array:
    """(6, joints): how the gripper moves when each joint alone turns at 1 rad/s.

    axes: (joints, 3) unit vector along each joint's axis. origins_m: (joints, 3) a point on each axis.
    tip_m: (3,). All are in the world's frame.
    Column j holds the tip's velocity (rows 0 to 2), then the gripper's angular velocity (rows 3 to 5).
    """
    return np.vstack([np.cross(axes, tip_m - origins_m).T, axes.T])
