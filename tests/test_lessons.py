"""The real lessons, at the smoke budget: both notebooks run to the end, and grade as they should."""

import csv
import os
import shutil
import subprocess
import sys

import nbformat
import pytest

from labkit.cli import main
from labkit.core.paths import resource
from labkit.course.catalog import lessons
from labkit.course.exercise import exercises_of


def run_in(folder, *words):
    variables = os.environ | {"LABKIT_BUDGET": "smoke", "LABKIT_RUNS": str(folder / "runs")}
    done = subprocess.run([sys.executable, "-m", *words], cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-5000:]


def test_the_built_notebooks_and_tables_match_their_sources():
    assert lessons()
    assert main(["build", "--check"]) == 0


@pytest.mark.parametrize("lesson", lessons())
def test_the_solution_runs_with_plain_papermill_from_any_folder(lesson, tmp_path):
    run_in(tmp_path, "papermill", resource("solutions", f"{lesson}.ipynb"), "out.ipynb", "-p", "budget", "smoke")
    cells = nbformat.read(tmp_path / "out.ipynb", as_version=4).cells
    shown = str([cell.get("outputs") for cell in cells])
    assert all(f"Correct: {name}" in shown for name in exercises_of(lesson))


@pytest.mark.parametrize("lesson", lessons())
def test_the_untouched_student_notebook_runs_to_the_end(lesson, tmp_path):
    """nbval, unlike papermill, also fails on an exception inside a widget's callback."""
    shutil.copy(resource("notebooks", f"{lesson}.ipynb"), tmp_path)
    run_in(tmp_path, "pytest", "--nbval-lax", "--nbval-current-env", "--exitfirst", f"{lesson}.ipynb")


@pytest.mark.parametrize(("folder", "share"), [("solutions", 1), ("notebooks", 0)])
def test_solutions_grade_full_marks_and_untouched_notebooks_none(folder, share, tmp_path):
    assert main(["grade", str(resource(folder)), "--out", str(tmp_path / "grades.csv"), "--seed", "0"]) == 0
    rows = csv.DictReader((tmp_path / "grades.csv").read_text().splitlines())
    found = {row["lesson"]: (int(row["score"]), int(row["possible"]), row["status"]) for row in rows}
    counts = {lesson: len(exercises_of(lesson)) for lesson in lessons()}
    assert found == {lesson: (share * count, count, "ok") for lesson, count in counts.items() if count}
