"""Where things are in the picture: keypoints, the heatmaps that encode them, and the encoder that draws those.

A keypoint is (u, v) as fractions of the image: (0, 0) is the top left corner and (1, 1) the bottom right.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from labkit.arm.kinematics import fingertips, link_poses
from labkit.arm.workcell import State
from labkit.core.arrays import Array

KEYPOINTS = ("cube", "basket", "left finger", "right finger")
BASKET_MARK_M = (0.0, 0.0, 0.09)  # the middle of the rim


def landmarks(states: State) -> Array:
    """World positions (..., 4, 3) of the keypoints, for one state or a batch."""
    fingers_m = fingertips(link_poses(states.joints_rad, states.finger_rad, states.arm_height_m))
    return np.concatenate([np.stack([states.cube_m, states.basket_m + BASKET_MARK_M], axis=-2), fingers_m], axis=-2)


def heatmap_targets(points: Tensor, cells: int) -> Tensor:
    """Share each point among the four nearest cells, so that the heatmap's centre of mass is the point.

    points: (batch, keypoints, 2), (u, v) from 0 to 1. Column j has its centre at u = (j + 0.5) / cells, and row i
        at v = (i + 0.5) / cells. Every point lies within the outermost centres.
    Returns (batch, keypoints, cells, cells), rows first; each heatmap sums to 1.
    """
    centres = torch.arange(cells, device=points.device) + 0.5
    shares = (1 - (cells * points[..., None] - centres).abs()).clamp(min=0)  # (batch, keypoints, 2, cells)
    return shares[..., 1, :, None] * shares[..., 0, None, :]


def soft_argmax(logits: Tensor) -> Tensor:
    """The centre of mass of each heatmap, where the masses are a softmax over all of its cells.

    logits: (batch, keypoints, rows, columns); may hold -inf. Column j has its centre at u = (j + 0.5) / columns,
        and row i at v = (i + 0.5) / rows.
    Returns (batch, keypoints, 2): u, then v.
    """
    rows, columns = logits.shape[-2:]
    mass = logits.flatten(-2).softmax(-1).unflatten(-1, (rows, columns))
    u = mass.sum(-2) @ ((torch.arange(columns, device=logits.device) + 0.5) / columns)
    v = mass.sum(-1) @ ((torch.arange(rows, device=logits.device) + 0.5) / rows)
    return torch.stack([u, v], dim=-1)


def near_peak(logits: Tensor) -> Tensor:
    """Hide all but the 3x3 cells at each heatmap's peak, or a look-alike far away would drag the average off."""
    peak = (logits == logits.amax(dim=(-2, -1), keepdim=True)).float()
    return logits.masked_fill(F.max_pool2d(peak, 3, stride=1, padding=1) == 0, -torch.inf)


def as_input(images: Tensor) -> Tensor:
    """uint8 (batch, height, width, 3) to float (batch, 3, height, width), from -2 to 2."""
    return (images.permute(0, 3, 1, 2) / 63.75).sub_(2)  # still channels-last in memory, which CPUs prefer


def block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel - 1) // 2, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class HeatmapEncoder(nn.Module):
    """A 128 px image to one 32x32 map of logits for each keypoint. A coarse branch adds context to a fine one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(block(3, 16, 4, stride=2), block(16, width, 4, stride=2))
        self.coarse = nn.Sequential(
            block(width, 2 * width, 2, stride=2),
            block(2 * width, 2 * width),
            block(2 * width, 2 * width, dilation=2),
            nn.Conv2d(2 * width, width, 1),
            nn.Upsample(scale_factor=2),
        )
        self.head = nn.Sequential(block(width, width), nn.Conv2d(width, len(KEYPOINTS), 3, padding=1))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        fine = self.fine(as_input(images))
        return self.head(fine + self.coarse(fine))
