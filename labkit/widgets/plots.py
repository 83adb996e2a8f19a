"""Plots for the lessons, so that plotting code stays off their pages. Each returns a matplotlib figure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from labkit.core.errors import LabError
from labkit.core.figures import SKY, Picture, gallery, grid
from labkit.core.stats import wilson
from labkit.widgets.drawing import ACTION_NAMES, VIEW_PX, camera_frames, draw_arrow, draw_box, draw_path, draw_room

if TYPE_CHECKING:
    from labkit.nav.episodes import Episode

__all__ = ["bars", "filmstrip", "gallery", "top_view"]


def top_view(episodes: Sequence[Episode], columns: int = 4, titles: Sequence[str] | None = None) -> Picture:
    """Each episode's room from above: dark is what the robot can hit, pale what it passes under, orange its goal."""
    figure = grid(len(episodes), columns, aspect=0.9)
    for number, (axes, episode) in enumerate(zip(figure.axes, episodes, strict=True)):
        draw_room(axes, episode.scenario)
        draw_path(axes, episode.poses, episode.result)
        name = episode.scenario.category if titles is None else titles[number]
        axes.set_title(f"{name}: {episode.result}, step {len(episode.actions)}", fontsize=9)
    return figure


def filmstrip(episode: Episode, frames: int = 6) -> Picture:
    """Camera frames from start to end, each with the action taken there; the first has the goal's box."""
    last = len(episode.actions)
    steps = np.unique(np.linspace(0, last, frames).round().astype(int))
    titles = [f"{step}: {episode.result if step == last else ACTION_NAMES[episode.actions[step]]}" for step in steps]
    figure = gallery(camera_frames(episode.scenario, episode.poses[steps]), titles, columns=6)
    draw_box(figure.axes[0], episode.scenario.goal_box(VIEW_PX))
    for axes, step in zip(figure.axes, steps[steps < last], strict=False):
        draw_arrow(axes, episode.actions[step])
    return figure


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
