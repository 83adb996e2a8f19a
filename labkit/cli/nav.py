"""`labkit train nav`, `labkit train scan` and `labkit eval nav`."""

import argparse
import json
from pathlib import Path

from labkit.cli.common import (
    Commands,
    add_result_options,
    add_scheduler_option,
    add_training_options,
    seed_number,
    whole_number,
)

POLICIES = ("lab", "flow", "recurrent", "reactive")
SPLITS = ("seen", "unseen", "moving", "dev", "dev-moving")
ROBOTS = ("turtlebot2", "turtlebot3", "turtlebot4")
MOST_EPISODES = 20_000


def register(commands: Commands) -> None:
    train = commands.train.add_parser("nav", help="a navigation policy")
    train.add_argument("--policy", choices=(*POLICIES, "reckoning"), default="lab", help="default: %(default)s")
    train.set_defaults(run=run_train)
    scan = commands.train.add_parser("scan", help="the Scan Net, which the lab policy sees through")
    scan.set_defaults(run=run_train_scan)
    for parser in (train, scan):
        add_training_options(parser)
        add_scheduler_option(parser)

    score = commands.eval.add_parser("nav", help="a navigation policy's success, closed loop from pixels")
    known = ", ".join([*POLICIES, "matching", "matching-collision", "random"])
    score.add_argument("--policy", default="lab", metavar="P", help=f"{known} or a weights file; default: %(default)s")
    score.add_argument("--split", choices=SPLITS, default="unseen", help="default: %(default)s")
    score.add_argument("--episodes", type=whole_number(1, MOST_EPISODES), metavar="N", help="default: the whole set")
    score.add_argument("--seed", type=seed_number, default=0, help="0 is the published set; others draw fresh ones")
    score.add_argument("--robot", choices=ROBOTS, help="its camera and radius, and wheels that slip")
    score.add_argument("--goal", choices=("crop", "category"), default="crop", help="default: %(default)s")
    score.add_argument("--scanner", type=Path, metavar="FILE", help="a Scan Net in place of the shipped one")
    how = score.add_mutually_exclusive_group()
    how.add_argument("--perfect-maps", action="store_true", help="geometry in place of pixels, to diagnose")
    how.add_argument("--path-traced", action="store_true", help="frames from Mitsuba, the stand-in for reality")
    how.add_argument("--no-referee", action="store_true", help="through Navigator, which must know when to halt")
    score.add_argument("--picture", type=Path, metavar="PNG", help="draw some drives, failures first")
    add_result_options(score)
    add_scheduler_option(score)
    score.set_defaults(run=run_eval)


def run_train(args: argparse.Namespace) -> None:
    from labkit.nav.training import recipe_for, train_policy
    from labkit.nav.tuning import search_for, train_habits

    if args.policy == "lab":
        print(f"Saved {train_habits(search_for(args.budget), args.out, args.seed)}")
    else:
        print(f"Saved {train_policy(args.policy, recipe_for(args.policy, args.budget), args.out, args.seed)}")


def run_train_scan(args: argparse.Namespace) -> None:
    from labkit.nav.train_scanner import scan_recipe, train_scanner

    print(f"Saved {train_scanner(scan_recipe(args.budget), args.out, args.seed)}")


def run_eval(args: argparse.Namespace) -> None:
    from labkit.core import results
    from labkit.core.errors import LabError
    from labkit.nav.report import Trial

    if args.picture and (args.no_referee or args.picture.suffix.lower() != ".png"):
        raise LabError("--picture takes a file name that ends in .png, and does not go with --no-referee.")
    how = "perfect-maps" if args.perfect_maps else "path-traced" if args.path_traced else "no-referee" * args.no_referee
    trial = Trial(args.policy, args.split, args.episodes, args.seed, args.robot, args.goal, how, args.scanner)
    report = trial.run()
    if args.record:
        results.record(args.record, report.row, ("policy", "rooms", "robot", "goal"), report.command, report.weights)
    if args.picture:
        from labkit.core.files import atomic_path
        from labkit.widgets.plots import drives

        with atomic_path(args.picture) as scratch:
            drives(sorted(report.episodes, key=lambda episode: episode.result == "arrived")[:6]).savefig(scratch)
    print(
        json.dumps(report.rates) if args.json else "\n".join(f"{name}: {value}" for name, value in report.row.items())
    )
