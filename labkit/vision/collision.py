"""The Collision Net: a small head that turns the backbone's features into distance and obstacle maps."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from labkit.world.camera import Camera, focal_length

HORIZON_M = 10.0  # anything farther counts as this far
HINTS = 6


def floor_depth(down: np.ndarray, height_m: float, pitch_rad: float) -> np.ndarray:
    """The depth, along the optical axis, at which each ray would meet a bare floor.

    down: any shape; how far each ray drops below the optical axis for each metre along it.
    pitch_rad: the camera's tilt, positive downwards.
    The result is at most `HORIZON_M`, which is also the answer for rays that never meet the floor.
    """
    drop = down * math.cos(pitch_rad) + math.sin(pitch_rad)
    return height_m / np.maximum(drop, height_m / HORIZON_M)


def camera_hints(camera: Camera | None, rows: int, columns: int) -> Tensor:
    """What geometry alone says about each cell: (HINTS, rows, columns).

    The channels are the cell's height in the image, 1 for a known camera, and then, if it is known, the log of the
    bare floor's depth, the field of view, the height and the pitch.
    """
    hints = np.zeros((HINTS, rows, columns), np.float32)
    below_centre = np.arange(rows)[:, None] + 0.5 - rows / 2
    hints[0] = 2 * below_centre / rows
    if camera is not None:
        pitch_rad = math.radians(camera.pitch_deg)
        focal = focal_length(camera.hfov_deg, columns)  # in cells
        hints[1] = 1
        hints[2] = np.log(floor_depth(below_centre / focal, camera.height_m, pitch_rad))
        hints[3:] = np.reshape([3 * math.log(focal / 20), math.log(camera.height_m / 0.5), 2 * pitch_rad], (3, 1, 1))
    return torch.from_numpy(hints)


class Context(nn.Module):
    """A residual block that lets each cell consult its neighbours and the image as a whole."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.local = nn.Conv2d(width, width, 3, padding=1)
        self.whole = nn.Conv2d(width, width, 1)
        self.out = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        """(n, width, rows, columns) -> the same shape.

        Add `local` of x to `whole` of x's mean over its rows and columns. Pass that sum through GELU and
        then `out`, and add the result to x.
        """
        summary = x.mean(dim=(2, 3), keepdim=True)
        mixed = self.local(x) + self.whole(summary)
        return x + self.out(F.gelu(mixed))


class Attention(nn.Module):
    """A residual block in which each cell consults the cells that resemble it: a whole wall agrees on its depth."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.project(x.flatten(2).mT).chunk(3, dim=-1)
        gathered = (query @ key.mT / x.shape[1] ** 0.5).softmax(dim=-1) @ value
        return x + self.out(gathered).mT.unflatten(2, x.shape[2:])


class CollisionNet(nn.Module):
    """Features on the backbone's grid -> three maps on a grid twice as fine, laid out as in `cell_targets`."""

    def __init__(self, channels: int, width: int = 128, block: type[nn.Module] = Context) -> None:
        super().__init__()
        self.settings = {"channels": channels, "width": width}
        self.squeeze = nn.Sequential(nn.Dropout2d(0.1), nn.Conv2d(channels, width, 1))
        self.hinted = nn.Conv2d(HINTS, width, 2, stride=2)
        self.context = nn.Sequential(block(width), Attention(width), block(width), Attention(width), block(width))
        self.enlarge = nn.Sequential(nn.Conv2d(width, 4 * 24, 1), nn.PixelShuffle(2))
        self.out = nn.Sequential(nn.Conv2d(24 + HINTS, 24, 3, padding=1), nn.GELU(), nn.Conv2d(24, 4, 1))

    def forward(self, cells: Tensor, hints: Tensor) -> Tensor:
        """cells: (n, channels, rows, columns). hints: (n, HINTS, 2 rows, 2 columns), from `camera_hints`.

        Returns (n, 3, 2 rows, 2 columns): log metres, the logit of a collision and the logit of nearness.
        """
        x = self.context(self.squeeze(cells) / 3 + self.hinted(hints))
        log_depth, collision, nearness, floor = self.out(torch.cat([self.enlarge(x), hints], dim=1)).float().unbind(1)
        # Where the camera is known and the cell looks like floor, geometry knows the depth better than any network.
        log_depth = torch.lerp(log_depth, hints[:, 2], hints[:, 1] * floor.sigmoid())
        return torch.stack([log_depth, collision, nearness], dim=1)


def stack_hints(cameras: Sequence[Camera | None], cells: Tensor) -> Tensor:
    """`camera_hints` for a batch of features."""
    return torch.stack([camera_hints(camera, 2 * cells.shape[2], 2 * cells.shape[3]) for camera in cameras])


def collision_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """2 * (depth + caution + shape) + collision + nearness, each a mean over images and cells.

    outputs, targets: (n, 3, rows, columns). Channel 0 is log depth in both; call their difference the error.
    depth: the absolute error. caution: the error where it is positive (too far), and 0 elsewhere.
    shape: the absolute error after subtracting from the error its own image's mean.
    collision, nearness: the binary cross-entropy in channels 1 and 2, where the outputs are logits.
    """
    error = outputs[:, 0] - targets[:, 0]
    depth, caution = error.abs().mean(), error.relu().mean()
    shape = (error - error.mean(dim=(1, 2), keepdim=True)).abs().mean()
    collision = F.binary_cross_entropy_with_logits(outputs[:, 1], targets[:, 1])
    nearness = F.binary_cross_entropy_with_logits(outputs[:, 2], targets[:, 2])
    return 2 * (depth + caution + shape) + collision + nearness
