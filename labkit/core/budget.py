"""How much compute to spend: `smoke` for tests, `class` for students, `full` for the shipped weights."""

import os
from typing import TypeVar

from labkit.core.errors import LabError

BUDGETS = ("smoke", "class", "full")
T = TypeVar("T")


def default_budget() -> str:
    return os.environ.get("LABKIT_BUDGET", "class")


def by_budget(budget: str, smoke: T, class_: T, full: T) -> T:
    """The one of three values that belongs to `budget`."""
    if budget not in BUDGETS:
        raise LabError(f"Unknown budget {budget!r}: choose from {', '.join(BUDGETS)}.")
    return (smoke, class_, full)[BUDGETS.index(budget)]
