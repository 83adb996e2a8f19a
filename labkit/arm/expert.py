"""The scripted expert: five stages, straight lines, and the simulator's full state.

It has no memory. The stage is read from the state at every step, so it can label any state, however the arm got
there, and it tries again by itself after a missed or dropped cube.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from labkit.arm.kinematics import GRIPPER, grasp_point, jacobian, link_poses
from labkit.arm.workcell import Command, State, in_basket, within_speed_limit
from labkit.core.arrays import Array

STAGES = ("reach", "close", "lift", "carry", "open")
HOVER_M = 0.09  # the approach starts this far above the cube
GRIP_M = 0.018  # the cube is gripped this far above its bottom: low, but closing fingers clear the table
CARRY_M = 0.18  # height of the grasp point over the basket
LIFTED_M = 0.12  # from this height on, the cube clears the basket's rim
AT_CUBE_M = (0.018, 0.018, 0.011)  # close within this ellipsoid around the target
AT_BASKET_M = 0.035
EMPTY_RAD = 0.75  # fingers that have closed this far hold nothing
POINTING_DOWN = np.diag([1.0, -1.0, -1.0])


def line_velocity(tip_m: Array, waypoint_m: Array, speed_m_s: float = 0.3, gain_per_s: float = 3.5) -> Array:
    """Velocity (3,) along the straight line from the tip to a waypoint, slowing down on arrival.

    Its length is `gain_per_s` times the distance left, but at most `speed_m_s`. At the waypoint it is zero.
    """
    velocity = gain_per_s * (waypoint_m - tip_m)
    return velocity * speed_m_s / max(float(np.linalg.norm(velocity)), speed_m_s)


def joint_velocities(jacobian: Array, twist: Array, damping: float = 0.02) -> Array:
    """Inverse kinematics for velocities, by damped least squares: (joints,) rad/s.

    jacobian: (6, joints), how each joint moves the gripper. twist: (6,), the wanted velocity and spin.
    """
    return jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + damping**2 * np.eye(len(twist)), twist)


def choose_stage(holding: bool, at_cube: bool, lifted: bool, over_basket: bool) -> str:
    """Which of "reach", "close", "lift", "carry" and "open" the expert is in.

    holding: the cube is gripped firmly. at_cube: the fingers are around it.
    lifted: the tip is higher than the basket's rim. over_basket: the tip is above the basket's middle.
    """
    if not holding:
        return "close" if at_cube else "reach"
    if not lifted:
        return "lift"
    return "open" if over_basket else "carry"


def stage_of(state: State) -> str:
    """Measure the four facts that `choose_stage` needs."""
    over_basket = np.linalg.norm((state.tip_m - state.basket_m)[:2]) < AT_BASKET_M
    if in_basket(state) or (np.linalg.norm((state.cube_m - state.basket_m)[:2]) < 0.06 and not state.closing):
        return "open"  # the cube is on its way down: do not chase it
    # Once the fingers are moving, let them finish unless the cube is plainly out of their reach.
    miss = np.linalg.norm((state.tip_m - grasp_target(state)) / AT_CUBE_M)
    at_cube = (miss < 2 and state.finger_rad < EMPTY_RAD) if state.closing else (miss < 1 and state.finger_rad < 0.2)
    holding = state.holding and state.closing
    return choose_stage(holding, bool(at_cube), bool(state.tip_m[2] > LIFTED_M), bool(over_basket))


def grasp_target(state: State) -> Array:
    return state.cube_m + (0, 0, GRIP_M - state.cube_size_m / 2)


def waypoint(stage: str, state: State) -> Array:
    """Where the tip is heading in this stage."""
    if stage in ("carry", "open"):
        return np.append(state.basket_m[:2], CARRY_M)
    if stage == "lift":
        return np.append(state.tip_m[:2], CARRY_M + 0.04)
    target_m = grasp_target(state)
    x, y, height = state.tip_m - target_m
    # Go down only with open fingers and from within a narrow cone above the cube, or a finger lands on it.
    lined_up = np.hypot(x, y) < 0.02 + 0.2 * max(height, 0) and state.finger_rad < 0.3
    return target_m if stage == "close" or lined_up else target_m + (0, 0, HOVER_M)


def gripper_action(stage: str, state: State) -> str | None:
    """Repeat a command until the fingers have obeyed it; then leave them alone."""
    if stage == "close":
        return "close"
    if stage in ("reach", "open") and (state.closing or state.finger_rad > 0.1):
        return "open"
    return None


def expert(state: State) -> Command:
    """The expert's command in any state."""
    stage = stage_of(state)
    poses = link_poses(state.joints_rad)
    tilt_rad = Rotation.from_matrix(POINTING_DOWN @ poses[GRIPPER, :3, :3].T).as_rotvec()
    twist = np.concatenate([line_velocity(state.tip_m, waypoint(stage, state)), 3.0 * tilt_rad])
    axes, origins_m = poses[1:GRIPPER, :3, 2], poses[1:GRIPPER, :3, 3]  # every joint turns about its link's z
    velocities = joint_velocities(jacobian(axes, origins_m, grasp_point(poses)), twist)
    return Command(within_speed_limit(velocities), gripper_action(stage, state))
