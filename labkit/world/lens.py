"""What makes a photograph differ from a clean render: reflections, soft shade, and the camera's own faults."""

import io
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy.ndimage import gaussian_filter, uniform_filter

from labkit.core.arrays import Array, Size
from labkit.world.camera import View
from labkit.world.randomization import ROOMS, Randomization, Range
from labkit.world.render import Frame, render
from labkit.world.rooms import FLOOR
from labkit.world.scene import Scene

PHOTOS = Randomization(
    {
        **ROOMS.ranges,
        "textures.contrast": Range(0.0, 0.7, 0.3, "between a texture's two colours"),
        "textures.chance": Range(0.3, 1, 0, "chance that a surface has a texture"),
        "textures.tile_m": Range(0.12, 1.5, 1, "size of one repeat"),
        "colours.vivid": Range(0.0, 0.5, 0, "chance that a surface takes any colour at all"),
        "lens.reflection": Range(-0.4, 0.5, 0, "how much the floor mirrors; nothing below 0"),
        "lens.crevices": Range(0, 3, 0, "darkening of whatever lies just behind something else"),
        "lens.uneven": Range(0, 0.2, 0, "patches of light and shade"),
        "lens.exposure": Range(-0.6, 0.6, 0, "in stops"),
        "lens.metering": Range(0, 1, 0, "how far automatic exposure pulls the picture to mid-grey"),
        "lens.gamma": Range(0.8, 1.7, 1, "contrast"),
        "lens.saturation": Range(0.4, 1.4, 1, "0 is grey"),
        "lens.cast": Range(0, 0.06, 0, "error of the white balance"),
        "lens.blur_px": Range(-2, 1, 0, "defocus and shake; none below 0"),
        "lens.noise": Range(0, 0.02, 0, "sensor noise"),
        "lens.jpeg": Range(55, 140, 140, "JPEG quality; no compression above 100"),
    }
)


def photograph(scene: Scene, view: View, size: Size, rng: Generator, table: Randomization = PHOTOS) -> Frame:
    """Render a frame and spoil its colours as a real room and camera would. Depth and ids stay exact."""
    frame = render(scene, view, size)
    amount = {name[5:]: table.draw(name, rng) for name in PHOTOS.ranges if name.startswith("lens.")}
    image = frame.rgb.astype(np.float32) / 255
    floor = frame.ids[..., None] == FLOOR
    if amount["reflection"] > 0 and floor.any():
        mirrored = gaussian_filter(reflection(scene, view, size) / np.float32(255), (*rng.uniform(0.5, (5, 2)), 0))
        image += amount["reflection"] * floor * (mirrored - image)

    log_depth = np.log(frame.depth)
    behind = np.clip(log_depth - uniform_filter(log_depth, 9), 0, 0.1)
    patches = Image.fromarray(rng.normal(size=rng.integers(2, 7, 2)).astype(np.float32))
    uneven = np.asarray(patches.resize(size, Image.Resampling.BICUBIC))
    image *= np.exp(amount["uneven"] * uneven - amount["crevices"] * behind)[..., None]

    grey = image @ np.full((3, 1), 1 / 3, np.float32)
    image = np.maximum(grey + amount["saturation"] * (image - grey), 0)
    image = 0.6 * (image / 0.6) ** amount["gamma"] * 2 ** amount["exposure"]
    image *= (0.47 / (image.mean() + 0.02)) ** amount["metering"]
    image *= 1 + amount["cast"] * rng.normal(size=3).astype(np.float32)
    if amount["blur_px"] > 0:
        image = gaussian_filter(image, (*amount["blur_px"] * rng.uniform(0.3, 1.5, 2), 0))
    image += amount["noise"] * rng.standard_normal(image.shape, np.float32)
    rgb = (255 * image.clip(0, 1)).round().astype(np.uint8)
    return replace(frame, rgb=compressed(rgb, round(amount["jpeg"])) if amount["jpeg"] <= 100 else rgb)


def reflection(scene: Scene, view: View, size: Size) -> Array:
    """The scene as a mirror floor shows it: drawn from under the floor, which is invisible from below."""
    below = np.diag([1, 1, -1, 1]) @ view.world_from_camera @ np.diag([1, -1, 1, 1])
    return render(scene, View(below, view.hfov_deg), size, antialias=False).rgb[::-1]


def compressed(rgb: Array, quality: int) -> Array:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=quality, subsampling=0)
    return np.array(Image.open(file))
