"""The exercises of lesson 05."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from labkit.course.compare import compare, compare_modules
from labkit.course.exercise import Exercise, expect
from labkit.nav.episodes import epsilon_greedy
from labkit.nav.policy import ConvLSTMCell, dueling, stack_maps
from labkit.nav.replay import q_loss


def normal(rng: Generator, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def stack_inputs(rng: Generator, steps: int, robots: int) -> tuple[Tensor, ...]:
    maps = normal(rng, steps, robots, 4, 6, 12)
    return maps[:, :, 0], maps[:, :, 1], maps[:, :, 2:], normal(rng, robots, 2, 6, 12)


def judge_stack_maps(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "Check the order: both collision maps, then both goal maps.": lambda *a: stack_maps(*a)[
            :, :, [0, 2, 1, 3, 4, 5]
        ],
        "At step 0 the earlier maps are in `before`, not zeros.": lambda c, g, f, b: stack_maps(c, g, f, 0 * b),
        "At step 0 the earlier maps are in `before`; a roll takes the last step's.": lambda c, g, f, b: stack_maps(
            c, g, f, torch.stack([c[-1], g[-1]], dim=1)
        ),
    }
    compare(candidate, stack_maps, *stack_inputs(rng, 4, 3), mistakes=mistakes)
    compare(candidate, stack_maps, *stack_inputs(rng, 1, 1), hint="It must work for one step and one robot too.")


def lstm_variant(order: str = "ifog", content: Any = torch.tanh, output: Any = torch.tanh) -> Callable[..., Any]:
    def step(cell: ConvLSTMCell, x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        gate = dict(zip(order, cell.gates(torch.cat([x, h], dim=1)).chunk(4, dim=1), strict=True))
        c = gate["f"].sigmoid() * c + gate["i"].sigmoid() * content(gate["g"])
        return gate["o"].sigmoid() * output(c), c

    return step


def judge_conv_lstm(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "Split the channels in the order i, f, o, g, which saved weights rely on.": lstm_variant(order="ifgo"),
        "The new content g goes through tanh, so that it can be negative.": lstm_variant(content=torch.sigmoid),
        "The new c goes through tanh before the output gate.": lstm_variant(output=lambda c: c),
        "Return h first, and then c.": lambda cell, x, h, c: cell(x, h, c)[::-1],
    }
    inputs = normal(rng, 2, 5, 3, 6), normal(rng, 2, 4, 3, 6), normal(rng, 2, 4, 3, 6)
    hint = "Do you join x first and h second, put all three gates through a sigmoid, and use the new c for h?"
    compare_modules(candidate(5, 4), ConvLSTMCell(5, 4), *inputs, mistakes=mistakes, hint=hint)


def judge_dueling(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "Did you take away the advantages' mean?": lambda v, a: v + a,
        "Take the mean over the actions only, the last axis.": lambda v, a: v + a - a.mean(),
        "The actions are the last axis, dim=-1, however many come before.": lambda v, a: (
            v + a - a.mean(1, keepdim=True)
        ),
    }
    compare(candidate, dueling, normal(rng, 3, 4, 1), normal(rng, 3, 4, 8).requires_grad_(), mistakes=mistakes)


def judge_q_loss(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "Leave out the padding, where `valid` is False.": lambda q, g, v, w: q_loss(q, g, v | ~v, w),
        "Divide by the number of valid states, not of all.": lambda q, g, v, w: q_loss(q, g, v, w) * v.float().mean(),
        "Take the mean over the states, not the sum.": lambda q, g, v, w: q_loss(q, g, v, w) * v.sum(),
        "That is the plain squared error. Where is `advantage_weight`?": lambda q, g, v, w: q_loss(q, g, v, 1),
        "Take the mean over the actions, not the sum.": lambda q, g, v, w: q_loss(q, g, v, 8 * w),
    }
    valid = torch.arange(5)[:, None] < torch.tensor([5, 2, int(rng.integers(1, 5))])
    inputs = normal(rng, 5, 3, 8).requires_grad_(), normal(rng, 5, 3, 8), valid, rng.uniform(2, 6)
    compare(candidate, q_loss, *inputs, mistakes=mistakes)


def judge_epsilon_greedy(candidate: Any, rng: Generator) -> None:
    robots, actions = 6000, int(rng.integers(4, 6))
    q = rng.normal(size=(robots, actions))

    def choose(epsilon: float, seed: int) -> Any:
        chosen = candidate(q.copy(), epsilon, np.random.default_rng(seed))
        whole = isinstance(chosen, np.ndarray) and chosen.dtype.kind in "iu" and chosen.shape == (robots,)
        expect(whole, "Return a NumPy array of integers, one for each robot.")
        return chosen

    seed, best = int(rng.integers(2**31)), q.argmax(axis=1)
    expect((choose(0.0, seed) == best).all(), "With epsilon 0, every robot must take its highest Q-value.")
    shares = (choose(1.0, seed)[:, None] == np.arange(actions)).mean(axis=0)
    expect(np.allclose(shares, 1 / actions, atol=0.04), "With epsilon 1, all actions must be equally likely.")
    strayed, expected = (choose(0.5, seed) != best).mean(), 0.5 * (1 - 1 / actions)
    expect(0.01 < strayed < 0.65, "All the robots explored, or none did. Does each toss its own coin?")
    message = (
        f"With epsilon 0.5, {strayed:.0%} left their best action, expected {expected:.0%}. The best may be drawn too."
    )
    expect(abs(strayed - expected) < 0.04, message)
    expect((choose(0.5, seed) == choose(0.5, seed)).all(), "Draw from `rng`, so that a seed repeats the run.")


EXERCISES = (
    Exercise(
        stack_maps,
        minutes=12,
        hints=(
            "The earlier collision maps are `before[:, 0]` for step 0, followed by `collision[:-1]`.",
            "`torch.cat([before[None, :, 0], collision[:-1]])` makes them. `torch.stack(..., dim=2)` adds the channel "
            "axis to four such maps, and `torch.cat` then joins the flow on.",
        ),
        judge=judge_stack_maps,
        workload=lambda candidate, rng: candidate(*stack_inputs(rng, 30, 100)),
    ),
    Exercise(
        ConvLSTMCell,
        minutes=12,
        hints=(
            "`self.gates(torch.cat([x, h], dim=1))` has 4 * hidden channels.",
            "`i, f, o, g = ....chunk(4, dim=1)` splits them. Work out the new c first, as the new h needs it.",
        ),
        judge=judge_conv_lstm,
        given=("__init__",),
    ),
    Exercise(
        dueling,
        minutes=4,
        hints=("The actions are the last axis.", "`keepdim=True` keeps that axis in the mean, so that it broadcasts."),
        judge=judge_dueling,
    ),
    Exercise(
        q_loss,
        minutes=10,
        hints=(
            "`(q - returns)[valid]` drops the padding, and has the shape (states, actions).",
            "Take its mean over `dim=1` with `keepdim=True`. Both terms are then a `.square().mean()`.",
        ),
        judge=judge_q_loss,
    ),
    Exercise(
        epsilon_greedy,
        minutes=6,
        hints=(
            "`rng.random(robots) < epsilon` tosses a coin for each robot.",
            "`np.where` picks between `rng.integers(actions, size=robots)` and `q.argmax(axis=1)`.",
        ),
        judge=judge_epsilon_greedy,
    ),
)
