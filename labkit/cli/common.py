"""What the commands share."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labkit.core.budget import BUDGETS, default_budget


@dataclass(frozen=True)
class Commands:
    """The argparse groups for `labkit X`, `labkit train X` and `labkit eval X`."""

    top: Any
    train: Any
    eval: Any


def whole_number(least: int, most: int) -> Callable[[str], int]:
    """An argparse type for a whole number within limits."""

    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most:,}")
        return int(text)

    return number


seed_number = whole_number(0, 2**63 - 1)


def add_training_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--budget", choices=BUDGETS, default=default_budget(), help="default: %(default)s")
    parser.add_argument("--out", type=Path, default=Path("runs"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--seed", type=seed_number, default=0)


def add_result_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--record", type=Path, metavar="FILE", help="also add the result to this result file")


def add_scheduler_option(parser: argparse.ArgumentParser) -> None:
    """`main` then runs the command inside `on_cluster`, which sends each `fan_out(..., processes=True)` there."""
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster to work on, as in tcp://HOST:8786")
