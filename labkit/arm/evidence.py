"""What a list of trials shows: where they fail, and whether one network really beats another."""

import math
from collections.abc import Mapping, Sequence


def outcomes(marks: Sequence[Mapping[str, bool]]) -> dict[str, int]:
    """How many trials ended in each way. A trial counts once, under the best mark that it earned.

    marks: for each trial, whether it earned "vicinity", "grasp" and "full".
    Returns counts, 0 too, under "done" (full), "lost the cube" (grasp), "no grasp" (vicinity) and "never near" (none).
    """
    names = {"full": "done", "grasp": "lost the cube", "vicinity": "no grasp"}
    counts = dict.fromkeys([*names.values(), "never near"], 0)
    for trial in marks:
        counts[next((name for mark, name in names.items() if trial[mark]), "never near")] += 1
    return counts


def sign_test(first: Sequence[bool], second: Sequence[bool]) -> float:
    """The chance of a split at least this uneven, in either direction, if two networks were equally good.

    first, second: whether each network succeeded, on the same trials in the same order.
    Only trials on which they differ count. The result is at most 1, and it is 1 if they never differ.
    """
    wins = sum(bool(a and not b) for a, b in zip(first, second, strict=True))
    losses = sum(bool(b and not a) for a, b in zip(first, second, strict=True))
    tail = sum(math.comb(wins + losses, k) for k in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / 2 ** (wins + losses))
