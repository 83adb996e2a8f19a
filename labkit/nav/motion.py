"""The robot's actions and how they move it. A pose is (x, y, heading): metres, and radians with left positive."""

import numpy as np

from labkit.core.arrays import Array

STEP_M = 0.2
RADIUS_M = 0.16
HEIGHT_M = 0.5  # the robot passes under anything higher
SUCCESS_M = 0.3  # from the robot's centre to the goal
MAX_STEPS = 40
FRAME_PX = (168, 126)  # what its camera gives

# Seven turns from left to right, each followed by a step forward, and then "stop".
TURNS_RAD = np.radians([45, 30, 15, 0, -15, -30, -45, 0])
FORWARD_M = np.array([STEP_M] * 7 + [0.0])
MOVES = np.column_stack([TURNS_RAD, FORWARD_M])
ACTIONS = len(TURNS_RAD)
STRAIGHT, STOP = 3, 7


def drive(poses: Array, turn_rad: Array, forward_m: Array) -> Array:
    """New poses after each robot turns and then drives straight ahead.

    poses: (robots, 3) x, y and heading; heading 0 looks along x, and left is positive. Leave this array unchanged.
    turn_rad, forward_m: (robots,).
    """
    heading = poses[:, 2] + turn_rad
    x, y = poses[:, 0] + forward_m * np.cos(heading), poses[:, 1] + forward_m * np.sin(heading)
    return np.column_stack([x, y, heading])
