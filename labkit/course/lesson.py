"""What a running lesson uses: the student's seed and folder, `check`, and the progress view."""

import getpass
import inspect
import os
import unicodedata
import zlib
from pathlib import Path
from typing import Any, TypeVar

import torch
from IPython.display import display
from joblib import cpu_count

from labkit.core.budget import by_budget
from labkit.core.errors import LabError
from labkit.core.figures import BLUE, GREY, ORANGE, RED
from labkit.core.files import write_text
from labkit.course.banner import Banner
from labkit.course.catalog import exercise_names, lessons
from labkit.course.exercise import Exercise, exercises_of
from labkit.course.verdict import Verdict, assess

Answer = TypeVar("Answer")


class Lesson:
    """One run of one lesson. Everything that it saves goes under `runs/` beside the notebook, or `LABKIT_RUNS`.

    solved: this is the solution, so a failed check raises and progress is not recorded.
    """

    def __init__(self, name: str, budget: str, student: str = "", *, solved: bool = False) -> None:
        by_budget(budget, None, None, None)  # refuses a misspelt budget now, not at the first training cell
        torch.set_num_threads(min(torch.get_num_threads(), cpu_count()))  # torch ignores a container's CPU quota
        self.name, self.budget, self.solved = name, budget, solved
        self.seed = 0 if solved and not student else seed_of(str(student) or _login_name())
        self._runs = Path(os.environ.get("LABKIT_RUNS", "runs")).resolve()
        self.folder = self._runs / name / budget
        self.checkpoints = self.folder / "checkpoints"
        self.folder.mkdir(parents=True, exist_ok=True)
        write_text(self._runs / name / ".gitignore", "*\n")
        display(Banner(GREY, f"Lesson {name}", f"Budget: {budget}. Your seed: {self.seed}."))

    def check(self, answer: Answer) -> Answer:
        """Try the student's answer on fresh inputs. Return it if it is right, and otherwise labkit's version."""
        exercise = self._exercise_for(answer, caller=inspect.stack(0)[1].frame.f_globals)
        if self.solved and answer is exercise.reference:  # a lesson's source, run as a script
            return answer
        verdict = assess(exercise, answer, self.seed if self.solved else None, timed=True)
        if self.solved and verdict.outcome != "passed":
            raise LabError(f"The solution of {exercise.name} fails its check. {verdict.message}")
        if not self.solved:
            self._record(exercise, verdict)
        display(_feedback(exercise, verdict))
        return answer if verdict.outcome == "passed" else exercise.reference

    def earlier_weights(self, lesson: str, file: str, use_mine: bool) -> Path | None:
        """The file that the student saved in another lesson's `folder`, or None for the shipped weights."""
        path = self._runs / lesson / self.budget / file
        if use_mine and path.exists():
            display(Banner(BLUE, f"Using your own {file} from lesson {lesson}."))
            return path
        reason = f"Lesson {lesson} has not saved {file} at the {self.budget} budget yet." if use_mine else ""
        display(Banner(ORANGE if use_mine else GREY, f"Using the shipped weights, not yours from {lesson}.", reason))
        return None

    def progress(self) -> None:
        """Show which exercises of the course have passed their latest check."""
        lines, done, total = [], 0, 0
        for lesson in [self.name] if self.solved else lessons():
            if marks := {name: self.solved or self._mark(lesson, name).exists() for name in exercise_names(lesson)}:
                items = [f"{'✓' if ok else '○'}\N{NO-BREAK SPACE}{name}" for name, ok in marks.items()]
                lines.append(f"{lesson}:  {'   '.join(items)}")
                done, total = done + sum(marks.values()), total + len(marks)
        display(Banner(BLUE, f"Exercises done: {done} of {total}", "\n".join(lines)))

    def _exercise_for(self, answer: object, caller: dict[str, Any]) -> Exercise:
        exercises = exercises_of(self.name)
        bound = [name for name in exercises if name in caller and caller[name] is answer]  # a lambda, or an alias
        for name in (*bound, getattr(answer, "__name__", "")):
            if name in exercises:
                return exercises[name]
        raise LabError(f"Keep the exercise's name. This lesson checks {', '.join(exercises)}.")

    def _mark(self, lesson: str, exercise: str) -> Path:
        return self._runs / lesson / "passed" / exercise

    def _record(self, exercise: Exercise, verdict: Verdict) -> None:
        mark = self._mark(self.name, exercise.name)
        if verdict.outcome == "passed":
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
        else:
            mark.unlink(missing_ok=True)


def seed_of(student: str) -> int:
    """The same number for a name on any computer, whatever its capitals and spacing."""
    name = " ".join(unicodedata.normalize("NFKC", student).casefold().split())
    return 1000 + zlib.crc32(name.encode()) % 1_000_000


def _login_name() -> str:
    try:
        return os.environ.get("JUPYTERHUB_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "student"


def _feedback(exercise: Exercise, verdict: Verdict) -> Banner:
    if verdict.outcome != "passed":
        fallback = "FALLBACK: the lesson goes on with labkit's version until yours passes."
        colour, state = (ORANGE, "○ To do") if verdict.outcome == "unfinished" else (RED, "✗ Not yet")
        return Banner(colour, f"{state}: {exercise.name}", f"{verdict.message}\n{fallback}")
    if ratio := verdict.slowdown:
        advice = "The cells below will be slow with it. Can an operation on whole arrays replace a Python loop?"
        return Banner(ORANGE, f"✓ Correct but slow: {exercise.name} does {ratio:.0f} times labkit's work", advice)
    return Banner(BLUE, f"✓ Correct: {exercise.name}", "The lesson goes on with your code.")
