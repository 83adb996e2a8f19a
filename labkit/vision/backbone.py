"""The frozen, pretrained network that every map is computed from. Which one is a setting."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from labkit.core.device import best_device, fast_arithmetic, fast_dtype  # noqa: F401 (saved lessons import it here)
from labkit.core.errors import LabError
from labkit.core.images import check_image, resize
from labkit.vision.dino import PATCH_PX, TAPS, WIDTH, Dino

MODELS = {  # our name -> timm's name on the Hugging Face Hub
    "dinov2": "vit_small_patch14_dinov2.lvd142m",
    "vgg16": "vgg16.tv_in1k",
    "mobilenet": "mobilenetv3_large_100.ra_in1k",
}
DEFAULT = "dinov2"
FOLDER_VARIABLE = "LABKIT_BACKBONES"
CELLS = 108  # every image is resized to about this many patches: 9x12 for a 4:3 frame
MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


@dataclass(frozen=True)
class Features:
    """What one pass of the backbone leaves of an image."""

    image: np.ndarray  # the image as it was given
    small: np.ndarray  # as the backbone saw it: 14 pixels a cell
    layers: tuple[Tensor, ...]  # three depths of the network, shallow to deep, each (channels, rows, columns)

    @property
    def cells(self) -> Tensor:
        """The two deeper layers stacked, (channels, rows, columns). The first differs too much in real photos."""
        return torch.cat(self.layers[1:])


@dataclass(frozen=True)
class Backbone:
    name: str
    widths: tuple[int, ...]  # channels of each kept layer
    network: Callable[[Tensor], Tensor]  # normalised images -> (n, sum(widths), rows, columns)
    chunk: int = 4  # images per pass; on a CPU, larger batches fall out of the cache and run slower

    def __reduce__(self) -> tuple[Callable[[str], "Backbone"], tuple[str]]:
        """Sent to a worker process, it goes by name: the worker loads its own."""
        return load_backbone, (self.name,)

    @property
    def channels(self) -> int:
        """Of `Features.cells`."""
        return sum(self.widths[1:])

    def encode(self, images: Sequence[np.ndarray]) -> list[Features]:
        """Run the backbone once on each image. The images may differ in size and shape."""
        smalls = [shrink(check_image(image)) for image in images]
        cells: dict[int, Tensor] = {}
        for shape in {small.shape for small in smalls}:
            alike = [i for i, small in enumerate(smalls) if small.shape == shape]
            for start in range(0, len(alike), self.chunk):
                chunk = alike[start : start + self.chunk]
                with torch.inference_mode():
                    found = self.network(normalise([smalls[i] for i in chunk]))
                cells.update(zip(chunk, found.clone(), strict=True))  # a copy may be used in training
        return [Features(images[i], smalls[i], cells[i].split(list(self.widths))) for i in range(len(images))]


def grid_shape(width: float, height: float) -> tuple[int, int]:
    """The backbone's (rows, columns) for an image of this shape."""
    aspect = min(max(width / height, 1 / 12), 12)
    return round(math.sqrt(CELLS / aspect)), round(math.sqrt(CELLS * aspect))


def shrink(image: np.ndarray) -> np.ndarray:
    rows, columns = grid_shape(image.shape[1], image.shape[0])
    return resize(image, columns * PATCH_PX, rows * PATCH_PX)


def normalise(images: Sequence[np.ndarray]) -> Tensor:
    """Same-sized uint8 images -> the (n, 3, height, width) floats that ImageNet-style networks expect."""
    planes = torch.from_numpy(np.stack(images).transpose(0, 3, 1, 2).copy())
    return (planes / 255 - MEAN[:, None, None]) / STD[:, None, None]


def weights_file(name: str = DEFAULT) -> Path:
    """Find a backbone's weights: in the user's folder, else in the Hugging Face cache, else by downloading them."""
    if name not in MODELS:
        raise LabError(f"Unknown backbone {name!r}. Choose from {', '.join(MODELS)}.")
    if folder := os.environ.get(FOLDER_VARIABLE):
        path = Path(folder).expanduser() / f"{name}.safetensors"
        if not path.is_file():
            raise LabError(f"{FOLDER_VARIABLE} is set, but {path} does not exist. {how_to_supply(name)}")
        return path
    import huggingface_hub as hub

    repository = f"timm/{MODELS[name]}"
    cached = hub.try_to_load_from_cache(repository, "model.safetensors")
    try:
        return Path(cached if isinstance(cached, str) else hub.hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # the hub's errors share no base class, and all mean the same to the user
        raise LabError(f"Could not download the backbone ({type(error).__name__}). {how_to_supply(name)}") from error


def how_to_supply(name: str) -> str:
    return (
        f"Get https://huggingface.co/timm/{MODELS[name]}/resolve/main/model.safetensors on any machine, "
        f"save it in a folder as {name}.safetensors, and set {FOLDER_VARIABLE} to that folder."
    )


@cache
def load_backbone(name: str = DEFAULT) -> Backbone:
    """Load a backbone, once per process."""
    path = weights_file(name)
    try:
        backbone = _dino(load_file(path)) if name == "dinov2" else _convolutional(name, load_file(path))
        backbone.encode([np.zeros((3, 4, 3), np.uint8)])  # a wrong file fails here, not in the middle of a lesson
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise LabError(f"{path} is damaged or is not the {name} backbone. {how_to_supply(name)}") from error
    return backbone


def _dino(weights: dict[str, Tensor]) -> Backbone:
    if best_device().type == "cuda":
        return Backbone("dinov2", (WIDTH,) * len(TAPS), Dino(weights, fast_dtype("cuda"), "cuda"), chunk=64)
    return Backbone("dinov2", (WIDTH,) * len(TAPS), Dino(weights, fast_dtype()))


def _convolutional(name: str, weights: dict[str, Tensor]) -> Backbone:
    """A timm CNN's layers at strides 8, 16 and 32, resampled to the same grid of cells as DINOv2's."""
    import timm

    model: Any = timm.create_model(MODELS[name], features_only=True, out_indices=(-3, -2, -1))
    # timm flattens VGG's "features.0" to "features_0" when it drops the classifier.
    weights = {key.replace("features.", "features_"): value for key, value in weights.items()}
    model.load_state_dict({key: weights[key] for key in model.state_dict()})
    model.eval().to(dtype=fast_dtype(), memory_format=torch.channels_last)

    def network(images: Tensor) -> Tensor:
        rows, columns = images.shape[2] // PATCH_PX, images.shape[3] // PATCH_PX
        images = F.interpolate(images, (16 * rows, 16 * columns), mode="bilinear")
        layers = model(images.to(dtype=fast_dtype(), memory_format=torch.channels_last))
        layers = [F.interpolate(layer.float(), (rows, columns), mode="bilinear", antialias=True) for layer in layers]
        return torch.cat([F.normalize(layer, dim=1) * layer.shape[1] ** 0.5 for layer in layers], dim=1)

    return Backbone(name, tuple(model.feature_info.channels()), network)
