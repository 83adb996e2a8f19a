from contextlib import suppress

import numpy as np

from labkit.robots.arm_camera import view_of
from labkit.robots.arm_loop import released
from labkit.robots.safety import Stopped
from labkit.world.camera import project


def half_tan(degrees):
    return np.tan(np.radians(degrees / 2))


def errors(pose, points, pixels):
    return np.concatenate(
        [project(p, view_of(pose), (256, 256)) - seen for p, seen in zip(points, pixels, strict=True)]
    )


def in_turn(velocities, jacobian, top, tip):
    if (fastest := max(abs(velocities))) > top:
        velocities = velocities * top / fastest
    speed = np.linalg.norm(jacobian @ velocities)
    return velocities * tip / speed if speed > tip else velocities


def let_go(beside):
    def answer(grippers, tips):
        said = [(word, tip) for word, tip in zip(grippers, tips, strict=True) if word]
        return any(
            (a, b) == ("close", "open") and beside(tip[1]) for (a, _), (b, tip) in zip(said, said[1:], strict=False)
        )

    return answer


def loop(reset=True, fresh=True, ends=True):
    def answer(arm, controller, watch):
        history, image = [], arm.look()
        if reset:
            controller.reset()
        while True:
            joints, image = arm.joints(), arm.look() if fresh else image
            watch(image, joints, command := controller.act(image, joints))
            arm.move(command)
            history.append((command.gripper, arm.limits.tip_m(joints)))
            if ends and released(*map(list, zip(*history, strict=True))):
                return

    return answer


def hiding(*given):
    with suppress(Stopped):
        loop()(*given)


CORRECT = {
    "square_side_px": lambda width, hfov, wanted: width * half_tan(wanted) / half_tan(hfov),
    "reprojection_errors": errors,
    "slowed": in_turn,
    "released": let_go(lambda y: abs(y) > 0.3),
    "velocity_loop": loop(),
}
WRONG = {
    "square_side_px": [
        (lambda width, hfov, wanted: width * wanted / hfov, "tangents"),
        (lambda width, hfov, wanted: width * np.tan(wanted / 2) / np.tan(hfov / 2), "radians"),
    ],
    "reprojection_errors": [(lambda *given: -errors(*given), "minus"), (lambda *given: errors(*given) ** 2, "signs")],
    "slowed": [
        (lambda v, j, top, tip: np.clip(v, -top, top), "direction"),
        (lambda v, j, top, tip: v / max(1, abs(v).max() / top), "tip's speed"),
    ],
    "released": [(let_go(lambda y: y > 0.3), "either side"), (let_go(lambda y: True), "new try")],
    "velocity_loop": [
        (loop(reset=False), "Reset"),
        (loop(fresh=False), "fresh look"),
        (loop(ends=False), "went on"),
        (hiding, "hid it"),
    ],
}
