"""Training the category maps: filters from image-level labels, then a small network for the rendered furniture."""

from collections import Counter
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from labkit.core.budget import by_budget
from labkit.core.errors import LabError
from labkit.core.images import load_image
from labkit.core.parallel import fan_out, seeded
from labkit.core.training import fit
from labkit.vision.backbone import CELLS, Backbone
from labkit.vision.categories import ROUNDS, TOP_CELLS, CategoryNet, top_cell_means, whitened_filter
from labkit.vision.crops import ridge_template, unit_rows
from labkit.vision.datasets import Photo, coco_photos
from labkit.vision.heads import Head
from labkit.vision.labels import split_into_cells
from labkit.vision.names import INDOOR
from labkit.vision.train_collision import stored_cells
from labkit.vision.views import category_masks, room_shots

LEAST_PHOTOS = 5  # a category in fewer photos is left out


def spread(count: int) -> Tensor:
    """`CELLS` evenly spread indices below `count`, so that images of all shapes give the same number of cells."""
    return torch.linspace(0, count - 1, CELLS).round().long()


def deep_cells(layer: Tensor) -> Tensor:
    """The deepest layer's features as (CELLS, channels) unit vectors."""
    rows = unit_rows(layer.float())
    return rows[spread(len(rows))]


def rendered_cells(
    backbone: Backbone, rooms: int, split: str = "train", seed: int = 0, store: Path | None = None
) -> tuple[Tensor, Tensor]:
    """Features (views, CELLS, channels), and the share of each cell that shows each `INDOOR` category."""

    def from_room(number: int) -> list[tuple[Tensor, Tensor]]:
        shots, found = room_shots(number, split, seed), []
        for shot, cells in zip(shots, stored_cells(backbone, shots, store), strict=True):
            grid = cells.shape[1:]
            shares = torch.tensor(np.stack([split_into_cells(mask, *grid).mean(-1) for mask in category_masks(shot)]))
            found.append((deep_cells(cells[-backbone.widths[-1] :]), shares.flatten(1).T[spread(grid.numel())].float()))
        return found

    cells, shares = zip(
        *(pair for room in fan_out(from_room, range(rooms), label="views") for pair in room), strict=True
    )
    return torch.stack(cells), torch.stack(shares)


def weak_filters(cells: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Weights (categories, channels) and biases, from features and (images, categories) labels of 0 and 1.

    Start from a filter fitted to whole images. Then, in rounds, credit each label to the cells that the filter
    likes best, and fit the filter to those.
    """
    mean = cells.mean(dim=(0, 1))
    cells = cells - mean
    covariance = cells.flatten(0, 1).T.cov()
    weights, biases = [], []
    for label in labels.T:
        w = ridge_template(cells.mean(dim=1), label - label.mean(), penalty=0.3)
        for _ in range(ROUNDS):
            w = whitened_filter(top_cell_means(cells[label > 0], w, TOP_CELLS).mean(dim=0), covariance, shrinkage=1.0)
        # Scale it to a logit: a typical image with the object peaks at +3.5, and one without it at -3.5.
        peaks = (cells @ w).topk(5, dim=1).values.mean(dim=1)
        low, high = peaks[label == 0].median().nan_to_num(0), peaks[label > 0].median()
        gain = 7 / (high - low).clamp(min=1e-3)
        weights.append(gain * w)
        biases.append(3.5 - gain * (high + w @ mean))
    return torch.stack(weights), torch.stack(biases)


def training_photos(folder: Path, most: int) -> list[Photo]:
    """Up to `most` photos, those of the rarest categories first. Ids divisible by 3 are kept for testing."""
    photos = [photo for photo in coco_photos(folder) if photo.id % 3]
    if not photos:
        raise LabError(f"{folder} has no COCO annotation file with photos beside it whose ids are not divisible by 3.")
    seen: Counter[str] = Counter()
    turns = []
    for photo in photos:
        turns.append(min((seen[name] for name in photo.boxes), default=len(photos)))
        seen.update(photo.boxes.keys())
    return [photos[index] for index in np.argsort(turns, kind="stable")[:most]]


def train_categories(backbone: Backbone, budget: str, out: Path, seed: int = 0, data: Path | None = None) -> Head:
    """Everything that `labkit train categories` does. Without `data`, rendered views stand in for the photos."""
    most, rooms, steps = by_budget(budget, (100, 5, 10), (1000, 150, 600), (6000, 1000, 2500))
    photos = training_photos(data, most) if data else []
    views, shares = rendered_cells(backbone, rooms, seed=seed, store=out / "features")
    if photos:
        counts = Counter(name for photo in photos for name in photo.boxes)
        named = [name for name, count in counts.items() if count >= LEAST_PHOTOS]
        if not named:
            raise LabError(f"No category is in {LEAST_PHOTOS} or more of the {len(photos)} training photos in {data}.")
        names = [*INDOOR, *sorted(set(named) - set(INDOOR))]
        encoded = fan_out(
            lambda photo: deep_cells(backbone.encode([load_image(photo.path)])[0].layers[-1]), photos, label="photos"
        )
        cells, labels = (
            torch.stack(encoded),
            torch.tensor([[name in p.boxes for name in names] for p in photos]).float(),
        )
    else:
        names, cells, labels = list(INDOOR), views, (shares.mean(dim=1) > 0.02).float()

    torch.manual_seed(seed)
    net = CategoryNet(backbone.widths[-1], names)
    learnt = labels.sum(dim=0) >= LEAST_PHOTOS
    weights, biases = torch.zeros(len(names), cells.shape[2]), torch.full((len(names),), -10.0)
    if learnt.any():
        weights[learnt], biases[learnt] = weak_filters(cells, labels[:, learnt])
    net.filters.requires_grad_(False).load_state_dict({"weight": weights[..., None, None], "bias": biases})

    def logits(batch: Tensor) -> Tensor:
        return net.rendered_logits(batch.transpose(1, 2)[..., None])[..., 0].transpose(1, 2)

    def loss_at(step: int) -> Tensor:
        rng = seeded("category batch", seed, step)
        chosen = rng.integers(len(views), size=24)
        targets = F.pad((3 * shares[chosen]).clamp(max=1), (0, len(names) - len(INDOOR)))
        loss = F.softplus(found := logits(views[chosen])).sum() - (found * targets).sum()  # cross-entropy
        if photos:  # on real photos this part should keep quiet, and leave the answer to the filters
            loss = loss + 3 * F.softplus(logits(cells[rng.integers(len(cells), size=8)])).sum()
        return loss / (24 * CELLS)

    fit(net, loss_at, steps, lr=3e-3, weight_decay=0.1, checkpoints=out / "checkpoints")
    return Head("categories", backbone.name, net, [photo.key for photo in photos])
