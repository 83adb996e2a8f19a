"""The score-map widget: give a goal in an image, and see the maps, the Q-values and the action."""

from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import traitlets

from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.core.figures import Picture
from labkit.core.images import load_image
from labkit.nav.episodes import Episode
from labkit.nav.motion import TURNS_RAD
from labkit.nav.navigator import Navigator
from labkit.nav.scenarios import benchmark_scenario
from labkit.robots.recording import Recording
from labkit.vision.pictures import motorcycle
from labkit.widgets.base import SteppedWidget, data_url, script
from labkit.widgets.drawing import (
    VIEW_PX,
    camera_frames,
    draw_path,
    draw_robot,
    draw_room,
    floor_plan,
    rounded,
)
from labkit.widgets.reading import GoalSpec, Reader, Reading, episode_readings, reading_figure
from labkit.widgets.recorded import ARM, NAVIGATION, annotated, labels_of, read_frame
from labkit.world.camera import Camera

CRATE_BOX = (520, 180, 615, 265)  # the red crate on the shelf behind the motorcycle
MAX_UPLOAD_BYTES = 500_000_000  # a 48-megapixel photo as an uncompressed 16-bit TIFF is 290 MB


class ScoreMap(SteppedWidget):
    """Drag a box on the image, choose a category, or upload a photo.

    image: as `load_image` gives it; by default, scikit-image's photo of a motorcycle.
    goal: a box (x0, y0, x1, y1) in its pixels, or a category's name.
    camera: the one that took `image`; by default, the navigator's.
    """

    _esm = script("score_map")
    actions = ("set_goal", "upload", "next_room", "seek")

    film: traitlets.Dict = traitlets.Dict().tag(sync=True)  # the frames, and for an episode all that it stored
    answer: traitlets.Dict = traitlets.Dict().tag(sync=True)  # the reading for the latest goal, and its frame
    categories: traitlets.List = traitlets.List().tag(sync=True)
    labels: traitlets.Dict = traitlets.Dict(NAVIGATION).tag(sync=True)  # the panels' titles and the values' names
    turns: traitlets.List = traitlets.List(rounded(TURNS_RAD)).tag(sync=True)

    def __init__(
        self,
        image: Array | Episode | Recording | None = None,
        goal: GoalSpec = None,
        camera: Camera | None = None,
        navigator: Navigator | None = None,
    ) -> None:
        super().__init__()
        self._navigator = navigator
        self._received, self._rooms_shown = bytearray(), 0
        self.episode: Episode | None = None
        self.recording: Recording | None = None
        self._camera: Camera | None = None  # of an episode's or a recording's frames
        self._recorded: dict[int, Reading] = {}
        is_arm = isinstance(image, Recording) and labels_of(image) is ARM
        if not is_arm and "categories" in self.navigator.eyes.heads:
            self.categories = sorted(self.navigator.eyes.categories)
        if isinstance(image, Episode):
            self._show_episode(image)
        elif isinstance(image, Recording):
            self._show_recording(image)
        elif image is None:
            self.show(motorcycle()[0], CRATE_BOX if goal is None else goal, camera)
        else:
            self.show(image, goal, camera or self.navigator.camera)

    @classmethod
    def of_episode(cls, episode: Episode, navigator: Navigator | None = None) -> "ScoreMap":
        """An episode's own maps, Q-values and actions under a time slider. `navigator` answers any new box."""
        return cls(episode, navigator=navigator)

    @classmethod
    def of_recording(cls, run: Recording | str | Path, navigator: Navigator | None = None) -> "ScoreMap":
        """A recorded run of any robot, or of footage. Frames are read from its file as they are shown."""
        return cls(run if isinstance(run, Recording) else Recording(run), navigator=navigator)

    @cached_property
    def navigator(self) -> Navigator:
        """Loaded on first use, which a run of the arm never makes."""
        return self._navigator or Navigator.pretrained()

    @property
    def reading(self) -> Reading:
        """What is on show, as arrays."""
        return self._answered if self.answer.get("step") == self.step else self._recorded[self.step]

    def show(self, image: Array, goal: GoalSpec = None, camera: Camera | None = None) -> None:
        """Change the image. If it or the goal is refused, the old ones stay."""
        reader = Reader(image, self.navigator, camera)
        reading = reader.read(goal)
        self.episode = self.recording = None
        self._frames, self._reader, self._reader_step = {0: reader.shown}, reader, 0
        with self.hold_sync():
            self.steps, self.labels = 1, NAVIGATION
            self.step, self.film = 0, {"size": reader.size, "frames": [data_url(reader.shown)], "readings": []}
            self._answer(reading)

    def set_goal(self, goal: GoalSpec, step: int | None = None) -> None:
        """Read the frame on show, or frame `step` of an episode, for a new box or category. None takes it away."""
        self.step = self.checked(step)
        if (self.episode or self.recording) and goal is None:
            self.answer = {}
            return
        if self.labels == ARM:
            raise LabError("This is a run of the arm, which takes no goal.")
        if self._reader_step != self.step:
            self._reader = Reader(self._frames[self.step], self.navigator, self._camera)
            self._reader_step = self.step
        self._answer(self._reader.read(goal))

    def seek(self, step: int) -> None:
        """Go to a frame, as the slider does."""
        self.step = step

    def upload(self, piece: bytes | memoryview, offset: int, total: int) -> None:
        """Take one piece of a file, and show the photo after the last. Its camera is unknown."""
        received, self._received = self._received if offset else bytearray(), bytearray()
        if total > MAX_UPLOAD_BYTES:
            raise LabError(f"The file is past the limit of {MAX_UPLOAD_BYTES // 10**6} MB: save a smaller copy.")
        if offset != len(received):
            raise LabError("A part of the file was lost on the way. Upload it again.")
        received += piece
        if len(received) < total:
            self._received = received
        else:
            self.show(load_image(received))

    def next_room(self) -> None:
        """Show the first frame of the next development scenario, with its goal's box."""
        scenario = benchmark_scenario("dev", 0, self._rooms_shown)
        self._rooms_shown += 1
        self.show(camera_frames(scenario, np.array([scenario.start]))[0], scenario.goal_box(VIEW_PX), scenario.camera)

    def picture(self, step: int | None = None) -> Picture:
        """The static version of what is on show, or of an episode's frame `step`."""
        at = self.checked(step)
        if self.recording and self.answer.get("step") != at:
            sheet = annotated(self.recording, at)
            figure = Picture(12, 12 * sheet.shape[0] / sheet.shape[1], layout="none")
            figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[], frame_on=False).imshow(sheet)
            return figure
        reading = self.reading if at == self.step else self._recorded[at]
        figure = reading_figure(self._frames[at], self.film["size"], reading, spare=self.episode is not None)
        if self.episode:
            above = figure.axes[4]
            draw_room(above, self.episode.scenario)
            draw_path(above, self.episode.poses, self.episode.result)
            draw_robot(above, self.episode.poses[at], self.episode.scenario.radius_m)
        return figure

    @traitlets.observe("step")
    def _forget_answer(self, _: object) -> None:
        self.answer = {}  # or it would hide what the episode stored for its frame
        if self.recording:
            self._load_frame(self.recording)

    def _show_recording(self, run: Recording) -> None:
        if not len(run):
            raise LabError(f"{run.path.name} has no frames: {run.ending}.")
        self.recording, self.steps, self.labels = run, len(run), labels_of(run)
        self._camera, self._reader_step = run.camera, -1
        self._track = rounded(np.nan_to_num(run.track("pose"))) if "pose" in run[0].facts else None
        self._load_frame(run)

    def _load_frame(self, run: Recording) -> None:
        """Only the frame on show is in the kernel and the browser, however long the run."""
        frame, (width, height), reading = read_frame(run, self.step)
        if reading.box:  # the stored frame may be smaller than the camera's
            x0, y0, x1, y1 = (round(corner * frame.shape[1] / width) for corner in reading.box)
            reading = replace(reading, box=(x0, y0, x1, y1))
        self._frames, self._recorded = {self.step: frame}, {self.step: reading}
        moment, at = run[self.step], str(self.step)
        film = {"size": frame.shape[1::-1], "frames": {at: data_url(frame)}, "readings": {at: _plain(reading)}}
        if self._track and "pose" in moment.facts:
            pose, radius_m = rounded(np.nan_to_num(moment.facts["pose"])), run.about.get("radius_m", 0.16)
            film["odometry"] = {"poses": self._track, "pose": pose, "radius": radius_m}
        self.film = film | {"steps": len(run), "time_s": moment.time_s}

    def _show_episode(self, episode: Episode) -> None:
        self.episode, self.steps, self._reader_step = episode, len(episode.poses), -1
        self._camera = episode.scenario.camera
        self._frames = dict(enumerate(camera_frames(episode.scenario, episode.poses)))
        self._recorded = dict(enumerate(episode_readings(episode)))
        self.film = {
            "size": VIEW_PX,
            "frames": [data_url(frame) for frame in self._frames.values()],
            "readings": [_plain(reading) for reading in self._recorded.values()],
            "plan": floor_plan(episode.scenario),
            "path": {"poses": rounded(episode.poses), "result": episode.result},
        }

    def _answer(self, reading: Reading) -> None:
        self._answered, self.answer = reading, _plain(reading) | {"step": self.step}


def _plain(reading: Reading) -> dict[str, Any]:
    return {name: rounded(value) if isinstance(value, np.ndarray) else value for name, value in asdict(reading).items()}
