"""The `lab` policy's memory: a chart of what its scans have shown, in the frame of its start, by dead reckoning.

A camera sees nothing of what is beside the robot, which is where a turn takes it. The chart does.
"""

import math
from typing import NamedTuple

import numpy as np

from labkit.core.arrays import Array
from labkit.nav.habits import Habits
from labkit.nav.motion import ACTIONS
from labkit.nav.scans import DOUBT, GOAL_RANGE, HAS_GOAL, IS_PERSON, MIDDLE, RANGE, WEDGES
from labkit.world.raster import kernel

FRAMES = 16  # how long an obstacle is remembered
GOAL_POINTS = 48
PEOPLE = 4
SPEED, SIGHTINGS, AGE, TRUST = range(4, 8)  # of a person: metres a step, frames seen, frames since, and 0 to 1
REACH_M = 4.0  # farther readings are too rough to keep
START_CLEAR_M = 0.4  # taken to be free around the start, which the camera cannot show


class Chart(NamedTuple):
    """One robot's, or with one more axis in front of each part, many robots'."""

    poses: Array  # (FRAMES, 3) newest first, like the next two
    ranges: Array  # (FRAMES, WEDGES) how far the floor was free
    obstacles: Array  # (FRAMES, WEDGES, 4) x, y, doubt in metres, and trust: 0 for no point
    goal: Array  # (GOAL_POINTS, 3) x, y and trust, along the goal's outline
    people: Array  # (PEOPLE, 8) x, y, the line that they face along (as in a scan), and the four named above
    moves: Array  # (ACTIONS, 2) the turn and distance that each action was last offered with
    notes: Array  # (3,) frames so far, frames since the goal showed, and how many recent steps were spent staying


def blank(robots: int) -> Chart:
    shapes = (FRAMES, 3), (FRAMES, WEDGES), (FRAMES, WEDGES, 4), (GOAL_POINTS, 3), (PEOPLE, 8), (ACTIONS, 2), (3,)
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
    if chart.notes[0] <= FRAMES and math.hypot(x, y) < START_CLEAR_M:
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
    chart.notes[:2] += 1
    chart.notes[2] = 0.8 * chart.notes[2] + (forward_m == 0 and chart.notes[0] > 1)


@kernel
def note_obstacles(chart: Chart, scan: Array, half_span: float, blind_m: float) -> None:
    """Add a point for each wedge. Drop old points that the new scan sees better, or sees through."""
    pose, new = chart.poses[0], chart.obstacles[0]
    chart.ranges[0] = scan[RANGE]
    for j in range(WEDGES):
        new[j, 0], new[j, 1] = point_at(pose, j, scan[RANGE, j], half_span)
        new[j, 2], new[j, 3] = scan[DOUBT, j], scan[RANGE, j] < REACH_M and scan[IS_PERSON, j] < 0.5
    for old in chart.obstacles[1:].reshape(-1, 4):
        j, ahead_m = wedge_of(pose, old[0], old[1], half_span) if old[3] > 0 else (-1, 0.0)
        if j < 0:
            continue
        doubt_m, beyond_m = scan[DOUBT, j], scan[RANGE, j] - ahead_m
        if abs(beyond_m) < 2 * (doubt_m + old[2]) + 0.03:  # the same surface
            if ahead_m > blind_m or doubt_m < old[2]:
                old[3] = 0
            elif doubt_m > 2 * old[2]:
                new[j, 3] = 0
        elif beyond_m > 0 and ahead_m > blind_m:  # nearer than that, low things are under the picture
            hidden = scan[RANGE, max(j - 1, 0) : j + 2].min() < ahead_m + 0.1
            old[3] -= 0.25 if hidden else 0.5


@kernel
def note_goal(chart: Chart, scan: Array, half_span: float) -> None:
    """Trust what looks like the goal if it is where the goal was. Doubt old points that should show and do not."""
    pose, goal = chart.poses[0], chart.goal
    fresh, best = np.zeros((WEDGES, 3), np.float32), goal[:, 2].max()
    for j in range(WEDGES):
        if scan[HAS_GOAL, j] > max(0.4 * scan[HAS_GOAL].max(), 0.15 if best > 0 else 0.02):
            x, y = point_at(pose, j, scan[GOAL_RANGE, j], half_span)
            reach_m, fits = 0.3 + 0.2 * scan[GOAL_RANGE, j] + 0.03 * chart.notes[1], 0.0 if best > 0 else 1.0
            for old in goal:
                fits = max(
                    fits, old[2] / max(best, 0.1) * math.exp(-((math.hypot(x - old[0], y - old[1]) / reach_m) ** 4))
                )
            fresh[j, 0], fresh[j, 1], fresh[j, 2] = x, y, min(1.0, fits + 0.03) * math.sqrt(scan[HAS_GOAL, j])
    for old in goal:
        j, ahead_m = wedge_of(pose, old[0], old[1], half_span)
        old[2] *= 0.98
        if j >= 0 and fresh[j, 2] > 0.5 * old[2]:
            old[2] = 0
        elif j >= 0 and scan[RANGE, j] > 0.8 * ahead_m - 0.1:
            old[2] *= 0.5 if fresh[:, 2].max() > 0.3 else 0.8
    for point in fresh:
        weakest = goal[:, 2].argmin()
        if point[2] > goal[weakest, 2]:
            goal[weakest] = point
    if fresh[:, 2].max() > 0.3:
        chart.notes[1] = 0


@kernel
def note_people(chart: Chart, scan: Array, half_span: float, habits: Habits) -> None:
    """Follow each person along the line that they face, and judge their speed by how far they have come."""
    pose, people = chart.poses[0], chart.people
    for person in people:
        person[:2] += person[SPEED] * line_of(person)
        j, ahead_m = wedge_of(pose, person[0], person[1], half_span)
        person[AGE] += 1
        person[TRUST] -= 0.25 if 1 < j < WEDGES - 2 and scan[RANGE, j] > ahead_m + 0.2 else habits.forget
    # Every wedge that shows a person says where their middle is. Wedges that agree show the same one.
    left = np.flatnonzero(scan[IS_PERSON] > 0.5)
    cos, sin, votes = math.cos(pose[2]), math.sin(pose[2]), np.zeros((WEDGES, 4))
    for j in left:
        x, y = point_at(pose, j, scan[RANGE, j], half_span)
        ahead_m, left_m, c, s = scan[MIDDLE:, j]
        votes[j, 0], votes[j, 1] = x + cos * ahead_m - sin * left_m, y + sin * ahead_m + cos * left_m
        votes[j, 2], votes[j, 3] = (cos**2 - sin**2) * c - 2 * sin * cos * s, 2 * sin * cos * c + (cos**2 - sin**2) * s
    while len(left):
        nearest = left[scan[RANGE, left].argmin()]
        same = (
            np.hypot(votes[left, 0] - votes[nearest, 0], votes[left, 1] - votes[nearest, 1])
            < 0.2 + 0.08 * scan[RANGE, nearest]
        )
        seen, left = votes[left[same]].sum(axis=0) / same.sum(), left[~same]
        misses = np.hypot(people[:, 0] - seen[0], people[:, 1] - seen[1]) - 0.12 * people[:, AGE]
        misses += 9 * ((people[:, TRUST] <= 0) | (people[:, AGE] == 0))
        misses += 0.15 * np.hypot(people[:, 2] - seen[2], people[:, 3] - seen[3])
        if misses.min() < 0.4:
            person = people[misses.argmin()]
            line, share = line_of(person), max(1 / (person[SIGHTINGS] + 1), 0.2)
            along_m = (seen[0] - person[0]) * line[0] + (seen[1] - person[1]) * line[1]
            speed = person[SPEED] + max(1 / person[SIGHTINGS], habits.learn) * along_m / person[AGE]
            person[:2] += habits.follow * (seen[:2] - person[:2])
            person[2:4] += share * (seen[2:] - person[2:4])
            person[SPEED] = min(max(speed, -0.14), 0.14) * np.sign((line * line_of(person)).sum())
        else:
            person = people[people[:, TRUST].argmin()]
            person[:4], person[SPEED], person[SIGHTINGS] = seen, 0, 0
        person[SIGHTINGS], person[AGE], person[TRUST] = person[SIGHTINGS] + 1, 0, 1


@kernel
def line_of(person: Array) -> Array:
    """The unit vector along which their speed counts."""
    angle = math.atan2(person[3], person[2]) / 2
    return np.array([math.cos(angle), math.sin(angle)])
