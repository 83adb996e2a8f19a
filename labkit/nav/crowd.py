"""Following people with a particle filter: each is a cloud of guesses at where they are and how they walk.

Out of view a cloud spreads along the person's line, since some guesses turn back. A sighting draws it together again.
"""

import math

import numpy as np

from labkit.core.arrays import Array
from labkit.nav.chart import GUESSES, Chart, point_at, wedge_of
from labkit.nav.habits import Habits
from labkit.nav.movers import WALK_M
from labkit.nav.scans import IS_PERSON, MIDDLE, RANGE, WEDGES
from labkit.world.raster import kernel

HORIZON = 9  # steps that are foreseen
SAMPLED = 32  # of each person's guesses, for that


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
def walk(guesses: Array, habits: Habits) -> None:
    """One step for each guess (x, y and a velocity): it may turn back first."""
    for k in range(len(guesses)):
        way = -1.0 if np.random.random() < habits.turn_back else 1.0  # noqa: NPY002 (Numba's own generator)
        guesses[k, 2], guesses[k, 3] = way * guesses[k, 2], way * guesses[k, 3]
        guesses[k, 0], guesses[k, 1] = guesses[k, 0] + guesses[k, 2], guesses[k, 1] + guesses[k, 3]


@kernel
def likelihoods(guesses: Array, seen: Array, pose: Array, habits: Habits) -> Array:
    """How well each guess explains a sighting, 1 being well. A scan is surer of direction than of distance."""
    range_m, found = math.hypot(seen[0] - pose[0], seen[1] - pose[1]) + 1e-6, np.empty(len(guesses))
    cos, sin = (seen[0] - pose[0]) / range_m, (seen[1] - pose[1]) / range_m
    for k in range(len(guesses)):
        dx, dy, vx, vy = guesses[k, 0] - seen[0], guesses[k, 1] - seen[1], guesses[k, 2], guesses[k, 3]
        along = (cos * dx + sin * dy) / (habits.range_error_m * (1 + range_m))
        aside = (cos * dy - sin * dx) / (habits.side_error_m * (1 + 0.3 * range_m))
        agrees = (seen[2] * (vx * vx - vy * vy) + seen[3] * 2 * vx * vy) / (vx * vx + vy * vy + 1e-4)
        found[k] = math.exp(min(habits.facing, 20.0) * agrees) / (1 + (along**2 + aside**2) / 6) ** 4
    return found


@kernel
def resample(guesses: Array, weights: Array, habits: Habits) -> None:
    """Keep guesses in proportion to their weights, and shake them so that copies come apart."""
    edges = np.cumsum(weights)
    kept = guesses[np.searchsorted(edges, (np.arange(GUESSES) + 0.5) / GUESSES * edges[-1])]
    for k in range(GUESSES):
        x, y, veer, faster = np.random.standard_normal(4)  # noqa: NPY002
        velocity = complex(kept[k, 2], kept[k, 3]) * complex(1 + 0.06 * faster, habits.veer * veer)
        velocity *= min(1.0, WALK_M[1] / (abs(velocity) + 1e-9))
        guesses[k, 0], guesses[k, 1] = kept[k, 0] + habits.shake_m * x, kept[k, 1] + habits.shake_m * y
        guesses[k, 2], guesses[k, 3] = velocity.real, velocity.imag


@kernel
def note_people(chart: Chart, scan: Array, half_span: float, habits: Habits) -> None:
    pose, trust, shown = chart.poses[0], chart.trust, np.zeros(len(chart.trust), np.bool_)
    for n in np.flatnonzero(trust):
        walk(chart.people[n], habits)
    for seen in people_in(scan, pose, half_span):
        fits = np.zeros(len(trust))
        for n in np.flatnonzero((trust > 0) & ~shown):
            fits[n] = likelihoods(chart.people[n], seen, pose, habits).mean()
        n = fits.argmax()
        if fits[n] < habits.stranger:  # someone new, who may be walking any way, or standing
            n = (trust + shown).argmin()
            for k in range(GUESSES):
                speed_m, heading = (WALK_M[0] + (WALK_M[1] - WALK_M[0]) * k / GUESSES) * (k % 16 > 0), 2.4 * k
                x, y = seen[:2] + habits.range_error_m * np.random.standard_normal(2)  # noqa: NPY002
                chart.people[n, k] = np.array([x, y, speed_m * math.cos(heading), speed_m * math.sin(heading)])
        resample(chart.people[n], likelihoods(chart.people[n], seen, pose, habits), habits)
        trust[n], shown[n] = 1, True
    for n in np.flatnonzero((trust > 0) & ~shown):  # not seeing someone says where they are not
        weights = np.ones(GUESSES)
        for k in range(GUESSES):
            j, ahead_m = wedge_of(pose, chart.people[n, k, 0], chart.people[n, k, 1], half_span)
            weights[k] = 0.2 if j >= 0 and scan[RANGE, j] > ahead_m - 0.1 else 1.0
        resample(chart.people[n], weights, habits)
        trust[n] = max(trust[n] * (1 - habits.forget) * (0.5 + 0.5 * weights.mean()) - 0.01, 0.0)


@kernel
def foresee(chart: Chart, habits: Habits) -> Array:
    """(HORIZON + 1, 3, guesses): at each step from now, x, y and the weight of a sample of everybody's guesses."""
    known = np.flatnonzero(chart.trust)
    guesses = chart.people[known][:, :: GUESSES // SAMPLED].copy().reshape(-1, 4)
    future = np.empty((HORIZON + 1, 3, len(guesses)), np.float32)
    for t in range(HORIZON + 1):
        future[t, :2], future[t, 2] = guesses[:, :2].T, chart.trust[known].repeat(SAMPLED) / SAMPLED
        walk(guesses, habits)
    return future


@kernel
def chance_of_meeting(future: Array, x: float, y: float, t: int, radius_m: float, habits: Habits) -> float:
    """The chance that a robot which is at this place `t` steps from now touches a person."""
    reach_m, total = radius_m + habits.person_m, np.float32(0)
    x32, y32 = np.float32(x), np.float32(y)
    outer, steep = (
        np.float32((reach_m + habits.person_wary_m) ** 2),
        np.float32(1 / (4 * reach_m * habits.person_wary_m)),
    )
    for k in range(future.shape[2] if t <= HORIZON else 0):
        inside = (outer - (future[t, 0, k] - x32) ** 2 - (future[t, 1, k] - y32) ** 2) * steep
        total += future[t, 2, k] * min(max(inside, np.float32(0)), np.float32(1))
    return float(total)
