"""A planner that knows the room: proof that a scenario can be solved with the robot's own actions."""

import numpy as np

from labkit.nav.arena import Arena
from labkit.nav.motion import ACTIONS, MAX_STEPS, STOP

MARGIN_M = 0.03  # kept from obstacles at the end of every step
BEAM = 40


def plan(arena: Arena, scenario: int) -> list[int] | None:
    """Actions that reach the goal in time, or None: a search that keeps the new poses nearest to the goal."""
    poses, routes, visited = arena.starts[[scenario]], np.empty((1, 0), int), set()
    moving = bool(arena.scenarios[scenario].movers)
    choices = ACTIONS if moving else STOP  # only then can waiting help
    while len(poses) and routes.shape[1] < MAX_STEPS:
        actions, t = np.tile(np.arange(choices), len(poses)), routes.shape[1]
        routes = np.column_stack([routes.repeat(choices, axis=0), actions])
        outcome = arena.step(np.full(len(actions), scenario), poses.repeat(choices, axis=0), actions, t)
        if outcome.arrived.any():
            return list(routes[outcome.arrived.argmax()].tolist())
        safe = np.flatnonzero(~outcome.crashed & (outcome.clearance_m > arena.radius_m[scenario] + MARGIN_M))
        cells = np.floor(outcome.poses % (100, 100, 2 * np.pi) / (0.15, 0.15, np.pi / 6)) @ (1e6, 1e3, 1)
        cells += 1e9 * moving * (t // 3)
        kept: list[int] = []
        for index in safe[np.argsort(outcome.goal_m[safe], kind="stable")]:
            if len(kept) < BEAM and cells[index] not in visited:
                visited.add(cells[index])
                kept.append(index)
        poses, routes = outcome.poses[kept], routes[kept]
    return None
