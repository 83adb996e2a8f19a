from collections import Counter

import numpy as np
from scipy.stats import binom


def bent(places, barrel, power=2, corners=2):
    radius = np.hypot(places[..., 0], places[..., 1])[..., None]
    return (places + barrel * radius**power * places) / (1 + corners * barrel)


def interval(successes, trials, z=1.96):
    rate, share = successes / trials, z * z / trials
    return tuple(sorted(np.roots([1 + share, -2 * rate - share, rate * rate]).real))


def textbook(successes, trials, z=1.96):
    rate = successes / trials
    return tuple(rate + side * z * (rate * (1 - rate) / trials) ** 0.5 for side in (-1, 1))


NAMES = ("never near", "no grasp", "lost the cube", "done")


def counted(marks):
    return Counter(NAMES[sum(trial.values())] for trial in marks)


def every_mark(marks):
    earned = {name: sum(t[mark] for t in marks) for name, mark in zip(NAMES[1:], marks[0], strict=True)}
    return earned | {"never near": counted(marks)["never near"]}


def coin_flips(first, second, sides=2, most=1.0):
    difference = np.array(first, int) - np.array(second, int)
    return min(most, sides * binom.cdf(min((difference > 0).sum(), (difference < 0).sum()), abs(difference).sum(), 0.5))


CORRECT = {
    "barrel_sources": bent,
    "with_sensor_noise": lambda x, well, read, n: x + n * np.hypot(np.sqrt(x * well) / well, read),
    "wilson": interval,
    "outcomes": lambda marks: {name: counted(marks)[name] for name in NAMES},
    "sign_test": coin_flips,
}
WRONG = {
    "barrel_sources": [
        (lambda p, k: bent(p, k, power=1), "squared"),
        (lambda p, k: bent(p, k, corners=0), "corners move"),
    ],
    "with_sensor_noise": [
        (lambda x, well, read, n: x + np.sqrt(x / well) * n + read * n, "Variances add"),
        (lambda x, well, read, n: x + np.sqrt(x / well + read) * n, "Is it squared"),
    ],
    "wilson": [(textbook, "textbook"), (lambda s, n, z=1.96: interval(s, n), "use `z`")],
    "outcomes": [(every_mark, "counts once"), (lambda marks: dict(counted(marks)), "with 0")],
    "sign_test": [
        (lambda a, b: coin_flips(a, b, sides=1), "double"),
        (lambda a, b: coin_flips(a, b, most=9), "capped"),
    ],
}
