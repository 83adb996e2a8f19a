"""The rollout tree: from each state of an episode, a branch for every action, coloured by its return."""

from typing import Any

import numpy as np
import traitlets
from matplotlib import colormaps
from matplotlib.patches import Rectangle

from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.core.figures import Picture
from labkit.nav.arena import ONE, Arena
from labkit.nav.decision import Memory, Policy
from labkit.nav.episodes import Episode, decide
from labkit.nav.motion import ACTIONS, MAX_STEPS, STEP_M, SUCCESS_M
from labkit.nav.policy import load_policy
from labkit.nav.rewards import ARRIVED_VALUE, DISCOUNT, discounted_return, step_reward
from labkit.nav.rollouts import Branches, Returns, Reward, branch
from labkit.nav.senses import GeometrySenses
from labkit.widgets import drawing
from labkit.widgets.base import SteppedWidget, script
from labkit.widgets.drawing import ACTION_NAMES, rounded

MARGIN_M = 0.32  # around the branches: enough to show what one of them hit or reached


class RolloutTree(SteppedWidget):
    """A branch takes one action and then follows `policy` (by default the shipped one) on perfect maps.

    `returns` is then (states, actions). Colours run from each state's worst return to its best.
    """

    _esm = script("tree")

    tree: traitlets.Dict = traitlets.Dict().tag(sync=True)  # every state's branches, so the slider needs no kernel
    names: traitlets.List = traitlets.List(ACTION_NAMES).tag(sync=True)

    def __init__(
        self,
        episode: Episode,
        policy: Policy | None = None,
        horizon: int = 3,
        reward: Reward = step_reward,
        returns: Returns = discounted_return,
    ) -> None:
        if not 1 <= horizon <= MAX_STEPS:
            raise LabError(f"The horizon must be from 1 to {MAX_STEPS} steps, not {horizon}.")
        self.episode, self.steps = episode, len(episode.actions)
        policy, arena = load_policy() if policy is None else policy, Arena([episode.scenario])
        senses, seen, tried = GeometrySenses(arena), episode.seen_by(policy), []
        memory: Memory = ()
        for t in range(self.steps):
            _, moves, memory = decide(policy, seen[[t]], episode.last_actions[[t]], arena.robots, memory)
            tried.append(branch(policy, senses, arena, ONE, episode.poses[[t]], memory, horizon, reward, t, moves))
        self.paths = np.array([each.paths for each in tried])
        self.returns = np.array([returns(each.rewards, each.steps, each.final_value, DISCOUNT) for each in tried])
        if self.returns.shape != (len(tried), ACTIONS) or not np.isfinite(self.returns).all():
            raise LabError("The reward and return functions must give one finite number for each branch.")
        self.ends = [_ends(arena, each, t) for t, each in enumerate(tried)]
        super().__init__(
            tree={
                "plan": drawing.floor_plan(episode.scenario),
                "path": {"poses": rounded(episode.poses), "result": episode.result},
                "states": [self._state(t) for t in range(len(tried))],
            }
        )

    def picture(self, step: int | None = None) -> Picture:
        """The static version of the state on show, or of state `step`."""
        t = self.checked(step)
        figure, episode, state = Picture(10, 3.5), self.episode, self.tree["states"][t]
        room, near, values = figure.subplots(1, 3, width_ratios=(1.2, 1, 0.8))
        colours, (x, y, side_m) = colormaps["viridis"](drawing.shades(self.returns[t])), state["window"]
        for axes in (room, near):
            drawing.draw_room(axes, episode.scenario)
        drawing.draw_path(room, episode.poses, episode.result)
        drawing.draw_robot(room, episode.poses[t], episode.scenario.radius_m)
        room.add_patch(Rectangle((x, y), side_m, side_m, fill=False, linestyle=":"))
        for action in self.returns[t].argsort():
            path = self.paths[t, action]
            near.plot(*path.T[:2], color=colours[action], linewidth=2.5, path_effects=drawing.outline(width=4))
            drawing.draw_end(near, path[-1], self.ends[t][action], colours[action])
        near.set(xlim=(x, x + side_m), ylim=(y, y + side_m))
        drawing.draw_values(values, self.returns[t], state["best"], colours, digits=2)
        for axes, title in ((room, "The episode"), (near, "Its branches: ✖ crashes, ★ arrives"), (values, "Returns")):
            axes.set_title(title, fontsize=9)
        figure.suptitle(state["caption"], fontsize=10)
        return figure

    def _state(self, t: int) -> dict[str, Any]:
        taken, best = ACTION_NAMES[self.episode.actions[t]], int(self.returns[t].argmax())
        low, high = self.paths[t, ..., :2].min(axis=(0, 1)), self.paths[t, ..., :2].max(axis=(0, 1))
        side_m = (high - low).max() + 2 * MARGIN_M
        return {
            "window": rounded([*(low + high - side_m) / 2, side_m]),  # a square around the branches
            "paths": rounded(self.paths[t]),
            "returns": rounded(self.returns[t]),
            "ends": self.ends[t],
            "best": best,
            "caption": f"State {t}. Action taken: {taken}. Best return: {ACTION_NAMES[best]}.",
        }


def _ends(arena: Arena, tried: Branches, t: int) -> list[str]:
    """How each branch ended: "arrived", "crashed", or "" if it only reached the horizon."""
    clearance_m, goal_m = arena.measure(ONE.repeat(ACTIONS), tried.paths[:, -1], t + tried.steps)
    arrived: Array = (tried.final_value == ARRIVED_VALUE) & (goal_m < SUCCESS_M + STEP_M)
    return np.select([arrived, clearance_m < arena.radius_m], ["arrived", "crashed"], "").tolist()
