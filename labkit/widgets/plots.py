"""Plots for the lessons, so that plotting code stays off their pages. Each returns a matplotlib figure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from labkit.core.errors import LabError
from labkit.core.figures import SKY, Picture, gallery, grid
from labkit.core.stats import wilson
from labkit.widgets.drawing import ACTION_NAMES, VIEW_PX, camera_frames, draw_arrow, draw_box, draw_path, draw_room

if TYPE_CHECKING:
    from labkit.nav.episodes import Episode

__all__ = ["bars", "drives", "filmstrip", "gallery", "top_view"]


def top_view(episodes: Sequence[Episode], columns: int = 4, titles: Sequence[str] | None = None) -> Picture:
    """Each episode's room from above: dark is what the robot can hit, pale what it passes under, orange its goal."""
    figure = grid(len(episodes), columns, aspect=0.9)
    for number, (axes, episode) in enumerate(zip(figure.axes, episodes, strict=True)):
        draw_room(axes, episode.scenario, len(episode.actions))
        draw_path(axes, episode.poses, episode.result)
        name = episode.scenario.category if titles is None else titles[number]
        axes.set_title(f"{name}: {episode.result}, step {len(episode.actions)}", fontsize=9)
    return figure


def filmstrip(episode: Episode, frames: int = 6) -> Picture:
    """Camera frames from start to end, each with the action taken there; the first has the goal's box."""
    figure = grid(min(frames, len(episode.poses)), 6, aspect=0.75)
    _draw_frames(figure.axes, episode)
    return figure


def drives(episodes: Sequence[Episode]) -> Picture:
    """A row for each episode: its path from above, beside five of its frames."""
    figure = grid(6 * len(episodes), 6, aspect=0.85)
    for row, episode in enumerate(episodes):
        above, *frames = figure.axes[6 * row : 6 * row + 6]
        draw_room(above, episode.scenario, len(episode.actions))
        draw_path(above, episode.poses, episode.result)
        above.set_title(episode.scenario.category, fontsize=9)
        _draw_frames(frames, episode)
    return figure


def _draw_frames(slots: Sequence[Axes], episode: Episode) -> None:
    last = len(episode.actions)
    steps = np.unique(np.linspace(0, last, len(slots)).round().astype(int))
    for axes, step, image in zip(
        slots, steps, camera_frames(episode.scenario, episode.poses[steps], steps), strict=False
    ):
        axes.imshow(image, extent=(0, VIEW_PX[0], VIEW_PX[1], 0))
        axes.set_title(f"{step}: {episode.result if step == last else ACTION_NAMES[episode.actions[step]]}", fontsize=9)
        if step < last:
            draw_arrow(axes, episode.actions[step])
    draw_box(slots[0], episode.scenario.goal_box(VIEW_PX))


def bars(labels: Sequence[str], successes: Sequence[int], trials: int | Sequence[int]) -> Picture:
    """Success rates with Wilson's 95% intervals. `trials` is one count for all bars, or one for each."""
    wins, counts = np.asarray(successes), np.asarray(trials)
    if not len(labels) or wins.shape != (len(labels),) or counts.shape not in ((), wins.shape):
        raise LabError("bars needs one count of successes for each label, and one count of trials for each or for all.")
    counts = np.broadcast_to(counts, wins.shape)
    if not (np.allclose(wins, wins.round()) and ((wins >= 0) & (wins <= counts) & (counts > 0)).all()):
        raise LabError("Successes are counts, not rates: whole numbers from 0 to the number of trials.")
    low, high = 100 * np.array([wilson(*pair) for pair in zip(wins, counts, strict=True)]).T
    rows, figure = np.arange(len(labels)), Picture(7, 0.7 + 0.36 * len(labels))
    axes = figure.subplots()
    axes.barh(rows, 100 * wins / counts, 0.7, color=SKY, tick_label=labels)
    axes.errorbar((low + high) / 2, rows, xerr=(high - low) / 2, fmt="none", ecolor="black", capsize=3)
    for row, (won, count) in enumerate(zip(wins, counts, strict=True)):
        axes.text(102, row, f"{won / count:.0%} ({won:.0f} of {count:.0f})", va="center", fontsize=9)
    axes.set(xlim=(0, 100), xlabel="success (%), with its 95% interval")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return figure
