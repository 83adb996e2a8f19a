"""A planner that knows the room: proof that a scenario can be solved with the robot's own actions."""

import numpy as np

from labkit.nav.arena import Arena
from labkit.nav.motion import MAX_STEPS, STOP

MARGIN_M = 0.03  # kept from obstacles at the end of every step
BEAM = 40


def plan(arena: Arena, scenario: int) -> list[int] | None:
    """Actions that reach the goal in time, or None: a search that keeps the new poses nearest to the goal."""
    poses, routes, visited = arena.starts[[scenario]], np.empty((1, 0), int), set()
    while len(poses) and routes.shape[1] < MAX_STEPS:
        actions = np.tile(np.arange(STOP), len(poses))
        routes = np.column_stack([routes.repeat(STOP, axis=0), actions])
        outcome = arena.step(np.full(len(actions), scenario), poses.repeat(STOP, axis=0), actions)
        if outcome.arrived.any():
            return list(routes[outcome.arrived.argmax()].tolist())
        safe = np.flatnonzero(~outcome.crashed & (outcome.clearance_m > arena.radius_m[scenario] + MARGIN_M))
        cells = np.floor(outcome.poses % (100, 100, 2 * np.pi) / (0.15, 0.15, np.pi / 6)) @ (1e6, 1e3, 1)
        kept: list[int] = []
        for index in safe[np.argsort(outcome.goal_m[safe], kind="stable")]:
            if len(kept) < BEAM and cells[index] not in visited:
                visited.add(cells[index])
                kept.append(index)
        poses, routes = outcome.poses[kept], routes[kept]
    return None
