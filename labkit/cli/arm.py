"""`labkit demonstrate`, `labkit train arm`, `labkit eval arm` and `labkit gap`."""

import argparse
import json
from pathlib import Path
from typing import Any

from labkit.arm import ABLATIONS, TESTS
from labkit.cli.common import (
    Commands,
    add_result_options,
    add_scheduler_option,
    add_training_options,
    seed_number,
    whole_number,
)
from labkit.core.budget import BUDGETS, by_budget
from labkit.core.errors import LabError

SHIPPED_EPISODES = 2000
PARTS = ("tests", "ablations", "curve", "rivals", "album")


def register(commands: Commands) -> None:
    parser = commands.top.add_parser("demonstrate", help="record the arm expert's demonstrations")
    parser.add_argument("--episodes", type=whole_number(1, 50_000), default=SHIPPED_EPISODES)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="an .npz file")
    add_scheduler_option(parser)
    parser.set_defaults(run=demonstrate)

    parser = commands.train.add_parser("arm", help="the arm's visuomotor network")
    add_training_options(parser)
    parser.add_argument("--model", choices=("lab", "paper"), default="lab")
    parser.add_argument(
        "--without",
        nargs="+",
        default=[],
        metavar="NAME",
        help="switch off lstm, auxiliary, joints, or any group or row of the randomisation table",
    )
    parser.add_argument("--frames", type=whole_number(32, 10_000_000), help="to train on, in place of the budget's")
    parser.add_argument("--demonstrations", type=Path, metavar="FILE", help="default: the shipped ones")
    parser.set_defaults(run=train)

    parser = commands.eval.add_parser("arm", help="cube to basket, on the paper's grid of trials")
    parser.add_argument("--model", default="lab", help="lab (default), paper, an ablation, expert or a weights file")
    parser.add_argument("--test", choices=TESTS, default="sim", help="all but sim (default) are path-traced")
    parser.add_argument("--trials", type=whole_number(1, 100_000), default=32, help="32 make a round of the grid")
    parser.add_argument("--seed", type=seed_number, default=0)
    parser.add_argument("--dev", action="store_true", help="use the development trials and textures, for tuning")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="also draw the grid")
    add_result_options(parser)
    add_scheduler_option(parser)
    parser.set_defaults(run=evaluate)

    parser = commands.top.add_parser("gap", help="measure the arm's reality gap: every table and the data curve")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--budget", choices=BUDGETS, default="full", help="default: %(default)s")
    parser.add_argument("--out", type=Path, default=Path("runs/gap"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--trials", type=whole_number(1, 100_000), default=96, help="for full runs; default: 96")
    parser.add_argument("--fewer-trials", type=whole_number(1, 100_000), default=64, help="for the rest; default: 64")
    parser.add_argument("--retrain", action="store_true", help="do not use the shipped networks")
    add_scheduler_option(parser)
    parser.set_defaults(run=study)


def demonstrate(args: argparse.Namespace) -> None:
    from labkit.arm.demonstrations import collect, save_demonstrations

    made = collect(args.episodes)
    save_demonstrations(args.out, made)
    attempts = made.columns["seed"].max() + 1
    print(f"Saved {made.episodes:,} successes of {attempts:,} attempts, {len(made):,} steps, to {args.out}")


def train(args: argparse.Namespace) -> None:
    from labkit.arm import training
    from labkit.arm.batches import Batches
    from labkit.arm.demonstrations import SHIPPED, collect, load_demonstrations, save_demonstrations
    from labkit.arm.layout import PHYSICAL_GROUPS
    from labkit.arm.network import save_network

    without = sorted(set(args.without))
    recipe = training.recipe_for(args.budget, args.model, args.frames)
    settings, table = training.switched_off(without, recipe, args.model)

    source = args.demonstrations or SHIPPED
    if physical := [name for name in without if name.split(".")[0] in PHYSICAL_GROUPS]:
        if args.demonstrations:
            raise LabError(f"Switching off {physical[0]} needs new demonstrations: leave out --demonstrations.")
        source = args.out / f"arm-demonstrations-{args.budget}-no-{'-'.join(physical)}.npz"
        if not source.exists():
            save_demonstrations(source, collect(by_budget(args.budget, 2, SHIPPED_EPISODES, SHIPPED_EPISODES), table))

    batches = Batches(load_demonstrations(source), args.seed, table)
    path = args.out / ("-no-".join([f"arm-{args.model}", *without]) + ".safetensors")
    network, frames = training.train(settings, batches, recipe, args.out / "checkpoints" / path.stem)
    save_network(path, network, training.account(batches, args.budget, frames) | {"without": without})
    print(f"Saved {path}: {frames:,} frames drawn from {batches.demonstrations.episodes:,} demonstrations")


def evaluate(args: argparse.Namespace) -> None:
    from labkit.arm.network import load_network
    from labkit.arm.trials import MARKS, rates, run_trials
    from labkit.core.results import record
    from labkit.core.stats import rate_text

    split = "dev" if args.dev else "test"
    weights = [] if args.model == "expert" else [_weights_file(args.model)]
    network, trained = load_network(weights[0]) if weights else (None, {})
    marks = run_trials(network, args.trials, args.seed, split, test=args.test)
    scores = {mark: rate_text(sum(trial[mark] for trial in marks), len(marks)) for mark in MARKS}
    text = f"{len(marks)} trials: " + ", ".join(f"{mark} {score}" for mark, score in scores.items())
    print(json.dumps(rates(marks)) if args.json else text)

    if args.plot:
        from labkit.arm.pictures import grid_figure

        args.plot.parent.mkdir(parents=True, exist_ok=True)
        grid_figure(marks).savefig(args.plot, format="png", dpi=110)
    if args.record:
        name = network.settings.kind if network else "expert, from the true state"
        row: dict[str, Any] = {
            "model": ", no ".join([name, *trained.get("without", [])]),
            "trained": f"{trained.get('budget')}, seed {trained.get('seed')}" if network else "",
            "frames drawn": f"{trained.get('frames', 0):,}",
            "demonstrations": f"{trained.get('demonstrations', 0):,}",
            "test": args.test + " (dev)" * args.dev + f", seed {args.seed}" * (args.seed != 0),
            "trials": len(marks),
        }
        command = f"labkit eval arm --model {Path(args.model).name} --test {args.test} --trials {args.trials}"
        keys = ("model", "trained", "frames drawn", "test")
        record(args.record, row | scores, keys, f"{command} --seed {args.seed}" + " --dev" * args.dev, weights)


def study(args: argparse.Namespace) -> None:
    from labkit.arm.album import save_album
    from labkit.arm.pictures import data_curve
    from labkit.arm.study import Study
    from labkit.core.files import write_bytes
    from labkit.core.results import entries, markdown
    from labkit.world.pathtraced_paths import mitsuba

    mitsuba()  # if it is missing, say so before hours of training
    command = f"labkit gap --budget {args.budget} --trials {args.trials} --fewer-trials {args.fewer_trials}"
    work = Study(args.out, args.budget, args.trials, args.fewer_trials, args.retrain, command)
    for name in args.only:
        if name == "album":
            print(f"Saved {save_album(args.out)}, with its states")
            continue
        getattr(work, name)()
        rows = [entry["row"] for entry in entries(work.table(name))]
        if name == "curve":
            write_bytes(work.table(name).with_suffix(".png"), data_curve(rows)._repr_png_())
        print(f"\n{markdown(rows)}\n\nSaved {work.table(name)}")


def _weights_file(model: str) -> Path:
    from labkit.arm.controller import shipped_weights

    return shipped_weights(model) if model in ("lab", "paper", "complete", *ABLATIONS) else Path(model)
