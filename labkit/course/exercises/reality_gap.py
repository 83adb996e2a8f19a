"""The checks of lesson 09."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from labkit.arm.cheap_camera import barrel_sources, with_sensor_noise
from labkit.arm.evidence import outcomes, sign_test
from labkit.core.stats import wilson
from labkit.course.compare import compare
from labkit.course.exercise import Exercise


def judge_barrel_sources(candidate: Any, rng: np.random.Generator) -> None:
    def radius(places: np.ndarray) -> np.ndarray:
        return np.linalg.norm(places, axis=-1, keepdims=True)

    mistakes = {
        "The corners move. Did you divide by 1 + 2 * barrel?": lambda p, k: barrel_sources(p, k) * (1 + 2 * k),
        "Is the distance from the centre squared?": lambda p, k: p * (1 + k * radius(p)) / (1 + 2 * k),
        "Both coordinates share one r. Did you sum their squares?": lambda p, k: p * (1 + k * p**2) / (1 + 2 * k),
    }
    compare(candidate, barrel_sources, rng.uniform(-1, 1, (7, 2)), rng.uniform(0.1, 0.3), mistakes=mistakes)
    hint = "`places` can be a whole grid. Do you sum over the last axis?"
    compare(candidate, barrel_sources, rng.uniform(-1, 1, (3, 5, 2)), 0.2, hint=hint)


def judge_with_sensor_noise(candidate: Any, rng: np.random.Generator) -> None:
    mistakes = {
        "Variances add, not standard deviations.": lambda x, well, read, n: x + (np.sqrt(x / well) + read) * n,
        "That is the variance. Did you take its square root?": lambda x, well, read, n: x + (x / well + read**2) * n,
        "`read_noise` is a standard deviation. Is it squared?": lambda x, well, read, n: (
            x + np.sqrt(x / well + read) * n
        ),
        "Do not clip: that comes later, when the picture is developed.": lambda *a: with_sensor_noise(*a).clip(0, 1),
    }
    light, normal = rng.uniform(0, 1.3, (6, 6, 3)), rng.standard_normal((6, 6, 3))
    compare(candidate, with_sensor_noise, light, rng.uniform(20, 60), 0.05, normal, mistakes=mistakes)


def judge_wilson(candidate: Any, rng: np.random.Generator) -> None:
    def textbook(successes: int, trials: int, z: float = 1.96) -> tuple[float, float]:
        rate = successes / trials
        half = z * math.sqrt(rate * (1 - rate) / trials)
        return rate - half, rate + half

    mistakes = {
        "That is the textbook interval, which is empty at 32 of 32. Use Wilson's centre and width.": textbook,
        "Is the lower end first?": lambda *given: wilson(*given)[::-1],
        "Do you use `z`, or always 1.96?": lambda successes, trials, z=1.96: wilson(successes, trials),
    }
    for given in ((int(rng.integers(3, 30)), 32), (32, 32), (0, 12), (int(rng.integers(3, 90)), 96, 2.58)):
        compare(candidate, wilson, *given, mistakes=mistakes, hint="Are both parts divided by n + z**2?")


def judge_outcomes(candidate: Any, rng: np.random.Generator) -> None:
    def every_mark(marks: Sequence[Mapping[str, bool]]) -> dict[str, int]:
        earned = [sum(trial[mark] for trial in marks) for mark in ("full", "grasp", "vicinity")]
        return outcomes(marks) | dict(zip(("done", "lost the cube", "no grasp"), earned, strict=True))

    mistakes = {
        "A trial counts once. Do you stop at its best mark?": every_mark,
        "Is a way that never happened still there, with 0?": lambda m: {k: n for k, n in outcomes(m).items() if n},
    }
    for levels in ([0, 1, 2, 3, *rng.integers(4, size=12)], [3, 3, 1]):
        marks = [{"vicinity": bool(n > 0), "grasp": bool(n > 1), "full": bool(n > 2)} for n in rng.permutation(levels)]
        compare(candidate, outcomes, marks, mistakes=mistakes)


def judge_sign_test(candidate: Any, rng: np.random.Generator) -> None:
    def trials(wins: int, losses: int) -> list[list[bool]]:
        pairs = [(True, False)] * wins + [(False, True)] * losses + [(True, True)] * 9 + [(False, False)] * 2
        return list(rng.permutation(np.array(pairs)).T.tolist())

    mistakes = {"Either network could have been the lucky one. Did you double the tail?": lambda *a: sign_test(*a) / 2}
    for wins, losses, hint in (
        (int(rng.integers(6, 10)), 2, "Is n only the trials on which they differ, and does the sum include k = m?"),
        (1, int(rng.integers(5, 9)), "Is m the smaller of the two counts, whichever network has it?"),
        (3, 3, "Is the result capped at 1?"),
        (0, 0, "With no differences there is no evidence: the result is 1."),
    ):
        compare(candidate, sign_test, *trials(wins, losses), mistakes=mistakes, hint=hint)


EXERCISES = (
    Exercise(
        barrel_sources,
        minutes=6,
        hints=(
            "r**2 is the sum of the two squared coordinates. No square root is needed.",
            "`(places**2).sum(axis=-1, keepdims=True)` keeps an axis of length 1, so it scales both coordinates.",
        ),
        judge=judge_barrel_sources,
        workload=lambda candidate, rng: candidate(rng.uniform(-1, 1, (128, 128, 2)), 0.04),
    ),
    Exercise(
        with_sensor_noise,
        minutes=6,
        hints=(
            "Work out the variance of each value first: one part grows with the light, and one does not.",
            "Return `light + np.sqrt(light / full_well + read_noise**2) * normal`.",
        ),
        judge=judge_with_sensor_noise,
        workload=lambda candidate, rng: candidate(rng.random((128, 128, 3)), 100, 0.01, rng.random((128, 128, 3))),
    ),
    Exercise(
        wilson,
        minutes=6,
        hints=(
            "Work out the centre and the half-width; both are divided by `trials + z**2`.",
            "Return `(centre - half, centre + half)`. Rounding can put an end just past 0 or 1, so clip them.",
        ),
        judge=judge_wilson,
    ),
    Exercise(
        outcomes,
        minutes=6,
        hints=(
            "Start from a dict with all four names at 0.",
            'For each trial: `if trial["full"]`, `elif trial["grasp"]`, `elif trial["vicinity"]`, `else`.',
        ),
        judge=judge_outcomes,
    ),
    Exercise(
        sign_test,
        minutes=10,
        hints=(
            "Count the trials that only the first won, and those that only the second won. Their sum is n.",
            "`sum(math.comb(n, k) for k in range(m + 1)) / 2**n` is one tail. Double it, and cap it at 1.",
        ),
        judge=judge_sign_test,
    ),
)
