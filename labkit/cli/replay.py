"""`labkit replay`."""

import argparse
from pathlib import Path

from labkit.cli.common import Commands
from labkit.cli.nav import ROBOTS
from labkit.core.errors import LabError


def register(commands: Commands) -> None:
    parser = commands.top.add_parser("replay", help="run the navigator over footage, or film a recorded run")
    parser.add_argument("source", type=Path, metavar="SOURCE", help="a ROS bag, video, folder of photos or .run file")
    goal = parser.add_mutually_exclusive_group()
    goal.add_argument("--box", type=float, nargs=4, metavar=("X0", "Y0", "X1", "Y1"), help="in the frame at --start")
    goal.add_argument("--category", metavar="NAME", help='such as chair or "teddy bear"')
    camera = parser.add_mutually_exclusive_group()
    camera.add_argument("--robot", choices=ROBOTS, help="take this robot's camera and size")
    camera.add_argument("--camera", type=float, nargs=3, metavar=("HFOV_DEG", "HEIGHT_M", "PITCH_DEG"), help="if known")
    parser.add_argument("--topic", help="of a bag; by default, its colour camera's")
    parser.add_argument("--start", type=float, default=0.0, metavar="SECONDS")
    parser.add_argument("--every", type=float, default=0.0, metavar="SECONDS", help="default: every frame")
    parser.add_argument("--weights", type=Path, metavar="FILE", help="a policy of your own")
    parser.add_argument("--out", type=Path, metavar="MP4", help="default: beside the recording, in runs/recordings")
    parser.set_defaults(run=replay)


def replay(args: argparse.Namespace) -> None:
    source, out = args.source.expanduser(), args.out and args.out.expanduser()
    if not source.exists():
        raise LabError(f"There is no file or folder {source}.")
    if out and (out.suffix.lower() != ".mp4" or out.is_dir()):
        raise LabError(f"--out must be a file whose name ends in .mp4, not {out}.")
    if out and out.exists() and out.samefile(source):
        raise LabError(f"--out would overwrite the video {source}: choose another name.")

    from labkit.nav.navigator import Navigator
    from labkit.robots.footage_run import navigate_footage
    from labkit.robots.recording import SUFFIX, Recording
    from labkit.widgets.recorded import write_video
    from labkit.world.bodies import BODIES
    from labkit.world.camera import Camera

    if source.suffix == SUFFIX:
        options = ("box", "category", "robot", "camera", "topic", "start", "every", "weights")
        if given := [name for name in options if getattr(args, name)]:
            raise LabError(f"A recording is replayed as it happened: leave out --{given[0]}.")
        run = Recording(source)
    else:
        if args.robot:
            navigator = Navigator.pretrained(BODIES[args.robot].camera, BODIES[args.robot].radius_m, args.weights)
        else:
            navigator = Navigator.pretrained(args.camera and Camera(*args.camera), weights=args.weights)
        goal, save = args.box or args.category, out and out.with_suffix(SUFFIX)
        run = navigate_footage(source, goal, navigator, args.topic, args.start, args.every, save)
        print(f"{len(run)} frame{'s' * (len(run) != 1)} of {run.about['source']}\nSaved {run.path}")
    if not out and (out := run.path.with_suffix(".mp4")).exists():
        raise LabError(f"{out} is there already: name the video with --out.")
    write_video(run, out)
    print(f"Saved {out}")
