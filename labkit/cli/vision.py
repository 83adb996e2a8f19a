"""`labkit train collision|crops|categories`, `labkit eval perception` and `labkit doctor`."""

import argparse
import json
from pathlib import Path

from labkit.cli.common import Commands, add_result_options, add_training_options, whole_number

PARTS = {
    "collision": "the Collision Net, on rendered views",
    "crops": "the network that finds a crop again, on rendered approaches",
    "categories": "the maps of named categories, on COCO-format photos and rendered furniture",
}


def register(commands: Commands) -> None:
    for part, about in PARTS.items():
        train = commands.train.add_parser(part, help=about, description=f"Train {about}. Run it again to resume.")
        add_training_options(train)
        train.add_argument("--backbone", default="dinov2", help="dinov2 (default), vgg16 or mobilenet")
        train.set_defaults(run=run_train, part=part)
        if part == "collision":
            train.add_argument("--plain", action="store_true", help="switch the randomisation of looks off")
        if part == "categories":
            train.add_argument("--data", type=Path, metavar="DIR", help="a COCO-format folder; else renders only")

    score = commands.eval.add_parser("perception", help="score the maps on real data, or in simulated rooms")
    where = score.add_mutually_exclusive_group()
    where.add_argument("--data", type=Path, metavar="DIR", help="RGB-D pairs, COCO-format photos or clips")
    where.add_argument("--speed", action="store_true", help="time these weights, as `labkit bench maps` does")
    where.add_argument("--rooms", type=whole_number(1, 1000), default=60, help="without --data: unseen rooms to use")
    score.add_argument("--weights", type=Path, metavar="PATH", help="a file or folder from `labkit train`")
    score.add_argument("--depth-units", type=whole_number(1, 65535), default=1000, metavar="N", help="per metre")
    score.add_argument("--name", default="lab", help="the row's name, for --record")
    add_result_options(score)
    score.set_defaults(run=run_eval)

    doctor = commands.top.add_parser("doctor", help="check the install, fetch the backbone and compile the renderer")
    doctor.add_argument("--save-backbone", type=Path, metavar="DIR", help="copy it there, for machines offline")
    doctor.set_defaults(run=run_doctor)


def run_train(args: argparse.Namespace) -> None:
    from labkit.vision.backbone import load_backbone
    from labkit.vision.heads import save_head
    from labkit.vision.train_categories import train_categories
    from labkit.vision.train_collision import train_collision
    from labkit.vision.train_crops import train_crops

    args.out.mkdir(parents=True, exist_ok=True)
    common = load_backbone(args.backbone), args.budget, args.out, args.seed
    if args.part == "categories":
        head = train_categories(*common, data=args.data)
    elif args.part == "collision":
        head = train_collision(*common, plain=args.plain)
    else:
        head = train_crops(*common)
    print(f"Saved {save_head(head, args.out)}")


def run_eval(args: argparse.Namespace) -> None:
    from labkit.core.results import markdown, record
    from labkit.vision.bench import time_maps
    from labkit.vision.evaluate import evaluate
    from labkit.vision.evaluate_rendered import evaluate_rendered
    from labkit.vision.perception import Perception

    eyes = Perception.pretrained(args.weights)
    if args.speed:
        row = time_maps(eyes=eyes)
        print(json.dumps(row) if args.json else markdown([row]))
        if args.record:
            record(args.record, row, ["backbone", "numbers"], "labkit eval perception --speed")
        return
    scores = evaluate(eyes, args.data, args.depth_units) if args.data else evaluate_rendered(eyes, args.rooms)
    scores = {name: round(value, 3) for name, value in scores.items()}
    print(json.dumps(scores) if args.json else "\n".join(f"{name:28}{value}" for name, value in scores.items()))
    files = [head.path for head in eyes.heads.values() if head.path]
    if args.record and args.data:
        command = f"labkit eval perception --data {args.data.name}"
        record(args.record, {"name": args.name, **scores}, ["name"], command, files)
    elif args.record:  # too many scores for one row
        for name, value in scores.items():
            record(args.record, {"score": name, "value": value}, ["score"], "labkit eval perception", files)


def run_doctor(args: argparse.Namespace) -> int:
    from labkit.cli.doctor import examine

    return examine(args.save_backbone)
