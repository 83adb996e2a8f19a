import numpy as np
import torch
from torch import nn
from torch.nn import functional as F


def cut(pixels, rows, columns):
    return np.array([[cell.T.ravel() for cell in np.hsplit(band, columns)] for band in np.vsplit(pixels, rows)])


def targets(log=lambda d: np.log(d).mean(-1), near=lambda d, s: np.where(s, d, 9).min(-1) < 1):
    def answer(depth, is_obstacle, rows, columns):
        d, s = cut(depth, rows, columns), cut(is_obstacle, rows, columns)
        return np.array([log(d), near(d, s), 1 - np.where(s, d, 3).min(-1).clip(0, 3) / 3])

    return answer


def floor(down, height_m, pitch_rad):
    slope = np.sin(np.arctan(down) + pitch_rad) * np.hypot(1, down)
    return np.where(slope > 0, np.minimum(height_m / slope, 10), 10)


def block(residual=1, dims=(-2, -1)):
    class Block(nn.Module):
        def __init__(self, width):
            super().__init__()
            self.local = nn.Conv2d(width, width, 3, padding=1)
            self.whole = nn.Conv2d(width, width, 1)
            self.out = nn.Conv2d(width, width, 1)

        def forward(self, x):
            return residual * x + self.out(nn.GELU()(self.whole(x).mean(dims, keepdim=True) + self.local(x)))

    return Block


def loss(centre=lambda e: e.mean(1, keepdim=True), logit=lambda z: z):
    def answer(outputs, targets):
        e, z = (outputs - targets)[:, 0].flatten(1), logit(outputs[:, 1:])
        return (
            2 * (torch.where(e > 0, 2 * e, -e) + (e - centre(e)).abs()).mean()
            + 2 * (F.softplus(z) - z * targets[:, 1:]).mean()
        )

    return answer


CORRECT = {
    "split_into_cells": cut,
    "cell_targets": targets(),
    "floor_depth": floor,
    "Context": block(),
    "collision_loss": loss(),
    "recall_and_precision": lambda p, t: (p[t].mean() if t.any() else 0, t[p].mean() if p.any() else 0),
}
WRONG = {
    "split_into_cells": [
        (lambda p, r, c: p.reshape(r, len(p) // r, c, -1).reshape(r, c, -1), "transpose"),
        (lambda p, r, c: p.reshape(len(p) // r, r, -1, c).transpose(1, 3, 0, 2).reshape(r, c, -1), "all over"),
    ],
    "cell_targets": [
        (targets(log=lambda d: np.log(d.mean(-1))), "log first"),
        (targets(near=lambda d, s: d.min(-1) < 1), "floor"),
    ],
    "floor_depth": [
        (lambda y, h, p: floor(y, h, -p), "sign"),
        (lambda y, h, p: np.minimum(h / (y * np.cos(p) + np.sin(p)), 10), "Rays that rise"),
    ],
    "Context": [(block(residual=0), "added back"), (block(dims=(0, 2, 3)), "batch")],
    "collision_loss": [(loss(centre=torch.mean), "own mean"), (loss(logit=torch.sigmoid), "sigmoid")],
    "recall_and_precision": [
        (lambda p, t: (t[p].mean(), p[t].mean()), "swapped"),
        (lambda p, t: ((p & t).sum() / t.sum(), (p & t).sum() / p.sum()), "no alarms"),
    ],
}
