"""The checks of lesson 03."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from labkit.course.compare import compare
from labkit.course.exercise import Exercise
from labkit.vision.categories import top_cell_means, whitened_filter
from labkit.vision.crops import box_cover, feature_correlation, ridge_template
from labkit.vision.scores import peak


def _normal(rng: np.random.Generator, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def judge_feature_correlation(candidate: Any, rng: np.random.Generator) -> None:
    def slid(cells: Tensor, crop: Tensor) -> Tensor:
        return F.conv2d(cells[None], crop[None], padding="same")[0, 0] / crop[0].numel()

    mistakes = {
        "Are both sets of features scaled to length 1?": slid,
        "Are the crop's features scaled to length 1 too?": lambda a, b: slid(F.normalize(a, dim=0), b),
        "Scale along the channels, which are axis 0 here.": lambda a, b: slid(F.normalize(a), F.normalize(b)),
        "That is the sum over the crop's cells. Take their mean.": lambda a, b: (
            feature_correlation(a, b) * b[0].numel()
        ),
        "The crop must not be flipped.": lambda a, b: feature_correlation(a, b.flip(1, 2)),
    }
    for shape in ((3, 5), (1, 3)):
        compare(candidate, feature_correlation, _normal(rng, 6, 7, 9), _normal(rng, 6, *shape), mistakes=mistakes)


def judge_peak(candidate: Any, rng: np.random.Generator) -> None:
    mistakes = {
        "Return x, from the column, before y, from the row.": lambda m: peak(m)[::-1],
        "That is the cell's corner. Its centre is half a cell further.": lambda m: np.subtract(
            peak(m), 0.5 / np.flip(m.shape)
        ),
        "Divide by the numbers of columns and rows, to get fractions.": lambda m: np.multiply(peak(m), m.shape[::-1]),
    }
    for shape in ((9, 12), (8, 5)):
        goal_map = rng.random(shape)
        goal_map[rng.integers(3), rng.integers(3, shape[1])] = 1.5
        compare(candidate, peak, goal_map, mistakes={q: lambda m, v=v: tuple(v(m)) for q, v in mistakes.items()})


def judge_box_cover(candidate: Any, rng: np.random.Generator) -> None:
    def swapped(box: Any, width: int, height: int, rows: int, columns: int) -> np.ndarray:
        return box_cover((box[1], box[0], box[3], box[2]), width, height, rows, columns)

    mistakes = {
        "A cell that is partly inside gets a share between 0 and 1.": lambda *a: 1.0 * (box_cover(*a) > 0),
        "That is an area in pixels. Divide by the cell's area.": lambda *a: box_cover(*a) * a[1] * a[2] / a[3] / a[4],
        "x runs along the columns, and y along the rows.": swapped,
    }
    x0, y0 = int(rng.integers(1, 14)), int(rng.integers(29, 42))
    compare(candidate, box_cover, (x0, y0, x0 + 60, y0 + 45), 168, 126, 9, 12, mistakes=mistakes)
    hint = "A box may be smaller than a cell, and a cell need not be square or a whole number of pixels."
    compare(candidate, box_cover, (x0, y0, x0 + 5, y0 + 4), 203, 91, 6, 8, hint=hint)


def judge_ridge_template(candidate: Any, rng: np.random.Generator) -> None:
    def everywhere(x: Tensor, y: Tensor, penalty: float) -> Tensor:
        return torch.linalg.solve(x.T @ x + penalty, x.T @ y)

    mistakes = {
        "Add the penalty to the diagonal only: it multiplies the identity matrix.": everywhere,
        "Is the penalty left out?": lambda x, y, penalty: torch.linalg.pinv(x) @ y,
        "The penalty is not squared.": lambda x, y, penalty: ridge_template(x, y, penalty**2),
        "That is X^T y. It still has to be multiplied by the inverse.": lambda x, y, penalty: x.T @ y,
    }
    for cells, channels in ((14, 6), (5, 9)):
        inputs = _normal(rng, cells, channels), _normal(rng, cells), rng.uniform(2, 4)
        compare(candidate, ridge_template, *inputs, mistakes=mistakes, tolerance=1e-3)


def judge_top_cell_means(candidate: Any, rng: np.random.Generator) -> None:
    mistakes = {
        "Those are the lowest-scoring cells.": lambda cells, w, count: top_cell_means(cells, -w, count),
        "That is their sum. Take the mean.": lambda cells, w, count: count * top_cell_means(cells, w, count),
        "Return the cells' feature vectors, not their scores.": lambda cells, w, count: (
            top_cell_means(cells, w, count) @ w
        ),
        "Use `count` cells, not only the best.": lambda cells, w, count: top_cell_means(cells, w, 1),
    }
    inputs = _normal(rng, 4, 11, 6), _normal(rng, 6), int(rng.integers(2, 6))
    compare(candidate, top_cell_means, *inputs, mistakes=mistakes, hint="Does each image use its own best cells?")


def judge_whitened_filter(candidate: Any, rng: np.random.Generator) -> None:
    def shrunk(covariance: Tensor, shrinkage: float) -> Tensor:
        return covariance + shrinkage * covariance.diagonal().mean() * torch.eye(len(covariance))

    mistakes = {
        "Is `shrinkage` multiplied by the mean of the diagonal?": (
            lambda p, c, s: whitened_filter(p, c, s / c.diagonal().mean())
        ),
        "Multiply by the matrix's inverse, not by the matrix.": lambda p, c, s: shrunk(c, s) @ p,
        "Add s to the diagonal only.": lambda p, c, s: torch.linalg.solve(c + s * c.diagonal().mean(), p),
    }
    inputs = _normal(rng, 6), (0.3 * _normal(rng, 6, 30)).cov(), rng.uniform(0.3, 0.8)
    compare(candidate, whitened_filter, *inputs, mistakes=mistakes, tolerance=1e-3)


EXERCISES = (
    Exercise(
        feature_correlation,
        minutes=9,
        hints=(
            "`F.normalize(x, dim=0)` scales each cell's vector to length 1. `F.conv2d` does the sliding.",
            'It wants a batch of images and a stack of filters, so add an axis to both. Use `padding="same"`.',
        ),
        judge=judge_feature_correlation,
    ),
    Exercise(
        peak,
        minutes=4,
        hints=(
            "`argmax` counts through the flattened map. `np.unravel_index` turns that into a row and a column.",
            "Column 0 of 4 spans 0 to 0.25 of the width, so its centre is (0 + 0.5) / 4.",
        ),
        judge=judge_peak,
    ),
    Exercise(
        box_cover,
        minutes=10,
        hints=(
            "Solve it for one axis: how much of each column lies between x0 and x1? The area is a product of two such.",
            "In cell units, column c spans c to c + 1. Clip those edges to the box, take differences, then `np.outer`.",
        ),
        judge=judge_box_cover,
    ),
    Exercise(
        ridge_template,
        minutes=6,
        hints=(
            "`features.T @ features` is (channels, channels), so the identity is `torch.eye(channels)`.",
            "`torch.linalg.solve(A, b)` gives the inverse of A times b, more accurately than inverting A.",
        ),
        judge=judge_ridge_template,
    ),
    Exercise(
        top_cell_means,
        minutes=8,
        hints=(
            "`cells @ weights` is (images, cells). `topk(count, dim=1).indices` says which cells are best.",
            "Index `cells` with a column of image numbers, `torch.arange(len(cells))[:, None]`, and those indices.",
        ),
        judge=judge_top_cell_means,
        workload=lambda candidate, rng: candidate(_normal(rng, 20, 108, 64), _normal(rng, 64), 10),
    ),
    Exercise(
        whitened_filter,
        minutes=5,
        hints=(
            "s is `shrinkage * covariance.diagonal().mean()`, so that it suits features of any scale.",
            "As in ridge regression: add s times `torch.eye`, and use `torch.linalg.solve`.",
        ),
        judge=judge_whitened_filter,
    ),
)
