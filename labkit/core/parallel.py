"""Fan-out over cores or a cluster. Seed each item by itself, and the result does not depend on where it ran."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

import numpy as np
from joblib import Parallel, cpu_count, delayed
from tqdm.auto import tqdm

from labkit.core.cluster import CLIENT, cluster_map

Item = TypeVar("Item")
Result = TypeVar("Result")
_CORE_SHARE = ContextVar("core_share", default=0)  # in a worker process, its share of the cores


def seeded(*keys: int | str) -> np.random.Generator:
    """A random stream of its own for every list of keys, as in `seeded("room", "train", 7)`."""
    return np.random.default_rng([zlib.crc32(str(key).encode()) for key in keys])


def fan_out(
    work: Callable[[Item], Result], items: Sequence[Item], processes: bool = False, label: str | None = None
) -> list[Result]:
    """`[work(item) for item in items]` on every core that this process may use, with a progress bar if labelled.

    Threads suit work that releases the GIL (our Numba kernels, torch); PyBullet and plain Python need `processes`.
    Inside `with on_cluster(address):` the processes are the cluster's. They may share no disk with this one, and may
    run an item twice, so `work` should take all that it needs as values and return all that it makes.
    """
    results = in_processes(work, items) if processes else _in_threads(work, items)
    return list(tqdm(results, label, len(items), leave=False, delay=2) if label else results)


def _in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    workers = min(_CORE_SHARE.get() or cpu_count(), len(items))
    if workers < 2:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(workers) as pool:  # it answers at once, while joblib polls for results every 10 ms
        yield from pool.map(work, items)


def in_processes(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """The results of `fan_out(..., processes=True)` one at a time, in order, for a caller that saves as it goes."""
    if CLIENT.get():
        return cluster_map(partial(_in_worker, work, 1), items)
    workers = min(cpu_count(), len(items))
    if workers < 2 or _CORE_SHARE.get():  # a worker starts no processes of its own
        return map(work, items)
    job = delayed(partial(_in_worker, work, cpu_count() // workers))
    return Parallel(workers, return_as="generator")(map(job, items))


def _in_worker(work: Callable[[Item], Result], cores: int, item: Item) -> Result:
    _CORE_SHARE.set(cores)
    return work(item)
