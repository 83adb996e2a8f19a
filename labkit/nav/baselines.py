"""The paper's three policies that learn nothing."""

import zlib
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from labkit.core.arrays import Array
from labkit.core.parallel import seeded
from labkit.nav.decision import Decision, Memory, Policy
from labkit.nav.motion import ACTIONS, STOP, TURNS_RAD
from labkit.nav.senses import COLLISION, GOAL


def best_bearing(scores: Array, hfov_deg: Array) -> Array:
    """The direction of each map's highest cell: radians from straight ahead, left positive.

    scores: (robots, rows, columns). If cells tie for the highest, take their mean column, counting every cell.
    hfov_deg: (robots,). The centre of column j is at u = 2 (j + 0.5) / columns - 1, from -1 (left edge) to 1,
        and a pinhole camera sees it at the angle -arctan(u tan(hfov / 2)).
    """
    best = scores == scores.max(axis=(1, 2), keepdims=True)
    column = (best * np.arange(scores.shape[2])).sum(axis=(1, 2)) / best.sum(axis=(1, 2))
    return -np.arctan((2 * (column + 0.5) / scores.shape[2] - 1) * np.tan(np.radians(hfov_deg) / 2))


def matching(avoid: bool = False, bearing: Callable[[Array, Array], Array] = best_bearing) -> Policy:
    """Visual goal matching: turn towards the goal map's peak or, with `avoid`, that of goal plus free space."""

    def choose(maps: Array, robot: Array) -> Array:
        wanted = bearing(maps[:, GOAL] + avoid * (1 - maps[:, COLLISION]), robot[:, 0])
        return np.abs(wanted[:, None] - TURNS_RAD[:STOP]).argmin(axis=1)

    return from_rule(choose)


def random_policy(seed: int = 0) -> Policy:
    """Any action, all equally likely. The dice depend on what it sees and when, never on what ran before."""

    def policy(maps: Tensor, last_action: Tensor, robot: Tensor, memory: Memory = ()) -> Decision:
        (steps,) = memory or (torch.zeros(len(robot)),)
        rng = seeded("random policy", seed, int(steps[0]), zlib.crc32(maps.numpy().tobytes()))
        q = torch.eye(ACTIONS)[torch.as_tensor(rng.integers(ACTIONS, size=tuple(last_action.shape)))]
        return Decision(q, torch.full(last_action.shape, torch.nan), (steps + len(maps),))

    return policy


def from_rule(choose: Callable[[Array, Array], Array]) -> Policy:
    """A policy from a rule that gives actions (robots,) for maps (robots, 5, rows, columns) and `robot_row`s."""

    def policy(maps: Tensor, last_action: Tensor, robot: Tensor, memory: Memory = ()) -> Decision:
        actions = torch.as_tensor(np.array([choose(frame, robot.numpy()) for frame in maps.numpy()]))
        return Decision(torch.eye(ACTIONS)[actions], torch.full(actions.shape, torch.nan), ())

    return policy
