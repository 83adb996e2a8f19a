"""Batch RL, from a random policy: drive, try every action in every state, fit, repeat."""

import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from labkit.core.budget import by_budget
from labkit.core.device import best_device
from labkit.core.parallel import fan_out, seeded
from labkit.core.training import fit, rounds
from labkit.nav.arena import Arena
from labkit.nav.episodes import epsilon_greedy, run_episodes, share
from labkit.nav.policy import DESIGNS, QPolicy
from labkit.nav.replay import replay_loss
from labkit.nav.rewards import restless_reward
from labkit.nav.rollouts import Rollout, dense_rollouts
from labkit.nav.scenarios import TRAINING_ROOMS, training_scenarios
from labkit.nav.senses import GeometrySenses, PixelSenses
from labkit.vision.perception import Perception

JOB = 64  # episodes that one worker takes at a time; from pixels, a quarter of that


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
    if design == "reckoning":
        return by_budget(budget, smoke, Recipe(20, 200, 250), Recipe(44, 320, 400, 7, 100))
    return by_budget(budget, smoke, Recipe(16, 128, 110), Recipe(40, 208, 160, 8, 32))


def practise(policy: QPolicy, recipe: Recipe, seed: int, number: int, job: tuple[int, int, bool]) -> list[Rollout]:
    """One job of round `number`: its own number, how many episodes it drives, and whether from pixels."""
    rng, (_, count, from_pixels) = seeded("nav round", seed, number, *job), job
    arena = Arena(training_scenarios(count, rng, recipe.rooms))
    senses = PixelSenses(arena, Perception.pretrained()) if from_pixels else GeometrySenses(arena, rng)
    explore = partial(epsilon_greedy, epsilon=recipe.epsilon if number else 1.0, rng=rng)
    return dense_rollouts(policy, run_episodes(policy, arena, senses, explore), rng, recipe.horizon, restless_reward)


def jobs(episodes: int, from_pixels: bool) -> list[tuple[int, int, bool]]:
    size = JOB // 4 if from_pixels else JOB
    return [(first, min(size, episodes - first), from_pixels) for first in range(0, episodes, size)]


def train_policy(design: str, recipe: Recipe, out: Path, seed: int = 0) -> Path:
    """Train one of `DESIGNS` and return its weights file in `out`. Run again, it goes on after the last whole round."""
    torch.manual_seed(seed)
    policy = QPolicy(DESIGNS[design]).to("cpu" if DESIGNS[design].memory == "reckoning" else best_device())
    replay: list[list[Rollout]] = []
    log: list[float] = []
    for number in rounds(policy, recipe.rounds, out / "checkpoints", (DESIGNS[design], recipe), log):
        pixel_episodes = recipe.pixel_episodes * (number >= recipe.rounds - recipe.pixel_rounds)
        work = partial(practise, copy.deepcopy(policy).cpu(), recipe, seed, number)
        done = fan_out(work, jobs(pixel_episodes, True) + jobs(recipe.episodes, False), processes=True)
        replay = [*replay, [rollout for job in done for rollout in job]][-recipe.replay :]
        rollouts = [rollout for batch in replay for rollout in batch]
        loss_at = replay_loss(policy, rollouts, number)
        fit(policy, loss_at, recipe.steps, recipe.lr_at(number), report=False)
        log.append(share([rollout.episode for rollout in replay[-1]]))
    policy.save(path := out / f"nav-{design}.safetensors")
    return path
