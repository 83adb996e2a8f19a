"""Batch RL, from a random policy: drive, try every action in every state, fit, repeat."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from tqdm.auto import tqdm

from labkit.core.budget import by_budget
from labkit.core.parallel import seeded
from labkit.core.training import fit, rounds
from labkit.nav.arena import Arena
from labkit.nav.episodes import Episode, epsilon_greedy, run_episodes, share
from labkit.nav.policy import DESIGNS, QPolicy
from labkit.nav.replay import replay_loss
from labkit.nav.rollouts import Rollout, dense_rollouts
from labkit.nav.scenarios import TRAINING_ROOMS, training_scenarios
from labkit.nav.senses import GeometrySenses, PixelSenses
from labkit.vision.perception import Perception


@dataclass(frozen=True)
class Recipe:
    rounds: int
    episodes: int  # each round, on maps made from geometry
    steps: int  # of gradient descent, each round
    pixel_rounds: int = 0  # the last rounds also drive from pixels
    pixel_episodes: int = 0  # each of those rounds
    rooms: int = TRAINING_ROOMS
    horizon: int = 3  # steps in a branch, before the policy's own estimate takes over
    epsilon: float = 0.05  # chance of a random action; the first round is all random
    replay: int = 5  # rounds whose rollouts are kept
    lr: float = 2e-3  # falls to a tenth over the rounds

    def lr_at(self, number: int) -> float:
        return self.lr * (1 - 0.9 * number / self.rounds)


def recipe_for(design: str, budget: str) -> Recipe:
    smoke = Recipe(2, 8, 4, 1, 2, rooms=4, horizon=2)
    if design == "lab":
        return by_budget(budget, smoke, Recipe(20, 200, 250), Recipe(44, 320, 400, 7, 100))
    return by_budget(budget, smoke, Recipe(16, 128, 110), Recipe(26, 180, 150, 3, 50))


def train_policy(design: str, recipe: Recipe, out: Path, seed: int = 0, eyes: Perception | None = None) -> Path:
    """Train one of `DESIGNS` and return its weights file in `out`. Run again, it goes on after the last whole round."""
    torch.manual_seed(seed)
    policy = QPolicy(DESIGNS[design])
    replay: list[list[Rollout]] = []
    from_pixels: list[Episode] = []
    log: list[float] = []
    with tqdm(total=recipe.rounds, desc=f"training {design}", unit="round") as bar:

        def report(done: int, count: int, arrived: float) -> None:
            bar.set_postfix_str(f"{arrived:.0%} arrive while exploring", refresh=False)
            bar.update()

        for number in rounds(policy, recipe.rounds, out / "checkpoints", (DESIGNS[design], recipe), log, report):
            rng = seeded("nav round", seed, number)
            explore = partial(epsilon_greedy, epsilon=recipe.epsilon if number else 1.0, rng=rng)
            arena = Arena(training_scenarios(recipe.episodes, rng, recipe.rooms))
            episodes = run_episodes(policy, arena, GeometrySenses(arena, rng), explore)
            replay = [*replay, dense_rollouts(policy, episodes, rng, recipe.horizon)][-recipe.replay :]
            rollouts = [rollout for batch in replay for rollout in batch]
            if number >= recipe.rounds - recipe.pixel_rounds:
                # Frames are dear, so all of these episodes are kept, and get new returns from each new policy.
                eyes = eyes or Perception.pretrained()
                arena = Arena(training_scenarios(recipe.pixel_episodes, rng, recipe.rooms))
                from_pixels += run_episodes(policy, arena, PixelSenses(arena, eyes), explore)
                rollouts += dense_rollouts(policy, from_pixels, rng, recipe.horizon)
            fit(
                policy,
                replay_loss(policy, rollouts, number),
                recipe.steps,
                recipe.lr_at(number),
                report=False,
            )
            log.append(share(episodes))
    policy.save(path := out / f"nav-{design}.safetensors")
    return path
