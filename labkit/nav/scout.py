"""The `lab` policy: it keeps a chart of its scans, plans on it at every step, and values each action by its plan."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.core.weights import save_weights
from labkit.nav.chart import FRAMES_SO_FAR, Chart, advance, blank, note_goal, note_obstacles
from labkit.nav.crowd import note_people
from labkit.nav.decision import Decision, Memory
from labkit.nav.habits import Habits
from labkit.nav.motion import ACTIONS, HEIGHT_M, STOP
from labkit.nav.routes import MOVES_RAD, search
from labkit.nav.scans import SCAN_ROWS, WEDGES
from labkit.world.raster import kernel


@kernel
def survey(charts: Chart, scans: Array, last_action: Array, robots: Array, habits: Habits) -> tuple[Array, Array]:
    """Bring each robot's chart up to date and plan: each action's cost, and the distance to the goal."""
    costs, goal_m = np.empty((len(robots), ACTIONS), np.float32), np.full(len(robots), np.inf, np.float32)
    for n, action in enumerate(last_action):
        poses, ranges, obstacles, goal, people, trusts, offered, notes = charts
        chart = Chart(poses[n], ranges[n], obstacles[n], goal[n], people[n], trusts[n], offered[n], notes[n])
        hfov_deg, height_m, pitch_deg, radius_m = robots[n]
        half_span = math.tan(math.radians(hfov_deg) / 2)
        half_up_rad, pitch_rad = math.atan(0.75 * half_span), math.radians(pitch_deg)
        blind_m = height_m / math.tan(min(max(half_up_rad + pitch_rad, 0.01), 1.5))
        overhead_m = (HEIGHT_M - height_m) / math.tan(min(max(half_up_rad - pitch_rad, 0.01), 1.5))
        advance(chart, chart.moves[action, 0], chart.moves[action, 1])
        np.random.seed(int(chart.notes[FRAMES_SO_FAR]))  # noqa: NPY002 (Numba's own generator, not NumPy's)
        note_obstacles(chart, scans[n], half_span, blind_m, overhead_m)
        note_goal(chart, scans[n], half_span, blind_m)
        note_people(chart, scans[n], half_span, habits)
        found, lengths_m = search(chart, radius_m, half_span, habits)
        staying = STOP + found[STOP:].argmin()  # of the three ways to stay, the best stands for STOP
        for k in range(ACTIONS):
            move = staying if k == STOP else k
            costs[n, k], chart.moves[k, 0], chart.moves[k, 1] = found[move], MOVES_RAD[move], lengths_m[move]
        for x, y, trust in chart.goal:
            if trust > 0.5 * chart.goal[:, 2].max():
                goal_m[n] = min(goal_m[n], math.hypot(x - chart.poses[0, 0], y - chart.poses[0, 1]))
    return costs, goal_m


class Scout(nn.Module):
    """Its Q-values are 1 / (1 + steps / 10), where steps is the cost of the best route that begins with the action."""

    reads_scans = True
    values: Tensor

    def __init__(self, habits: Habits | None = None) -> None:
        super().__init__()
        self.register_buffer("values", torch.ones(len(Habits._fields), dtype=torch.float64))  # so checkpoints hold them
        self.habits = habits or Habits()

    @property
    def habits(self) -> Habits:
        return Habits(*self.values.tolist())

    @habits.setter
    def habits(self, habits: Habits) -> None:
        for name, value in habits._asdict().items():
            if not 1e-4 <= value <= 1e4:
                raise LabError(f"The habit {name} must be from 0.0001 to 10,000, not {value}.")
        self.values.copy_(torch.tensor(habits, dtype=torch.float64))

    def save(self, path: str | Path) -> None:
        save_weights(path, {}, "nav", {"memory": "chart", "habits": self.habits._asdict()})

    def forward(self, scans: Tensor, last_action: Tensor, robot: Tensor, memory: Memory = ()) -> Decision:
        """scans: (steps, robots, SCAN_ROWS, WEDGES). The rest is as for any `Policy`."""
        if scans.shape[2:] != (SCAN_ROWS, WEDGES):
            raise LabError(f"This policy reads scans of shape ({SCAN_ROWS}, {WEDGES}), not maps: see `Senses.scans`.")
        charts = Chart(*(part.numpy().copy() for part in memory)) if memory else blank(len(robot))
        steps = []
        for scan, action in zip(scans.contiguous().numpy(), last_action.contiguous().numpy(), strict=True):
            steps.append((*survey(charts, scan, action, robot.double().numpy(), self.habits), charts.moves.copy()))
        costs, goal_m, moves = (torch.from_numpy(np.array(each)) for each in zip(*steps, strict=True))
        return Decision(1 / (1 + (costs + 1) / 10), goal_m, tuple(map(torch.from_numpy, charts)), moves)
