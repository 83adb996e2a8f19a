"""The widgets' Python side, driven by the messages that the browser sends."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from labkit import Camera, LabError, Navigator
from labkit.nav.baselines import matching
from labkit.nav.evaluation import evaluate
from labkit.nav.motion import STOP, TURNS_RAD
from labkit.nav.rewards import ARRIVED_VALUE
from labkit.nav.rollouts import dense_rollouts
from labkit.nav.scenarios import benchmark
from labkit.nav.senses import GOAL
from labkit.vision.pictures import motorcycle
from labkit.widgets import plots
from labkit.widgets.drive import Drive
from labkit.widgets.explorer import RandomizationExplorer
from labkit.widgets.score_map import MAX_UPLOAD_BYTES, ScoreMap
from labkit.widgets.tree import RolloutTree
from labkit.world.randomization import ROOMS, Randomization

PHOTO, WHEEL = motorcycle()[0], (110, 230, 310, 420)


@pytest.fixture(scope="module")
def navigator():
    return Navigator.pretrained()


@pytest.fixture(scope="module")
def episodes():
    """Two that arrive, by a rule on perfect maps, so that they are the same whatever weights are shipped."""
    return [each for each in evaluate(matching(), benchmark("dev", episodes=10), None) if each.result == "arrived"][:2]


@pytest.fixture
def scores(navigator):
    return ScoreMap(PHOTO, WHEEL, navigator=navigator)


def send(widget, action, *buffers, **values):
    """As from the browser; returns the error line. Whatever the widget then holds must be fit to send back."""
    widget._handle_custom_msg({"action": action, **values}, [memoryview(buffer) for buffer in buffers])
    json.dumps(widget.get_state(), allow_nan=False)
    return widget.error


def upload(widget, data):
    return send(widget, "upload", data, offset=0, total=len(data))


def saved(image, format, **options):
    file = io.BytesIO()
    Image.fromarray(image).save(file, format, **options)
    return file.getvalue()


def test_the_score_map_shows_what_the_navigator_does():
    robot = Navigator.pretrained(Camera(60, 0.4, 5), radius_m=0.22)
    robot.reset(PHOTO, WHEEL)
    reading = ScoreMap(PHOTO, WHEEL, navigator=robot).reading
    ScoreMap(PHOTO, (600, 20, 700, 90), navigator=robot)  # must not change the robot's goal
    step = robot.act(PHOTO)
    assert np.allclose(reading.q, step.q_values) and TURNS_RAD[reading.action] == step.turn_rad
    assert np.allclose(reading.goal, step.maps.goal) and np.allclose(reading.collision, step.maps.collision)


def test_a_new_box_reuses_the_features_and_takes_corners_in_any_order(scores):
    first, features, film = scores.reading, scores._reader.features, scores.film
    assert not send(scores, "set_goal", goal=[700, 90, 600, 20])
    assert scores.reading.box == (600, 20, 700, 90) and not np.allclose(scores.reading.goal, first.goal, atol=0.1)
    assert scores._reader.features is features and scores.film is film


def test_boxes_on_a_large_photo_are_in_its_own_pixels(scores, navigator):
    large = ScoreMap(PHOTO.repeat(4, 0).repeat(4, 1), [4 * corner for corner in WHEEL], navigator=navigator)
    assert large.film["size"] == (4 * 741, 4 * 500)
    assert np.corrcoef(large.reading.goal.ravel(), scores.reading.goal.ravel())[0, 1] > 0.95


def test_a_category_is_forgiving_and_an_absent_one_stops_the_robot(scores):
    assert not send(scores, "set_goal", goal="Teddy_Bear")
    assert scores.answer["category"] == "teddy bear" and "teddy bear" in scores.categories
    assert scores.reading.action == STOP and "not in view" in scores.reading.caption


@pytest.mark.parametrize(
    ("goal", "reason"),
    [([5, 5, 5, 50], "empty"), ([800, 0, 900, 50], "outside"), ([1, 2, 3], "four numbers"), ("chiar", "chair")],
)
def test_a_bad_goal_gets_one_line_and_changes_nothing(scores, goal, reason):
    before = scores.reading
    assert reason in send(scores, "set_goal", goal=goal)
    assert "\n" not in scores.error and not scores.details and scores.reading is before
    assert not send(scores, "set_goal", goal=WHEEL)


def test_an_upload_comes_in_pieces_and_is_turned_upright(scores):
    expected, exif = scores.reading.collision, Image.Exif()
    exif[0x0112] = 6
    data = saved(np.rot90(PHOTO), "PNG", exif=exif.tobytes())
    for offset in range(0, len(data), 300_000):
        assert not send(scores, "upload", data[offset : offset + 300_000], offset=offset, total=len(data))
    assert scores.reading.goal is None and np.allclose(scores.reading.collision, expected)
    assert scores.picture()._repr_png_().startswith(b"\x89PNG")


def test_a_bad_upload_gets_one_line_and_the_photo_stays(scores):
    film, jpeg = scores.film, saved(PHOTO, "JPEG")
    assert "truncated" in upload(scores, jpeg[:5000])
    assert "not an image" in upload(scores, b"notes")
    assert "limit" in send(scores, "upload", b"", offset=0, total=MAX_UPLOAD_BYTES + 1)
    assert "lost" in send(scores, "upload", jpeg[9:], offset=9, total=len(jpeg))
    assert scores.film is film and not upload(scores, jpeg)


def test_an_episode_shows_its_own_record_beside_goal_matching(episodes, navigator):
    maps = episodes[0].maps.copy()
    maps[:, GOAL], maps[1, GOAL, 2, 0], maps[2, GOAL, 2, -1] = 0, 1, 1
    episode = replace(episodes[0], maps=maps, actions=np.full_like(episodes[0].actions, 6))
    widget = ScoreMap.of_episode(episode, navigator)
    for step, matched_deg in ((1, 30), (2, -30)):
        widget.step = step
        assert widget.reading.action == 6 and np.array_equal(widget.reading.q, episode.q[step])
        assert np.degrees(TURNS_RAD[widget.reading.baseline]) == pytest.approx(matched_deg)
    assert not send(widget, "set_goal", goal=[10, 10, 90, 90], step=1) and widget.reading.box == (10, 10, 90, 90)
    widget.step, widget.step = 2, 1
    assert widget.reading.box is None
    assert episode.result in widget.picture(len(episode.actions)).get_suptitle()
    with pytest.raises(LabError, match="no step"):
        widget.step = len(episode.poses)
    assert not send(widget, "next_room") and widget.episode is None and widget.step == 0


def test_the_explorers_switches_are_the_tables():
    widget = RandomizationExplorer()
    first = np.array(widget.images)
    for group in ROOMS.groups:
        before = np.array(widget.images)
        assert not send(widget, "switch", group=group, on=False) and not np.array_equal(widget.images, before)
    assert np.ptp(widget.images, axis=0).max() <= 1
    for group in ROOMS.groups:
        send(widget, "switch", group=group, on=True)
    assert np.array_equal(widget.images, first)
    assert "no 'fog'" in send(widget, "switch", group="fog", on=False) and not widget.off
    assert not send(widget, "another_draw") and not np.array_equal(widget.images, first)
    assert not send(widget, "another_room") and "Room 1, draw 1" in widget.picture().get_suptitle()
    with pytest.raises(LabError, match="Start from ROOMS"):
        RandomizationExplorer(Randomization({}))


def test_the_trees_returns_are_the_training_targets(episodes, navigator):
    widget = RolloutTree(episodes[1], navigator.policy)
    (rollout,) = dense_rollouts(navigator.policy, [episodes[1]], rng=None)  # without noise, like the tree
    assert np.allclose(widget.returns / ARRIVED_VALUE, rollout.returns, atol=1e-4)
    assert "State 2" in widget.picture(2).get_suptitle()


def test_the_tree_takes_a_baseline_and_a_students_functions(episodes):
    arrived = episodes[0]
    widget = RolloutTree(
        arrived, matching(), 1, lambda arena, which, outcome: 1.0 * outcome.arrived, lambda r, *_: 7 * r.sum(axis=1)
    )
    assert np.array_equal(widget.returns, 7 * (np.array(widget.ends) == "arrived"))
    assert widget.ends[-1][arrived.actions[-1]] == "arrived"
    with pytest.raises(LabError, match="finite"):
        RolloutTree(arrived, matching(), returns=lambda r, *_: r.sum(axis=1) * np.nan)


def test_driving_follows_the_policys_rules_and_keeps_the_score():
    widget = Drive(navigator=Navigator.pretrained(weights="flow"))  # which has the driver's actions and no others
    rival = widget.policy_episode()
    for action in [*rival.actions, 3]:  # the last comes after the end
        assert not send(widget, "act", number=int(action))
    assert np.allclose(widget.poses, rival.poses) and widget.results == [(rival.result, rival.result)]
    send(widget, "next_scenario")
    send(widget, "next_scenario")  # skipping before the first step is free
    assert widget.env.scenario == benchmark("dev", episodes=3)[2] and "plan" not in widget.now
    assert "whole number" in send(widget, "act", number=9)
    send(widget, "act", number=3)
    assert "You (dashed): driving" in widget.picture().axes[1].get_title()
    send(widget, "next_scenario")
    assert [yours for yours, _ in widget.results] == [rival.result, "gave up"]
    assert f"you {int(rival.result == 'arrived')} of 2" in widget.now["score"]


def test_an_unexpected_error_is_shown_with_its_traceback():
    widget = RandomizationExplorer()
    widget.another_room = lambda: 1 / 0
    assert send(widget, "another_room").startswith("ZeroDivisionError") and "1 / 0" in widget.details
    assert "no action" in send(widget, "close") and not widget.details


def test_the_plots_draw_what_they_are_given(episodes):
    above = plots.top_view(episodes).axes[1]
    assert np.array_equal(above.lines[0].get_xydata(), episodes[1].poses[:, :2])
    strip = plots.filmstrip(episodes[0], frames=99)
    assert len(strip.axes) == len(episodes[0].poses) and episodes[0].result in strip.axes[-1].get_title()
    figure = plots.gallery([PHOTO, np.eye(3), 5 * np.eye(2)], np.array(["a", "b", "c"]), columns=2, limits=(0, 2))
    assert [axes.get_title() for axes in figure.axes] == ["a", "b", "c"]
    assert figure.axes[2].images[0].get_clim() == (0, 2)
    chart = plots.bars(["none", "most"], [0, 40], 50).axes[0]
    assert [bar.get_width() for bar in chart.patches] == [0, 80]
    assert chart.collections[0].get_segments()[1][:, 0] == pytest.approx([67.0, 88.8], abs=0.1)
    with pytest.raises(LabError, match="not rates"):
        plots.bars(["most"], [0.8], 50)
