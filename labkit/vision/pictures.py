"""Pictures of maps for the lessons, and the one real photo with true depth that needs no download."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from labkit.core.arrays import Array
from labkit.core.figures import BLUE, ORANGE, SKY, Picture
from labkit.core.images import Box


@dataclass(frozen=True, eq=False)
class Panel:
    """An image, or a map coloured from `low` to `high`, with an optional box and marked point."""

    title: str
    values: Array  # (height, width, 3) uint8, or (rows, columns)
    low: float = 0.0
    high: float = 1.0
    box: Box | None = None  # in the pixels of `values`
    point: tuple[float, float] | None = None  # in fractions of the width and height


def depth_panel(title: str, depth_m: Array, far_m: float = 4.0) -> Panel:
    """Depth with near things bright, like the other maps."""
    return Panel(title, depth_m, low=far_m, high=0.0)


def figure_of(*rows: list[Panel]) -> Picture:
    """Rows of panels. A row's last map carries the colour scale, as does any map with a different one to its right."""
    columns = max(map(len, rows))
    figure = Picture(10, len(rows) * (7 / columns + 0.3), layout="compressed")
    for row, slots in zip(rows, figure.subplots(len(rows), columns, squeeze=False), strict=True):
        for axes in slots:
            axes.axis("off")
        for index, (panel, axes) in enumerate(zip(row, slots, strict=False)):
            scales = [(later.low, later.high) for later in row[index + 1 :] if later.values.ndim == 2]
            _draw(axes, panel, with_scale=panel.values.ndim == 2 and (panel.low, panel.high) not in scales)
    return figure


def _draw(axes: Axes, panel: Panel, with_scale: bool) -> None:
    height, width = panel.values.shape[:2]
    low, high = sorted((panel.low, panel.high))
    colours = "viridis" if panel.low < panel.high else "viridis_r"
    drawn = axes.imshow(panel.values, colours, vmin=low, vmax=high, extent=(0, width, height, 0))
    axes.set_title(panel.title, fontsize=9)
    if with_scale:
        axes.figure.colorbar(drawn, ax=axes, shrink=0.8).ax.tick_params(labelsize=8)
    if panel.box:
        x0, y0, x1, y1 = panel.box
        for colour, line in (("black", 4), ("white", 2)):
            axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, edgecolor=colour, linewidth=line))
    if panel.point:
        axes.plot(panel.point[0] * width, panel.point[1] * height, "X", color="white", mec="black", markersize=11)


def tradeoff_figure(curves: Mapping[str, Array]) -> Picture:
    """Recall against precision. curves: a name -> (thresholds, 2) pairs of them."""
    figure = Picture(5, 3)
    axes = figure.subplots()
    for (name, pairs), marker, colour in zip(curves.items(), "os^", (BLUE, ORANGE, SKY), strict=False):
        axes.plot(*np.transpose(pairs), marker=marker, color=colour, label=name)
    axes.set(xlabel="recall: obstacles noticed", ylabel="precision: alarms that are real")
    axes.legend()
    return figure


def motorcycle() -> tuple[Array, Array, Array]:
    """A real stereo pair, left then right, and the left photo's depth in metres (0 where unknown).

    From the Middlebury 2014 data (Scharstein et al.), as scikit-image installs it. Nothing here is trained on it.
    """
    from skimage.data import stereo_motorcycle

    left, right, disparity_px = stereo_motorcycle()
    focal_px, baseline_m, offset_px = 994.978, 0.193001, 31.086
    return left, right, np.nan_to_num(focal_px * baseline_m / (disparity_px + offset_px))
