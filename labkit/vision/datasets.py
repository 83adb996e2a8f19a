"""Readers for folders of real data: COCO-format photos, RGB-D pairs, and clips with one tracked box."""

import csv
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from labkit.core.errors import LabError
from labkit.core.images import open_picture
from labkit.vision.names import plain_name
from labkit.world.camera import Camera

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp", ".ppm"}
Region = tuple[float, float, float, float]  # x, y, width, height


@dataclass(frozen=True)
class Photo:
    path: Path
    id: int
    boxes: dict[str, list[Region]]  # by category, as fractions of the photo; training reads only the names

    @property
    def key(self) -> str:
        """How a weights file remembers that it was trained on this photo."""
        return f"{self.id}:{self.path.stem}"


@dataclass(frozen=True)
class Clip:
    frames: list[Path]
    boxes: list[Region]  # in pixels
    in_view: list[float]  # the share of the object that each frame shows


def files_under(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise LabError(f"There is no folder at {folder}.")
    return sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))


def images_among(files: list[Path]) -> list[Path]:
    return [path for path in files if path.suffix.lower() in SUFFIXES]


def coco_photos(folder: Path) -> list[Photo]:
    """The photos in `folder` that a COCO instances file, anywhere in it, describes."""
    files = files_under(folder)
    by_name = defaultdict(list)
    for path in images_among(files):
        by_name[path.name].append(path)
    photos: dict[Path, Photo] = {}
    # COCO's own download keeps captions and keypoints of the same photos beside the instances.
    for path in files:
        if path.suffix.lower() == ".json" and not path.name.startswith(("captions", "person_keypoints", "panoptic")):
            try:
                coco = json.loads(path.read_bytes())
                if isinstance(coco, dict) and {"images", "annotations", "categories"} <= coco.keys():
                    photos |= {photo.path: photo for photo in _described(coco, path, by_name)}
            except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
                raise LabError(f"{path} is not usable as COCO annotations: {error!r}.") from error
    return list(photos.values())


def _described(coco: dict[str, Any], source: Path, by_name: dict[str, list[Path]]) -> list[Photo]:
    names = {category["id"]: plain_name(category["name"]) for category in coco["categories"]}
    annotations = defaultdict(list)
    for annotation in coco["annotations"]:
        annotations[annotation["image_id"]].append(annotation)
    photos = []
    for image in coco["images"]:
        name = PurePosixPath(image["file_name"].replace("\\", "/"))
        if found := by_name.get(name.name):
            # Of namesakes, take the one whose folders agree best with the record and the annotation file.
            wanted = {*name.parts, *source.parts, *source.stem.split("_")}
            path = max(found, key=lambda candidate: len(wanted.intersection(candidate.parts)))
            boxes: dict[str, list[Region]] = {}
            for annotation in annotations[image["id"]]:
                regions = boxes.setdefault(names[annotation["category_id"]], [])
                if annotation.get("bbox"):
                    (x, y, w, h), width, height = annotation["bbox"], image["width"], image["height"]
                    regions.append((x / width, y / height, w / width, h / height))
            photos.append(Photo(path, int(image["id"]), boxes))
    return photos


def rgbd_pairs(folder: Path) -> dict[Path, list[tuple[Path, Path]]]:
    """(photo, depth) files, grouped by their source folder: NAME.jpg beside NAME_depth.png."""
    images = images_among(files_under(folder))
    by_stem = {path.with_suffix(""): path for path in images}
    sources = defaultdict(list)
    for depth in images:
        if depth.stem.endswith("_depth"):
            photo = by_stem.get(depth.with_name(depth.stem.removesuffix("_depth")))
            if photo is None:
                raise LabError(f"{depth} has no photo beside it: name the pair NAME.jpg and NAME_depth.png.")
            sources[depth.parent].append((photo, depth))
    return dict(sources)


def source_camera(folder: Path) -> Camera | None:
    """The camera that a source folder's camera.json describes, if it has one."""
    path = folder / "camera.json"
    try:
        return Camera(**json.loads(path.read_bytes())) if path.exists() else None
    except (TypeError, ValueError) as error:
        raise LabError(f"{path} should give numbers for hfov_deg, height_m and pitch_deg: {error}") from error


def read_depth(path: Path, units_per_m: float = 1000) -> np.ndarray:
    """A 16-bit depth image in metres; 0 means no reading."""
    picture = open_picture(path)
    if not picture.mode.startswith("I"):
        raise LabError(f"{path} is not a 16-bit depth image (its mode is {picture.mode}).")
    return np.asarray(picture) / units_per_m


def clips(folder: Path) -> list[Clip]:
    """Each gt_*.csv (columns frame, x, y, w, h, in_view), with the frames that lie beside it in name order."""
    files = files_under(folder)
    found = []
    for table in (path for path in files if path.match("gt_*.csv")):
        frames = images_among([path for path in files if path.parent == table.parent])
        frames.sort(key=lambda path: (len(path.stem), path.stem))  # 9.jpg comes before 10.jpg
        try:
            with table.open(encoding="utf-8-sig", newline="") as file:
                rows = list(csv.DictReader(file))
            boxes = [(float(row["x"]), float(row["y"]), float(row["w"]), float(row["h"])) for row in rows]
            found.append(Clip([frames[int(r["frame"])] for r in rows], boxes, [float(r["in_view"]) for r in rows]))
        except (KeyError, TypeError, ValueError, IndexError) as error:
            raise LabError(f"{table} needs columns frame,x,y,w,h,in_view and an image per row: {error!r}.") from error
    return [clip for clip in found if clip.frames]
