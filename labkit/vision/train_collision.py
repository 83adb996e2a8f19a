"""Training the Collision Net: render views, pass them through the backbone once, then fit the head."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from labkit.core.budget import by_budget
from labkit.core.device import fast_arithmetic
from labkit.core.parallel import fan_out, seeded
from labkit.core.training import fit
from labkit.core.weights import load_weights, save_weights
from labkit.vision.backbone import Backbone
from labkit.vision.collision import HORIZON_M, CollisionNet, camera_hints, collision_loss
from labkit.vision.heads import Head
from labkit.vision.labels import cell_targets
from labkit.vision.views import PLAIN, Shot, room_shots
from labkit.world.camera import Camera
from labkit.world.lens import PHOTOS
from labkit.world.randomization import Randomization
from labkit.world.rooms import FLOOR

BATCH = 32
ROOMS_AT_ONCE = 25
QUANTUM = 0.45  # features are kept as one byte each, which loses less than the dropout does
Labeller = Callable[[np.ndarray, np.ndarray, int, int], np.ndarray]


@dataclass(frozen=True, eq=False)
class Example:
    cells: Tensor  # (channels, rows, columns) int8, in units of QUANTUM
    targets: Tensor  # (3, 2 rows, 2 columns)
    camera: Camera

    @torch.no_grad()
    def predicted_by(self, net: CollisionNet) -> Tensor:
        """The network's outputs for this example, in the layout of `targets`."""
        return net(QUANTUM * self.cells[None], camera_hints(self.camera, *self.targets.shape[1:])[None])[0]


def quantised(cells: Tensor) -> Tensor:
    """Features as one byte each, in units of QUANTUM."""
    return (cells / QUANTUM).round().clamp(-127, 127).to(torch.int8)


def stored_cells(backbone: Backbone, shots: Sequence[Shot], store: Path | None) -> Tensor:
    """The shots' features, kept in `store` under a hash of their pixels so that no run computes them twice."""
    images = [shot.frame.rgb for shot in shots]
    path = store and store / f"{backbone.name}-{hashlib.sha256(np.stack(images)).hexdigest()[:16]}.safetensors"
    if path and path.exists():
        return load_weights(path, "features")[0]["cells"]
    cells = torch.stack([each.cells for each in backbone.encode(images)])
    cells = quantised(cells)
    if path:
        save_weights(path, {"cells": cells}, "features", {})
    return cells


def make_examples(
    backbone: Backbone,
    rooms: int,
    split: str = "train",
    seed: int = 0,
    table: Randomization = PHOTOS,
    store: Path | None = None,
    labeller: Labeller = cell_targets,
) -> list[Example]:
    """Eight examples from each of `rooms` rooms."""

    def example(shot: Shot, cells: Tensor) -> Example:
        depth, is_obstacle = shot.frame.depth.clip(0.05, HORIZON_M), shot.frame.ids > FLOOR
        targets = labeller(depth, is_obstacle, 2 * cells.shape[1], 2 * cells.shape[2])
        return Example(cells, torch.tensor(targets, dtype=torch.float32), shot.camera)

    # One step at a time for a group of rooms. Taking the steps room by room fragments memory to several times its size.
    examples: list[Example] = []
    for first in tqdm(range(0, rooms, ROOMS_AT_ONCE), "rendering views", leave=False, delay=2):
        numbers = range(first, min(first + ROOMS_AT_ONCE, rooms))
        shots = fan_out(lambda number: room_shots(number, split, seed, table), numbers)
        cells = fan_out(lambda of_room: stored_cells(backbone, of_room, store), shots)
        examples += map(example, chain(*shots), chain(*cells))
    return examples


def batches(examples: Sequence[Example], seed: int = 0) -> Callable[[int], tuple[Tensor, Tensor, Tensor]]:
    """A function from a step's number to its batch of (cells, hints, targets), all from images of one shape."""
    by_shape: dict[torch.Size, list[Example]] = {}
    for example in examples:
        by_shape.setdefault(example.cells.shape, []).append(example)

    def batch_at(step: int) -> tuple[Tensor, Tensor, Tensor]:
        rng = seeded("collision batch", seed, step)
        alike = by_shape[examples[int(rng.integers(len(examples)))].cells.shape]
        chosen = [alike[index] for index in rng.integers(len(alike), size=BATCH)]
        hints = [camera_hints(_as_told(each.camera, rng), *each.targets.shape[1:]) for each in chosen]
        cells = torch.stack([each.cells for each in chosen]).contiguous(memory_format=torch.channels_last) * QUANTUM
        return cells, torch.stack(hints), torch.stack([each.targets for each in chosen])

    return batch_at


def _as_told(camera: Camera, rng: np.random.Generator) -> Camera | None:
    """The camera as a user would describe it: a little wrongly, or not at all."""
    # An unknown camera is most likely an ordinary one: about 60 degrees wide, and not on a robot.
    if rng.random() < (0.3 if camera.height_m < 0.45 else 0.7) * np.exp(-(((camera.hfov_deg - 58) / 18) ** 2)):
        return None
    hfov, height, pitch = rng.normal(0, (0.02, 0.03, 1.0)) * rng.random()
    return Camera(camera.hfov_deg * (1 + hfov), camera.height_m * (1 + height), camera.pitch_deg + pitch)


def train_collision(backbone: Backbone, budget: str, out: Path, seed: int = 0, plain: bool = False) -> Head:
    """Everything that `labkit train collision` does. Features and checkpoints under `out` make it resumable."""
    rooms, steps = by_budget(budget, (5, 10), (200, 600), (2500, 7000))
    batch_at = batches(
        make_examples(backbone, rooms, "train", seed, PLAIN if plain else PHOTOS, out / "features"), seed
    )
    torch.manual_seed(seed)
    net = CollisionNet(backbone.channels)

    def loss_at(step: int) -> Tensor:
        cells, hints, targets = batch_at(step)
        with fast_arithmetic():
            outputs = net(cells, hints)
        return collision_loss(outputs, targets)

    fit(net, loss_at, steps, lr=2e-3, weight_decay=0.1, checkpoints=out / "checkpoints")
    return Head("collision", backbone.name, net)
