"""From drawn frames to what a network trains on: they are moved to its device, used several times, and spoilt anew."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from joblib import cpu_count
from torch import Tensor
from torch.utils.data import DataLoader

from labkit.arm.lens import through_a_lens
from labkit.core.parallel import seeded
from labkit.world.randomization import Randomization

Batch = tuple[Tensor, ...]
KEPT_STEPS = 256  # an example can be used again for this many steps


class Feed:
    """`feed(step)` is that step's batch. It depends on the step alone, so that a resumed run equals an unbroken one.

    draw: gives a step's new examples. With `uses` above 1, a batch is that many times as large, and is picked among
    the examples of the latest steps: a GPU learns from frames much faster than the cores draw them.
    """

    def __init__(self, draw: Callable[[int], Batch], steps: int, uses: int, device: torch.device) -> None:
        self.draw, self.steps, self.uses, self.device = draw, steps, uses, device
        self.kept = min(KEPT_STEPS, steps) if uses > 1 else 1
        self.workers = cpu_count() - 1 if device.type == "cuda" else 0  # while a GPU trains, they draw ahead
        self._store: dict[int, Batch] = {}  # a ring of the latest steps' examples
        self._coming: Iterator[Batch] = iter(())
        self._newest = -2

    def __call__(self, step: int) -> Batch:
        if step - self._newest not in (0, 1):
            self._newest = max(step - self.kept, -1)
            self._coming = self._drawn(range(self._newest + 1, max(self.steps, step + 1)))
        while self._newest < step:
            self._newest += 1
            new = tuple(x.to(self.device, non_blocking=x.is_pinned()) for x in next(self._coming))
            self._store[self._newest % self.kept] = new
        if self.uses == 1:
            return self._store[0]
        count = len(self._store[0][0])
        choice = seeded("arm feed", step).integers(min(step + 1, self.kept) * count, size=self.uses * count)
        examples = [[x[pick % count] for x in self._store[pick // count]] for pick in choice.tolist()]
        return tuple(torch.stack(column) for column in zip(*examples, strict=True))

    def __getitem__(self, step: int) -> Batch:
        return self.draw(step)

    def _drawn(self, steps: range) -> Iterator[Batch]:
        if self.workers < 2:
            return map(self.draw, steps)
        source: Any = Feed(self.draw, self.steps, self.uses, self.device)  # one with nothing on the GPU
        pin = self.device.type == "cuda"
        return iter(
            DataLoader(
                source, None, sampler=steps, num_workers=self.workers, pin_memory=pin, worker_init_fn=_use_one_core
            )
        )


def spoil(images: Tensor, table: Randomization, rng: np.random.Generator) -> Tensor:
    """Put each frame through a bad camera of its own: uint8 (..., height, width, 3) in and out."""
    frames = [through_a_lens(frame, table, rng) for frame in images.flatten(0, -4).cpu().contiguous().numpy()]
    return torch.from_numpy(np.array(frames)).view(images.shape).to(images.device)


def _use_one_core(worker: int) -> None:
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # which `fan_out` obeys
