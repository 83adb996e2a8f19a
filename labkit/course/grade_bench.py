"""Time `labkit grade` on a made-up class, broken submissions included, and confirm every mark."""

import csv
import re
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat

from labkit.core.errors import LabError
from labkit.core.parallel import seeded
from labkit.course.catalog import lessons
from labkit.course.ipynb import tags
from labkit.course.notebook import make_notebook
from labkit.course.submissions import MAX_FILE_BYTES

FAULTS = {  # what one answer does, in place of working -> the status that it should get
    "while True: pass": "time limit",
    "kept = [bytes([1]) * 10**8 for _ in range(60)]; import time; time.sleep(60)": "memory limit",
    "import os; os._exit(1)": "crashed",
    "return undefined_name": "ok",
    "return (": "ok",
}
PICTURES = nbformat.v4.new_output("display_data", {"image/png": "A" * 2_000_000})  # as much as a worked lesson holds


def time_grading(lesson: str = "05", students: int = 100) -> dict[str, object]:
    """Grade a zip of one lesson with the default limits, as a new command, and return a row for a result file.

    Of every 25 students, one each has the FAULTS, one a cut-off file and one a file too large. The others solved
    each exercise with probability 0.8.
    """
    (lesson,) = lessons([lesson])
    solved, blank = (nbformat.writes(make_notebook(lesson, solved)) for solved in (True, False))
    with TemporaryDirectory() as scratch:
        download, out = Path(scratch, "class.zip"), Path(scratch, "grades.csv")
        expected = {}
        with zipfile.ZipFile(download, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for number in range(students):
                text, score, status = _submission(solved, blank, number)
                archive.writestr(f"student{number}/{lesson}.ipynb", text)
                expected[f"student{number}"] = (str(score), status)
        start = time.perf_counter()
        command = [sys.executable, "-m", "labkit", "grade"]
        subprocess.run([*command, download, "--out", out, "--seed", "0"], check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        rows = csv.DictReader(out.read_text(encoding="utf-8").splitlines())
        found = {row["student"]: (row["score"], row["status"]) for row in rows}
    if wrong := {name: (found.get(name), mark) for name, mark in expected.items() if found.get(name) != mark}:
        raise LabError(f"Grading gave other marks than expected: {wrong}")
    statuses = [status for _, status in found.values()]
    return {
        "lesson": lesson,
        "submissions": students,
        "hanging": statuses.count("time limit"),
        "otherwise broken": students - statuses.count("ok") - statuses.count("time limit"),
        "time (s)": round(seconds),
    }


def _submission(solved: str, blank: str, number: int) -> tuple[str, int, str]:
    """A notebook's text, with the score and status that it deserves."""
    kind, rng = number % 25, seeded("class", number)
    if kind == len(FAULTS):
        return solved[: len(solved) // 2], 0, "unreadable"
    if kind == len(FAULTS) + 1:
        return solved + " " * MAX_FILE_BYTES, 0, "too large"
    notebook = nbformat.reads(blank, as_version=4)
    pairs = zip(notebook.cells, nbformat.reads(solved, as_version=4).cells, strict=True)
    exercises = [(cell, solution) for cell, solution in pairs if "exercise" in tags(cell)]
    score, status = 0, "ok"
    if kind < len(FAULTS):
        cell, _ = exercises.pop(rng.integers(len(exercises)))
        fault, status = list(FAULTS.items())[kind]
        cell.source = re.sub("raise NotImplementedError.*", fault, cell.source)
    for cell, solution in exercises:
        if rng.random() < 0.8:
            cell.source, score = solution.source, score + 1
    exercises[0][0].outputs = [PICTURES]
    return nbformat.writes(notebook), score, status
