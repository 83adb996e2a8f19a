"""Draws the README's animation with the shipped networks: `python docs/animate.py`."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont

from labkit import ArmController, Navigator
from labkit.arm.pictures import with_heatmaps
from labkit.arm.trials import run_trial
from labkit.core.arrays import Array
from labkit.core.files import atomic_path
from labkit.nav.evaluation import evaluate
from labkit.nav.scenarios import benchmark
from labkit.widgets.drawing import VIEW_PX, camera_frames

HEIGHT_PX, LABEL_PX, FRAMES = 168, 22, 36
TITLES = ("Mobile robot", "Collision map", "Goal map", "Arm, with heatmaps")


def overlaid(image: Array, cells: Array) -> Array:
    large = np.asarray(Image.fromarray(cells).resize(image.shape[1::-1], Image.Resampling.NEAREST))
    return (0.3 * image.mean(axis=2, keepdims=True) + 0.7 * 255 * colormaps["viridis"](large)[..., :3]).astype(np.uint8)


def drive_panels() -> list[list[Array]]:
    """The longest successful drive of the first few development scenarios."""
    navigator = Navigator.pretrained()
    episodes = evaluate(navigator.policy, benchmark("dev", episodes=8), navigator.eyes)
    episode = max(episodes, key=lambda each: (each.result == "arrived" and len(each.poses) < 20, len(each.poses)))
    frames, box = camera_frames(episode.scenario, episode.poses), episode.scenario.goal_box(VIEW_PX)
    goal, panels = navigator.eyes.goal_from_box(frames[0], box), []
    for frame in frames:
        maps = navigator.eyes.maps(frame, goal, episode.scenario.camera)
        panels.append([frame, overlaid(frame, maps.collision), overlaid(frame, np.asarray(maps.goal))])
    first = Image.fromarray(frames[0])
    ImageDraw.Draw(first).rectangle(box, outline="white", width=3)
    panels[0][0] = np.asarray(first)
    return panels[:1] * 2 + panels


def strip(panels: list[Array]) -> Image.Image:
    images = [Image.fromarray(p).resize((HEIGHT_PX * p.shape[1] // p.shape[0], HEIGHT_PX)) for p in panels]
    sheet, x = Image.new("RGB", (sum(image.width + 4 for image in images) - 4, HEIGHT_PX + LABEL_PX), "white"), 0
    for image, title in zip(images, TITLES, strict=True):
        sheet.paste(image, (x, LABEL_PX))
        ImageDraw.Draw(sheet).text((x + 2, 3), title, "black", ImageFont.load_default(14))
        x += image.width + 4
    return sheet


def main() -> None:
    drive, trial = drive_panels(), run_trial(ArmController.pretrained(), number=0)
    arm = [with_heatmaps(image, np.asarray(b.heatmaps)) for image, b in zip(trial.images, trial.beliefs, strict=False)]
    frames = [strip([*drive[k * len(drive) // FRAMES], arm[k * len(arm) // FRAMES]]) for k in range(FRAMES)]
    with atomic_path(Path(__file__).with_name("images") / "robots.gif") as path:
        frames[0].save(path, "GIF", save_all=True, append_images=frames[1:], duration=220, loop=0)


if __name__ == "__main__":
    main()
