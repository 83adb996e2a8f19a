"""The workcell in PyBullet: an xArm6 with its gripper, a table, a cube and a basket."""

from collections import deque
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from labkit.arm.kinematics import GRIPPER, LEFT_FINGER, RIGHT_FINGER, SHUT_RAD, URDF, grasp_point, link_poses
from labkit.arm.layout import BASKET_HEIGHT_M, BASKET_WIDTH_M, Layout, basket_boards
from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.world.bullet import Client

STEP_S = 0.1  # one command lasts this long
PHYSICS_STEPS = 24  # PyBullet steps in one command: 240 Hz
FIRM_STEPS = 3  # a grasp counts once this many steps in a row have ended with it
MAX_SPEED_RAD_S = 1.5
GRIPPER_ACTIONS = (None, "open", "close")  # the paper's three classes; None leaves the gripper as it is

ARM_JOINTS = range(1, GRIPPER)
FINGER_DRIVE, *FINGER_FOLLOWERS = range(GRIPPER + 1, GRIPPER + 7)
TORQUES_NM = (100, 100, 64, 64, 64, 40)
GRIP_NM = 1.0  # squeeze harder, and PyBullet's solver no longer converges: the cube then creeps out


@dataclass(frozen=True)
class Command:
    """What the arm is told to do for the next 0.1 s."""

    velocities: Array  # (6,) rad/s, base first
    gripper: str | None = None  # "open", "close" or None


@dataclass(frozen=True)
class State:
    """The simulator's truth at one instant. The expert reads all of it; a network is given `joints_rad` only."""

    joints_rad: Array  # (6,)
    finger_rad: float  # 0 is wide open, 0.85 is shut
    tip_m: Array  # (3,) the point between the fingertips
    cube_m: Array  # (3,) the cube's centre
    cube_quaternion: Array  # (4,) x, y, z, w
    cube_size_m: float
    arm_height_m: float  # of the arm's base above the table
    basket_m: Array  # (3,) the middle of the basket's floor
    closing: bool  # the last gripper command was "close"
    holding: bool  # both fingers have pressed on the cube for 0.2 s, so the grasp is firm


def in_basket(state: State) -> bool:
    """Is the cube's centre inside the basket, below its rim?"""
    x, y, z = state.cube_m - state.basket_m
    return bool(max(abs(x), abs(y)) < BASKET_WIDTH_M / 2 and 0 < z < BASKET_HEIGHT_M)


def within_speed_limit(velocities: Array) -> Array:
    """Slow all joints down alike if one is too fast, so that the gripper keeps its direction."""
    return velocities / max(1.0, np.abs(velocities).max() / MAX_SPEED_RAD_S)


class Workcell:
    """One episode's physics. Motors follow joint velocities; only contact and friction hold the cube."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.bullet = Client()
        self.bullet.setGravity(0, 0, -9.81)
        self.bullet.setTimeStep(STEP_S / PHYSICS_STEPS)
        self.table = self._add_boxes([(0.4, 0, -0.05)], [(3, 3, 0.1)], (0, 0, 0))
        self.basket = self._add_boxes(*basket_boards(), layout.basket_m)
        self.cube = self._add_boxes([(0, 0, 0)], [(layout.cube_size_m,) * 3], layout.cube_m, layout.dynamics.cube_kg)
        upright = self.bullet.getQuaternionFromEuler((0, 0, layout.cube_yaw_rad))
        self.bullet.resetBasePositionAndOrientation(self.cube, layout.cube_m, upright)
        self.arm = self._add_arm()
        self._on_the_way = deque([Command(np.zeros(6))] * layout.delay_steps)
        self._closing, self._pressed_steps = False, 0
        self._drive_fingers("open")

    def step(self, command: Command) -> State:
        """Send a command and let 0.1 s pass. It reaches the motors `layout.delay_steps` steps from now."""
        velocities = np.asarray(command.velocities, dtype=float)
        if velocities.shape != (6,) or not np.isfinite(velocities).all() or command.gripper not in GRIPPER_ACTIONS:
            raise LabError(f"A command is six finite velocities and one of {GRIPPER_ACTIONS}, not {command}.")
        if command.gripper:
            self._closing = command.gripper == "close"
        self._on_the_way.append(Command(within_speed_limit(velocities), command.gripper))
        due = self._on_the_way.popleft()
        actual = due.velocities * self.layout.dynamics.motor_gains
        self.bullet.setJointMotorControlArray(
            self.arm, ARM_JOINTS, self.bullet.VELOCITY_CONTROL, targetVelocities=actual, forces=TORQUES_NM
        )
        if due.gripper:
            self._drive_fingers(due.gripper)
        for _ in range(PHYSICS_STEPS):
            self.bullet.stepSimulation()
        contacts = self.bullet.getContactPoints(self.arm, self.cube)
        pressing = {contact[3] for contact in contacts if contact[9] > 0}  # link numbers, where the force is positive
        self._pressed_steps = self._pressed_steps + 1 if {LEFT_FINGER, RIGHT_FINGER} <= pressing else 0
        return self.state()

    def state(self) -> State:
        *joints, finger_rad = (joint[0] for joint in self.bullet.getJointStates(self.arm, [*ARM_JOINTS, FINGER_DRIVE]))
        joints_rad = np.array(joints)
        cube_m, quaternion = self.bullet.getBasePositionAndOrientation(self.cube)
        return State(
            joints_rad=joints_rad,
            finger_rad=finger_rad,
            tip_m=grasp_point(link_poses(joints_rad, finger_rad, self.layout.arm_height_m)),
            cube_m=np.array(cube_m),
            cube_quaternion=np.array(quaternion),
            cube_size_m=self.layout.cube_size_m,
            arm_height_m=self.layout.arm_height_m,
            basket_m=np.array(self.bullet.getBasePositionAndOrientation(self.basket)[0]),
            closing=self._closing,
            holding=self._pressed_steps >= FIRM_STEPS,
        )

    def move_basket(self, position_m: Array) -> None:
        self.bullet.resetBasePositionAndOrientation(self.basket, position_m, (0, 0, 0, 1))

    def close(self) -> None:
        self.bullet.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _add_boxes(self, centres_m: ArrayLike, sizes_m: ArrayLike, position_m: ArrayLike, mass_kg: float = 0.0) -> int:
        halves = np.divide(sizes_m, 2).tolist()
        shape = self.bullet.createCollisionShapeArray(
            [self.bullet.GEOM_BOX] * len(halves),
            halfExtents=halves,
            collisionFramePositions=np.asarray(centres_m).tolist(),
        )
        body = self.bullet.createMultiBody(mass_kg, shape, basePosition=position_m)
        self.bullet.changeDynamics(body, -1, lateralFriction=self.layout.dynamics.friction if mass_kg else 0.5)
        return body

    def _add_arm(self) -> int:
        bullet = self.bullet
        arm = bullet.loadURDF(
            str(URDF), (0, 0, self.layout.arm_height_m), useFixedBase=True, flags=bullet.URDF_IGNORE_VISUAL_SHAPES
        )
        for joint, angle in zip(ARM_JOINTS, self.layout.start_rad, strict=True):
            bullet.resetJointState(arm, joint, angle)
        for link in (0, 1):  # bolted to the table: testing them against it would only cost time
            bullet.setCollisionFilterPair(arm, self.table, link, -1, False)
        # PyBullet ignores the URDF's mimic joints, so gears make five finger joints follow the one with a motor.
        for joint in FINGER_FOLLOWERS:
            bullet.setJointMotorControl2(arm, joint, bullet.VELOCITY_CONTROL, force=0)
            gear = bullet.createConstraint(
                arm, FINGER_DRIVE, arm, joint, bullet.JOINT_GEAR, (1, 0, 0), (0, 0, 0), (0, 0, 0)
            )
            bullet.changeConstraint(gear, gearRatio=-1, erp=0.8, maxForce=200)
        for finger in (LEFT_FINGER, RIGHT_FINGER):  # without the anchor a held cube creeps out of the fingers
            bullet.changeDynamics(arm, finger, lateralFriction=1.0, frictionAnchor=1)
        return arm

    def _drive_fingers(self, action: str) -> None:
        target_rad = SHUT_RAD if action == "close" else 0.0
        self.bullet.setJointMotorControl2(
            self.arm,
            FINGER_DRIVE,
            self.bullet.POSITION_CONTROL,
            targetPosition=target_rad,
            force=GRIP_NM,
            maxVelocity=self.layout.dynamics.finger_rad_s,
        )
