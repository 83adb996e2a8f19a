"""Type names used throughout labkit."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Size = tuple[int, int]  # (width, height) in pixels
Vector = tuple[float, float, float]
