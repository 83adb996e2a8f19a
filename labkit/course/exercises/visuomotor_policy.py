"""The checks of lesson 08."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from labkit.arm.heatmaps import heatmap_targets, near_peak, soft_argmax
from labkit.arm.network import lstm_step, paper_encoder
from labkit.arm.training import control_loss
from labkit.course.compare import compare, compare_modules
from labkit.course.exercise import Exercise, expect


def normal(rng: np.random.Generator, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32)).requires_grad_()


def points_inside(rng: np.random.Generator, batch: int, cells: int) -> Tensor:
    return torch.from_numpy(rng.uniform(0.5, cells - 0.5, (batch, 4, 2)) / cells).float()


def judge_paper_encoder(candidate: Any, rng: np.random.Generator) -> None:
    channels = tuple(int(count) for count in rng.integers(4, 9, 8))
    theirs = candidate(channels)
    expect(isinstance(theirs, nn.Module), f"You returned a {type(theirs).__name__}. Wrap it: `nn.Sequential(*layers)`.")
    layers = [layer for layer in theirs.modules() if isinstance(layer, nn.Conv2d)]
    expect(len(layers) == 8, f"You have {len(layers)} convolutions, expected one for each of the 8 channel counts.")
    for number, (layer, inputs) in enumerate(zip(layers, (3, *channels), strict=False), start=1):
        expect(layer.in_channels == inputs, f"Layer {number} takes {layer.in_channels} channels, but is fed {inputs}.")
        expect(layer.stride == (2, 2), f"Layer {number} has stride {layer.stride}. Does every layer halve the image?")
    expect(layers[-1].kernel_size == (2, 2), "Only 2x2 cells reach the last layer. Is its kernel 2x2?")
    expect(all(layer.padding == (1, 1) for layer in layers[:-1]), "Does every 3x3 layer have padding 1?")

    reference = paper_encoder(channels)
    with torch.no_grad():
        for weight in reference.parameters():  # large enough that the image, and every ReLU, shows in the result
            weight.copy_(0.2 * normal(rng, *weight.shape))
    hint = "Is there a ReLU after every convolution, no padding in the last, and an `nn.Flatten()` at the end?"
    compare_modules(theirs, reference, normal(rng, 4, 3, 256, 256).detach(), hint=hint)


def judge_control_loss(candidate: Any, rng: np.random.Generator) -> None:
    def one_position_term(
        outputs: Tensor, velocities: Tensor, gripper: Tensor, positions: Tensor, power: int
    ) -> Tensor:
        both = (outputs[..., 9:] - positions).abs().pow(power).mean()
        return control_loss(outputs, velocities, gripper, positions, power) - both

    def softmax_first(outputs: Tensor, *labels: Any) -> Tensor:
        moving, gripping, positions = outputs.split([6, 3, 6], dim=-1)
        return control_loss(torch.cat([moving, gripping.softmax(-1), positions], dim=-1), *labels)

    mistakes = {
        "The cube and the tip are two terms, each with its own mean. Did you average them together?": one_position_term,
        "`F.cross_entropy` takes logits. Did you apply a softmax first?": softmax_first,
        "Do you use `power`, or always square?": lambda o, v, g, p, power: control_loss(o, v, g, p, 2),
    }
    batch = normal(rng, 5, 4, 15), normal(rng, 5, 4, 6), torch.from_numpy(rng.integers(3, size=(5, 4)))
    for power, hint in ((2, "Is each of the four terms a mean?"), (1, "Do you take the error's absolute value?")):
        compare(candidate, control_loss, *batch, normal(rng, 5, 4, 6), power, mistakes=mistakes, hint=hint)


def judge_heatmap_targets(candidate: Any, rng: np.random.Generator) -> None:
    def one_hot(points: Tensor, cells: int) -> Tensor:
        return heatmap_targets(((points * cells).floor() + 0.5) / cells, cells)

    mistakes = {
        "Rows go with v and columns with u. Are yours swapped?": lambda p, cells: heatmap_targets(p.flip(-1), cells),
        "Are the cells' centres at j + 0.5?": lambda p, cells: heatmap_targets(p + 0.5 / cells, cells),
        "All the mass is in one cell, which loses the point's place inside it. Can you share it?": one_hot,
    }
    for cells in (8, 32):
        hint = "Is a cell's share along one axis 1 minus its distance in cells, and never below 0?"
        compare(candidate, heatmap_targets, points_inside(rng, 3, cells), cells, mistakes=mistakes, hint=hint)


def judge_soft_argmax(candidate: Any, rng: np.random.Generator) -> None:
    def size(logits: Tensor) -> Tensor:
        return torch.tensor([logits.shape[-1], logits.shape[-2]])

    mistakes = {
        "Is u, which runs along the columns, first?": lambda logits: soft_argmax(logits).flip(-1),
        "Are the cells' centres at j + 0.5?": lambda logits: soft_argmax(logits) - 0.5 / size(logits),
        "Those are cells. Did you divide by their number?": lambda logits: soft_argmax(logits) * size(logits),
    }
    hint = "Is it one softmax over all of a heatmap's cells, not one for each row?"
    compare(candidate, soft_argmax, 3 * normal(rng, 2, 4, 8, 8), mistakes=mistakes, hint=hint)
    compare(candidate, soft_argmax, 3 * normal(rng, 2, 3, 5, 9), hint="This heatmap is not square: check both sizes.")
    peaked = near_peak(50 * normal(rng, 2, 4, 8, 8)) + 100
    compare(candidate, soft_argmax, peaked, hint="`exp` overflows on large logits, and `softmax` does not.")


def judge_lstm_step(candidate: Any, rng: np.random.Generator) -> None:
    def reordered(gates: Tensor, *order: int) -> Tensor:
        return torch.cat([gates.chunk(4, dim=-1)[part] for part in order], dim=-1)

    def output_from(gates: Tensor, shown: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        return F.sigmoid(gates.chunk(4, dim=-1)[3]) * shown, lstm_step(gates, cell)[1]

    mistakes = {
        "Is the output returned first, and then the cell?": lambda gates, cell: lstm_step(gates, cell)[::-1],
        "Is the order input gate, then forget gate?": lambda g, cell: lstm_step(reordered(g, 1, 0, 2, 3), cell),
        "Is the candidate the third part?": lambda g, cell: lstm_step(reordered(g, 0, 1, 3, 2), cell),
        "Does the output use the new cell, not the old?": lambda g, cell: output_from(g, cell.tanh(), cell),
        "Does the cell pass through tanh on its way out?": lambda g, cell: output_from(g, lstm_step(g, cell)[1], cell),
    }
    hint = "Do the three gates pass through a sigmoid, and the candidate through tanh?"
    compare(candidate, lstm_step, normal(rng, 3, 20), normal(rng, 3, 5), mistakes=mistakes, hint=hint)


EXERCISES = (
    Exercise(
        paper_encoder,
        minutes=8,
        hints=(
            "Collect layers in a list. The first takes 3 channels; each later one takes what the last gave.",
            "Append `nn.Conv2d(inputs, outputs, kernel, stride=2, padding=padding)` and `nn.ReLU()` for each count, "
            "then return `nn.Sequential(*layers, nn.Flatten())`.",
        ),
        judge=judge_paper_encoder,
    ),
    Exercise(
        lstm_step,
        minutes=8,
        hints=(
            "`gates.chunk(4, dim=-1)` gives the four parts. Work out the new cell first.",
            "`cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()`, and the output is `o.sigmoid() * cell.tanh()`.",
        ),
        judge=judge_lstm_step,
        workload=lambda candidate, rng: candidate(normal(rng, 128, 384), normal(rng, 128, 96)),
    ),
    Exercise(
        control_loss,
        minutes=10,
        hints=(
            "`outputs.split([6, 3, 3, 3], dim=-1)` gives the four parts. A term is `error.abs().pow(power).mean()`.",
            "`F.cross_entropy` wants (examples, 3) logits and (examples,) classes: use `.flatten(0, 1)`.",
        ),
        judge=judge_control_loss,
    ),
    Exercise(
        heatmap_targets,
        minutes=12,
        hints=(
            "One axis at a time: `cells * points[..., 0, None] - (torch.arange(cells) + 0.5)` is the distance to every "
            "column's centre. Turn it into a share with `abs` and `clamp(min=0)`.",
            "With the shares `across` and `down`, return `down[..., :, None] * across[..., None, :]`.",
        ),
        judge=judge_heatmap_targets,
        workload=lambda candidate, rng: candidate(points_inside(rng, 16, 32), 32),
    ),
    Exercise(
        soft_argmax,
        minutes=10,
        hints=(
            "Flatten the last two axes, take the softmax, and reshape back to (batch, keypoints, rows, columns).",
            "Summing over rows leaves each column's mass. Weight it by `(torch.arange(columns) + 0.5) / columns` and "
            "sum for u; likewise for v. Then `torch.stack([u, v], dim=-1)`.",
        ),
        judge=judge_soft_argmax,
        workload=lambda candidate, rng: candidate(normal(rng, 16, 4, 32, 32)),
    ),
)
