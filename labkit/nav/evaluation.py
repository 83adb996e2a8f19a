"""Scoring a policy in closed loop, from pixels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from labkit.core.cluster import CLIENT
from labkit.core.errors import LabError
from labkit.core.parallel import fan_out
from labkit.nav.arena import ONE, Arena
from labkit.nav.baselines import matching, random_policy
from labkit.nav.decision import Policy
from labkit.nav.episodes import Episode, reads_scans, run_episodes
from labkit.nav.glance import Glances
from labkit.nav.policy import SHIPPED, QPolicy, load_policy
from labkit.nav.scanner import ScanNet
from labkit.nav.scenario import Scenario
from labkit.nav.senses import GeometrySenses, PixelSenses
from labkit.vision.perception import Perception
from labkit.world.render import render
from labkit.world.scene import assemble

BASELINES = ("matching", "matching-collision", "random")
AT_ONCE = 16  # episodes; more would only take memory


def named_policy(name: str | Path, seed: int = 0) -> Policy:
    """A shipped policy, a baseline, or the policy in a weights file."""
    if name in BASELINES:
        return random_policy(seed) if name == "random" else matching(avoid=name == "matching-collision")
    if name not in SHIPPED and not Path(name).is_file():
        raise LabError(f"{name} is neither a weights file nor one of {', '.join([*SHIPPED, *BASELINES])}.")
    return load_policy(name)


def evaluate(
    policy: Policy,
    scenarios: Sequence[Scenario],
    eyes: Perception | None,
    scanner: ScanNet | None = None,
    renderer: str = "fast",
    keep_maps: bool = True,
) -> list[Episode]:
    """An episode in each scenario, seen through `eyes`; with None, on perfect maps and scans from geometry.

    keep_maps: False makes only the maps that a shipped kind of policy reads. The rest are for widgets to show.
    """

    def drive(group: Sequence[Scenario]) -> list[Episode]:
        arena, maps = Arena(group), keep_maps or not reads_scans(policy)
        flow = keep_maps or (isinstance(policy, QPolicy) and policy.design.flow)
        senses = GeometrySenses(arena) if eyes is None else PixelSenses(arena, eyes, scanner, renderer, maps, flow)
        return run_episodes(policy, arena, senses)

    size = AT_ONCE if renderer == "fast" else 1  # the other renderers hold one room at a time
    groups = [scenarios[first : first + size] for first in range(0, len(scenarios), size)]
    apart = bool(CLIENT.get()) or renderer != "fast" or (eyes is not None and len(groups) > 8)  # worth a process each
    return [episode for driven in fan_out(drive, groups, apart, "driving") for episode in driven]


def starts_half_hidden(scenario: Scenario) -> bool:
    """Whether other things hide half or more of what the first frame would show of the goal."""
    scene, view = scenario.scene(), scenario.camera.at(*scenario.start)
    alone = assemble([part for part in scenario.room.parts if part.body == scenario.goal])
    unlit = replace(scene.light, shadows=False)
    shown, whole = (
        (
            render(replace(scene, model=model, light=unlit), view, scenario.frame_px, antialias=False).ids
            == scenario.goal
        ).sum()
        for model in (scene.model, alone)
    )
    return bool(2 * shown <= whole)


def loses_sight(episode: Episode) -> bool:
    """Whether the goal was wholly out of view in a frame that the robot had to act on."""
    glances = Glances(Arena([episode.scenario]))
    shown = (glances(ONE, pose[None], t)[1] for t, pose in enumerate(episode.poses[:-1]))
    return not all(np.isin(ids, episode.scenario.goals).any() for ids in shown)
