"""Optical flow that survives a 45 degree turn: first search for the turn, then match patches around that guess.

A turn like that moves the image by over half its width, far beyond the reach of methods that follow gradients.
"""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from labkit.core.errors import LabError
from labkit.vision.dino import PATCH_PX

CELL_PX = PATCH_PX // 2
TURNS_DEG = np.arange(-52, 53, 2.0)
ZOOMS = (1.0, 1.12, 1.3)  # how much a step forward enlarges the view
HFOV_DEG = 68  # assumed; the patch matching makes up for another camera's
MISMATCH = 0.5  # a difference in log colour beyond which two pixels are simply different
LEVELS = ((7, 2), (3, 1))  # coarse to fine: the size of a pixel, and how many of them a patch may move
STIFFNESS = 0.002  # the cost of moving by one, which holds blank patches to the guess


def cell_flow(previous: np.ndarray, current: np.ndarray) -> np.ndarray:
    """How far what each map cell shows has moved since the previous frame: (2, rows, columns), x then y.

    previous, current: uint8 images at the backbone's size.
    The values are fractions of the image's width and height, and 0 where the previous frame did not show the cell.
    """
    if previous.shape != current.shape:
        raise LabError("Flow needs two frames of the same shape.")
    pair = torch.from_numpy(np.log(np.stack([previous, current]) + np.float32(20))).permute(0, 3, 1, 2)
    rows, columns = current.shape[0] // CELL_PX, current.shape[1] // CELL_PX
    flow = best_turn(F.avg_pool2d(pair, CELL_PX))
    for pixel_size, reach in LEVELS:
        flow = refined(F.avg_pool2d(pair, pixel_size), flow, reach)
    flow = F.interpolate(flow[None], (rows, columns), mode="area")[0]
    seen = (centres(rows, columns) - flow).abs().amax(dim=0) < 0.5
    return (flow * seen).numpy()


@cache
def centres(rows: int, columns: int) -> Tensor:
    """(2, rows, columns): each pixel's x and y, from -0.5 to 0.5."""
    y, x = torch.meshgrid((torch.arange(rows) + 0.5) / rows, (torch.arange(columns) + 0.5) / columns, indexing="ij")
    return torch.stack([x, y]) - 0.5


@cache
def turn_flows(rows: int, columns: int) -> Tensor:
    """(guesses, 2, rows, columns): the flow that each turn and step would cause."""
    focal = 0.5 / math.tan(math.radians(HFOV_DEG) / 2)
    flows = []
    for zoom in ZOOMS:
        x, y = centres(rows, columns) / zoom
        for turn_rad in np.radians(TURNS_DEG):
            ahead = (math.cos(turn_rad) - math.sin(turn_rad) * x / focal).clamp(min=0.05)
            before = torch.stack([x * math.cos(turn_rad) + focal * math.sin(turn_rad), y]) / ahead
            flows.append(centres(rows, columns) - before)
    return torch.stack(flows)


def mismatch(pair: Tensor, flows: Tensor) -> tuple[Tensor, Tensor]:
    """For each of several flows: how badly each pixel differs from where it came from, and whether that was in view."""
    before = centres(*pair.shape[2:]) - flows
    grid = 2 * before.permute(0, 2, 3, 1).flatten(0, 1)[None]
    warped = F.grid_sample(pair[:1], grid, padding_mode="border", align_corners=False)[0].unflatten(1, (len(flows), -1))
    return (warped - pair[1][:, None]).abs().mean(dim=0).clamp(max=MISMATCH), before.abs().amax(dim=1) < 0.5


def best_turn(pair: Tensor) -> Tensor:
    """The guess under which the most pixels match better than they do by chance."""
    flows = turn_flows(*pair.shape[2:])
    cost, seen = mismatch(pair, flows)
    chance = (cost * seen).sum(dim=0) / seen.sum(dim=0).clamp(min=1)
    evidence = ((0.8 * chance - cost) * seen).sum(dim=(1, 2))
    return flows[(evidence - 0.01 * flows.abs().mean(dim=(1, 2, 3))).argmax()]  # with no evidence, no motion


def refined(pair: Tensor, flow: Tensor, reach: int) -> Tensor:
    """Let each pixel of `pair` (2, 3, height, width) move up to `reach` pixels from `flow`, to where its patch fits."""
    height, width = pair.shape[2:]
    flow = F.interpolate(flow[None], (height, width), mode="bilinear")
    steps = torch.cartesian_prod(*[torch.arange(-reach, reach + 1.0)] * 2)
    flows = flow + (steps / torch.tensor([width, height]))[..., None, None]
    cost, _ = mismatch(pair, flows)
    patches = F.avg_pool2d(cost[None].contiguous(memory_format=torch.channels_last), 5, 1, 2, count_include_pad=False)
    belief = (-(patches[0] / STIFFNESS + steps.norm(dim=1)[:, None, None]) / 2).softmax(dim=0)
    return (belief[:, None] * flows).sum(dim=0)
