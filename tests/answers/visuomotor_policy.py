import torch
import torch.nn.functional as F
from torch import nn


def encoder(stride=2, last=2, relu=nn.ReLU, flatten=nn.Flatten):
    def answer(channels):
        inputs = (3, *channels)
        blocks = [nn.Sequential(nn.Conv2d(inputs[k], channels[k], 3, stride, 1), relu()) for k in range(7)]
        return nn.Sequential(*blocks, nn.Conv2d(channels[6], channels[7], last, stride), relu(), flatten())

    return answer


def loss(out, velocities, gripper, positions, power, weight=2, squash=lambda x: x):
    distance = F.mse_loss if power == 2 else F.l1_loss
    gripping = F.cross_entropy(squash(out[..., 6:9]).transpose(1, 2), gripper)
    return distance(out[..., :6], velocities) + gripping + weight * distance(out[..., 9:], positions)


def targets(points, cells, centre=0.5):
    v, u = torch.meshgrid(torch.arange(cells) + centre, torch.arange(cells) + centre, indexing="ij")
    x, y = (cells * points[..., axis, None, None] for axis in (0, 1))
    return F.relu(1 - (x - u).abs()) * F.relu(1 - (y - v).abs())


def centre_of_mass(logits, centre=0.5, normalise=lambda x: (x - x.logsumexp((2, 3), keepdim=True)).exp()):
    rows, columns = logits.shape[2:]
    v, u = torch.meshgrid(
        (torch.arange(rows) + centre) / rows, (torch.arange(columns) + centre) / columns, indexing="ij"
    )
    return torch.einsum("bkij,ijc->bkc", normalise(logits), torch.stack([u, v], -1))


def step(gates, cell, squash=torch.tanh):
    i, f, g, o = gates.reshape(len(gates), 4, -1).unbind(1)
    new = torch.sigmoid(i) * torch.tanh(g) + torch.sigmoid(f) * cell
    return torch.sigmoid(o) * squash(new), new


CORRECT = {
    "paper_encoder": encoder(),
    "control_loss": loss,
    "heatmap_targets": targets,
    "soft_argmax": centre_of_mass,
    "lstm_step": step,
}
WRONG = {
    "paper_encoder": [
        (encoder(stride=1), "halve"),
        (encoder(last=3), "kernel 2x2"),
        (encoder(relu=nn.Identity), "ReLU"),
        (encoder(flatten=nn.Identity), "Flatten"),
    ],
    "control_loss": [
        (lambda *given: loss(*given, weight=1), "two terms"),
        (lambda *given: loss(*given, squash=lambda x: x.softmax(-1)), "logits"),
        (lambda *given: loss(*given[:-1], 2), "`power`"),
    ],
    "heatmap_targets": [
        (lambda p, cells: targets(p, cells).transpose(2, 3), "swapped"),
        (lambda p, cells: targets(p, cells, centre=0), "j + 0.5"),
    ],
    "soft_argmax": [
        (lambda x: centre_of_mass(x).flip(-1), "first"),
        (lambda x: centre_of_mass(x, centre=0), "j + 0.5"),
        (lambda x: centre_of_mass(x, normalise=lambda x: x.softmax(-1)), "one softmax"),
        (lambda x: centre_of_mass(x, normalise=lambda x: x.exp() / x.exp().sum((2, 3), keepdim=True)), "overflows"),
    ],
    "lstm_step": [
        (lambda g, c: step(g, c)[::-1], "returned first"),
        (lambda g, c: step(g, c, squash=lambda new: new), "tanh on its way out"),
        (lambda g, c: step(g, c, squash=lambda new: c.tanh()), "new cell"),
    ],
}
