"""What the robots' panels share: the preflight, Go, and a Stop that is heard while the robot moves."""

import threading
import time
from collections.abc import Callable

import traitlets

from labkit.core.errors import LabError
from labkit.robots.safety import Robot
from labkit.widgets.base import HERE, LabWidget, script
from labkit.widgets.interrupts import stop_robots_on_interrupt

UNHEARD_S = 0.4  # a real robot halts if the page is silent for this long, because its Stop could not be heard either


def panel_script(name: str) -> str:
    """A panel's JavaScript, after `goControls`."""
    return script("go_panel") + (HERE / f"{name}.js").read_text(encoding="utf-8")


class GoPanel(LabWidget):
    """A run has a thread of its own, so that the kernel is free to hear Stop. A subclass adds `go` and `_show`."""

    actions: tuple[str, ...] = ("refresh", "go", "stop", "check")

    real = traitlets.Bool().tag(sync=True)
    running = traitlets.Bool().tag(sync=True)
    status = traitlets.Unicode().tag(sync=True)
    findings: traitlets.List = traitlets.List().tag(sync=True)

    def __init__(self, robot: Robot, status: str) -> None:
        super().__init__(real=robot.real)
        self._robot, self._status = robot, status  # the run's thread writes `_status`, and never a trait
        self._thread, self._stopped = threading.Thread(), threading.Event()
        stop_robots_on_interrupt()

    def refresh(self) -> None:
        """Show the newest frame. The page asks several times a second, which also proves that it is still there."""
        self._heard_s = time.monotonic()
        self.running, self.status = self._thread.is_alive(), self._status
        self._show()

    def check(self) -> None:
        """Run the preflight."""
        if not self._thread.is_alive():
            self.findings = [[each.ok, each.name, each.detail] for each in self._robot.preflight()]

    def stop(self, reason: str = "Stop was pressed") -> None:
        self._stopped.set()
        self._robot.stop(reason)

    def close(self) -> None:
        if hasattr(self, "_thread") and self._thread.is_alive():
            self.stop("its panel was closed")
        super().close()

    def _show(self) -> None:
        raise NotImplementedError

    def _start(self, task: Callable[[], str], seconds: float) -> None:
        """Give the robot its go and do `task`, which returns the line to show afterwards."""
        if not self._thread.is_alive():
            self._stopped, self._status, self._heard_s = threading.Event(), "Checking…", time.monotonic()
            self._thread = threading.Thread(target=self._drive, args=(task, seconds), daemon=True)
            self._thread.start()
            if self.real:
                threading.Thread(target=self._listen, args=(self._thread,), daemon=True).start()
        self.refresh()

    def _drive(self, task: Callable[[], str], seconds: float) -> None:
        try:
            with self._robot.go(seconds):
                if self._stopped.is_set():
                    raise LabError("The robot was stopped before it set off.")
                self._status = "Moving. Stop, or Esc, halts it."
                self._status = task()
        except Exception as error:
            self._status = f"Not moving. {error if isinstance(error, LabError) else repr(error)}"

    def _unheard(self) -> str | None:
        quiet = self.real and time.monotonic() - self._heard_s > UNHEARD_S
        return "the page or the kernel went quiet, so Stop could not have been heard" if quiet else None

    def _listen(self, run: threading.Thread) -> None:
        while run.is_alive():
            if reason := self._unheard():
                self.stop(reason)
            run.join(0.05)
