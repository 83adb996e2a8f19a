"""A two-wheeled base in a room, in PyBullet. Only friction moves it, and its odometry knows only its wheels' angles."""

import math

import numpy as np
from numpy.random import Generator

from labkit.nav.footprints import footprints
from labkit.nav.motion import HEIGHT_M
from labkit.robots.messages import Pose
from labkit.world.bullet import Client
from labkit.world.rooms import Room

STEP_S = 0.01
WHEEL_M, CASTER_M = 0.035, 0.01  # radii
TRACK_RADII = 1.3  # between the wheels: within 3% for all three TurtleBots
MASS_KG, TORQUE_NM, ACCELERATION_M_S2 = 4.0, 0.8, 2.5
WHEEL_ERROR, TRACK_ERROR = 0.01, 0.03  # the most by which a true size differs from the one that odometry assumes
FRICTION = (0.5, 0.9)
WHEELS = (0, 1)  # left and right


class Chassis:
    def __init__(self, room: Room, radius_m: float, start: Pose, rng: Generator) -> None:
        self.physics = physics = Client()
        physics.setGravity(0, 0, -9.81)
        physics.setPhysicsEngineParameter(fixedTimeStep=STEP_S, numSolverIterations=20)
        self.floor = self._fixed(physics.createCollisionShape(physics.GEOM_PLANE))
        physics.changeDynamics(self.floor, -1, lateralFriction=rng.uniform(*FRICTION))
        corners, outlines = footprints(room)
        for first, count in outlines[:, 1:3].astype(int):
            prism = [(x, y, z) for x, y in corners[first : first + count] for z in (0, HEIGHT_M)]
            self._fixed(physics.createCollisionShape(physics.GEOM_MESH, vertices=prism))
        self.track_m = TRACK_RADII * radius_m
        self.body = self._build(radius_m, start, rng)
        self.odometry, self.odometry_speeds = (0.0, 0.0, 0.0), (0.0, 0.0)
        self.touching = self.bumped = False  # now: anywhere, and on the front half
        self._rims_m_s, self._angles_rad = [0.0, 0.0], [0.0, 0.0]

    @property
    def pose(self) -> Pose:
        """Where it truly is: the middle of its axle."""
        position, orientation = self.physics.getBasePositionAndOrientation(self.body)  # of the centre of mass
        heading_rad = self.physics.getEulerFromQuaternion(orientation)[2]
        ahead_m = -self._weight_x_m
        return position[0] + ahead_m * math.cos(heading_rad), position[1] + ahead_m * math.sin(heading_rad), heading_rad

    @property
    def speed_m_s(self) -> float:
        """Of its faster side, over the floor."""
        linear, angular = self.physics.getBaseVelocity(self.body)
        return float(math.hypot(*linear[:2]) + abs(angular[2]) * self.track_m / 2)

    def step(self, forward_m_s: float, turn_rad_s: float) -> None:
        """Advance by STEP_S, with the motors ramping towards these speeds."""
        physics, most = self.physics, ACCELERATION_M_S2 * STEP_S
        for wheel, side in zip(WHEELS, (-0.5, 0.5), strict=True):
            change = forward_m_s + side * self.track_m * turn_rad_s - self._rims_m_s[wheel]
            self._rims_m_s[wheel] += min(max(change, -most), most)
        speeds = [rim_m_s / WHEEL_M for rim_m_s in self._rims_m_s]
        physics.setJointMotorControlArray(
            self.body, WHEELS, physics.VELOCITY_CONTROL, targetVelocities=speeds, forces=[TORQUE_NM] * 2
        )
        physics.stepSimulation()

        angles_rad = [state[0] for state in physics.getJointStates(self.body, WHEELS)]
        left_m, right_m = (WHEEL_M * (now - before) for now, before in zip(angles_rad, self._angles_rad, strict=True))
        (x, y, heading), moved_m, turned = self.odometry, (left_m + right_m) / 2, (right_m - left_m) / self.track_m
        self.odometry = x + moved_m * math.cos(heading), y + moved_m * math.sin(heading), heading + turned
        self.odometry_speeds, self._angles_rad = (moved_m / STEP_S, turned / STEP_S), angles_rad

        contacts = physics.getContactPoints(self.body, linkIndexA=-1)
        normals = [contact[7] for contact in contacts if contact[2] != self.floor and contact[8] <= 0]
        heading = self.pose[2] if normals else 0.0
        self.touching = bool(normals)
        self.bumped = any(nx * math.cos(heading) + ny * math.sin(heading) < 0 for nx, ny, _ in normals)

    def _fixed(self, shape: int) -> int:
        return int(self.physics.createMultiBody(0, shape, useMaximalCoordinates=True))

    def _build(self, radius_m: float, start: Pose, rng: Generator) -> int:
        """A drum on two wheels, resting on a ball behind them, with a second ball just off the floor in front."""
        physics, self._weight_x_m = self.physics, -0.2 * radius_m
        wheels_m = WHEEL_M * (1 + rng.uniform(-WHEEL_ERROR, WHEEL_ERROR, 2))
        half_track_m = self.track_m / 2 * (1 + rng.uniform(-TRACK_ERROR, TRACK_ERROR))
        drum = physics.createCollisionShape(
            physics.GEOM_CYLINDER, radius=radius_m, height=0.1, collisionFramePosition=(0, 0, 0.07)
        )
        radii_m = [*wheels_m, CASTER_M, CASTER_M]
        places = [(0, half_track_m), (0, -half_track_m), (-0.8 * radius_m, 0), (0.8 * radius_m, 0)]
        body = physics.createMultiBody(
            MASS_KG,
            drum,
            basePosition=(*start[:2], 0),
            baseOrientation=physics.getQuaternionFromEuler((0, 0, start[2])),
            baseInertialFramePosition=(self._weight_x_m, 0, 0.05),
            linkMasses=[0.2, 0.2, 0.02, 0.02],
            linkCollisionShapeIndices=[physics.createCollisionShape(physics.GEOM_SPHERE, radius=r) for r in radii_m],
            linkVisualShapeIndices=[-1] * 4,
            linkPositions=np.column_stack([places, np.add(radii_m, (0, 0, 0, 0.003))]).tolist(),
            linkOrientations=[(0, 0, 0, 1)] * 4,
            linkInertialFramePositions=[(0, 0, 0)] * 4,
            linkInertialFrameOrientations=[(0, 0, 0, 1)] * 4,
            linkParentIndices=[0] * 4,
            linkJointTypes=[physics.JOINT_REVOLUTE] * 2 + [physics.JOINT_FIXED] * 2,
            linkJointAxis=[(0, 1, 0)] * 4,
        )
        for link, friction in enumerate((1, 1, 0.02, 0.02)):
            physics.changeDynamics(body, link, lateralFriction=friction)
        return int(body)
