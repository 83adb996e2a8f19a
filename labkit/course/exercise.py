"""What an exercise is, and where a lesson's exercises are found."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import numpy as np

from labkit.core.errors import LabError

Judge = Callable[[Any, np.random.Generator], object]


class Mistake(Exception):
    """Raised by a judge. The text says what went wrong and asks the question that leads to the fix."""


@dataclass(frozen=True)
class Exercise:
    """A function or `nn.Module` that students write themselves."""

    reference: Any  # labkit's own version: it gives the stub, the solution and the fallback
    minutes: int
    hints: tuple[str, str]  # Markdown: a nudge, then nearly the answer
    judge: Judge  # tries an answer on inputs drawn from the generator, and raises Mistake
    workload: Judge | None = None  # one use at the lesson's real size, for timing; the judge if None
    given: tuple[str, ...] = ()  # a module's methods that the stub keeps, such as "__init__"

    @property
    def name(self) -> str:
        return self.reference.__name__


def expect(condition: object, message: str) -> None:
    """Raise `Mistake(message)` unless the condition holds."""
    if not condition:
        raise Mistake(message)


def module_of(lesson: str) -> str:
    return f"labkit.course.exercises.{lesson.partition('_')[2]}"


def exercises_of(lesson: str, private: Path | None = None) -> dict[str, Exercise]:
    """A lesson's exercises by name, in order, followed by those in the instructor's `private/<lesson>.py`."""
    module = module_of(lesson)
    found = tuple(import_module(module).EXERCISES) if find_spec(module) else ()
    if private and (private / f"{lesson}.py").exists():
        found += _private_exercises(private / f"{lesson}.py")
    return {exercise.name: exercise for exercise in found}


@cache
def _private_exercises(path: Path) -> tuple[Exercise, ...]:
    spec = spec_from_file_location(f"private_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
        return tuple(module.EXERCISES)
    except Exception as error:
        raise LabError(f"Cannot read EXERCISES from {path}: {type(error).__name__}: {error}") from error
