"""A picture that follows one control."""

from collections.abc import Callable
from typing import Any

from ipywidgets import Image, VBox

from labkit.core.figures import Picture


def redrawn(draw: Callable[[Any], Picture], control: Any) -> VBox:
    """`control` above `draw(control.value)`, which is drawn again whenever the value changes.

    Unlike `ipywidgets.interact` it uses no Output widget, on which papermill can hang, and it hides no errors.
    """
    image = Image(value=draw(control.value)._repr_png_(), format="png")
    control.observe(lambda change: setattr(image, "value", draw(change.new)._repr_png_()), "value")
    return VBox([control, image])
