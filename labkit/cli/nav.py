"""`labkit train nav` and `labkit eval nav`."""

import argparse
import json
from pathlib import Path

from labkit.cli.common import Commands, add_result_options, add_training_options, seed_number, whole_number

POLICIES = ("lab", "flow", "recurrent", "reactive")
MOST_EPISODES = 20_000


def register(commands: Commands) -> None:
    train = commands.train.add_parser("nav", help="a navigation policy, by batch RL on dense rollouts")
    train.add_argument("--policy", choices=POLICIES, default="lab", help="default: %(default)s")
    add_training_options(train)
    train.set_defaults(run=run_train)

    score = commands.eval.add_parser("nav", help="a navigation policy's success, closed loop from pixels")
    known = ", ".join([*POLICIES, "matching", "matching-collision", "random"])
    score.add_argument("--policy", default="lab", metavar="P", help=f"{known} or a weights file; default: %(default)s")
    score.add_argument("--split", choices=("seen", "unseen", "dev"), default="unseen", help="default: %(default)s")
    score.add_argument("--episodes", type=whole_number(1, MOST_EPISODES), metavar="N", help="default: the whole set")
    score.add_argument("--seed", type=seed_number, default=0, help="0 is the published set; others draw fresh ones")
    score.add_argument("--perfect-maps", action="store_true", help="maps from geometry in place of pixels, to diagnose")
    add_result_options(score)
    score.set_defaults(run=run_eval)


def run_train(args: argparse.Namespace) -> None:
    from labkit.nav.training import recipe_for, train_policy

    print(f"Saved {train_policy(args.policy, recipe_for(args.policy, args.budget), args.out, args.seed)}")


def run_eval(args: argparse.Namespace) -> None:
    from labkit.core import results
    from labkit.core.paths import resource
    from labkit.core.stats import rate_text
    from labkit.nav.episodes import share
    from labkit.nav.evaluation import BASELINES, evaluate, named_policy
    from labkit.nav.policy import weights_path
    from labkit.nav.scenarios import benchmark
    from labkit.vision.perception import Perception

    policy = named_policy(args.policy, args.seed)
    blind = args.perfect_maps or args.policy == "random"  # which never looks, so it is spared the frames
    eyes = None if blind else Perception.pretrained()
    episodes = evaluate(policy, benchmark(args.split, args.seed, args.episodes), eyes)
    count, success, collision = len(episodes), share(episodes), share(episodes, "crashed")
    row = {
        "policy": Path(args.policy).name + " on perfect maps" * args.perfect_maps,
        "rooms": args.split + f", seed {args.seed}" * bool(args.seed),
        "success (95% interval)": rate_text(round(success * count), count),
        "collisions": f"{collision:.1%}",
        "episodes": count,
    }
    if args.record:
        weights = [] if args.policy in BASELINES else [weights_path(args.policy)]
        weights += [resource("data", f"{head}.safetensors") for head in ("collision", "crops") if not blind]
        options = f"--policy {Path(args.policy).name} --split {args.split} --episodes {count} --seed {args.seed}"
        command = f"labkit eval nav {options}" + " --perfect-maps" * args.perfect_maps
        results.record(args.record, row, ("policy", "rooms"), command, weights)
    if args.json:
        print(json.dumps({"success": success, "collision": collision, "episodes": count}))
    else:
        print("\n".join(f"{name}: {value}" for name, value in row.items()))
