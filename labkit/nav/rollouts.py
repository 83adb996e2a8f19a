"""Dense multi-step Monte Carlo rollouts: from every state of an episode, try every action and see what follows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator

from labkit.core.arrays import Array
from labkit.nav.arena import Arena, Outcome
from labkit.nav.decision import Memory, Policy
from labkit.nav.episodes import Episode, decide, reads_scans, select
from labkit.nav.motion import ACTIONS, MOVES
from labkit.nav.rewards import ARRIVED_VALUE, DISCOUNT, discounted_return, step_reward
from labkit.nav.senses import GeometrySenses, Senses

Reward = Callable[[Arena, Array, Outcome], Array]
Returns = Callable[[Array, Array, Array, float], Array]
EPISODES_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class Branches:
    """Branch number s * ACTIONS + a leaves state s by action a, and then follows the policy."""

    paths: Array  # (branches, horizon + 1, 3); a branch that has ended stays where it is
    rewards: Array  # (branches, horizon)
    steps: Array  # (branches,) how many it took
    final_value: Array  # (branches,) 0 after a crash, ARRIVED_VALUE on arrival, and else the policy's own estimate


@dataclass(frozen=True, eq=False)
class Rollout:
    """An episode and its training targets."""

    episode: Episode
    returns: Array  # (frames - 1, ACTIONS) as shares of the value of arriving
    goal_m: Array  # (frames,)


def every_action(states: int, actions: int) -> tuple[Array, Array]:
    """For each of the states * actions branches, the state that it leaves and its first action.

    A state's branches are side by side, so that their returns reshape to (states, actions).
    """
    return np.repeat(np.arange(states), actions), np.tile(np.arange(actions), states)


def branch(
    policy: Policy,
    senses: Senses,
    arena: Arena,
    which: Array,
    poses: Array,
    memory: Memory = (),
    horizon: int = 3,
    reward: Reward = step_reward,
    t: int = 0,
    moves: Array = MOVES,
) -> Branches:
    """All branches from some states, each given by its scenario, its pose and the policy's memory there.

    t, moves: the number of steps taken so far, and what the policy would do for each action in each state.
    """
    state, actions = every_action(len(which), ACTIONS)
    paths = poses[state, None].repeat(horizon + 1, axis=1)
    rewards, steps, value = np.zeros((len(state), horizon)), np.zeros(len(state), int), np.zeros(len(state))
    live, memory = np.arange(len(state)), select(memory, state)
    moves = np.broadcast_to(moves, (len(which), ACTIONS, 2))[state]
    for k in range(horizon):
        turn_rad, forward_m = moves[np.arange(len(live)), actions].T
        outcome = arena.move(which[state[live]], paths[live, k], turn_rad, forward_m, t + k)
        paths[live, k + 1 :], steps[live] = outcome.poses[:, None], k + 1
        rewards[live, k], value[live] = reward(arena, which[state[live]], outcome), outcome.arrived * ARRIVED_VALUE
        live, actions, memory = live[~outcome.ended], actions[~outcome.ended], select(memory, ~outcome.ended)
        if not len(live):
            break
        scenario, now, then = which[state[live]], paths[live, k + 1], t + k + 1
        seen = senses.scans(scenario, now, then) if reads_scans(policy) else senses(scenario, now, paths[live, k], then)
        q, moves, memory = decide(policy, seen, actions, arena.robots[scenario], memory)
        actions = q.argmax(axis=1)
        if isinstance(policy, torch.nn.Module):  # a baseline has no estimate, so its branches count rewards alone
            value[live] = q.max(axis=1).clip(-1, 1) * ARRIVED_VALUE
    return Branches(paths, rewards, steps, value)


def dense_rollouts(
    policy: Policy,
    episodes: Sequence[Episode],
    rng: Generator,
    horizon: int = 3,
    reward: Reward = step_reward,
    returns: Returns = discounted_return,
) -> list[Rollout]:
    """The return of every action in every state of these episodes. The branches see by geometry."""
    rollouts = []
    for first in range(0, len(episodes), EPISODES_AT_ONCE):
        some = episodes[first : first + EPISODES_AT_ONCE]
        arena = Arena([episode.scenario for episode in some])
        senses, lengths = GeometrySenses(arena, rng), np.array([len(episode.actions) for episode in some])
        targets = np.zeros((len(some), lengths.max(), ACTIONS), np.float32)
        which, memory = np.arange(len(some)), tuple[torch.Tensor, ...]()
        seen = [episode.seen_by(policy) for episode in some]
        for t in range(lengths.max()):
            which, memory = which[lengths[which] > t], select(memory, lengths[which] > t)
            frames = [(seen[n][t], some[n].last_actions[t], some[n].poses[t]) for n in which.tolist()]
            now, last_action, poses = map(np.array, zip(*frames, strict=True))
            _, moves, memory = decide(policy, now, last_action, arena.robots[which], memory)
            tried = branch(policy, senses, arena, which, poses, memory, horizon, reward, t, moves)
            total = returns(tried.rewards, tried.steps, tried.final_value, DISCOUNT)
            targets[which, t] = total.reshape(-1, ACTIONS) / ARRIVED_VALUE
        for n, episode in enumerate(some):
            _, goal_m = arena.measure(np.full(len(episode.poses), n), episode.poses, np.arange(len(episode.poses)))
            rollouts.append(Rollout(episode, targets[n, : lengths[n]], goal_m))
    return rollouts
