"""A fresh look for a room: materials, lamp and camera, all drawn from the randomisation table."""

from numpy.random import Generator

from labkit.core.arrays import Vector
from labkit.world import textures
from labkit.world.camera import Camera
from labkit.world.randomization import ROOMS, Randomization
from labkit.world.rooms import Room
from labkit.world.scene import Light, Material, Scene

WOVEN = ("speckle", "perlin", "stripes", "checks", "dots")
# A surface's usual colour, how far it may stray from that (0 to 1), and the textures that suit it.
SURFACES: dict[str, tuple[Vector, float, tuple[str, ...]]] = {
    "floor": ((0.58, 0.48, 0.38), 1.0, ("planks", "planks", "tiles", "speckle", "marble", "wood", "perlin", "checks")),
    "rug": ((0.5, 0.35, 0.33), 1.0, (*WOVEN, "photo")),
    "wall": ((0.82, 0.8, 0.75), 0.7, ("perlin", "speckle", "tiles", "stripes", "planks", "dots")),
    "trim": ((0.85, 0.83, 0.8), 0.7, ("wood",)),
    "window": ((0.85, 0.93, 1.0), 0.3, ("perlin", "photo", "stripes")),
    "picture": ((0.5, 0.5, 0.5), 1.0, ("photo",)),
    "wood": ((0.55, 0.38, 0.22), 0.8, ("wood", "wood", "planks")),
    "metal": ((0.5, 0.5, 0.53), 0.6, ("perlin",)),
    "fabric": ((0.38, 0.42, 0.52), 1.0, WOVEN),
    "cloth": ((0.66, 0.42, 0.4), 1.0, (*WOVEN, "photo")),
    "paint": ((0.35, 0.5, 0.55), 1.0, textures.KINDS),
    "white": ((0.92, 0.9, 0.86), 0.25, ("perlin",)),
    "china": ((0.9, 0.9, 0.9), 0.2, ("perlin",)),
    "dark": ((0.1, 0.1, 0.11), 0.15, ("perlin",)),
    "screen": ((0.12, 0.14, 0.18), 0.2, ("photo",)),
    "leaf": ((0.2, 0.48, 0.18), 0.3, ("perlin",)),
    "fur": ((0.66, 0.47, 0.28), 0.55, ("speckle",)),
}


def material(surface: str, rng: Generator, table: Randomization = ROOMS) -> Material:
    usual, freedom, kinds = SURFACES[surface]
    spread, (brightness, vivid, *shifts) = freedom * table.draw("colours.spread", rng), rng.random(5).tolist()
    if vivid < freedom**2 * table.draw("colours.vivid", rng):
        base = [0.05 + 0.9 * shift for shift in shifts]
    else:
        base = [c + spread * (0.6 * brightness + 0.16 * shift - 0.4) for c, shift in zip(usual, shifts, strict=True)]
    texture, textured = textures.pick(rng, kinds), table.chance("textures.chance", rng)
    contrast = table.draw("textures.contrast", rng) * (0.3 + 0.7 * freedom) * textured
    tile_m, gloss = table.draw("textures.tile_m", rng), max(0.0, table.draw("textures.gloss", rng))
    if textured and textures.KINDS[texture // textures.PER_KIND] == "photo":
        return Material((0.0, 0.0, 0.0), (1.0, 1.0, 1.0), texture, tile_m, gloss)
    dark, bright = _colour([c * (1 - contrast) for c in base]), _colour([c + 0.35 * contrast for c in base])
    return Material(dark, bright, texture if textured else -1, tile_m, gloss)


def lamp(size_m: tuple[float, float], rng: Generator, table: Randomization = ROOMS) -> Light:
    x, y = size_m[0] * table.draw("light.x", rng), size_m[1] * table.draw("light.y", rng)
    warmth, direct, ambient = (table.draw(f"light.{name}", rng) for name in ("warmth", "direct", "ambient"))
    return Light(
        position=(x, y, table.draw("light.height_m", rng)),
        target=(0.7 * x + 0.15 * size_m[0], 0.7 * y + 0.15 * size_m[1], 0.0),
        spread_deg=125.0,
        colour=(direct * (1 + warmth), direct, direct * (1 - warmth)),
        ambient=(ambient * (1 + warmth / 2), ambient, ambient * (1 - warmth / 2)),
        shadows=table.chance("shadows.chance", rng),
    )


def dress(room: Room, rng: Generator, table: Randomization = ROOMS, textures: str = "train") -> Scene:
    """The room with random materials and light, its textures taken from one split's bank."""
    materials = [material(surface, rng, table) for surface in room.surfaces]
    return Scene(room.model, materials, lamp(room.size_m, rng, table), textures=textures)


def random_camera(rng: Generator, table: Randomization = ROOMS) -> Camera:
    return Camera(*(table.draw(f"camera.{name}", rng) for name in ("hfov_deg", "height_m", "pitch_deg")))


def _colour(channels: list[float]) -> Vector:
    red, green, blue = (min(max(channel, 0.02), 1.0) for channel in channels)
    return red, green, blue
