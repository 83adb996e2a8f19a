import numpy as np
import torch
from torch import nn


def stacked(collision, goal, flow, before):
    steps, (old_collision, old_goal) = [], before.unbind(1)
    for c, g, f in zip(collision, goal, flow, strict=True):
        steps.append(torch.stack([c, old_collision, g, old_goal, f[:, 0], f[:, 1]], dim=1))
        old_collision, old_goal = c, g
    return torch.stack(steps)


def rolled(c, g, f, before):
    return torch.stack([c, c.roll(1, 0), g, g.roll(1, 0), f[:, :, 0], f[:, :, 1]], dim=2)


class Sliced(nn.Module):
    content = staticmethod(torch.tanh)

    def __init__(self, inputs, hidden):
        super().__init__()
        self.hidden, self.conv = hidden, nn.Conv2d(inputs + hidden, 4 * hidden, 3, padding="same")

    def forward(self, x, h, c):
        n, raw = self.hidden, self.conv(torch.hstack([x, h]))
        gates = torch.sigmoid(raw[:, : 3 * n])
        c = gates[:, n : 2 * n] * c + gates[:, :n] * self.content(raw[:, 3 * n :])
        return gates[:, 2 * n :] * torch.tanh(c), c


class AllSigmoid(Sliced):
    content = staticmethod(torch.sigmoid)


class Swapped(Sliced):
    def forward(self, x, h, c):
        return super().forward(x, h, c)[::-1]


def per_state(q, returns, weight):
    return (q - returns).mean(-1) ** 2 + weight * (q - returns).var(-1, correction=0)


def masked(q, epsilon, rng):
    actions, explore = q.argmax(1), rng.uniform(size=len(q)) > 1 - epsilon
    actions[explore] = rng.choice(q.shape[1], explore.sum())
    return actions


CORRECT = {
    "stack_maps": stacked,
    "ConvLSTMCell": Sliced,
    "dueling": lambda v, a: a + (v - a.sum(-1)[..., None] / a.shape[-1]),
    "q_loss": lambda q, g, valid, w: (per_state(q, g, w) * valid).sum() / valid.sum(),
    "epsilon_greedy": masked,
}
WRONG = {
    "stack_maps": [(rolled, "roll"), (lambda c, g, f, b: stacked(c, g, f, torch.zeros_like(b)), "zeros")],
    "ConvLSTMCell": [(AllSigmoid, "tanh"), (Swapped, "h first")],
    "dueling": [(lambda v, a: v + a, "mean"), (lambda v, a: v + a - torch.mean(a), "last axis")],
    "q_loss": [
        (lambda q, g, valid, w: per_state(q, g, w).mean(), "padding"),
        (lambda q, g, valid, w: (per_state(q, g, w) * valid).mean(), "valid states"),
        (lambda q, g, valid, w: per_state(q, g, w)[valid].mean().detach(), "gradient"),
    ],
    "epsilon_greedy": [
        (lambda q, e, rng: masked(q, float(rng.random() < e), rng), "own coin"),
        (lambda q, e, rng: masked(q, 1 - e, rng), "epsilon 0"),
        (lambda q, e, rng: masked(q, e, np.random.default_rng()), "seed"),
    ],
}
