"""Atomic writing: a reader sees the old file or the whole new one, whenever the writer is killed."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block finishes."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(_scratch_name(path, uuid4().hex[:12]))
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_bytes(path: str | Path, data: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(data)


def remove_leftovers(path: Path) -> None:
    """Delete the scratch files of writers of `path` that were killed. Nobody may be writing it now."""
    for scratch in path.parent.glob(_scratch_name(path, "*")):
        scratch.unlink(missing_ok=True)


def _scratch_name(path: Path, writer: str) -> str:
    return f".{zlib.crc32(os.fsencode(path.name)):08x}-{writer}{path.suffix}"
