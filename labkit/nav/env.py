"""The navigation task as a gymnasium environment, `labkit/GoalReach-v0`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from labkit.core.arrays import Array, Size
from labkit.core.errors import LabError
from labkit.nav.arena import ONE, Arena
from labkit.nav.motion import ACTIONS, FRAME_PX, MAX_STEPS
from labkit.nav.rewards import ARRIVED_VALUE, DISCOUNT, step_reward
from labkit.nav.scenario import Scenario
from labkit.nav.scenarios import SPLITS, benchmark_scenario, set_size, training_scenarios
from labkit.vision.labels import box_around
from labkit.world.render import render

LARGEST_BATCH = 64


class GoalReachEnv(gymnasium.Env[dict[str, Array], int]):
    """Reach the object in the box without touching anything else.

    Actions: 0 to 6 turn by 45, 30, 15, 0, -15, -30 and -45 degrees (left is positive) and drive 0.2 m; 7 stands still.
    Observations: `image`, the camera's frame; `goal`, the episode's first frame, black outside the goal's box.
    Rewards: up to 1 for keeping clear and up to 1 for progress, on a step that moves and does not crash; on arrival,
        also the discounted value of having arrived, 36.
    An episode ends within 0.3 m of the goal or on a crash, and is cut off after 40 steps.
    Info: `goal_box`, `category`, `camera`, `radius_m`, `pose`, `goal_m`, `is_success` and `collision`.

    split: "train" draws fresh training scenarios; "dev", "seen", "unseen" and "moving" draw from the benchmark's sets.
    `reset(options={"scenario": scenario})` starts a given one.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 2}

    def __init__(
        self, split: str = "train", size: Size = FRAME_PX, renderer: str = "fast", render_mode: str | None = None
    ) -> None:
        if split not in ("train", *SPLITS):
            raise LabError(f"Unknown split {split!r}: choose from train, {', '.join(SPLITS)}.")
        self.split, self.size, self.renderer, self.render_mode = split, size, renderer, render_mode
        self.action_space = spaces.Discrete(ACTIONS)
        shape = (size[1], size[0], 3)
        self.observation_space = spaces.Dict({key: spaces.Box(0, 255, shape, np.uint8) for key in ("image", "goal")})
        self._waiting: list[Scenario] = []
        self._batch = 1

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._waiting, self._batch = [], 1
        if options and "scenario" in options:
            self.scenario = options["scenario"]
        elif self.split == "train":
            self.scenario = self._next_training_scenario()
        else:
            self.scenario = benchmark_scenario(self.split, 0, int(self.np_random.integers(set_size(self.split))))
        self.arena, self.scene = Arena([self.scenario]), self.scenario.scene()
        self.poses, self.steps = self.arena.starts, 0
        self._draw()
        visible = self.frame.ids == self.scenario.goal
        self.box = x0, y0, x1, y1 = box_around(visible) if visible.any() else self.scenario.goal_box(self.size)
        self.goal = np.zeros_like(self.frame.rgb)
        self.goal[y0:y1, x0:x1] = self.frame.rgb[y0:y1, x0:x1]
        return self._observation(), self._info(self.arena.start_goal_m[0], False, False)

    def step(self, action: int) -> tuple[dict[str, Array], float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise LabError(f"An action is a whole number from 0 to {ACTIONS - 1}, not {action!r}.")
        outcome = self.arena.step(ONE, self.poses, np.array([action]), self.steps)
        self.poses, self.steps = outcome.poses, self.steps + 1
        self._draw()
        reward = step_reward(self.arena, ONE, outcome) + outcome.arrived * DISCOUNT * ARRIVED_VALUE
        info = self._info(outcome.goal_m[0], bool(outcome.arrived[0]), bool(outcome.crashed[0]))
        return self._observation(), float(reward[0]), bool(outcome.ended[0]), self.steps >= MAX_STEPS, info

    def render(self) -> Any:
        return self.frame.rgb.copy() if self.render_mode == "rgb_array" else None

    def _next_training_scenario(self) -> Scenario:
        """Scenarios cost less by the batch. Batches start small, since a new seed throws the rest away."""
        if not self._waiting:
            self._waiting = training_scenarios(self._batch, self.np_random)
            self._batch = min(2 * self._batch, LARGEST_BATCH)
        return self._waiting.pop()

    def _draw(self) -> None:
        scene, view = self.scenario.moved(self.scene, self.steps), self.scenario.camera.at(*self.poses[0].tolist())
        self.frame = render(scene, view, self.size, self.renderer)

    def _observation(self) -> dict[str, Array]:
        return {"image": self.frame.rgb.copy(), "goal": self.goal.copy()}

    def _info(self, goal_m: float, arrived: bool, crashed: bool) -> dict[str, Any]:
        scenario = self.scenario
        return {
            "goal_box": self.box,
            "category": scenario.category,
            "camera": scenario.camera,
            "radius_m": scenario.radius_m,
            "pose": self.poses[0].copy(),
            "goal_m": float(goal_m),
            "is_success": arrived,
            "collision": crashed,
        }
