"""The paper's benchmark: a 4x4 grid of 10 cm cells for the cube, times two sides for the basket."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from labkit.arm.controller import ArmController, Belief
from labkit.arm.episodes import Episode, run_episode, score
from labkit.arm.expert import expert
from labkit.arm.layout import WORKCELL, draw_layout
from labkit.arm.looks import Look, draw_look, photograph
from labkit.arm.network import ArmNet
from labkit.arm.workcell import Command, State
from labkit.core.arrays import Array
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
    arm: ArmController, number: int = 0, seed: int = 0, textures: str = "test", table: Randomization = WORKCELL
) -> Trial:
    """One closed-loop trial. The controller is given the picture and the joint angles, and nothing else.

    textures: "test" is the benchmark. "dev" gives other textures and other trials, for tuning.
    """
    rng = _stream(number, seed, textures)
    layout = draw_layout(rng, table_for(number, table))
    look = draw_look(rng, layout, table, textures)
    images: list[Array] = []
    beliefs: list[Belief] = []

    def policy(state: State) -> Command:
        images.append(photograph(state, look, rng, arm.network.settings.image_px))
        command = arm.act(images[-1], state.joints_rad)
        assert arm.belief
        beliefs.append(arm.belief)
        return command

    arm.reset()
    return Trial(run_episode(layout, policy), look, images, beliefs)


def film(episode: Episode, seed: int = 0, size_px: int = 256) -> Trial:
    """Draw an episode that ran without a camera, such as one of the expert's, in a plain look."""
    rng = seeded("arm film", seed)
    look = draw_look(rng, episode.layout, WORKCELL.without("colours", "textures", "light", "camera"))
    return Trial(episode, look, [photograph(state, look, rng, size_px) for state in episode.states[:-1]], [])


def run_trials(
    network: ArmNet | None, trials: int = ROUND, seed: int = 0, textures: str = "test", table: Randomization = WORKCELL
) -> list[dict[str, bool]]:
    """The three marks of each trial, in order; every 32 make a round of the grid. With no network, the expert's."""
    work = partial(_marks, network=network, seed=seed, textures=textures, table=table)
    return fan_out(work, range(trials), processes=True, label="trials")


def rates(marks: Sequence[dict[str, bool]]) -> dict[str, float]:
    return {mark: sum(trial[mark] for trial in marks) / len(marks) for mark in MARKS} | {"trials": len(marks)}


def _stream(number: int, seed: int, textures: str) -> np.random.Generator:
    return seeded("arm trial", textures, seed, number)


def _marks(number: int, network: ArmNet | None, seed: int, textures: str, table: Randomization) -> dict[str, bool]:
    if network is None:
        return score(run_episode(draw_layout(_stream(number, seed, textures), table_for(number, table)), expert))
    return score(run_trial(ArmController(network), number, seed, textures, table).episode)
