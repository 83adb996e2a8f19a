"""Closed-loop episodes, all of an arena's robots in step."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from labkit.core.arrays import Array
from labkit.nav.arena import ONE, Arena
from labkit.nav.decision import Memory, Policy
from labkit.nav.motion import MAX_STEPS, MOVES, STOP
from labkit.nav.scans import true_scans
from labkit.nav.scenario import Scenario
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
    scans: Array | None = None  # (frames, rows, wedges), if its policy read them

    @property
    def last_actions(self) -> Array:
        """(frames,) the action that led to each frame."""
        return np.append(STOP, self.actions)

    def seen_by(self, policy: Policy) -> Array:
        """What a policy would read at each frame. If nobody made scans on the way, they are perfect ones."""
        if not reads_scans(policy):
            return self.maps
        if self.scans is not None:
            return self.scans
        arena = Arena([self.scenario])
        return np.concatenate([true_scans(arena, ONE, pose[None], t) for t, pose in enumerate(self.poses)])


def greedy(q: Array) -> Array:
    return q.argmax(axis=1)


def epsilon_greedy(q: Array, epsilon: float, rng: np.random.Generator) -> Array:
    """An action for each robot: its best, or with probability `epsilon` any of them, all equally likely.

    q: (robots, actions). Each robot tosses its own coin. Returns (robots,) integers.
    """
    robots, actions = q.shape
    return np.where(rng.random(robots) < epsilon, rng.integers(actions, size=robots), q.argmax(axis=1))


def reads_scans(policy: Policy) -> bool:
    """Whether a policy takes scans in place of maps."""
    return getattr(policy, "reads_scans", False)


@torch.no_grad()
def decide(
    policy: Policy, seen: Array, last_action: Array, robot: Array, memory: Memory
) -> tuple[Array, Array, Memory]:
    """One step of a policy on NumPy arrays: Q-values (robots, actions), their moves, and the new memory."""
    decision = policy(torch.as_tensor(seen)[None], torch.as_tensor(last_action)[None], torch.as_tensor(robot), memory)
    moves = np.tile(MOVES, (len(seen), 1, 1)) if decision.moves is None else decision.moves[0].numpy()
    return decision.q[0].numpy(), moves, decision.memory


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
    for t in range(MAX_STEPS + 1):
        maps = senses(which, poses, previous, t)
        seen = senses.scans(which, poses, t) if reads_scans(policy) else maps
        q, moves, memory = decide(policy, seen, actions, arena.robots[which], memory)
        for n, *frame in zip(which, poses, maps, q, actions, seen, strict=True):
            logs[n].append(tuple(frame))
        if ended.all() or t == MAX_STEPS:
            break
        which, previous, memory, actions = which[~ended], poses[~ended], select(memory, ~ended), choose(q[~ended])
        turn_rad, forward_m = moves[~ended, actions].T
        outcome = arena.move(which, previous, turn_rad, forward_m, t)
        poses, ended = outcome.poses, outcome.ended
        results[which[outcome.arrived]], results[which[outcome.crashed]] = "arrived", "crashed"
    episodes = []
    for scenario, log, result in zip(arena.scenarios, logs, results, strict=True):
        poses, maps, q, actions, seen = map(np.array, zip(*log, strict=True))
        scans = seen if reads_scans(policy) else None
        episodes.append(Episode(scenario, poses, maps, q, actions[1:], str(result), scans))
    return episodes


def share(episodes: list[Episode], result: str = "arrived") -> float:
    return sum(episode.result == result for episode in episodes) / len(episodes)
