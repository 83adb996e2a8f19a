"""The Semantic Net for a goal given by name, learnt from labels that say what a photo shows but never where."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from labkit.vision.crops import finer

TOP_CELLS = 10  # of about 108: the part of an image that is credited with its label
ROUNDS = 5
SMOOTHING = 0.7  # the share of a cell's score that comes from its 3x3 neighbourhood


def top_cell_means(cells: Tensor, weights: Tensor, count: int) -> Tensor:
    """For each image, the mean feature vector of the `count` cells that one category's filter scores highest.

    cells: (images, cells, channels). weights: (channels,); a cell's score is its dot product with them.
    Returns (images, channels).
    """
    best = (cells @ weights).topk(count, dim=1).indices
    return cells[torch.arange(len(cells))[:, None], best].mean(dim=1)


def whitened_filter(prototype: Tensor, covariance: Tensor, shrinkage: float) -> Tensor:
    """The filter that best tells `prototype` from cells in general: w = (covariance + s I)^-1 prototype.

    prototype: (channels,), with the mean of all cells already subtracted. covariance: (channels, channels).
    s is `shrinkage` times the mean of the covariance's diagonal.
    """
    ridge = shrinkage * covariance.diagonal().mean() * torch.eye(len(prototype))
    return torch.linalg.solve(covariance + ridge, prototype)


class CategoryNet(nn.Module):
    """The deepest features -> one map of logits for each category, on the fine grid.

    `filters` is the weakly supervised part. `rendered` adds the simulator's furniture, whose masks cost nothing.
    """

    def __init__(self, channels: int, names: Sequence[str], width: int = 128) -> None:
        super().__init__()
        self.settings = {"channels": channels, "names": list(names), "width": width}
        self.filters = nn.Conv2d(channels, len(names), 1)
        self.rendered = nn.Sequential(
            nn.Dropout(0.1), nn.Conv2d(channels, width, 1), nn.GELU(), nn.Conv2d(width, len(names), 1)
        )

    def forward(self, layer: Tensor) -> Tensor:
        """(n, channels, rows, columns) -> (n, categories, 2 rows, 2 columns)."""
        cells = F.normalize(layer, dim=1)
        weak = self.filters(cells)
        weak = torch.lerp(weak, F.avg_pool2d(weak, 3, 1, 1, count_include_pad=False), SMOOTHING)
        return finer(torch.maximum(weak, self.rendered_logits(cells)))

    def rendered_logits(self, cells: Tensor) -> Tensor:
        return self.rendered(cells * cells.shape[1] ** 0.5) - 6  # starts out silent
