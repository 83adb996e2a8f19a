"""Frames per second of our renderer, of TinyRenderer and of MuJoCo's, on the same shadowed scenes."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import cycle
from typing import Any

from tqdm.auto import tqdm

from labkit.arm.looks import typical_scene
from labkit.bench.rates import Job, rates, ratio, shown, starting
from labkit.core.arrays import Size
from labkit.core.parallel import seeded
from labkit.world.camera import Camera, View
from labkit.world.looks import dress
from labkit.world.randomization import ROOMS
from labkit.world.render import render
from labkit.world.rooms import make_room
from labkit.world.scene import Scene
from labkit.world.tiny import TinyScene

Shots = list[tuple[Scene, View]]
Draw = Callable[[], object]
SCENES = 6
CASES = (("arm", 128), ("room", 128), ("arm", 256), ("room", 256))


def room_shots(count: int = SCENES) -> Shots:
    """Furnished rooms with shadows, each seen across its length."""
    rooms, table = [make_room("test", n) for n in range(count)], ROOMS.with_range("shadows.chance", 1, 1)
    camera = Camera(70, 1.0, 10)
    return [(dress(room, seeded(n), table), camera.at(0.8, room.size_m[1] / 2, 0)) for n, room in enumerate(rooms)]


@cache
def shots(kind: str) -> Shots:
    return room_shots() if kind == "room" else [typical_scene(seed) for seed in range(SCENES)]


def fast(scene: Scene, view: View, size: Size) -> Draw:
    """The peers draw their shadows again for every frame, so we must too: a new scene has no shadow map yet."""
    return lambda: render(replace(scene), view, size)


def unsmoothed(scene: Scene, view: View, size: Size) -> Draw:
    """With one sample a pixel, as both peers draw."""
    return lambda: render(replace(scene), view, size, antialias=False)


def pybullet(scene: Scene, view: View, size: Size) -> Draw:
    tiny = TinyScene(scene)
    camera = tiny.camera(view, size)
    return lambda: camera(flags=tiny.ER_NO_SEGMENTATION_MASK)


def mujoco(scene: Scene, view: View, size: Size) -> Draw:
    os.environ["MUJOCO_GL"] = "osmesa"
    with starting("MuJoCo", "the `bench` extra and the OSMesa library"):
        from labkit.bench.mujoco_scene import camera
    return camera(scene, view, size)


def each_scene_in_turn(renderer: Callable[[Scene, View, Size], Draw], case: tuple[str, int]) -> Job:
    kind, side = case
    draws = [renderer(scene, view, (side, side)) for scene, view in shots(kind)]
    for draw in draws:  # loading and compiling are not timed
        draw()
    turns = cycle(draws)

    def job() -> float:
        next(turns)()
        return 0

    return job


def render_rows(cases: Sequence[tuple[str, int]] = CASES, seconds: float = 2.0) -> list[dict[str, Any]]:
    renderers = tqdm((fast, unsmoothed, pybullet, mujoco), "timing renderers", leave=False)
    fps = {each.__name__: rates(partial(each_scene_in_turn, each), cases, seconds) for each in renderers}
    return [
        {
            "scene": kind,
            "triangles": round(sum(len(scene.model.faces) for scene, _ in shots(kind)) / SCENES),
            "pixels": f"{side} x {side}",
            **{f"{name} (frames/s)": shown(found[n]) for name, found in fps.items()},
            **{f"fast / {peer}": ratio(fps["fast"][n], fps[peer][n]) for peer in ("pybullet", "mujoco")},
            "unsmoothed / mujoco": ratio(fps["unsmoothed"][n], fps["mujoco"][n]),
        }
        for n, (kind, side) in enumerate(cases)
    ]
