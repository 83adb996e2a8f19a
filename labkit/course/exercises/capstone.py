"""The exercises of lesson 11."""

from typing import Any

import numpy as np
from numpy.random import Generator

from labkit.course.compare import compare
from labkit.course.exercise import Exercise, expect
from labkit.nav.tuning import fitness, paired_gain, towards_the_best, variations


def judge_fitness(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "Only an arrival pays for its steps.": lambda a, c, s: np.mean(a - s / 500 - 0.1 * c),
        "A crash costs 0.1, so that it is worse than running out of time.": lambda a, c, s: fitness(a, 0 * c, s),
        "Running out of time counts as 0, not as a crash.": lambda a, c, s: fitness(a, ~a, s),
        "Take the mean over the episodes, not the sum.": lambda a, c, s: fitness(a, c, s) * len(a),
    }
    results = rng.permutation(np.arange(30) % 3)
    steps = np.where(results == 0, rng.integers(5, 41, 30), rng.integers(33, 41, 30))
    compare(candidate, fitness, results == 0, results == 1, steps, mistakes=mistakes)


def judge_variations(candidate: Any, rng: Generator) -> None:
    values, spreads = rng.uniform(0.5, 30, 4), np.array([0.1, 0.2, 0.4, 0.8])
    found = np.asarray(candidate(values.copy(), spreads.copy(), 4000, rng))
    expect(found.shape == (4000, 4), f"You returned shape {found.shape}, expected (count, habits) = (4000, 4).")
    expect((found > 0).all(), "Some habits came out negative. Multiply by exp(...) in place of adding.")
    z = np.log(found / values) / spreads
    expect(np.allclose(z[:2000], -z[2000:], atol=1e-5), "The second half must mirror the first: the same z, negated.")
    spread = z.std(axis=0).round(2)
    expect(np.allclose(spread, 1, atol=0.1), f"Your z has spreads {spread}. Is it normal, and scaled by `spreads`?")
    expect(np.abs(np.corrcoef(z.T) - np.eye(4)).max() < 0.15, "The habits move together: draw a z for each of them.")
    one, other = [np.asarray(candidate(values, spreads, 4, np.random.default_rng(1))) for _ in range(2)]
    expect(np.array_equal(one, other), "Draw from `rng`, so that a run can be repeated.")


def judge_towards_the_best(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "Those are the worst. `argsort` puts the lowest first.": lambda c, s, n: towards_the_best(c, -s, n),
        "That is the arithmetic mean. Average the logarithms.": lambda c, s, n: c[np.argsort(s)[-n:]].mean(axis=0),
        "Undo the logarithm with `np.exp`.": lambda c, s, n: np.log(towards_the_best(c, s, n)),
    }
    inputs = rng.lognormal(0, 1, (12, 5)), rng.random(12), int(rng.integers(3, 6))
    compare(candidate, towards_the_best, *inputs, mistakes=mistakes)


def judge_paired_gain(candidate: Any, rng: Generator) -> None:
    def unpaired(mine: Any, theirs: Any) -> tuple[float, float]:
        return paired_gain(mine, theirs)[0], 1.96 * np.sqrt((mine.var() + theirs.var()) / len(mine))

    mistakes = {
        "That treats the two as separate samples. Take the difference in each scenario first.": unpaired,
        "The gain is mine minus theirs.": lambda mine, theirs: paired_gain(theirs, mine),
    }
    theirs = rng.permutation(np.arange(80) < 48)
    mine = theirs ^ np.isin(
        np.arange(80), [*np.flatnonzero(theirs)[:3], *np.flatnonzero(~theirs)[: rng.integers(6, 15)]]
    )
    compare(candidate, paired_gain, mine, theirs, mistakes=mistakes, hint="Divide by the root of the count.")


EXERCISES = (
    Exercise(
        fitness,
        minutes=5,
        hints=("A boolean times a number is that number or 0.", "Take the mean of `arrived * (...) - 0.1 * crashed`."),
        judge=judge_fitness,
    ),
    Exercise(
        variations,
        minutes=10,
        hints=(
            "Draw half of the rows: `rng.standard_normal((count // 2, len(values)))`.",
            "`np.vstack([z, -z])` makes all the rows, and `values` and `spreads` broadcast over them.",
        ),
        judge=judge_variations,
    ),
    Exercise(
        towards_the_best,
        minutes=8,
        hints=(
            "`np.argsort(scores)[-best:]` gives the rows of the best.",
            "A geometric mean is `np.exp` of the mean of `np.log`, here along axis 0.",
        ),
        judge=judge_towards_the_best,
    ),
    Exercise(
        paired_gain,
        minutes=8,
        hints=("NumPy will not subtract booleans: use `mine.astype(float)`.", "With `d` in hand, it is two formulas."),
        judge=judge_paired_gain,
    ),
)
