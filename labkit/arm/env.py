"""The workcell as a gymnasium environment: `gymnasium.make("labkit/CubeToBasket-v0")`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from labkit.arm.episodes import MAX_STEPS, Episode, delivered, score
from labkit.arm.layout import WORKCELL, draw_layout
from labkit.arm.looks import draw_look, photograph
from labkit.arm.workcell import MAX_SPEED_RAD_S, STEP_S, Command, State, Workcell
from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.world.randomization import Randomization

Observation = dict[str, Array]


def action_of(command: Command) -> Array:
    """The environment's action for a command from `ArmController` or the expert."""
    gripper = {"open": -1, None: 0, "close": 1}[command.gripper]
    return np.append(command.velocities / MAX_SPEED_RAD_S, gripper).astype(np.float32)


class CubeToBasketEnv(gymnasium.Env[Observation, Array]):
    """Pick up the red cube and drop it in the blue basket. Every reset draws a new layout and a new look.

    Observation: "image", uint8 (size_px, size_px, 3), and "joints", six angles in radians.
    Action: seven numbers from -1 to 1, for 0.1 s. The first six are joint velocities, as shares of 1.5 rad/s.
        The last opens the gripper below -1/3 and closes it above 1/3.
    Reward: 1 when a cube that was grasped has come to lie in the basket, and otherwise 0.
    An episode terminates with the cube in the basket, and is truncated after 200 steps. The last step's info
    holds the paper's marks: "vicinity", "grasp" and "full".
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / STEP_S)}

    def __init__(
        self,
        render_mode: str | None = None,
        size_px: int = 128,
        textures: str = "train",
        table: Randomization = WORKCELL,
    ) -> None:
        self.render_mode, self.size_px, self.textures, self.table = render_mode, size_px, textures, table
        self.action_space = spaces.Box(-1, 1, (7,), np.float32)
        self.observation_space = spaces.Dict(
            image=spaces.Box(0, 255, (size_px, size_px, 3), np.uint8),
            joints=spaces.Box(-2 * np.pi, 2 * np.pi, (6,), np.float32),
        )
        self._workcell: Workcell | None = None

    @property
    def state(self) -> State:
        """The simulator's truth, for the expert or a reward of your own."""
        return self._episode.states[-1]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict]:
        super().reset(seed=seed)
        self.close()
        layout = draw_layout(self.np_random, self.table)
        self._look = draw_look(self.np_random, layout, self.table, self.textures)
        self._workcell = Workcell(layout)
        self._episode = Episode(layout, [self._workcell.state()], [])
        return self._observe(), {}

    def step(self, action: Array) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._workcell is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        if np.shape(action) != (7,) or not np.isfinite(action).all():
            raise LabError(f"An action is seven finite numbers, not {action}.")
        gripper = "close" if action[6] > 1 / 3 else "open" if action[6] < -1 / 3 else None
        command = Command(np.clip(action[:6], -1, 1) * MAX_SPEED_RAD_S, gripper)
        self._episode.commands.append(command)
        self._episode.states.append(self._workcell.step(command))
        terminated = delivered(self._episode.states)
        truncated = not terminated and len(self._episode.commands) >= MAX_STEPS
        marks = score(self._episode) if terminated or truncated else {}
        return self._observe(), float(marks.get("full", False)), terminated, truncated, marks

    def render(self) -> Any:
        return self._image.copy() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        if self._workcell:
            self._workcell.close()
            self._workcell = None

    def _observe(self) -> Observation:
        self._image = photograph(self.state, self._look, self.np_random, self.size_px)
        joints_rad = self.state.joints_rad.clip(-2 * np.pi, 2 * np.pi)  # a joint can overshoot its stop a little
        return {"image": self._image.copy(), "joints": joints_rad.astype(np.float32)}
