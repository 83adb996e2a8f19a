"""Stored tensors: safetensors files that say what they hold, with which settings, in which format version."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from labkit.core.errors import LabError, newer_format
from labkit.core.files import write_bytes

FORMAT = 1


class DamagedFile(LabError):
    """The bytes are not those that were saved, or never were a safetensors file."""


def save_weights(path: str | Path, tensors: Mapping[str, Tensor], kind: str, settings: Mapping[str, Any]) -> None:
    """Store `tensors` (usually a `state_dict()`, on any device) with the JSON `settings` that rebuild their network."""
    plain = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    header = {"format": FORMAT, "kind": kind, "settings": dict(settings), "crc32": _checksum(plain)}
    write_bytes(path, save(plain, metadata={"labkit": json.dumps(header, sort_keys=True)}))


def load_weights(path: str | Path, kind: str | None) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors, on the CPU, and the settings in a file of this `kind`, or of any if that is None."""
    if not Path(path).is_file():
        raise LabError(f"There is no weights file at {path}.")
    try:
        with safe_open(path, framework="pt") as file:
            header = _header(path, file.metadata() or {}, kind)
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise DamagedFile(f"{path} is damaged or is not a safetensors file ({error}).") from error
    if "crc32" in header and header["crc32"] != _checksum(tensors):  # labkit 0.1 stored none
        raise DamagedFile(f"{path} is damaged: its numbers are not those that labkit saved.")
    return tensors, header["settings"]


def file_hash(path: str | Path) -> str:
    """A short fingerprint, recorded beside every result that the file gave."""
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:12]


def _header(path: str | Path, metadata: dict[str, str], kind: str | None) -> dict[str, Any]:
    if "labkit" not in metadata:
        raise LabError(f"{path} was not saved by labkit.")
    try:
        header = json.loads(metadata["labkit"])
        if header["format"] > FORMAT:  # before anything else, which a newer format may have changed
            raise newer_format(path, header["format"], FORMAT)
        if kind not in (header["kind"], None):
            raise LabError(f"{path} holds {header['kind']!r} weights, not {kind!r} weights.")
        return header | {"settings": {**header["settings"]}}
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise DamagedFile(f"{path} is damaged: its description cannot be read.") from error


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    crc = 0
    for name in sorted(tensors):
        if tensors[name].numel():
            crc = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, crc)
    return crc
