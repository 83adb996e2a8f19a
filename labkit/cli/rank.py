"""`labkit rank`."""

import argparse
import json
from pathlib import Path

from labkit.cli.common import Commands, add_scheduler_option, seed_number, whole_number
from labkit.cli.nav import MOST_EPISODES
from labkit.core.errors import LabError


def register(commands: Commands) -> None:
    rank = commands.top.add_parser("rank", help="score a folder of capstone policies beside the shipped one")
    rank.add_argument("folder", type=Path, metavar="DIR", help="of .safetensors files, in subfolders or not")
    rank.add_argument("--seed", type=seed_number, required=True, help="draws the scenarios: keep it secret")
    rank.add_argument("--episodes", type=whole_number(1, MOST_EPISODES), default=160, help="default: %(default)s")
    rank.add_argument("--out", type=Path, metavar="CSV", help="also write the table here")
    rank.add_argument("--json", action="store_true", help="print the table as JSON")
    add_scheduler_option(rank)
    rank.set_defaults(run=run_rank)


def run_rank(args: argparse.Namespace) -> None:
    if args.out and args.out.suffix.lower() != ".csv":
        raise LabError(f"--out names a CSV file, such as ranks.csv, not {args.out}.")

    import numpy as np

    from labkit.core.results import markdown
    from labkit.core.stats import rate_text
    from labkit.course.report import write_csv
    from labkit.nav.ranking import OURS, rank
    from labkit.nav.tuning import paired_gain

    entries = rank(args.folder.expanduser(), args.seed, args.episodes)
    ours, rows = next(entry for entry in entries if entry.name == OURS), []
    for entry in entries:
        place = rate = collisions = against = ""
        if count := len(entry.arrived):
            place = str(1 + sum(sum(other.arrived) > sum(entry.arrived) for other in entries))
            rate, collisions = rate_text(sum(entry.arrived), count), f"{entry.crashed / count:.1%}"
            gain, half = paired_gain(np.array(entry.arrived), np.array(ours.arrived))
            against = f"{'ahead' if gain >= 0 else 'behind'} by {100 * abs(gain):.1f} +/- {100 * half:.1f}"
        row = {"rank": place, "policy": entry.name, "success (95% interval)": rate, "collisions": collisions}
        row |= {"points against shipped": against * (entry is not ours), "episodes": str(count), "note": entry.note}
        rows.append(row)
    print(json.dumps(rows) if args.json else markdown(rows))
    if args.out:
        write_csv(args.out, [list(rows[0]), *(list(row.values()) for row in rows)])
