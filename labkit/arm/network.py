"""The two visuomotor networks. Both map images and joint angles to the same 15 numbers, and see nothing else.

`paper` is the published network. `lab` swaps its stack of convolutions for an encoder that finds keypoints.
"""

from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from labkit.arm.heatmaps import HeatmapEncoder, as_input, near_peak, soft_argmax
from labkit.core.errors import LabError
from labkit.core.weights import load_weights, save_weights

WINDOW = 4  # frames that the LSTM reads for one command
VELOCITIES, GRIPPER_LOGITS, POSITIONS = slice(0, 6), slice(6, 9), slice(9, 15)  # positions: the cube's, then the tip's

# The network works in units in which every input and output is of order one.
VELOCITY_UNIT_RAD_S = 0.3
POSITION_UNIT_M, POSITION_CENTRE_M = 0.15, (0.38, 0.0, 0.08)
JOINT_UNIT_RAD, JOINT_CENTRE_RAD = 0.35, (0.0, 0.1, -0.9, 0.0, 0.85, 0.0)

UNSTATED: dict[str, Any] = {"batch_norm": False, "channels": (32, 48, 64, 128, 192, 256, 256, 256)}  # in a stored file


@dataclass(frozen=True)
class Settings:
    """Which network to build. The switches are the paper's three ablations of the architecture."""

    kind: str = "lab"  # or "paper"
    lstm: bool = True
    auxiliary: bool = True  # train on the cube's and the tip's position and, for `lab`, on heatmaps
    joints: bool = True  # joint angles are an input
    width: int = 24  # channels in `lab`'s encoder
    hidden: int = 128  # units in the controller
    batch_norm: bool = True  # after `paper`'s convolutions; without it most features die early in training
    channels: tuple[int, ...] = (8, 16, 48, 96, 128, 192, 256, 256)  # in `paper`; the first layers cost the most time

    @property
    def image_px(self) -> int:
        return 256 if self.kind == "paper" else 128


def paper_encoder(channels: tuple[int, ...]) -> nn.Sequential:
    """The paper's eight convolutions, which turn (batch, 3, 256, 256) into (batch, channels[-1]).

    channels: the outputs of each layer. Every layer has stride 2 and is followed by a ReLU. The kernels are 3x3
    with padding 1, except the last, which is 2x2 with no padding.
    """
    layers: list[nn.Module] = []
    for number, (inputs, outputs) in enumerate(pairwise((3, *channels)), start=1):
        kernel, padding = (2, 0) if number == len(channels) else (3, 1)
        layers += [nn.Conv2d(inputs, outputs, kernel, stride=2, padding=padding), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten())


def lstm_step(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """One step of an LSTM: returns the new (output, cell), each (batch, units).

    gates: (batch, 4 * units), before any squashing. Its four parts are, in order, the input gate, the forget
        gate, the candidate and the output gate.
    cell: (batch, units), the memory so far.
    """
    write, keep, candidate, show = gates.chunk(4, dim=-1)
    cell = keep.sigmoid() * cell + write.sigmoid() * candidate.tanh()
    return show.sigmoid() * cell.tanh(), cell


class Controller(nn.Module):
    """A window of image features and joint angles to outputs: (batch, time, features) to (batch, time, 15)."""

    def __init__(self, features: int, settings: Settings) -> None:
        super().__init__()
        self.settings, units = settings, settings.hidden
        mixer = [nn.Linear(features + 6, units), nn.SiLU(), nn.Linear(units, units), nn.SiLU()]
        self.mixer = nn.Sequential(*mixer if settings.kind == "lab" else [])
        self.from_input = nn.Linear(units if settings.kind == "lab" else features + 6, 4 * units)
        self.from_memory = nn.Linear(units, 4 * units, bias=False)
        self.head = nn.Sequential(nn.Linear(units, 128), nn.ReLU(), nn.Linear(128, 15))
        self.register_buffer("usual_rad", torch.tensor(JOINT_CENTRE_RAD), persistent=False)

    def forward(self, features: Tensor, joints_rad: Tensor) -> Tensor:
        joints = (joints_rad - self.get_buffer("usual_rad")) / JOINT_UNIT_RAD * self.settings.joints
        inputs = self.from_input(self.mixer(torch.cat([features, joints], dim=-1)))
        outputs: list[Tensor] = []
        for gates in inputs.unbind(dim=1):
            if outputs and self.settings.lstm:
                gates = gates + self.from_memory(outputs[-1])
            else:
                cell = gates.new_zeros(len(gates), self.settings.hidden)
            output, cell = lstm_step(gates, cell)
            outputs.append(output)
        return self.head(torch.stack(outputs, dim=1))


def keypoint_features(points: Tensor) -> Tensor:
    """(..., 4, 2) keypoints to (..., 16): where things are, and how far the gripper is from them.

    A grasp is decided by a pixel or two, so small differences are magnified; tanh keeps the large ones in bounds.
    """
    cube, basket, left, right = (points - 0.5).unbind(dim=-2)
    gripper = (left + right) / 2
    coarse = [cube, basket, gripper, cube - gripper, basket - gripper]
    fine = [30 * (cube - gripper), 10 * (basket - gripper), 15 * (left - right)]
    return torch.cat([5 * torch.cat(coarse, dim=-1), 2 * torch.cat(fine, dim=-1).tanh()], dim=-1)


class ArmNet(nn.Module):
    """An encoder, which looks at each frame once, and a controller, which reads the last four."""

    def __init__(self, settings: Settings, encoder: nn.Module, controller: nn.Module) -> None:
        super().__init__()
        self.settings, self.encoder, self.controller = settings, encoder, controller

    def see(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        """uint8 images (batch, px, px, 3) to the controller's features, and the heatmaps' logits if there are any."""
        raise NotImplementedError

    def forward(self, images: Tensor, joints_rad: Tensor) -> Tensor:
        """(batch, time, px, px, 3) images and (batch, time, 6) angles to (batch, time, 15) outputs.

        A single image, (batch, 1, px, px, 3), is held for all of the time.
        """
        features = self.see(images.flatten(0, 1))[0].unflatten(0, images.shape[:2])
        return self.controller(features.expand(-1, joints_rad.shape[1], -1), joints_rad)


class PaperNet(ArmNet):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, paper_encoder(settings.channels), Controller(settings.channels[-1], settings))
        for name, layer in list(self.encoder.named_modules()):
            if isinstance(layer, nn.Conv2d) and settings.batch_norm and layer.out_channels >= 16:  # else it is slow
                parent, _, place = name.rpartition(".")
                setattr(
                    self.encoder.get_submodule(parent), place, nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels))
                )
        # At first the 256 image features are noise: do not let them drown the six joint angles.
        nn.init.normal_(self.controller.get_parameter("from_input.weight")[:, -6:], std=0.5)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def see(self, images: Tensor) -> tuple[Tensor, None]:
        return self.encoder(as_input(images)), None


class LabNet(ArmNet):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, HeatmapEncoder(settings.width), Controller(16, settings))

    def see(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.encoder(images)
        # Without heatmap labels, the encoder learns only through the keypoints, so every cell needs a gradient.
        points = soft_argmax(near_peak(logits) if self.settings.auxiliary else logits)
        return keypoint_features(points), logits


def build(settings: Settings) -> ArmNet:
    return PaperNet(settings) if settings.kind == "paper" else LabNet(settings)


def save_network(path: str | Path, network: ArmNet, training: dict[str, Any]) -> None:
    """Store a network in half precision, with its settings and an account of its `training`."""
    tensors = {name: t.half() if t.is_floating_point() else t for name, t in network.state_dict().items()}
    save_weights(path, tensors, "arm", {"network": asdict(network.settings), "training": training})


def load_network(path: str | Path) -> tuple[ArmNet, dict[str, Any]]:
    """A stored network, ready to run, and the account of its training."""
    tensors, stored = load_weights(path, "arm")
    try:
        settings = UNSTATED | stored["network"]
        network = build(Settings(**settings | {"channels": tuple(settings["channels"])}))
        network.load_state_dict(tensors)
        return network.eval(), stored["training"]
    except (KeyError, TypeError, RuntimeError) as error:
        raise LabError(f"The weights in {path} do not fit the arm network that they describe.") from error
