"""Closed-loop episodes, all of an arena's robots in step."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from labkit.core.arrays import Array
from labkit.nav.arena import Arena, Scenario
from labkit.nav.motion import MAX_STEPS, STOP
from labkit.nav.policy import Memory, Policy
from labkit.nav.senses import Senses


@dataclass(frozen=True, eq=False)
class Episode:
    """What one robot saw and did. It has one frame more than actions: the view from where it ended."""

    scenario: Scenario
    poses: Array  # (frames, 3)
    maps: Array  # (frames, 5, rows, columns)
    q: Array  # (frames, actions)
    actions: Array  # (frames - 1,)
    result: str  # "arrived", "crashed" or "timed out"

    @property
    def last_actions(self) -> Array:
        """(frames,) the action that led to each frame."""
        return np.append(STOP, self.actions)


def greedy(q: Array) -> Array:
    return q.argmax(axis=1)


def epsilon_greedy(q: Array, epsilon: float, rng: np.random.Generator) -> Array:
    """An action for each robot: its best, or with probability `epsilon` any of them, all equally likely.

    q: (robots, actions). Each robot tosses its own coin. Returns (robots,) integers.
    """
    robots, actions = q.shape
    return np.where(rng.random(robots) < epsilon, rng.integers(actions, size=robots), q.argmax(axis=1))


@torch.no_grad()
def decide(policy: Policy, maps: Array, last_action: Array, robot: Array, memory: Memory) -> tuple[Array, Memory]:
    """One step of a policy on NumPy arrays: Q-values (robots, actions) and the new memory."""
    decision = policy(torch.as_tensor(maps)[None], torch.as_tensor(last_action)[None], torch.as_tensor(robot), memory)
    return decision.q[0].numpy(), decision.memory


def select(memory: Memory, robots: Array) -> Memory:
    return tuple(part[torch.as_tensor(robots)] for part in memory)


def run_episodes(
    policy: Policy, arena: Arena, senses: Senses, choose: Callable[[Array], Array] = greedy
) -> list[Episode]:
    """One episode for each scenario. `choose` turns Q-values into actions."""
    which, poses, previous = np.arange(len(arena)), arena.starts, arena.starts
    actions, ended = np.full(len(arena), STOP), np.zeros(len(arena), bool)
    memory: Memory = ()
    logs: list[list[tuple[Array, ...]]] = [[] for _ in which]
    results = np.full(len(arena), "timed out")
    for step in range(MAX_STEPS + 1):
        maps = senses(which, poses, previous)
        q, memory = decide(policy, maps, actions, arena.robots[which], memory)
        for n, *frame in zip(which, poses, maps, q, actions, strict=True):
            logs[n].append(tuple(frame))
        if ended.all() or step == MAX_STEPS:
            break
        which, previous, memory, actions = which[~ended], poses[~ended], select(memory, ~ended), choose(q[~ended])
        outcome = arena.step(which, previous, actions)
        poses, ended = outcome.poses, outcome.ended
        results[which[outcome.arrived]], results[which[outcome.crashed]] = "arrived", "crashed"
    episodes = []
    for scenario, log, result in zip(arena.scenarios, logs, results, strict=True):
        poses, maps, q, actions = map(np.array, zip(*log, strict=True))
        episodes.append(Episode(scenario, poses, maps, q, actions[1:], str(result)))
    return episodes


def share(episodes: list[Episode], result: str = "arrived") -> float:
    return sum(episode.result == result for episode in episodes) / len(episodes)
