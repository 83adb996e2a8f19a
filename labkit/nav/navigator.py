"""The whole of DIViS behind two calls: `reset` with a goal, then `act` on each camera frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.nav.arena import robot_row
from labkit.nav.motion import FORWARD_M, RADIUS_M, STOP, TURNS_RAD
from labkit.nav.policy import Memory, Policy, load_policy
from labkit.nav.senses import observe
from labkit.vision.backbone import Features
from labkit.vision.perception import Goal, Maps, Perception
from labkit.world.camera import Camera

ARRIVED_M = 0.25  # by the policy's own estimate, from the robot's centre to the goal
LAST_STEP_M = 0.35  # a step from this near is the last: any closer, and thin things slip out of view
AIM_M, LEAST_STEP_M = 0.16, 0.06  # the last steps are shortened, to end about this far from the goal
IN_VIEW = 0.3  # the goal map's least peak
PATIENCE = 15  # steps without the goal in view before it counts as lost


@dataclass(frozen=True, eq=False)
class Step:
    """Turn, then drive straight. Both are 0 when the robot has arrived or has lost its goal."""

    turn_rad: float  # left is positive
    forward_m: float
    q_values: Array  # for the seven turns from left to right, then for stopping
    arrived: bool
    lost: bool
    maps: Maps


class Navigator:
    def __init__(
        self, policy: Policy, eyes: Perception, camera: Camera | None = None, radius_m: float = RADIUS_M
    ) -> None:
        if not 0 < radius_m <= 1:
            raise LabError(f"A robot's radius_m must be above 0 and at most 1, not {radius_m}.")
        self.policy, self.eyes, self.camera, self.radius_m = policy, eyes, camera, radius_m
        self._robot = torch.tensor([robot_row(camera or Camera(), radius_m)], dtype=torch.float32)
        self._goal: Goal | None = None

    @classmethod
    def pretrained(
        cls, camera: Camera | None = None, radius_m: float = RADIUS_M, weights: str | Path | None = None
    ) -> "Navigator":
        """The shipped `lab` policy, or the one in `weights`, behind the shipped perception."""
        return cls(load_policy(weights or "lab"), Perception.pretrained(), camera, radius_m)

    def reset(self, image: Array | Features, goal: Sequence[float] | str) -> None:
        """Begin an episode. `goal` is a box (x0, y0, x1, y1) in the image's pixels, or a category's name."""
        self._goal = None  # a refused goal must not leave the old one to drive to
        self._memory: Memory = ()
        self._previous: Features | None = None
        self._last_action, self._unseen_for, self._arrived = STOP, PATIENCE, False
        self._goal = (
            self.eyes.goal_from_category(goal) if isinstance(goal, str) else self.eyes.goal_from_box(image, goal)
        )

    @torch.no_grad()
    def act(self, image: Array | Features) -> Step:
        """The next step. Carry it out before the next call: the policy's memory counts on that."""
        if self._goal is None:
            raise LabError("Call reset(image, goal) before act(image).")
        features = image if isinstance(image, Features) else self.eyes.encode([image])[0]
        (maps,) = self.eyes.maps_from([features], [self._goal], [self.camera])
        flow = None if self._previous is None else self.eyes.flow(self._previous, features)
        seen = torch.from_numpy(observe([maps], [flow]))[None]
        decision = self.policy(seen, torch.tensor([[self._last_action]]), self._robot, self._memory)
        q, goal_m = decision.q[0, 0].numpy(), decision.goal_m.item()

        in_view = maps.goal is not None and bool(maps.goal.max() >= IN_VIEW)
        self._unseen_for = 0 if in_view else self._unseen_for + 1
        self._arrived |= in_view and goal_m < ARRIVED_M
        lost = self._unseen_for >= PATIENCE and not self._arrived
        action = STOP if lost or self._arrived or not np.isfinite(q).all() else int(q.argmax())
        forward_m = np.fmin(FORWARD_M[action], np.maximum(goal_m - AIM_M, LEAST_STEP_M))  # a baseline's goal_m is NaN
        self._memory, self._previous, self._last_action = () if lost else decision.memory, features, action
        step = Step(float(TURNS_RAD[action]), float(forward_m), q, self._arrived, lost, maps)
        self._arrived |= in_view and goal_m < LAST_STEP_M and action != STOP
        return step
