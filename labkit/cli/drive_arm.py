"""`labkit drive --robot xarm6`."""

import argparse
import json
from typing import Any

from labkit.core.errors import LabError

REAL_OPTIONS = ("camera", "hfov_deg", "base_height_m")
MOBILE_OPTIONS = ("box", "category", "namespace", "cameras", "command", "stamped")


def add_arm_options(parser: argparse.ArgumentParser) -> None:
    arm = parser.add_argument_group("xArm6", "--snapshot saves the overlay, and --split dev gives the tuning trials.")
    arm.add_argument("--camera", type=int, metavar="NUMBER", help="the camera's number on this computer")
    arm.add_argument("--hfov", dest="hfov_deg", type=float, metavar="DEG", help="its horizontal field of view")
    arm.add_argument("--base-height", dest="base_height_m", type=float, metavar="M", help="above the table; default: 0")
    arm.add_argument("--speed", type=float, default=1.0, metavar="SHARE", help="of the top speed; default: 1")
    arm.add_argument("--take-over", action="store_true", help="free an arm that a killed program left claimed")
    arm.add_argument("--trial", type=int, choices=range(32), metavar="N", help="the twin's layout, from 0 to 31")


def run_arm(args: argparse.Namespace) -> int:
    options: dict[str, Any] = {name: getattr(args, name) for name in REAL_OPTIONS if getattr(args, name) is not None}
    if any(getattr(args, name) is not None for name in MOBILE_OPTIONS):
        raise LabError("The arm takes no goal and no topics: those options are for the TurtleBots.")
    if args.url is None and (options or args.take_over):
        raise LabError("--camera, --hfov, --base-height and --take-over are for a real arm: give its address as --url.")
    if args.url is not None and args.trial is not None:
        raise LabError("--trial lays out the twin: leave it out, or leave out --url.")
    textures = "dev" if args.split == "dev" else "test"
    if args.runs or args.record:
        return _score_twin(args, textures)

    from PIL import Image

    from labkit.arm.controller import ArmController
    from labkit.cli.drive import confirm
    from labkit.core.files import atomic_path
    from labkit.robots.arm_loop import RUN_S, run_task
    from labkit.robots.arm_overlay import preview
    from labkit.robots.arm_twin import ArmTwin
    from labkit.robots.xarm import XArm, connect_arm

    controller = ArmController.pretrained(args.weights)
    if args.url is None:
        options = {"trial": args.trial or 0, "seed": args.seed, "textures": textures}
    with connect_arm(args.url, speed=args.speed, **options) as arm:
        if args.take_over and isinstance(arm, XArm):
            arm.take_over()
        if args.snapshot:
            with atomic_path(args.snapshot) as scratch:
                form = Image.registered_extensions().get(args.snapshot.suffix.lower(), "PNG")
                Image.fromarray(preview(arm, controller)[0]).save(scratch, form)
            print(f"Saved {args.snapshot}")
            return 0
        if not confirm(arm, args):
            return 1
        preview(arm, controller)  # the network's slow first call
        with arm.go(RUN_S if args.seconds is None else args.seconds):
            run = run_task(arm, controller, args.save or True)
        marks = arm.marks() if isinstance(arm, ArmTwin) else {}
    facts = {"released": run.released, "ending": run.ending, "seconds": round(run.seconds, 2), **marks}
    verdict = f"\nThe simulator says: the cube is {'' if marks['full'] else 'not '}in the basket." if marks else ""
    print(json.dumps(facts | {"recording": str(run.recording)}) if args.json else f"{run}{verdict}")
    return 0 if run.released or not arm.real else 1


def _score_twin(args: argparse.Namespace, textures: str) -> int:
    if args.seconds is not None or args.save or args.snapshot or args.trial is not None:
        raise LabError("Scored runs have their own layouts and time limit, and are not recorded.")
    from labkit.arm.controller import ArmController, shipped_weights
    from labkit.arm.trials import MARKS, rates
    from labkit.core import results
    from labkit.core.stats import rate_text
    from labkit.robots.arm_loop import twin_trials

    runs, network = args.runs or 1, ArmController.pretrained(args.weights).network
    marks = twin_trials(network, runs, args.seed, textures, args.speed)
    name = "xarm6" + (f", {args.weights.name}" if args.weights else "") + " (dev)" * (textures == "dev")
    row = {"twin": name + f", seed {args.seed}" * bool(args.seed), "speed": args.speed, "trials": runs}
    row |= {mark: rate_text(sum(trial[mark] for trial in marks), runs) for mark in MARKS}
    print(json.dumps({"robot": "xarm6", **rates(marks)}) if args.json else results.markdown([row]))
    if args.record:
        command = f"labkit drive --robot xarm6 --runs {runs} --split {args.split} --seed {args.seed}"
        command += f" --speed {args.speed:g}"
        results.record(args.record, row, ("twin", "speed"), command, [args.weights or shipped_weights()])
    return 0
