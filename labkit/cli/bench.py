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
        rows, keys = render_rows(), ("scene", "pixels")
        summary = {"fps": {name: rows[0][f"{name} (frames/s)"] for name in ("fast", "pybullet")}, "all": rows}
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


def render_rows() -> Rows:
    from tqdm.auto import tqdm

    from labkit.arm.looks import typical_scene
    from labkit.world.bench import frames_per_second, room_shots

    scenes = {"arm": [typical_scene(seed) for seed in range(6)], "room": room_shots()}
    rows = []
    for name, side in tqdm([(name, side) for side in (128, 256) for name in scenes], "timing", leave=False):
        fps = frames_per_second(scenes[name], (side, side))
        triangles = round(sum(len(scene.model.faces) for scene, _ in scenes[name]) / len(scenes[name]))
        rates = {f"{renderer} (frames/s)": round(rate) for renderer, rate in fps.items()}
        ratio = round(fps["fast"] / fps["pybullet"], 1)
        rows.append({"scene": name, "triangles": triangles, "pixels": f"{side} x {side}", **rates, "ratio": ratio})
    return rows
