"""What grading leaves: two spreadsheets, feedback for each student, and the written answers on one page."""

import csv
import io
import re
from collections.abc import Sequence
from html import escape
from pathlib import Path

from labkit.core.files import write_text
from labkit.course.grade import Grade, prose, written_answer
from labkit.course.submissions import MAX_FILE_BYTES

ADVICE = {
    "unreadable": "This is not a whole notebook. Save it again from JupyterLab, as .ipynb.",
    "too large": f"The file is over {MAX_FILE_BYTES // 10**6} MB. Clear its outputs and hand it in again.",
    "unknown lesson": "None of the course's exercises is in this notebook.",
    "no exercises": "This lesson has nothing to grade.",
    "no notebook": "No .ipynb file was handed in.",
}
PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Written answers</title>
<style>:root{color-scheme:light dark} body{font:16px/1.5 sans-serif;max-width:50em;margin:2em auto;padding:0 1em}
p,blockquote{white-space:pre-wrap;overflow-wrap:anywhere} h3{margin-bottom:0} small{font-weight:normal}</style>
<h1>Written answers</h1>
"""


def write_reports(grades: Sequence[Grade], out: Path) -> list[Path]:
    """Write `out`, and beside it the files named after it. Return them all."""
    totals, feedback, answers = (out.with_name(out.stem + end) for end in ("-totals.csv", "-feedback", "-answers.html"))
    by_student: dict[str, list[Grade]] = {}
    for each in grades:
        by_student.setdefault(each.submission.student, []).append(each)

    rows = [(each.submission.student, each.lesson, each.score, each.possible, each.status) for each in grades]
    write_csv(out, [("student", "lesson", "score", "possible", "status"), *rows])
    write_csv(totals, _totals(by_student))
    write_text(answers, _answers_page(grades))
    taken: set[str] = set()
    for student, theirs in by_student.items():
        name = re.sub(r"[^\w-]+", "_", student)[:50]
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        write_text(feedback / f"{name}.txt", "\n\n".join([f"Feedback for {student}", *map(_feedback, theirs)]) + "\n")
    return [out, totals, feedback, answers]


def _totals(by_student: dict[str, list[Grade]]) -> list[Sequence[object]]:
    """Everyone is marked out of the same lessons: those that anyone handed in."""
    possible = {each.lesson: each.possible for theirs in by_student.values() for each in theirs if each.possible}
    lessons = sorted(possible)
    rows: list[Sequence[object]] = [("student", "score", "possible", *lessons)]
    for student, theirs in by_student.items():
        scores = {each.lesson: each.score for each in sorted(theirs, key=lambda each: each.score)}
        rows.append((student, sum(scores.values()), sum(possible.values()), *(scores.get(n, "") for n in lessons)))
    return rows


def _feedback(graded: Grade) -> str:
    lines = [f"{graded.lesson or 'No lesson'}: {graded.score} of {graded.possible}  {graded.submission.file}".strip()]
    if graded.status in ADVICE:
        lines.append(f"  {ADVICE[graded.status]}")
    lines += [f"  Not counted, since it scored no more: {file}" for file in graded.passed_over]
    for name, verdict in graded.verdicts.items():
        lines.append(f"  {'passed' if verdict.outcome == 'passed' else 'MISSED'}  {name}")
        lines += [f"          {line}" for line in verdict.message.encode(errors="replace").decode().splitlines()]
    return "\n".join(lines)


def _answers_page(grades: Sequence[Grade]) -> str:
    parts = []
    for lesson in sorted({each.lesson for each in grades if each.verdicts}):
        parts.append(f"<h2>{lesson}</h2><blockquote>{escape(prose(lesson)[0])}</blockquote>")
        for each in grades:
            if each.lesson == lesson and each.verdicts:
                seed = f"seed {each.submission.seed}" if each.submission.seed else "no saved seed"
                parts.append(f"<h3>{escape(each.submission.student)} <small>{seed}</small></h3>")
                parts.append(f"<p>{escape(written_answer(each)) or '<em>No answer.</em>'}</p>")
    return PAGE + "\n".join(parts) + "\n</html>\n"


def write_csv(path: Path, rows: Sequence[Sequence[object]]) -> None:
    """A spreadsheet runs a cell that starts like a formula, and Excel needs a byte-order mark to read accents."""
    text = io.StringIO()
    csv.writer(text).writerows([re.sub(r"^(?=\s*[=+\-@]|[\t\r])", "'", str(cell)) for cell in row] for row in rows)
    write_text(path, ("" if text.getvalue().isascii() else "\ufeff") + text.getvalue())
