"""How far a measured success rate can be trusted."""

import math


def wilson(successes: int, trials: int, z: float = 1.96) -> tuple[float, float]:
    """Wilson's 95% interval for a rate; unlike the textbook one it behaves near 0 and 1."""
    centre = (successes + z**2 / 2) / (trials + z**2)
    half = z * math.sqrt(successes * (trials - successes) / trials + z**2 / 4) / (trials + z**2)
    return max(0.0, centre - half), min(1.0, centre + half)


def rate_text(successes: int, trials: int) -> str:
    """A rate with its interval, as in "81.6% (77 to 85)"."""
    low, high = wilson(successes, trials)
    return f"{successes / trials:.1%} ({100 * low:.0f} to {100 * high:.0f})"
