"""The one wrapper around PyBullet: a client with no window, that prints nothing and cleans up after itself."""

import os
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any


@contextmanager
def quiet() -> Iterator[None]:
    """Silence what C code prints, which Python's own redirection cannot reach."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        with Path(os.devnull).open("w") as nowhere:
            for stream in saved:
                os.dup2(nowhere.fileno(), stream)
            yield
    finally:
        for stream, original in saved.items():
            os.dup2(original, stream)
            os.close(original)


with quiet():
    import pybullet


class Client:
    """A physics server of its own. It has all of `pybullet`'s functions and constants, bound to that server."""

    def __init__(self) -> None:
        self.id = pybullet.connect(pybullet.DIRECT)
        self.close = weakref.finalize(self, pybullet.disconnect, physicsClientId=self.id)

    def __getattr__(self, name: str) -> Any:
        found = getattr(pybullet, name)
        bound = partial(found, physicsClientId=self.id) if callable(found) else found
        setattr(self, name, bound)
        return bound

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
