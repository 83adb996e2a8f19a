"""How fast the arm may move and where it may go, and the nearest command that keeps to that."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import nnls

from labkit.arm.kinematics import GRIPPER, grasp_point, jacobian, link_poses, links
from labkit.arm.workcell import STEP_S
from labkit.core.arrays import Array
from labkit.core.errors import LabError

TOP_RAD_S, TOP_M_S = 1.0, 0.25  # of any joint, and of the point between the fingertips
JOINTS_RAD = np.array([(-1.6, 1.6), (-1.6, 1.2), (-2.4, 0.15), (-0.8, 0.8), (-0.2, 2.0), (-1.8, 1.8)])
BOX_M = np.array([(0.1, 0.75), (-0.58, 0.58), (0.0, 0.65)])  # x, y and z of the whole gripper; z = 0 is the table
WRIST_M = 0.08  # the elbow's and the wrist's axes stay this far above the table
COMMAND_S = 0.2  # the arm stops by itself this long after its last command
BRAKING_S = 0.4  # no limit is approached faster than its distance over this: a late command, and one left running
MARGIN = 0.002  # metres or radians short of a limit, at which the arm comes to rest
# The gripper's corners in its own frame: the fingers' ends when open and when shut, the knuckles, and the flange.
OUTLINE_M = ((0.016, 0.052, 0.163), (0.016, 0.035, 0.175), (0.038, 0.077, 0.12), (0.038, 0.052, 0.0))
CORNERS_M = np.array([(i * x, j * y, z, 1) for (x, y, z), i, j in product(OUTLINE_M, (1, -1), (1, -1))])
NAMES = (
    *(f"joint {number}'s {end} limit" for number in range(1, 7) for end in ("lower", "upper")),
    *np.repeat(
        ["the near edge", "the far edge", "the right edge", "the left edge", "the floor", "the ceiling"], len(CORNERS_M)
    ).tolist(),
    *["the floor"] * 4,
)


@dataclass(frozen=True)
class Limits:
    """The limits can be made tighter than the defaults, never looser."""

    speed: float = 1.0  # a share of the top speeds
    base_height_m: float = 0.0  # of the underside of the arm's base above the table top; negative if it is below

    def __post_init__(self) -> None:
        if not 0 < self.speed <= 1:
            raise LabError(f"The speed is a share of the top speed: above 0 and at most 1, not {self.speed}.")
        if not abs(self.base_height_m) <= 0.05:
            raise LabError(f"The base must be within 0.05 m of the table top, not {self.base_height_m} m from it.")

    def tip_m(self, joints_rad: Array) -> Array:
        """The point between the fingertips, with z = 0 on the table."""
        return grasp_point(link_poses(joints_rad, 0.0, self.base_height_m))

    def gaps(self, joints_rad: Array) -> Array:
        """(..., limits): how far the arm is from each of `NAMES`, in metres or radians. Negative is beyond it."""
        batch, poses = joints_rad.shape[:-1], link_poses(joints_rad, 0.0, self.base_height_m)
        corners_m = (poses[..., GRIPPER, :, :] @ CORNERS_M.T)[..., :3, None, :]  # (..., axis, 1, corner)
        turns = (joints_rad[..., None] - JOINTS_RAD) * (1, -1)
        walls_m = (corners_m - BOX_M[..., None]) * np.array([[1], [-1]])
        wrist_m = poses[..., 3:GRIPPER, 2, 3] - WRIST_M
        return np.concatenate([turns.reshape(*batch, -1), walls_m.reshape(*batch, -1), wrist_m], axis=-1)

    def broken(self, joints_rad: Array, by: float = 0.0) -> str | None:
        """The name of a limit that the arm is beyond, if there is one."""
        gaps = self.gaps(joints_rad)
        return NAMES[gaps.argmin()] if gaps.min() < -by else None

    def allowed(self, joints_rad: Array, velocities: Array, before: Array) -> Array:
        """The velocities, slowed to the top speeds and turned aside so that the gripper slides along a limit.

        before: the last command's velocities, which may still be running.
        """
        if not velocities.any():
            return velocities
        motion = gripper_jacobian(joints_rad)
        top_rad_s, top_m_s = self.speed * TOP_RAD_S, self.speed * TOP_M_S
        velocities = slowed(velocities, motion[:3], top_rad_s, top_m_s)

        gaps, *nudged = self.gaps(joints_rad + np.vstack([np.zeros(6), 1e-6 * np.eye(6)]))
        slopes, least = (nudged - gaps).T / 1e-6, (MARGIN - np.maximum(gaps, 0)) / BRAKING_S
        if (slopes @ velocities < least).any():
            # "Nearest" is judged by how the gripper moves, so that at the floor it only loses its downward part.
            from_motion = np.linalg.inv(np.linalg.qr(np.vstack([motion, 0.02 * np.eye(6)]), mode="r"))
            velocities = velocities + from_motion @ _shortest(slopes @ from_motion, least - slopes @ velocities)
            velocities = slowed(velocities, motion[:3], top_rad_s, top_m_s)

        # Slopes are straight and the arm moves in arcs, so check where each share of the command really leads.
        shares = np.array([1, 0.5, 0.25, 0.1])
        starts_rad = np.array([joints_rad, joints_rad + STEP_S * before])  # if it comes at once, and a step late
        ahead = self.gaps(starts_rad + shares[:, None, None] * velocities * COMMAND_S)
        safe = shares[(ahead >= np.minimum(self.gaps(starts_rad), 0)).all(axis=(1, 2))]
        return safe[0] * velocities if len(safe) else np.zeros(6)


def slowed(velocities: Array, tip_jacobian: Array, top_rad_s: float, top_m_s: float) -> Array:
    """Slow all joints by one factor, so that no joint and not the tip is too fast, and the direction is kept.

    velocities: (6,) rad/s. They are returned as they are if they are within both limits, and may all be 0.
    tip_jacobian: (3, 6). `tip_jacobian @ velocities` is the tip's velocity in m/s, whose length is its speed.
    """
    joint_share = np.abs(velocities).max() / top_rad_s
    tip_share = np.linalg.norm(tip_jacobian @ velocities) / top_m_s
    return velocities / max(1.0, joint_share, tip_share)


def gripper_jacobian(joints_rad: Array) -> Array:
    """(6, 6): the tip's velocity, then the gripper's spin, for each joint."""
    poses = link_poses(joints_rad)
    axes = np.array([poses[joint, :3, :3] @ links()[joint].axis for joint in range(1, GRIPPER)])
    return jacobian(axes, poses[1:GRIPPER, :3, 3], grasp_point(poses))


def _shortest(matrix: Array, least: Array) -> Array:
    """The shortest x with `matrix @ x >= least`, or 0 if there is none: found through the dual problem."""
    dual, wanted = np.vstack([matrix.T, least]), np.eye(matrix.shape[1] + 1)[-1]
    left = dual @ nnls(dual, wanted)[0] - wanted
    return -left[:-1] / left[-1] if abs(left[-1]) > 1e-9 else np.zeros(matrix.shape[1])
