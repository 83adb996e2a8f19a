"""Judge one answer. A notebook's `check` and the grader both come here, so they agree."""

import functools
import inspect
import linecache
import sys
import timeit
import traceback
from dataclasses import dataclass
from types import FrameType
from typing import Any, Literal

import numpy as np
import torch

from labkit.course.exercise import Exercise, Mistake

SLOW_RATIO = 20  # an answer is slow if it does this many times the reference's work,
SLOW_LINES = 2000  # and runs more lines of Python than this,
SLOW_S = 0.05  # or takes longer than this

# Words in a library's error that point a beginner the wrong way, or nowhere -> what is more likely to help.
ADVICE = {
    "truth value of an array": "`min`, `max`, `if` and `and` take one value. Try `np.minimum`, `np.where` or `&`.",
    "only integer scalar arrays": "To compare element by element use `np.maximum`: `np.max` takes an axis there.",
    "bitwise_xor": "Python's power is `**`, not `^`.",
    "mismatch in its core dimension": "Print both shapes. If the points are rows, `R @ p` becomes `points @ R.T`.",
    "Expected target size": "`cross_entropy` wants (examples, classes): merge batch and time with `.flatten(0, 1)`.",
    "Expected 3D (unbatched) or 4D": "An axis has gone missing. Does a mean or a sum need `keepdim=True`?",
}

Outcome = Literal["passed", "unfinished", "wrong", "error", "reference"]


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    message: str = ""
    slowdown: float | None = None  # times the reference's work, if that is enough to hold up training


def assess(exercise: Exercise, answer: Any, seed: int | None = None, timed: bool = False) -> Verdict:
    """Run the exercise's judge on a student's answer, with fresh inputs unless a seed is given."""
    if answer is exercise.reference:
        return Verdict("reference", "This is labkit's version, not yours. Run your exercise cell, then the check.")
    candidate = answer if inspect.isclass(answer) else _in_own_frame(answer)
    ours = _code_ids(exercise.reference)
    theirs = _code_ids(*(c for c in getattr(candidate, "__mro__", [candidate]) if c is not torch.nn.Module))
    borrowed = False

    def watch(frame: FrameType, event: str, _: object) -> None:
        """The judge may call the reference; the answer may not, however indirectly."""
        nonlocal borrowed
        if event == "call" and id(frame.f_code) in ours:
            borrowed |= any(id(caller.f_code) in theirs for caller, _ in traceback.walk_stack(frame))

    profiler = sys.getprofile()
    sys.setprofile(watch)
    try:
        _seeded(exercise.judge, candidate, seed)
        sys.setprofile(profiler)
        verdict = Verdict("passed", slowdown=_slowdown(exercise, answer) if timed else None)
    except NotImplementedError:
        verdict = Verdict("unfinished", "Not written yet.")
    except Mistake as mistake:
        verdict = Verdict("wrong", str(mistake))
    except (Exception, SystemExit) as error:
        verdict = Verdict("error", explain(error, getattr(answer, "__module__", "__main__")))
    finally:
        sys.setprofile(profiler)
    return Verdict("reference", "Your answer calls labkit's version. Write your own.") if borrowed else verdict


def explain(error: BaseException, module: str) -> str:
    """An exception as a student needs it: what it says, and the last line of their own module that ran."""
    text = f"{type(error).__name__}: {error}"
    frames = [pair for pair in traceback.walk_tb(error.__traceback__) if pair[0].f_globals.get("__name__") == module]
    if not frames:
        return f"{text}\nDo your arguments, and what you return, match the docstring?"
    frame, number = frames[-1]
    line = linecache.getline(frame.f_code.co_filename, number).strip()
    advice = "".join(f"\n{tip}" for words, tip in ADVICE.items() if words in text)
    return f"{text}\nin {frame.f_code.co_name}, line {number} of its cell:\n    {line}{advice}"


def _slowdown(exercise: Exercise, answer: Any) -> float | None:
    """Loops are found by counting lines, which gives the same verdict every time; a clock on a busy laptop does not."""
    for measure, floor in ((_lines_run, SLOW_LINES), (_best_time_s, SLOW_S)):
        theirs = measure(exercise, answer)
        if theirs > floor and (ratio := theirs / measure(exercise, exercise.reference)) > SLOW_RATIO:
            return ratio
    return None


def _code_ids(*functions_or_classes: Any) -> set[int]:
    """Which compiled functions and methods these hold: by identity, since the same text typed again is equal."""
    members = [m for each in functions_or_classes for m in (vars(each).values() if inspect.isclass(each) else [each])]
    return {id(member.__code__) for member in members if inspect.isfunction(member)}


def _in_own_frame(answer: Any) -> Any:
    """Any callable, a `partial` or a decorated function too, as a plain function that shows on the stack."""

    @functools.wraps(answer)
    def call(*args: Any, **kwargs: Any) -> Any:
        return answer(*args, **kwargs)

    return call


def _seeded(trial: Any, candidate: Any, seed: int | None) -> None:
    rng = np.random.default_rng(seed)
    with torch.random.fork_rng(devices=[]):  # checking must not change what the lesson's seeded training draws
        torch.default_generator.manual_seed(int(rng.integers(2**31)))
        trial(candidate, rng)


def _use(exercise: Exercise, candidate: Any) -> None:
    _seeded(exercise.workload or exercise.judge, candidate, seed=0)


def _lines_run(exercise: Exercise, candidate: Any) -> float:
    """How many lines of Python one use runs, those of NumPy and torch included."""
    lines, tracer = 0, sys.gettrace()

    def count(frame: FrameType, event: str, _: object) -> Any:
        nonlocal lines
        lines += event == "line"
        return count

    _use(exercise, candidate)  # the first use may import or compile something
    sys.settrace(count)
    try:
        _use(exercise, candidate)
    finally:
        sys.settrace(tracer)
    return lines


def _best_time_s(exercise: Exercise, candidate: Any) -> float:
    return min(timeit.repeat(lambda: _use(exercise, candidate), number=1, repeat=3))
