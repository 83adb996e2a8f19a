"""Run one episode with any policy, and score it as the paper does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from labkit.arm.layout import Layout
from labkit.arm.workcell import Command, State, Workcell, in_basket

MAX_STEPS = 200  # 20 seconds
SETTLE_STEPS = 3  # the cube must stay in the basket, released, for this long
VICINITY_M = 0.02
GRASPED_M = 0.03  # a cube counts as grasped once it is held this far above where it lay

Policy = Callable[[State], Command]


@dataclass(frozen=True)
class Episode:
    """What happened: `commands[t]` was sent in `states[t]`, and there is one state more, the last."""

    layout: Layout
    states: list[State]
    commands: list[Command]


def run_episode(
    layout: Layout,
    policy: Policy,
    max_steps: int = MAX_STEPS,
    interfere: Callable[[Workcell, State], None] | None = None,
) -> Episode:
    """Let a policy drive the arm until the cube lies in the basket or time is up. `interfere` runs before each step."""
    commands: list[Command] = []
    with Workcell(layout) as workcell:
        states = [workcell.state()]
        while len(commands) < max_steps and not delivered(states):
            commands.append(policy(states[-1]))
            if interfere:
                interfere(workcell, states[-1])
            states.append(workcell.step(commands[-1]))
    return Episode(layout, states, commands)


def delivered(states: Sequence[State]) -> bool:
    return all(in_basket(state) and not state.holding for state in states[-SETTLE_STEPS:])


def distance_to_cube_m(state: State) -> float:
    """From the point between the fingertips to the nearest point of the cube."""
    offset_m = Rotation.from_quat(state.cube_quaternion).apply(state.tip_m - state.cube_m, inverse=True)
    return float(np.linalg.norm(np.maximum(np.abs(offset_m) - state.cube_size_m / 2, 0)))


def score(episode: Episode) -> dict[str, bool]:
    """The paper's three marks: came within 2 cm of the cube, grasped it, and did the full task."""
    states = episode.states
    grasp = any(state.holding and state.cube_m[2] > state.cube_size_m / 2 + GRASPED_M for state in states)
    return {
        "vicinity": any(distance_to_cube_m(state) <= VICINITY_M for state in states),
        "grasp": grasp,
        "full": grasp and delivered(states),
    }
