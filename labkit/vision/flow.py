"""Optical flow by matching the backbone's cells. Unlike methods that follow pixels, it survives a 45 degree turn."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from labkit.core.errors import LabError
from labkit.vision.backbone import Features
from labkit.vision.crops import finer, unit_rows

SHARPNESS = 15.0  # how strongly likeness outweighs distance from the expected place
REACH = 0.06  # how far, in image widths, a cell may stray from the motion of the image as a whole
LEAST_MATCHES = 5


def cell_flow(previous: Features, current: Features) -> np.ndarray:
    """How far what each map cell shows has moved since the previous frame: (2, rows, columns), x then y.

    The values are fractions of the image's width and height, and 0 where the previous frame did not show the cell.
    """
    if previous.small.shape != current.small.shape:
        raise LabError("Flow needs two frames of the same shape.")
    rows, columns = current.layers[0].shape[1:]
    y, x = torch.meshgrid((torch.arange(rows) + 0.5) / rows, (torch.arange(columns) + 0.5) / columns, indexing="ij")
    places = torch.stack([x.flatten(), y.flatten()], dim=1) - 0.5
    likeness = descriptors(current) @ descriptors(previous).T

    # Pairs of cells that choose each other give the motion of the image as a whole; each cell then refines its own.
    score, best = likeness.max(dim=1)
    mutual = likeness.argmax(dim=0)[best] == torch.arange(len(best))
    if mutual.sum() < LEAST_MATCHES:
        return np.zeros((2, 2 * rows, 2 * columns), np.float32)
    expected = overall_motion(places[mutual], places[best[mutual]], score[mutual].clamp(min=0.01) ** 2, places)
    belief = (SHARPNESS * likeness - torch.cdist(expected, places) ** 2 / (2 * REACH**2)).softmax(dim=1)
    flow = (places - belief @ places).T.reshape(1, 2, rows, columns)
    before = expected.T.reshape(1, 2, rows, columns)
    flow, before = (finer(field)[0] for field in (flow, before))
    return (flow * (before.abs().amax(dim=0) < 0.5)).numpy()


def descriptors(features: Features) -> Tensor:
    """(cells, channels) unit vectors."""
    return unit_rows(torch.cat(features.layers))


def overall_motion(now: Tensor, before: Tensor, trust: Tensor, places: Tensor) -> Tensor:
    """Where `places` were before, by a homography fitted to matched points (n, 2), some of which are wrong."""
    shifts = before - now
    agreement = torch.exp(-((torch.cdist(shifts, shifts) / 0.1) ** 2))
    weights = trust * agreement[(agreement @ trust * trust).argmax()]  # start from the most popular shift

    def design(points: Tensor, targets: Tensor) -> Tensor:
        """Rows A with A h = targets - points, for the homography whose difference from the identity is h."""
        padded = F.pad(points, (0, 1), value=1.0)
        return torch.cat(
            [torch.kron(padded, torch.eye(2)), -targets.reshape(-1, 1) * points.repeat_interleave(2, 0)], 1
        )

    def moved(points: Tensor, h: Tensor) -> Tensor:
        return (points + F.pad(points, (0, 1), value=1.0) @ h[:6].view(3, 2)) / (1 + points @ h[6:, None]).clamp(0.1)

    rows = design(now, before)
    prior = torch.diag(torch.tensor([3e-3] * 4 + [1e-6] * 2 + [1e-4] * 2))  # few matches should give a plain shift
    for _ in range(4):
        weighted = rows.T * weights.repeat_interleave(2)
        h = torch.linalg.solve(weighted @ rows + prior, weighted @ shifts.flatten())
        weights = trust * torch.exp(-(((moved(now, h) - before).norm(dim=1) / 0.08) ** 2))
    return moved(places, h)
