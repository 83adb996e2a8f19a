"""Training the Scan Net, in rounds: draw fresh rooms, fit, and forget the oldest, so that memory stays flat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from labkit.core.arrays import Array
from labkit.core.budget import by_budget
from labkit.core.device import best_device, device_of, fast_arithmetic
from labkit.core.parallel import fan_out, seeded
from labkit.core.training import fit, rounds
from labkit.nav.scan_views import room_views
from labkit.nav.scanner import ScanNet, scan_loss
from labkit.nav.scans import IS_PERSON
from labkit.vision.perception import Perception
from labkit.vision.train_collision import QUANTUM

shipped_eyes = cache(Perception.pretrained)


@dataclass(frozen=True)
class ScanRecipe:
    rounds: int
    rooms: int  # new ones each round, with some 40 frames each
    steps: int  # each round
    batch: int
    keep: int = 2  # rounds whose frames are kept
    lr: float = 2e-3  # falls to a tenth over the rounds


def scan_recipe(budget: str) -> ScanRecipe:
    return by_budget(budget, ScanRecipe(1, 1, 2, 4), ScanRecipe(2, 60, 400, 32), ScanRecipe(4, 250, 2750, 32, 4))


def views_of(number: int, seed: int) -> list[Array]:
    return room_views(shipped_eyes(), number, "train", seed)


def by_shape(rooms: Sequence[list[Array]], device: torch.device) -> list[list[Tensor]]:
    """The rooms' frames joined on the device, in one group for each shape of image."""
    groups: dict[tuple[int, ...], list[list[Array]]] = {}
    for room in filter(None, rooms):
        groups.setdefault(room[0].shape[1:], []).append(room)
    return [
        [torch.cat([torch.from_numpy(part).to(device) for part in column]) for column in zip(*group, strict=True)]
        for group in groups.values()
    ]


def views_loss(net: ScanNet, groups: Sequence[list[Tensor]], batch: int, seed: int) -> Callable[[int], Tensor]:
    """People are rare and hard to read, so a frame that shows one is drawn three times as often."""
    odds = [1.0 + 2 * group[3][:, IS_PERSON].amax(dim=1).double().cpu().numpy() for group in groups]
    sizes = np.array([each.sum() for each in odds])

    def loss_at(step: int) -> Tensor:
        rng = seeded("scan batch", seed, step)
        k = rng.choice(len(groups), p=sizes / sizes.sum())
        picks = torch.as_tensor(rng.choice(len(odds[k]), batch, p=odds[k] / sizes[k]), device=device_of(net))
        cells, pixels, hints, scans, maps = (column[picks] for column in groups[k])
        with fast_arithmetic(picks.device.type):
            logits, found = net(QUANTUM * cells, pixels, hints.float())
        depth = (found[:, 0] - maps[:, 0]).abs().mean()
        return (
            scan_loss(logits, scans)
            + 2 * depth
            + 6 * F.binary_cross_entropy_with_logits(found[:, 1:], maps[:, 1:].float())
        )

    return loss_at


def train_scanner(recipe: ScanRecipe, out: Path, seed: int = 0) -> Path:
    """Everything that `labkit train scan` does. Run again, it goes on after the last whole round."""
    torch.manual_seed(seed)
    net, kept = ScanNet().to(best_device()), list[list[list[Tensor]]]()
    net.start_from(shipped_eyes().heads["collision"].net)
    log: list[float] = []
    for number in rounds(net, recipe.rounds, out / "checkpoints", recipe, log):
        numbers = range(number * recipe.rooms, (number + 1) * recipe.rooms)
        kept = kept[len(kept) + 1 - recipe.keep :] if len(kept) >= recipe.keep else kept
        kept.append(by_shape(fan_out(partial(views_of, seed=seed), numbers, processes=True), device_of(net)))
        loss_at = views_loss(net, [group for groups in kept for group in groups], recipe.batch, number)
        losses = fit(net, loss_at, recipe.steps, recipe.lr * (1 - 0.9 * number / recipe.rounds), 0.05, report=False)
        log.append(float(np.mean(losses[-50:])))
    net.save(path := out / "scan.safetensors")
    return path
