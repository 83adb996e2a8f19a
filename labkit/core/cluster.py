"""Running work on a Dask cluster. Inside `with on_cluster(address):`, `fan_out(..., processes=True)` goes there."""

import hashlib
import logging
import multiprocessing
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Any

from labkit.core.errors import LabError
from labkit.core.paths import PACKAGE, resource

CONNECT_S = 10
CLIENT: ContextVar[Any] = ContextVar("client", default=None)  # the Dask client of the `on_cluster` block that we are in
_ONE_AT_A_TIME = Lock()  # a Dask worker may have several threads, but PyBullet and torch's seed are one per process


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Use the workers of the Dask scheduler at `address`, such as "tcp://127.0.0.1:8786". None changes nothing."""
    if address is None:
        yield
        return
    client = _connect(address)
    token = CLIENT.set(client)
    try:
        if not client.nthreads():
            print(f"The scheduler at {address} has no workers yet. Work starts when one joins.", file=sys.stderr)
        yield
    finally:
        CLIENT.reset(token)
        _close(client)


def cluster_map(work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """`map(work, items)` on the workers. If one of them dies, Dask gives its items to the others."""
    from cloudpickle import dumps, loads  # unlike pickle, it sends the code of functions defined in a notebook
    from distributed import KilledWorker

    client, futures = CLIENT.get(), []
    try:
        with warnings.catch_warnings():
            # `work` travels once. Dask would advise `scatter`, but scattered data dies with the worker that holds it.
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = client.submit(bytes, dumps(work), pure=False)
            futures = client.map(_run_item, list(map(dumps, items)), work=shared, version=fingerprint(), pure=False)
        futures.reverse()
        while futures:  # a future that is dropped frees its result on the cluster
            yield loads(futures.pop().result())
    except KilledWorker as error:
        raise LabError("Several workers died on the same item. Have they enough memory? See their logs.") from error
    except CancelledError as error:
        raise LabError("The scheduler was lost or restarted before the work was done.") from error
    finally:
        futures.clear()  # which cancels them, even while a notebook keeps the traceback


@cache
def fingerprint() -> str:
    """Equal on two computers if they have the same labkit code, weights and demonstrations."""
    digest = hashlib.sha256()
    for path in sorted(PACKAGE.rglob("*.py"), key=lambda path: path.parts):
        if not path.is_relative_to(PACKAGE / "_resources"):
            digest.update(path.read_text(encoding="utf-8").encode())  # as text, since Windows ends lines differently
    for path in sorted([*resource("data").glob("*.safetensors"), *resource("data").glob("*.npz")], key=str):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _connect(address: str) -> Any:
    try:
        from distributed import Client, Security
        from distributed.comm import get_address_host_port
    except ImportError:
        raise LabError("A cluster needs Dask: run `pip install distributed`.") from None
    try:  # a Client that fails for these reasons takes 20 s to give up, so we look first
        get_address_host_port(address)
    except ValueError:
        raise LabError(f"{address!r} is not a scheduler's address, which looks like tcp://127.0.0.1:8786.") from None
    if address.startswith("tls://") and not Security().get_tls_config_for_role("client")["cert"]:
        raise LabError(f"{address} needs a certificate: set distributed.comm.tls in Dask's configuration.")
    try:
        return Client(address, timeout=CONNECT_S, set_as_default=False)
    except OSError as error:
        raise LabError(f"No Dask scheduler answers at {address} ({error}).") from None


def _close(client: Any) -> None:
    from distributed.utils import silence_logging_cmgr

    with silence_logging_cmgr(logging.CRITICAL):  # after a lost scheduler, Dask would bury our message in tracebacks
        client.close()


def _run_item(item: bytes, work: bytes, version: str) -> bytes:
    """What a worker does with one item."""
    from cloudpickle import dumps, loads

    if version != fingerprint():
        raise LabError("A worker's labkit differs from this one. Install the same there, then restart the workers.")
    multiprocessing.current_process().daemon = False  # or it could not start processes, as grading does
    try:
        function, argument = loads(work), loads(item)
    except ModuleNotFoundError as error:
        raise LabError(
            f"A worker cannot import {error.name}. Install it there, or move it into the notebook."
        ) from None
    with _ONE_AT_A_TIME:
        return dumps(function(argument))
