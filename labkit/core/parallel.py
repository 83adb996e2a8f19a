"""Fan-out over the cores. Seed each item by itself, and the result does not depend on the number of workers."""

import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from joblib import Parallel, cpu_count, delayed
from tqdm.auto import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def seeded(*keys: int | str) -> np.random.Generator:
    """A random stream of its own for every list of keys, as in `seeded("room", "train", 7)`."""
    return np.random.default_rng([zlib.crc32(str(key).encode()) for key in keys])


def fan_out(
    work: Callable[[Item], Result], items: Sequence[Item], processes: bool = False, label: str | None = None
) -> list[Result]:
    """`[work(item) for item in items]` on every core that this process may use, with a progress bar if labelled.

    Threads suit work that releases the GIL (our Numba kernels, torch); PyBullet and plain Python need `processes`.
    """
    workers = max(1, min(cpu_count(), len(items)))
    # Threads use the standard pool, which answers at once: joblib polls for results every 10 ms.
    pool = ThreadPoolExecutor(workers)
    try:
        if processes:
            results = Parallel(workers, return_as="generator")(delayed(work)(item) for item in items)
        else:
            results = pool.map(work, items) if workers > 1 else map(work, items)
        return list(tqdm(results, label, len(items), leave=False, delay=2) if label else results)
    finally:
        pool.shutdown(cancel_futures=True)
