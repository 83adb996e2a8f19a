import numpy as np


def homogeneous(m, p):
    return np.einsum("ij,...j->...i", m, np.concatenate([p, np.ones_like(p[..., :1])], axis=-1))[..., :3]


def summed(octaves, persistence):
    return sum(persistence**k * octave for k, octave in enumerate(octaves))


def rescaled(image):
    return np.interp(image, (image.min(), image.max()), (0, 1))


def veined(x, noise, veins, turbulence):
    return np.sin(2 * np.pi * (veins * x + turbulence * noise))


def looped(low, high, lows, highs, gap):
    return any(max(*(low - b), *(a - high)) < gap for a, b in zip(lows, highs, strict=True))


CORRECT = {
    "transform": homogeneous,
    "pinhole": lambda p, f, s: np.stack([f * p[..., k] / p[..., 2] + s[k] / 2 for k in (0, 1)], axis=-1),
    "fade": lambda t: np.polyval([6, -15, 10, 0, 0, 0], t),
    "fractal": lambda o, p: rescaled(summed(o, p)),
    "marble": lambda n, a, b: (1 + veined(np.indices(n.shape)[1] / n.shape[1], n, a, b)) / 2,
    "overlaps": looped,
}
WRONG = {
    "transform": [(lambda m, p: p @ m[:3, :3] + m[:3, 3], "transpose"), (lambda m, p: p @ m[:3, :3].T, "translation")],
    "pinhole": [
        (lambda p, f, s: f * p[..., :2] / p[..., 2:], "centre"),
        (lambda p, f, s: f * p[..., :2] / p[..., 2:] + (s[1] / 2, s[0] / 2), "width"),
    ],
    "fade": [(lambda t: t * t * (3 - 2 * t), "cubic"), (lambda t: 6 * t**5 - 15 * t**4 + 10 * t**2, "power")],
    "fractal": [(summed, "rescale"), (lambda o, p: rescaled(p * o.sum(axis=0)), "own weight")],
    "marble": [
        (lambda n, a, b: veined(np.arange(n.shape[1]) / n.shape[1], n, a, b), "range"),
        (lambda n, a, b: 0.5 + 0.5 * veined(np.linspace(0, 1, n.shape[1]), n, a, b), "tiles"),
    ],
    "overlaps": [
        (lambda a, b, lows, highs, gap: ((a < highs + gap) & (lows < b + gap)).any(), "one axis"),
        (lambda a, b, lows, highs, gap: looped(a, b, lows, highs, 0), "gap"),
        (lambda a, b, lows, highs, gap: looped(a, b, lows, highs, 2 * gap), "twice"),
    ],
}
