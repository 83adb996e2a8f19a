"""Stored tensors: safetensors files that say what they hold, with which settings, in which format version."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from labkit.core.errors import LabError
from labkit.core.files import write_bytes

FORMAT = 1


def save_weights(path: str | Path, tensors: Mapping[str, Tensor], kind: str, settings: Mapping[str, Any]) -> None:
    """Store `tensors` (usually a `state_dict()`) with the JSON `settings` that rebuild their network."""
    header = json.dumps({"format": FORMAT, "kind": kind, "settings": dict(settings)}, sort_keys=True)
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_bytes(path, save(plain, metadata={"labkit": header}))


def load_weights(path: str | Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and settings in a file of this `kind`."""
    if not Path(path).is_file():
        raise LabError(f"There is no weights file at {path}.")
    try:
        with safe_open(path, framework="pt") as file:
            header = json.loads((file.metadata() or {})["labkit"])
            version, found, settings = int(header["format"]), header["kind"], header["settings"]
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise LabError(f"{path} is damaged or is not a safetensors file ({error}).") from error
    except (KeyError, TypeError, ValueError) as error:
        raise LabError(f"{path} was not saved by labkit.") from error
    if version > FORMAT:
        raise LabError(f"{path} has format {version}, and this labkit reads up to {FORMAT}: upgrade labkit.")
    if found != kind:
        raise LabError(f"{path} holds {found!r} weights, not {kind!r} weights.")
    return tensors, settings


def file_hash(path: str | Path) -> str:
    """A short fingerprint, recorded beside every result that the file gave."""
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:12]
