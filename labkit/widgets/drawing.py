"""Rooms from above, paths, boxes and arrows, for the static pictures. base.js draws the same in the browser."""

from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Circle, Rectangle
from matplotlib.patheffects import withStroke
from scipy.spatial import ConvexHull

from labkit.core.arrays import Array
from labkit.core.figures import BLUE, RED, SKY
from labkit.core.images import Box
from labkit.nav.arena import Scenario
from labkit.nav.footprints import footprints
from labkit.nav.motion import STOP, TURNS_RAD
from labkit.world.render import render

VIEW_PX = (336, 252)  # frames for people to look at: twice what the robot's camera gives
ACTION_NAMES = [f"{'left' if d > 0 else 'right'} {abs(d):.0f}°" if d else "ahead" for d in np.degrees(TURNS_RAD[:STOP])]
ACTION_NAMES.append("stop")
FILLS = {"above": "#e6e6e6", "goal-above": "#f9e3b3", "obstacle": "#707070", "goal": "#e69f00"}
END_MARKS = {"arrived": "*", "crashed": "X"}


def camera_frames(scenario: Scenario, poses: Array, steps: Iterable[int] | None = None) -> list[Array]:
    """The view from each pose, reached after that many `steps`: by default one pose follows another."""
    scene, moments = scenario.scene(), zip(count() if steps is None else steps, poses, strict=False)
    return [render(scenario.moved(scene, t), scenario.camera.at(*pose), VIEW_PX).rgb for t, pose in moments]


def floor_plan(scenario: Scenario, t: int = 0) -> dict[str, Any]:
    """A room as plain data: each piece of furniture's whole outline, and the parts of it that the robot can hit."""
    room, goals, shifts = scenario.room, scenario.goals, scenario.shifts(t)
    shapes: dict[str, list[Any]] = {kind: [] for kind in FILLS}
    for item in room.items:
        points = (
            np.vstack([part.mesh.vertices[:, :2] for part in room.parts if part.body == item.body]) + shifts[item.body]
        )
        shapes["goal-above" if item.body in goals else "above"].append(rounded(points[ConvexHull(points).vertices]))
    corners, outlines = footprints(room)
    for body, first, size in outlines[:, :3].astype(int):
        shapes["goal" if body in goals else "obstacle"].append(rounded(corners[first : first + size] + shifts[body]))
    low, high = next((i.low[:2], i.high[:2]) for i in room.items if i.body == scenario.goal) + shifts[scenario.goal]
    label = (low[0] + high[0]) / 2, low[1] - 0.2 if scenario.start[1] > high[1] else high[1] + 0.2  # off the way there
    label = label[0], np.clip(label[1], 0.2, room.size_m[1] - 0.2)
    return {"size": rounded(room.size_m), "shapes": shapes, "label": rounded(label), "radius": scenario.radius_m}


def rounded(values: Any) -> list[Any]:
    """Nested lists with three decimals, for the browser."""
    return np.asarray(values, float).round(3).tolist()


def draw_room(axes: Axes, scenario: Scenario, t: int = 0) -> None:
    """The room after `t` steps, with the line of each person who walks in it."""
    plan = floor_plan(scenario, t)
    for mover in scenario.movers:
        if mover.body != scenario.goal:
            axes.plot(*np.transpose([mover.origin, np.add(mover.origin, mover.way)]), ":", color=RED, linewidth=1.2)
    for kind, outlines in plan["shapes"].items():
        axes.add_collection(PolyCollection(outlines, color=FILLS[kind], linewidth=0.6))
    x, y = plan["label"]
    label = axes.text(x, y, "goal", ha="center", va="center", size=8, path_effects=outline("white", 2), clip_on=True)
    label.set_in_layout(False)
    axes.set(xlim=(-0.1, plan["size"][0] + 0.1), ylim=(-0.1, plan["size"][1] + 0.1), aspect="equal")
    axes.axis("off")


def draw_path(axes: Axes, poses: Array, result: str = "", colour: str = BLUE, **style: Any) -> None:
    """A path from a dot to a star if it arrived, or to a cross if it crashed."""
    axes.plot(poses[:, 0], poses[:, 1], color=colour, marker="o", markevery=[0], markersize=4, **style)
    draw_end(axes, poses[-1], result, colour)


def draw_end(axes: Axes, pose: Array, result: str, colour: Any) -> None:
    if result in END_MARKS:
        axes.plot(*pose[:2], END_MARKS[result], color=colour, mec="black", mew=0.6, markersize=10, zorder=5)


def draw_robot(axes: Axes, pose: Array, radius_m: float) -> None:
    x, y, heading = pose
    axes.add_patch(Circle((x, y), radius_m, fill=False, edgecolor="black", zorder=4))
    axes.plot([x, x + radius_m * np.cos(heading)], [y, y + radius_m * np.sin(heading)], color="black", zorder=4)


def draw_box(axes: Axes, box: Box) -> None:
    x0, y0, x1, y1 = box
    axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, ec="white", lw=1.5, path_effects=outline()))


def draw_arrow(axes: Axes, action: int, baseline: bool = False) -> None:
    """An action on an image, from the middle of its lower edge: wide and white, or thin and blue for the baseline."""
    width, height = axes.get_xlim()[1], axes.get_ylim()[0]
    x, y, length = width / 2, 0.95 * height, min(width, height) * (0.42 if baseline else 0.3)
    axes.autoscale(False)
    if action == STOP:
        axes.text(x, y, "stop", color="white", ha="center", weight="bold", path_effects=outline())
        return
    tip = x - length * np.sin(TURNS_RAD[action]), y - length * np.cos(TURNS_RAD[action])
    shape = {"width": 2, "headwidth": 8, "headlength": 8} if baseline else {"width": 5, "headwidth": 14}
    colours = {"facecolor": SKY if baseline else "white", "edgecolor": "black", "linewidth": 0.8}
    axes.annotate("", tip, (x, y), arrowprops=shape | colours)


def draw_values(axes: Axes, values: Array, chosen: int | None, colours: Any = BLUE, digits: int = 3) -> None:
    """A dot for each action, placed from the least value to the greatest: bars from 0 would all look alike."""
    rows = np.arange(len(values))
    axes.hlines(rows, 0, 1, color="#cccccc", zorder=0)
    axes.scatter(shades(values), rows, 60, color=colours, edgecolor="black", linewidth=0.6)
    axes.set_yticks(rows, ACTION_NAMES)
    for row, name in enumerate(axes.get_yticklabels()):
        weight = "bold" if row == chosen else "normal"
        axes.text(1.12, row, f"{values[row]:.{digits}f}", va="center", fontsize=8, weight=weight)
        name.set_fontweight(weight)
    axes.set(xlim=(-0.1, 1.6), ylim=(len(values) - 0.5, -0.5), xticks=[], frame_on=False)
    axes.tick_params(labelsize=8, length=0)


def shades(values: Array) -> Array:
    """0 for the least of the values, up to 1 for the greatest."""
    return (values - values.min()) / max(np.ptp(values), 1e-9)


def outline(colour: str = "black", width: float = 3.5) -> list[Any]:
    return [withStroke(linewidth=width, foreground=colour)]
