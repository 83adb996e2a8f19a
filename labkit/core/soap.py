"""SOAP (Vyas and others, 2024): Adam, run along the principal axes of each layer's gradients.

Adam scales every weight's step by itself, and so crawls where a layer's inputs or outputs move together. Turning the
gradient first undoes that. A step costs more, and far fewer examples are needed.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from labkit.core.device import fast_arithmetic

MOMENTUM, MEMORY = 0.9, 0.98  # how much of their past the averages keep: of gradients, and of their squares
REFRESH_STEPS = 20  # finding the axes is slow, and they change slowly
MOST_AXES = 900  # a longer side of a matrix is not turned


class Soap(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float = 0.01) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    with fast_arithmetic(weight.device.type):
                        change = _direction(weight.grad.reshape(len(weight), -1), self.state[weight])
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(change.reshape(weight.shape), alpha=group["lr"])


def _direction(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
    """Which way a matrix of weights should not go, in steps of about 1."""
    if not state:
        state.update(step=torch.tensor(0.0), mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
    step = int(state["step"].add_(1))
    for side, lines in (("rows", gradient), ("columns", gradient.T)):
        if min(gradient.shape) > 1 and len(lines) <= MOST_AXES:  # a bias gets plain Adam
            if step == 1:
                state[f"spread of {side}"] = lines.new_zeros(len(lines), len(lines))
            spread = state[f"spread of {side}"].lerp_((lines @ lines.T).float(), 1 - MEMORY)
            if step in (1, 3, 8) or step % REFRESH_STEPS == 0:
                state[side] = _principal_axes(spread)

    def turned(matrix: Tensor, back: bool = False) -> Tensor:
        if "rows" in state:
            matrix = (state["rows"] if back else state["rows"].T) @ matrix
        if "columns" in state:
            matrix = matrix @ (state["columns"].T if back else state["columns"])
        return matrix.float()

    mean = state["mean"].lerp_(gradient, 1 - MOMENTUM) / (1 - MOMENTUM**step)
    square = state["square"].lerp_(turned(gradient).square(), 1 - MEMORY) / (1 - MEMORY**step)
    return turned(turned(mean) / (square.sqrt() + 1e-9), back=True)


def _principal_axes(spread: Tensor) -> Tensor:
    """As columns. They are found on the CPU, because not every GPU can."""
    scaled = (spread / (spread.trace() + 1e-30)).cpu() + 1e-6 * torch.eye(len(spread))
    return torch.linalg.eigh(scaled).eigenvectors.to(spread.device).contiguous()
