"""Fitting a policy to stored rollouts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from labkit.core.device import device_of
from labkit.core.parallel import seeded
from labkit.nav.arena import robot_row
from labkit.nav.motion import ACTIONS, STOP
from labkit.nav.policy import QPolicy
from labkit.nav.rollouts import Rollout
from labkit.nav.senses import FLOW_X

BATCH_EPISODES = 24
ADVANTAGE_WEIGHT = 4.0
MIRRORED_ACTION = np.array([*range(STOP)[::-1], STOP])


@dataclass(frozen=True)
class Batch:
    """Episodes side by side, time first, padded with zeros to the longest."""

    maps: Tensor  # (frames, episodes, 5, rows, columns)
    last_action: Tensor  # (frames, episodes)
    robot: Tensor  # (episodes, 4)
    returns: Tensor  # (frames, episodes, ACTIONS)
    acted: Tensor  # (frames, episodes) True where there are returns
    goal_m: Tensor  # (frames, episodes)


def q_loss(q: Tensor, returns: Tensor, valid: Tensor, advantage_weight: float) -> Tensor:
    """The squared error of the Q-values, with extra weight on the differences between actions.

    With e = q - returns and m its mean over the actions, a state's loss is m^2 + advantage_weight * mean((e - m)^2).
    q, returns: (steps, robots, actions). valid: (steps, robots), False for padding.
    Returns the mean over the valid states.
    """
    error = (q - returns)[valid]
    shared = error.mean(dim=1, keepdim=True)
    return shared.square().mean() + advantage_weight * (error - shared).square().mean()


def collate(rollouts: Sequence[Rollout], mirror: Sequence[bool], device: torch.device | None = None) -> Batch:
    """A batch, with some episodes flipped left to right: a mirrored room is as good as a new one."""
    shape = max(len(rollout.goal_m) for rollout in rollouts), len(rollouts)
    maps = np.zeros((*shape, *rollouts[0].episode.maps.shape[1:]), np.float32)
    returns, goal_m = np.zeros((*shape, ACTIONS), np.float32), np.zeros(shape, np.float32)
    last_action, acted = np.zeros(shape, np.int64), np.zeros(shape, bool)
    for n, (rollout, flip) in enumerate(zip(rollouts, mirror, strict=True)):
        episode, frames, order = rollout.episode, len(rollout.goal_m), MIRRORED_ACTION if flip else np.arange(ACTIONS)
        maps[:frames, n] = episode.maps[..., ::-1] if flip else episode.maps
        maps[:frames, n, FLOW_X] *= -1 if flip else 1
        last_action[:frames, n], goal_m[:frames, n] = order[episode.last_actions], rollout.goal_m
        returns[: frames - 1, n], acted[: frames - 1, n] = rollout.returns[:, order], True
    robot = np.array([robot_row(r.episode.scenario.camera, r.episode.scenario.radius_m) for r in rollouts], np.float32)
    return Batch(*(torch.as_tensor(each, device=device) for each in (maps, last_action, robot, returns, acted, goal_m)))


def replay_loss(
    policy: QPolicy,
    rollouts: Sequence[Rollout],
    seed: int,
    loss: Callable[[Tensor, Tensor, Tensor, float], Tensor] = q_loss,
) -> Callable[[int], Tensor]:
    """The `loss_at` that `fit` needs. It also teaches the distance to the goal, which tells a robot when to stop."""
    by_length = sorted(rollouts, key=lambda rollout: len(rollout.goal_m))
    window = min(len(by_length), max(2 * BATCH_EPISODES, len(by_length) // 6))

    def loss_at(step: int) -> Tensor:
        rng = seeded("replay", seed, step)
        # Episodes of similar length need little padding.
        picks = rng.integers(len(by_length)) + rng.integers(-window // 2, window // 2 + 1, BATCH_EPISODES)
        picks = np.minimum(np.abs(picks), 2 * len(by_length) - 1 - picks).clip(0, len(by_length) - 1)
        batch = collate(
            [by_length[pick] for pick in picks], (rng.random(BATCH_EPISODES) < 0.5).tolist(), device_of(policy)
        )
        decision, seen = policy(batch.maps, batch.last_action, batch.robot), batch.goal_m > 0
        distance_error = (decision.goal_m[seen] / batch.goal_m[seen]).log().abs().mean()
        return 10 * loss(decision.q, batch.returns, batch.acted, ADVANTAGE_WEIGHT) + 0.1 * distance_error

    return loss_at
