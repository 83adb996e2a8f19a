"""The `lab` policy's memory: a chart of what its scans have shown, in the frame of its start, by dead reckoning.

A camera sees nothing of what is beside the robot, which is where a turn takes it. The chart does.
"""

import math
from typing import NamedTuple

import numpy as np

from labkit.core.arrays import Array
from labkit.nav.motion import ACTIONS
from labkit.nav.scans import DOUBT, GOAL_RANGE, HAS_GOAL, IS_GOAL, IS_PERSON, RANGE, WEDGES
from labkit.world.raster import kernel

FRAMES = 16  # how long an obstacle is remembered
GOAL_POINTS = 48
PEOPLE, GUESSES = 4, 192
FRAMES_SO_FAR, FRAMES_UNSEEN, STAYED = range(3)  # the notes
SURE = 0.8  # what is less surely a person than this is charted as an obstacle too
REACH_M = 4.0  # farther readings are too rough to keep
START_CLEAR_M = 0.4  # taken to be free around the start, which the camera cannot show


class Chart(NamedTuple):
    """One robot's, or with one more axis in front of each part, many robots'."""

    poses: Array  # (FRAMES, 3) newest first, like the next two
    ranges: Array  # (FRAMES, WEDGES) how far the floor was free
    obstacles: Array  # (FRAMES, WEDGES, 4) x, y, doubt in metres, and trust: 0 for no point
    goal: Array  # (GOAL_POINTS, 3) x, y and trust, along the goal's outline
    people: Array  # (PEOPLE, GUESSES, 4) x, y and a velocity in metres a step: see `crowd`
    trust: Array  # (PEOPLE,) the chance that each of them is about; 0 for nobody
    moves: Array  # (ACTIONS, 2) the turn and distance that each action was last offered with
    notes: Array  # (3,) frames so far, frames since the goal showed, and how many recent steps were spent staying


def blank(robots: int) -> Chart:
    shapes = (
        (FRAMES, 3),
        (FRAMES, WEDGES),
        (FRAMES, WEDGES, 4),
        (GOAL_POINTS, 3),
        (PEOPLE, GUESSES, 4),
        (PEOPLE,),
        (ACTIONS, 2),
        (3,),
    )
    return Chart(*(np.zeros((robots, *shape), np.float32) for shape in shapes))


@kernel
def point_at(pose: Array, wedge: float, ahead_m: float, half_span: float) -> tuple[float, float]:
    cos, sin, left = math.cos(pose[2]), math.sin(pose[2]), (1 - (2 * wedge + 1) / WEDGES) * half_span
    return pose[0] + ahead_m * (cos - sin * left), pose[1] + ahead_m * (sin + cos * left)


@kernel
def wedge_of(pose: Array, x: float, y: float, half_span: float) -> tuple[int, float]:
    """The wedge that a point is in, or -1 if it is out of view, and how far ahead it is."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    ahead_m, left_m = cos * (x - pose[0]) + sin * (y - pose[1]), cos * (y - pose[1]) - sin * (x - pose[0])
    if abs(left_m) >= ahead_m * half_span:
        return -1, ahead_m
    return min(int((1 - left_m / ahead_m / half_span) * WEDGES / 2), WEDGES - 1), ahead_m


@kernel
def was_seen(chart: Chart, x: float, y: float, half_span: float) -> bool:
    """Whether some remembered scan showed free floor at a point."""
    if chart.notes[FRAMES_SO_FAR] <= FRAMES and math.hypot(x, y) < START_CLEAR_M:
        return True
    for age in range(FRAMES):
        wedge, ahead_m = wedge_of(chart.poses[age], x, y, half_span)
        if wedge >= 0 and ahead_m < chart.ranges[age, wedge]:
            return True
    return False


@kernel
def advance(chart: Chart, turn_rad: float, forward_m: float) -> None:
    """Make room for a new frame, at the pose that the last command should have led to."""
    for age in range(FRAMES - 1, 0, -1):
        chart.poses[age], chart.ranges[age] = chart.poses[age - 1], chart.ranges[age - 1]
        chart.obstacles[age] = chart.obstacles[age - 1]
    pose = chart.poses[0]
    pose[2] += turn_rad
    pose[0], pose[1] = pose[0] + forward_m * math.cos(pose[2]), pose[1] + forward_m * math.sin(pose[2])
    chart.notes[:STAYED] += 1
    chart.notes[STAYED] = 0.8 * chart.notes[STAYED] + (forward_m == 0 and chart.notes[FRAMES_SO_FAR] > 1)


@kernel
def note_obstacles(chart: Chart, scan: Array, half_span: float, blind_m: float, overhead_m: float) -> None:
    """Add a point for each wedge. Drop old points that the new scan sees better, or sees through.

    blind_m, overhead_m: nearer than these, a low thing is under the picture, and a seat is above it.
    """
    pose, new = chart.poses[0], chart.obstacles[0]
    chart.ranges[0] = scan[RANGE]
    for j in range(WEDGES):
        new[j, 0], new[j, 1] = point_at(pose, j, scan[RANGE, j], half_span)
        new[j, 2], new[j, 3] = scan[DOUBT, j], scan[RANGE, j] < REACH_M and scan[IS_PERSON, j] < SURE
    for old in chart.obstacles[1:].reshape(-1, 4):
        j, ahead_m = wedge_of(pose, old[0], old[1], half_span) if old[3] > 0 else (-1, 0.0)
        if j < 0 or (scan[IS_PERSON, j] >= SURE and scan[RANGE, j] < ahead_m + 0.2):
            continue
        doubt_m, beyond_m = scan[DOUBT, j], scan[RANGE, j] - ahead_m
        if abs(beyond_m) < 2 * (doubt_m + old[2]) + 0.03:  # the same surface
            if ahead_m > blind_m or doubt_m < old[2]:
                old[3] = 0
            elif doubt_m > 2 * old[2]:
                new[j, 3] = 0
        elif beyond_m > 0 and ahead_m > max(blind_m, overhead_m):
            hidden = scan[RANGE, max(j - 1, 0) : j + 2].min() < ahead_m + 0.1
            old[3] -= 0.25 if hidden else 0.5


@kernel
def note_goal(chart: Chart, scan: Array, half_span: float, blind_m: float) -> None:
    """Trust what looks like the goal if it is where the goal was. Doubt old points that should show and do not."""
    pose, goal = chart.poses[0], chart.goal
    fresh, best = np.zeros((WEDGES, 3), np.float32), goal[:, 2].max()
    known_m = np.full(WEDGES, 9.0)
    for x, y, trust in goal:
        j, ahead_m = wedge_of(pose, x, y, half_span)
        if j >= 0 and trust > 0.5 * best:
            known_m[max(j - 1, 0) : j + 2] = np.minimum(known_m[max(j - 1, 0) : j + 2], ahead_m)
    for j in np.flatnonzero(scan[HAS_GOAL] > max(0.6 * scan[HAS_GOAL].max(), 0.1 if best > 0 else 0.01)):
        range_m, drift_m = scan[GOAL_RANGE, j], 0.015 * chart.notes[FRAMES_UNSEEN]
        if scan[IS_GOAL, j] > 0.6:
            range_m = min(range_m, scan[RANGE, j])
        if range_m < blind_m and abs(known_m[j] - range_m) < 0.15:  # with its feet out of view, memory is the surer
            range_m += 0.65 * (known_m[j] - range_m)
        x, y = point_at(pose, j, range_m, half_span)
        bearing, fits = math.atan2(y - pose[1], x - pose[0]), 0.0 if best > 0 else 1.0
        for old_x, old_y, trust in goal:
            # A scan is far surer of direction than of distance.
            along = ((x - old_x) * math.cos(bearing) + (y - old_y) * math.sin(bearing)) / (
                0.13 + 0.7 * range_m + drift_m
            )
            aside = ((y - old_y) * math.cos(bearing) - (x - old_x) * math.sin(bearing)) / (
                0.18 + 0.28 * range_m + drift_m
            )
            fits = max(fits, trust / max(best, 0.1) * math.exp(-((along**2 + aside**2) ** 0.8)))
        fresh[j, 0], fresh[j, 1], fresh[j, 2] = x, y, min(1.0, fits + 0.012) * scan[HAS_GOAL, j] ** 2.5
    found = fresh[:, 2].max() > 0.3
    for old in goal:
        j, ahead_m = wedge_of(pose, old[0], old[1], half_span)
        old[2] *= 0.975
        if j >= 0 and fresh[j, 2] > 0.67 * old[2]:
            old[2] = 0
        elif j >= 0 and scan[RANGE, j] > 0.8 * ahead_m - 0.1:
            old[2] *= 0.33 if found else 0.55
    for point in fresh:
        weakest = goal[:, 2].argmin()
        if point[2] > goal[weakest, 2]:
            goal[weakest] = point
    chart.notes[FRAMES_UNSEEN] *= not found
