"""Training the arm's networks. `paper` learns end to end. `lab` first learns to see, and then to move."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from labkit.arm.batches import Batches, Labels
from labkit.arm.heatmaps import heatmap_targets, near_peak, soft_argmax
from labkit.arm.network import WINDOW, ArmNet, Settings, build, keypoint_features
from labkit.core.budget import by_budget
from labkit.core.training import Report, fit

FRAMES_A_STEP = 16  # for the heatmap encoder
CLIPS_A_STEP = 8  # for training end to end


@dataclass(frozen=True)
class Recipe:
    """How long to train, and how large a `lab` network."""

    frames: int  # drawn for the encoder; each is seen once
    error_frames: int  # drawn to measure the encoder's errors
    controller_steps: int
    tracks_a_step: int
    width: int
    hidden: int
    end_to_end_frames: int  # for `paper`, and for `lab` without auxiliary outputs


def recipe_for(budget: str) -> Recipe:
    return by_budget(
        budget,
        Recipe(160, 32, 20, 64, width=8, hidden=32, end_to_end_frames=64),
        Recipe(16_000, 1024, 4000, 128, width=24, hidden=96, end_to_end_frames=16_000),
        Recipe(96_000, 3072, 12_000, 256, width=32, hidden=192, end_to_end_frames=1_000_000),
    )


def control_loss(outputs: Tensor, velocities: Tensor, gripper: Tensor, positions: Tensor, power: int) -> Tensor:
    """The paper's loss: four terms, added with no weights. Each term is a mean over everything in it.

    outputs: (batch, time, 15): six velocities, three gripper logits, the cube's position, the tip's position.
    velocities: (batch, time, 6). gripper: (batch, time) class numbers. positions: (batch, time, 6), cube then tip.
    The gripper's term is a cross-entropy. The other three are |error| ** power.
    """
    moving, gripping, cube, tip = outputs.split([6, 3, 3, 3], dim=-1)
    errors = (moving - velocities, cube - positions[..., :3], tip - positions[..., 3:])
    gripper_loss = F.cross_entropy(gripping.flatten(0, 1), gripper.flatten())
    return gripper_loss + sum(error.abs().pow(power).mean() for error in errors)


def labelled_loss(network: ArmNet, outputs: Tensor, labels: Labels) -> Tensor:
    """`control_loss` as this network uses it: squared errors for `paper`, absolute ones for `lab`."""
    positions = labels.positions if network.settings.auxiliary else outputs[..., 9:].detach()  # then no error
    power = 2 if network.settings.kind == "paper" else 1
    return control_loss(outputs, labels.velocities, labels.gripper, positions, power)


def train_end_to_end(
    network: ArmNet, batches: Batches, frames: int, checkpoints: Path | None = None, report: Report | None = None
) -> list[float]:
    """The paper's way: images in, commands out, and one loss at the very end."""

    def loss_at(step: int) -> Tensor:
        images, joints_rad, labels = batches.clips(step, CLIPS_A_STEP, network.settings.image_px)
        return labelled_loss(network, network(images, joints_rad), labels)

    return fit(network, loss_at, frames // (CLIPS_A_STEP * WINDOW), lr=1e-3, checkpoints=checkpoints, report=report)


def train_encoder(
    network: ArmNet, batches: Batches, recipe: Recipe, checkpoints: Path | None = None, report: Report | None = None
) -> list[float]:
    """Learn to see: for each keypoint, a classification over the heatmap's cells."""

    def loss_at(step: int) -> Tensor:
        images, points = batches.frames(step, FRAMES_A_STEP)
        logits = network.encoder(images)
        targets = heatmap_targets(points, logits.shape[-1])
        return F.cross_entropy(logits.flatten(0, 1).flatten(1), targets.flatten(0, 1).flatten(1))

    return fit(network.encoder, loss_at, recipe.frames // FRAMES_A_STEP, 1e-2, checkpoints=checkpoints, report=report)


def keypoint_errors(network: ArmNet, batches: Batches, frames: int, textures: str = "train") -> Tensor:
    """(frames, 4, 2): where the encoder puts each keypoint, less where it is, on frames that it has not seen."""
    errors = []
    for step in range(frames // FRAMES_A_STEP):
        images, points = batches.frames(-1 - step, FRAMES_A_STEP, textures)
        with torch.no_grad():
            errors.append(soft_argmax(near_peak(network.encoder(images))) - points)
    return torch.cat(errors)


def train_controller(
    network: ArmNet,
    batches: Batches,
    errors: Tensor,
    recipe: Recipe,
    checkpoints: Path | None = None,
    report: Report | None = None,
) -> list[float]:
    """Learn to move, with nothing drawn: from true keypoints plus the encoder's own errors."""

    def loss_at(step: int) -> Tensor:
        points, joints_rad, labels = batches.tracks(step, recipe.tracks_a_step, errors)
        return labelled_loss(network, network.controller(keypoint_features(points), joints_rad), labels)

    return fit(network.controller, loss_at, recipe.controller_steps, 8e-3, checkpoints=checkpoints, report=report)


def train(
    settings: Settings, batches: Batches, recipe: Recipe, checkpoints: Path | None = None, report: Report | None = None
) -> tuple[ArmNet, int]:
    """A trained network, and the number of frames that were drawn for it. Lesson 08 takes the same steps."""
    torch.manual_seed(batches.seed)
    network = build(settings)
    if settings.kind == "paper" or not settings.auxiliary:
        steps = len(train_end_to_end(network, batches, recipe.end_to_end_frames, checkpoints, report))
        return network.eval(), steps * CLIPS_A_STEP * WINDOW
    steps = len(train_encoder(network, batches, recipe, checkpoints, report))
    errors = keypoint_errors(network, batches, recipe.error_frames)
    train_controller(network, batches, errors, recipe, checkpoints, report)
    return network.eval(), steps * FRAMES_A_STEP + len(errors)


def account(batches: Batches, budget: str, frames: int) -> dict[str, Any]:
    """What a weights file records about its training."""
    return {"budget": budget, "seed": batches.seed, "frames": frames, "demonstrations": batches.demonstrations.episodes}
