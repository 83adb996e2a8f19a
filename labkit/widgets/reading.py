"""What the robot makes of one image, and its picture. The score-map widget and `labkit maps` share both."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from labkit.core.arrays import Array
from labkit.core.figures import Picture
from labkit.core.images import Box, check_box, check_image, resize
from labkit.nav.arena import Scenario, robot_row
from labkit.nav.baselines import matching
from labkit.nav.episodes import Episode
from labkit.nav.motion import STOP
from labkit.nav.navigator import Navigator
from labkit.nav.senses import COLLISION, GOAL
from labkit.widgets.drawing import ACTION_NAMES, VIEW_PX, draw_arrow, draw_box, draw_values
from labkit.world.camera import Camera

WORKING_PX = 1600  # a longer photo is shrunk to this once, so that each new box on it is quick
SHOWN_PX = 800

GoalSpec = Sequence[float] | str | None  # a box (x0, y0, x1, y1) in the image's pixels, or a category's name


@dataclass(frozen=True, eq=False)
class Reading:
    caption: str
    collision: Array  # (rows, columns), like the next two
    goal: Array | None = None
    distance: Array | None = None
    box: Box | None = None
    q: Array | None = None
    action: int | None = None
    baseline: int | None = None  # what goal matching would do
    category: str | None = None


def at_most(image: Array, side_px: int) -> Array:
    """The image, shrunk if need be so that neither side is longer than `side_px`."""
    height, width = image.shape[:2]
    scale = min(1, side_px / max(height, width))
    return resize(image, max(1, round(width * scale)), max(1, round(height * scale)))


class Reader:
    """One image, put through the backbone once and then asked about any number of goals."""

    def __init__(self, image: Array, navigator: Navigator, camera: Camera | None) -> None:
        height, width = check_image(image).shape[:2]
        self.size, working = (width, height), at_most(image, WORKING_PX)
        self.shown = at_most(working, SHOWN_PX)
        (self.features,) = navigator.eyes.encode([working])
        # A navigator of its own, because the caller's may be in the middle of an episode.
        self.navigator = Navigator(navigator.policy, navigator.eyes, camera, navigator.radius_m)

    def read(self, goal: GoalSpec) -> Reading:
        """The maps, and the first step of an episode that starts here."""
        navigator = self.navigator
        if goal is None:
            (maps,) = navigator.eyes.maps_from([self.features], None, [navigator.camera])
            return Reading("No goal yet.", maps.collision, distance=maps.distance)
        if isinstance(goal, str):
            box, name = None, str(navigator.eyes.goal_from_category(goal))
            navigator.reset(self.features, name)
        else:
            box = check_box(goal, *self.size)
            name, scale = f"box {box}", np.divide(self.features.image.shape[1::-1], self.size)
            navigator.reset(self.features, (np.tile(scale, 2) * box).tolist())
        step = navigator.act(self.features)
        action = int(step.q_values.argmax()) if step.forward_m else STOP
        why = ", the goal is not in view" if step.lost else ", it has arrived" if step.arrived else ""
        caption, maps = f"Goal: {name}. Action: {ACTION_NAMES[action]}{why}.", step.maps
        category = None if box else name
        return Reading(caption, maps.collision, maps.goal, maps.distance, box, step.q_values, action, None, category)


def episode_readings(episode: Episode) -> list[Reading]:
    """A reading for each frame, from the maps, Q-values and actions that the episode stored."""
    scenario, last = episode.scenario, len(episode.actions)
    readings = []
    for step, (maps, q, rival) in enumerate(
        zip(episode.maps, episode.q, _matching(episode.maps, scenario), strict=True)
    ):
        caption, action, baseline = f"Step {step}: {episode.result}.", None, None
        if step < last:
            action, baseline = int(episode.actions[step]), int(rival)
            caption = f"Step {step}. Policy (wide white arrow): {ACTION_NAMES[action]}."
            caption += f" Goal matching (thin blue arrow): {ACTION_NAMES[baseline]}."
        box = None if step else scenario.goal_box(VIEW_PX)
        readings.append(Reading(caption, maps[COLLISION], maps[GOAL], None, box, q, action, baseline))
    return readings


def _matching(maps: Array, scenario: Scenario) -> Array:
    robot = torch.tensor([robot_row(scenario.camera, scenario.radius_m)])
    return matching()(torch.as_tensor(maps)[:, None], torch.full((len(maps), 1), STOP), robot).q[:, 0].argmax(1).numpy()


def reading_figure(image: Array, size: tuple[int, int], reading: Reading, spare: bool = False) -> Picture:
    """The image with its arrow, both maps and the Q-values. `spare` adds a fifth, empty pair of axes.

    size: the (width, height) that the reading's box refers to; `image` may be a smaller copy.
    """
    width, height = size
    ratios = [1, 1, 1, 0.55, *[0.8] * spare]
    figure = Picture(12, 0.7 + max(1.5, 10.4 / sum(ratios) * min(height / width, 1.5)))
    photo, collision, goal, values, *_ = figure.subplots(1, len(ratios), width_ratios=ratios)
    figure.suptitle(reading.caption, fontsize=10)
    extent, grey = (0, width, height, 0), image.mean(axis=2)
    photo.imshow(image, extent=extent)
    for axes, cells in ((collision, reading.collision), (goal, reading.goal)):
        axes.imshow(grey, "gray", vmin=0, vmax=255, extent=extent)
        if cells is not None:
            drawn = axes.imshow(cells, "viridis", vmin=0, vmax=1, alpha=0.75, extent=extent, interpolation="nearest")
    figure.colorbar(drawn, goal.inset_axes((1.03, 0, 0.04, 1)), ticks=[0, 0.5, 1]).ax.tick_params(labelsize=8)
    for axes, title in ((photo, "Image"), (collision, "Collision (within 1 m)"), (goal, "Goal")):
        axes.set_title(title, fontsize=9)
        axes.axis("off")
    if reading.box:
        draw_box(photo, reading.box)
    for action, is_baseline in ((reading.baseline, True), (reading.action, False)):
        if action is not None:
            draw_arrow(photo, action, is_baseline)
    if reading.q is None:
        values.axis("off")
    else:
        draw_values(values, reading.q, reading.action)
        values.set_title("Q-values", fontsize=9)
    return figure
