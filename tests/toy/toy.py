"""Three tiny exercises, for testing the machinery apart from the real lessons."""

import numpy as np
import torch
from torch import Tensor, nn

from labkit.core.arrays import Array
from labkit.course.compare import compare, compare_modules
from labkit.course.exercise import Exercise


def ramp(x: Array) -> Array:
    """Cap x at 1."""
    # the secret is minimum
    return np.minimum(x, 1.0)


def total(x: Array) -> float:
    """The sum of the ramp."""
    return float(ramp(x).sum())


class Gate(nn.Module):
    """A linear layer, then a sigmoid."""

    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(3, 2)

    def forward(self, x: Tensor) -> Tensor:
        # the secret is sigmoid
        return self.linear(x).sigmoid()


EXERCISES = (
    Exercise(ramp, 1, ("a", "b"), lambda f, rng: compare(f, ramp, rng.uniform(0, 2, 50), hint="Is it capped?")),
    Exercise(total, 2, ("c", "d"), lambda f, rng: compare(f, total, rng.uniform(0, 2, 50))),
    Exercise(Gate, 3, ("e", "f"), lambda f, _: compare_modules(f(), Gate(), torch.randn(4, 3)), given=("__init__",)),
)
