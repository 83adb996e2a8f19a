"""A trained network as a robot uses it: an image and six joint angles in, a command out, ten times a second."""

from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from labkit.arm.network import (
    GRIPPER_LOGITS,
    POSITION_CENTRE_M,
    POSITION_UNIT_M,
    POSITIONS,
    VELOCITIES,
    VELOCITY_UNIT_RAD_S,
    WINDOW,
    ArmNet,
    load_network,
)
from labkit.arm.workcell import GRIPPER_ACTIONS, Command, within_speed_limit
from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.core.paths import resource


@dataclass(frozen=True)
class Belief:
    """What the network made of its latest frame. It is there to be looked at: no command depends on it."""

    cube_m: Array  # (3,)
    tip_m: Array  # (3,)
    heatmaps: Array | None  # (4, 32, 32) probabilities; `paper` has none


def shipped_weights(name: str = "lab") -> Path:
    return resource("data", f"arm-{name}.safetensors")


class ArmController:
    """Call `reset` at the start of an episode, then `act` every 0.1 s."""

    def __init__(self, network: ArmNet) -> None:
        self.network = network.eval()
        self.reset()

    @classmethod
    def pretrained(cls, weights: str | Path | None = None) -> Self:
        """The shipped `lab` network, or the one in a file from `labkit train arm` or lesson 08."""
        return cls(load_network(shipped_weights() if weights is None else weights)[0])

    def reset(self) -> None:
        """Forget the frames seen so far."""
        self._window: deque[tuple[torch.Tensor, torch.Tensor]] = deque(maxlen=WINDOW)
        self.belief: Belief | None = None

    @torch.no_grad()
    def act(self, image: ArrayLike, joints: ArrayLike) -> Command:
        """The next command.

        image: uint8 RGB (height, width, 3). Its central square is used, which should span about 60 degrees.
        joints: six angles in radians, base first.
        """
        pixels, joints_rad = _square(image, self.network.settings.image_px), _six_angles(joints)
        features, logits = self.network.see(torch.tensor(pixels)[None])
        latest = (features[0], torch.tensor(joints_rad))
        self._window.extend([latest] * (1 if self._window else WINDOW))  # as in training, the first frame fills it
        seen, angles = (torch.stack(history)[None] for history in zip(*self._window, strict=True))
        outputs = self.network.controller(seen, angles)[0, -1].double().numpy()

        cube_m, tip_m = outputs[POSITIONS].reshape(2, 3) * POSITION_UNIT_M + POSITION_CENTRE_M
        heatmaps = None if logits is None else logits[0].flatten(1).softmax(1).reshape(logits.shape[1:]).numpy()
        self.belief = Belief(cube_m, tip_m, heatmaps)
        velocities = within_speed_limit(outputs[VELOCITIES] * VELOCITY_UNIT_RAD_S)
        return Command(velocities, GRIPPER_ACTIONS[outputs[GRIPPER_LOGITS].argmax()])


def _square(image: ArrayLike, size_px: int) -> Array:
    pixels = np.ascontiguousarray(image)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise LabError(f"The image must be uint8 RGB of shape (height, width, 3), not {pixels.dtype} {pixels.shape}.")
    return np.asarray(ImageOps.fit(Image.fromarray(pixels), (size_px, size_px), Image.Resampling.BILINEAR))


def _six_angles(joints: ArrayLike) -> Array:
    angles = np.array(joints, dtype=np.float32)
    if angles.shape != (6,) or not (np.abs(angles) <= 2 * np.pi).all():
        raise LabError(f"Joints must be six angles in radians, from -2 pi to 2 pi, not {angles.round(2).tolist()}.")
    return angles
