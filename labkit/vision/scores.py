"""Scores for maps against the truth: nearness for distance maps, pointing for goal maps."""

from collections.abc import Sequence

import numpy as np

from labkit.vision.datasets import Region


def auroc(scores: np.ndarray, truth: np.ndarray) -> float:
    """The chance that a random true cell outscores a random false one, ties counting half; 0.5 is guessing."""
    others = np.sort(scores[~truth])
    below = np.searchsorted(others, scores[truth], "left") + np.searchsorted(others, scores[truth], "right")
    return float(below.mean() / 2 / len(others))


def recall_and_precision(predicted: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Two shares: of the true cells, those predicted (recall); of the predicted cells, those true (precision).

    predicted, truth: boolean arrays of one shape. A share of no cells is 0.
    """
    hits = np.sum(predicted & truth)
    return float(hits / max(truth.sum(), 1)), float(hits / max(predicted.sum(), 1))


def cell_depths(depth: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Each cell's true depth: the geometric mean of its valid pixels, or NaN if fewer than half are valid."""
    height, width = depth.shape
    cell = (np.arange(height) * rows // height)[:, None] * columns + np.arange(width) * columns // width
    valid = depth > 0
    pixels = np.bincount(cell.ravel(), minlength=rows * columns)
    readings = np.bincount(cell[valid], minlength=rows * columns)
    log_sum = np.bincount(cell[valid], np.log(depth[valid]), rows * columns)
    enough = 2 * readings >= np.maximum(pixels, 1)
    return np.where(enough, np.exp(log_sum / np.maximum(readings, 1)), np.nan).reshape(rows, columns)


def peak(goal_map: np.ndarray) -> tuple[float, float]:
    """Where a map points: the centre of its highest cell, as (x, y) in fractions of the image's width and height.

    goal_map: (rows, columns) cells that tile the image, with row 0 at the top.
    """
    rows, columns = goal_map.shape
    row, column = np.unravel_index(goal_map.argmax(), goal_map.shape)
    return float((column + 0.5) / columns), float((row + 0.5) / rows)


def inside(point: tuple[float, float], regions: Sequence[Region]) -> bool:
    return any(x <= point[0] < x + width and y <= point[1] < y + height for x, y, width, height in regions)
