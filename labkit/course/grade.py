"""Grade a class: recognise each notebook's lesson, judge its answers, and keep each student's best."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from labkit.core.errors import LabError
from labkit.course.catalog import lessons
from labkit.course.exercise import exercises_of
from labkit.course.ipynb import tags
from labkit.course.marking import Rules, Script, defines, mark_all
from labkit.course.notebook import ANSWER_LABEL, ANSWER_PROMPT, source_cells
from labkit.course.submissions import Submission, find_submissions
from labkit.course.verdict import Verdict


@dataclass(frozen=True)
class Grade:
    submission: Submission
    lesson: str  # "" if it could not be told
    possible: int  # one point for each exercise
    status: str
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    passed_over: tuple[str, ...] = ()  # the student's other files for this lesson, which scored no more

    @property
    def score(self) -> int:
        return sum(verdict.outcome == "passed" for verdict in self.verdicts.values())


def grade(paths: Sequence[Path], rules: Rules) -> list[Grade]:
    """A grade for each student and lesson, and one for each file that could not be graded."""
    submissions = [submission for path in paths for submission in find_submissions(path, rules.private)]
    if not any(submission.file for submission in submissions):
        raise LabError(f"Found no notebooks in {', '.join(map(str, paths))}.")
    names = {lesson: list(exercises_of(lesson, rules.private)) for lesson in lessons()}
    grades, waiting, scripts = [], [], []
    for submission in submissions:
        code = [cell.text for cell in submission.cells if cell.kind == "code"]
        if submission.problem:  # only its file name can say which lesson it was
            lesson = next((name for name in names if name in submission.file), "")
            grades.append(Grade(submission, lesson, len(names.get(lesson, ())), submission.problem))
        elif names.get(lesson := recognise("\n".join(code), names)):
            waiting.append(submission)
            scripts.append(Script(lesson, names[lesson], code))
        else:
            grades.append(Grade(submission, lesson, 0, "no exercises" if lesson else "unknown lesson"))
    for submission, script, (verdicts, status) in zip(waiting, scripts, mark_all(scripts, rules), strict=True):
        grades.append(Grade(submission, script.lesson, len(verdicts), status, verdicts))
    return _best(_told_apart(grades))


def _told_apart(grades: list[Grade]) -> list[Grade]:
    """ada/homework.ipynb and bo/homework.ipynb, named one by one, are not both by a student called "homework"."""
    folders: dict[tuple[str, str], set[Path]] = {}
    for each in grades:
        if each.submission.folder:
            folders.setdefault((each.submission.student, each.lesson), set()).add(each.submission.folder)
    renamed = []
    for each in grades:
        folder, student = each.submission.folder, each.submission.student
        if folder and len(folders[student, each.lesson]) > 1:
            place = folder.relative_to(os.path.commonpath(list(folders[student, each.lesson])))
            student = (place if place.name == student else place / student).as_posix()
        renamed.append(replace(each, submission=replace(each.submission, student=student)))
    return renamed


def _best(grades: list[Grade]) -> list[Grade]:
    """Each student's best file for each lesson. The tour is listed only for those who handed in nothing else."""
    groups: dict[tuple[str, str, str], list[Grade]] = {}
    active = {each.submission.student for each in grades if each.status != "no exercises"}
    for each in sorted(grades, key=lambda each: (each.score, bool(written_answer(each)), each.status == "ok")):
        if each.status != "no exercises" or each.submission.student not in active:
            key = (each.submission.student, each.lesson, "" if each.verdicts else each.submission.file)
            groups.setdefault(key, []).append(each)
    ordered = [groups[key] for key in sorted(groups)]  # each from worst to best
    return [replace(best, passed_over=tuple(each.submission.file for each in rest)) for *rest, best in ordered]


def recognise(code: str, exercises: dict[str, list[str]]) -> str:
    """The lesson whose exercises the code defines most of; its header decides a tie. "" if there is no sign."""
    signs = {
        lesson: (sum(defines(code, name) for name in names), bool(re.search(rf"Lesson\(\s*[\"']{lesson}", code)))
        for lesson, names in exercises.items()
    }
    lesson = max(signs, key=lambda each: signs[each])
    return lesson if any(signs[lesson]) else ""


@cache
def prose(lesson: str) -> tuple[str, frozenset[str]]:
    """The lesson's written question, and the rest of its Markdown cells."""
    cells = [cell for cell in source_cells(lesson) if cell.cell_type == "markdown"]
    question = next((cell.source for cell in cells if "question" in tags(cell)), "")
    return question, frozenset(cell.source.strip() for cell in cells if not tags(cell))


def written_answer(graded: Grade) -> str:
    """What the student wrote in the question or answer cell, and in cells that they added right after them."""
    if not graded.verdicts:
        return ""
    question, others = prose(graded.lesson)
    parts, inside = [], False
    for cell in graded.submission.cells:
        if {"question", "answer"} & set(cell.tags) or ANSWER_LABEL in cell.text or cell.text == question:
            inside = True
        elif cell.text.strip() in others:
            inside = False
        if inside and cell.kind != "code":
            parts.append(cell.text.replace(question, "").replace(ANSWER_LABEL, "").replace(ANSWER_PROMPT, "").strip())
    return "\n\n".join(dict.fromkeys(part for part in parts if part))
