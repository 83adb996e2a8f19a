"""Training the arm's networks. `paper` learns end to end. `lab` first learns to see, and then to move."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from labkit.arm.batches import Batches, Labels
from labkit.arm.curriculum import Curriculum
from labkit.arm.feeding import Feed, spoil
from labkit.arm.heatmaps import heatmap_targets, near_peak, soft_argmax
from labkit.arm.layout import WORKCELL
from labkit.arm.network import WINDOW, ArmNet, Settings, build, keypoint_features
from labkit.core.budget import by_budget
from labkit.core.device import best_device, device_of, fast_arithmetic
from labkit.core.parallel import seeded
from labkit.core.soap import Soap
from labkit.core.training import Report, fit
from labkit.world.randomization import Randomization

CLIPS_A_STEP = 16  # drawn for each step of training end to end
FRAMES_A_STEP = 16  # drawn for the encoder, unless a recipe asks for more
OFFSET_WEIGHT = 10  # of `offset_loss`, beside the four terms of the paper's
NETWORK_PARTS = ("lstm", "auxiliary", "joints")  # what can be switched off, beside the table's groups and rows


@dataclass(frozen=True)
class Recipe:
    """How long to train, and how large a network."""

    frames: int  # drawn for the encoder, or for training end to end
    frames_a_step: int  # newly drawn for the encoder
    uses: int  # how often the encoder trains on a frame, on average
    error_frames: int  # drawn to measure the encoder's errors
    controller_steps: int
    tracks_a_step: int
    width: int
    hidden: int


def recipe_for(budget: str, kind: str = "lab", frames: int | None = None) -> Recipe:
    """A budget's recipe for `lab` or `paper`, perhaps with another number of frames."""
    recipe = by_budget(
        budget,
        Recipe(160, FRAMES_A_STEP, 1, 32, controller_steps=20, tracks_a_step=64, width=8, hidden=32),
        Recipe(16_000, FRAMES_A_STEP, 1, 1024, controller_steps=4000, tracks_a_step=128, width=24, hidden=96),
        Recipe(96_000, 32, 2, 3072, controller_steps=6000, tracks_a_step=384, width=32, hidden=160),
    )
    if kind == "paper":
        recipe = replace(recipe, frames=by_budget(budget, 128, 64_000, 1_000_000), hidden=256)
    return (
        replace(recipe, frames=frames, error_frames=min(recipe.error_frames, max(32, frames // 8)))
        if frames
        else recipe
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
    """`control_loss` as we use it: with absolute errors, and without the positions for a network that lacks them."""
    positions = labels.positions if network.settings.auxiliary else outputs[..., 9:].detach()  # then no error
    return control_loss(outputs, labels.velocities, labels.gripper, positions, power=1)


def offset_loss(outputs: Tensor, positions: Tensor) -> Tensor:
    """The error in the way from the tip to the cube, where that is under 15 cm: a grasp depends on nothing else."""
    wanted = positions[..., :3] - positions[..., 3:]
    near = wanted.norm(dim=-1, keepdim=True) < 1
    return (near * (outputs[..., 9:12] - outputs[..., 12:] - wanted)).abs().mean()


def train_end_to_end(
    network: ArmNet,
    batches: Batches,
    frames: int,
    checkpoints: Path | None = None,
    report: Report | None = None,
) -> list[float]:
    """As in the paper: images in, commands out, and the loss at the very end."""
    steps, device = max(1, frames // (CLIPS_A_STEP * WINDOW)), device_of(network)
    course = Curriculum(batches.demonstrations, batches.seed, batches.table, steps)
    feed = Feed(partial(course.flat_clips, count=CLIPS_A_STEP, size_px=network.settings.image_px), steps, 1, device)

    def loss_at(step: int) -> Tensor:
        images, joints_rad, *labels = feed(step)
        with fast_arithmetic(device.type):
            outputs = network(spoil(images, batches.table, seeded("lens", step)), joints_rad)
        wanted, weight = Labels(*labels), OFFSET_WEIGHT * course.focus(step) * network.settings.auxiliary
        return labelled_loss(network, outputs.float(), wanted) + weight * offset_loss(outputs.float(), wanted.positions)

    return fit(network, loss_at, steps, 3e-3, 0.02, checkpoints, report, method=Soap)


def train_encoder(
    network: ArmNet, batches: Batches, recipe: Recipe, checkpoints: Path | None = None, report: Report | None = None
) -> list[float]:
    """Learn to see: for each keypoint, a classification over the heatmap's cells."""
    steps, device = recipe.frames // recipe.frames_a_step, device_of(network)
    feed = Feed(partial(batches.frames, count=recipe.frames_a_step), steps, recipe.uses, device)

    def loss_at(step: int) -> Tensor:
        images, points = feed(step)
        images = spoil(images, batches.table, seeded("lens", step))
        with fast_arithmetic(device.type):
            logits = network.encoder(images)
        targets = heatmap_targets(points, logits.shape[-1])
        return F.cross_entropy(logits.float().flatten(0, 1).flatten(1), targets.flatten(0, 1).flatten(1))

    return fit(network.encoder, loss_at, steps, 1e-2, checkpoints=checkpoints, report=report)


def keypoint_errors(network: ArmNet, batches: Batches, frames: int, textures: str = "train") -> Tensor:
    """(frames, 4, 2): where the encoder puts each keypoint, less where it is, on frames that it has not seen."""
    errors = []
    for step in range(frames // FRAMES_A_STEP):
        images, points = batches.frames(-1 - step, FRAMES_A_STEP, textures)
        with torch.no_grad():
            logits = network.encoder(spoil(images.to(device_of(network)), batches.table, seeded("lens", -1 - step)))
        errors.append(soft_argmax(near_peak(logits)).cpu() - points)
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
        features, joints_rad, *wanted = (
            x.to(device_of(network)) for x in (keypoint_features(points), joints_rad, *labels)
        )
        with fast_arithmetic(features.device.type):
            outputs = network.controller(features, joints_rad)
        return labelled_loss(network, outputs.float(), Labels(*wanted))

    return fit(network.controller, loss_at, recipe.controller_steps, 8e-3, checkpoints=checkpoints, report=report)


def train(
    settings: Settings, batches: Batches, recipe: Recipe, checkpoints: Path | None = None, report: Report | None = None
) -> tuple[ArmNet, int]:
    """A trained network, and the number of frames that were drawn for it. Lesson 08 takes the same steps.

    It trains on a GPU if there is one, and comes back on the CPU.
    """
    torch.manual_seed(batches.seed)
    network = build(settings).to(best_device())
    if settings.kind == "paper" or not settings.auxiliary:
        steps = len(train_end_to_end(network, batches, recipe.frames, checkpoints, report))
        return network.cpu().eval(), steps * CLIPS_A_STEP * WINDOW
    steps = len(train_encoder(network, batches, recipe, checkpoints, report))
    errors = keypoint_errors(network, batches, recipe.error_frames)
    train_controller(network, batches, errors, recipe, checkpoints, report)
    return network.cpu().eval(), steps * recipe.frames_a_step + len(errors)


def switched_off(names: Sequence[str], recipe: Recipe, kind: str = "lab") -> tuple[Settings, Randomization]:
    """The network and the table of an ablation: `names` are among NETWORK_PARTS and the table's groups and rows."""
    lstm, auxiliary, joints = (part not in names for part in NETWORK_PARTS)
    table = WORKCELL.without(*(name for name in names if name not in NETWORK_PARTS))
    return Settings(kind, lstm, auxiliary, joints, recipe.width, recipe.hidden), table


def account(batches: Batches, budget: str, frames: int) -> dict[str, Any]:
    """What a weights file records about its training."""
    return {"budget": budget, "seed": batches.seed, "frames": frames, "demonstrations": batches.demonstrations.episodes}
