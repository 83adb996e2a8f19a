"""Training the small network that weighs a crop goal's cues, on simulated approaches."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from labkit.core.budget import by_budget
from labkit.core.images import check_box
from labkit.core.parallel import fan_out, seeded
from labkit.core.training import fit
from labkit.vision.approaches import approach
from labkit.vision.backbone import Backbone
from labkit.vision.crops import MatchNet, crop_goal, match_cues
from labkit.vision.heads import Head
from labkit.vision.labels import split_into_cells


def shown_share(ids: np.ndarray, body: int, rows: int, columns: int) -> Tensor:
    """A goal map's target. A cell that is a third goal counts in full, so that thin things are not lost."""
    return torch.from_numpy(3 * split_into_cells(ids == body, rows, columns).mean(axis=-1)).float().clamp(max=1)


def approach_examples(backbone: Backbone, number: int, split: str = "train", seed: int = 0) -> Tensor:
    """The cues of each frame of one approach, with the target as a last channel: (frames, CUES + 1, rows, columns)."""
    drive = approach(number, split, seed)
    features = backbone.encode([frame.rgb for frame in drive.frames])
    # People draw looser boxes than a simulator does.
    rng, size = seeded("box", split, seed, number), np.tile(np.subtract(drive.box[2:], drive.box[:2]), 2)
    slack = rng.uniform(-0.08, 0.2, 4) * (-1, -1, 1, 1) * size * (rng.random() < 0.4)
    goal = crop_goal(backbone, features[0], check_box(drive.box + slack, *drive.frames[0].ids.shape[::-1]))
    cues = torch.stack([match_cues(goal, each) for each in features])
    targets = torch.stack([shown_share(frame.ids, drive.item.body, *cues.shape[2:]) for frame in drive.frames])
    return torch.cat([cues, targets[:, None]], dim=1).half()


def train_crops(backbone: Backbone, budget: str, out: Path, seed: int = 0) -> Head:
    """Everything that `labkit train crops` does."""
    count, steps = by_budget(budget, (3, 10), (80, 500), (700, 3000))
    made = fan_out(lambda number: approach_examples(backbone, number, seed=seed), range(count), label="approaches")
    examples = torch.cat(made)
    torch.manual_seed(seed)
    net = MatchNet()

    def loss_at(step: int) -> Tensor:
        batch = examples[seeded("crop batch", seed, step).integers(len(examples), size=32)].float()
        return F.binary_cross_entropy_with_logits(net(batch[:, :-1]), batch[:, -1])

    fit(net, loss_at, steps, lr=4e-3, checkpoints=out / "checkpoints")
    return Head("crops", backbone.name, net)
