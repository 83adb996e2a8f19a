"""`labkit drive` and `labkit watchdog`."""

import argparse
import json
import signal
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labkit.cli.common import Commands, add_result_options, seed_number, whole_number
from labkit.cli.drive_arm import add_arm_options, run_arm
from labkit.core.errors import LabError

if TYPE_CHECKING:
    from labkit.robots.safety import Robot

TURTLEBOTS = ("turtlebot2", "turtlebot3", "turtlebot4")
PROFILE_OPTIONS = ("namespace", "cameras", "command", "stamped")


def register(commands: Commands) -> None:
    drive = commands.top.add_parser("drive", help="run a policy on a twin, or on a real robot")
    robots = (*TURTLEBOTS, "xarm6", "turtlebots")
    drive.add_argument("--robot", choices=robots, required=True, help="turtlebots: all three, with --runs")
    drive.add_argument("--url", help="ws://HOST:9090, or the arm's address; without it, the twin")
    drive.add_argument("--go", action="store_true", help="let a real robot move without asking first")
    drive.add_argument("--seconds", type=float, help="the time limit")
    drive.add_argument("--weights", type=Path, metavar="FILE", help="default: the shipped policy")
    drive.add_argument("--save", type=Path, metavar="PATH", help="the recording; default: in runs/recordings")
    drive.add_argument("--runs", type=whole_number(1, 2000), metavar="N", help="score N runs on the twin")
    drive.add_argument("--seed", type=seed_number, default=0, help="of the twin's scenarios; 0 is the published set")
    add_result_options(drive)
    mobile = drive.add_argument_group("TurtleBots")
    goal = mobile.add_mutually_exclusive_group()
    goal.add_argument("--box", type=float, nargs=4, metavar=("X0", "Y0", "X1", "Y1"), help="the goal, in the frame")
    goal.add_argument("--category", metavar="NAME", help="the goal, such as chair")
    mobile.add_argument("--snapshot", type=Path, metavar="PNG", help="save a frame to find a box in, and do not move")
    mobile.add_argument("--split", choices=("unseen", "dev"), default="unseen", help="the twin's rooms")
    mobile.add_argument("--namespace", metavar="NAME", help="goes before every topic")
    mobile.add_argument("--image-topic", dest="cameras", metavar="TOPIC")
    mobile.add_argument("--command-topic", dest="command", metavar="TOPIC")
    mobile.add_argument("--stamped", action=argparse.BooleanOptionalAction, help="TwistStamped; default: ask the robot")
    add_arm_options(drive)
    drive.set_defaults(run=run_drive)

    watchdog = commands.top.add_parser("watchdog", help="write the watchdog, to be copied to a robot and run there")
    watchdog.add_argument("--out", type=Path, default=Path("labkit_watchdog.py"), help="default: %(default)s")
    watchdog.set_defaults(run=run_watchdog)


def confirm(robot: "Robot", args: argparse.Namespace) -> bool:
    """Show the preflight, and say whether the robot may move."""
    show_preflight(robot)
    return has_go(robot, args)


def show_preflight(robot: "Robot") -> None:
    findings = robot.preflight()
    print(*findings, sep="\n", file=sys.stderr)
    if faults := [finding.name for finding in findings if not finding.ok]:
        raise LabError(f"The preflight failed ({', '.join(faults)}), so nothing moved.")


def has_go(robot: "Robot", args: argparse.Namespace) -> bool:
    """A real robot has it only by --go, or by the typed word."""
    if args.go or not robot.real:
        return True
    if sys.stdin.isatty():
        print(
            "This is a real robot. Clear its way, then type go. Ctrl-C stops it: ", end="", file=sys.stderr, flush=True
        )
        if sys.stdin.readline().strip().lower() == "go":
            return True
    print("Nothing moved: a real robot needs a typed go, or --go.", file=sys.stderr)
    return False


def run_drive(args: argparse.Namespace) -> int | None:
    if args.url is not None and (args.runs or args.record or args.robot == "turtlebots"):
        raise LabError("--runs, --record and --robot turtlebots are for twins: only a simulator can judge a run.")
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` also halts at once
    try:
        if args.robot == "xarm6":
            return run_arm(args)
        scored = args.runs or args.record or args.robot == "turtlebots"
        return score_twins(args) if scored else drive_once(args)
    finally:
        signal.signal(signal.SIGTERM, before)


def drive_once(args: argparse.Namespace) -> int:
    from PIL import Image

    from labkit.core.files import atomic_path
    from labkit.robots import connect
    from labkit.robots.loop import navigate, navigator_for
    from labkit.robots.safety import TIME_LIMIT_S

    options = {name: getattr(args, name) for name in PROFILE_OPTIONS if getattr(args, name) is not None}
    if args.url is None:
        from labkit.robots.trials import judge, scenarios_for

        (options["scenario"],) = scenarios_for(args.robot, 1, args.split, args.seed)
    with connect(args.robot, args.url, **options) as robot:
        if args.snapshot:
            picture = Image.fromarray(robot.look())
            with atomic_path(args.snapshot) as scratch:
                picture.save(scratch, Image.registered_extensions().get(args.snapshot.suffix.lower(), "PNG"))
            print(f"Saved {args.snapshot}, {picture.width}x{picture.height}")
            return 0
        goal = args.box or args.category or (None if robot.real else robot.twin.goal_box())
        show_preflight(robot)
        if goal is None:
            print("The robot is ready. To drive it, give a goal with --category or --box.")
            return 0
        navigator = navigator_for(robot, args.weights)
        navigator.reset(robot.look(), goal)  # so that a bad goal is refused, and all is loaded, before the go
        if not has_go(robot, args):
            return 1
        with robot.go(TIME_LIMIT_S if args.seconds is None else args.seconds):
            run = navigate(robot, goal, navigator, save=args.save or True)
        facts = vars(run) | {"seconds": round(run.seconds, 2), "recording": str(run.recording)}
        text = str(run)
        if not robot.real and not (args.box or args.category):
            trial = judge(robot.twin, run)
            facts |= {"result": trial.result, "goal_m": round(trial.goal_m, 3)}
            text += f"\nThe simulator says: {trial.result}, {trial.goal_m:.2f} m from the {trial.scenario.category}."
    print(json.dumps(facts) if args.json else text)
    return 0 if run.arrived or not robot.real else 1


def score_twins(args: argparse.Namespace) -> int:
    if args.box or args.category or args.seconds is not None or args.save:
        raise LabError("Scored runs have their own goals and time limit, and are not recorded.")
    from labkit.core import results
    from labkit.core.paths import resource
    from labkit.core.stats import rate_text
    from labkit.nav.policy import weights_path
    from labkit.robots.trials import scenarios_for, twin_trials

    runs, rows = args.runs or 1, []
    command = f"labkit drive --robot {args.robot} --runs {runs} --split {args.split} --seed {args.seed}"
    for name in TURTLEBOTS if args.robot == "turtlebots" else (args.robot,):
        trials = twin_trials(name, scenarios_for(name, runs, args.split, args.seed), args.weights)
        counts = Counter(trial.result for trial in trials)
        row: dict[str, Any] = {
            "twin": name + (f", {args.weights.name}" if args.weights else ""),
            "rooms": args.split + f", seed {args.seed}" * bool(args.seed),
            "success (95% interval)": rate_text(counts["arrived"], runs),
            "runs": runs,
        } | {result: counts[result] for result in ("crashed", "halted elsewhere", "lost", "timed out", "stopped")}
        rows.append(row)
        if args.record:
            heads = [resource("data", f"{head}.safetensors") for head in ("collision", "crops", "scan")]
            results.record(args.record, row, ("twin", "rooms"), command, [weights_path(args.weights or "lab"), *heads])
        if args.json:
            rates = {"success": counts["arrived"] / runs, "collision": counts["crashed"] / runs}
            print(json.dumps({"robot": name, **rates, "runs": runs}))
    if not args.json:
        print(results.markdown(rows))
    return 0


def run_watchdog(args: argparse.Namespace) -> None:
    from labkit.core.files import write_text
    from labkit.robots import watchdog

    text = Path(watchdog.__file__).read_text(encoding="utf-8")
    if args.out.exists() and args.out.read_text(encoding="utf-8", errors="replace") != text:
        raise LabError(f"{args.out} is there already, and differs: remove it, or choose another name with --out.")
    write_text(args.out, text)
    print(f"Saved {args.out}. Copy it to the robot, and run it there with ROS sourced: python3 {args.out.name}")
