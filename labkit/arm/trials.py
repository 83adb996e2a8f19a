"""The paper's benchmark: a 4x4 grid of 10 cm cells for the cube, times two sides for the basket."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from labkit.arm import TESTS
from labkit.arm.controller import ArmController, Belief
from labkit.arm.episodes import Episode, run_episode, score
from labkit.arm.expert import expert
from labkit.arm.layout import WORKCELL, Layout, draw_layout
from labkit.arm.looks import Look, draw_look, photograph
from labkit.arm.network import ArmNet
from labkit.arm.standin import StandIn, draw_dynamics, narrowed
from labkit.arm.workcell import Command, State
from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.core.parallel import fan_out, seeded
from labkit.world.randomization import Randomization

CELLS, CELL_M = 4, 0.1
ROUND = 2 * CELLS * CELLS
MARKS = ("vicinity", "grasp", "full")


@dataclass(frozen=True)
class Trial:
    """A trial, with all that a replay shows."""

    episode: Episode
    look: Look
    images: list[Array]  # one for each command
    beliefs: list[Belief]  # likewise; none if no network drove


def place_of(number: int) -> tuple[int, int, bool]:
    """A trial's row (0 is nearest the arm), its column (0 is on the arm's right), and whether the basket is left."""
    cell = 7 * (number // 2) % (CELLS * CELLS)  # in strides, so that part of a round is spread over the grid too
    return cell // CELLS, cell % CELLS, number % 2 == 0


def table_for(number: int, table: Randomization = WORKCELL) -> Randomization:
    """The table, narrowed to one trial's cell and side."""
    row, column, left = place_of(number)
    x_m, y_m = WORKCELL.ranges["cube.x_m"].low + row * CELL_M, WORKCELL.ranges["cube.y_m"].low + column * CELL_M
    table = table.with_range("cube.x_m", x_m, x_m + CELL_M).with_range("cube.y_m", y_m, y_m + CELL_M)
    return table.with_range("basket.left", left, left)


def run_trial(
    arm: ArmController,
    number: int = 0,
    seed: int = 0,
    textures: str = "test",
    table: Randomization = WORKCELL,
    test: str = "sim",
) -> Trial:
    """One closed-loop trial. The controller is given the picture and the joint angles, and nothing else.

    textures: "test" is the benchmark. "dev" gives other textures and other trials, for tuning.
    test: "sim", or one of the stand-in's tests.
    """
    rng, layout, standin = set_up(number, seed, textures, table, test)
    look, size_px = standin.look if standin else draw_look(rng, layout, table, textures), arm.network.settings.image_px
    images: list[Array] = []
    beliefs: list[Belief] = []

    def policy(state: State) -> Command:
        if standin:
            image, joints_rad = standin.sense(state, len(images), size_px)
        else:
            image, joints_rad = photograph(state, look, rng, size_px), state.joints_rad
        command = arm.act(image, joints_rad)
        assert arm.belief
        images.append(image)
        beliefs.append(arm.belief)
        return command

    arm.reset()
    return Trial(run_episode(layout, policy, interfere=standin.interfere if standin else None), look, images, beliefs)


def set_up(
    number: int, seed: int = 0, textures: str = "test", table: Randomization = WORKCELL, test: str = "sim"
) -> tuple[np.random.Generator, Layout, StandIn | None]:
    """A trial's random stream, its start and, unless the test is "sim", its stand-in."""
    if test not in TESTS:
        raise LabError(f"Unknown test {test!r}: choose from {', '.join(TESTS)}.")
    rng = seeded("arm trial", textures, seed, number)
    if test == "sim":
        return rng, draw_layout(rng, table_for(number, table)), None
    layout = replace(draw_layout(rng, table_for(number, narrowed(table, test))), dynamics=draw_dynamics(rng))
    return rng, layout, StandIn(test, rng, layout, table)


def film(episode: Episode, seed: int = 0, size_px: int = 256) -> Trial:
    """Draw an episode that ran without a camera, such as one of the expert's, in a plain look."""
    rng = seeded("arm film", seed)
    look = draw_look(rng, episode.layout, WORKCELL.without("colours", "textures", "light", "camera"))
    return Trial(episode, look, [photograph(state, look, rng, size_px) for state in episode.states[:-1]], [])


def run_trials(
    network: ArmNet | None,
    trials: int = ROUND,
    seed: int = 0,
    textures: str = "test",
    table: Randomization = WORKCELL,
    test: str = "sim",
    first: int = 0,
) -> list[dict[str, bool]]:
    """The three marks of each trial, in order; every 32 make a round of the grid. With no network, the expert's."""
    work = partial(_marks, network=network, seed=seed, textures=textures, table=table, test=test)
    return fan_out(work, range(first, first + trials), processes=True, label="trials")


def rates(marks: Sequence[dict[str, bool]]) -> dict[str, float]:
    return {mark: sum(trial[mark] for trial in marks) / len(marks) for mark in MARKS} | {"trials": len(marks)}


def _marks(
    number: int, network: ArmNet | None, seed: int, textures: str, table: Randomization, test: str
) -> dict[str, bool]:
    if network is None:
        _, layout, standin = set_up(number, seed, textures, table, test)
        return score(run_episode(layout, expert, interfere=standin.interfere if standin else None))
    return score(run_trial(ArmController(network), number, seed, textures, table, test).episode)
