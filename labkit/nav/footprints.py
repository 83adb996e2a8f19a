"""A room as the robot's body meets it: convex outlines on the floor of all that is lower than the robot."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from labkit.core.arrays import Array
from labkit.nav.motion import HEIGHT_M
from labkit.nav.movers import shift_at
from labkit.world.raster import kernel
from labkit.world.rooms import FLOOR, Room
from labkit.world.shapes import Mesh

FIXTURE, TARGET, WALKER = range(3)  # a body's role


class Plans(NamedTuple):
    """The floor plans of many scenarios, packed for the kernels."""

    corners: Array  # (corners, 2)
    outlines: Array  # (outlines, 6) as from `footprints`
    spans: Array  # (scenarios, 2) the first and last-plus-one rows of `outlines` that belong to each
    roles: Array  # (scenarios, bodies)
    tracks: Array  # (scenarios, bodies, 6) as in `Mover.track`


def outline(mesh: Mesh) -> Array:
    """The corners (n, 2), anticlockwise, of the part of a convex mesh below the robot's height."""
    points = mesh.vertices
    if points[:, 2].max() > HEIGHT_M:
        start, end = points[mesh.faces.ravel()], points[mesh.faces[:, (1, 2, 0)].ravel()]
        rising = (start[:, 2] <= HEIGHT_M) & (end[:, 2] > HEIGHT_M)
        start, end = start[rising], end[rising]
        cuts = start + (end - start) * (HEIGHT_M - start[:, 2:]) / (end - start)[:, 2:]
        points = np.vstack([points[points[:, 2] <= HEIGHT_M], cuts])
    return points[ConvexHull(points[:, :2]).vertices, :2]


@lru_cache(maxsize=1024)
def footprints(room: Room) -> tuple[Array, Array]:
    """All outlines' corners (n, 2), and a row for each outline: body, first corner, corners, bounding circle."""
    corners, rows, first = [], [], 0
    for part in room.parts:
        if part.body != FLOOR and part.mesh.vertices[:, 2].min() < HEIGHT_M - 1e-4:
            corners.append(points := outline(part.mesh))
            centre = points.mean(axis=0)
            rows.append((part.body, first, len(points), *centre, np.hypot(*(points - centre).T).max()))
            first += len(points)
    return np.vstack(corners), np.array(rows)


@kernel
def outline_distance(corners: Array, first: int, count: int, x: float, y: float) -> float:
    """From a point to a convex outline; 0 inside it."""
    nearest, inside = 1e18, True
    ax, ay = corners[first + count - 1, 0], corners[first + count - 1, 1]
    for corner in range(first, first + count):
        dx, dy, px, py = corners[corner, 0] - ax, corners[corner, 1] - ay, x - ax, y - ay
        along = min(max((px * dx + py * dy) / (dx * dx + dy * dy + 1e-18), 0.0), 1.0)
        nearest = min(nearest, (px - along * dx) ** 2 + (py - along * dy) ** 2)
        inside &= dx * py >= dy * px
        ax, ay = corners[corner, 0], corners[corner, 1]
    return 0.0 if inside else math.sqrt(nearest)


@kernel
def distances(plans: Plans, which: Array, points: Array, times: Array) -> tuple[Array, Array]:
    """From each point to the nearest obstacle of its scenario, and to its goal, each at its own time."""
    corners, outlines, spans, roles, tracks = plans
    clearance_m, goal_m = np.empty(len(points)), np.empty(len(points))
    for n, scenario in enumerate(which):
        obstacle, goal = 1e3, 1e3
        for k in range(spans[scenario, 0], spans[scenario, 1]):
            body, x, y = int(outlines[k, 0]), points[n, 0], points[n, 1]
            if tracks[scenario, body, 4] > 0:
                shift_x, shift_y = shift_at(tracks[scenario, body], times[n])
                x, y = x - shift_x, y - shift_y
            is_goal = roles[scenario, body] == TARGET
            reach = outlines[k, 5] + (goal if is_goal else obstacle)
            if (x - outlines[k, 3]) ** 2 + (y - outlines[k, 4]) ** 2 < reach**2:
                found = outline_distance(corners, int(outlines[k, 1]), int(outlines[k, 2]), x, y)
                obstacle, goal = (obstacle, min(goal, found)) if is_goal else (min(obstacle, found), goal)
        clearance_m[n], goal_m[n] = obstacle, goal
    return clearance_m, goal_m
