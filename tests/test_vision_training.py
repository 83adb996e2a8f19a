"""Labels, training data, scores, and the commands that use them."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from labkit import Camera, LabError, Perception
from labkit.cli import main
from labkit.vision.backbone import Backbone
from labkit.vision.collision import camera_hints
from labkit.vision.datasets import coco_photos
from labkit.vision.labels import cell_targets
from labkit.vision.scores import auroc, cell_depths
from labkit.vision.train_categories import training_photos, weak_filters
from labkit.vision.views import PLAIN, room_shots
from labkit.world.lens import reflection
from labkit.world.looks import dress
from labkit.world.render import render
from labkit.world.rooms import FLOOR, furnish, make_room
from labkit.world.shapes import box, quad


def test_one_pixel_of_a_leg_counts_and_near_floor_does_not():
    depth, solid = np.full((7, 14), 0.6), np.zeros((7, 14), bool)
    solid[3, 10] = True
    assert np.allclose(cell_targets(depth, solid, 1, 2)[:, 0], [[np.log(0.6)] * 2, [0, 1], [0, 0.8]])


def test_the_floor_hint_agrees_with_the_renderer():
    camera = Camera(55, 0.63, 19)
    frame = render(dress(make_room("dev", 0), np.random.default_rng(0)), camera.at(0.5, 0.5, 0.8), (24, 18))
    floor = frame.ids == FLOOR
    assert floor.sum() > 20
    assert np.allclose(camera_hints(camera, 18, 24)[2].exp()[floor], frame.depth[floor], rtol=0.01)


def test_a_reflection_hangs_below_its_object():
    room = furnish((4, 4), [[(quad(9, 9), "floor")], [(box((0.1, 0.4, 0.3)).placed((2, 0.5, 0.15)), "dark")]])
    scene = replace(dress(room, np.random.default_rng(0)), background=(1, 1, 1))
    view = Camera(70, 0.5, 10).at(0, 0, 0)
    rows, columns = np.nonzero(render(scene, view).ids == 1)
    mirrored_rows, mirrored_columns = np.nonzero(reflection(scene, view, (168, 126)).max(axis=-1) < 200)
    assert abs(mirrored_rows.min() - rows.max()) < 4 and abs(mirrored_columns.mean() - columns.mean()) < 4


def test_switching_randomisation_off_changes_looks_but_not_geometry():
    for varied, again, plain in zip(room_shots(2), room_shots(2), room_shots(2, table=PLAIN), strict=True):
        assert np.array_equal(varied.frame.rgb, again.frame.rgb)
        assert np.array_equal(varied.frame.depth, plain.frame.depth)
        assert not np.array_equal(varied.frame.rgb, plain.frame.rgb)


def test_auroc_and_true_depths():
    assert auroc(np.array([3, 2, 2, 1]), np.array([True, True, False, False])) == 0.875
    depth = np.array([[1, 4, 0, 0], [0, 0, 0, 2.0]])
    assert np.allclose(cell_depths(depth, 1, 2), [[2, np.nan]], equal_nan=True)


def test_weak_filters_find_where_from_whether():
    torch.manual_seed(0)
    cells, labels = torch.randn(80, 108, 16), (torch.arange(80) % 2).float()[:, None]
    cells[1::2, 30:42, 0] += 4
    weights, biases = weak_filters(cells, labels)
    top, where = (cells @ weights[0] + biases[0]).max(dim=1)
    assert ((where[1::2] >= 30) & (where[1::2] < 42)).all()
    assert top[1::2].median() > 0 > top[::2].median()


@pytest.fixture
def folder(tmp_path):
    """Rendered stand-ins for each kind of real data."""
    for name in ("rgbd", "clip", "coco/annotations", "coco/train2017"):
        (tmp_path / name).mkdir(parents=True)
    coco = {"images": [], "annotations": [], "categories": [{"id": 7, "name": "Couch"}, {"id": 9, "name": "gnome"}]}
    for index, shot in enumerate(room_shots(0, "dev") + room_shots(5, "dev")):
        picture = Image.fromarray(shot.frame.rgb)
        picture.save(tmp_path / f"coco/train2017/{index}.jpg")
        coco["images"].append({"id": index, "file_name": f"{index}.jpg", "width": 168, "height": 126})
        coco["annotations"].append({"image_id": index, "category_id": 7 + index % 2 * 2, "bbox": [0, 0, 168, 126]})
        if index < 4:
            picture.save(tmp_path / f"rgbd/{index}.png")
            Image.fromarray(np.uint16(1000 * shot.frame.depth)).save(tmp_path / f"rgbd/{index}_depth.png")
    (tmp_path / "coco/annotations/instances_train2017.json").write_text(json.dumps(coco), encoding="utf-8-sig")
    for index in range(3):
        picture.save(tmp_path / f"clip/{index}.png")
    rows = "frame,x,y,w,h,in_view\r\n0,50,40,60,50,1\r\n1,50,40,60,50,1\r\n2,0,0,0,0,0.2\r\n"
    (tmp_path / "clip/gt_thing.csv").write_text(rows, encoding="utf-8-sig", newline="")
    return tmp_path


def scores_of(capsys, *words):
    capsys.readouterr()
    assert main(["eval", "perception", "--json", *map(str, words)]) == 0
    return json.loads(capsys.readouterr().out)


def test_eval_scores_every_kind_of_data(folder, capsys):
    scores = scores_of(capsys, "--data", folder)
    assert scores["rgbd_frames"] == 4 and scores["nearness_auroc"] > max(0.9, scores["nearness_auroc_position"])
    assert "floor_marked" not in scores
    (folder / "rgbd/camera.json").write_text('{"hfov_deg": 70, "height_m": 0.3, "pitch_deg": 0}')
    assert "floor_marked" in scores_of(capsys, "--data", folder / "rgbd")
    assert (scores["category_trials"], scores["crop_trials"], scores["crop_pointing"]) == (8, 1, 1)


def test_categories_train_on_a_coco_folder_and_are_scored_on_the_rest(folder, capsys):
    out = folder / "out"
    assert all(photo.id % 3 for photo in training_photos(folder, 100))
    assert main(["train", "categories", "--budget", "smoke", "--data", str(folder), "--out", str(out)]) == 0
    assert "gnome" in Perception.pretrained(out).categories
    assert scores_of(capsys, "--data", folder / "coco", "--weights", out)["category_trials"] == 3


@pytest.mark.parametrize("part", ["collision", "crops"])
def test_trained_weights_replace_only_their_own_head(tmp_path, part):
    assert main(["train", part, "--budget", "smoke", "--out", str(tmp_path)]) == 0
    heads = Perception.pretrained(tmp_path / f"{part}.safetensors").heads
    assert len(heads) == 3 and [name for name, head in heads.items() if head.path.parent == tmp_path] == [part]


def test_a_second_run_reuses_the_features_and_gives_the_same_weights(tmp_path, monkeypatch):
    command = ["train", "collision", "--budget", "smoke", "--out", str(tmp_path)]
    main(command)
    first = (tmp_path / "collision.safetensors").read_bytes()
    monkeypatch.setattr(Backbone, "encode", None)
    assert main(command) == 0 and (tmp_path / "collision.safetensors").read_bytes() == first


def test_unusable_folders_say_why(folder, capsys):
    Image.new("L", (4, 4)).save(folder / "rgbd/0_depth.png")
    for where, words in [("rgbd", "16-bit"), ("coco/train2017", "nothing to score"), ("nowhere", "no folder")]:
        assert main(["eval", "perception", "--data", str(folder / where)]) == 1
        assert words in capsys.readouterr().err
    (folder / "coco/annotations/instances_train2017.json").write_text('{"images": [')
    with pytest.raises(LabError, match="instances_train2017.json"):
        coco_photos(folder)


def test_doctor_reports_a_missing_backbone_and_goes_on(tmp_path, monkeypatch, capsys):
    assert main(["doctor", "--save-backbone", str(tmp_path / "copy")]) == 0
    monkeypatch.setenv("LABKIT_BACKBONES", str(tmp_path / "copy"))
    assert main(["doctor"]) == 0
    monkeypatch.setenv("LABKIT_BACKBONES", str(tmp_path))
    assert main(["doctor"]) == 1
    last = capsys.readouterr().out.splitlines()[-2:]
    assert last[0].startswith("FAILED  backbone") and last[1].startswith("ok")
