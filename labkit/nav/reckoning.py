"""The `reckoning` policy's memory: what the last frames showed, carried along by dead reckoning.

A camera sees nothing of what is beside the robot, which is where a turn takes it. So each column of the obstacle
map becomes a point on the floor, and old points are moved by the robot's own commands. The goal is one more point.
All points are in the robot's frame: x ahead, y to the left.
"""

import math

import numpy as np

from labkit.core.arrays import Array
from labkit.nav.motion import FORWARD_M, HEIGHT_M, TURNS_RAD
from labkit.nav.senses import COLUMNS, GOAL, OBSTACLE, ROWS
from labkit.vision.labels import FAR_M
from labkit.world.raster import kernel

FRAMES = 8  # how long an obstacle is remembered
LANES_RAD = np.radians(np.arange(90, -91, -15))  # directions in which the free distance is measured
SECTORS = 24  # around the robot
NOWHERE_M = 100.0
FEATURES = 2 * len(LANES_RAD) + 2 * SECTORS + COLUMNS + 8


def blank(robots: int) -> tuple[Array, Array]:
    """Empty memories: obstacle points by age, and two guesses (x, y, trust) at the goal: the first and the latest."""
    return np.full((robots, FRAMES * COLUMNS, 2), NOWHERE_M, np.float32), np.zeros((robots, 2, 3), np.float32)


@kernel
def carry(points: Array, turn_rad: float, forward_m: float) -> None:
    cos, sin = math.cos(turn_rad), math.sin(turn_rad)
    for k in range(len(points)):
        x, y = points[k, 0], points[k, 1]
        points[k, 0], points[k, 1] = cos * x + sin * y - forward_m, cos * y - sin * x


@kernel
def note_obstacles(points: Array, nearness: Array, half_span: float, height_m: float, pitch_rad: float) -> None:
    """Forget the oldest frame, and add each column's nearest obstacle that is low enough to hit."""
    for k in range(len(points) - 1, COLUMNS - 1, -1):
        points[k, 0], points[k, 1] = points[k - COLUMNS, 0], points[k - COLUMNS, 1]
    for j in range(COLUMNS):
        nearest_m = NOWHERE_M
        for i in range(ROWS):
            depth_m = FAR_M * (1 - nearness[i, j])
            drop = (2 * (i + 1) / ROWS - 1) * 0.75 * half_span + pitch_rad  # of the cell's lower edge, per metre
            if depth_m < 0.8 * FAR_M and height_m - drop * depth_m < HEIGHT_M:
                nearest_m = min(nearest_m, depth_m)
        points[j, 0], points[j, 1] = nearest_m, nearest_m * (1 - (2 * j + 1) / COLUMNS) * half_span


@kernel
def note_goal(guesses: Array, goal: Array, nearness: Array, half_span: float, columns: Array) -> None:
    """Move the latest guess towards what is seen. A match far from where the goal should be counts for little."""
    x, y, trust = guesses[1, 0], guesses[1, 1], guesses[1, 2]
    expected_rad, doubt_rad = math.atan2(y, x), 0.25 + 0.4 / (math.hypot(x, y) + 0.2) + 0.3 * (1 - trust)
    total = across = depth_m = 0.0
    for j in range(COLUMNS):
        left = (1 - (2 * j + 1) / COLUMNS) * half_span
        likely = math.exp(-(((math.atan(left) - expected_rad) / doubt_rad) ** 2)) if guesses[0, 2] > 0 else 1.0
        for i in range(ROWS):
            weight = likely * goal[i, j] ** 2
            total, across = total + weight, across + weight * left
            depth_m += weight * FAR_M * (1 - nearness[i, j])
            columns[j] = max(columns[j], likely * goal[i, j])
    across, depth_m = across / (total + 1e-9), depth_m / (total + 1e-9) + 0.1
    seen = total**2 / (total**2 + 0.15**2)
    if guesses[0, 2] == 0:
        guesses[:, 0], guesses[:, 1], guesses[:, 2] = depth_m, depth_m * across, 1.0
    else:
        gain = 0.6 * seen
        guesses[1, 0], guesses[1, 1] = x + gain * (depth_m - x), y + gain * (depth_m * across - y)
        guesses[0, 2], guesses[1, 2] = 0.9 * guesses[0, 2] + 1e-6, max(0.85 * trust, seen)


@kernel
def measure_lanes(points: Array, radius_m: float, blocked: Array) -> None:
    """For each lane, how soon the robot would touch a point: 1 at once, fading with the free distance."""
    for lane in range(len(LANES_RAD)):
        cos, sin, free_m = math.cos(LANES_RAD[lane]), math.sin(LANES_RAD[lane]), NOWHERE_M
        for k in range(len(points)):
            ahead, aside = cos * points[k, 0] + sin * points[k, 1], cos * points[k, 1] - sin * points[k, 0]
            # A near miss counts as a hit further on, since the points are not exact.
            free_m = min(free_m, ahead + 12 * max(abs(aside) - radius_m, 0.0) if ahead > 0 else NOWHERE_M)
        blocked[lane] = math.exp(-max(free_m - radius_m, 0.0) / 0.7)


@kernel
def reckon(maps: Array, last_action: Array, robots: Array, points: Array, guesses: Array) -> Array:
    """Update the memories through a sequence, and describe each moment: (steps, robots, FEATURES)."""
    out = np.zeros((len(maps), len(robots), FEATURES), np.float32)
    lanes = len(LANES_RAD)
    for n in range(len(robots)):
        half_span, radius_m = math.tan(math.radians(robots[n, 0]) / 2), robots[n, 3]
        for t in range(len(maps)):
            features, action, nearness = out[t, n], last_action[t, n], maps[t, n, OBSTACLE]
            around, towards, rest = features[2 * lanes :], features[2 * lanes + SECTORS :], features[-8:]
            carry(points[n], TURNS_RAD[action], FORWARD_M[action])
            carry(guesses[n], TURNS_RAD[action], FORWARD_M[action])
            note_obstacles(points[n], nearness, half_span, robots[n, 1], math.radians(robots[n, 2]))
            note_goal(guesses[n], maps[t, n, GOAL], nearness, half_span, features[-8 - COLUMNS : -8])
            measure_lanes(points[n, :COLUMNS], radius_m, features[:lanes])
            measure_lanes(points[n, COLUMNS:], radius_m, features[lanes : 2 * lanes])
            for k in range(FRAMES * COLUMNS):
                x, y = points[n, k, 0], points[n, k, 1]
                if x * x + y * y < 1:
                    sector = int((math.atan2(y, x) / (2 * math.pi) + 0.5) * SECTORS) % SECTORS
                    around[sector] = max(around[sector], 1 - math.hypot(x, y))
            for k in range(2):
                x, y, range_m = guesses[n, k, 0], guesses[n, k, 1], math.hypot(guesses[n, k, 0], guesses[n, k, 1])
                rest[4 * k], rest[4 * k + 1] = x / (range_m + 0.05), y / (range_m + 0.05)
                rest[4 * k + 2], rest[4 * k + 3] = math.log(range_m + 0.2), guesses[n, k, 2]
            bearing_rad = math.atan2(guesses[n, 1, 1], guesses[n, 1, 0])
            for sector in range(SECTORS):
                towards[sector] = math.exp(12 * (math.cos(bearing_rad - 2 * math.pi * sector / SECTORS) - 1))
    return out
