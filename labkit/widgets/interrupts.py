"""Jupyter's interrupt button, made to stop robots that are driven from a thread."""

from typing import Any

from IPython import get_ipython

from labkit.robots.safety import stop_all


def stop_robots_on_interrupt() -> None:
    """An idle kernel ignores the button, and a busy one interrupts only its cell. Call this from a cell."""
    shell = get_ipython()
    if shell is not None and hasattr(shell, "kernel"):
        shell.kernel.saved_sigint_handler = _interrupted  # which ipykernel installs whenever no cell is running
        if _after_cell not in shell.events.callbacks["post_run_cell"]:
            shell.events.register("post_run_cell", _after_cell)


def _interrupted(*_: object) -> None:
    stop_all("it was interrupted")


def _after_cell(result: Any) -> None:
    if result is not None and isinstance(result.error_in_exec, KeyboardInterrupt):
        _interrupted()
