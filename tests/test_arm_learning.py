"""Looks, batches, networks, the controller, trials, the environment, the replay and the commands."""

import json
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from labkit import ArmController, LabError
from labkit.arm import meshes
from labkit.arm.batches import Batches
from labkit.arm.controller import shipped_weights
from labkit.arm.demonstrations import load_demonstrations
from labkit.arm.env import action_of
from labkit.arm.episodes import score
from labkit.arm.expert import expert
from labkit.arm.heatmaps import heatmap_targets, landmarks, near_peak, soft_argmax
from labkit.arm.layout import HOME_RAD, PHYSICAL_GROUPS, WORKCELL, draw_layout
from labkit.arm.looks import draw_look, photograph, scene_of, typical_scene
from labkit.arm.network import Controller, Settings, load_network, lstm_step
from labkit.arm.pictures import grid_figure
from labkit.arm.trials import film, run_trial, table_for
from labkit.cli import main
from labkit.core.results import entries
from labkit.core.weights import save_weights
from labkit.widgets.replay import Replay
from labkit.world.camera import project
from labkit.world.render import render

rng = np.random.default_rng


@pytest.fixture(scope="module")
def shipped():
    return load_demonstrations()


@pytest.fixture(scope="module")
def trial():
    return run_trial(ArmController.pretrained(), 0, textures="dev")


def test_the_light_arm_is_light_and_every_body_of_the_task_shows():
    scene, view = typical_scene()
    assert len(scene.model.faces) < 2500
    shown = set(np.unique(render(scene, view, (256, 256)).ids))
    assert {meshes.TABLE, meshes.CUBE, meshes.BASKET, meshes.ARM, meshes.ARM + 9, meshes.ARM + 12} <= shown


def test_the_cube_keypoint_lies_on_the_cube(shipped):
    for row in np.flatnonzero(shipped.columns["step"] == 0)[:10]:
        state = shipped.states(row)
        look = draw_look(rng(row), state)
        u, v = project(landmarks(state), look.view, (256, 256))[0].astype(int)
        assert render(scene_of(state, look), look.view, (256, 256)).ids[v, u] == meshes.CUBE


@pytest.mark.parametrize("group", [group for group in WORKCELL.groups if group not in (*PHYSICAL_GROUPS, "lens")])
def test_each_visual_switch_changes_the_picture(shipped, group):
    state = shipped.states(0)
    on, off = (photograph(state, draw_look(rng(1), state, t), rng(0)) for t in (WORKCELL, WORKCELL.without(group)))
    assert (on != off).any()


def test_with_every_switch_off_nothing_varies(shipped):
    table, state = WORKCELL.without(*WORKCELL.groups), shipped.states(0)
    first, second = (photograph(state, draw_look(rng(seed), state, table), rng(seed)) for seed in (1, 2))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_equal(vars(draw_layout(rng(1), table)), vars(draw_layout(rng(2), table)))


def test_a_round_covers_every_cell_with_both_baskets():
    layouts = [draw_layout(rng(number), table_for(number)) for number in range(32)]
    places = {(*((each.cube_m[:2] - (0.22, -0.2)) // 0.1), each.basket_m[1] > 0) for each in layouts}
    assert places == {(row, column, left) for row in range(4) for column in range(4) for left in (False, True)}


def test_batches_depend_on_their_step_and_seed_alone(shipped):
    batches = Batches(shipped)
    images, points = batches.frames(3, 4)
    assert not torch.equal(images, batches.frames(4, 4)[0])
    assert not torch.equal(images, Batches(shipped, seed=1).frames(3, 4)[0])
    again = Batches(shipped).frames(3, 4)
    assert torch.equal(images, again[0]) and torch.equal(points, again[1])
    second_episode = np.flatnonzero(shipped.columns["step"] == 0)[1]
    assert shipped.earlier(np.array([second_episode + 1]), 3) == second_episode


def test_soft_argmax_inverts_the_targets_and_ignores_a_weaker_peak():
    points = torch.tensor([[[0.31, 0.72]]])
    heatmap = heatmap_targets(points, 32) + 0.2 * heatmap_targets(torch.tensor([[[0.9, 0.1]]]), 32)
    torch.testing.assert_close(soft_argmax(near_peak(heatmap.log())), points)


def test_the_lstm_step_is_torchs():
    torch.manual_seed(0)
    cell, x, h, c = torch.nn.LSTMCell(3, 5, bias=False), torch.randn(2, 3), torch.randn(2, 5), torch.randn(2, 5)
    torch.testing.assert_close(lstm_step(x @ cell.weight_ih.T + h @ cell.weight_hh.T, c), cell(x, (h, c)))


@pytest.mark.parametrize("on", [True, False])
def test_the_lstm_and_joint_switches_cut_what_they_name(on):
    torch.manual_seed(0)
    features, joints = torch.randn(1, 4, 16), torch.randn(1, 4, 6)
    other_past = torch.cat([-features[:, :3], features[:, 3:]], dim=1)
    memory, blind = Controller(16, Settings(lstm=on)), Controller(16, Settings(joints=on))
    assert torch.equal(memory(features, joints)[:, -1], memory(other_past, joints)[:, -1]) != on
    assert torch.equal(blind(features, joints), blind(features, -joints)) != on


def test_the_shipped_network_does_the_task_from_pixels(trial):
    arm = ArmController.pretrained()
    assert score(trial.episode)["full"]
    assert sum(score(run_trial(arm, number, textures="dev").episode)["full"] for number in range(1, 9)) >= 7
    assert load_network(shipped_weights())[1]["frames"] <= 100_000


def test_images_and_joint_angles_alone_reproduce_a_trial(trial):
    arm = ArmController.pretrained()
    arm.act(trial.images[-1], HOME_RAD)
    arm.reset()
    for image, state, command in zip(trial.images, trial.episode.states, trial.episode.commands, strict=False):
        again = arm.act(image, state.joints_rad.tolist())
        np.testing.assert_allclose(again.velocities, command.velocities, atol=1e-5)
        assert again.gripper == command.gripper


def test_a_wide_camera_frame_is_cropped_to_its_middle(trial):
    arm, state = ArmController.pretrained(), trial.episode.states[0]
    arm.act(render(scene_of(state, trial.look), trial.look.view, (480, 480)).rgb, state.joints_rad)
    square = arm.belief.cube_m
    arm.reset()
    wide = replace(
        trial.look.view, hfov_deg=2 * np.degrees(np.arctan(np.tan(np.radians(trial.look.view.hfov_deg / 2)) * 4 / 3))
    )
    arm.act(render(scene_of(state, trial.look), wide, (640, 480)).rgb, state.joints_rad)
    assert np.linalg.norm(arm.belief.cube_m - square) < 0.01


@pytest.mark.parametrize(
    ("image", "joints", "reason"),
    [
        (np.zeros((64, 64, 3)), HOME_RAD, "uint8"),
        (np.zeros((64, 64), np.uint8), HOME_RAD, "RGB"),
        (np.zeros((64, 64, 3), np.uint8), np.degrees(HOME_RAD), "radians"),
        (np.zeros((64, 64, 3), np.uint8), [np.nan] * 6, "radians"),
        (np.zeros((64, 64, 3), np.uint8), [0] * 7, "six"),
    ],
)
def test_bad_input_gives_no_command(image, joints, reason):
    with pytest.raises(LabError, match=reason):
        ArmController.pretrained().act(image, joints)


def test_weights_that_do_not_fit_are_refused(tmp_path):
    save_weights(tmp_path / "odd.safetensors", {"x": torch.zeros(1)}, "arm", {"network": {}, "training": {}})
    with pytest.raises(LabError, match="do not fit"):
        ArmController.pretrained(weights=tmp_path / "odd.safetensors")


@pytest.mark.filterwarnings("error")
def test_the_environment_passes_the_checker_and_rewards_the_expert():
    with gymnasium.make("labkit/CubeToBasket-v0", render_mode="rgb_array") as env:
        check_env(env.unwrapped)
        env.reset(seed=0)
        rewards, terminated, truncated = [], False, False
        while not (terminated or truncated):
            _, reward, terminated, truncated, info = env.step(action_of(expert(env.unwrapped.state)))
            rewards.append(reward)
    assert terminated and info["full"] and sum(rewards) == rewards[-1] == 1


def test_the_replay_holds_every_step(trial):
    replay, steps = Replay(trial), len(trial.episode.commands)
    assert len(replay.frames) == len(replay.heatmaps) == len(replay.captions) == steps
    truth = project(trial.episode.states[10].cube_m, trial.look.view, (1, 1))
    np.testing.assert_allclose(replay.predictions[10][0], truth, atol=0.08)
    assert len(replay.picture().axes) == 10
    plain = Replay(film(trial.episode, size_px=32))
    assert len(plain.frames) == steps and not plain.heatmaps and not plain.predictions


def test_the_grid_shows_each_cell_and_side():
    figure = grid_figure([{"full": number != 5} for number in range(64)])
    assert sorted(text.get_text() for text in figure.axes[0].texts) == ["1/2"] + ["2/2"] * 31


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ([], "arm-lab"),
        (["--model", "paper"], "arm-paper"),
        (["--without", "start_pose", "auxiliary"], "arm-lab-no-auxiliary-no-start_pose"),
    ],
)
def test_each_network_trains_and_runs_through_the_commands(tmp_path, capsys, options, name):
    train = ["train", "arm", "--budget", "smoke", "--out", str(tmp_path), *options]
    weights, results, plot = tmp_path / f"{name}.safetensors", tmp_path / "results.json", tmp_path / "grid.png"
    assert main(train) == 0
    first = weights.read_bytes()
    assert main(train) == 0 and weights.read_bytes() == first  # restored from the checkpoints
    capsys.readouterr()
    evaluate = ["eval", "arm", "--model", str(weights), "--trials", "1", "--dev", "--json"]
    assert main([*evaluate, "--record", str(results), "--plot", str(plot)]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert set(printed) == {"vicinity", "grasp", "full", "trials"} and (printed["full"], printed["trials"]) == (0, 1)
    assert entries(results)[0]["row"]["trained"] == "smoke, seed 0" and plot.read_bytes().startswith(b"\x89PNG")


def test_the_commands_explain_a_wrong_name(tmp_path, capsys):
    assert main(["train", "arm", "--out", str(tmp_path), "--without", "shadow"]) == 1
    assert "shadows" in capsys.readouterr().err
    assert main(["eval", "arm", "--model", "labb"]) == 1
    assert "no weights file" in capsys.readouterr().err
