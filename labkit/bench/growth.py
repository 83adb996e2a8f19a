"""How a command's time and memory grow when it is given ten times the work."""

import multiprocessing
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from joblib.externals.loky import get_reusable_executor
from tqdm.auto import tqdm

from labkit.core.errors import LabError
from labkit.course.run import resident_bytes

# A command, which ends with the option that sets its size, and the smaller size.
COMMANDS = (
    ("demonstrate --episodes", 12),
    ("train arm --budget smoke --frames", 640),
    ("eval arm --dev --trials", 8),
    ("eval nav --split dev --perfect-maps --episodes", 32),
    ("eval nav --split dev --episodes", 8),
)


def growth_rows(commands: Sequence[tuple[str, int]] = COMMANDS, times: int = 1) -> list[dict[str, Any]]:
    return [_grow(command, times * size) for command, size in tqdm(commands, "timing commands", leave=False)]


def _grow(command: str, size: int) -> dict[str, Any]:
    """One new process runs the command three times. The first run loads everything, and is not reported."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        runs = [_watch(pool, command, count, seed) for seed, count in enumerate((size // 2, size, 10 * size))]
        pool.submit(_stop_workers).result()
    _, (small_s, small_gb), (large_s, large_gb) = runs
    return {
        "command": f"`labkit {command} N`",
        "N": f"{size:,} and {10 * size:,}",
        "time (s)": f"{small_s:.1f} and {large_s:.1f}",
        "time ratio": round(large_s / small_s, 1),
        "peak memory (GB)": f"{small_gb:.2f} and {large_gb:.2f}",
        "memory ratio": round(large_gb / small_gb, 2),
    }


def _watch(pool: ProcessPoolExecutor, command: str, size: int, seed: int) -> tuple[float, float]:
    """A run's seconds, and the most gigabytes that it and its workers held at once."""
    run, most_bytes = pool.submit(_run, command, size, seed), 0
    while not most_bytes or not run.done():
        wait([run], timeout=0.1)
        most_bytes = max(most_bytes, resident_bytes(psutil.Process().children(recursive=True)))
    return run.result(), most_bytes / 1e9


def _run(command: str, size: int, seed: int) -> float:
    from labkit.cli import main

    with TemporaryDirectory() as folder, redirect_stdout(StringIO()), redirect_stderr(StringIO()) as errors:
        # A seed of its own, so that no run finds its scenarios in memory.
        more = {"demonstrate": ["--out", str(Path(folder, "made.npz"))], "train": ["--out", folder]}
        words = command.split()
        started = time.perf_counter()
        if main([*words, str(size), *more.get(words[0], ["--seed", str(seed + 1)])]):
            raise LabError(f"`labkit {command} {size}` failed: {errors.getvalue().splitlines()[-1]}")
        return time.perf_counter() - started


def _stop_workers() -> None:
    """Idle workers would keep the process from ending for minutes."""
    get_reusable_executor(reuse=True).shutdown()
