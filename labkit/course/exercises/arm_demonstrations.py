"""The checks of lesson 07."""

from itertools import product
from typing import Any

import numpy as np

from labkit.arm.expert import choose_stage, joint_velocities, line_velocity
from labkit.arm.kinematics import jacobian
from labkit.arm.mishaps import smooth_noise
from labkit.course.compare import compare
from labkit.course.exercise import Exercise, expect


def judge_line_velocity(candidate: Any, rng: np.random.Generator) -> None:
    def capped(velocity: np.ndarray, speed: float) -> np.ndarray:
        return velocity * min(1.0, speed / max(float(np.linalg.norm(velocity)), 1e-12))

    mistakes = {
        "Is the speed capped?": lambda tip, goal, speed, gain: gain * (goal - tip),
        "Capping each axis by itself bends the path. Can you shorten the whole vector?": (
            lambda tip, goal, speed, gain: np.clip(gain * (goal - tip), -speed, speed)
        ),
        "That points away from the waypoint. Which do you subtract from which?": (
            lambda tip, goal, speed, gain: capped(gain * (tip - goal), speed)
        ),
        "At full speed the arm would overshoot. Does it slow down near the waypoint?": (
            lambda tip, goal, speed, gain: speed * (goal - tip) / np.linalg.norm(goal - tip)
        ),
    }
    tip_m, speed, gain = rng.uniform(-0.5, 0.5, 3), rng.uniform(0.2, 0.4), rng.uniform(2, 4)
    direction = rng.uniform(0.4, 1, 3) * rng.choice([-1, 1], 3)
    for distance_m in (0.5, 0.02):
        compare(candidate, line_velocity, tip_m, tip_m + distance_m * direction, speed, gain, mistakes=mistakes)
    with np.errstate(all="ignore"):
        compare(candidate, line_velocity, tip_m, tip_m, speed, gain, hint="At the waypoint, do you divide by zero?")


def judge_jacobian(candidate: Any, rng: np.random.Generator) -> None:
    def stacked(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
        return np.vstack([top.T, bottom.T])

    mistakes = {
        "A cross product changes sign with its order. Is the axis first?": (
            lambda axes, origins, tip: stacked(np.cross(tip - origins, axes), axes)
        ),
        "The lever runs from the joint to the tip. Did you subtract the joint's origin?": (
            lambda axes, origins, tip: stacked(np.cross(axes, tip), axes)
        ),
        "Is the tip's velocity in the first three rows?": (
            lambda axes, origins, tip: stacked(axes, np.cross(axes, tip - origins))
        ),
        "Is each joint a column? Yours are rows.": lambda *arm: jacobian(*arm).T,
    }
    for joints in (6, 4):
        axes = rng.normal(size=(joints, 3))
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        compare(candidate, jacobian, axes, rng.normal(size=(joints, 3)), rng.normal(size=3), mistakes=mistakes)


def judge_joint_velocities(candidate: Any, rng: np.random.Generator) -> None:
    mistakes = {
        "That is the exact inverse. Where is the damping?": lambda j, twist, damping: np.linalg.pinv(j) @ twist,
        "Is the damping squared?": lambda j, twist, damping: joint_velocities(j, twist, damping**0.5),
        "Is the damping added to the diagonal only?": (
            lambda j, twist, damping: j.T @ np.linalg.solve(j @ j.T + damping**2, twist)
        ),
    }
    for joints in (6, 7):
        problem = rng.normal(size=(6, joints)), rng.normal(size=6), rng.uniform(0.2, 0.5)
        compare(
            candidate, joint_velocities, *problem, mistakes=mistakes, hint="Is every product a matrix product, `@`?"
        )


def judge_choose_stage(candidate: Any, rng: np.random.Generator) -> None:
    questions = {
        "reach": "With empty fingers, wherever they are, what is there to do but go to the cube?",
        "close": "The fingers are around the cube but do not hold it yet: what comes next?",
        "lift": "The cube is held but low. What would it hit on its way to the basket?",
        "carry": "The cube is held high, away from the basket. Do you test `holding` before `at_cube`?",
        "open": "The cube is held high over the basket: what is left to do?",
    }
    cases = list(product((False, True), repeat=4))
    for index in rng.permutation(len(cases)):
        holding, at_cube, lifted, over_basket = facts = cases[index]
        got, wanted = candidate(*facts), choose_stage(*facts)
        case = f"With {holding=}, {at_cube=}, {lifted=}, {over_basket=}"
        expect(got == wanted, f"{case} you returned {got!r}, expected {wanted!r}. {questions[wanted]}")


def judge_smooth_noise(candidate: Any, rng: np.random.Generator) -> None:
    for memory in (rng.uniform(0.75, 0.85), rng.uniform(0.2, 0.4)):
        seed = rng.integers(2**32)
        noise, again = (np.asarray(candidate(np.random.default_rng(seed), 20, 3000, memory)) for _ in range(2))
        expect(noise.shape == (20, 3000), f"For 20 steps and 3000 joints you returned shape {noise.shape}.")
        expect(np.isfinite(noise).all(), "Your noise holds NaN or infinity. What is under the square root?")
        expect(np.array_equal(noise, again), "The same seed gave other noise. Do you draw everything from `rng`?")
        expect(np.ptp(noise[-1]) > 0, "Every joint gets the same noise. Do you draw one number for each?")
        expect(abs(noise.mean()) < 0.1, f"The mean is {noise.mean():.2f}, not 0. Do you draw from a normal?")
        found = np.corrcoef(noise[10:-1].ravel(), noise[11:].ravel())[0, 1]
        expect(
            abs(found - memory) < 0.04,
            f"With memory {memory:.2f}, one row's correlation with the next is {found:.2f}. "
            "Does each row start from `memory` times the finished row before it?",
        )
        expect(
            abs(noise[10:].std() - 1) < 0.06,
            f"The standard deviation settles at {noise[10:].std():.2f}, not 1. Variances add: is the new part scaled?",
        )
        expect(
            abs(noise[0].std() - 1) < 0.1,
            f"The first row has standard deviation {noise[0].std():.2f}, not 1. Is it a plain normal draw?",
        )


EXERCISES = (
    Exercise(
        line_velocity,
        minutes=6,
        hints=(
            "Start with `gain_per_s` times the vector from the tip to the waypoint. How long is that vector?",
            "If its `np.linalg.norm` is above `speed_m_s`, multiply it by `speed_m_s / norm`; otherwise keep it.",
        ),
        judge=judge_line_velocity,
    ),
    Exercise(
        jacobian,
        minutes=10,
        hints=(
            "`np.cross` works row by row on two (joints, 3) arrays, and `tip_m - origins_m` holds all the levers.",
            "You have two (joints, 3) arrays, the velocities and `axes`. Transpose both and `np.vstack` them.",
        ),
        judge=judge_jacobian,
    ),
    Exercise(
        joint_velocities,
        minutes=8,
        hints=(
            "Build the 6x6 matrix in the brackets first. `np.eye(6)` is the identity, and `@` multiplies matrices.",
            "`np.linalg.solve(matrix, twist)` applies the matrix's inverse. Multiply the result by `jacobian.T`.",
        ),
        judge=judge_joint_velocities,
    ),
    Exercise(
        choose_stage,
        minutes=6,
        hints=(
            "Ask first whether the cube is held. Two stages belong to empty fingers, and three to full ones.",
            "Not held: close or reach, by `at_cube`. Held: lift until `lifted`, then open or carry, by `over_basket`.",
        ),
        judge=judge_choose_stage,
    ),
    Exercise(
        smooth_noise,
        minutes=8,
        hints=(
            "Draw all the fresh numbers at once with `rng.standard_normal((steps, joints))`. Row 0 is then done.",
            "Loop over the later rows: `memory * noise[t - 1] + np.sqrt(1 - memory**2) * noise[t]`.",
        ),
        judge=judge_smooth_noise,
        workload=lambda candidate, rng: candidate(rng, 120, 6, 0.8),
    ),
)
