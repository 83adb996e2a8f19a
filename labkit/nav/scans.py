"""A scan: what a laser would measure across the camera's view, were it as tall as the robot and knew its goal.

The view is cut into wedges, left to right. Distances are metres ahead, along the robot's heading.
"""

import math

import numpy as np
from numpy.random import Generator

from labkit.core.arrays import Array
from labkit.nav.arena import Arena
from labkit.nav.footprints import FIXTURE, TARGET, WALKER, Plans
from labkit.nav.movers import shift_at
from labkit.world.raster import kernel

WEDGES = 24
NEAREST_M, FARTHEST_M = 0.1, 6.0
# A scan's rows: the distance to the nearest thing that the robot could hit, and how unsure that is (metres); the
# chances that this thing is the goal, and that it is a person; the chance that the goal is anywhere in the wedge, and
# the distance to it if so.
RANGE, DOUBT, IS_GOAL, IS_PERSON, HAS_GOAL, GOAL_RANGE = range(6)
# For a person, four more: how much farther ahead, and how much more to the left, their middle is than the wedge's
# point; and the line that they face along, as the cosine and sine of twice its angle (so either way round is the same).
MIDDLE, FACING, SCAN_ROWS = 6, 8, 10


def true_scans(arena: Arena, which: Array, poses: Array, t: int = 0) -> Array:
    """(robots, SCAN_ROWS, WEDGES) from the outlines on the floor. These see the goal through whatever hides it."""
    half_span = np.tan(np.radians(arena.robots[which, 0].astype(float)) / 2)
    return _scan(arena.plans, which, np.ascontiguousarray(poses), half_span, float(t))


@kernel
def _scan(plans: Plans, which: Array, poses: Array, half_span: Array, t: float) -> Array:
    corners, outlines, spans, roles, tracks = plans
    scans = np.zeros((len(which), SCAN_ROWS, WEDGES), np.float32)
    for n, scenario in enumerate(which):
        nearest = np.full((3, WEDGES), FARTHEST_M)  # for each role
        cos, sin = math.cos(poses[n, 2]), math.sin(poses[n, 2])
        for k in range(spans[scenario, 0], spans[scenario, 1]):
            body, first, count = int(outlines[k, 0]), int(outlines[k, 1]), int(outlines[k, 2])
            shift_x, shift_y = shift_at(tracks[scenario, body], t)
            x, y = shift_x - poses[n, 0], shift_y - poses[n, 1]
            ax, ay, before = 0.0, 0.0, nearest[WALKER].copy() if roles[scenario, body] == WALKER else nearest[WALKER]
            for corner in range(-1, count):
                px, py = corners[first + corner % count, 0] + x, corners[first + corner % count, 1] + y
                bx, by = cos * px + sin * py, cos * py - sin * px
                if corner >= 0 and ax * by < ay * bx and max(ax, bx) > NEAREST_M:  # an edge that faces the robot
                    _draw_edge(nearest[roles[scenario, body]], ax, ay, bx, by, half_span[n])
                ax, ay = bx, by
            for j in range(WEDGES * (roles[scenario, body] == WALKER)):
                if nearest[WALKER, j] < before[j]:
                    left_m = nearest[WALKER, j] * (1 - (2 * j + 1) / WEDGES) * half_span[n]
                    twice = 2 * (math.atan2(tracks[scenario, body, 3], tracks[scenario, body, 2]) - poses[n, 2])
                    middle = cos * x + sin * y - nearest[WALKER, j], cos * y - sin * x - left_m
                    scans[n, MIDDLE:, j] = np.array([*middle, math.cos(twice), math.sin(twice)])
        for j in range(WEDGES):
            range_m = min(nearest[FIXTURE, j], nearest[TARGET, j], nearest[WALKER, j])
            scans[n, RANGE, j], scans[n, GOAL_RANGE, j] = range_m, nearest[TARGET, j]
            scans[n, HAS_GOAL, j] = nearest[TARGET, j] < FARTHEST_M
            scans[n, IS_GOAL, j] = nearest[TARGET, j] == range_m < FARTHEST_M
            scans[n, IS_PERSON, j] = nearest[WALKER, j] == range_m < FARTHEST_M
    return scans


@kernel
def _draw_edge(nearest: Array, ax: float, ay: float, bx: float, by: float, half_span: float) -> None:
    """Lower each wedge's distance to that of the nearest part of the edge from a (on the left) to b inside it."""
    if ax < NEAREST_M:
        ax, ay = NEAREST_M, ay + (by - ay) * (NEAREST_M - ax) / (bx - ax)
    if bx < NEAREST_M:
        bx, by = NEAREST_M, by + (ay - by) * (NEAREST_M - bx) / (ax - bx)
    a, b = (1 - ay / ax / half_span) * WEDGES / 2, (1 - by / bx / half_span) * WEDGES / 2
    slope = (1 / bx - 1 / ax) / max(b - a, 1e-9)  # across an image, 1 / distance is linear
    for j in range(max(0, math.floor(a)), min(WEDGES, math.ceil(b))):
        nearest[j] = min(nearest[j], 1 / (1 / ax + slope * ((min(j + 1, b) if slope > 0 else max(j, a)) - a)))


def spoiled(scans: Array, rng: Generator) -> Array:
    """True scans with errors like the Scan Net's: blurred edges, and distances that are worst very near and far off."""
    robots, wedges = len(scans), np.arange(WEDGES)
    beside = (wedges + rng.choice((-1, 0, 1), (robots, 1, WEDGES), p=(0.3, 0.4, 0.3))).clip(0, WEDGES - 1)
    neighbours = np.take_along_axis(scans, beside, axis=2)
    # At an edge, the nearer side spills over more often than the farther one.
    spills = (neighbours[:, RANGE] < 0.8 * scans[:, RANGE]) | (rng.random((robots, WEDGES)) < 0.15)
    scans = np.where(spills[:, None], neighbours, scans)
    shared = rng.standard_normal((robots, 1))
    for row, times in ((RANGE, 1.0), (GOAL_RANGE, 1.4)):
        spread = times * (0.012 * scans[:, row] + 0.03 / scans[:, row].clip(0.2))
        scans[:, row] *= np.exp(spread * (shared - 0.4 + 0.6 * rng.standard_t(4, (robots, WEDGES)).clip(-6, 6)))
    scans[:, HAS_GOAL] *= rng.random((robots, 1)) > 0.1
    scans[:, IS_PERSON] *= rng.random((robots, WEDGES)) > 0.08
    scans[:, MIDDLE:FACING] += rng.normal(0, 0.04, (robots, 2, 1))
    scans[:, FACING:] = 0.5 * scans[:, FACING:] + rng.normal(0, 0.35, (robots, 2, 1))
    scans[:, DOUBT] = 0.035 + 0.045 * scans[:, RANGE] ** 1.5
    return scans
