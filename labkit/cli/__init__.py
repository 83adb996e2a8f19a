"""The `labkit` command. Each module here adds one area's commands, and imports the heavy parts only to run them."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from labkit.cli.common import Commands
from labkit.core.cluster import on_cluster
from labkit.core.errors import LabError

AREAS = ("course", "vision", "maps", "replay", "nav", "rank", "arm", "drive", "bench")


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="labkit", description="Sim2Real Lab: lessons, training and benchmarks.")
    top = root.add_subparsers(required=True, metavar="COMMAND")
    commands = Commands(
        top,
        train=top.add_parser("train", help="train a network, resumably").add_subparsers(required=True, metavar="WHAT"),
        eval=top.add_parser("eval", help="score a network").add_subparsers(required=True, metavar="WHAT"),
    )
    for area in AREAS:
        import_module(f"labkit.cli.{area}").register(commands)
    return root


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. A handler returns its exit status, or None for success."""
    args = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # on Windows a redirected output cannot spell every name
    try:
        with on_cluster(getattr(args, "scheduler", None)):
            return args.run(args) or 0
    except (LabError, OSError) as error:
        print(f"labkit: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("labkit: interrupted", file=sys.stderr)
        return 130
