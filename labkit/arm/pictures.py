"""Figures of the arm's episodes, heatmaps and trials. Each function returns a matplotlib figure."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby, product
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon
from matplotlib.patheffects import withStroke
from PIL import Image

from labkit.arm.episodes import Episode
from labkit.arm.expert import STAGES, stage_of
from labkit.arm.heatmaps import KEYPOINTS
from labkit.arm.trials import CELLS, Trial, place_of
from labkit.arm.workcell import STEP_S
from labkit.core.arrays import Array
from labkit.core.figures import BLUE, ORANGE, Picture, gallery
from labkit.world.camera import project

KEYPOINT_COLOURS = dict(zip(KEYPOINTS, ("#e69f00", "#56b4e9", "#f0e442", "#ffffff"), strict=True))
CURVE_STYLES = (("sim", "o-", 0.98), ("standin", "s--", 1.02))  # shifted a little, so that the intervals do not overlap
STAGE_COLOURS = dict(zip(STAGES, ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#000000"), strict=True))


def with_heatmaps(image: Array, heatmaps: Array) -> Array:
    """The image, dimmed, under one patch of colour for each keypoint's (rows, columns) heatmap."""
    shown = 0.75 * image
    for heatmap, colour in zip(heatmaps, KEYPOINT_COLOURS.values(), strict=True):
        large = Image.fromarray(np.asarray(heatmap, np.float32)).resize(image.shape[1::-1], Image.Resampling.BILINEAR)
        cover = (2.5 * np.asarray(large)[..., None]).clip(0, 0.85)
        shown = (1 - cover) * shown + cover * 255 * np.array(to_rgb(colour))
    return shown.astype(np.uint8)


def predicted_pixels(trial: Trial) -> Array:
    """(steps, 2, 2): where the network's 3-D guesses for the cube and the tip fall in the picture."""
    guesses_m = np.array([(belief.cube_m, belief.tip_m) for belief in trial.beliefs]).reshape(-1, 2, 3)
    return project(guesses_m, trial.look.view, trial.images[0].shape[:2])


def filmstrip(trial: Trial, count: int = 5) -> Figure:
    """Frames from start to end; if a network drove, a second row shows what it made of them."""
    steps = np.linspace(0, len(trial.images) - 1, count).astype(int)
    frames = [trial.images[step] for step in steps]
    titles = [f"{step * STEP_S:.1f} s" for step in steps]
    if not trial.beliefs:
        return gallery(frames, titles, count)
    heatmaps = [trial.beliefs[step].heatmaps for step in steps]
    seen = [frame if maps is None else with_heatmaps(frame, maps) for frame, maps in zip(frames, heatmaps, strict=True)]
    figure = gallery(frames + seen, titles, count)
    outline = [withStroke(linewidth=2.5, foreground="black")]
    for axes, pixels in zip(figure.axes[count:], predicted_pixels(trial)[steps], strict=True):
        axes.autoscale(False)
        for pixel, marker in zip(pixels, "s+", strict=True):
            axes.plot(*pixel, marker, color="white", fillstyle="none", markersize=11, path_effects=outline)
    key = "Heatmaps: cube orange, basket blue, fingers yellow and white. " * (heatmaps[0] is not None)
    figure.supxlabel(key + "Predicted positions: cube □, tip +.", fontsize=9)
    return figure


def paths_figure(episodes: Mapping[str, Episode]) -> Figure:
    """The tip's path from above and its height over time, coloured by the expert's stage, for each named episode."""
    figure = Picture(9, 2.7 * len(episodes))
    grid = figure.subplots(len(episodes), 2, squeeze=False)
    for (above, height), (name, episode) in zip(grid, episodes.items(), strict=True):
        tips_m, first = np.array([state.tip_m for state in episode.states]), 0
        for stage, run in groupby(stage_of(state) for state in episode.states):
            last = first + len(list(run))
            part = tips_m[first : last + 1]
            above.plot(part[:, 1], part[:, 0], ".-", color=STAGE_COLOURS[stage], markersize=4)
            height.plot((first + np.arange(len(part))) * STEP_S, part[:, 2], ".-", color=STAGE_COLOURS[stage])
            first = last
        for label, (x_m, y_m, _) in (("cube", episode.layout.cube_m), ("basket", episode.layout.basket_m)):
            above.annotate(label, (y_m, x_m), (0, -14), textcoords="offset points", ha="center", fontsize=9)
        above.set(title=name, xlabel="y (m)", ylabel="x (m)", xlim=(-0.55, 0.55), ylim=(0.7, 0.1), aspect="equal")
        height.set(xlabel="time (s)", ylabel="tip's height (m)", ylim=(0, None))
    key = [Patch(color=colour, label=stage) for stage, colour in STAGE_COLOURS.items()]
    figure.legend(handles=key, loc="outside right center", frameon=False)
    return figure


def curves_figure(curves: Mapping[str, Array], x_label: str, y_label: str) -> Figure:
    """A few named curves, each against its index."""
    figure = Picture(7, 2.6)
    axes = figure.subplots()
    for (name, values), colour, dashes in zip(curves.items(), STAGE_COLOURS.values(), ("-", "--", ":"), strict=False):
        axes.plot(values, dashes, color=colour, label=name)
    axes.set(xlabel=x_label, ylabel=y_label)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def data_curve(rows: Sequence[Mapping[str, Any]]) -> Picture:
    """Success against frames drawn, with 95% intervals, from the rows of the study's curve."""
    figure = Picture(7.5, 3.4)
    axes = figure.subplots()
    for (model, colour), (test, style, shift) in product((("lab", BLUE), ("paper", ORANGE)), CURVE_STYLES):
        points = [row for row in rows if row["model"] == model]
        if not points:
            continue
        frames = np.array([int(row["frames drawn"].replace(",", "")) for row in points])
        rate, low, high = np.array([re.findall(r"[\d.]+", row[f"{test} full"]) for row in points], float).T
        spans = np.maximum([rate - low, high - rate], 0)
        axes.errorbar(shift * frames, rate, spans, fmt=style, color=colour, elinewidth=0.8, label=f"{model}, {test}")
    axes.set(xscale="log", xlabel="frames drawn for training", ylabel="full task (%)", ylim=(-3, 103))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def grid_figure(marks: Sequence[Mapping[str, bool]]) -> Figure:
    """The paper's grid, as the camera sees the table: a square for each cube cell, a triangle for each basket side."""
    outcomes: dict[tuple[int, int, bool], list[bool]] = {}
    for number, trial in enumerate(marks):
        outcomes.setdefault(place_of(number), []).append(trial["full"])
    figure = Picture(4.4, 4.7)
    axes = figure.subplots()
    for (row, column, left), results in outcomes.items():
        corners = np.array([(0, 0), (1, 1), (1, 0) if left else (0, 1)]) + (column, row)
        colour = "#56b4e9" if all(results) else "#f0e442" if any(results) else "#d55e00"
        axes.add_patch(Polygon(corners, facecolor=colour, edgecolor="white"))
        x, y = corners.mean(axis=0)
        axes.text(x, y, f"{sum(results)}/{len(results)}", ha="center", va="center", fontsize=8)
    axes.set(xlim=(0, CELLS), ylim=(CELLS, 0), xticks=[], yticks=[], aspect="equal")
    axes.set_title(f"Full task: {sum(trial['full'] for trial in marks)} of {len(marks)}")
    axes.set_xlabel("10 cm cells; the arm stands above the top row.\nEach triangle is on the side of its basket.")
    return figure
