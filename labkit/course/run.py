"""Execute a notebook with papermill, and say how it went."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread
from typing import Any

import papermill
import psutil
from nbclient.exceptions import DeadKernelError

from labkit.core.errors import LabError
from labkit.core.paths import resource


@dataclass(frozen=True)
class Run:
    lesson: str
    seconds: float
    peak_bytes: int  # of the kernel and its workers together
    failure: str  # the failing cell and its error, or "" if the notebook ran to the end

    def row(self) -> dict[str, str]:
        return {
            "lesson": self.lesson,
            "time": f"{self.seconds:.0f} s",
            "memory": f"{self.peak_bytes / 1e9:.1f} GB",
            "status": "failed" if self.failure else "ok",
            "failing cell": self.failure,
        }


def refuse_in_place(notebooks: list[Path], out: Path) -> None:
    """Executed copies may replace earlier executed copies, but never a lesson or someone's work."""
    if len({path.name for path in notebooks}) < len(notebooks):
        raise LabError("Two of these notebooks have the same name: run them one at a time, with different --out.")
    for path in notebooks:
        if not path.is_file():
            raise LabError(f"There is no notebook {path}.")
        target = out / path.name
        protected = out.resolve() in (path.parent.resolve(), resource("solutions"), resource("notebooks"))
        if protected or (target.exists() and b'"papermill": {' not in target.read_bytes()):
            raise LabError(f"That would write over {target}: choose another folder with --out.")


def run_notebook(notebook: Path, out: Path, parameters: Mapping[str, Any], timeout_s: int | None = None) -> Run:
    """Write the executed copy into `out`, which is also the folder that it runs in."""
    out.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("JUPYTER_PREFER_ENV_PATH", "1")  # this environment's kernel, not another called python3
    start, failure = time.monotonic(), ""
    with _memory_samples() as samples:
        try:
            papermill.execute_notebook(
                _literal(notebook),
                _literal(out / notebook.name),
                dict(parameters),
                kernel_name="python3",
                cwd=out,
                progress_bar={"desc": notebook.stem, "leave": False, "disable": None},
                execution_timeout=timeout_s,
            )
        except papermill.PapermillExecutionError as error:
            if error.ename == "KeyboardInterrupt":
                raise KeyboardInterrupt from error
            failure = (
                f"In [{error.exec_count}] `{_first_line(error.source)}`: {error.ename}: {_first_line(error.evalue)}"
            )
        except (DeadKernelError, TimeoutError) as error:
            cells = papermill.iorw.load_notebook_node(str(out / notebook.name)).cells
            last = [cell for cell in cells if cell.metadata.papermill.get("start_time")][-1]
            reason = "the kernel died" if isinstance(error, DeadKernelError) else f"still running after {timeout_s} s"
            failure = f"`{_first_line(last.source)}`: {reason}"
        except Exception as error:  # such as a file that is no notebook: the other lessons still run
            failure = f"{type(error).__name__}: {_first_line(str(error))}"
    return Run(notebook.stem, time.monotonic() - start, max(samples), failure)


def resident_bytes(processes: list[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.Error):  # it has just ended
            total += process.memory_info().rss
    return total


@contextmanager
def _memory_samples() -> Iterator[list[int]]:
    samples, done, me = [0], Event(), psutil.Process()
    earlier = set(me.children(recursive=True))

    def sample() -> None:
        while not done.wait(0.2):
            samples.append(resident_bytes([child for child in me.children(recursive=True) if child not in earlier]))

    Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


def _literal(path: Path) -> str:
    """papermill takes a path for a format string."""
    return str(path.resolve()).replace("{", "{{").replace("}", "}}")


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:100]
