"""Scores on real data, each beside a baseline that knows only a cell's position in the frame."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labkit.core.errors import LabError
from labkit.core.images import load_image
from labkit.core.parallel import fan_out
from labkit.vision.collision import floor_depth
from labkit.vision.datasets import Clip, Photo, clips, coco_photos, read_depth, rgbd_pairs, source_camera
from labkit.vision.labels import NEAR_M
from labkit.vision.names import INDOOR
from labkit.vision.perception import Perception
from labkit.vision.scores import auroc, cell_depths, inside, peak, recall_and_precision
from labkit.world.camera import focal_length

Scores = dict[str, float]
LEAST_CELLS = 20  # a source needs this many near cells, and far ones, to have an AUROC
LEAST_AREA = 0.02  # of a photo, for a category to be scored in it
FLOOR_M = 0.05  # a cell this close to the floor's plane is floor


def evaluate(eyes: Perception, folder: Path, units_per_m: float = 1000) -> Scores:
    """Every score that the data under `folder` allows."""
    scores = nearness_scores(eyes, rgbd_pairs(folder), units_per_m)
    if "categories" in eyes.heads:
        trained_on = set(eyes.heads["categories"].photos)
        scores |= category_scores(eyes, [photo for photo in coco_photos(folder) if photo.key not in trained_on])
    if "crops" in eyes.heads:
        scores |= crop_scores(eyes, clips(folder))
    if not scores:
        raise LabError(
            f"{folder} holds nothing to score: no NAME.jpg with NAME_depth.png, no frames with a gt_*.csv, and no "
            "COCO photos of the indoor categories that the weights were not trained on."
        )
    return scores


def nearness_scores(eyes: Perception, sources: dict[Path, list[tuple[Path, Path]]], units_per_m: float) -> Scores:
    def measure(pair: tuple[Path, Path]) -> np.ndarray:
        """For each cell with a true depth: that depth, ours, our collision, its row, and its height off the floor."""
        image, camera = load_image(pair[0]), source_camera(pair[0].parent)
        maps = eyes.maps(image, camera=camera)
        rows, columns = maps.distance.shape
        truth = cell_depths(read_depth(pair[1], units_per_m), rows, columns)
        row = np.broadcast_to((np.arange(rows)[:, None] + 0.5) / rows, truth.shape)
        above_m = np.full(truth.shape, np.inf)
        if camera:
            down = (row - 0.5) * image.shape[0] / focal_length(camera.hfov_deg, image.shape[1])
            above_m = camera.height_m * (1 - truth / floor_depth(down, camera.height_m, math.radians(camera.pitch_deg)))
        return np.stack([truth, maps.distance, maps.collision, row, above_m])[:, np.isfinite(truth)]

    if not sources:
        return {}
    measured = [np.hstack(fan_out(measure, pairs, label=source.name)) for source, pairs in sources.items()]
    truth, distance, collision, _, above_m = np.hstack(measured)
    scores: Scores = {"rgbd_frames": sum(map(len, sources.values()))}
    scores["recall"], scores["precision"] = recall_and_precision(distance < NEAR_M, truth < NEAR_M)
    mixed = [cells for cells in measured if LEAST_CELLS <= (cells[0] < NEAR_M).sum() <= cells.shape[1] - LEAST_CELLS]
    if mixed:
        scores["nearness_auroc"] = float(np.mean([auroc(-cells[1], cells[0] < NEAR_M) for cells in mixed]))
        scores["nearness_auroc_position"] = float(np.mean([auroc(cells[3], cells[0] < NEAR_M) for cells in mixed]))
    if (floor := (np.abs(above_m) < FLOOR_M) & (truth < 2 * NEAR_M)).any():
        scores["floor_marked"] = float(np.mean(collision[floor] > 0.5))
    return scores


def category_scores(eyes: Perception, photos: Sequence[Photo]) -> Scores:
    """Pointing where a category is present, and the map's highest value where it is and where it is not."""
    names = [name for name in INDOOR if name in eyes.categories]

    def measure(photo: Photo) -> list[tuple[bool, float, bool, bool]]:
        features, found = eyes.encode([load_image(photo.path)])[0], []
        for name in names:
            boxes = photo.boxes.get(name, [])
            present = any(width * height > LEAST_AREA for *_, width, height in boxes)
            if present or name not in photo.boxes:
                goal = eyes.goal_map(features, name)
                found.append((present, goal.max(), inside(peak(goal), boxes), inside((0.5, 0.5), boxes)))
        return found

    table = np.reshape([row for rows in fan_out(measure, photos, label="photos") for row in rows], (-1, 4))
    present, absent = table[table[:, 0] == 1], table[table[:, 0] == 0]
    if not len(present):
        return {}
    _, highest, hit, centre_hit = present.mean(axis=0).tolist()
    scores = {"category_trials": len(present), "category_pointing": hit, "category_pointing_position": centre_hit}
    return scores | {"peak_present": highest} | ({"peak_absent": float(absent[:, 1].mean())} if len(absent) else {})


def crop_scores(eyes: Perception, found: Sequence[Clip]) -> Scores:
    """Pointing with the first frame's box as the goal. The baseline keeps pointing at where that box was."""

    def measure(clip: Clip) -> list[tuple[bool, bool]]:
        x, y, width, height = clip.boxes[0]
        goal, hits = eyes.goal_from_box(load_image(clip.frames[0]), (x, y, x + width, y + height)), []
        for path, box, in_view in zip(clip.frames[1:], clip.boxes[1:], clip.in_view[1:], strict=True):
            if in_view > 0.8:
                image = load_image(path)
                across, down = peak(eyes.goal_map(eyes.encode([image])[0], goal))
                point = across * image.shape[1], down * image.shape[0]
                hits.append((inside(point, [box]), inside((x + width / 2, y + height / 2), [box])))
        return hits

    hits = [pair for pairs in fan_out(measure, found, label="clips") for pair in pairs]
    if not hits:
        return {}
    ours, position = np.mean(hits, axis=0).tolist()
    return {"crop_trials": len(hits), "crop_pointing": ours, "crop_pointing_position": position}
