"""The exercises of lesson 01."""

from typing import Any

import numpy as np
from numpy.random import Generator

from labkit.course.compare import compare
from labkit.course.exercise import Exercise
from labkit.world.camera import aim, pinhole, transform
from labkit.world.rooms import overlaps
from labkit.world.textures import fade, fractal, marble


def judge_transform(candidate: Any, rng: Generator) -> None:
    pose = aim(rng.normal(size=3), rng.uniform(0.5, 2.5), rng.uniform(0.2, 1), 60).world_from_camera
    mistakes = {
        "The points are rows, so does the rotation need a transpose?": lambda m, p: p @ m[:3, :3] + m[:3, 3],
        "Did you add the translation, the matrix's last column?": lambda m, p: p @ m[:3, :3].T,
        "Rotate first, and then translate.": lambda m, p: (p + m[:3, 3]) @ m[:3, :3].T,
    }
    compare(candidate, transform, pose, rng.normal(size=(7, 3)), mistakes=mistakes)
    compare(candidate, transform, pose, rng.normal(size=(2, 5, 3)), hint="The points may have any leading shape.")


def judge_pinhole(candidate: Any, rng: Generator) -> None:
    focal_px, size = rng.uniform(80, 200), (160, int(rng.integers(90, 130)))
    mistakes = {
        "Did you move the origin from the image's centre to its corner?": lambda p, f, s: f * p[:, :2] / p[:, 2:],
        "`size` is (width, height), and u goes with the width.": lambda p, f, s: pinhole(p, f, s[::-1]),
        "Far things look smaller: did you divide by z?": lambda p, f, s: f * p[:, :2] + np.array(s) / 2,
        "The camera's y already points down, so it needs no minus.": lambda p, f, s: pinhole(p * (1, -1, 1), f, s),
    }
    points = rng.uniform((-1, -1, 0.5), (1, 1, 4), (10, 3))
    compare(candidate, pinhole, points, focal_px, size, mistakes=mistakes)
    compare(candidate, pinhole, points.reshape(2, 5, 3), focal_px, size, hint="Use `...` for any leading shape.")


def judge_fade(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "That is the older cubic curve; this one has degree five.": lambda t: 3 * t**2 - 2 * t**3,
        "Check the signs: the curve must end at 1.": lambda t: 6 * t**5 + 15 * t**4 + 10 * t**3,
    }
    compare(candidate, fade, rng.random(20), mistakes=mistakes, hint="Check each power and its factor.")


def judge_fractal(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "Did you rescale the sum to run from 0 to 1?": lambda o, p: np.tensordot(p ** np.arange(len(o)), o, 1),
        "Each layer needs its own weight, persistence ** k.": lambda o, p: fractal(o, 1.0),
        "The first layer is the coarsest, and has the weight 1.": lambda o, p: fractal(o[::-1], p),
    }
    octaves, hint = rng.normal(size=(rng.integers(3, 6), 8, 8)), "Subtract the least value, then divide by the range."
    compare(candidate, fractal, octaves, rng.uniform(0.3, 0.8), mistakes=mistakes, hint=hint)


def judge_marble(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "Did you bring the sine into the range 0 to 1?": lambda n, a, b: 2 * marble(n, a, b) - 1,
        "x runs along the columns, the last axis.": lambda n, a, b: marble(n.T, a, b).T,
        "The 2 pi multiplies the turbulence too.": lambda n, a, b: marble(n, a, b / (2 * np.pi)),
        "x stops one pixel short of 1, so that the texture tiles.": lambda n, a, b: marble(n, a * 12 / 11, b),
    }
    compare(candidate, marble, rng.random((9, 12)), int(rng.integers(2, 6)), rng.uniform(1, 3), mistakes=mistakes)


def judge_overlaps(candidate: Any, rng: Generator) -> None:
    low = rng.normal(size=2)
    cases: dict[str, list[tuple[float, ...]]] = {
        "These are far apart in both x and y.": [(3, 3, 4, 4), (-4, -4, -3, -3)],
        "These overlap along one axis only, which is no overlap. Do you ask for both?": [(0, 3, 1, 4), (-4, 0, -3, 1)],
        "Only the second one overlaps, and any one is enough.": [(3, 3, 4, 4), (0.5, 0.5, 2, 2)],
        "These cross like a plus sign, with no corner inside the other.": [(-2, 0.4, 3, 0.6)],
        "This one is within the gap, on the far side.": [(1.1, 0, 2, 1)],
        "This one is within the gap, on the near side.": [(0, -1, 1, -0.1)],
        "This one is just beyond the gap. Is the gap counted twice?": [(1.3, 0, 2, 1)],
        "With no others, nothing overlaps.": [],
    }
    for hint, rectangles in cases.items():
        others = np.reshape(rectangles, (-1, 2, 2)) + low
        compare(candidate, overlaps, low, low + 1, others[:, 0], others[:, 1], rng.uniform(0.16, 0.25), hint=hint)


EXERCISES = (
    Exercise(
        transform,
        minutes=8,
        hints=(
            "The rotation is `a_from_b[:3, :3]`, and the translation is `a_from_b[:3, 3]`.",
            "For points in rows, $R p$ becomes `points @ R.T`, which works for any leading shape.",
        ),
        judge=judge_transform,
    ),
    Exercise(
        pinhole,
        minutes=8,
        hints=(
            "`points[..., :2]` holds x and y. Divide both by z.",
            "`points[..., 2:]` keeps its last axis, so it broadcasts. Then add `np.array(size) / 2`.",
        ),
        judge=judge_pinhole,
    ),
    Exercise(
        fade,
        minutes=2,
        hints=("Arithmetic on an array works element by element.", "A power is `t**5` in Python, not `t^5`."),
        judge=judge_fade,
    ),
    Exercise(
        fractal,
        minutes=8,
        hints=(
            "A loop over `enumerate(octaves)` is fine here: there are only a few layers.",
            "To rescale, subtract `total.min()` and divide by `total.max() - total.min()`.",
        ),
        judge=judge_fractal,
    ),
    Exercise(
        marble,
        minutes=6,
        hints=(
            "x needs only one value for each column: it broadcasts over the rows.",
            "`x = np.arange(width) / width`, where `width = noise.shape[1]`.",
        ),
        judge=judge_marble,
    ),
    Exercise(
        overlaps,
        minutes=10,
        hints=(
            "`low < highs + gap_m` has shape (others, 2): do we begin before each other one ends, along each axis?",
            "Combine that with the reverse test by `&`. Then ask for `.all(axis=1)` axes of `.any()` rectangle.",
        ),
        judge=judge_overlaps,
    ),
)
