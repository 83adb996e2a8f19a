"""What the `lab` policy believes at one step of a drive, beside what is so."""

import numpy as np

from labkit.core.figures import BLUE, ORANGE, RED, Picture
from labkit.nav.arena import Arena
from labkit.nav.chart import Chart
from labkit.nav.decision import Memory
from labkit.nav.episodes import Episode, decide
from labkit.nav.scans import HAS_GOAL, IS_GOAL, IS_PERSON, RANGE, WEDGES
from labkit.nav.scout import Scout
from labkit.widgets.drawing import VIEW_PX, camera_frames, draw_path, draw_robot, draw_room
from labkit.world.shapes import rotation


def chart_view(episode: Episode, step: int, scout: Scout) -> Picture:
    """The frame, its scan, and the chart laid over the room. Blue is an obstacle, orange the goal and red a person."""
    scenario, scans, robot = episode.scenario, episode.seen_by(scout), Arena([episode.scenario]).robots
    memory: Memory = ()
    for t in range(step + 1):
        *_, memory = decide(scout, scans[[t]], episode.last_actions[[t]], robot, memory)
    chart, scan = Chart(*(part[0].numpy() for part in memory)), scans[step]

    figure = Picture(11, 3.7)
    camera, wedges, above = figure.subplots(1, 3, width_ratios=(1, 0.8, 1.2))
    camera.imshow(camera_frames(scenario, episode.poses[[step]], [step])[0], extent=(0, VIEW_PX[0], VIEW_PX[1], 0))
    camera.axis("off")
    colours = np.select([scan[IS_PERSON] > 0.5, scan[IS_GOAL] > 0.5], [RED, ORANGE], BLUE)
    wedges.bar(np.arange(WEDGES), scan[RANGE], color=colours)
    wedges.plot(np.flatnonzero(scan[HAS_GOAL] > 0.5), [-0.1] * (scan[HAS_GOAL] > 0.5).sum(), "s", color=ORANGE, ms=4)
    wedges.set(xlabel="wedge, left to right", ylabel="metres ahead", xticks=[])

    turn = rotation(scenario.start[2])[:2, :2].T  # the chart's frame is the start's

    def placed(points: np.ndarray) -> np.ndarray:
        return points[..., :2] @ turn + scenario.start[:2]

    draw_room(above, scenario, step)
    draw_path(above, episode.poses[: step + 1], colour="black", linewidth=0.8)
    draw_robot(above, episode.poses[step], scenario.radius_m)
    above.plot(*placed(chart.obstacles[chart.obstacles[..., 3] > 0]).T, ".", color=BLUE, markersize=2.5)
    above.plot(*placed(chart.goal[chart.goal[:, 2] > 0.1]).T, ".", color=ORANGE, mec="black", mew=0.3, markersize=6)
    above.plot(*placed(chart.people[chart.trust > 0.1].reshape(-1, 4)).T, ".", color=RED, markersize=1.5, zorder=4)
    for axes, title in ((camera, f"Step {step}"), (wedges, "Its scan"), (above, "The chart, on the true room")):
        axes.set_title(title, fontsize=9)
    return figure
