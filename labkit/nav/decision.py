"""What every policy takes and gives. It takes whole sequences, time first, and carries a memory."""

from typing import NamedTuple, Protocol

from torch import Tensor

Memory = tuple[Tensor, ...]  # each with the robots first; empty before the first frame


class Decision(NamedTuple):
    q: Tensor  # (steps, robots, ACTIONS) expected returns, as shares of the value of arriving
    goal_m: Tensor  # (steps, robots) the policy's guess at its distance from the goal
    memory: Memory
    # (steps, robots, ACTIONS, 2) each action's turn and distance, if they are not the usual `MOVES`. A policy may turn
    # on the spot when it stays, and shorten its last step.
    moves: Tensor | None = None


class Policy(Protocol):
    def __call__(self, maps: Tensor, last_action: Tensor, robot: Tensor, memory: Memory = ()) -> Decision:
        """maps: (steps, robots, 5, ROWS, COLUMNS); last_action: (steps, robots); robot: (robots, 4) `robot_row`s."""
