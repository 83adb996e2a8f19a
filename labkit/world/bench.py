"""Frames per second of our renderer and of TinyRenderer, on the same scenes and cores."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from joblib import cpu_count

from labkit.core.arrays import Size
from labkit.core.parallel import fan_out, seeded
from labkit.world.camera import Camera, View
from labkit.world.looks import dress
from labkit.world.randomization import ROOMS
from labkit.world.render import render
from labkit.world.rooms import make_room
from labkit.world.scene import Scene

Shots = Sequence[tuple[Scene, View]]


def room_shots(count: int = 6) -> Shots:
    """Furnished rooms with shadows, each seen across its length."""
    rooms, table = [make_room("test", n) for n in range(count)], ROOMS.with_range("shadows.chance", 1, 1)
    camera = Camera(70, 1.0, 10)
    return [(dress(room, seeded(n), table), camera.at(0.8, room.size_m[1] / 2, 0)) for n, room in enumerate(rooms)]


def frames_per_second(shots: Shots, size: Size, seconds: float = 3.0) -> dict[str, float]:
    """Each renderer on every core, in the way that suits it: ours in threads, TinyRenderer in processes.

    TinyRenderer draws its shadows again for every frame, so ours must too. Only ours is anti-aliased.
    """
    cores = range(cpu_count())
    return {
        "fast": sum(fan_out(lambda _: _fast(shots, size, seconds), cores)),
        "pybullet": sum(fan_out(lambda _: _tiny(shots, size, seconds), cores, processes=True)),
    }


def _fast(shots: Shots, size: Size, seconds: float) -> float:
    def draw(scene: Scene, view: View) -> None:
        render(replace(scene), view, size)  # a new scene has no shadow map yet

    return _rate([partial(draw, *shot) for shot in shots], seconds)


def _tiny(shots: Shots, size: Size, seconds: float) -> float:
    from labkit.world.tiny import TinyScene

    return _rate([partial(TinyScene(scene).draw, view, size) for scene, view in shots], seconds)


def _rate(draws: Sequence[Callable[[], object]], seconds: float) -> float:
    for draw in draws:  # loading and compiling are not timed
        draw()
    frames, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        for draw in draws:
            draw()
        frames += len(draws)
    return frames / elapsed
