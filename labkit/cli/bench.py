"""`labkit bench`: timings, beside peers where there are any."""

import argparse
import json
from typing import Any

from labkit.cli.common import Commands, add_result_options, whole_number

# Each benchmark, and the columns that tell its rows apart in a result file.
KEYS = {
    "render": ("scene", "pixels"),
    "envs": ("environment", "pixels", "resets"),
    "waits": ("waiting for",),
    "growth": ("command", "N"),
    "maps": ("backbone",),
    "widget": ("photo",),
    "grade": ("lesson",),
}
Rows = list[dict[str, Any]]


def register(commands: Commands) -> None:
    bench = commands.top.add_parser("bench", help="time the renderer, the environments and all that a user waits for")
    bench.add_argument("name", nargs="?", choices=KEYS, default="render", help="default: %(default)s")
    bench.add_argument("--times", type=whole_number(1, 50), default=1, help="for growth: multiplies every size")
    add_result_options(bench)
    bench.set_defaults(run=run_bench)


def run_bench(args: argparse.Namespace) -> None:
    from labkit.core import results

    rows = measure(args.name, args.times)
    for row in rows if args.record else ():
        command = f"labkit bench {args.name}" + f" --times {args.times}" * (args.times > 1)
        results.record(args.record, row, KEYS[args.name], command)
    summary: dict[str, Any] = rows[0] if args.name in ("maps", "grade") else {"all": rows}
    if args.name == "render":
        summary["fps"] = {name: rows[0][f"{name} (frames/s)"] for name in ("fast", "pybullet", "mujoco")}
    print(json.dumps(summary) if args.json else results.markdown(rows))


def measure(name: str, times: int) -> Rows:
    if name == "render":
        from labkit.bench.render import render_rows

        return render_rows()
    if name == "envs":
        from labkit.bench.envs import env_rows

        return env_rows()
    if name == "waits":
        from labkit.bench.waits import wait_rows

        return wait_rows()
    if name == "growth":
        from labkit.bench.growth import growth_rows

        return growth_rows(times=times)
    if name == "maps":
        from labkit.vision.bench import time_maps

        return [time_maps()]
    if name == "widget":
        from labkit.widgets.bench import time_boxes

        return time_boxes()
    from labkit.course.grade_bench import time_grading

    return [time_grading()]
