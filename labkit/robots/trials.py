"""Scored runs on the mobile twins. The simulator judges, and the robot is told nothing."""

from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from pathlib import Path

import numpy as np

from labkit.core.arrays import Array
from labkit.core.parallel import fan_out
from labkit.nav.arena import ONE, Arena, Scenario
from labkit.nav.navigator import Navigator
from labkit.nav.scenarios import benchmark_scenario, on_robot
from labkit.nav.unrefereed import HALTED_NEAR_M
from labkit.robots import connect
from labkit.robots.loop import Run, navigate, navigator_for
from labkit.robots.twin import Twin

COAST_S = 1.0
AT_ONCE = 10  # runs that share one copy of the networks


@dataclass(frozen=True, eq=False)
class Trial:
    scenario: Scenario
    run: Run
    result: str  # "arrived", "crashed", "halted elsewhere", "lost", "timed out", or "stopped" for another reason
    goal_m: float
    trail: Array  # (poses, 3), where it truly went


def judge(twin: Twin, run: Run) -> Trial:
    """A success halts by itself, says that it has arrived, is within HALTED_NEAR_M, and never touched anything."""
    twin.advance(COAST_S)
    goal_m = float(Arena([twin.scenario]).measure(ONE, np.array([twin.chassis.pose]))[1][0])
    if twin.touched:
        result = "crashed"
    elif run.arrived:
        result = "arrived" if goal_m <= HALTED_NEAR_M else "halted elsewhere"
    else:
        result = "lost" if "lost" in run.ending else "timed out" if "time limit" in run.ending else "stopped"
    return Trial(twin.scenario, run, result, goal_m, np.array(twin.trail))


def scenarios_for(name: str, runs: int, split: str = "dev", seed: int = 0) -> list[Scenario]:
    """The split's first scenarios in which this robot sees its goal, and the planner can get it there."""
    fitting = (fitted for n in count() for fitted in on_robot([benchmark_scenario(split, seed, n)], name))
    return list(islice(fitting, runs))


def twin_trials(name: str, scenarios: list[Scenario], weights: str | Path | None = None) -> list[Trial]:
    """One run in each scenario, with the goal given as a box in the first frame."""
    batches = [scenarios[first : first + AT_ONCE] for first in range(0, len(scenarios), AT_ONCE)]
    done = fan_out(partial(_run_batch, name=name, weights=weights), batches, processes=True, label="tens of runs")
    return [trial for batch in done for trial in batch]


def _run_batch(scenarios: list[Scenario], name: str, weights: str | Path | None) -> list[Trial]:
    trials = []
    navigator: Navigator | None = None
    for scenario in scenarios:
        with connect(name, scenario=scenario) as robot, robot.go():
            navigator = navigator or navigator_for(robot, weights)
            trials.append(judge(robot.twin, navigate(robot, robot.twin.goal_box(), navigator, save=False)))
    return trials
