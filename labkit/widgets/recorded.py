"""A recording's frames as the score-map widget shows them, and as an annotated video."""

import math
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from matplotlib import colormaps, font_manager
from PIL import Image, ImageDraw, ImageFont, ImageOps
from tqdm.auto import tqdm

from labkit.core.arrays import Array, Size
from labkit.core.errors import LabError
from labkit.core.files import atomic_path
from labkit.nav.motion import STOP
from labkit.robots.arm_overlay import with_marks
from labkit.robots.recording import Recording
from labkit.widgets.drawing import ACTION_NAMES
from labkit.widgets.reading import Reading

NAVIGATION = {"titles": ["Image", "Collision (within 1 m)", "Goal", "Q-values"], "names": ACTION_NAMES}
ARM = {
    "titles": ["Image (cube □, gripper +)", "Cube", "Basket and fingers", "Joint velocities (rad/s)"],
    "names": [f"joint {number}" for number in range(1, 7)],
}
PANEL_PX, TITLE_PX, CAPTION_PX = 426, 24, 52  # in a video: a panel's longer side, and the bands above and below


@dataclass(frozen=True, eq=False)
class Recorded(Reading):
    """For the arm, the two maps are heatmaps and `q` holds the joint velocities."""

    turn_rad: float | None = None  # of the arrow; None if the step was to stop


def labels_of(run: Recording) -> dict[str, Any]:
    return ARM if run.about["robot"] == "xarm6" else NAVIGATION


def read_frame(run: Recording, number: int) -> tuple[Array, Size, Recorded]:
    """A frame, the size that the camera gave it, and what the policy made of it."""
    moment = run[number]
    facts, (width, height) = moment.facts, moment.facts["size"].tolist()
    caption = f"Frame {number}, {moment.time_s:.2f} s. "
    ending = f" End of the run: {run.ending.rstrip('.')}." if number == len(run) - 1 else ""
    if labels_of(run) is ARM:
        heatmaps = np.zeros((2, 1, 1)) if facts.get("heatmaps") is None else np.nan_to_num(facts["heatmaps"])
        cube, others = heatmaps[0], heatmaps[1:].max(axis=0)
        caption += f"Gripper command: {facts.get('gripper') or 'none'}.{ending}"
        image = with_marks(moment.image, facts["marks"]) if "marks" in facts else moment.image
        return image, (width, height), Recorded(caption, cube, others, q=_finite(facts.get("velocities")))

    q, action, turn_rad, goal = _finite(facts.get("q_values")), None, None, run.about.get("goal")
    if "turn_rad" in facts:
        turn, forward_m = facts["turn_rad"], facts["forward_m"]
        if q is None or not math.isfinite(turn + forward_m):
            caption += "The step was not a number."
        elif facts["arrived"] or facts["lost"] or not (turn or forward_m):
            why = ": it has arrived" if facts["arrived"] else ": the goal is not in view" if facts["lost"] else ""
            action, caption = STOP, f"{caption}Stop{why}."
        else:
            way = f"{'Left' if turn > 0 else 'Right'} {abs(math.degrees(turn)):.0f}°, then" if turn else "Ahead"
            action, turn_rad, caption = int(q.argmax()), turn, f"{caption}{way} {forward_m:.2f} m."
    caption += f" Goal: {goal}." if isinstance(goal, str) else ""
    box = tuple(goal) if number == 0 and isinstance(goal, list) else None
    collision, wanted, distance = (_finite(facts.get(name)) for name in ("collision", "goal", "distance"))
    collision = np.zeros((1, 1)) if collision is None else collision
    reading = Recorded(caption.strip() + ending, collision, wanted, distance, box, q, action, turn_rad=turn_rad)
    return moment.image, (width, height), reading


def annotated(run: Recording, number: int, panel: Size | None = None) -> Array:
    """One picture: the frame with its arrow, both maps, and a caption. `panel` is the size of each third."""
    frame, size, reading = read_frame(run, number)
    panel = panel or _panel_for(size)
    photo = ImageOps.contain(Image.fromarray(frame), panel)
    views = [photo, *(_under(cells, photo) for cells in (reading.collision, reading.goal))]
    _draw_step(photo, reading, photo.width / size[0])
    sheet = Image.new("RGB", (3 * panel[0], TITLE_PX + panel[1] + CAPTION_PX), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 15)
    for index, (view, title) in enumerate(zip(views, labels_of(run)["titles"], strict=False)):
        sheet.paste(ImageOps.pad(view, panel), (index * panel[0], TITLE_PX))
        pen.text((index * panel[0] + 4, 3), title, "black", font)
    pen.text((4, TITLE_PX + panel[1] + 6), reading.caption.replace(" End of", "\nEnd of"), "black", font)
    return np.array(sheet)


def write_video(run: Recording, path: str | Path) -> None:
    """Save the annotated replay as an H.264 MP4, at the run's own pace."""
    if not len(run):
        raise LabError(f"{run.path.name} has no frames: {run.ending}.")
    panel, first_s, shown_ms = _panel_for(run[0].facts["size"]), run[0].time_s, -1
    with atomic_path(Path(path).expanduser()) as scratch, av.open(scratch.absolute(), "w", "mp4") as video:
        stream = video.add_stream("h264", options={"preset": "veryfast", "bf": "0"})
        codec = stream.codec_context
        codec.width, codec.height, codec.time_base = 3 * panel[0], TITLE_PX + panel[1] + CAPTION_PX, Fraction(1, 1000)
        for number in tqdm(range(len(run)), "video", leave=False, delay=2):
            frame = av.VideoFrame.from_ndarray(annotated(run, number, panel), format="rgb24")
            frame.pts = shown_ms = max(shown_ms + 1, round(1000 * (run[number].time_s - first_s)))
            video.mux(stream.encode(frame))
        frame.pts = shown_ms + 1000  # hold the last frame for long enough to read how the run ended
        video.mux([*stream.encode(frame), *stream.encode()])


def _finite(values: Array | None) -> Array | None:
    return values if values is not None and np.isfinite(values).all() else None


def _panel_for(size: Size) -> Size:
    width, height = (2 * round(PANEL_PX * max(side / max(size), 0.5) / 2) for side in size)  # H.264 needs even sides
    return width, height


def _under(cells: Array | None, photo: Image.Image) -> Image.Image:
    """The photo in grey, under a map from 0 to 1."""
    grey = photo.convert("L").convert("RGB")
    if cells is None:
        return grey
    colours = Image.fromarray(colormaps["viridis"](cells.astype(float), bytes=True)[..., :3])
    return Image.blend(grey, colours.resize(photo.size, Image.Resampling.NEAREST), 0.75)


def _draw_step(photo: Image.Image, reading: Recorded, scale: float) -> None:
    pen = ImageDraw.Draw(photo)
    if reading.box:
        for colour, width in (("black", 4), ("white", 2)):
            pen.rectangle([scale * corner for corner in reading.box], outline=colour, width=width)
    if reading.turn_rad is not None:
        half = np.array([1.8, 1.8 - 21.5j, 5 - 21.5j])  # x + iy, in hundredths of the shorter side
        arrow = np.array([*half, -30j, *-half[::-1].conj()]) * np.exp(-1j * reading.turn_rad) * min(photo.size) / 100
        pen.polygon([(photo.width / 2 + z.real, 0.95 * photo.height + z.imag) for z in arrow], "white", "black", 2)
