"""The trained heads on disk: one file each, which names its part, its backbone and its settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from labkit.core.errors import LabError
from labkit.core.paths import resource
from labkit.core.weights import load_weights, save_weights
from labkit.vision.categories import CategoryNet
from labkit.vision.collision import CollisionNet
from labkit.vision.crops import MatchNet

NETS = {"collision": CollisionNet, "crops": MatchNet, "categories": CategoryNet}


@dataclass(frozen=True, eq=False)
class Head:
    part: str  # a key of NETS
    backbone: str
    net: Any  # an instance of NETS[part]
    photos: Sequence[str] = ()  # keys of the real photos that it was trained on, which scoring then leaves out
    path: Path | None = None  # the file that it came from


def save_head(head: Head, folder: str | Path) -> Path:
    """Write `folder`/PART.safetensors, in half precision."""
    path = Path(folder) / f"{head.part}.safetensors"
    settings = {"part": head.part, "backbone": head.backbone, "net": head.net.settings, "photos": list(head.photos)}
    save_weights(path, {name: tensor.half() for name, tensor in head.net.state_dict().items()}, "perception", settings)
    return path


def load_head(path: Path) -> Head:
    tensors, settings = load_weights(path, "perception")
    try:
        with torch.device("meta"):  # allocate nothing until the file's tensors prove to fit
            net = NETS[settings["part"]](**settings["net"])
        net.load_state_dict({name: tensor.float() for name, tensor in tensors.items()}, assign=True)
        return Head(settings["part"], settings["backbone"], net.eval(), tuple(settings["photos"]), path)
    except (KeyError, TypeError, RuntimeError) as error:
        raise LabError(f"{path} does not fit this version's networks: train it again.") from error


def load_heads(weights: str | Path | None = None) -> dict[str, Head]:
    """The heads in a file or folder, and the shipped heads for the other parts if their backbone is the same."""
    source = resource("data") if weights is None else Path(weights)
    files = _files_in(source) if source.is_dir() else [source]
    heads = {head.part: head for head in map(load_head, files)}
    backbones = {head.backbone for head in heads.values()}
    if not heads:
        raise LabError(f"{source} holds none of {', '.join(f'{part}.safetensors' for part in NETS)}.")
    if len(backbones) > 1:
        raise LabError(f"{source} mixes heads for {' and '.join(sorted(backbones))}: give each backbone a folder.")
    shipped = [load_head(path) for path in _files_in(resource("data")) if path.stem not in heads]
    return heads | {head.part: head for head in shipped if head.backbone in backbones}


def _files_in(folder: Path) -> list[Path]:
    return [path for part in NETS if (path := folder / f"{part}.safetensors").exists()]
