"""Replay an arm trial frame by frame, with the network's heatmaps and predicted positions on top."""

from pathlib import Path

import anywidget
import traitlets
from matplotlib.figure import Figure

from labkit.arm.episodes import score
from labkit.arm.expert import stage_of
from labkit.arm.pictures import KEYPOINT_COLOURS, filmstrip, predicted_pixels, with_heatmaps
from labkit.arm.trials import Trial
from labkit.arm.workcell import STEP_S
from labkit.widgets.base import data_url


class Replay(anywidget.AnyWidget):
    """Everything is sent to the browser once, so playing and scrubbing need no kernel."""

    _esm = Path(__file__).with_suffix(".js")
    _css = Path(__file__).with_suffix(".css")

    frames: traitlets.List = traitlets.List().tag(sync=True)  # data URLs
    heatmaps: traitlets.List = traitlets.List().tag(sync=True)  # the same frames under their heatmaps, if any
    predictions: traitlets.List = traitlets.List().tag(sync=True)  # the cube and the tip, as fractions of the frame
    captions: traitlets.List = traitlets.List().tag(sync=True)
    colours: traitlets.Dict = traitlets.Dict(KEYPOINT_COLOURS).tag(sync=True)
    outcome = traitlets.Unicode().tag(sync=True)

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        pairs = zip(trial.images, trial.beliefs, strict=False)
        super().__init__(
            frames=[data_url(image) for image in trial.images],
            heatmaps=[data_url(with_heatmaps(image, b.heatmaps)) for image, b in pairs if b.heatmaps is not None],
            predictions=(predicted_pixels(trial) / len(trial.images[0])).round(4).tolist(),
            captions=[_caption(trial, step) for step in range(len(trial.images))],
            outcome=", ".join(f"{mark}: {'yes' if met else 'no'}" for mark, met in score(trial.episode).items()),
        )

    def picture(self) -> Figure:
        """The static version, for GitHub and for print."""
        return filmstrip(self.trial)


def _caption(trial: Trial, step: int) -> str:
    state, command = trial.episode.states[step], trial.episode.commands[step]
    lines = [
        f"{step * STEP_S:.1f} s, stage: {stage_of(state)}",
        f"gripper command: {command.gripper or 'none'}",
        "rad/s: " + " ".join(f"{velocity:+.2f}" for velocity in command.velocities),
    ]
    if trial.beliefs:
        error_m = ((trial.beliefs[step].cube_m - state.cube_m) ** 2).sum() ** 0.5
        lines.append(f"predicted cube: {100 * error_m:.1f} cm off")
    return "\n".join(lines)
