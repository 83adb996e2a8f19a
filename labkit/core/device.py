"""Where networks train: on a GPU if there is one, and else on the CPU."""

import os

import torch
from torch import nn

from labkit.core.errors import LabError

VARIABLE = "LABKIT_DEVICE"


def best_device() -> torch.device:
    """CUDA, else Apple's MPS, else the CPU. The environment variable `LABKIT_DEVICE` overrides the choice."""
    found = ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    name = os.environ.get(VARIABLE) or found[0]
    if name not in found:
        raise LabError(f"{VARIABLE} is {name!r}, but this machine has only {', '.join(found)}.")
    return torch.device(name)


def device_of(model: nn.Module) -> torch.device:
    """Where a network's inputs must be."""
    return next(model.parameters()).device


def fast_dtype(kind: str = "cpu") -> torch.dtype:
    """bfloat16 where this kind of device multiplies it natively, and so several times faster; elsewhere float32."""
    native = {"cuda": torch.cuda.is_bf16_supported, "cpu": torch.cpu._is_avx512_bf16_supported}
    return torch.bfloat16 if kind in native and native[kind]() else torch.float32


def fast_arithmetic(kind: str = "cpu") -> torch.autocast:
    """A context in which a network's layers run in `fast_dtype`."""
    return torch.autocast("cuda" if kind == "cuda" else "cpu", torch.bfloat16, fast_dtype(kind) == torch.bfloat16)
