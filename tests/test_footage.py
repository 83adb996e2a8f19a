"""Recordings, and the navigator over bags, videos and photos. Every file here is made by the test."""

import io
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing
from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from labkit import Camera, Navigator
from labkit.cli import main
from labkit.core.errors import LabError
from labkit.core.images import resize
from labkit.robots.footage import open_footage
from labkit.robots.footage_run import navigate_footage
from labkit.robots.recording import CUT_SHORT, Recorder, Recording
from labkit.vision.pictures import motorcycle
from labkit.widgets.recorded import write_video
from labkit.widgets.score_map import ScoreMap

BOX = (130, 45, 154, 66)  # the red crate


@pytest.fixture(scope="module")
def navigator():
    return Navigator.pretrained()


@pytest.fixture(scope="module")
def photo():
    return resize(motorcycle()[0], 186, 124)


def tinted(number):
    """Red on the left and blue on the right, with green that counts the frames."""
    image = np.full((48, 64, 3), (0, 20 * number % 256, 0), np.uint8)
    image[:, :32, 0] = image[:, 32:, 2] = 200
    return image


def write_bag(path, images, topics=("/camera/image_raw",), compressed=False):
    """Ten frames a second. A .bag is ROS 1; a folder named mcap or sqlite3 is ROS 2 in that storage."""
    old = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if old else Stores.ROS2_HUMBLE)
    kind, types = f"sensor_msgs/msg/{'Compressed' * compressed}Image", store.types
    header = types["std_msgs/msg/Header"](*[0] * old, types["builtin_interfaces/msg/Time"](0, 0), "camera")
    storage = None if old else rosbag2.StoragePlugin[path.name.upper()]
    with rosbag1.Writer(path) if old else rosbag2.Writer(path, version=9, storage_plugin=storage) as bag:
        connections = [bag.add_connection(topic, kind, typestore=store) for topic in topics]
        for number, image in enumerate(images):
            height, width, _ = image.shape
            if compressed:
                Image.fromarray(image).save(jpeg := io.BytesIO(), "JPEG", quality=95)
                message = types[kind](header, "jpeg", np.frombuffer(jpeg.getvalue(), np.uint8))
            else:
                message = types[kind](header, height, width, "bgr8", 0, 3 * width, image[..., ::-1].ravel())
            data = (store.serialize_ros1 if old else store.serialize_cdr)(message, kind)
            for connection in connections:
                bag.write(connection, 1_700_000_000 * 10**9 + number * 10**8, data)
    return path


def write_film(path, images, rotation=0):
    with av.open(path, "w") as video:
        stream = video.add_stream("h264", 10, {"crf": "10", "preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width, _ = images[0].shape
        if rotation:
            stream.set_display_rotation(rotation)
        for image in images:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        video.mux(stream.encode())
    return path


def write_photos(path, images):
    path.mkdir()
    for number, image in enumerate(images):
        Image.fromarray(image).save(path / f"IMG_{number}.{('png', 'PNG')[number % 2]}")
    (path / "._IMG_1.png").write_bytes(b"what macOS leaves beside a file")
    (path / "notes.txt").write_text("not a photo")
    return path


SOURCES = {
    "ROS 1": lambda folder, images: write_bag(folder / "walk.bag", images),
    "ROS 1, JPEG": lambda folder, images: write_bag(folder / "walk.bag", images, compressed=True),
    "ROS 2 folder": lambda folder, images: write_bag(folder / "sqlite3", images),
    "ROS 2 db3": lambda folder, images: next(write_bag(folder / "sqlite3", images).glob("*.db3")),
    "ROS 2 mcap": lambda folder, images: next(write_bag(folder / "mcap", images, compressed=True).glob("*.mcap")),
    "video": lambda folder, images: write_film(folder / "my walk é.mp4", images),
    "phone on end": lambda folder, images: write_film(folder / "IMG.MOV", [np.rot90(i).copy() for i in images], -90),
    "photos": lambda folder, images: write_photos(folder / "photos", images),
}


def read(source, topic=None, **options):
    with open_footage(source, topic) as footage:
        return list(footage.frames(**options))


@pytest.mark.parametrize("kind", SOURCES)
def test_footage_comes_upright_in_order_and_in_rgb(kind, tmp_path):
    images, period_s = [tinted(number) for number in range(12)], 1.0 if kind == "photos" else 0.1
    source = SOURCES[kind](tmp_path, images)
    times_s, frames = zip(*read(source), strict=True)
    assert times_s == pytest.approx(period_s * np.arange(12))
    assert np.abs(np.array(frames, float) - images).mean(axis=(1, 2, 3)).max() < 4
    thinned = read(source, start_s=2 * period_s, every_s=3 * period_s)
    assert [time_s for time_s, _ in thinned] == pytest.approx(period_s * np.array([2, 5, 8, 11]))


def test_a_bag_gives_its_colour_camera_unless_another_is_named(tmp_path):
    bag = write_bag(tmp_path / "a.bag", [tinted(0)], ("/camera/aligned_depth_to_color/image", "/camera/ir", "/rgb"))
    for topic, chosen in ((None, "/rgb"), ("camera/ir", "/camera/ir")):
        with open_footage(bag, topic) as footage:
            assert footage.name == f"a.bag, topic {chosen}"
    with pytest.raises(LabError, match="no images on /nope. It has them on .*/rgb"):
        read(bag, "/nope")


def test_bad_footage_is_refused_in_one_line(tmp_path):
    (tmp_path / "empty").mkdir()
    whole = write_bag(tmp_path / "whole.bag", [tinted(0)]).read_bytes()
    for name, content in {"cut.bag": whole[:5000], "text.mp4": b"hello" * 99, "text.mcap": b"x", "a.db3": b"x"}.items():
        (tmp_path / name).write_bytes(content)
    words = {"gone.mp4": "no file", "empty": "no photos", "text.mp4": "not a video"}
    for name, reason in (words | dict.fromkeys(("cut.bag", "text.mcap", "a.db3"), "not a ROS bag")).items():
        with pytest.raises(LabError, match=reason):
            read(tmp_path / name)
    with pytest.raises(LabError, match="has no images"):
        read(write_bag(tmp_path / "none.bag", []))
    with pytest.raises(LabError, match="no frames after 5 s"):
        navigate_footage(tmp_path / "whole.bag", start_s=5)


@pytest.mark.parametrize("kind", ["ROS 1", "ROS 2 folder", "video"])
def test_memory_is_flat_in_the_length_of_the_footage(kind, tmp_path):
    peaks, image = [], resize(tinted(0), 160, 120)
    for frames in (20, 200):
        (folder := tmp_path / str(frames)).mkdir()
        with open_footage(SOURCES[kind](folder, [image] * frames)) as footage, Recorder(folder, "test") as recorder:
            tracemalloc.start()
            for time_s, frame in footage.frames():
                recorder.add(frame, time_s)
            assert sum(1 for _ in Recording(recorder.path)) == frames
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[1] < peaks[0] + 50 * image.nbytes


def test_a_recording_keeps_how_it_ended_and_never_replaces_another(tmp_path):
    endings = {ZeroDivisionError("oops"): "ZeroDivisionError: oops", KeyboardInterrupt(): "interrupted"}
    for error, ending in endings.items():
        with pytest.raises(type(error)), Recorder(tmp_path / "a.run", "turtlebot3", Camera(), goal="bed") as recorder:
            recorder.add(resize(tinted(1), 1600, 1200), 0.5, pose=np.array([1, np.nan, 3]), note="hello")
            raise error
        run = Recording(recorder.path)
        assert (run.ending, len(run), run.camera, run.about["goal"]) == (ending, 1, Camera(), "bed")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-2.run", "a.run"]
    facts = run[-1].facts
    assert run[0].image.shape == (600, 800, 3) and facts["size"].tolist() == [1600, 1200] and facts["note"] == "hello"
    np.testing.assert_array_equal(facts["pose"], [1, np.nan, 3])


WRITER = """
import itertools, sys, numpy as np
from labkit.robots.recording import Recorder
with Recorder(sys.argv[1], "test") as recorder:
    for number in itertools.count():
        recorder.add(np.random.randint(0, 255, (120, 160, 3), "u1"), number, number=number)
        print(number, flush=True)
"""


def test_a_killed_run_keeps_every_frame_that_was_added(tmp_path):
    with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "a.run"], stdout=subprocess.PIPE) as writer:
        added = [writer.stdout.readline() for _ in range(20)]
        writer.kill()
        added += writer.stdout.readlines()
    run = Recording(tmp_path / "a.run")
    assert run.ending == CUT_SHORT and len(run) >= len(added)
    assert [moment.facts["number"] for moment in run] == list(range(len(run)))


def test_a_foreign_damaged_or_newer_file_is_named(tmp_path):
    with Recorder(tmp_path / "a.run", "test") as recorder:
        recorder.add(tinted(0), 0)
    for content in (b"", b"\x80\x04 a pickle" * 20, recorder.path.read_bytes()[:5000]):
        (tmp_path / "bad.run").write_bytes(content)
        with pytest.raises(LabError, match="not a labkit recording"):
            Recording(tmp_path / "bad.run")
    with closing(sqlite3.connect(recorder.path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(LabError, match="format 2.*upgrade"):
        Recording(recorder.path)


def test_each_frame_gets_the_step_of_a_fresh_episode_and_the_widget_shows_it(navigator, photo, tmp_path):
    images = [photo, photo[:, ::-1].copy(), photo]
    run = navigate_footage(write_bag(tmp_path / "a.bag", images), BOX, navigator, save=tmp_path)
    widget = ScoreMap.of_recording(run.path, navigator)
    assert (run.ending, widget.steps, widget.reading.box) == ("finished", 3, BOX)
    for number, image in enumerate(images):
        navigator.reset(photo, BOX)
        step = navigator.act(image)
        widget.receive({"action": "seek", "step": number})
        assert widget.reading.q == pytest.approx(step.q_values, abs=1e-4) and len(widget.film["frames"]) == 1
        assert widget.reading.goal == pytest.approx(step.maps.goal, abs=1e-4)
        assert run[number].facts["turn_rad"] == pytest.approx(step.turn_rad)
    assert "End of the run: finished" in widget.reading.caption and widget.picture().axes
    widget.receive({"action": "set_goal", "goal": [10, 10, 60, 60], "step": 1})
    assert not widget.error and widget.reading.box == (10, 10, 60, 60) and widget.picture().axes
    widget.show(photo)
    assert widget.recording is None and widget.steps == 1


def test_a_run_that_ended_in_nan_still_replays(navigator, photo, tmp_path):
    navigator.reset(photo, BOX)
    step = navigator.act(photo)
    with Recorder(tmp_path, "turtlebot3", Camera(), goal=BOX, radius_m=0.2) as recorder:
        recorder.add(photo, 0, step, pose=(0, 0, 0))
        recorder.add(photo, 0, replace(step, turn_rad=np.nan, q_values=step.q_values * np.nan), pose=(0.2, 0, 0))
        recorder.end("the policy gave NaN")
    widget = ScoreMap.of_recording(recorder.path, navigator)
    widget.step = 1
    assert "not a number. End of the run: the policy gave NaN" in widget.reading.caption
    assert widget.film["odometry"]["poses"] == [[0, 0, 0], [0.2, 0, 0]]
    write_video(widget.recording, tmp_path / "a.mp4")
    assert len(read(tmp_path / "a.mp4")) == 3


def test_the_command_films_footage_and_keeps_what_came_before_a_bad_frame(photo, tmp_path, capsys):
    folder, out = write_photos(tmp_path / "photos", [photo, np.rot90(photo).copy()]), tmp_path / "out" / "a.mp4"
    assert main(["replay", str(folder), "--category", "Chair", "--robot", "turtlebot3", "--out", str(out)]) == 0
    assert [time_s for time_s, _ in read(out)] == pytest.approx([0, 1, 2])  # the last frame is held
    assert main(["replay", str(out.with_suffix(".run")), "--out", str(tmp_path / "again.mp4")]) == 0
    assert main(["replay", str(out), "--out", str(out)]) == 1 and "overwrite" in capsys.readouterr().err

    (folder / "IMG_2.png").write_bytes(b"damaged")
    assert main(["replay", str(folder), "--out", str(tmp_path / "b.mp4")]) == 1
    run = Recording(tmp_path / "b.run")
    assert len(run) == 2 and "IMG_2.png" in run.ending and "IMG_2.png" in capsys.readouterr().err
