"""The whole of DIViS behind two calls: `reset` with a goal, then `act` on each camera frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.nav.arena import robot_row
from labkit.nav.decision import Memory, Policy
from labkit.nav.episodes import reads_scans
from labkit.nav.motion import MOVES, RADIUS_M, STOP
from labkit.nav.policy import load_policy
from labkit.nav.routes import AIM, LEAST_STEP_M
from labkit.nav.scanner import ScanNet, anchored, scan_frames
from labkit.nav.scans import HAS_GOAL
from labkit.nav.senses import observe
from labkit.vision.backbone import Features
from labkit.vision.perception import Goal, Maps, Perception
from labkit.world.camera import Camera

NEAR_ENOUGH_M = 0.035  # it has arrived this far short of where its route ends
IN_VIEW = 0.3  # the least chance of the goal that counts as seeing it
RECENTLY = 4  # steps for which dead reckoning alone may vouch for an arrival
PATIENCE = 15  # steps without the goal in view before it counts as lost


@dataclass(frozen=True, eq=False)
class Step:
    """Turn, then drive straight. Both are 0 when the robot has arrived or has lost its goal."""

    turn_rad: float  # left is positive
    forward_m: float
    q_values: Array  # for the seven turns from left to right, then for staying in place
    arrived: bool
    lost: bool
    maps: Maps


class Navigator:
    def __init__(
        self,
        policy: Policy,
        eyes: Perception,
        camera: Camera | None = None,
        radius_m: float = RADIUS_M,
        scanner: ScanNet | None = None,
    ) -> None:
        """scanner: for a policy that reads scans; by default the shipped one."""
        if not 0 < radius_m <= 1:
            raise LabError(f"A robot's radius_m must be above 0 and at most 1, not {radius_m}.")
        self.policy, self.eyes, self.camera, self.radius_m, self.scanner = policy, eyes, camera, radius_m, scanner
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
        chance = 0.0 if maps.goal is None else maps.goal.max()
        if reads_scans(self.policy):
            seen = scan_frames(self.eyes, [features], [self._goal], [self.camera or Camera()], self.scanner)
            seen[0] = seen[0] if self._memory else anchored(seen[0], np.asarray(maps.goal))
            chance = max(chance, seen[0, HAS_GOAL].max())
        else:
            seen = observe([maps], [None if self._previous is None else self.eyes.flow(self._previous, features)])
        last_action = torch.tensor([[self._last_action]])
        decision = self.policy(torch.from_numpy(seen)[None], last_action, self._robot, self._memory)
        q, left_m = decision.q[0, 0].numpy(), decision.goal_m.item() - AIM * self.radius_m

        self._unseen_for = 0 if chance >= IN_VIEW else self._unseen_for + 1
        there = left_m < NEAR_ENOUGH_M
        self._arrived |= there and self._unseen_for <= RECENTLY
        lost = not self._arrived and (there or self._unseen_for >= PATIENCE)
        if lost:  # forget the chart, and stay lost until the goal shows
            self._unseen_for = PATIENCE
        halted = lost or self._arrived or not np.isfinite(q).all()
        action = STOP if halted else int(q.argmax())
        turn_rad, forward_m = MOVES[action] if halted or decision.moves is None else decision.moves[0, 0, action]
        step = Step(float(turn_rad), float(forward_m), q, self._arrived, lost, maps)
        if decision.moves is None and action != STOP and left_m < forward_m:
            # A network only guesses its distance, and worse from close by. So it ends with one shortened step.
            step = replace(step, forward_m=max(left_m, LEAST_STEP_M))
            self._arrived |= self._unseen_for == 0 and left_m < 0.14
        self._memory, self._previous, self._last_action = () if lost else decision.memory, features, action
        return step
