import numpy as np
import torch
from torch.nn import functional as F


def correlate(cells, crop, unit=lambda x: x / x.norm(dim=0)):
    _, h, w = crop.shape
    padded = F.pad(unit(cells), (w // 2, w // 2, h // 2, h // 2))
    return torch.einsum("crshw,chw->rs", padded.unfold(1, h, 1).unfold(2, w, 1), unit(crop)) / (h * w)


def point(goal_map, half=0.5):
    row, column = divmod(int(np.argmax(goal_map)), goal_map.shape[1])
    return np.array([(column + half) / goal_map.shape[1], (row + half) / goal_map.shape[0]])


def cover(box, width, height, rows, columns):
    mask = np.zeros((height, width))
    mask[box[1] : box[3], box[0] : box[2]] = 1
    return mask.repeat(rows, 0).repeat(columns, 1).reshape(rows, height, columns, width).mean(axis=(1, 3))


def top(cells, weights, count, descending=True):
    return torch.stack([image[(image @ weights).argsort(descending=descending)[:count]].mean(0) for image in cells])


CORRECT = {
    "feature_correlation": correlate,
    "peak": point,
    "box_cover": cover,
    "ridge_template": lambda x, y, p: torch.inverse(x.T @ x + p * torch.eye(x.shape[1])) @ x.T @ y,
    "top_cell_means": top,
    "whitened_filter": lambda p, c, s: p @ torch.inverse(c + torch.eye(len(c)) * s * c.trace() / len(c)),
}
WRONG = {
    "feature_correlation": [
        (lambda a, b: correlate(a, b, unit=lambda x: x), "length 1"),
        (lambda a, b: correlate(a, b, unit=F.normalize), "axis 0"),
        (lambda a, b: correlate(a, b) * b[0].numel(), "mean"),
    ],
    "peak": [(lambda m: point(m)[::-1], "before y"), (lambda m: point(m, half=0), "corner")],
    "box_cover": [
        (lambda *a: np.ceil(cover(*a)), "partly inside"),
        (lambda box, *a: cover((box[1], box[0], box[3], box[2]), *a), "along the columns"),
    ],
    "ridge_template": [
        (lambda x, y, p: torch.inverse(x.T @ x + p) @ x.T @ y, "diagonal"),
        (lambda x, y, p: torch.linalg.pinv(x) @ y, "left out"),
    ],
    "top_cell_means": [
        (lambda c, w, n: top(c, w, n, descending=False), "lowest"),
        (lambda c, w, n: (c @ w).topk(n).values.mean(1), "not their scores"),
    ],
    "whitened_filter": [
        (lambda p, c, s: torch.linalg.solve(c + s * torch.eye(len(c)), p), "mean of the diagonal"),
        (lambda p, c, s: (c + s * c.diagonal().mean() * torch.eye(len(c))) @ p, "inverse"),
    ],
}
