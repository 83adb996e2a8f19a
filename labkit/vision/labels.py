"""Labels from rendered depth and ids: what the Collision Net learns to predict, and the box around a goal."""

import numpy as np

NEAR_M = 1.0  # the paper's collision range
FAR_M = 3.0  # nearness fades to nothing here


def near_obstacle(depth: np.ndarray, is_obstacle: np.ndarray) -> np.ndarray:
    """True where a pixel shows an obstacle less than `NEAR_M` metres away.

    depth: metres along the optical axis, any shape.
    is_obstacle: booleans of the same shape; False on the floor and on rugs, which the robot drives over.
    """
    return is_obstacle & (depth < NEAR_M)


def obstacle_nearness(depth: np.ndarray, is_obstacle: np.ndarray) -> np.ndarray:
    """How near each pixel's obstacle is: 1 at the lens, falling linearly to 0 at `FAR_M`; 0 on the floor."""
    return np.where(is_obstacle, np.clip(1 - depth / FAR_M, 0, 1), 0)


def split_into_cells(pixels: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Group an image's pixels by the map cell that they fall in.

    pixels: (height, width), where height is a multiple of `rows` and width of `columns`.
    Returns (rows, columns, pixels per cell), so that `.max(axis=-1)` or `.mean(axis=-1)` gives a map.
    """
    height, width = pixels.shape
    blocks = pixels.reshape(rows, height // rows, columns, width // columns)
    return blocks.transpose(0, 2, 1, 3).reshape(rows, columns, -1)


def cell_targets(depth: np.ndarray, is_obstacle: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The three maps that the Collision Net should give for one rendered view, stacked as (3, rows, columns).

    0: the mean over the cell's pixels of the natural log of `depth`, floor included.
    1: 1.0 if any pixel of the cell is a `near_obstacle`, else 0.0.
    2: the largest `obstacle_nearness` in the cell, so that a thin leg counts in full.
    """
    log_depth = split_into_cells(np.log(depth), rows, columns).mean(axis=-1)
    near = split_into_cells(near_obstacle(depth, is_obstacle), rows, columns).any(axis=-1)
    nearness = split_into_cells(obstacle_nearness(depth, is_obstacle), rows, columns).max(axis=-1)
    return np.stack([log_depth, near, nearness])


def box_around(mask: np.ndarray) -> tuple[int, int, int, int]:
    """The smallest box (x0, y0, x1, y1) that holds every True pixel; x1 and y1 are excluded."""
    rows, columns = np.nonzero(mask)
    return int(columns.min()), int(rows.min()), int(columns.max()) + 1, int(rows.max()) + 1
