"""The stand-in for a real workcell, and the paper's tests in it. It is a simulation too, but not the training one.

Light is path-traced; the camera is late, noisy and distorts; masses, friction and motors are off. These numbers are a
benchmark: they were set before any network was scored here, and nothing may be trained or tuned on these pictures.
"""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from labkit.arm.cheap_camera import lens_matrix, with_sensor_noise
from labkit.arm.layout import Dynamics, Layout
from labkit.arm.looks import MIDDLE_M, PUT_AWAY, draw_look, pose_of, poses_of
from labkit.arm.meshes import BODIES
from labkit.arm.standin_scene import BLADES, FAN, PERSON, PERSONS_ARM, materials, photographs, standin_model
from labkit.arm.workcell import STEP_S, State, Workcell
from labkit.core.arrays import Array
from labkit.world.camera import View
from labkit.world.lens import compressed
from labkit.world.pathtraced import develop, metered, trace
from labkit.world.randomization import Randomization
from labkit.world.scene import Light, Scene
from labkit.world.shapes import rotation

CUBE_M = 0.045  # the small cube is half of this
BARREL = 0.04  # the lens squeezes the picture by this share at the middle of an edge, and twice that in a corner
VIGNETTE = 0.3  # share of the light lost in a corner
FULL_WELL = 1500  # photons that make a pixel white: the fewer, the noisier
READ_NOISE = 0.003
JPEG_QUALITY = 85
BASKET_SPEED_M_S = 0.8


def narrowed(table: Randomization, test: str) -> Randomization:
    """The rows of the table that a test decides: the cube's size and the clutter."""
    size_m, pieces = CUBE_M / 2 if test == "small-cube" else CUBE_M, 9 * (test == "clutter")
    return table.with_range("cube.size_m", size_m, size_m).with_range("clutter.count", pieces, pieces)


def draw_dynamics(rng: np.random.Generator) -> Dynamics:
    """In every demonstration the cube weighs 50 g, its friction is 1, and the motors do as they are told."""
    return Dynamics(
        cube_kg=rng.uniform(0.08, 0.12),
        friction=rng.uniform(0.6, 0.8),
        motor_gains=tuple(rng.uniform(0.8, 1.2, 6)),
        finger_rad_s=rng.uniform(1.4, 1.8),
    )


class StandIn:
    """One trial's surroundings. The camera and the lamp are placed anywhere that the table allows."""

    def __init__(self, test: str, rng: np.random.Generator, layout: Layout, table: Randomization) -> None:
        self.test, self.rng, self.layout = test, rng, layout
        self.look = draw_look(rng, layout, narrowed(table, test))
        self.white_balance = np.exp(rng.normal(0, 0.08, 3)) * 2 ** rng.uniform(-0.4, 0.4)
        self.joint_errors_rad = rng.normal(0, 0.005, 6)
        self.side, self.phase_rad = rng.choice((-1, 1)), rng.uniform(0, 2 * np.pi)  # of whatever moves
        self._recent: deque[tuple[State, int]] = deque(maxlen=2)
        self._basket_moving = False

    def sense(self, state: State, step: int, size_px: int) -> tuple[Array, Array]:
        """What a controller is given: the picture of the step before, and joint angles that are slightly off."""
        self._recent.append((state, step))
        return self.photograph(*self._recent[0], size_px), state.joints_rad + self.joint_errors_rad

    def photograph(self, state: State, step: int, size_px: int = 128) -> Array:
        """uint8 (size_px, size_px, 3): the workcell in this state, `step` steps into the trial."""
        time_s = step * STEP_S
        lamp = self.look.light
        lamp = replace(lamp, ambient=(0.6 * lamp.ambient[0], 0.6 * lamp.ambient[1], 0.7 * lamp.ambient[2]))
        poses = np.concatenate([poses_of(state, self.look), self._extras(time_s)])
        scene = Scene(standin_model(), materials(self.test == "second-table"), lamp, poses, photographs())
        spot = self._spot(time_s) if self.test == "spotlight" else None
        light = trace(scene, self._view(time_s), (size_px, size_px), seed=int(self.rng.integers(2**31)), spot=spot)

        light = metered(lens_matrix(size_px, BARREL, VIGNETTE) @ light.reshape(-1, 3)) * self.white_balance
        light = with_sensor_noise(light, FULL_WELL, READ_NOISE, self.rng.standard_normal(light.shape, np.float32))
        return compressed(develop(light.reshape(size_px, size_px, 3)), JPEG_QUALITY)

    def interfere(self, workcell: Workcell, state: State) -> None:
        """In its test, slide the basket to the other side of the arm once the cube has been carried close to it."""
        close = state.holding and state.tip_m[2] > 0.12 and math.dist(state.tip_m[:2], state.basket_m[:2]) < 0.25
        self._basket_moving |= self.test == "moving-basket" and bool(close)
        if self._basket_moving:
            stride_m, left_m = BASKET_SPEED_M_S * STEP_S, -self.layout.basket_m[1] - state.basket_m[1]
            workcell.move_basket(state.basket_m + (0, np.clip(left_m, -stride_m, stride_m), 0))

    def _swing(self, time_s: float, period_s: float) -> float:
        return math.sin(2 * math.pi * time_s / period_s + self.phase_rad)

    def _view(self, time_s: float) -> View:
        """Wider than the look's by as much as the lens magnifies the middle of the picture."""
        pose = self.look.view.world_from_camera.copy()
        if self.test == "moving-camera":
            pose[2, 3] += 0.0254 * self._swing(time_s, 2.0)
        half_span = math.tan(math.radians(self.look.view.hfov_deg / 2)) * (1 + 2 * BARREL)
        return View(pose, 2 * math.degrees(math.atan(half_span)))

    def _spot(self, time_s: float) -> Light:
        target = (MIDDLE_M[0] + 0.12 * self._swing(time_s, 2.3), 0.28 * self._swing(time_s, 3.7), 0.0)
        return Light((0.9, 0.7 * float(self.side), 0.9), target, spread_deg=22, colour=(5.0, 4.6, 3.8))

    def _extras(self, time_s: float) -> Array:
        """Poses of the fan and the person. Outside their tests they are put away."""
        poses = np.tile(PUT_AWAY, (PERSONS_ARM + 1, 1, 1))
        if self.test == "moving-scene":
            poses[FAN] = pose_of(rotation(0.8 * self._swing(time_s, 4.0)), (-0.15, 0.42 * self.side, 0.22))
            poses[BLADES] = poses[FAN] @ pose_of(rotation(0, 0, 9 * time_s), (0, 0, 0))
        if self.test == "person":
            place_m = (-0.42, self.side * (0.45 + 0.15 * self._swing(time_s, 5.0)), -0.75)
            poses[PERSON] = pose_of(rotation(0, 0.15), place_m)
            reach = rotation(0.4 * self._swing(time_s, 2.1), 0.75 + 0.25 * self._swing(time_s, 2.9))
            poses[PERSONS_ARM] = poses[PERSON] @ pose_of(reach, (0, -0.24, 1.38))
        return poses[BODIES:]
