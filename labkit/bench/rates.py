"""One way to time every contender: a fresh process on each core, all running at once."""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.synchronize import Barrier
from threading import BrokenBarrierError
from typing import Any

from joblib import cpu_count

from labkit.core.errors import LabError

Job = Callable[[], float]  # draws one frame or takes one step, and returns any seconds that are not to count
Contender = Callable[[Any], Job]  # loads and warms up for one case
# Mesa draws for MuJoCo and Miniworld: on the CPU, and with no threads of its own, as every core has a process.
SETTINGS = {"LIBGL_ALWAYS_SOFTWARE": "1", "LP_NUM_THREADS": "0"}
_together: Barrier


class Unavailable(LabError):
    """A peer is not installed, or cannot draw on this machine."""


@contextmanager
def starting(peer: str, needs: str) -> Iterator[None]:
    """Wraps a peer's start, which fails in many ways when a package or a system library is missing."""
    try:
        yield
    except Exception as error:
        raise Unavailable(f"{peer} is left out: it needs {needs} ({type(error).__name__}: {error}).") from error


def rates(contender: Contender, cases: Sequence[Any], seconds: float) -> Sequence[float | None]:
    """Jobs per second in each case, summed over the cores; all None, with a message, for an unavailable peer."""
    context, cores = multiprocessing.get_context("spawn"), cpu_count()
    with ProcessPoolExecutor(cores, context, _join, (context.Barrier(cores),)) as pool:
        futures = [pool.submit(_on_one_core, contender, cases, seconds) for _ in range(cores)]
        try:
            return [sum(each) for each in zip(*[future.result() for future in futures], strict=True)]
        except Unavailable as error:
            print(f"labkit: {error}", file=sys.stderr)
            return [None] * len(cases)


def shown(rate: float | None) -> int | None:
    return round(rate) if rate else None


def ratio(ours: float | None, theirs: float | None) -> float | None:
    return round(ours / theirs, 1) if ours and theirs else None


def _join(barrier: Barrier) -> None:
    global _together
    _together = barrier
    os.environ.update(SETTINGS)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # what peers print would spoil the JSON


def _on_one_core(contender: Contender, cases: Sequence[Any], seconds: float) -> list[float]:
    try:
        return [_rate(contender(case), seconds) for case in cases]
    except BrokenBarrierError:
        return []  # another core failed, and reports why
    except BaseException:
        _together.abort()
        raise


def _rate(job: Job, seconds: float) -> float:
    _together.wait()
    done, left_out, started = 0, 0.0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds or not done:
        left_out += job()
        done += 1
    return done / (elapsed - left_out)
