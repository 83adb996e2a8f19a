"""The arm's limits, camera alignment, loop and panel, on the twin."""

import json
import threading
import time
from dataclasses import replace

import numpy as np
import pytest

from labkit import ArmController
from labkit.arm.controller import shipped_weights
from labkit.arm.kinematics import LEFT_FINGER, RIGHT_FINGER, link_poses, links
from labkit.arm.layout import HOME_RAD
from labkit.arm.meshes import read_stl
from labkit.arm.workcell import Command, Workcell
from labkit.cli import main
from labkit.core.errors import LabError
from labkit.core.paths import resource
from labkit.core.results import entries
from labkit.core.weights import file_hash
from labkit.robots import arm_camera, connect
from labkit.robots.arm_camera import TAPE_M, camera_advice, locate_camera, training_pose, training_square, view_of
from labkit.robots.arm_limits import JOINTS_RAD, Limits, gripper_jacobian
from labkit.robots.arm_loop import run_task
from labkit.robots.arm_overlay import marks_of, preview
from labkit.robots.recording import Recording
from labkit.robots.safety import Stopped
from labkit.widgets.arm_panel import ArmPanel
from labkit.widgets.recorded import read_frame
from labkit.world.camera import project, transform

TURN = Command(np.array([0.3, 0, 0, 0, 0, 0]))


@pytest.fixture(scope="module")
def controller():
    return ArmController.pretrained()


@pytest.fixture
def twin():
    with connect("xarm6", trial=2, textures="dev") as arm:
        arm._workcell = Workcell(replace(arm._workcell.layout, delay_steps=1))  # late commands are the harder case
        yield arm


def blind(arm):
    """Spare the rendering where no picture matters."""
    arm.frame = lambda: (np.zeros((8, 8, 3), np.uint8), arm.now())
    return arm


def push(arm, velocity_m_s, steps, gripper=None):
    for _ in range(steps):
        arm.look()
        arm.move(Command(np.linalg.solve(gripper_jacobian(arm.joints()), [*velocity_m_s, 0, 0, 0]), gripper))


def lowest_m(state):
    poses = link_poses(state.joints_rad, state.finger_rad, state.arm_height_m)
    return min(
        transform(poses[link], read_stl(links()[link].mesh))[..., 2].min() for link in (LEFT_FINGER, RIGHT_FINGER)
    )


def test_the_gripper_slides_along_the_floor_and_never_touches_the_table(twin):
    with blind(twin).go():
        push(twin, (0, 0, -5), 30, "close")
        before_m = twin.states[-1].tip_m
        push(twin, (0.1, 0, -0.1), 5)
    assert 0 < min(map(lowest_m, twin.states[15:])) < 0.005
    assert twin.states[-1].tip_m[0] - before_m[0] > 0.03


@pytest.mark.parametrize("speed", [1.0, 0.4])
def test_wild_commands_break_no_limit(speed):
    limits, rng, joints, touched = Limits(speed), np.random.default_rng(0), np.array(HOME_RAD), set()
    late = np.zeros(6)
    for wanted in rng.normal(0, 3, (12, 6)).repeat(int(30 / speed), axis=0):
        allowed = limits.allowed(joints, wanted, late)
        assert np.abs(allowed).max() <= speed + 1e-9
        assert np.linalg.norm(gripper_jacobian(joints)[:3] @ allowed) <= 0.25 * speed + 1e-9
        joints, late = joints + 0.1 * late, allowed
        assert limits.broken(joints + 0.2 * allowed, 0.0005) is None  # even if the kernel dies now
        touched.add(limits.broken(joints, -0.005))
    assert len(touched) > 4 and (np.abs(joints) < np.abs(JOINTS_RAD).max(axis=1)).all()


def test_limits_cannot_be_loosened():
    for settings in ({"speed": 1.1}, {"speed": np.nan}, {"base_height_m": 7.5}):
        with pytest.raises(LabError):
            Limits(**settings)


def fail(arm):
    raise ZeroDivisionError


FAULTS = {
    "frozen camera": lambda arm: setattr(arm, "camera_on", False),
    "NaN": lambda arm: arm.move(Command(np.full(6, np.inf))),
    "time limit": lambda arm: None,
    "exception": fail,
    "silence, as from a killed kernel": lambda arm: (arm.wait(2), arm.move(TURN)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_twins_joints_are_still_600_ms_after_a_fault(twin, fault):
    with pytest.raises((Stopped, ZeroDivisionError)), twin.go(0.3 if fault == "time limit" else 30):
        for step in range(50):
            twin.look()
            if step == 3:
                FAULTS[fault](twin)
            twin.move(TURN)
    twin.wait(1.5)
    speeds = np.abs(np.diff([state.joints_rad for state in twin.states], axis=0)).max(axis=1) / 0.1
    assert speeds[2] > 0.25 and speeds[3 + 6 :].max() < 0.01


def test_a_run_is_recorded_and_replays_and_the_next_begins_at_home(twin, controller, tmp_path):
    with pytest.raises(Stopped, match="only after a go"):
        run_task(twin, controller, tmp_path)
    with twin.go():
        run = run_task(twin, controller, tmp_path)
        assert not twin.going
    assert run.released and twin.marks()["full"]
    recording = Recording(run.recording)
    assert recording.ending == run.ending and "close" in [moment.facts["gripper"] for moment in recording]
    assert read_frame(recording, 5)[2].q == pytest.approx(recording[5].facts["velocities"])
    with blind(twin).go():
        twin.home()
    assert twin.joints() == pytest.approx(HOME_RAD, abs=0.06)


def test_a_fault_is_the_recordings_last_frame(twin, controller, tmp_path):
    broken = ArmController(controller.network)
    act, calls = broken.act, iter(range(99))
    broken.act = lambda *seen: replace(act(*seen), velocities=np.full(6, np.nan if next(calls) == 3 else 0.1))
    with twin.go():
        run = run_task(twin, broken, tmp_path)
    recording = Recording(run.recording)
    assert "NaN" in recording.ending and np.isnan(recording[-1].facts["velocities"]).all()
    assert "End of the run: a command was NaN" in read_frame(recording, len(recording) - 1)[2].caption


@pytest.mark.parametrize(("size", "hfov_deg"), [((640, 480), 55), ((1280, 720), 90), ((481, 641), 60)])
def test_any_camera_gives_the_training_cameras_picture(size, hfov_deg):
    frame, point_m = np.zeros((size[1], size[0], 3), np.uint8), (0.6, 0.2, 0)
    u, v = project(point_m, view_of(training_pose(), hfov_deg), size).round().astype(int)
    frame[v - 4 : v + 4, u - 4 : u + 4] = 255
    rows, columns = np.nonzero(training_square(frame, hfov_deg)[..., 0] > 127)
    expected = project(point_m, view_of(training_pose()), (256, 256))
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx(expected, abs=1)


def test_four_corners_in_any_order_tell_how_to_move_the_camera():
    pose = training_pose() + (0.2, -0.3, 0.15, *np.radians([-10, 6, 8]))  # behind it, -y is to the left
    pixels = project(TAPE_M, view_of(pose), (256, 256))
    assert locate_camera(pixels[[2, 0, 3, 1]]) == pytest.approx(pose, abs=1e-4)
    moves = ["move it 20 cm towards the arm", "move it 30 cm right", "move it 15 cm down"]
    assert camera_advice(pose) == [*moves, "turn it 10° left", "tilt it 6° up", "roll it 8° anticlockwise"]
    assert camera_advice(training_pose()) == []
    for bad in (pixels * (1, 0.2) + [(0, 0), (0, 60), (0, 0), (0, 0)], np.ones((4, 2)), pixels[:3]):
        with pytest.raises(LabError):
            locate_camera(bad)


def test_the_marks_lie_on_the_cube_and_the_gripper_before_anything_moves(twin, controller):
    twin.place_camera(training_pose())
    _, belief = preview(twin, controller)
    truth = project([twin.states[0].cube_m, twin.states[0].tip_m], view_of(training_pose()), (1, 1))
    assert marks_of(belief) == pytest.approx(truth, abs=0.03) and twin.now() == 0
    assert locate_camera(twin.tape_pixels())[:3] == pytest.approx(training_pose()[:3], abs=arm_camera.NEAR_M)


def endless(moving):
    def loop(arm, controller, watch):
        while True:
            arm.look()
            arm.move(Command(np.zeros(6)))
            moving.set()
            time.sleep(0.02)

    return loop


def test_the_panel_moves_only_on_go_and_hears_stop(twin, controller):
    panel = ArmPanel(twin, controller, endless(moving := threading.Event()), seconds=1800, save=False)
    assert twin.now() == 0 and all(ok for ok, _, _ in panel.findings) and "Predicted cube" in panel.caption
    panel.receive({"action": "go"})
    assert moving.wait(60) and panel.running
    panel.receive({"action": "stop"})
    assert not twin.going
    panel._thread.join(60)
    panel.receive({"action": "refresh"})
    assert not panel.running and "Stop was pressed" in panel.status


def test_a_real_arms_panel_needs_the_tick_and_a_page_that_keeps_asking(twin, controller):
    twin.real = True
    panel = ArmPanel(twin, controller, endless(threading.Event()), seconds=1800, save=False)
    panel.receive({"action": "go"})
    assert "Tick the box" in panel.error and not panel.running
    panel.receive({"action": "go", "clear": True})
    panel._thread.join(60)
    panel.refresh()
    assert not twin.going and ("went quiet" in panel.status or "before it set off" in panel.status)


def test_the_published_trials_are_of_the_shipped_weights():
    for entry in entries(resource("data", "results", "arm-twin.json")):
        assert entry["weights"] == {shipped_weights().name: file_hash(shipped_weights())}, f"Run {entry['command']}"


def test_the_command_runs_scores_and_refuses(tmp_path, capsys):
    drive = ["drive", "--robot", "xarm6", "--split", "dev"]
    assert main([*drive, "--seconds", "0.5", "--save", str(tmp_path / "a.run"), "--json"]) == 0
    assert "time limit" in json.loads(capsys.readouterr().out)["ending"] and len(Recording(tmp_path / "a.run")) > 3
    assert main([*drive, "--runs", "1", "--json", "--record", str(tmp_path / "a.json")]) == 0
    assert json.loads(capsys.readouterr().out)["full"] == 1 and (tmp_path / "a.json").exists()
    assert main([*drive, "--snapshot", str(tmp_path / "a.png")]) == 0 and (tmp_path / "a.png").exists()
    assert main([*drive, "--camera", "0"]) == 1 and "--url" in capsys.readouterr().err
