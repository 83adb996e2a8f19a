"""What the widgets share: their script and style, their pictures' encoding, and how they answer the browser."""

import base64
import io
import traceback
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from matplotlib import colormaps
from matplotlib.colors import to_hex
from PIL import Image

from labkit.core.arrays import Array
from labkit.core.errors import LabError

HERE = Path(__file__).parent
PALETTE = [to_hex(colormaps["viridis"](level / 63)) for level in range(64)]


def script(name: str) -> str:
    """A widget's JavaScript after the shared helpers, since anywidget serves a single module."""
    return "\n".join((HERE / f"{each}.js").read_text(encoding="utf-8") for each in ("base", name))


def data_url(image: Array) -> str:
    jpeg = io.BytesIO()
    Image.fromarray(image).save(jpeg, "JPEG", quality=90, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()


class LabWidget(anywidget.AnyWidget):
    """The browser's message {"action": "name", ...} calls the method `name`, if it is among `actions`."""

    _css = (HERE / "base.css").read_text(encoding="utf-8")
    actions: tuple[str, ...] = ()

    error = traitlets.Unicode().tag(sync=True)  # one line
    details = traitlets.Unicode().tag(sync=True)  # the traceback, for an error that is no LabError
    palette: traitlets.List = traitlets.List(PALETTE).tag(sync=True)

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.on_msg(lambda _, message, buffers: self.receive(message, *buffers))

    def receive(self, message: dict[str, Any], *buffers: memoryview) -> None:
        """Act on a message. Jupyter would hide an exception in its log, so the widget shows it."""
        arguments = dict(message)
        action = arguments.pop("action", None)
        with self.hold_sync():
            self.error = self.details = ""
            try:
                if action not in self.actions:
                    raise LabError(f"This widget has no action {action!r}. Run its cell again.")
                getattr(self, action)(*buffers, **arguments)
            except LabError as error:
                self.error = str(error)
            except (Exception, KeyboardInterrupt) as error:  # the browser waits for an answer in any case
                self.error, self.details = f"{type(error).__name__}: {error}", traceback.format_exc()
        self.send({"done": action, "failed": bool(self.error)})


class SteppedWidget(LabWidget):
    """A widget with a slider over `steps` moments of an episode."""

    steps = 1
    step = traitlets.Int(0).tag(sync=True)

    def checked(self, step: int | None) -> int:
        """`step` if there is such a one; for None, the one on show."""
        if step is not None and not 0 <= step < self.steps:
            raise LabError(f"There is no step {step}: they run from 0 to {self.steps - 1}.")
        return self.step if step is None else step

    @traitlets.validate("step")
    def _check_step(self, proposal: Any) -> int:
        return self.checked(proposal["value"])
