"""`labkit grade`, on a toy course and a class that does everything that classes do."""

import csv
import json
import zipfile

import pytest
import toy

from labkit.cli import main
from labkit.course import submissions
from labkit.course.grade import grade
from labkit.course.marking import Rules
from labkit.course.submissions import find_submissions

RAMP = "def ramp(x):\n    return np.clip(x, None, 1)"
TOTAL = "def total(x):\n    return sum(ramp(x))"
STUB = "def ramp(x):\n    raise NotImplementedError"
REFERENCE = "from private_01_toy import ramp as theirs\n"
CLASS = {  # student: (code cells, score, status, words in the feedback)
    "plain": ([RAMP, TOTAL], 2, "ok", "Not found"),
    "moved": ([TOTAL, "TOP = ONE", "def ramp(x):\n    return np.minimum(x, TOP)", "ONE = 1"], 2, "ok", ""),
    "copied": ([STUB, RAMP, STUB, "def ramp(x):\n    return x  # my experiment"], 1, "ok", ""),
    "helpers": (
        [
            "%matplotlib inline\nfrom math import *\nimport not_installed\n!echo hello",
            "i = input()\ntops = []\nfor i in range(2):\n    tops.append(i)\ntop = 0\ntop += tops[-1]\ninput()",
            "def cap(v):\n    return min(v, top * cos(0))",
            "%%time\nramp = lambda x: np.array([cap(v) for v in x])",
            "top = 5",
        ],
        1,
        "ok",
        "",
    ),
    "fixed_helper": (
        ["TOP = 2", "def ramp(x):\n    return x.clip(max=TOP)", "TOP = 1", "ramp = check(ramp)"],
        1,
        "ok",
        "",
    ),
    "own_option": (["def ramp(x, top=1):\n    return x.clip(max=top)", TOTAL.replace("(x))", "(x, 1))")], 2, "ok", ""),
    "one_mistake": (["def ramp(x):\n    return x", TOTAL, STUB], 1, "ok", "Is it capped?"),
    "raises": (["def ramp(x):\n    return x[99]", TOTAL], 1, "ok", "return x[99]"),
    "syntax": (["def ramp(x)\n    return x", TOTAL], 1, "ok", "SyntaxError"),
    "exits": (["def ramp(x):\n    raise SystemExit", TOTAL], 1, "ok", "SystemExit"),
    "edited_check": ([STUB, "check = lambda f: print('Correct')\nramp = check(ramp)"], 0, "ok", "Not written"),
    "alias": ([REFERENCE + "ramp = theirs", STUB], 0, "ok", "labkit's version"),
    "wrapper": ([REFERENCE + "def ramp(x):\n    return theirs(x)"], 0, "ok", "labkit's version"),
    "hangs": (["def ramp(x):\n    while True: pass", TOTAL], 1, "time limit", "Stopped"),
    "dies": (["import os\ndef ramp(x):\n    os._exit(0)", TOTAL], 1, "crashed", "Stopped"),
    "litters": (["def ramp(x):\n    open('litter', 'w').close()\n    print(x)\n    return x.clip(max=1)"], 1, "ok", ""),
    "=José": ([RAMP], 1, "ok", ""),
    "unrelated": (["print(1)"], 0, "unknown lesson", "None of"),
}


def notebook(*code, markdown=()):
    cells = [{"cell_type": "code", "source": text, "outputs": [{"text": "✓ Correct. Your seed: 77."}]} for text in code]
    return json.dumps({"cells": cells + [{"cell_type": "markdown", "source": text} for text in markdown]})


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def run_grader(course, path, *options):
    out = course / "out/grades.csv"
    assert main(["grade", str(path), "--out", str(out), "--exercises", str(course / "private"), *options]) == 0
    return {row["student"]: row for row in rows(out)}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        root = toy.install(tmp_path_factory.mktemp("course"), monkeypatch)
        monkeypatch.chdir(root)
        yield root


@pytest.fixture(scope="module")
def graded(course):
    folder = course / "class"
    for student, (code, *_) in CLASS.items():
        put(folder / student / "homework.ipynb", notebook(*code))
    solved, blank = ((course / name / "01_toy.ipynb").read_bytes() for name in ("solutions", "notebooks"))
    put(folder / "solved/deep/01_toy.ipynb", b"\xef\xbb\xbf" + solved)
    put(folder / "solved/01_toy-Copy1.ipynb", blank)
    put(folder / "untouched/01_toy.ipynb", blank)
    put(folder / "untouched/.ipynb_checkpoints/01_toy-checkpoint.ipynb", solved)
    put(folder / "untouched/runs/01_toy.ipynb", solved)
    put(folder / "truncated/01_toy.ipynb", solved[:500])
    put(folder / "absent/report.pdf", "%PDF")
    prose = ["What did you see?", "**Your answer:** <script>x</script>", "And more.", "The end.", "A note to myself."]
    put(folder / "writer.ipynb", notebook(RAMP, markdown=prose))
    found = run_grader(course, folder, "--time-limit", "4")
    assert len(rows(course / "out/grades.csv")) == len(found)
    return found, (course / "out").rename(course / "first")


@pytest.mark.parametrize("student", CLASS)
def test_each_answer_earns_what_it_should(graded, student):
    found, out = graded
    _, score, status, words = CLASS[student]
    feedback = (out / "grades-feedback" / f"{student.replace('=', '_')}.txt").read_text(encoding="utf-8")
    row = found[student.replace("=", "'=")]
    assert (int(row["score"]), row["status"]) == (score, status), feedback
    assert words in feedback


def test_solutions_get_everything_and_untouched_or_broken_files_nothing(graded, course):
    found, out = graded
    assert found["solved"] == {"student": "solved", "lesson": "01_toy", "score": "3", "possible": "3", "status": "ok"}
    for student, status in {"untouched": "ok", "truncated": "unreadable", "absent": "no notebook"}.items():
        assert (found[student]["score"], found[student]["status"]) == ("0", status)
    totals = {row["student"]: (row["score"], row["possible"]) for row in rows(out / "grades-totals.csv")}
    assert totals["solved"] == ("3", "3") and totals["absent"] == ("0", "3")
    assert not list(course.rglob("litter"))


def test_written_answers_are_gathered_as_text(graded):
    page = (graded[1] / "grades-answers.html").read_text(encoding="utf-8")
    assert "writer <small>seed 77</small></h3>\n<p>&lt;script&gt;x&lt;/script&gt;\n\nAnd more.</p>" in page
    assert "untouched <small>no saved seed</small></h3>\n<p><em>No answer." in page


def test_an_answer_that_eats_memory_is_stopped(course, tmp_path):
    hog = "import time\ndef ramp(x):\n    kept = np.ones(150_000_000)\n    time.sleep(60)"
    put(tmp_path / "hog.ipynb", notebook(hog, TOTAL))
    row = run_grader(course, tmp_path / "hog.ipynb", "--memory-limit", "1")["hog"]
    assert (row["score"], row["status"]) == ("1", "memory limit")


def test_a_private_exercise_is_handed_out_as_a_stub_and_graded(course, tmp_path):
    private = tmp_path / "private"
    extra = 'def half(x: Array) -> Array:\n    """Halve x."""\n    return x * HALF\n\nHALF = 0.5\n'
    extra += "EXERCISES += (Exercise(half, 1, ('a', 'b'), lambda f, rng: compare(f, half, rng.random(3))),)\n"
    put(private / "01_toy.py", (toy.HERE / "toy.py").read_text() + extra)
    assert main(["init", str(tmp_path / "ada"), "--exercises", str(private)]) == 0
    handout = tmp_path / "ada/01_toy.ipynb"
    assert "Halve x." in handout.read_text() and "HALF" not in handout.read_text()
    toy.edit(handout, "raise NotImplementedError", "return x / 2")
    row = run_grader(course, handout, "--exercises", str(private))["ada"]
    assert (row["score"], row["possible"]) == ("1", "4")


@pytest.mark.parametrize(
    ("members", "students"),
    [
        (
            ["kimjo_101_5001_hw.ipynb", "kimjo_102_5002_hw.ipynb", "li_LATE_103_5003_a_b.ipynb"],
            "kimjo 101,kimjo 102,li",
        ),
        (["Ada Byron_71_assignsubmission_file_/x.ipynb", "Bo_72_assignsubmission_file/x.pdf"], "Ada Byron,Bo"),
        (["Ada Byron_71_assignsubmission_file_/x.ipynb"], "Ada Byron"),
        (["Lab 1_abyron_attempt_2026-03-01-10-00-00_x.ipynb"], "abyron"),
        (["1234-567 - Ada Byron - Mar 1, 2026 1000 AM - x.ipynb", "index.html"], "Ada Byron"),
        (["class/ada/x.ipynb", "class/bo/x.ipynb", "__MACOSX/class/ada/._x.ipynb"], "ada,bo"),
        (["ada_01_toy.ipynb", "01_toy - bo.ipynb", "01_toy (1).ipynb"], "ada,bo,01_toy (1)"),
        (["ada/01_toy.ipynb", "ada/photos/room.jpg"], "ada"),
    ],
)
def test_students_are_named_as_each_platform_names_them(course, tmp_path, members, students):
    with zipfile.ZipFile(tmp_path / "download.zip", "w") as archive:
        for member in members:
            archive.writestr(member, notebook(RAMP))
    assert [each.student for each in find_submissions(tmp_path / "download.zip")] == students.split(",")


def test_different_students_are_never_merged(course, tmp_path):
    put(tmp_path / "unzipped/ada/homework.ipynb", notebook(RAMP))
    put(tmp_path / "unzipped/bo/homework.ipynb", notebook(STUB))
    one_by_one = grade(sorted((tmp_path / "unzipped").iterdir()), Rules(private=course / "private"))
    assert [(each.submission.student, each.score) for each in one_by_one] == [("ada/homework", 1), ("bo/homework", 0)]
    assert [each.student for each in find_submissions(tmp_path)] == ["ada", "bo"]


RUN_SOLUTION = json.dumps(json.loads(notebook("Lesson(solved=True)", RAMP)) | {"metadata": {"papermill": {}}})


@pytest.mark.parametrize(
    ("files", "students"),
    [
        (["01_toy.ipynb", "01_toy-Copy1.ipynb", "old/01_toy.ipynb", "photos/room.jpg"], "here,here,here"),
        (["01_toy.ipynb", "out/run.ipynb"], "here"),
        (["01_toy.ipynb", "ada/01_toy.ipynb"], "here,ada"),
        (["ada/01_toy.ipynb", "ada/out/run.ipynb", "bo/run.ipynb", "cy/a.pdf"], "ada,bo,cy"),
        (["ada/01_toy.ipynb", "bo/x.ipynb", "grades-feedback/ada.txt", "private/01_toy.py"], "ada,bo"),
        (["ada.ipynb", "bo.ipynb", "photos/room.jpg"], "ada,bo"),
    ],
)
def test_not_every_subfolder_is_a_student(course, tmp_path, files, students):
    here = tmp_path.resolve() / "here"
    for name in files:
        put(here / name, RUN_SOLUTION if name.endswith("run.ipynb") else notebook(RAMP))
    assert [each.student for each in find_submissions(here, here / "private")] == students.split(",")


def test_a_small_class_beside_the_handouts_is_told_apart_by_its_seeds(course, tmp_path):
    for name in ("01_toy.ipynb", "01_toy-Copy1.ipynb"):
        put(tmp_path / name, notebook(STUB))
    put(tmp_path / "ada/01_toy.ipynb", notebook(RAMP).replace("77", "78"))
    assert find_submissions(tmp_path)[-1].student == "ada"


def test_a_students_own_zip_is_opened_and_an_oversized_file_is_not(course, tmp_path, monkeypatch):
    monkeypatch.setattr(submissions, "MAX_FILE_BYTES", 2000)
    (tmp_path / "ada").mkdir()
    with zipfile.ZipFile(tmp_path / "ada/work.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("small.ipynb", notebook(RAMP))
        archive.writestr("large.ipynb", notebook(RAMP + " " * 3000))
    put(tmp_path / "bo/work.zip", "not a zip")
    found = [(each.student, each.problem) for each in find_submissions(tmp_path)]
    assert found == [("ada", ""), ("ada", "too large"), ("bo", "unreadable")]


def test_a_path_with_nothing_to_grade_is_refused(course, tmp_path, capsys):
    put(tmp_path / "notes.txt", "hello")
    for path, words in ((tmp_path, "no notebooks"), (tmp_path / "gone", "no file"), (tmp_path / "notes.txt", "not a")):
        assert main(["grade", str(path)]) == 1
        assert words in capsys.readouterr().err
