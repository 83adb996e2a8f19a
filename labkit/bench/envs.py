"""Steps per second of our gymnasium environments and of their nearest peers, with a picture at every step."""

import time
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import gymnasium
from tqdm.auto import tqdm

from labkit.bench.rates import Contender, Job, rates, ratio, shown, starting
from labkit.core.parallel import seeded


class Case(NamedTuple):
    width: int
    height: int
    resets_count: bool


def random_steps(env: gymnasium.Env, case: Case, render: bool = False) -> Job:
    """Random actions, with a reset whenever an episode ends. `render` is for observations that hold no picture."""
    env.reset(seed=0)
    env.action_space.seed(0)

    def step() -> float:
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if render:
            env.render()
        if not (terminated or truncated):
            return 0
        started = time.perf_counter()
        env.reset()
        return 0 if case.resets_count else time.perf_counter() - started

    for _ in range(10):  # loading and compiling are not timed
        step()
    return step


def cube_to_basket(case: Case) -> Job:
    return random_steps(gymnasium.make("labkit/CubeToBasket-v0", size_px=case.width), case)


def panda_gym(case: Case) -> Job:
    with starting("panda-gym", "the `bench` extra"):
        import_module("panda_gym")
    env = gymnasium.make("PandaPickAndPlaceJoints-v3", render_width=case.width, render_height=case.height)
    return random_steps(env, case, render=True)


@cache
def build_rooms() -> None:
    """Each training room is built when it is first needed, and then kept. That counts as loading."""
    from labkit.nav.scenarios import TRAINING_ROOMS, training_scenarios

    training_scenarios(TRAINING_ROOMS, seeded("bench"))


def goal_reach(case: Case) -> Job:
    build_rooms()
    return random_steps(gymnasium.make("labkit/GoalReach-v0", size=(case.width, case.height)), case)


def miniworld(case: Case) -> Job:
    with starting("Miniworld", "the `bench` extra and the EGL and GLU libraries"):
        import_module("pyglet").options.update(headless=True, debug_gl=False)
        import_module("miniworld")
        env = gymnasium.make("MiniWorld-OneRoom-v0", obs_width=case.width, obs_height=case.height)
    return random_steps(env, case)


Match = tuple[str, Contender, str, Contender, Sequence[Case]]
ROOM_CASES = [Case(*size, resets) for size in ((168, 126), (80, 60)) for resets in (True, False)]
MATCHES: tuple[Match, ...] = (
    ("CubeToBasket-v0", cube_to_basket, "panda-gym", panda_gym, [Case(128, 128, True)]),
    ("GoalReach-v0", goal_reach, "Miniworld", miniworld, ROOM_CASES),
)


def env_rows(matches: Sequence[Match] = MATCHES, seconds: float = 2.0) -> list[dict[str, Any]]:
    return [
        {
            "environment": name,
            "peer": peer_name,
            "pixels": f"{case.width} x {case.height}",
            "resets": "timed" if case.resets_count else "left out",
            "ours (steps/s)": shown(our_rate),
            "peer (steps/s)": shown(peer_rate),
            "ratio": ratio(our_rate, peer_rate),
        }
        for name, ours, peer_name, peer, cases in tqdm(matches, "timing environments", leave=False)
        for case, our_rate, peer_rate in zip(
            cases, rates(ours, cases, seconds), rates(peer, cases, seconds), strict=True
        )
    ]
