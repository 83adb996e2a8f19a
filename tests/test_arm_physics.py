"""The workcell, the expert and the demonstrations."""

from dataclasses import replace

import numpy as np
import pytest

from labkit import LabError
from labkit.arm import demonstrations as demos
from labkit.arm.episodes import Episode, run_episode, score
from labkit.arm.expert import STAGES, expert, stage_of
from labkit.arm.kinematics import GRIPPER, grasp_point, jacobian, link_poses
from labkit.arm.layout import HOME_RAD, WORKCELL, draw_layout
from labkit.arm.trials import rates, run_trials
from labkit.arm.workcell import GRIPPER_ACTIONS, STEP_S, Command, Workcell, in_basket


def layout(seed=0, **changes):
    return replace(draw_layout(np.random.default_rng(seed)), **changes)


@pytest.fixture(scope="module")
def episode():
    return run_episode(layout(delay_steps=0, start_rad=np.array(HOME_RAD)), expert)


def test_forward_kinematics_agree_with_pybullet():
    with Workcell(layout()) as cell:
        for _ in range(6):
            state = cell.step(Command(np.array([0.5, -0.2, -0.3, 0.4, -0.5, 0.6]), "close"))
        links = cell.bullet.getLinkStates(cell.arm, range(14), computeForwardKinematics=True)
    poses = link_poses(state.joints_rad, state.finger_rad, state.arm_height_m)
    assert state.finger_rad > 0.8
    np.testing.assert_allclose(poses[:, :3, 3], [link[4] for link in links], atol=1e-3)


def test_the_jacobian_predicts_small_moves():
    joints, nudge = np.array(HOME_RAD), np.random.default_rng(0).normal(0, 1e-4, 6)
    poses = link_poses(joints)
    predicted = jacobian(poses[1:GRIPPER, :3, 2], poses[1:GRIPPER, :3, 3], grasp_point(poses)) @ nudge
    np.testing.assert_allclose(predicted[:3], grasp_point(link_poses(joints + nudge)) - grasp_point(poses), atol=1e-7)


@pytest.mark.parametrize("delay", [0, 1])
def test_motors_follow_velocities_after_the_delay(delay):
    velocities = np.array([0.3, -0.2, -0.1, 0.2, 0.1, -0.3])
    with Workcell(layout(delay_steps=delay)) as cell:
        angles = [cell.state().joints_rad] + [cell.step(Command(velocities)).joints_rad for _ in range(2)]
    np.testing.assert_allclose(np.diff(angles, axis=0) / STEP_S, [velocities * (1 - delay), velocities], atol=0.03)


@pytest.mark.parametrize("command", [Command(np.zeros(5)), Command(np.full(6, np.nan)), Command(np.zeros(6), "shut")])
def test_a_bad_command_is_refused(command):
    with Workcell(layout()) as cell, pytest.raises(LabError, match="six finite"):
        cell.step(command)


def test_the_expert_takes_the_five_stages_in_order_and_carries_in_a_straight_line(episode):
    stages = [stage_of(state) for state in episode.states]
    assert tuple(dict.fromkeys(stages)) == STAGES and stages == sorted(stages, key=STAGES.index)
    path = np.array([state.tip_m for state, stage in zip(episode.states, stages, strict=True) if stage == "carry"])
    direction = (path[-1] - path[0]) / np.linalg.norm(path[-1] - path[0])
    assert np.linalg.norm(np.cross(path - path[0], direction), axis=1).max() < 0.015


def test_the_expert_completes_the_grid_and_a_half_size_cube():
    assert rates(run_trials(None, 32, textures="dev"))["full"] == 1
    assert WORKCELL.ranges["cube.size_m"].low > WORKCELL.ranges["cube.size_m"].fixed / 2 == 0.0225
    small = draw_layout(np.random.default_rng(1), WORKCELL.with_range("cube.size_m", 0.0225, 0.0225))
    assert score(run_episode(small, expert))["full"]


def test_only_friction_holds_the_cube():
    with Workcell(layout(cube_yaw_rad=0.0)) as cell:
        state = cell.state()
        for _ in range(60):
            state = state if stage_of(state) == "carry" else cell.step(expert(state))
        assert state.cube_m[2] > 0.1
        cell.bullet.changeDynamics(cell.cube, -1, mass=20)
        heights = [cell.step(Command(np.zeros(6), "close")).cube_m[2] for _ in range(10)]
    assert heights[-1] < 0.05


def test_the_expert_fetches_a_dropped_cube():
    dropped = []

    def butterfingers(state):
        if stage_of(state) == "carry" and not dropped:
            dropped.append(state)
            return Command(np.zeros(6), "open")
        return expert(state)

    result = run_episode(layout(2), butterfingers)
    grasps = sum(b.holding and not a.holding for a, b in zip(result.states, result.states[1:], strict=False))
    assert grasps >= 2 and score(result)["full"]


def test_the_marks_are_earned_one_by_one(episode):
    stages = [stage_of(state) for state in episode.states]
    ends = (1, stages.index("lift"), stages.index("open"), len(stages))
    marks = [list(score(Episode(episode.layout, episode.states[:end], [])).values()) for end in ends]
    assert marks == [[False] * 3, [True, False, False], [True, True, False], [True] * 3]
    assert not score(Episode(episode.layout, episode.states[-3:], []))["full"]  # in the basket, but never grasped


def test_demonstrations_survive_a_round_trip(tmp_path):
    made = demos.collect(2)
    demos.save_demonstrations(tmp_path / "set.npz", made)
    loaded = demos.load_demonstrations(tmp_path / "set.npz")
    assert loaded.episodes == 2
    for name, column in made.columns.items():
        np.testing.assert_array_equal(loaded.columns[name], column)


def test_unreadable_demonstrations_get_a_reason(tmp_path):
    np.savez(tmp_path / "newer.npz", format=demos.FORMAT + 1)
    np.savez(tmp_path / "foreign.npz", x=1)
    whole = demos.SHIPPED.read_bytes()
    (tmp_path / "cut.npz").write_bytes(whole[:5000])
    (tmp_path / "damaged.npz").write_bytes(whole[:300] + bytes(3000) + whole[3300:])
    with pytest.raises(LabError, match="upgrade"):
        demos.load_demonstrations(tmp_path / "newer.npz")
    for name in ("foreign", "cut", "damaged", "missing"):
        with pytest.raises(LabError, match="not a readable"):
            demos.load_demonstrations(tmp_path / f"{name}.npz")


def test_the_shipped_demonstrations_are_successes_with_regrasps_and_current_labels():
    shipped = demos.load_demonstrations()
    columns = shipped.columns
    last_rows = np.flatnonzero(np.roll(columns["step"], -1) == 0)
    assert all(in_basket(shipped.states(row)) for row in last_rows)
    closes = np.bincount(columns["seed"][1:], np.diff(columns["closing"].astype(int)) == 1)
    assert (closes > 1).sum() > 0.2 * shipped.episodes
    assert columns["cube_size_m"].min() > 0.029 and np.ptp(columns["cube_size_m"]) > 0.015

    labels = [expert(shipped.states(row)) for row in range(300)]
    errors = np.abs([label.velocities for label in labels] - columns["velocities"][:300]).max(axis=1)
    assert np.mean(errors < 0.03) > 0.97
    assert np.mean([GRIPPER_ACTIONS.index(label.gripper) for label in labels] == columns["gripper"][:300]) > 0.97
