import numpy as np
from scipy.stats import gmean


def mirrored(values, spreads, count, rng):
    factors = rng.lognormal(0, spreads, (count // 2, len(values)))
    return np.concatenate([values * factors, values / factors])


def counted(mine, theirs):
    won, lost, n = (mine & ~theirs).sum(), (theirs & ~mine).sum(), len(mine)
    return (won - lost) / n, 1.96 * np.sqrt(won + lost - (won - lost) ** 2 / n) / n


CORRECT = {
    "fitness": lambda a, c, s: np.select([a, c], [1 - s / 500, -0.1]).mean(),
    "variations": mirrored,
    "towards_the_best": lambda c, s, n: gmean(c[np.argpartition(-s, n)[:n]]),
    "paired_gain": counted,
}
WRONG = {
    "fitness": [
        (lambda a, c, s: np.mean(a - s / 500 - 0.1 * c), "Only an arrival"),
        (lambda a, c, s: np.where(a, 1 - s / 500, -0.1).mean(), "out of time"),
    ],
    "variations": [
        (lambda v, s, n, rng: v * np.exp(s * rng.standard_normal((n, len(v)))), "mirror"),
        (lambda v, s, n, rng: v * (1 + s * rng.standard_normal((n, len(v)))), "negative"),
        (lambda v, s, n, rng: mirrored(v, 0.3, n, rng), "scaled"),
    ],
    "towards_the_best": [
        (lambda c, s, n: gmean(c[np.argsort(s)[:n]]), "worst"),
        (lambda c, s, n: c[np.argsort(s)[-n:]].mean(axis=0), "arithmetic"),
    ],
    "paired_gain": [
        (lambda m, t: (m.mean() - t.mean(), 1.96 * np.sqrt((m.var() + t.var()) / len(m))), "separate"),
        (lambda m, t: counted(t, m), "mine minus"),
    ],
}
