import cmath
import math
from contextlib import suppress

import numpy as np
from scipy.spatial.transform import Rotation


def by_rows(data, height, width, step, channels):
    return np.stack([data[r * step : r * step + width * channels].reshape(width, channels) for r in range(height)])


def twist(forward, turn, header=None, number=float, axis="z", flat=False):
    message = {name: dict.fromkeys("xyz", 0.0) for name in ("linear", "angular")}
    message["linear"]["x"], message["angular"][axis] = number(forward), number(turn)
    if header:
        return {"header": header, **message} if flat else {"twist": message, "header": header}
    return message


def left(target, heading):
    return cmath.phase(cmath.exp(1j * (target - heading)))


def loop(look, act, move):
    while not ((step := act(look())).arrived or step.lost):
        move(forward_m=step.forward_m, turn_rad=step.turn_rad)
    return "lost" if step.lost else "arrived"


def one_look(look, act, move):
    image = look()
    return loop(lambda: image, act, move)


def moves_first(look, act, move):
    while True:
        move((step := act(look())).turn_rad, step.forward_m)
        if step.arrived or step.lost:
            return "arrived" if step.arrived else "lost"


def swallows(look, act, move):
    while True:
        with suppress(Exception):
            return loop(look, act, move)


CORRECT = {
    "unpack_rows": by_rows,
    "twist_message": twist,
    "heading_of": lambda q: Rotation.from_quat([q[name] for name in "xyzw"]).as_euler("ZYX")[0],
    "turn_speed": lambda t, h, gain, top: np.clip(gain * left(t, h), -top, top),
    "control_loop": loop,
}
WRONG = {
    "unpack_rows": [
        (lambda d, h, w, s, c: d[: h * w * c].reshape(h, w, c), "padding included"),
        (lambda *given: by_rows(*given)[..., ::-1], "their order"),
        (lambda *given: by_rows(*given).astype(float), "uint8"),
    ],
    "twist_message": [
        (lambda *given: twist(*given, axis="y"), "about z"),
        (lambda *given: twist(*given, number=lambda value: value), "Python floats"),
        (lambda *given: twist(*given, flat=True), "twist"),
    ],
    "heading_of": [
        (lambda q: 2 * math.atan2(q["z"], q["w"]), "level"),
        (lambda q: math.atan(math.tan(CORRECT["heading_of"](q))), "atan2"),
    ],
    "turn_speed": [
        (lambda t, h, gain, top: np.clip(gain * (t - h), -top, top), "long way"),
        (lambda t, h, gain, top: min(gain * left(t, h), top), "both directions"),
        (lambda t, h, gain, top: np.clip(gain * left(h, t), -top, top), "away"),
    ],
    "control_loop": [(one_look, "Look again"), (moves_first, "before you move"), (swallows, "let the error")],
}
