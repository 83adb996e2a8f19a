"""The parts of the chart that follow something from scan to scan: the goal, and people."""

import math

import numpy as np

from labkit.core.arrays import Array
from labkit.nav.chart import FRAMES_UNSEEN, Chart, point_at, wedge_of
from labkit.nav.habits import Habits
from labkit.nav.scans import GOAL_RANGE, HAS_GOAL, IS_PERSON, MIDDLE, RANGE, WEDGES
from labkit.world.raster import kernel

# A person's row: x and y; the line that they walk along, as in a scan; their speed along it (metres a step); how many
# frames have shown them; how many have passed since; how sure we are of them (0 to 1); and where they first showed.
LINE, SPEED, SIGHTINGS, AGE, TRUST, FIRST = 2, 4, 5, 6, 7, 8
FASTEST_M = 0.14


@kernel
def note_goal(chart: Chart, scan: Array, half_span: float) -> None:
    """Trust what looks like the goal if it is where the goal was. Doubt old points that should show and do not."""
    pose, goal = chart.poses[0], chart.goal
    fresh, best = np.zeros((WEDGES, 3), np.float32), goal[:, 2].max()
    for j in np.flatnonzero(scan[HAS_GOAL] > max(0.6 * scan[HAS_GOAL].max(), 0.1 if best > 0 else 0.01)):
        range_m, drift_m = scan[GOAL_RANGE, j], 0.015 * chart.notes[FRAMES_UNSEEN]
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


@kernel
def line_of(person: Array) -> Array:
    """The unit vector along which their speed counts."""
    angle = math.atan2(person[LINE + 1], person[LINE]) / 2
    return np.array([math.cos(angle), math.sin(angle)])


@kernel
def people_in(scan: Array, pose: Array, half_span: float) -> list[Array]:
    """The place and facing of each person in a scan. Wedges that agree on where a middle is show the same person."""
    left, votes = np.flatnonzero(scan[IS_PERSON] > 0.5), np.zeros((WEDGES, 4))
    turn = complex(math.cos(pose[2]), math.sin(pose[2]))  # multiplying by it turns a vector into the chart's frame
    for j in left:
        x, y = point_at(pose, j, scan[RANGE, j], half_span)
        ahead_m, left_m, cos, sin = scan[MIDDLE:, j]
        middle, facing = complex(x, y) + turn * complex(ahead_m, left_m), turn * turn * complex(cos, sin)
        votes[j] = np.array([middle.real, middle.imag, facing.real, facing.imag])
    found = []
    while len(left):
        nearest = left[scan[RANGE, left].argmin()]
        apart_m = np.hypot(votes[left, 0] - votes[nearest, 0], votes[left, 1] - votes[nearest, 1])
        same = apart_m < 0.25 + 0.15 * scan[RANGE, nearest]
        found.append(votes[left[same]].sum(axis=0) / same.sum())
        left = left[~same]
    return found


@kernel
def note_people(chart: Chart, scan: Array, half_span: float, habits: Habits) -> None:
    """Move each person on along their line, and correct those whom the scan shows."""
    pose, people = chart.poses[0], chart.people
    for person in people:
        person[:2] += person[SPEED] * line_of(person)
        j, ahead_m = wedge_of(pose, person[0], person[1], half_span)
        person[AGE] += 1
        person[TRUST] -= 0.25 if 1 < j < WEDGES - 2 and scan[RANGE, j] > ahead_m + 0.2 else habits.forget
    for seen in people_in(scan, pose, half_span):
        misses_m = np.hypot(people[:, 0] - seen[0], people[:, 1] - seen[1]) - 0.12 * people[:, AGE]
        misses_m += 9 * ((people[:, TRUST] <= 0) | (people[:, AGE] == 0))
        if misses_m.min() < 0.4:
            person = people[misses_m.argmin()]
            correct(person, seen, habits)
        else:
            person = people[people[:, TRUST].argmin()]
            person[:SPEED], person[SPEED], person[SIGHTINGS], person[FIRST:] = seen, 0, 0, seen[:2]
        person[SIGHTINGS], person[AGE], person[TRUST] = person[SIGHTINGS] + 1, 0, 1


@kernel
def correct(person: Array, seen: Array, habits: Habits) -> None:
    """Their line follows from how they face, and the more from the way they have come, the farther that is."""
    velocity, surprise = person[SPEED] * line_of(person), seen[:2] - person[:2]
    velocity += max(1 / person[SIGHTINGS], habits.learn) * surprise / person[AGE]
    come = complex(seen[0] - person[FIRST], seen[1] - person[FIRST + 1]) / habits.convincing_m
    line = (complex(seen[2], seen[3]) + come * come) / (1 + abs(come) ** 2)  # squaring doubles the angle
    share = max(1 / (person[SIGHTINGS] + 1), 0.3)
    person[LINE:SPEED] += share * (np.array([line.real, line.imag]) - person[LINE:SPEED])
    person[:2] += min(habits.follow, 1.0) * surprise
    person[SPEED] = min(max((velocity * line_of(person)).sum(), -FASTEST_M), FASTEST_M)
