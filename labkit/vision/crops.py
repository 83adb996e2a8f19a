"""The Semantic Net for a goal given as a crop: which cells of a new frame show the same thing?"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor, nn
from torch.nn import functional as F

from labkit.core.images import Box
from labkit.vision.backbone import Backbone, Features
from labkit.vision.dino import PATCH_PX

ZOOMS = (2.0, 1.0)  # extra looks at the goal, in windows this many times its size: the goal grows as the robot nears
BINS = (8, 24, 24)  # brightness, redness, blueness
CUES = 12


def feature_correlation(cells: Tensor, crop: Tensor) -> Tensor:
    """The paper's goal map: slide the crop's features over the image's, and take the mean cosine at each place.

    cells: (channels, rows, columns), the image. crop: (channels, h, w), with h and w odd.
    Scale every cell's feature vector, in both, to length 1. Cells beyond the image's border count as zero.
    Returns (rows, columns): the score with the crop's centre on each cell, 1 for a perfect match.
    """
    image, kernel = F.normalize(cells, dim=0), F.normalize(crop, dim=0)
    total = F.conv2d(image[None], kernel[None], padding="same")[0, 0]
    return total / crop[0].numel()


def crop_kernel(features: Features, box: Box) -> Tensor:
    """The deepest features inside a box, with an odd number of rows and columns, for `feature_correlation`."""
    layer, (height, width) = features.layers[-1], features.image.shape[:2]
    rows, columns = np.nonzero(box_cover(box, width, height, *layer.shape[1:]))
    crop = layer[:, rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    return F.adaptive_avg_pool2d(crop, ((crop.shape[1] - 1) | 1, (crop.shape[2] - 1) | 1))


def correlation_map(features: Features, kernel: Tensor) -> Tensor:
    """`feature_correlation` as a goal map: on the fine grid, from 0 to 1."""
    return finer(feature_correlation(features.layers[-1], kernel)[None, None])[0, 0].clamp(0, 1)


def finer(maps: Tensor) -> Tensor:
    """(n, channels, rows, columns) on the backbone's grid -> the same on the maps' grid, which is twice as fine."""
    return F.interpolate(maps, scale_factor=2, mode="bilinear")


def box_cover(box: Box, width: int, height: int, rows: int, columns: int) -> np.ndarray:
    """The share of each cell's area, 0 to 1, that lies inside a box: (rows, columns).

    box: (x0, y0, x1, y1) in pixels of a `width` x `height` image, which the cells tile.
    A cell need not be a whole number of pixels wide or high.
    """
    x0, y0, x1, y1 = box
    across = np.diff(np.clip(np.arange(columns + 1), x0 * columns / width, x1 * columns / width))
    down = np.diff(np.clip(np.arange(rows + 1), y0 * rows / height, y1 * rows / height))
    return np.outer(down, across)


def ridge_template(features: Tensor, targets: Tensor, penalty: float) -> Tensor:
    """The weights w that minimise |features @ w - targets|^2 + penalty * |w|^2.

    features: (cells, channels). targets: (cells,). Returns (channels,).
    """
    gram = features.T @ features
    penalised = gram + penalty * torch.eye(len(gram))
    return torch.linalg.solve(penalised, features.T @ targets)


def unit_rows(layer: Tensor) -> Tensor:
    """(channels, rows, columns) -> (cells, channels), each of length 1."""
    return F.normalize(layer.flatten(1).T, dim=1)


def colour_bins(image: np.ndarray) -> np.ndarray:
    """Each pixel's bin in a colour space where shade changes only the first axis."""
    red, green, blue = np.log(np.moveaxis(image, -1, 0).astype(np.float32, order="C") + 10)
    shares = ((red + green + blue - 6.9) / 9.9, 0.5 + np.tanh(red - green) / 2, 0.5 + np.tanh(blue - green) / 2)
    return np.ravel_multi_index([(s * n).astype(int) for s, n in zip(shares, BINS, strict=True)], BINS, mode="clip")


def colour_counts(bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
    counts = np.bincount(bins.ravel(), weights.ravel(), np.prod(BINS)).reshape(BINS)
    return gaussian_filter(counts, (1.0, 0.6, 0.6), mode="nearest").ravel()


@dataclass(frozen=True, eq=False)
class CropGoal:
    """What is remembered of a box: examples from inside and outside it, and templates fitted to them."""

    examples: tuple[Tensor, ...]  # for each layer, (cells, channels)
    inside: Tensor  # (cells,) how much each example belongs to the goal, 0 to 1
    templates: tuple[Tensor, ...]  # for each layer, (channels,)
    colours: np.ndarray  # (3, bins) evidence that each colour gives


def crop_goal(backbone: Backbone, features: Features, box: Box) -> CropGoal:
    """Fit templates that tell the box from its surroundings, in the frame itself and in enlargements of it."""
    height, width = features.image.shape[:2]
    corners = np.reshape(box, (2, 2))
    centre, size = corners.mean(axis=0), corners[1] - corners[0]
    windows = [np.clip(centre + np.outer((-0.5, 0.5), size * z), 0, (width, height)).round().astype(int) for z in ZOOMS]
    looks = [features, *backbone.encode([features.image[y0:y1, x0:x1] for (x0, y0), (x1, y1) in windows])]
    covers = []
    for look, origin in zip(looks, [(0, 0), *(window[0] for window in windows)], strict=True):
        x0, y0, x1, y1 = (corners - origin).ravel()
        covers.append(box_cover((x0, y0, x1, y1), look.image.shape[1], look.image.shape[0], *look.layers[0].shape[1:]))
    inside = torch.from_numpy(np.concatenate([cover.ravel() for cover in covers])).float()
    examples = tuple(torch.cat([unit_rows(look.layers[k]) for look in looks]) for k in range(len(features.layers)))
    templates = tuple(ridge_template(rows, inside, penalty=1.0) for rows in examples)

    bins = colour_bins(features.small)
    cover = box_cover(box, width, height, *bins.shape)
    within, beyond = colour_counts(bins, cover), colour_counts(bins, 1 - cover)
    share, other_share = within / within.sum(), beyond / max(beyond.sum(), 1)
    special = within / (within + beyond + 0.05)  # a colour of the floor behind the goal is common outside the box too
    typical = np.sqrt(within * special / (within * special).max())
    colours = np.array([share / (share + other_share + 1e-4), special, typical], np.float32)
    return CropGoal(examples, inside, templates, colours)


def match_cues(goal: CropGoal, features: Features) -> Tensor:
    """Several opinions on where the goal is, on the fine grid: (CUES, 2 rows, 2 columns)."""
    cues = []
    for layer, examples, template in zip(features.layers, goal.examples, goal.templates, strict=True):
        cells = unit_rows(layer)
        likeness = cells @ examples.T
        best_inside = (likeness * goal.inside).amax(dim=1)
        best_outside = (likeness * (1 - goal.inside)).amax(dim=1)
        cues += [cells @ template, 2 * best_inside - 1, 2 * best_outside - 1]
    coarse = torch.stack(cues).view(1, -1, *features.layers[0].shape[1:])
    colours = F.avg_pool2d(torch.from_numpy(goal.colours.take(colour_bins(features.small), axis=1)), PATCH_PX // 2)
    return torch.cat([finer(coarse)[0], colours])


class MatchNet(nn.Module):
    """Weighs the cues against each other. It never sees the image, so it has nothing of the simulator to overfit."""

    def __init__(self, width: int = 24) -> None:
        super().__init__()
        self.settings = {"width": width}
        self.local = nn.Sequential(
            nn.Conv2d(CUES, width, 3, padding=1, padding_mode="replicate"), nn.GELU(), nn.Conv2d(width, width, 1)
        )
        self.around = nn.Conv2d(width, width, 3, padding=2, dilation=2, padding_mode="replicate")
        self.whole = nn.Conv2d(2 * width, width, 1)
        self.out = nn.Sequential(nn.GELU(), nn.Conv2d(width, width, 1), nn.GELU(), nn.Conv2d(width, 1, 1))

    def forward(self, cues: Tensor) -> Tensor:
        """(n, CUES, rows, columns) -> (n, rows, columns): the logit that each cell shows the goal."""
        x = self.local(3 * cues)
        summary = torch.cat([x.amax(dim=(2, 3), keepdim=True), x.mean(dim=(2, 3), keepdim=True)], dim=1)
        return self.out(x + self.around(x) + self.whole(summary))[:, 0]
