"""`labkit bench`: timings, beside a peer where there is one."""

import argparse
import json
from typing import Any

from labkit.cli.common import Commands, add_result_options

NAMES = ("render", "maps", "widget", "grade")
Rows = list[dict[str, Any]]


def register(commands: Commands) -> None:
    bench = commands.top.add_parser("bench", help="time the renderer, the score maps, their widget or the grading")
    bench.add_argument("name", nargs="?", choices=NAMES, default="render", help="default: %(default)s")
    add_result_options(bench)
    bench.set_defaults(run=run_bench)


def run_bench(args: argparse.Namespace) -> None:
    from labkit.core import results

    keys: tuple[str, ...]
    summary: dict[str, Any]
    if args.name == "render":
        from labkit.bench.render import render_rows

        rows, keys = render_rows(), ("scene", "pixels")
        summary = {"fps": {name: rows[0][f"{name} (frames/s)"] for name in ("fast", "pybullet", "mujoco")}, "all": rows}
    elif args.name == "maps":
        from labkit.vision.bench import time_maps

        summary = dict(time_maps())
        rows, keys = [summary], ("backbone",)
    elif args.name == "widget":
        from labkit.widgets.bench import time_boxes

        rows, keys = time_boxes(), ("photo",)
        summary = {"all": rows}
    else:
        from labkit.course.grade_bench import time_grading

        summary = time_grading()
        rows, keys = [summary], ("lesson",)
    for row in rows if args.record else ():
        results.record(args.record, row, keys, f"labkit bench {args.name}")
    print(json.dumps(summary) if args.json else results.markdown(rows))
