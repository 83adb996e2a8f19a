"""Figures that show exactly once in a notebook and need no display anywhere else."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from labkit.core.arrays import Array
from labkit.core.errors import LabError

BLUE, ORANGE, SKY, RED = "#0072b2", "#e69f00", "#56b4e9", "#d55e00"  # from Okabe and Ito's colour-blind-safe set
GREY = "#888888"


class Picture(Figure):
    """A figure that pyplot does not know of, so a notebook shows it only as a cell's value or through `display`."""

    def __init__(self, width_in: float, height_in: float, layout: str = "constrained") -> None:
        super().__init__(figsize=(width_in, height_in), dpi=90, layout=layout, facecolor="white")  # type: ignore[arg-type]

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


def grid(count: int, columns: int, aspect: float, titled: bool = True) -> Picture:
    """`count` bare axes in rows, each `aspect` times as high as it is wide."""
    if count < 1 or columns < 1:
        raise LabError(f"There is nothing to draw: got {count} pictures for {columns} columns.")
    columns = min(columns, count)
    rows, width_in = -(-count // columns), min(10 / columns, 4)
    figure = Picture(columns * width_in, rows * (width_in * min(aspect, 2) + 0.25 * titled))
    for number in range(count):
        figure.add_subplot(rows, columns, number + 1).axis("off")
    return figure


def gallery(
    images: Sequence[Array] | Array,
    titles: Sequence[str] | None = None,
    columns: int = 4,
    cmap: str = "viridis",
    limits: tuple[float, float] | None = None,
) -> Picture:
    """RGB images or 2-D maps in rows. Each map is coloured over its own range, or all over `limits`."""
    arrays, names = [np.asarray(image) for image in images], [] if titles is None else list(titles)
    aspect = max((array.shape[0] / array.shape[1] for array in arrays), default=1)
    figure = grid(len(arrays), columns, aspect, titled=bool(names))
    slots, (low, high) = figure.axes, limits or (None, None)
    for axes, array in zip(slots, arrays, strict=True):
        drawn = axes.imshow(array, cmap, vmin=low, vmax=high, extent=(0, array.shape[1], array.shape[0], 0))
        if array.ndim == 2:
            figure.colorbar(drawn, axes.inset_axes((1.02, 0, 0.04, 1))).ax.tick_params(labelsize=7)
    for axes, name in zip(slots, names, strict=False):
        axes.set_title(name, fontsize=9)
    return figure
