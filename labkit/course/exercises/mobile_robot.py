"""The exercises of lesson 06."""

import math
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from labkit.course.compare import compare
from labkit.course.exercise import Exercise, expect
from labkit.robots.images import unpack_rows
from labkit.robots.loop import control_loop
from labkit.robots.messages import header_at, heading_of, twist_message
from labkit.robots.safety import Stopped
from labkit.robots.steering import turn_speed


def judge_unpack_rows(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "Each row is `step` bytes long, padding included.": lambda d, h, w, s, c: d[: h * w * c].reshape(h, w, c),
        "The padding is at the end of a row.": lambda d, h, w, s, c: d.reshape(h, s)[:, -w * c :].reshape(h, w, c),
        "Keep the bytes in their order: the encoding is dealt with later.": lambda *given: unpack_rows(*given)[
            ..., ::-1
        ],
    }
    for channels, padding, spare in ((3, 5, 0), (1, 0, 0), (4, 8, 7)):
        height, width = int(rng.integers(3, 6)), int(rng.integers(6, 10))
        step = width * channels + padding
        data = rng.integers(256, size=height * step + spare, dtype=np.uint8)
        pixels = compare(candidate, unpack_rows, data, height, width, step, channels, mistakes=mistakes)
        expect(getattr(pixels, "dtype", None) == np.uint8, "Return an array of uint8, like `data`.")


def judge_twist_message(candidate: Any, rng: Generator) -> None:
    forward_m_s, turn_rad_s = np.float32(rng.uniform(0.1, 0.2)), np.float32(rng.uniform(0.5, 1))
    mistakes: dict[str, Any] = {
        "A left turn is positive in ROS too.": lambda f, t, h=None: twist_message(f, -t, h),
        "With a header, the Twist goes under the key 'twist'.": lambda f, t, h: twist_message(f, t) | {"header": h},
    }
    hint = "The robot drives along x, and turns about z."
    twist = compare(candidate, twist_message, forward_m_s, turn_rad_s, mistakes=mistakes, hint=hint)
    floats = all(isinstance(value, float) for vector in twist.values() for value in vector.values())
    expect(floats, "All six values must be Python floats: JSON cannot carry NumPy's float32. Use float(...) and 0.0.")
    compare(candidate, twist_message, 0.1, -0.5, header_at(rng.uniform(1, 9), ros=2), mistakes=mistakes)


def judge_heading_of(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "That holds only for a robot that is level, and can leave -pi to pi.": lambda q: 2 * math.atan2(q["z"], q["w"]),
        "`atan` cannot tell ahead from behind: use `atan2`.": lambda q: math.atan(math.tan(heading_of(q))),
        "`atan2` takes y first, then x.": lambda q: math.atan2(math.cos(heading_of(q)), math.sin(heading_of(q))),
    }
    for heading_rad in rng.uniform((0.1, 2.0, -3.0), (0.6, 3.0, -2.0)):
        quaternion = Rotation.from_euler("ZYX", (heading_rad, *rng.uniform(0.1, 0.3, 2))).as_quat().tolist()
        compare(candidate, heading_of, dict(zip("xyzw", quaternion, strict=True)), mistakes=mistakes)


def judge_turn_speed(candidate: Any, rng: Generator) -> None:
    mistakes = {
        "That is the long way round. Wrap the angle first.": lambda t, h, g, top: np.clip(g * (t - h), -top, top),
        "It turns away from its target.": lambda t, h, g, top: turn_speed(h, t, g, top),
        "Is the speed limited, in both directions?": lambda t, h, g, top: turn_speed(t, h, g, 99),
    }
    for target_rad, heading_rad in ((0.5, 0.3), (1.5, 0), (-1.5, 0), (-3.0, 3.1), (3.0, -3.1), (13.0, 0.3)):
        inputs = target_rad + rng.uniform(-0.05, 0.05), heading_rad, rng.uniform(2, 3), rng.uniform(0.9, 1.2)
        compare(candidate, turn_speed, *inputs, mistakes=mistakes)


def judge_control_loop(candidate: Any, rng: Generator) -> None:
    for ending in ("arrived", "lost", "stopped"):
        steps = [tuple(step) for step in rng.uniform(0.1, 0.7, (rng.integers(2, 5), 2)).tolist()]
        result, seen, moves = _scripted_run(candidate, steps, ending)
        expect(seen == list(range(len(seen))), "Look again after every move, and decide once on each image.")
        expect(moves[:1] == steps[:1], "Call move(step.turn_rad, step.forward_m), in that order.")
        expect(len(moves) <= len(steps), f"The robot moved although the step said `{ending}`. Test before you move.")
        expect(moves == steps, "Keep going until a step says that it has arrived or is lost.")
        wanted = f'return "{ending}"' if ending != "stopped" else "let the error from `move` or `look` pass"
        expect(result == ending, f"At the end the loop gave {result!r}. It should {wanted}.")


def _scripted_run(loop: Any, steps: list[tuple[float, ...]], ending: str) -> tuple[Any, list[int], list[Any]]:
    """What a loop returns, the images that it decided on (each is the count of moves before it), and its moves."""
    seen: list[int] = []
    moves: list[tuple[float, float]] = []
    looks = iter(range(50))

    def look() -> int:
        if next(looks, None) is None:
            raise GeneratorExit  # which also ends a loop that swallows every Exception
        if ending == "stopped" and len(moves) == len(steps):
            raise Stopped("The robot stopped: the bumper was hit.")
        return len(moves)

    def act(image: int) -> SimpleNamespace:
        seen.append(image)
        if len(seen) > 50:
            raise GeneratorExit
        turn_rad, forward_m = steps[min(image, len(steps) - 1)]
        flags = {flag: image >= len(steps) and ending == flag for flag in ("arrived", "lost")}
        return SimpleNamespace(turn_rad=turn_rad, forward_m=forward_m, **flags)

    def move(turn_rad: float, forward_m: float) -> None:
        moves.append((turn_rad, forward_m))
        if len(moves) > 50:
            raise GeneratorExit

    result = "nothing, as it never ended"
    with suppress(GeneratorExit):
        try:
            result = loop(look, act, move)
        except Stopped:
            result = "stopped"
    return result, seen, moves


EXERCISES = (
    Exercise(
        unpack_rows,
        minutes=8,
        hints=(
            "First reshape `height * step` bytes to `(height, step)`.",
            "Keep the first `width * channels` columns of that, and reshape again.",
        ),
        judge=judge_unpack_rows,
    ),
    Exercise(
        twist_message,
        minutes=6,
        hints=(
            "Only `linear` x and `angular` z are not 0.0.",
            "Build the Twist first. Return it as it is if `header is None`, and otherwise wrapped.",
        ),
        judge=judge_twist_message,
    ),
    Exercise(
        heading_of,
        minutes=5,
        hints=(
            "The robot's x axis is the vector above. Its third part, the height, plays no role.",
            "`math.atan2(y_part, x_part)` is the direction of a vector on the floor.",
        ),
        judge=judge_heading_of,
    ),
    Exercise(
        turn_speed,
        minutes=8,
        hints=(
            "`(angle + math.pi) % (2 * math.pi) - math.pi` is the same direction, between -pi and pi.",
            "Multiply the wrapped angle by the gain, then limit it with `max` and `min`.",
        ),
        judge=judge_turn_speed,
    ),
    Exercise(
        control_loop,
        minutes=8,
        hints=(
            "`while True:` with `step = act(look())` at its top.",
            "Return if `step.arrived` or `step.lost`, and only then call `move`.",
        ),
        judge=judge_control_loop,
    ),
)
