"""Driving as a real robot must: through `Navigator`, with nobody to say when it has arrived."""

from dataclasses import dataclass

import numpy as np

from labkit.nav.arena import ONE, Arena
from labkit.nav.motion import MAX_STEPS
from labkit.nav.navigator import Navigator
from labkit.nav.scenario import Scenario
from labkit.world.render import render

HALTED_NEAR_M = 0.5  # a halt counts as at the goal within this distance


@dataclass(frozen=True)
class Ending:
    how: str  # "halted at the goal", "halted elsewhere", "lost", "crashed" or "timed out"
    reached: bool  # whether a referee would have called it a success
    bumped: bool  # whether it touched the goal itself


def drive_alone(navigator: Navigator, scenario: Scenario) -> Ending:
    """One run with the navigator's policy and networks, on the scenario's robot."""
    navigator = Navigator(navigator.policy, navigator.eyes, scenario.camera, scenario.radius_m, navigator.scanner)
    arena, scene = Arena([scenario]), scenario.scene()
    poses, goal_m, reached, bumped = arena.starts, arena.start_goal_m[0], False, False
    for t in range(MAX_STEPS + 1):
        image = render(scenario.moved(scene, t), scenario.camera.at(*poses[0]), scenario.frame_px).rgb
        if t == 0:
            navigator.reset(image, scenario.category if scenario.by_name else scenario.goal_box())
        step = navigator.act(image)
        if step.arrived or step.lost:
            how = "lost" if step.lost else "halted at the goal" if goal_m < HALTED_NEAR_M else "halted elsewhere"
            return Ending(how, reached, bumped)
        if t < MAX_STEPS:
            outcome = arena.move(ONE, poses, np.array([step.turn_rad]), np.array([step.forward_m]), t)
            poses, goal_m = outcome.poses, outcome.goal_m[0]
            reached, bumped = reached or bool(outcome.arrived[0]), bumped or bool(goal_m < scenario.radius_m)
            if outcome.clearance_m[0] < scenario.radius_m:
                return Ending("crashed", reached, bumped)
    return Ending("timed out", reached, bumped)
