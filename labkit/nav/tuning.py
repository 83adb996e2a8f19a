"""Training the `lab` policy's habits by evolution: try variations on the same scenarios, and move towards the best."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from labkit.core.arrays import Array
from labkit.core.budget import by_budget
from labkit.core.parallel import fan_out, seeded
from labkit.core.training import rounds
from labkit.nav.arena import Arena
from labkit.nav.episodes import Episode, run_episodes
from labkit.nav.habits import Habits
from labkit.nav.scenario import Scenario
from labkit.nav.scenarios import training_scenarios
from labkit.nav.scout import Scout
from labkit.nav.senses import ScanSenses

# How far each habit is varied, as the standard deviation of its logarithm. Lengths are touchier than costs.
SPREADS = np.array([0.1 if name == "person_fade" else 0.15 if name.endswith("_m") else 0.3 for name in Habits._fields])


@dataclass(frozen=True)
class Search:
    rounds: int
    candidates: int  # each round; an even number
    still: int  # scenarios that each candidate drives
    moving: int


def search_for(budget: str) -> Search:
    return by_budget(budget, Search(1, 2, 2, 2), Search(4, 8, 30, 30), Search(12, 16, 110, 70))


def variations(values: Array, spreads: Array, count: int, rng: Generator) -> Array:
    """`count` candidates, (count, habits): the values times exp(spreads * z), with z standard normal.

    values, spreads: (habits,). count: even. The second half uses the first half's z negated, in the same order,
    so that luck in the draw cancels.
    """
    z = rng.standard_normal((count // 2, len(values)))
    return values * np.exp(spreads * np.vstack([z, -z]))


def towards_the_best(candidates: Array, scores: Array, best: int) -> Array:
    """The geometric mean of the `best` candidates that score highest.

    candidates: (count, habits), all positive. scores: (count,). Returns (habits,).
    """
    return np.exp(np.log(candidates[np.argsort(scores)[-best:]]).mean(axis=0))


def fitness(arrived: Array, crashed: Array, steps: Array) -> float:
    """The mean over episodes of: 1 - steps / 500 for an arrival, -0.1 for a crash, and 0 for running out of time.

    arrived, crashed: (episodes,) booleans. steps: (episodes,) how many each took.
    """
    return float(np.mean(arrived * (1 - steps / 500) - 0.1 * crashed))


def outcomes(episodes: Sequence[Episode]) -> tuple[Array, Array, Array]:
    """The three arrays that `fitness` takes."""
    results = np.array([episode.result for episode in episodes])
    return results == "arrived", results == "crashed", np.array([len(episode.actions) for episode in episodes])


def try_out(scenarios: Sequence[Scenario], seed: int, values: Array) -> tuple[Array, Array, Array]:
    """The `outcomes` of one candidate, on scans made from geometry and spoiled with errors like the Scan Net's."""
    arena = Arena(scenarios)
    return outcomes(run_episodes(Scout(Habits(*values)), arena, ScanSenses(arena, seeded("try out", seed))))


def train_habits(search: Search, out: Path, seed: int = 0) -> Path:
    """Everything that `labkit train nav --policy lab` does. Run again, it goes on after the last whole round."""
    scout, log = Scout(), list[float]()
    for number in rounds(scout, search.rounds, out / "checkpoints", (search, seed), log):
        rng = seeded("habits", seed, number)
        scenarios = training_scenarios(search.still, rng) + training_scenarios(search.moving, rng, moving=True)
        candidates = variations(np.array(scout.habits), SPREADS, search.candidates, rng)
        tried = fan_out(partial(try_out, scenarios, number), list(candidates), processes=True)
        scores = np.array([fitness(*each) for each in tried])
        scout.habits = Habits(*towards_the_best(candidates, scores, max(1, search.candidates // 3)))
        log.append(float(scores.mean()))
    scout.save(path := out / "nav-lab.safetensors")
    return path


def paired_gain(mine: Array, theirs: Array) -> tuple[float, float]:
    """How much more often I arrive than they do on the same scenarios, and the half-width of that gain's 95% interval.

    mine, theirs: (scenarios,) booleans. With d = mine - theirs in each scenario (1, 0 or -1), the gain is the mean of
    d, and the half-width is 1.96 * std(d) / sqrt(scenarios), with NumPy's default `std`.
    """
    d = mine.astype(float) - theirs
    return float(d.mean()), float(1.96 * d.std() / np.sqrt(len(d)))
