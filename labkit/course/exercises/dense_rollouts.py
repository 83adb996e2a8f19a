"""The exercises of lesson 04."""

from typing import Any

import numpy as np
from numpy.random import Generator

from labkit.course.compare import compare
from labkit.course.exercise import Exercise, expect
from labkit.nav.baselines import best_bearing
from labkit.nav.motion import drive
from labkit.nav.rewards import collision_reward, discounted_return, progress_reward
from labkit.nav.rollouts import every_action


def judge_drive(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "The robot turns first, and then drives along its new heading.": lambda p, t, f: drive(
            drive(p, 0 * t, f), t, 0 * f
        ),
        "A positive turn adds to the heading.": lambda p, t, f: drive(p, -t, f),
        "The angles are already in radians.": lambda p, t, f: drive(p, np.radians(t), f),
    }
    inputs = rng.uniform(0.8, 2.2, (6, 3)), rng.uniform(-0.7, 0.7, 6), rng.uniform(0.1, 0.3, 6)
    compare(candidate, drive, *inputs, mistakes=mistakes, hint="x goes with the cosine, and y with the sine.")


def judge_best_bearing(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "Columns count to the right, but a positive angle is to the left.": lambda s, f: -best_bearing(s, f),
        "Angle is not proportional to u. Did you use the arctangent?": lambda s, f: (
            f * best_bearing(s, 0 * f + 0.01) * 100
        ),
        "The tangent needs half of the field of view.": lambda s, f: best_bearing(s, 2 * f),
    }
    scores, hfov_deg = rng.random((5, 6, 12)), rng.uniform(50, 80, 5)
    hint = "Is the field of view in radians, and do you use the cell's centre?"
    compare(candidate, best_bearing, scores, hfov_deg, mistakes=mistakes, hint=hint)
    scores[:, 2, 3:7] = scores[:, :, 3] = 2
    compare(candidate, best_bearing, scores, hfov_deg, hint="Cells tie here: take their mean column, counting each.")


def judge_collision_reward(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "Is the reward capped at 1?": lambda c, r, s: (c - r) / (s - r),
        "Contact is at the robot's radius, not at 0.": lambda c, r, s: np.minimum(1, c / s),
        "It must reach 1 at `safe_m`, so take the radius from that too.": lambda c, r, s: np.minimum(1, (c - r) / s),
    }
    radius_m = rng.uniform(0.1, 0.2, 40)
    inputs = radius_m + rng.uniform(0, 0.6, 40), radius_m, rng.uniform(0.35, 0.5)
    compare(candidate, collision_reward, *inputs, mistakes=mistakes)


def judge_progress_reward(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "A robot that is farther away than it began gets 0, never a negative reward.": lambda d, s: 1 - d / s,
        "That is the share that is left. The reward is the share covered.": lambda d, s: np.minimum(1, d / s),
        "Divide by the starting distance, to get a share.": lambda d, s: np.maximum(0, s - d),
    }
    compare(candidate, progress_reward, rng.uniform(0.3, 5, 40), rng.uniform(1.2, 4, 40), mistakes=mistakes)


def judge_every_action(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "A state's branches belong side by side. Are repeat and tile swapped?": lambda s, a: every_action(a, s)[::-1],
        "Return the states first, and the actions second.": lambda s, a: every_action(s, a)[::-1],
    }
    pair = compare(candidate, every_action, int(rng.integers(2, 5)), int(rng.integers(5, 9)), mistakes=mistakes)
    whole = all(isinstance(part, np.ndarray) and part.dtype.kind in "iu" for part in pair)
    expect(whole, "They will index other arrays, so return two NumPy arrays of integers.")


def judge_discounted_return(candidate: Any, rng: Generator) -> None:
    def sum_of(r: Any, n: Any, g: float) -> Any:
        return discounted_return(r, n, 0 * n, g)

    mistakes = {
        "Did you add the final value?": lambda r, n, v, g: sum_of(r, n, g),
        "The final value is discounted too, by discount ** steps.": lambda r, n, v, g: sum_of(r, n, g) + v,
        "The final value comes after `steps`, not after the horizon.": lambda r, n, v, g: sum_of(r, n, g) + g**5 * v,
        "Ignore the rewards after a branch's last step.": lambda r, n, v, g: sum_of(r, 0 * n + 5, g) + g**n * v,
        "The first reward has the weight discount ** 0 = 1.": lambda r, n, v, g: g * sum_of(r, n, g) + g**n * v,
    }
    inputs = rng.uniform(0.1, 2, (10, 5)), rng.permutation(10) % 5 + 1, rng.uniform(1, 40, 10), rng.uniform(0.7, 0.95)
    compare(candidate, discounted_return, *inputs, mistakes=mistakes)


EXERCISES = (
    Exercise(
        drive,
        minutes=6,
        hints=(
            "Work out the new heading first: `poses[:, 2] + turn_rad`.",
            "Make x, y and the heading as three new arrays, and join them with `np.column_stack`.",
        ),
        judge=judge_drive,
    ),
    Exercise(
        best_bearing,
        minutes=12,
        hints=(
            "`scores == scores.max(axis=(1, 2), keepdims=True)` marks the best cells of every map.",
            "Multiply that mask by `np.arange(columns)`, sum over both axes, and divide by the mask's own sum. "
            "NumPy's tangent wants `np.radians`.",
        ),
        judge=judge_best_bearing,
        workload=lambda candidate, rng: candidate(rng.random((800, 6, 12)), np.full(800, 70.0)),
    ),
    Exercise(
        collision_reward,
        minutes=4,
        hints=("Which line is 0 at `radius_m` and 1 at `safe_m`?", "Cap it with `np.minimum`; `min` takes no arrays."),
        judge=judge_collision_reward,
        workload=lambda candidate, rng: candidate(rng.uniform(0.2, 1, 30_000), np.full(30_000, 0.16), 0.3),
    ),
    Exercise(
        progress_reward,
        minutes=3,
        hints=(
            "`goal_m / start_goal_m` is the share still to go.",
            "`np.maximum(0, ...)` keeps it from going below 0.",
        ),
        judge=judge_progress_reward,
        workload=lambda candidate, rng: candidate(rng.random(30_000), np.ones(30_000)),
    ),
    Exercise(
        every_action,
        minutes=5,
        hints=(
            "Compare `np.repeat([0, 1], 3)` with `np.tile([0, 1], 3)`.",
            "Repeat each state once for every action, and tile the actions once for every state.",
        ),
        judge=judge_every_action,
    ),
    Exercise(
        discounted_return,
        minutes=12,
        hints=(
            "With `t = np.arange(horizon)`, the weights are `discount**t`.",
            "`t < steps[:, None]` has the shape of `rewards`, and is True for the steps that happened.",
        ),
        judge=judge_discounted_return,
        workload=lambda candidate, rng: candidate(rng.random((8000, 8)), np.full(8000, 8), np.ones(8000), 0.9),
    ),
)
