"""Planning on the chart, far and near: a grid of the cost to go, and a search through the robot's next few moves.

Costs are in steps. A step costs 1, and more the nearer it passes to something.
"""

import math

import numpy as np

from labkit.core.arrays import Array
from labkit.nav.chart import STAYED, Chart, was_seen
from labkit.nav.crowd import HORIZON, chance_of_meeting, foresee
from labkit.nav.habits import Habits
from labkit.nav.motion import STEP_M, STOP, TURNS_RAD
from labkit.nav.scans import WEDGES
from labkit.world.raster import kernel

CELL_M = 0.08
MARGIN_M = 1.2  # the grid reaches this far past the robot and the goal
DEPTH, BEAM = 3, 3  # steps that are searched one by one, and routes that are kept for each first move
# The seven steps, then turning on the spot to the left and to the right, then waiting.
MOVES_RAD = np.array([*TURNS_RAD[:STOP], math.radians(45), math.radians(-45), 0])
AIM = 1.4  # a route ends this many of the robot's radii from the goal
LEAST_STEP_M = 0.05
DISTRUST = 16.0  # the cost of ending at something that is e times less likely to be the goal
NEVER = 500.0  # the cost of no route
Grid = tuple[Array, float, float]  # costs by x and y, and the first cell's place


@kernel
def danger(gap_m: float, wary_m: float) -> float:
    """1 for touching, and falling quickly as the gap opens."""
    return 0.0 if gap_m > 8 * wary_m else math.exp(-gap_m / wary_m) if gap_m > 0 else 1 - gap_m / wary_m


@kernel
def landmarks(chart: Chart, habits: Habits) -> tuple[Array, Array]:
    """Obstacles (x, y, margin) and targets (x, y, the cost of ending there). What is the goal is no obstacle."""
    best = chart.goal[:, 2].max()
    targets = chart.goal[chart.goal[:, 2] > 0.1 * best]
    targets[:, 2] = DISTRUST * np.log(best / targets[:, 2])
    points = chart.obstacles.reshape(-1, 4)
    ages = np.flatnonzero(points[:, 3] > 0) // WEDGES
    points = points[points[:, 3] > 0]
    for k in range(len(points)):
        points[k, 2] = min(habits.doubt * points[k, 2], 0.06) + habits.aging_m * ages[k]
        for j in range(len(targets)):
            if (points[k, 0] - targets[j, 0]) ** 2 + (points[k, 1] - targets[j, 1]) ** 2 < habits.own_m**2:
                points[k, 3] *= targets[j, 2] > DISTRUST
    return points[points[:, 3] > 0], targets


@kernel
def nearest_on_grid(grid: Grid, marks: Array, reach_m: float, extra: float) -> Array:
    """For each cell, its least distance to a mark plus `extra` times the mark's third number; 9 m if out of reach."""
    (nx, ny), reach = grid[0].shape, int(reach_m / CELL_M) + 1
    nearest = np.full((nx, ny), 9.0)
    for k in range(len(marks)):
        u, v = (marks[k, 0] - grid[1]) / CELL_M, (marks[k, 1] - grid[2]) / CELL_M
        for i in range(max(0, int(u) - reach + 1), min(nx, int(u) + reach + 1)):
            for j in range(max(0, int(v) - reach + 1), min(ny, int(v) + reach + 1)):
                nearest[i, j] = min(
                    nearest[i, j], CELL_M * math.sqrt((i - u) ** 2 + (j - v) ** 2) + extra * marks[k, 2]
                )
    return nearest


@kernel
def cost_to_go(pose: Array, points: Array, targets: Array, future: Array, radius_m: float, habits: Habits) -> Grid:
    """The least cost from each cell to a target, for a robot that could slide any way."""
    x0, y0 = [(min(pose[k], targets[:, k].min()) - MARGIN_M) // CELL_M * CELL_M for k in range(2)]
    nx, ny = [int((max(pose[k], targets[:, k].max()) + MARGIN_M - (x0, y0)[k]) / CELL_M) for k in range(2)]
    togo, fades = np.full((nx, ny), NEVER), habits.person_fade ** np.arange(HORIZON + 1.0)
    ends = nearest_on_grid((togo, x0, y0), targets, radius_m, STEP_M)
    costs = nearest_on_grid((togo, x0, y0), points, radius_m + 0.15, 0.0)
    for i in range(1, nx - 1):
        for j in range(1, ny - 1):
            cost = 1 + habits.far_contact * danger(costs[i, j] - radius_m, habits.far_wary_m)
            if future.shape[2]:
                x, y = x0 + i * CELL_M, y0 + j * CELL_M
                t = round(math.hypot(x - pose[0], y - pose[1]) / STEP_M)  # the soonest that the robot could be there
                cost += (
                    habits.far_person * fades[min(t, HORIZON)] * chance_of_meeting(future, x, y, t, radius_m, habits)
                )
            costs[i, j] = cost * CELL_M / STEP_M
            togo[i, j] = (ends[i, j] - AIM * radius_m) / STEP_M if ends[i, j] < 9 else NEVER
    # Fast sweeping: a cell's cost follows from its cheaper neighbours along x and y, like a spreading wave.
    for sweep in range(8):
        for a in range(1, nx - 1):
            for b in range(1, ny - 1):
                i, j = (a if sweep % 2 else nx - 1 - a), (b if sweep % 4 < 2 else ny - 1 - b)
                u, v, cost = min(togo[i - 1, j], togo[i + 1, j]), min(togo[i, j - 1], togo[i, j + 1]), costs[i, j]
                if abs(u - v) >= cost:
                    togo[i, j] = min(togo[i, j], min(u, v) + cost)
                elif min(u, v) + 0.7 * cost < togo[i, j]:
                    togo[i, j] = min(togo[i, j], (u + v + math.sqrt(2 * cost**2 - (u - v) ** 2)) / 2)
    return togo, x0, y0


@kernel
def look_up(grid: Grid, x: float, y: float) -> float:
    togo, u, v = grid[0], (x - grid[1]) / CELL_M, (y - grid[2]) / CELL_M
    i, j = int(u), int(v)
    low = togo[i, j] + (v - j) * (togo[i, j + 1] - togo[i, j])
    return low + (u - i) * (togo[i + 1, j] + (v - j) * (togo[i + 1, j + 1] - togo[i + 1, j]) - low)


@kernel
def meet_target(x: float, y: float, cos: float, sin: float, targets: Array, aim_m: float) -> tuple[float, float]:
    """How far a step goes before it meets a target, and the cost of ending so; a whole step and NEVER if none."""
    went_m, ending = STEP_M, NEVER
    for k in range(len(targets)):
        dx, dy = targets[k, 0] - x, targets[k, 1] - y
        ahead, aside = cos * dx + sin * dy, cos * dy - sin * dx
        if abs(aside) < aim_m and ahead > 0:
            until_m = max(ahead - math.sqrt(aim_m**2 - aside**2), LEAST_STEP_M)
            if until_m < STEP_M and targets[k, 2] + until_m / STEP_M - 1 < ending:
                went_m, ending = until_m, targets[k, 2] + until_m / STEP_M - 1
    return went_m, ending


@kernel
def clearance(x: float, y: float, cos: float, sin: float, went_m: float, points: Array) -> float:
    """The least distance to an obstacle along a step, past its beginning: that is behind us, whatever we do."""
    least_m = 9.0
    for k in range(len(points)):
        dx, dy = points[k, 0] - x, points[k, 1] - y
        along = min(max(cos * dx + sin * dy, 0.3 * went_m), went_m)
        least_m = min(least_m, math.sqrt((dx - along * cos) ** 2 + (dy - along * sin) ** 2) - points[k, 2])
    return least_m


@kernel
def unseen_share(chart: Chart, x: float, y: float, heading: float, radius_m: float, half_span: float) -> float:
    """How much of the front of a robot at this pose is over floor that no scan has shown."""
    unseen = 0
    for angle in (-1.2, -0.6, 0.0, 0.6, 1.2):
        edge_x, edge_y = x + radius_m * math.cos(heading + angle), y + radius_m * math.sin(heading + angle)
        unseen += not was_seen(chart, edge_x, edge_y, half_span)
    return unseen / 5


@kernel
def search(chart: Chart, radius_m: float, half_span: float, habits: Habits) -> tuple[Array, Array]:
    """For each of `MOVES_RAD` as a first move: the cost of its best route, and how far it drives."""
    points, targets = landmarks(chart, habits)
    pose, future = chart.poses[0].astype(np.float64), foresee(chart, habits)
    costs, lengths_m = np.full(len(MOVES_RAD), NEVER), np.zeros(len(MOVES_RAD))
    if not len(targets):
        return costs, lengths_m
    grid = cost_to_go(pose, points, targets, future, radius_m, habits)
    near_m = DEPTH * STEP_M + max(0.4, AIM * radius_m)
    points = points[np.hypot(points[:, 0] - pose[0], points[:, 1] - pose[1]) < near_m]
    targets = targets[np.hypot(targets[:, 0] - pose[0], targets[:, 1] - pose[1]) < near_m]
    staying = habits.stay + habits.impatience * chart.notes[STAYED]
    moves = len(MOVES_RAD) - (future.shape[2] == 0)  # with nobody about, waiting is of no use
    for first in range(moves):
        routes = [(0.0, pose[0], pose[1], pose[2], 0.0)]  # the whole cost foreseen, the pose, the cost so far
        for t in range(DEPTH):
            longer = []
            for _, x0, y0, before, paid in routes:
                for move in range(first, first + 1) if t == 0 else range(moves):
                    heading, cost = before + MOVES_RAD[move], paid + habits.turn * abs(MOVES_RAD[move])
                    cos, sin = math.cos(heading), math.sin(heading)
                    x, y, ending = x0, y0, NEVER
                    if move < STOP:
                        went_m, ending = meet_target(x0, y0, cos, sin, targets, AIM * radius_m)
                        x, y, gap_m = x0 + went_m * cos, y0 + went_m * sin, clearance(x0, y0, cos, sin, went_m, points)
                        cost += 1 + habits.contact * danger(gap_m - radius_m, habits.wary_m)
                        if t == 0:
                            lengths_m[first] = went_m
                            cost += habits.unseen * unseen_share(chart, x, y, heading, radius_m, half_span)
                    else:
                        cost += staying
                    meeting = chance_of_meeting(future, x, y, t + 1, radius_m, habits)
                    cost += habits.person * habits.person_fade**t * meeting
                    here, ahead = look_up(grid, x, y), look_up(grid, x + 0.1 * cos, y + 0.1 * sin)
                    foreseen = cost + here + habits.askew * min(max(ahead - here + 0.5, 0.0), 1.0)
                    costs[first] = min(costs[first], cost + ending, foreseen if t == DEPTH - 1 else NEVER)
                    if ending > 1:
                        longer.append((foreseen, x, y, heading, cost))
            longer.sort()
            routes = longer[:BEAM]
    return costs, lengths_m * (costs < NEVER)  # with no route, a move is only a turn
