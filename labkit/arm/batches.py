"""Training batches from demonstrations. Each is seeded by its step, and each frame gets a look of its own."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from labkit.arm.demonstrations import Demonstrations
from labkit.arm.heatmaps import landmarks
from labkit.arm.layout import WORKCELL
from labkit.arm.looks import draw_look, draw_view, photograph
from labkit.arm.network import POSITION_CENTRE_M, POSITION_UNIT_M, VELOCITY_UNIT_RAD_S, WINDOW
from labkit.core.arrays import Array
from labkit.core.parallel import fan_out, seeded
from labkit.world.camera import View, focal_length
from labkit.world.randomization import Randomization

CAMERAS = 4096  # for batches that need no pictures
STEADY_ERROR = 0.6  # chance that the encoder makes the same error as in the frame before
EARLY_SHARE = 0.35  # of frames come from the start of an episode, where the cube lies alone
SLIDE = 0.04  # standard deviation of how far a sliding basket goes in a step, as a share of the picture
EDGE = 1 / 64  # a keypoint outside the picture is put in the nearest cell of the heatmap


class Labels(NamedTuple):
    """What the network should say, in its own units. Every field starts with (batch, time)."""

    velocities: Tensor  # (..., 6)
    gripper: Tensor  # (...) 0, 1 or 2: leave, open or close
    positions: Tensor  # (..., 6) the cube's, then the tip's


@dataclass(frozen=True, eq=False)
class Batches:
    demonstrations: Demonstrations
    seed: int = 0
    table: Randomization = WORKCELL

    def frames(self, step: int, count: int, textures: str = "train") -> tuple[Tensor, Tensor]:
        """Unrelated frames: uint8 images (count, 128, 128, 3), and their true keypoints (count, 4, 2)."""
        rng = seeded("arm frames", self.seed, step, textures)
        rows = self._mixed_rows(rng, count)
        images, cameras = self._draw(rng, rows, 128, textures)
        return images[:, 0], self._keypoints(rows, cameras)[:, 0]

    def clips(self, step: int, count: int, size_px: int) -> tuple[Tensor, Tensor, Labels]:
        """Runs of four frames: images (count, 4, size_px, size_px, 3), joint angles (count, 4, 6) and labels."""
        rng = seeded("arm clips", self.seed, step)
        return self.clips_ending_at(rng, self._mixed_rows(rng, count), size_px)

    def clips_ending_at(
        self, rng: np.random.Generator, last: Array, size_px: int, length: int = WINDOW
    ) -> tuple[Tensor, Tensor, Labels]:
        """Like `clips`, for the (count, 1) rows in which they end."""
        rows, seen = self._windows(rng, last, length)
        return self._draw(rng, seen, size_px, "train")[0], *self._joints_and_labels(rows)

    def flat_clips(self, step: int, count: int, size_px: int) -> tuple[Tensor, ...]:
        """`clips` with its labels unpacked."""
        images, joints_rad, labels = self.clips(step, count, size_px)
        return images, joints_rad, *labels

    def tracks(self, step: int, count: int, errors: Tensor) -> tuple[Tensor, Tensor, Labels]:
        """Like `clips` with nothing drawn: keypoints (count, 4, 4, 2), as random cameras would show them.

        errors: (frames, 4, 2) mistakes that the encoder really made; they are added to the true keypoints.
        """
        rng = seeded("arm tracks", self.seed, step)
        rows, seen = self._windows(rng, rng.integers(len(self.demonstrations), size=(count, 1)))
        which = rng.integers(len(errors), size=rows.shape)
        for time in range(1, WINDOW):
            which[:, time] = np.where(rng.random(count) < STEADY_ERROR, which[:, time - 1], which[:, time])
        points = self._keypoints(seen, self._cameras[rng.integers(CAMERAS, size=count)])
        joints_rad, labels = self._joints_and_labels(rows)

        # A basket that slides has just come to where the labels have it, and is no place to let go of the cube.
        sliding = rng.random((count, 1)) < self.table.draw("basket.sliding", rng)
        ago = np.minimum(np.arange(WINDOW)[::-1], rng.integers(1, WINDOW, (count, 1)))  # steps that it has yet to slide
        points[:, :, 1] += torch.from_numpy((sliding * ago)[..., None] * rng.normal(0, SLIDE, (count, 1, 2))).float()
        labels.gripper[torch.from_numpy(sliding & (ago == 0) & self.demonstrations.columns["holding"][rows])] = 0
        return points + errors[which], joints_rad, labels

    def _mixed_rows(self, rng: np.random.Generator, count: int) -> Array:
        """(count, 1) rows. In most states the cube is at the gripper, and an encoder would learn to look only there."""
        rows = rng.integers(len(self.demonstrations), size=(count, 1))
        return np.where(rng.random((count, 1)) < EARLY_SHARE, rng.choice(self._early_rows, (count, 1)), rows)

    def _windows(self, rng: np.random.Generator, last: Array, length: int = WINDOW) -> tuple[Array, Array]:
        """(count, length) consecutive rows, and the rows that the camera shows then: it may be a step behind."""
        rows = self.demonstrations.earlier(last, np.arange(length)[::-1])
        late = rng.random(last.shape) < self.table.draw("delay.image", rng)
        return rows, self.demonstrations.earlier(rows, late.astype(int))

    def _joints_and_labels(self, rows: Array) -> tuple[Tensor, Labels]:
        columns = self.demonstrations.columns
        positions_m = np.concatenate([columns[name][rows] - POSITION_CENTRE_M for name in ("cube_m", "tip_m")], axis=-1)
        return torch.from_numpy(columns["joints_rad"][rows]), Labels(
            velocities=torch.from_numpy(columns["velocities"][rows] / VELOCITY_UNIT_RAD_S),
            gripper=torch.from_numpy(columns["gripper"][rows]).long(),
            positions=torch.from_numpy(positions_m / POSITION_UNIT_M).float(),
        )

    def _draw(self, rng: np.random.Generator, rows: Array, size_px: int, textures: str) -> tuple[Tensor, Array]:
        """Images for (clips, time) rows, with one look for each clip, and those looks' camera matrices."""

        def clip(job: tuple[Array, np.random.Generator]) -> tuple[list[Array], Array]:
            states, own = [self.demonstrations.states(row) for row in job[0]], job[1]
            look = draw_look(own, states[0], self.table, textures)
            return [photograph(state, look, own, size_px) for state in states], _camera_matrix(look.view)

        images, cameras = zip(*fan_out(clip, list(zip(rows, rng.spawn(len(rows)), strict=True))), strict=True)
        return torch.from_numpy(np.array(images)), np.array(cameras)

    def _keypoints(self, rows: Array, cameras: Array) -> Tensor:
        """(clips, time, 4, 2) for (clips, time) rows and one camera matrix for each clip."""
        seen = self._landmarks[rows].reshape(len(rows), -1, 4) @ cameras
        points = (0.5 + seen[..., :2] / seen[..., 2:]).clip(EDGE, 1 - EDGE)
        return torch.from_numpy(points.reshape(*rows.shape, -1, 2)).float()

    @cached_property
    def _landmarks(self) -> Array:
        """(rows, 4, 4): every keypoint's x, y, z and a 1, worked out in pieces to keep memory low."""
        starts = range(0, len(self.demonstrations), 4096)
        points = np.concatenate([landmarks(self.demonstrations.states(slice(row, row + 4096))) for row in starts])
        return np.concatenate([points, np.ones_like(points[..., :1])], axis=-1)

    @cached_property
    def _early_rows(self) -> Array:
        return np.flatnonzero(self.demonstrations.columns["step"] < 8)

    @cached_property
    def _cameras(self) -> Array:
        rng = seeded("arm cameras", self.seed)
        return np.array([_camera_matrix(draw_view(rng, self.table)) for _ in range(CAMERAS)])


def _camera_matrix(view: View) -> Array:
    """(4, 3): takes (x, y, z, 1) to (depth * u, depth * v, depth), with u and v from the picture's centre."""
    focal = focal_length(view.hfov_deg, 1)
    return view.camera_from_world[:3].T * (focal, focal, 1)
