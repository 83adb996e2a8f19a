"""The path tracer, the stand-in and its tests, feeding a trainer, the study's command and the gap widget."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
import torch

from labkit import ArmController
from labkit.arm import ABLATIONS, TESTS, standin, study
from labkit.arm.album import PAGES, both_looks
from labkit.arm.controller import shipped_weights
from labkit.arm.episodes import run_episode, score
from labkit.arm.expert import expert
from labkit.arm.feeding import Feed, spoil
from labkit.arm.layout import WORKCELL, Dynamics
from labkit.arm.meshes import workcell_model
from labkit.arm.network import load_network
from labkit.arm.pictures import data_curve
from labkit.arm.standin_scene import standin_model
from labkit.arm.trials import run_trial, set_up
from labkit.arm.workcell import Command, Workcell
from labkit.cli import main
from labkit.core.paths import resource
from labkit.core.results import entries, rows
from labkit.core.weights import file_hash
from labkit.widgets.gap import GapViewer
from labkit.world.camera import look_at
from labkit.world.pathtraced import trace
from labkit.world.render import render
from labkit.world.scene import Light, Material, Part, Scene, assemble
from labkit.world.shapes import box, quad

traced = pytest.mark.skipif(not find_spec("mitsuba"), reason="needs the standin extra")
ABOVE = look_at((-0.001, 0, 4), (0, 0, 0), 40)


def block_on_floor(x_m=0.0, ambient=0.0):
    """A red block on a white floor, lit from the side."""
    poses = np.tile(np.eye(4), (2, 1, 1))
    poses[1, :3, 3] = x_m, 0, 0.25
    lamp = Light((0, 2, 2), colour=(0.8,) * 3, ambient=(ambient,) * 3)
    return Scene(BLOCK, [Material((1, 1, 1)), Material((1, 0, 0))], lamp, poses)


BLOCK = assemble([Part(quad(9, 9), 0, 0), Part(box((0.5, 0.5, 0.5)), 1, 1)])


@traced
def test_the_path_tracer_draws_a_moved_body_where_the_rasteriser_does():
    for x_m, view in ((0, ABOVE), (0.6, ABOVE), (-0.5, look_at((2, 1, 2), (0, 0, 0), 55, roll_deg=10))):
        frame = render(block_on_floor(x_m, ambient=0.5), view, (64, 48), renderer="pathtraced")
        red = frame.rgb[..., 1] < 0.4 * frame.rgb[..., 0]
        assert red.sum() > 50 and (red != (frame.ids == 1)).sum() < 0.2 * red.sum()


@traced
def test_traced_light_has_the_right_strength_soft_shadows_and_a_bounce():
    light = trace(block_on_floor(), ABOVE, (64, 48), samples=16)
    floor = render(block_on_floor(), ABOVE, (64, 48)).ids == 0
    bare = trace(block_on_floor(x_m=30), ABOVE, (64, 48), samples=16)
    np.testing.assert_allclose(bare[22:26, 30:34].mean(), 0.8 * np.cos(np.pi / 4), rtol=0.03)
    lit = (light[..., 1] / bare[..., 1])[floor]
    assert (lit < 0.02).sum() > 20 and ((lit > 0.2) & (lit < 0.8)).sum() > 20
    assert (light[..., 0] - light[..., 1])[floor].max() > 0.05  # red light from the block, on the white floor
    np.testing.assert_array_equal(light, trace(block_on_floor(), ABOVE, (64, 48), samples=16))
    assert (light != trace(block_on_floor(), ABOVE, (64, 48), samples=16, seed=1)).any()


def test_without_mitsuba_the_message_says_what_to_install():
    code = "import sys; sys.modules['drjit'] = None; from labkit.cli import main; sys.exit(main(['gap']))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 1 and "needs Mitsuba" in done.stderr and "Traceback" not in done.stderr


def test_the_standin_has_the_whole_arm_and_physics_that_training_lacks():
    assert len(standin_model().faces) > 100_000 > 40 * len(workcell_model().faces)
    assert set_up(0, test="small-cube")[1].cube_size_m == standin.CUBE_M / 2 < WORKCELL.ranges["cube.size_m"].low
    layout = set_up(0, test="standin")[1]
    assert layout.dynamics.cube_kg > Dynamics.cube_kg and layout.dynamics.friction < Dynamics.friction
    with Workcell(replace(layout, delay_steps=0)) as workcell:
        turned_rad = workcell.step(Command(np.full(6, 0.2))).joints_rad - layout.start_rad
    np.testing.assert_allclose(turned_rad / 0.02, layout.dynamics.motor_gains, atol=0.03)


@pytest.mark.parametrize("test", ["small-cube", "moving-basket"])
def test_the_expert_can_do_the_tests_that_change_the_task(test):
    _, layout, place = set_up(0, textures="dev", test=test)
    episode = run_episode(layout, expert, interfere=place.interfere)
    assert score(episode)["full"]
    assert episode.states[-1].basket_m[1] == pytest.approx(layout.basket_m[1] * (-1 if test == "moving-basket" else 1))


@traced
def test_each_test_changes_the_picture_and_the_moving_ones_move():
    with Workcell(set_up(0, textures="dev", test="standin")[1]) as workcell:
        state = workcell.state()

    def picture(test, step):
        place = set_up(0, textures="dev", test=test)[2]
        place.rng = np.random.default_rng(0)
        return place.photograph(state, step, 48).astype(int)

    plain = picture("standin", 0)
    np.testing.assert_array_equal(plain, picture("standin", 7))
    for test in ("clutter", "second-table"):
        assert np.abs(picture(test, 0) - plain).max() > 40
    for test in ("moving-scene", "moving-camera", "person", "spotlight"):
        assert np.abs(picture(test, 0) - picture(test, 7)).max() > 40


def test_the_standin_camera_is_one_step_late(monkeypatch):
    _, layout, place = set_up(0, test="standin")
    monkeypatch.setattr(place, "photograph", lambda state, step, size_px: step)
    with Workcell(layout) as workcell:
        assert [place.sense(workcell.state(), step, 128)[0] for step in range(4)] == [0, 0, 1, 2]


@traced
def test_the_shipped_network_does_the_task_in_the_standin():
    assert score(run_trial(ArmController.pretrained(), 0, textures="dev", test="standin").episode)["full"]


def numbered(step, count):
    return (step * count + torch.arange(count),)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_feed_reuses_only_recent_examples_and_resumes_exactly(workers):
    unbroken, resumed = (Feed(partial(numbered, count=4), 400, 3, torch.device("cpu")) for _ in range(2))
    resumed.workers = workers
    batches = [unbroken(step)[0] for step in range(400)]
    assert all(len(b) == 12 and step - 256 < b.min() // 4 <= b.max() // 4 <= step for step, b in enumerate(batches))
    for step in (0, 390, 391):
        assert torch.equal(resumed(step)[0], batches[step])


def test_the_lens_rows_spoil_frames_unless_switched_off():
    images = torch.from_numpy(np.array(both_looks("standin", 0)))
    assert (spoil(images, WORKCELL.without("lens"), np.random.default_rng(0)) - images).abs().max() < 0.6
    for name in (name for name in WORKCELL.ranges if name.startswith("lens.")):
        alone = WORKCELL.without("lens").with_range(name, *[WORKCELL.ranges[name].high] * 2)
        assert (spoil(images, alone, np.random.default_rng(0)) - images).abs().max() > 5, name


@traced
def test_the_study_trains_scores_and_resumes(tmp_path, monkeypatch):
    asked = []

    def run_trials(network, count, test, first):
        asked.append((test, first, count))
        if len(asked) == 3:
            raise KeyboardInterrupt
        return [{"vicinity": True, "grasp": n % 2 == 0, "full": n % 4 == 0} for n in range(first, first + count)]

    monkeypatch.setattr(study, "run_trials", run_trials)
    monkeypatch.setattr(study, "ABLATIONS", {"no-lstm": ("lstm",)})
    monkeypatch.setattr(study, "ABLATION_ROWS", {("no-lstm", "standin"): "100 / 56 / 0"})
    command = ["gap", "--only", "ablations", "--budget", "smoke", "--fewer-trials", "20", "--out", str(tmp_path)]
    assert main(command) != 0
    monkeypatch.setattr(study, "trained", None)  # the network is not trained again
    assert main(command) == 0 and main(command) == 0
    assert asked == [("sim", 0, 16), ("sim", 16, 4), ("standin", 0, 16), ("standin", 0, 16), ("standin", 16, 4)]
    (entry,) = entries(tmp_path / "smoke" / "gap-ablations.json")
    assert [entry["row"][mark][:4] for mark in ("vicinity", "grasp", "full")] == ["100.", "50.0", "25.0"]
    assert not load_network(tmp_path / "smoke" / "arm-no-lstm.safetensors")[0].settings.lstm


@traced
def test_the_study_draws_both_networks_curves_and_sets_them_side_by_side(tmp_path, monkeypatch):
    def run_trials(network, count, test, first):
        return [
            {"vicinity": True, "grasp": True, "full": network.settings.kind == "lab" or n == 0} for n in range(count)
        ]

    monkeypatch.setattr(study, "run_trials", run_trials)
    monkeypatch.setattr(study, "CURVE", ("lab", "paper-10", "paper"))
    options = ["--budget", "smoke", "--trials", "4", "--fewer-trials", "2", "--out", str(tmp_path)]
    assert main(["gap", "--only", "curve", "rivals", *options]) == 0
    curve, rivals = (
        [e["row"] for e in entries(tmp_path / "smoke" / f"gap-{name}.json")] for name in ("curve", "rivals")
    )
    assert [(row["model"], row["standin trials"]) for row in curve] == [("lab", 4), ("paper", 2), ("paper", 4)]
    assert len(rivals) == 9 and {(row["paper full"][:4], row["lab full"][:4]) for row in rivals} == {("50.0", "100.")}
    assert (tmp_path / "smoke" / "gap-curve.png").exists()


def test_the_shipped_tables_come_from_the_shipped_weights():
    recorded = {
        pair
        for table in ("tests", "ablations", "curve", "rivals")
        for entry in entries(resource("data", "results", f"gap-{table}.json"))
        for pair in entry["weights"].items()
    }
    shipped = [shipped_weights(name) for name in ("lab", "paper", "complete", *ABLATIONS)]
    assert {pair for pair in recorded if resource("data", pair[0]).exists()} == {
        (p.name, file_hash(p)) for p in shipped
    }
    assert [row["test"] for row in rows("gap-tests")] == [row["test"] for row in rows("gap-rivals")] == list(TESTS)[1:]
    assert len(data_curve(rows("gap-curve")).axes[0].containers) == 2 * len({r["model"] for r in rows("gap-curve")})
    for name, without in ABLATIONS.items():
        training = load_network(shipped_weights(name))[1]
        assert (training["without"], training["budget"]) == (sorted(without), "class")


def test_an_ablation_is_scored_by_name_and_the_expert_needs_no_pictures(capsys):
    assert main(["eval", "arm", "--model", "no-shadows", "--trials", "1", "--dev", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["trials"] == 1
    assert main(["eval", "arm", "--model", "expert", "--test", "small-cube", "--trials", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["full"] == 1


def test_the_viewer_shows_one_state_in_both_looks():
    viewer = GapViewer()
    before = viewer.images
    viewer.receive({"action": "show", "network": "no-textures", "test": "standin", "moment": 1, "look": 1})
    assert not viewer.error and (viewer.images[0] != before[0]).any() and (viewer.images[1] == before[1]).all()
    assert len(viewer.picture().axes) == 4
    viewer.receive({"action": "show", "network": "lab", "test": "sim", "moment": 1, "look": 1})
    assert "album has" in viewer.error and viewer.shown["choice"]["network"] == "no-textures"
    arm = ArmController.pretrained()
    for test in PAGES:  # the basket is found in the same place on both sides
        places = []
        for image in both_looks(test, 0):
            arm.act(image, np.zeros(6))
            places.append(np.unravel_index(arm.belief.heatmaps[1].argmax(), (32, 32)))
        assert np.abs(np.subtract(*places)).max() <= 2
