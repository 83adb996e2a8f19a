"""Drive the robot yourself from its camera, and then see how the policy does from the same start."""

from functools import lru_cache

import numpy as np
import traitlets

from labkit.core.figures import Picture, grid
from labkit.nav.arena import Scenario
from labkit.nav.env import GoalReachEnv
from labkit.nav.episodes import Episode
from labkit.nav.evaluation import evaluate
from labkit.nav.motion import MAX_STEPS, STOP
from labkit.nav.navigator import Navigator
from labkit.nav.scenarios import benchmark_scenario
from labkit.widgets.base import LabWidget, data_url, script
from labkit.widgets.drawing import ACTION_NAMES, VIEW_PX, draw_box, draw_path, draw_room, floor_plan, rounded

YOUR_COLOUR = "#d55e00"


class Drive(LabWidget):
    """You have the task's seven steps and its rules. The top view stays hidden until your run is over."""

    _esm = script("drive")
    actions = ("act", "next_scenario")

    task: traitlets.Dict = traitlets.Dict().tag(sync=True)  # the first frame and the goal's box
    now: traitlets.Dict = traitlets.Dict().tag(sync=True)
    names: traitlets.List = traitlets.List(ACTION_NAMES[:STOP]).tag(sync=True)

    def __init__(self, scenario: Scenario | None = None, navigator: Navigator | None = None) -> None:
        super().__init__()
        self.navigator, self.env = navigator or Navigator.pretrained(), GoalReachEnv("dev", VIEW_PX)
        self.results: list[tuple[str, str]] = []  # yours and the policy's, for each finished scenario
        self._drawn = 0
        self._start(scenario)

    def act(self, number: int) -> None:
        """Take an action, from 0 (left 45°) to 6 (right 45°). Once the run is over, it does nothing."""
        if self.result:
            return
        _, _, ended, out_of_time, info = self.env.step(number)
        self.poses.append(info["pose"])
        if ended or out_of_time:
            self._finish("arrived" if info["is_success"] else "crashed" if ended else "timed out")
        self._show()

    def next_scenario(self) -> None:
        """Go on to the next development scenario. Leaving a run that you have begun counts as a failure."""
        if not self.result and len(self.poses) > 1:
            self._finish("gave up")
        self._start(None)

    def policy_episode(self) -> Episode:
        """The policy's run in this scenario, from pixels."""
        return _policy_episode(self.navigator, self.env.scenario)

    def picture(self) -> Picture:
        """The static version: the task, and both paths from above."""
        figure, rival = grid(2, 2, aspect=0.78), self.policy_episode()
        camera, above = figure.axes
        camera.imshow(self._first_frame, extent=(0, VIEW_PX[0], VIEW_PX[1], 0))
        camera.set_title(f"Reach the {rival.scenario.category} in the box", fontsize=9)
        draw_box(camera, self.env.box)
        draw_room(above, rival.scenario)
        draw_path(above, rival.poses, rival.result)
        title = f"Policy: {rival.result}, step {len(rival.actions)}"
        if len(self.poses) > 1:
            draw_path(above, np.array(self.poses), self.result, YOUR_COLOUR, linestyle="--")
            title += f". You (dashed): {self.result or 'driving'}, step {len(self.poses) - 1}"
        above.set_title(title, fontsize=9)
        return figure

    def _start(self, scenario: Scenario | None) -> None:
        while scenario is None or scenario == getattr(self.env, "scenario", None):
            scenario, self._drawn = benchmark_scenario("dev", 0, self._drawn), self._drawn + 1
        seen, info = self.env.reset(options={"scenario": scenario})
        self._first_frame, self.poses = seen["image"], [info["pose"]]
        self.result: str = ""
        self.task = {"image": data_url(seen["image"]), "size": VIEW_PX, "box": self.env.box, "goal": scenario.category}
        self._show()

    def _finish(self, result: str) -> None:
        self.result = result
        self.results.append((result, self.policy_episode().result))

    def _show(self) -> None:
        steps, played = len(self.poses) - 1, len(self.results)
        you, policy = (sum(pair[who] == "arrived" for pair in self.results) for who in (0, 1))
        now = {
            "image": data_url(self.env.frame.rgb),
            "caption": f"Step {steps} of {MAX_STEPS}.",
            "score": f"Goals reached: you {you} of {played}, the policy {policy} of {played}.",
        }
        verdict = {}
        if self.result:
            rival = self.policy_episode()
            now["caption"] = f"You (dashed): {self.result}, step {steps}."
            now["caption"] += f" The policy (solid): {rival.result}, step {len(rival.actions)}."
            verdict = {
                "plan": floor_plan(rival.scenario),
                "you": {"poses": rounded(self.poses), "result": self.result},
                "policy": {"poses": rounded(rival.poses), "result": rival.result},
            }
        self.now = now | verdict


@lru_cache(maxsize=1)
def _policy_episode(navigator: Navigator, scenario: Scenario) -> Episode:
    return evaluate(navigator.policy, [scenario], navigator.eyes)[0]
