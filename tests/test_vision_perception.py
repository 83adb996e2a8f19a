"""The shipped networks, through the public interface."""

import numpy as np
import pytest
import torch
from ipywidgets import FloatSlider
from safetensors.torch import load_file

from labkit import Camera, LabError, Perception
from labkit.core.weights import save_weights
from labkit.vision import backbone
from labkit.vision.dino import Dino
from labkit.vision.evaluate_rendered import evaluate_rendered
from labkit.vision.names import INDOOR
from labkit.vision.pictures import Panel, figure_of, motorcycle
from labkit.vision.scores import cell_depths, inside, peak
from labkit.vision.views import room_shots
from labkit.widgets.redrawn import redrawn

DTYPES = (torch.float32, torch.bfloat16)
CRATE = (530, 180, 615, 255)  # a box on the shelves behind the motorcycle


@pytest.fixture(scope="module")
def eyes():
    return Perception.pretrained()


@pytest.fixture(scope="module")
def photo():
    return motorcycle()[0]


def test_our_transformer_agrees_with_timm(photo):
    import timm

    path, images = backbone.weights_file(), backbone.normalise([backbone.shrink(photo[:450, :600])])
    model = timm.create_model(
        backbone.MODELS["dinov2"], pretrained=True, pretrained_cfg_overlay={"file": str(path)}, img_size=(126, 168)
    )
    with torch.no_grad():
        theirs = model.eval().forward_features(images)[0, 1:]
        exact, fast = (Dino(load_file(path), dtype)(images)[0, -384:].flatten(1).T for dtype in DTYPES)
    assert torch.allclose(exact, theirs, atol=2e-3)
    assert torch.cosine_similarity(fast, theirs).mean() > 0.995


def test_maps_of_a_robots_frame(eyes):
    shot = room_shots(0, "dev")[0]
    maps = eyes.maps(shot.frame.rgb, eyes.goal_from_category("chair"), shot.camera)
    for values in (maps.collision, maps.obstacle, maps.goal):
        assert values.shape == (18, 24) and values.min() >= 0 and values.max() <= 1
    assert eyes.maps(shot.frame.rgb).goal is None


def test_the_shipped_weights_work_in_unseen_rooms(eyes):
    scores = evaluate_rendered(eyes, 8, "dev")
    assert scores["collision_recall"] > 0.85 and scores["collision_precision"] > 0.85
    assert scores["log_depth_error"] < 0.16
    for kind in ("crop", "category"):
        assert scores[f"{kind}_pointing"] > 0.8
        assert scores[f"{kind}_peak_present"] > 0.7 > 0.35 > scores[f"{kind}_peak_absent"]
    assert scores["flow_error_px_small_turn"] < 8 and scores["flow_error_px_large_turn"] < 25


def test_distance_follows_a_real_photos_depth(eyes):
    left, _, depth = motorcycle()
    distance = eyes.maps(left).distance
    truth = cell_depths(depth, *distance.shape)
    known = np.isfinite(truth)
    assert np.corrcoef(np.log(distance[known]), np.log(truth[known]))[0, 1] > 0.7


def test_a_higher_camera_puts_the_floor_farther_away(eyes):
    image = room_shots(0, "dev")[3].frame.rgb
    low, high = (eyes.maps(image, camera=Camera(height_m=height)).distance[-1].mean() for height in (0.2, 0.4))
    assert high > 1.3 * low


def test_a_crop_is_found_again_in_a_real_photo(eyes, photo):
    goal = eyes.goal_from_box(photo, CRATE)
    moved = eyes.maps(motorcycle()[1][:405, 141:], goal).goal
    assert inside(peak(moved), [(365 / 600, 180 / 405, 90 / 600, 75 / 405)])
    assert eyes.maps(room_shots(0, "dev")[0].frame.rgb, goal).goal.max() < 0.5 < moved.max()


def test_corners_in_any_order_and_reused_features_give_one_goal(eyes, photo):
    goals = eyes.goal_from_box(photo, CRATE), eyes.goal_from_box(eyes.encode([photo])[0], CRATE[2:] + CRATE[:2])
    assert np.array_equal(*(eyes.maps(photo, goal).goal for goal in goals))


@pytest.mark.parametrize("shape", [(1, 1), (300, 120), (40, 900), (100, 100)])
@pytest.mark.parametrize("method", ["template", "correlation"])
def test_any_shape_and_any_box_give_finite_maps(eyes, photo, shape, method):
    image = np.tile(photo, (1, 2, 1))[: shape[0], : shape[1]]
    for box in ((0, 0, 1, 1), (0, 0, shape[1], shape[0])):
        maps = eyes.maps(image, eyes.goal_from_box(image, box, method), Camera(170, 10, 90))
        assert maps.goal.shape == maps.distance.shape and np.isfinite([maps.goal, maps.distance]).all()
        assert np.sign(np.diff(maps.goal.shape)) == np.sign(np.diff(shape))


def test_a_batch_of_mixed_shapes_equals_single_calls(eyes, photo):
    images, cameras = [photo, photo[:, :300], photo[::-1]], [None, Camera(), Camera(50, 1.2, 20)]
    for image, camera, maps in zip(images, cameras, eyes.maps_from(eyes.encode(images), None, cameras), strict=True):
        assert np.allclose(maps.distance, eyes.maps(image, camera=camera).distance, rtol=0.1)


def test_flow_has_the_sign_and_size_of_a_shift(eyes, photo):
    before, now, blank = eyes.encode([photo[:450, 60:660], photo[:450, :600], np.zeros((3, 4, 3), np.uint8)])
    flow = eyes.flow(before, now)
    assert np.allclose(np.median(flow, axis=(1, 2)), (0.1, 0), atol=0.01)
    assert not flow[:, 2:-2, 0].any()  # the left edge is new
    assert np.abs(eyes.flow(now, now)).mean() < 0.003 and np.abs(eyes.flow(blank, blank)).max() < 1e-4


def test_features_survive_a_camera_that_reuses_its_buffer(eyes, photo):
    buffer = photo[:126, :168].copy()
    features = eyes.encode([buffer])[0]
    buffer[:] = 0
    assert np.array_equal(features.small, photo[:126, :168])


def test_a_named_object_is_found_in_a_real_photo_and_absent_ones_are_not(eyes, photo):
    found = eyes.maps(photo, eyes.goal_from_category("motorbike")).goal
    assert inside(peak(found), [(0.15, 0.15, 0.78, 0.75)]) and found.max() > 0.5
    assert all(eyes.maps(photo, name).goal.max() < 0.3 for name in ("toilet", "bed", "teddy bear"))


def test_names_are_forgiving(eyes):
    assert set(INDOOR) <= set(eyes.categories)
    typed = ["Sofa", "teddy_bear", " TV ", "the fridge", "Couches", "pottedplant", "Dining-Table", "bus"]
    meant = ["couch", "teddy bear", "tv", "refrigerator", "couch", "potted plant", "dining table", "bus"]
    assert [eyes.goal_from_category(name) for name in typed] == meant
    with pytest.raises(LabError, match="nearest are: chair"):
        eyes.goal_from_category("chiar")


def test_the_backbone_comes_from_a_folder_or_says_how(tmp_path, monkeypatch):
    monkeypatch.setenv(backbone.FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(LabError, match="save it in a folder as dinov2.safetensors"):
        backbone.weights_file()
    (tmp_path / "dinov2.safetensors").write_bytes(b"half a download")
    with pytest.raises(LabError, match="damaged"):
        backbone.load_backbone.__wrapped__()


def test_a_cached_backbone_needs_no_network_and_a_failed_download_says_what_to_do(monkeypatch):
    import huggingface_hub

    def offline(*_):
        raise ConnectionError

    path = backbone.weights_file()
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    assert backbone.weights_file() == path
    monkeypatch.delenv(backbone.FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    with pytest.raises(LabError, match="Could not download.*LABKIT_BACKBONES"):
        backbone.weights_file()


def test_wrong_weights_say_why(tmp_path):
    with pytest.raises(LabError, match="holds none of"):
        Perception.pretrained(tmp_path)
    settings = {"part": "crops", "backbone": "dinov2", "net": {"width": 10**6}, "photos": []}
    save_weights(tmp_path / "crops.safetensors", {"x": torch.zeros(1)}, "perception", settings)
    with pytest.raises(LabError, match="does not fit"):
        Perception.pretrained(tmp_path)


def test_a_redrawn_picture_follows_its_control():
    slider = FloatSlider(0.2)
    _, image = redrawn(lambda value: figure_of([Panel("", np.full((2, 2), value))]), slider).children
    before = bytes(image.value)
    slider.value = 0.8
    assert before.startswith(b"\x89PNG") and bytes(image.value) != before
