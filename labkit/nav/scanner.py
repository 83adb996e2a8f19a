"""The Scan Net: from one frame, the scan that `scans.py` computes from geometry. It is the `lab` policy's eyes."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from labkit.core.arrays import Array
from labkit.core.device import fast_arithmetic
from labkit.core.errors import LabError
from labkit.core.paths import resource
from labkit.core.weights import load_weights, save_weights
from labkit.nav.scans import FARTHEST_M, GOAL_RANGE, HAS_GOAL, IS_GOAL, IS_PERSON, MIDDLE, NEAREST_M, RANGE, WEDGES
from labkit.vision.backbone import DEFAULT, Features
from labkit.vision.collision import HINTS, Attention, CollisionNet, Context, camera_hints
from labkit.vision.crops import CUES, CropGoal, match_cues
from labkit.vision.perception import Goal, Perception
from labkit.world.camera import Camera

BINS = 64  # of distance, evenly spaced in its logarithm
BIN_WIDTH = math.log(FARTHEST_M / NEAREST_M) / (BINS - 1)
CLUES = HINTS + 2 + CUES
HEADS = 4
PERSON_UNITS = (0.15, 0.15, 1.0, 1.0)  # of the four outputs that describe a person


def clues(eyes: Perception, features: Features, goal: Goal, camera: Camera) -> Tensor:
    """(CLUES, rows, columns) on the maps' grid: the camera's geometry, the goal map and, for a crop, its cues."""
    rows, columns = (2 * side for side in features.layers[0].shape[1:])
    cues = match_cues(goal, features) if isinstance(goal, CropGoal) else None
    goal_map = torch.from_numpy(eyes.goal_map(features, goal, cues))
    across = torch.linspace(-1, 1, columns).expand(1, rows, -1) * math.tan(math.radians(camera.hfov_deg) / 2)
    cues = torch.zeros(CUES, rows, columns) if cues is None else cues
    return torch.cat([camera_hints(camera, rows, columns), across, 2 * goal_map[None], 2 * cues])


class ScanNet(nn.Module):
    """The backbone says what things are. The pixels say exactly where they meet the floor, and so how far they are."""

    def __init__(self, channels: int = 768, width: int = 128, fine: int = 64, wide: int = 160) -> None:
        super().__init__()
        self.settings = {"channels": channels, "width": width, "fine": fine, "wide": wide}
        self.squeeze = nn.Sequential(nn.Dropout2d(0.1), nn.Conv2d(channels, width, 1))
        self.hinted = nn.Conv2d(CLUES, width, 2, stride=2)
        self.context = nn.Sequential(*(block(width) for _ in range(3) for block in (Context, Attention)))
        self.enlarge = nn.Sequential(nn.GroupNorm(1, width), nn.Conv2d(width, 4 * fine, 1), nn.PixelShuffle(2))
        self.edges = nn.Sequential(nn.Conv2d(3, fine, 11, stride=7, padding=2), nn.GELU())
        self.detail = nn.Sequential(nn.Conv2d(2 * fine + CLUES, fine, 1), Context(fine), Context(fine))
        self.maps = nn.Conv2d(fine, 3, 1)
        self.gather = nn.Conv2d(fine, HEADS + wide, 1)
        self.along = nn.ModuleList(
            nn.Sequential(
                nn.GroupNorm(1, wide), nn.Conv1d(wide, wide, 3, padding=1), nn.GELU(), nn.Conv1d(wide, wide, 1)
            )
            for _ in range(2)
        )
        self.out = nn.Sequential(nn.GroupNorm(1, wide), nn.Conv1d(wide, 2 * BINS + 7, 1))

    def forward(self, cells: Tensor, pixels: Tensor, clues: Tensor) -> tuple[Tensor, Tensor]:
        """cells: (n, channels, rows, columns). pixels: uint8 (n, 14 rows, 14 columns, 3). clues: from `clues`.

        Returns logits (n, 2 BINS + 7, WEDGES) for both distances, the three chances and a person's four numbers; and
        maps (n, 3, 2 rows, 2 columns) that only help it to learn: log depth, and logits for "solid" and for "goal".
        """
        cells, clues = (x.contiguous(memory_format=torch.channels_last) for x in (cells, clues))  # faster
        shades = (pixels.permute(0, 3, 1, 2) + 20.0).log()
        edges = self.edges(2 * (shades - shades.mean(dim=(2, 3), keepdim=True)))
        coarse = self.context(self.squeeze(cells) / 3 + self.hinted(clues))
        x = self.detail(torch.cat([self.enlarge(coarse), edges, clues], dim=1))
        # Each column of cells becomes one vector. Several heads each choose the rows that they take it from.
        choice, values = self.gather(x).split([HEADS, self.settings["wide"]], dim=1)
        wedges = (choice.softmax(dim=2)[:, :, None] * values.unflatten(1, (HEADS, -1))).sum(dim=3).flatten(1, 2)
        wedges = F.interpolate(wedges, WEDGES, mode="linear")
        for block in self.along:
            wedges = wedges + block(wedges)
        return self.out(wedges).float(), self.maps(x).float()

    @torch.no_grad()
    def start_from(self, net: CollisionNet) -> None:
        """Take over the Collision Net's first layers, which can judge depth already."""
        self.squeeze.load_state_dict(net.squeeze.state_dict())
        self.context[: len(net.context)].load_state_dict(net.context.state_dict())
        self.hinted.load_state_dict({"bias": net.hinted.bias}, strict=False)
        self.hinted.weight[:, :HINTS] = net.hinted.weight

    def save(self, path: str | Path) -> None:
        save_weights(path, {name: tensor.half() for name, tensor in self.state_dict().items()}, "scan", self.settings)


def scan_loss(logits: Tensor, scans: Tensor) -> Tensor:
    """Cross-entropy with the true scans. A true distance is spread over the bins beside it; near things count most."""
    bins = torch.arange(BINS, device=logits.device)[:, None]
    ranges, goal_ranges, chances, person = logits.split([BINS, BINS, 3, 4], dim=1)

    def surprise(found: Tensor, true_m: Tensor) -> Tensor:
        place = (true_m / NEAREST_M).log()[:, None] / BIN_WIDTH
        return F.cross_entropy(found, (-((bins - place) ** 2) / 0.7).softmax(dim=1), reduction="none")

    near = (surprise(ranges, scans[:, RANGE]) * (1.5 / scans[:, RANGE]).clamp(max=2)).mean()
    goal = (surprise(goal_ranges, scans[:, GOAL_RANGE]) * scans[:, HAS_GOAL]).mean()
    misses = person - scans[:, MIDDLE:] / person.new_tensor(PERSON_UNITS)[:, None]
    people = (F.smooth_l1_loss(misses, 0 * misses, reduction="none", beta=0.3).sum(dim=1) * scans[:, IS_PERSON]).mean()
    return near + goal + 10 * people + 8 * F.binary_cross_entropy_with_logits(chances, scans[:, IS_GOAL : HAS_GOAL + 1])


def read_scans(logits: Tensor) -> Tensor:
    """Logits as scans (n, SCAN_ROWS, WEDGES). Where a wedge may or may not hold a thin leg, the nearer reading wins."""

    def quantile(found: Tensor, share: float) -> Tensor:
        chances = found.softmax(dim=1)
        bins_below = ((share - chances.cumsum(dim=1)) / chances.clamp(min=1e-9) + 1).clamp(0, 1).sum(dim=1)
        return NEAREST_M * ((bins_below - 0.5) * BIN_WIDTH).exp()

    ranges, goal_ranges, chances, person = logits.split([BINS, BINS, 3, 4], dim=1)
    range_m = quantile(ranges, 0.4)
    rows = [range_m, range_m - quantile(ranges, 0.1), *chances.sigmoid().unbind(1), quantile(goal_ranges, 0.5)]
    return torch.cat([torch.stack(rows, dim=1), person * person.new_tensor(PERSON_UNITS)[:, None]], dim=1)


@cache
def load_scanner(path: Path | None = None) -> ScanNet:
    """The shipped Scan Net, or the one in a file from `labkit train scan`."""
    tensors, settings = load_weights(path := path or resource("data", "scan.safetensors"), "scan")
    try:
        with torch.device("meta"):  # allocate nothing until the file's tensors prove to fit
            net = ScanNet(**settings)
        net.load_state_dict({name: tensor.float() for name, tensor in tensors.items()}, assign=True)
    except (KeyError, RuntimeError, TypeError) as error:
        raise LabError(f"The weights in {path} do not fit the network that its settings describe.") from error
    return net.eval()


@torch.no_grad()
def scan_frames(
    eyes: Perception,
    features: Sequence[Features],
    goals: Sequence[Goal],
    cameras: Sequence[Camera],
    net: ScanNet | None = None,
) -> Array:
    """(frames, SCAN_ROWS, WEDGES) from encoded frames, each with its own goal and camera."""
    if eyes.backbone.name != DEFAULT:
        raise LabError(f"The lab policy's Scan Net needs the {DEFAULT} backbone. The other policies take any.")
    net, scans = net or load_scanner(), []
    inputs = [
        (f.cells, torch.tensor(f.small), clues(eyes, f, goal, camera))
        for f, goal, camera in zip(features, goals, cameras, strict=True)
    ]
    for _, alike in groupby(inputs, key=lambda each: each[0].shape):
        with fast_arithmetic():
            logits, _ = net(*map(torch.stack, zip(*alike, strict=True)))
        scans.append(read_scans(logits).numpy())
    return np.concatenate(scans)


def anchored(scan: Array, goal_map: Array) -> Array:
    """A first scan, with the goal only where the goal map has it too.

    The Scan Net has seen no real photo, and on one it may point at the wrong thing. Later scans answer to the chart.
    """
    columns = torch.from_numpy(goal_map.max(axis=0))[None]
    support = F.max_pool1d(F.adaptive_max_pool1d(columns, WEDGES), 3, 1, 1)[0].numpy()
    scan, peak = scan.copy(), support.max()
    if peak > 0.3:
        scan[HAS_GOAL] = np.sqrt(scan[HAS_GOAL] * support / peak)
    else:  # the map has no opinion on where, only a doubt
        scan[HAS_GOAL] *= min(0.6, 15 * peak)
    return scan
