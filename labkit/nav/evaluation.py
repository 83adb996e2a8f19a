"""Scoring a policy in closed loop, from pixels."""

from collections.abc import Sequence
from pathlib import Path

from tqdm.auto import tqdm

from labkit.core.errors import LabError
from labkit.nav.arena import Arena, Scenario
from labkit.nav.baselines import matching, random_policy
from labkit.nav.episodes import Episode, run_episodes
from labkit.nav.policy import DESIGNS, Policy, load_policy
from labkit.nav.senses import GeometrySenses, PixelSenses
from labkit.vision.perception import Perception

BASELINES = ("matching", "matching-collision", "random")
AT_ONCE = 32  # episodes; more would only take memory


def named_policy(name: str | Path, seed: int = 0) -> Policy:
    """A shipped policy, a baseline, or the policy in a weights file."""
    if name in BASELINES:
        return random_policy(seed) if name == "random" else matching(avoid=name == "matching-collision")
    if name not in DESIGNS and not Path(name).is_file():
        raise LabError(f"{name} is neither a weights file nor one of {', '.join([*DESIGNS, *BASELINES])}.")
    return load_policy(name)


def evaluate(policy: Policy, scenarios: Sequence[Scenario], eyes: Perception | None) -> list[Episode]:
    """An episode in each scenario, seen through `eyes`; with None, on perfect maps from geometry."""
    episodes = []
    with tqdm(total=len(scenarios), desc="driving", unit="episode", leave=False, delay=2) as bar:
        for first in range(0, len(scenarios), AT_ONCE):
            arena = Arena(scenarios[first : first + AT_ONCE])
            episodes += run_episodes(policy, arena, GeometrySenses(arena) if eyes is None else PixelSenses(arena, eyes))
            bar.update(len(arena))
    return episodes
