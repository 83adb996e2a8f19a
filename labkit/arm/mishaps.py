"""A clumsy version of the expert, which gets into the kinds of trouble that a network will get into.

Demonstrations are *driven* by this and *labelled* by the clean expert, so they show how to recover.
"""

from dataclasses import replace

import numpy as np

from labkit.arm.episodes import Policy
from labkit.arm.expert import EMPTY_RAD
from labkit.arm.workcell import Command, State
from labkit.core.arrays import Array

SHAKE_RAD_S = (0.1, 0.1, 0.14, 0.16, 0.16, 0.25)  # the largest standard deviation of the noise, by joint
MISJUDGED_SHARE, MISJUDGED_M = 0.6, (0.025, 0.02, 0.01)  # the first attempt aims beside the cube
DROPPED_SHARE = 0.12
HESITATION = 0.3  # chance that a gripper command is lost


def smooth_noise(rng: np.random.Generator, steps: int, joints: int, memory: float) -> Array:
    """(steps, joints) of noise that drifts instead of flickering.

    Every entry has mean 0 and standard deviation 1. Each row has correlation `memory` with the row before it.
    """
    noise = rng.standard_normal((steps, joints))
    for step in range(1, steps):
        noise[step] = memory * noise[step - 1] + np.sqrt(1 - memory**2) * noise[step]
    return noise


class Clumsy:
    """Wraps a policy for one episode: it shakes, hesitates, misjudges the cube and sometimes drops it."""

    def __init__(self, policy: Policy, rng: np.random.Generator, noise: Array) -> None:
        self.policy, self.rng = policy, rng
        self.shake = iter(noise * SHAKE_RAD_S * rng.uniform())
        self.cube_error_m = rng.normal(0, MISJUDGED_M) * (rng.uniform() < MISJUDGED_SHARE)
        self.basket_error_m = rng.normal(0, (0.015, 0.015, 0))
        self.drop_after_steps = rng.integers(2, 12) if rng.uniform() < DROPPED_SHARE else None
        self.steps = self.held_steps = 0

    def __call__(self, state: State) -> Command:
        self.steps += 1
        self.held_steps += state.holding
        if state.holding or state.finger_rad > EMPTY_RAD or self.steps > 25:  # the first attempt is over
            self.cube_error_m = np.zeros(3)
        believed = replace(
            state, cube_m=state.cube_m + self.cube_error_m, basket_m=state.basket_m + self.basket_error_m
        )
        command = self.policy(believed)
        gripper = None if self.rng.uniform() < HESITATION else command.gripper
        if state.holding and self.held_steps == self.drop_after_steps:
            gripper = "open"
        return Command(command.velocities + next(self.shake), gripper)
