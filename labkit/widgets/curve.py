"""A loss curve that grows while a network trains, and stays in the notebook as a plain picture."""

import io
import time

import numpy as np
from IPython import get_ipython
from IPython.display import DisplayHandle, Image
from matplotlib.figure import Figure

REDRAW_S = 3.0  # a drawing takes about 0.1 s away from training


class LiveCurve:
    """Pass one as `report` to `labkit.core.training.fit`, or call it as `curve(step, steps, value)` in any loop."""

    def __init__(self, title: str = "", label: str = "loss", x_label: str = "step") -> None:
        self.title, self.label, self.x_label = title, label, x_label
        self.values: dict[int, float] = {}
        self._output: DisplayHandle | None = None
        self._drawn_at = -np.inf

    def __call__(self, step: int, steps: int, value: float) -> None:
        """Add a point. Steps count from 1, and the picture is always drawn at the last one."""
        if step in self.values:  # a new run gets a new picture
            self.values, self._output, self._drawn_at = {}, None, -np.inf
        self.values[step] = float(value)
        if get_ipython() is None or (step < steps and time.monotonic() - self._drawn_at < REDRAW_S):
            return
        png = io.BytesIO()
        self.figure(steps).savefig(png, format="png", dpi=90)
        picture = Image(png.getvalue(), alt=f"{self.label} against {self.x_label}: {value:.3g} at {step} of {steps}")
        if self._output is None:
            self._output = DisplayHandle()
            self._output.display(picture)
        else:
            self._output.update(picture)
        self._drawn_at = time.monotonic()

    def figure(self, steps: int) -> Figure:
        """Every point faintly, under their running mean."""
        x, y = np.array(sorted(self.values.items())).T
        window = np.ones(max(1, len(y) // 25))
        mean = np.convolve(y, window)[: len(y)] / np.minimum(np.arange(1, len(y) + 1), len(window))
        figure = Figure(figsize=(6, 2.4), layout="constrained")
        axes = figure.subplots()
        axes.plot(x, y, color="#0072b2", alpha=0.25, linewidth=0.8)
        axes.plot(x, mean, color="#0072b2", marker="o" if len(y) < 25 else "", markersize=3)
        axes.set(xlim=(0, steps), xlabel=self.x_label, ylabel=self.label)
        if y.min() > 0 and y.max() > 30 * y.min():
            axes.set_yscale("log")
        axes.set_title(self.title, loc="left", fontsize=10)
        axes.set_title(f"{self.label} {mean[-1]:.3g}", loc="right", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        return figure
