"""Messages, the twins' physics, the preflight, and whole runs."""

import base64
import io
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from labkit.cli import main
from labkit.core.errors import LabError
from labkit.nav.arena import Arena
from labkit.robots import connect, watchdog
from labkit.robots.images import decode_image, hfov_from_info
from labkit.robots.loop import Run
from labkit.robots.messages import heading_of
from labkit.robots.mobile import MobileRobot
from labkit.robots.profiles import PROFILES, Profile
from labkit.robots.recording import Recording
from labkit.robots.safety import Stopped
from labkit.robots.trials import judge
from labkit.robots.twin import Twin
from labkit.world.bodies import Body
from labkit.world.camera import Camera
from labkit.world.render import render

# Red, green, blue and white squares of 8 pixels, and the same as BT.601's table gives them in Y, U and V.
SQUARES = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 255)]], np.uint8).repeat(8, 0).repeat(8, 1)
YUV = np.array([[(81, 90, 240), (145, 54, 34)], [(41, 240, 110), (235, 128, 128)]], np.uint8).repeat(8, 0).repeat(8, 1)
Y, U, V = YUV.transpose(2, 0, 1)
ROWS = {
    "rgb8": SQUARES,
    "bgr8": SQUARES[..., ::-1],
    "bgra8": np.dstack([SQUARES[..., ::-1], Y]),
    "yuv422_yuy2": np.dstack([Y[:, ::2], U[:, ::2], Y[:, 1::2], V[:, ::2]]),
    "yuv422": np.dstack([U[:, ::2], Y[:, ::2], V[:, ::2], Y[:, 1::2]]),
    "nv21": np.vstack([Y, np.dstack([V, U])[::2, ::2].reshape(8, 16)]),
    "nv12": np.vstack([Y, np.dstack([U, V])[::2, ::2].reshape(8, 16)]),
    "bayer_grbg8": np.take_along_axis(SQUARES, np.tile([[1, 0], [2, 1]], (8, 8))[..., None], 2),
}


@pytest.mark.parametrize("padding", [0, 6])
@pytest.mark.parametrize("encoding", ROWS)
def test_raw_encodings(encoding, padding):
    rows = np.pad(ROWS[encoding].reshape(len(ROWS[encoding]), -1), ((0, 0), (0, padding)), constant_values=7)
    message = {"encoding": encoding, "height": 16, "width": 16, "step": rows.shape[1]}
    for data in (base64.b64encode(rows.tobytes()).decode(), rows.ravel().tolist(), rows.ravel()):
        assert np.abs(decode_image(message | {"data": data}).astype(int) - SQUARES)[3::8, 3::8].max() <= 2
    with pytest.raises(LabError, match="damaged|only"):
        decode_image(message | {"data": rows.tobytes()[:-20]})


def test_grey_compressed_and_unknown_images():
    grey = {"encoding": "mono8", "height": 16, "width": 16, "step": 16, "data": Y.tobytes()}
    assert (decode_image(grey) == Y[..., None]).all() and decode_image(grey).shape == (16, 16, 3)
    with pytest.raises(LabError, match="'32FC1' cannot be read"):
        decode_image(grey | {"encoding": "32FC1"})
    for kind, form in (("JPEG", "jpeg"), ("JPEG", "jpg"), ("JPEG", "rgb8; jpeg compressed bgr8"), ("PNG", "png")):
        Image.fromarray(SQUARES).save(file := io.BytesIO(), kind, quality=95, subsampling=0)
        assert np.abs(decode_image({"format": form, "data": file.getvalue()}).astype(int) - SQUARES).max() < 6
    with pytest.raises(LabError, match="damaged"):
        decode_image({"format": "jpeg", "data": b"nothing"})


def test_field_of_view_and_heading():
    assert hfov_from_info({"K": [320.0], "width": 640}) == hfov_from_info({"k": [125], "width": 250}) == 90
    assert hfov_from_info({"k": [0.0], "width": 640}) is hfov_from_info({"k": [None], "width": 640}) is None
    for heading in (-3.0, 0.4, 2.0):
        quaternion = Rotation.from_euler("ZYX", (heading, 0.2, -0.1)).as_quat()
        assert heading_of(dict(zip("xyzw", quaternion, strict=True))) == pytest.approx(heading)


@pytest.mark.parametrize("name", PROFILES)
def test_steps_close_on_odometry_and_the_frame_after_them_is_fresh(name):
    with connect(name, scenario=1) as robot, robot.go():
        for turn_rad, forward_m in ((0.785, 0.06), (-0.785, 0.2), (3.0, 0), (3.0, 0)):
            before, truly = robot.pose, robot.twin.chassis.pose
            robot.move(turn_rad, forward_m)
            image = robot.look()
            for a, b, rad, m in ((before, robot.pose, 0.02, 0.006), (truly, robot.twin.chassis.pose, 0.15, 0.012)):
                assert math.remainder(b[2] - a[2], math.tau) == pytest.approx(turn_rad, abs=rad)
                assert math.dist(a[:2], b[:2]) == pytest.approx(forward_m, abs=m)
            now = render(robot.twin.scene, robot.camera.at(*robot.twin.chassis.pose), robot.twin.size).rgb
            assert np.abs(image.astype(int) - now).mean() < 1
        assert 0.1 < robot.video.frame.delay_s < 0.2


@pytest.mark.parametrize("late", [2, 4, 6])
def test_steps_end_near_their_mark_on_late_odometry(late):
    robot, waiting = connect("turtlebot2", scenario=1), []
    kind, hear = "nav_msgs/Odometry", robot.base._odometry

    def delay(message):
        waiting.append(message)
        if len(waiting) > late:
            hear(waiting.pop(0))

    with robot.go():
        robot.link.subscribe("/odom", kind, delay)
        robot.wait(1)
        for turn_rad, forward_m in ((0.785, 0), (-0.26, 0), (-0.52, 0.2)):
            before = robot.twin.chassis.odometry
            robot.move(turn_rad, forward_m), robot.wait(0.5)
            after = robot.twin.chassis.odometry
            assert after[2] - before[2] == pytest.approx(turn_rad, abs=0.05)
            assert math.dist(before[:2], after[:2]) == pytest.approx(forward_m, abs=0.008 * late)


def test_against_a_wall_the_wheels_slip_and_the_odometry_runs_on():
    robot = connect("turtlebot3", bumper=None)
    with robot.go():
        while not robot.twin.touched:
            robot.command(0.2, 0)
        clearance_m = min(Arena([robot.twin.scenario]).measure(np.zeros(1, int), np.array([robot.twin.chassis.pose])))
        before, truly = robot.pose, robot.twin.chassis.pose
        for _ in range(20):
            robot.command(0.2, 0)
    assert clearance_m == pytest.approx(0.22, abs=0.004)  # the benchmark's geometry agrees
    assert math.dist(before[:2], robot.pose[:2]) > math.dist(truly[:2], robot.twin.chassis.pose[:2]) + 0.03
    assert judge(robot.twin, Run(True, "it arrived", 1, 1.0, None)).result == "crashed"
    assert judge(connect("turtlebot3").twin, Run(True, "it arrived", 0, 0.0, None)).result == "halted elsewhere"


def failures(robot):
    return {finding.name: finding.detail for finding in robot.preflight() if not finding.ok}


@pytest.mark.parametrize(
    ("mine", "name", "words"),
    [
        (
            {"cameras": "/other"},
            "camera",
            "no images on /other.*Other topics of that type: /oakd/rgb/preview/image_raw",
        ),
        ({"cameras": "/cmd_vel"}, "camera", "wrong message type: /cmd_vel carries geometry_msgs"),
        ({"odometry": "/other"}, "odometry", "no odometry on /other"),
        ({"stamped": False}, "command", "wrong message type: /cmd_vel carries geometry_msgs/TwistStamped"),
        ({"command": "/other"}, "command", "nothing listens on /other.*/cmd_vel"),
    ],
)
def test_the_preflight_names_what_is_wrong(mine, name, words):
    profile = PROFILES["turtlebot4"]
    robot = MobileRobot(replace(profile, **mine), Twin(profile).link())
    assert list(failures(robot)) == [name]
    with pytest.raises(LabError, match=words):
        robot.go()


def test_with_no_rosapi_the_wrong_type_shows_in_the_odometry():
    robot = connect("turtlebot4")
    robot.link.topics = lambda: None
    with pytest.raises(Stopped, match="Twist is the wrong message type"), robot.go():
        robot.move(0, 0.2)


def test_a_late_camera_is_named_and_one_with_a_clock_of_its_own_is_used():
    robot = connect("turtlebot4")
    robot.twin.camera_delay_s = 3
    assert "3.0 s behind" in failures(robot)["camera"]
    robot = connect("turtlebot4")
    send = robot.twin._send_frame
    robot.twin._send_frame = lambda time_s, pose: send(time_s + 1e9, pose)
    assert not failures(robot) and robot.look().any()


def test_frames_come_only_while_someone_looks_and_a_camera_may_start_late():
    robot = connect("turtlebot4")
    robot.twin.muted = {robot.twin.camera_topic}
    assert list(failures(robot)) == ["camera"] and robot.glimpse() is None
    robot.twin.muted = set()
    assert not failures(robot)
    robot.wait(15)
    assert robot.video.silent_s() > 4 and robot.look().any()


def test_another_robot_is_a_small_profile_and_camera_info_wins():
    profile = Profile("mine", Body(Camera(hfov_deg=42, height_m=0.2), 0.15), namespace="lab/one")
    twin = Twin(profile)
    assert twin.watchdog and "/lab/one/cmd_vel" in twin.types
    robot = MobileRobot(replace(profile, body=Body(Camera(hfov_deg=70, height_m=0.2), 0.15)), twin.link())
    with robot.go():
        robot.move(0.2, 0.1)
    assert robot.camera.hfov_deg == pytest.approx(42) and robot.pose[2] == pytest.approx(0.2, abs=0.02)


def test_the_command_drives_records_and_scores(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    drive = ["drive", "--robot", "turtlebot2", "--split", "dev", "--json"]
    assert main(drive) == 0
    once = json.loads(capsys.readouterr().out)
    recording = Recording(once["recording"])
    assert len(recording) >= once["steps"] > 2 and math.hypot(*recording[-1].facts["pose"][:2]) > 0.3
    assert main([*drive, "--runs", "1", "--record", "table.json"]) == 0
    assert json.loads(capsys.readouterr().out)["success"] == (once["result"] == "arrived")
    assert json.loads((tmp_path / "table.json").read_text())["entries"][0]["row"]["runs"] == 1
    assert main(["watchdog"]) == 0 and "labkit." not in (text := (tmp_path / "labkit_watchdog.py").read_text())
    assert watchdog.HEARTBEAT in text
