"""Steps per second of our gymnasium environments and of their nearest peers, with a picture at every step."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import gymnasium
from tqdm.auto import tqdm

from labkit.bench.rates import Contender, Job, rates, ratio, shown, starting
from labkit.core.arrays import Size


def random_steps(env: gymnasium.Env, warm_up: int, render: bool = False) -> Job:
    """Random actions, with a reset whenever an episode ends. `render` is for observations that hold no picture."""
    env.reset(seed=0)
    env.action_space.seed(0)

    def step() -> None:
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if render:
            env.render()
        if terminated or truncated:
            env.reset()

    for _ in range(warm_up):
        step()
    return step


def cube_to_basket(size: Size) -> Job:
    return random_steps(gymnasium.make("labkit/CubeToBasket-v0", size_px=size[0]), 3)


def panda_gym(size: Size) -> Job:
    with starting("panda-gym", "the `bench` extra"):
        import_module("panda_gym")
    env = gymnasium.make("PandaPickAndPlaceJoints-v3", render_width=size[0], render_height=size[1])
    return random_steps(env, 3, render=True)


def goal_reach(size: Size) -> Job:
    # The warm-up builds the training rooms, each of which is then kept.
    return random_steps(gymnasium.make("labkit/GoalReach-v0", size=size), 3000)


def miniworld(size: Size) -> Job:
    with starting("Miniworld", "the `bench` extra and the EGL and GLU libraries"):
        import_module("pyglet").options.update(headless=True, debug_gl=False)
        import_module("miniworld")
        env: Any = gymnasium.make("MiniWorld-OneRoom-v0", obs_width=size[0], obs_height=size[1])
    env.unwrapped.obs_fb = import_module("miniworld.opengl").FrameBuffer(*size, num_samples=1)  # it asks for 8
    return random_steps(env, 200)


Match = tuple[str, Contender, str, Contender, Sequence[Size]]
MATCHES: tuple[Match, ...] = (
    ("CubeToBasket-v0", cube_to_basket, "panda-gym PickAndPlaceJoints", panda_gym, [(128, 128)]),
    ("GoalReach-v0", goal_reach, "Miniworld OneRoom", miniworld, [(168, 126), (80, 60)]),
)


def env_rows(matches: Sequence[Match] = MATCHES, seconds: float = 3.0) -> list[dict[str, Any]]:
    return [
        {
            "environment": name,
            "peer": peer_name,
            "pixels": f"{width} x {height}",
            "ours (steps/s)": shown(our_rate),
            "peer (steps/s)": shown(peer_rate),
            "ratio": ratio(our_rate, peer_rate),
        }
        for name, ours, peer_name, peer, sizes in tqdm(matches, "timing environments", leave=False)
        for (width, height), our_rate, peer_rate in zip(
            sizes, rates(ours, sizes, seconds), rates(peer, sizes, seconds), strict=True
        )
    ]
