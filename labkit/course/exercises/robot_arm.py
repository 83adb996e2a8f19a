"""The checks of lesson 10."""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np

from labkit.arm.workcell import Command
from labkit.course.compare import compare
from labkit.course.exercise import Exercise, expect
from labkit.robots.arm_camera import TAPE_M, reprojection_errors, square_side_px, training_pose
from labkit.robots.arm_limits import slowed
from labkit.robots.arm_loop import released, velocity_loop
from labkit.robots.safety import Stopped


def judge_square_side_px(candidate: Any, rng: np.random.Generator) -> None:
    mistakes = {
        "Pixels are not in proportion to angles, but to their tangents.": lambda w, hfov, wanted: w * wanted / hfov,
        "`tan` takes radians. Did you convert?": lambda w, hfov, wanted: w * math.tan(wanted / 2) / math.tan(hfov / 2),
        "The right triangle has half of each angle. Did you halve them?": (
            lambda w, hfov, wanted: w * math.tan(math.radians(wanted)) / math.tan(math.radians(hfov))
        ),
        "That is from the middle to one side. Did you double it?": lambda *given: square_side_px(*given) / 2,
    }
    for width_px, hfov_deg in ((640, rng.uniform(68, 85)), (1280, rng.uniform(50, 56))):
        compare(candidate, square_side_px, width_px, hfov_deg, rng.uniform(58, 62), mistakes=mistakes)


def judge_reprojection_errors(candidate: Any, rng: np.random.Generator) -> None:
    mistakes = {
        "Is it the expected pixel minus the seen one?": lambda *given: -reprojection_errors(*given),
        "Keep the signs: the solver does the squaring.": lambda *given: reprojection_errors(*given) ** 2,
        "Keep the signs: they tell the solver which way to go.": lambda *given: abs(reprojection_errors(*given)),
        "The solver wants one flat array. Did you `ravel` it?": lambda *given: reprojection_errors(*given).reshape(
            -1, 2
        ),
    }
    for points_m in (TAPE_M, rng.uniform(-0.3, 0.3, (7, 3))):
        pose, pixels = training_pose() + rng.normal(0, 0.1, 6), rng.uniform(0, 256, (len(points_m), 2))
        compare(candidate, reprojection_errors, pose, points_m, pixels, mistakes=mistakes)


def judge_slowed(candidate: Any, rng: np.random.Generator) -> None:
    mistakes = {
        "Clipping each joint by itself changes the direction.": lambda v, j, top, tip: np.clip(v, -top, top),
        "Is the tip's speed limited too?": lambda v, j, top, tip: slowed(v, j, top, np.inf),
        "Is every joint's speed limited, in both directions?": lambda v, j, top, tip: slowed(v, j, np.inf, tip),
        "A slow command must stay as it is. Do you speed it up?": lambda v, j, top, tip: slowed(1e6 * v, j, top, tip),
    }
    velocities, tip_jacobian = rng.uniform(0.2, 0.6, 6), rng.uniform(0.3, 0.6, (3, 6))
    velocities[rng.integers(6)] = -5.0
    tip_m_s = float(np.linalg.norm(tip_jacobian @ velocities))
    for top_rad_s, top_m_s in ((1.0, 2 * tip_m_s), (4.0, tip_m_s / 3), (1.0, tip_m_s / 2), (6.0, 2 * tip_m_s)):
        compare(candidate, slowed, velocities, tip_jacobian, top_rad_s, top_m_s, mistakes=mistakes)
    with np.errstate(all="ignore"):
        compare(candidate, slowed, np.zeros(6), tip_jacobian, 1.0, 0.25, hint="At rest, do you divide by zero?")


def judge_released(candidate: Any, rng: np.random.Generator) -> None:
    far = rng.uniform(0.33, 0.45)
    cases: tuple[tuple[list[str | None], list[float], str], ...] = (
        ([], [], "Nothing has happened yet."),
        (["close", "open"], [0.1, far], "It closed, and then opened beside the arm."),
        (["close", "open"], [0.1, -far], "The basket may be on either side."),
        (["close", None, None, "open"], [0, 0, far, far], "None leaves the gripper as it is."),
        (["close", "open", None], [0.1, 0.1, far], "Opening at the cube is only a new try."),
        ([None, "open"], [0.1, far], "The gripper was never closed."),
        (["close", "open", "open"], [0, 0, far], "The gripper was open already."),
        (["close", "open", "close", "open", None], [0, 0, 0, far, 0], "The second try let go beside the arm."),
    )
    for grippers, sides_m, why in cases:
        tips_m = [np.array([0.35, side_m, 0.2]) for side_m in sides_m]
        wanted, given = released(grippers, tips_m), f"{grippers} with y = {np.round(sides_m, 2).tolist()}"
        expect(bool(candidate(grippers, tips_m)) == wanted, f"For {given} the answer is {wanted}. {why}")


def _play(loop: Any, grippers: list[str | None], moves: int) -> tuple[list[tuple[Any, ...]], bool]:
    """Run a loop on a pretend arm, whose images and angles are the number of moves so far, for at most `moves`."""
    calls: list[tuple[Any, ...]] = []
    done: list[Command] = []

    def note(*call: Any) -> None:
        calls.append(call)
        expect(len(calls) < 200, "Your loop goes on and on. Does it move in each turn, and let `Stopped` end it?")

    def act(image: np.ndarray, joints: np.ndarray) -> Command:
        expect(np.ndim(image) == 3, "`controller.act` takes the image first, then the joints.")
        note("act", image.flat[0], joints[0])
        return Command(np.full(6, len(done)), grippers[min(len(done), len(grippers) - 1)])

    def move(command: Command) -> None:
        expect(isinstance(command, Command), "`arm.move` takes the whole command, with its gripper.")
        note("move", command.velocities[0])
        if len(done) == moves:
            raise Stopped("The robot stopped: its time limit passed.")
        done.append(command)

    arm = SimpleNamespace(look=lambda: np.full((4, 4, 3), len(done)), joints=lambda: np.full(6, len(done)), move=move)
    arm.limits = SimpleNamespace(tip_m=lambda joints: np.array([0.3, 0.4 if joints[0] > 2 else 0, 0.2]))
    controller = SimpleNamespace(reset=lambda: note("reset"), act=act)
    try:
        loop(arm, controller, lambda image, joints, command: note("watch", command.velocities[0]))
    except Stopped:
        return calls, True
    return calls, False


def judge_velocity_loop(candidate: Any, rng: np.random.Generator) -> None:
    grippers = ["close", "open", "close", *[None] * int(rng.integers(1, 4)), "open"]
    calls, stopped = _play(candidate, grippers, moves=20)
    names, acts = [call[0] for call in calls], [call[1:] for call in calls if call[0] == "act"]
    expect(names[:1] == ["reset"] and names.count("reset") == 1, "Reset the controller once, before the first step.")
    expect(acts == [(step, step) for step in range(len(acts))], "Each step needs a fresh look and fresh joint angles.")
    expect("watch" in names, "Call `watch(image, joints, command)` in each step.")
    expect(
        names[1:4] == ["act", "watch", "move"], "The order is act, watch, move: a move may be the last thing to run."
    )
    expect(not stopped, "The cube was released, and your loop went on. Does it ask `released`?")
    expect(names.count("move") == len(grippers), "End just after the move that opens the gripper beside the arm.")
    expect(_play(candidate, ["close"], moves=2)[1], "`arm.move` raised `Stopped`, and your loop hid it. Let it pass.")


EXERCISES = (
    Exercise(
        square_side_px,
        minutes=5,
        hints=(
            "Half the width, the focal length and half the field of view make a right triangle. Find the focal length.",
            "`focal = width_px / 2 / tan(radians(hfov_deg) / 2)`. Use the same triangle backwards for `wanted_deg`.",
        ),
        judge=judge_square_side_px,
    ),
    Exercise(
        reprojection_errors,
        minutes=6,
        hints=("`project` turns all the points into (n, 2) pixels at once.", "Subtract `pixels`, then `.ravel()`."),
        judge=judge_reprojection_errors,
    ),
    Exercise(
        slowed,
        minutes=8,
        hints=(
            "By what factor is the fastest joint over its limit? By what factor is the tip?",
            "Divide all the velocities by the largest of those two factors and 1.",
        ),
        judge=judge_slowed,
    ),
    Exercise(
        released,
        minutes=8,
        hints=(
            "Walk through the steps with one flag, `closed`, which only a command other than None changes.",
            'Return True at an "open" that comes while `closed` is set and `abs(tip[1]) > BASKET_SIDE_M`.',
        ),
        judge=judge_released,
    ),
    Exercise(
        velocity_loop,
        minutes=10,
        hints=(
            "Keep two lists, of gripper commands and of tips, and loop `while not released(grippers, tips)`.",
            "Inside: `arm.look()`, `arm.joints()`, `controller.act`, `watch`, `arm.move`, then add to both lists.",
        ),
        judge=judge_velocity_loop,
    ),
)
