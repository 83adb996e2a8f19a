"""The paper's two rewards, and what they add up to over time."""

import numpy as np

from labkit.core.arrays import Array
from labkit.nav.arena import Arena, Outcome

SAFE_M = 0.3
DISCOUNT = 0.9
IDLE_FINE = 10.0
# The paper's rewards are positive at every step, so a robot could earn them for ever by standing near the goal.
# Arriving is therefore worth this reward at every later step, which is more than the 2 that a step can bring.
ARRIVED_REWARD = 4.0
ARRIVED_VALUE = ARRIVED_REWARD / (1 - DISCOUNT)


def collision_reward(clearance_m: Array, radius_m: Array, safe_m: float) -> Array:
    """Reward for keeping clear: 0 at contact, rising linearly to 1 at `safe_m`, and never more than 1.

    clearance_m: (robots,) distance from each robot's centre to the nearest obstacle, at least `radius_m`.
    radius_m: (robots,).
    """
    return np.minimum(1.0, (clearance_m - radius_m) / (safe_m - radius_m))


def progress_reward(goal_m: Array, start_goal_m: Array) -> Array:
    """Reward for nearing the goal: the share of the starting distance that is covered, and never below 0.

    goal_m, start_goal_m: (robots,) distance to the goal now, and when the episode began.
    """
    return np.maximum(0.0, 1 - goal_m / start_goal_m)


def step_reward(arena: Arena, which: Array, outcome: Outcome) -> Array:
    """The paper's reward for a step; nothing for a crash, and nothing for standing still."""
    radius_m = arena.radius_m[which]
    keeping_clear = collision_reward(np.maximum(outcome.clearance_m, radius_m), radius_m, SAFE_M)
    progress = progress_reward(outcome.goal_m, arena.start_goal_m[which])
    return (outcome.moved & ~outcome.crashed) * (keeping_clear + progress)


def restless_reward(arena: Arena, which: Array, outcome: Outcome) -> Array:
    """`step_reward` with a fine for standing still.

    On spoiled maps, waiting buys a second look with new errors. A camera shows the same frame again, for ever.
    """
    return step_reward(arena, which, outcome) - IDLE_FINE * ~outcome.moved


def discounted_return(rewards: Array, steps: Array, final_value: Array, discount: float) -> Array:
    """Each branch's return: its rewards, the t-th weighted by discount ** t, then the value of where it ended.

    rewards: (branches, horizon); only the first `steps` of each row happened, so ignore the rest.
    steps: (branches,) from 1 to the horizon.
    final_value: (branches,) what follows the last step, so its weight is discount ** steps.
    """
    t = np.arange(rewards.shape[1])
    return (rewards * discount**t * (t < steps[:, None])).sum(axis=1) + discount**steps * final_value
