"""`labkit maps`."""

import argparse
from pathlib import Path

from labkit.cli.common import Commands
from labkit.core.errors import LabError

FORMATS = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


def register(commands: Commands) -> None:
    maps = commands.top.add_parser("maps", help="draw a photo's score maps and the action that the policy chooses")
    maps.add_argument("photo", type=Path, metavar="PHOTO")
    goal = maps.add_mutually_exclusive_group(required=True)
    goal.add_argument("--box", type=float, nargs=4, metavar=("X0", "Y0", "X1", "Y1"), help="in the upright photo")
    goal.add_argument("--category", metavar="NAME", help='such as chair or "teddy bear"')
    maps.add_argument("--out", type=Path, required=True, metavar="PNG", help=f"or any of {', '.join(FORMATS[1:])}")
    maps.add_argument("--camera", type=float, nargs=3, metavar=("HFOV_DEG", "HEIGHT_M", "PITCH_DEG"), help="if known")
    maps.set_defaults(run=run_maps)


def run_maps(args: argparse.Namespace) -> None:
    from labkit.core.files import atomic_path
    from labkit.core.images import check_box, load_image
    from labkit.world.camera import Camera

    photo, out = args.photo.expanduser(), args.out.expanduser()
    if out.suffix.lower() not in FORMATS or out.is_dir():
        raise LabError(f"--out must be a file whose name ends in one of {', '.join(FORMATS)}, not {out}.")
    image, camera = load_image(photo), Camera(*args.camera) if args.camera else None
    if out.exists() and out.samefile(photo):
        raise LabError(f"--out would overwrite the photo {photo}: choose another name.")
    goal = check_box(args.box, image.shape[1], image.shape[0]) if args.box else args.category

    # Only now the networks, so that a bad photo or box is refused at once.
    from labkit.nav.navigator import Navigator
    from labkit.widgets.reading import Reader, reading_figure

    reader = Reader(image, Navigator.pretrained(), camera)
    reading = reader.read(goal)
    with atomic_path(out) as scratch:
        reading_figure(reader.shown, reader.size, reading).savefig(scratch, dpi=130)
    print(f"{reading.caption}\nSaved {out}")
