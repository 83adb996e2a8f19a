"""The checks of lesson 02."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from labkit.course.compare import compare, compare_modules
from labkit.course.exercise import Exercise
from labkit.vision.collision import HORIZON_M, Context, collision_loss, floor_depth
from labkit.vision.labels import cell_targets, split_into_cells
from labkit.vision.scores import recall_and_precision


def judge_split_into_cells(candidate: Any, rng: np.random.Generator) -> None:
    rows, columns = rng.integers(2, 4), rng.integers(4, 7)
    pixels = rng.permutation(rows * 2 * columns * 3).reshape(rows * 2, columns * 3)
    mistakes = {
        "Each cell got a run of one image row, not a block. Is a `transpose` missing?": (
            lambda p, r, c: p.reshape(r, c, -1)
        ),
        "Your cells take every few pixels from all over the image. Is it (rows, cell height) or the reverse?": (
            lambda p, r, c: np.sort(p.reshape(-1, r, p.shape[1] // c, c).transpose(1, 3, 0, 2).reshape(r, c, -1))
        ),
    }
    in_any_order = {question: _sorted(variant) for question, variant in mistakes.items()}
    compare(_sorted(candidate), _sorted(split_into_cells), pixels, int(rows), int(columns), mistakes=in_any_order)


def _sorted(split: Any) -> Any:
    """The order of the pixels within a cell does not matter."""

    def in_order(pixels: np.ndarray, rows: int, columns: int) -> Any:
        cells = split(pixels, rows, columns)
        return np.sort(cells) if isinstance(cells, np.ndarray) else cells

    return in_order


def _view(rng: np.random.Generator, height: int = 12, width: int = 20) -> tuple[np.ndarray, np.ndarray]:
    return rng.uniform(0.3, 4, (height, width)), rng.random((height, width)) < 0.5


def judge_cell_targets(candidate: Any, rng: np.random.Generator) -> None:
    def but(channel: int, instead: Any) -> Any:
        def variant(depth: np.ndarray, solid: np.ndarray, rows: int, columns: int) -> np.ndarray:
            targets = cell_targets(depth, solid, rows, columns)
            targets[channel] = instead(split_into_cells(depth, rows, columns), split_into_cells(solid, rows, columns))
            return targets

        return variant

    mistakes = {
        "Take the log first, and then the mean.": but(0, lambda d, s: np.log(d.mean(-1))),
        "Map 0 is the log of the depth.": but(0, lambda d, s: d.mean(-1)),
        "One near pixel is enough for map 1: use `any`, not the mean.": but(1, lambda d, s: (s & (d < 1)).mean(-1)),
        "Is the floor counted as an obstacle?": but(1, lambda d, s: (d < 1).any(-1)),
        "Map 2 keeps the largest nearness, not the mean.": but(2, lambda d, s: (s * (1 - d / 3).clip(0)).mean(-1)),
    }
    compare(candidate, cell_targets, *_view(rng), 6, 5, mistakes=mistakes)


def judge_floor_depth(candidate: Any, rng: np.random.Generator) -> None:
    height_m, pitch_rad = rng.uniform(0.2, 0.5), rng.uniform(0.1, 0.25)
    mistakes = {
        "The pitch is positive downwards: check its sign.": lambda y, h, p: floor_depth(y, h, -p),
        "Are the sine and the cosine swapped?": lambda y, h, p: floor_depth(y, h, math.pi / 2 - p),
        "Is the pitch left out?": lambda y, h, p: floor_depth(y, h, 0),
    }
    compare(candidate, floor_depth, rng.uniform(0.4, 0.7, (3, 4)), height_m, pitch_rad, mistakes=mistakes)
    down = np.append(rng.uniform(-0.8, 0.5, 20), (-0.7, 0.01 - math.tan(pitch_rad)))
    hint = f"Rays that rise, or meet the floor beyond the horizon of {HORIZON_M:g} m, must give HORIZON_M."
    compare(candidate, floor_depth, down, height_m, pitch_rad, hint=hint)


def judge_context(candidate: Any, rng: np.random.Generator) -> None:
    def with_mean(*dims: int) -> Any:
        return lambda m, x: x + m.out(F.gelu(m.local(x) + m.whole(x.mean(dims, keepdim=True))))

    mistakes = {
        "Is x added back at the end?": lambda m, x: m(x) - x,
        "`whole` should see the mean of the cells, not each cell.": (
            lambda m, x: x + m.out(F.gelu(m.local(x) + m.whole(x)))
        ),
        "Your mean mixes the images of the batch. Average over rows and columns only.": with_mean(0, 2, 3),
        "Is the GELU missing?": lambda m, x: x + m.out(m.local(x) + m.whole(x.mean((2, 3), keepdim=True))),
    }
    x = torch.tensor(rng.normal(size=(3, 8, 4, 5)), dtype=torch.float32, requires_grad=True)
    compare_modules(candidate(8), Context(8), x, mistakes=mistakes, tolerance=1e-3)


def _batch(rng: np.random.Generator, images: int = 4) -> tuple[Tensor, Tensor]:
    outputs = rng.normal(size=(images, 3, 18, 24)) + np.linspace(-2, 3, images)[:, None, None, None]
    targets = rng.random((images, 3, 18, 24))
    targets[:, 1] = targets[:, 1].round()
    return torch.tensor(outputs, dtype=torch.float32, requires_grad=True), torch.tensor(targets, dtype=torch.float32)


def judge_collision_loss(candidate: Any, rng: np.random.Generator) -> None:
    def variant(
        size: Any = torch.abs, dims: tuple[int, ...] = (1, 2), weight: float = 2, squash: bool = False, side: int = 1
    ) -> Any:
        def loss(outputs: Tensor, targets: Tensor) -> Tensor:
            error, logits = outputs[:, 0] - targets[:, 0], outputs[:, 1:].sigmoid() if squash else outputs[:, 1:]
            depth = (
                size(error).mean() + (side * error).relu().mean() + size(error - error.mean(dims, keepdim=True)).mean()
            )
            return weight * depth + 2 * F.binary_cross_entropy_with_logits(logits, targets[:, 1:])

        return loss

    mistakes = {
        "Use the absolute error, not its square.": variant(size=torch.square),
        "Subtract each image's own mean error, not the whole batch's.": variant(dims=(0, 1, 2)),
        "The error is output minus target, so it is positive where the guess is too far.": variant(side=-1),
        "Is the caution term missing?": variant(side=0),
        "Are the three depth terms doubled?": variant(weight=1),
        "The `with_logits` loss applies the sigmoid itself. Did you apply it too?": variant(squash=True),
    }
    compare(candidate, collision_loss, *_batch(rng), mistakes=mistakes, hint="Are all five terms there, each a mean?")


def judge_recall_and_precision(candidate: Any, rng: np.random.Generator) -> None:
    truth = rng.random((20, 30)) < 0.2
    predicted = (truth & (rng.random(truth.shape) < 0.8)) | (rng.random(truth.shape) < 0.3)
    mistakes = {
        "Are the two swapped? Recall divides by the true cells.": lambda p, t: recall_and_precision(t, p),
        "A hit is a cell that is predicted and true; cells where both are False do not count.": (
            lambda p, t: ((p == t).sum() / t.sum(), (p == t).sum() / p.sum())
        ),
    }
    compare(candidate, recall_and_precision, predicted, truth, mistakes=mistakes)
    nothing = np.zeros_like(truth)
    with np.errstate(all="ignore"):
        compare(candidate, recall_and_precision, nothing, truth, hint="With no alarms at all, the precision is 0.")
        compare(candidate, recall_and_precision, predicted, nothing, hint="With no true cells at all, the recall is 0.")


EXERCISES = (
    Exercise(
        split_into_cells,
        minutes=8,
        hints=(
            "Reshape to four axes: (rows, cell height, columns, cell width).",
            "Transpose so that rows and columns come first, then reshape the last two axes into one.",
        ),
        judge=judge_split_into_cells,
        workload=lambda candidate, rng: candidate(rng.random((126, 168)), 18, 24),
    ),
    Exercise(
        cell_targets,
        minutes=7,
        hints=(
            "Compute each quantity for every pixel first, then pass it to `split_into_cells`.",
            "Summarise the last axis with `mean`, `any` and `max`, and join the three with `np.stack`.",
        ),
        judge=judge_cell_targets,
        workload=lambda candidate, rng: candidate(*_view(rng, 126, 168), 18, 24),
    ),
    Exercise(
        floor_depth,
        minutes=6,
        hints=(
            "Compute the denominator first. Which value of it gives a depth of exactly `HORIZON_M`?",
            "Raise every smaller denominator to `height_m / HORIZON_M` with `np.maximum`, then divide.",
        ),
        judge=judge_floor_depth,
    ),
    Exercise(
        Context,
        minutes=6,
        hints=(
            "Rows and columns are axes 2 and 3. With `keepdim=True` the mean is a 1x1 image, which `whole` accepts.",
            "A 1x1 image broadcasts when it is added to `self.local(x)`. GELU is `torch.nn.functional.gelu`.",
        ),
        judge=judge_context,
        given=("__init__",),
    ),
    Exercise(
        collision_loss,
        minutes=9,
        hints=(
            "`outputs[:, 0] - targets[:, 0]` is (n, rows, columns). Each image's mean is over axes 1 and 2.",
            "Keep those axes with `keepdim=True`. For the rest use `F.binary_cross_entropy_with_logits`, twice.",
        ),
        judge=judge_collision_loss,
        workload=lambda candidate, rng: candidate(*_batch(rng, 32)),
    ),
    Exercise(
        recall_and_precision,
        minutes=5,
        hints=(
            "Both shares have the same numerator: the number of cells in `predicted & truth`.",
            "Divide by `max(count, 1)`, and an empty set gives 0.",
        ),
        judge=judge_recall_and_precision,
        workload=lambda candidate, rng: candidate(*rng.random((2, 80_000)) < 0.3),
    ),
)
