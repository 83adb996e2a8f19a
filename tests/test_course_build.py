"""`labkit build`, `init` and `run`, on a toy course."""

import base64
import io
import json

import nbformat
import pytest
import skimage.data
import toy
from nbformat.v4 import new_code_cell, new_notebook, new_output
from PIL import Image

from labkit.cli import main
from labkit.core import results
from labkit.core.weights import file_hash
from labkit.course.build import tidy

PLAIN_LESSON = """# %% tags=["parameters"]
budget = "smoke"

# %%
# Lesson("02_plain", budget, solved=True)
import os
import ipywidgets
import tqdm
from labkit.widgets.curve import LiveCurve

curve = LiveCurve()
for step in tqdm.tqdm(range(50)):
    curve(step + 1, 50, 1 / (step + 1))
print("saved", os.path.abspath(budget))
ipywidgets.IntSlider()
"""


@pytest.fixture
def course(tmp_path, monkeypatch):
    return toy.install(tmp_path.resolve() / "course", monkeypatch)


def read(path):
    return nbformat.read(path, as_version=4)


def text_of(path):
    return "\n".join(cell.source for cell in read(path).cells)


def test_the_student_gets_stubs_and_hints_but_no_solution(course):
    student, solved = text_of(course / "notebooks/01_toy.ipynb"), text_of(course / "solutions/01_toy.ipynb")
    for giveaway in ("secret", "np.minimum", ".sigmoid()", "solved=True"):
        assert giveaway in solved and giveaway not in student
    for shared in (
        "Cap x at 1.",
        "nn.Linear(3, 2)",
        "import Array",
        "Hint 2",
        "(3 minutes)",
        "import math",
        "def wilson",
    ):
        assert shared in solved and shared in student
    assert "import ramp" not in student + solved  # `total` must call the student's own


def test_check_finds_a_stale_notebook_or_table_and_writes_nothing(course, capsys):
    assert main(["build", "--check"]) == 0
    toy.edit(course / "solutions/source/01_toy.py", "The end.", "Fin.")
    results.record(course / "data/results/speed.json", {"fps": 7}, ["fps"], "test")
    (course / "docs/page.md").write_text("Above\n<!-- table: speed -->\nold\n<!-- /table -->\nBelow\n")
    assert main(["build", "--check"]) == 1
    assert capsys.readouterr().out.count("out of date") == 3 and "old" in (course / "docs/page.md").read_text()
    assert main(["build"]) == 0 and main(["build", "--check"]) == 0
    assert "| 7 |\n\n<!-- /table -->\nBelow" in (course / "docs/page.md").read_text()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("total = check(total)", "pass", "total = check(total)"),
        (", solved=True", "", "solved=True"),
        ("import total", "import ramp", "in order"),
        ("stats import wilson", "training import fit", "private"),
        ("total = check(total)", "total = check(total)\nnp = 3", "replaces np"),
        ("check = lesson.check", "from labkit.course.exercises.toy import ramp", "replaces ramp"),
    ],
)
def test_a_malformed_source_is_refused_with_the_reason(course, capsys, old, new, words):
    toy.edit(course / "solutions/source/01_toy.py", old, new)
    assert main(["build"]) == 1
    assert words in capsys.readouterr().err


def test_execute_stores_clean_outputs_which_last_until_the_code_changes(course):
    source, built = course / "solutions/source/02_plain.py", course / "solutions/02_plain.ipynb"
    source.write_text(PLAIN_LESSON)
    (course / "data").mkdir()
    (course / "data/net.safetensors").write_bytes(b"weights")
    assert main(["build", "--execute", "2"]) == 0
    notebook = read(built)
    picture, printed = notebook.cells[-1].outputs
    assert "image/png" in picture.data and "50 of 50" in json.dumps(picture)
    assert printed.text.replace("\\", "/") == "saved ./class\n"
    assert "widgets" not in notebook.metadata and "papermill" not in built.read_text()
    assert notebook.metadata.labkit.weights == {"net.safetensors": file_hash(course / "data/net.safetensors")}
    assert results.rows("lessons")[0]["peak memory (GB)"] > 0
    assert main(["build", "--check"]) == 0

    source.write_text("# %% [markdown]\n# New prose.\n\n" + PLAIN_LESSON)
    main(["build"])
    assert read(built).cells[-1].outputs == notebook.cells[-1].outputs
    toy.edit(source, "saved", "kept")
    main(["build"])
    assert not read(built).cells[-1].outputs


def test_a_stored_photo_is_made_small():
    png = io.BytesIO()
    Image.fromarray(skimage.data.astronaut()).save(png, "PNG")
    (output,) = tidy([new_output("display_data", {"image/png": base64.b64encode(png.getvalue()).decode()})], {})
    assert list(output.data) == ["image/jpeg"] and len(output.data["image/jpeg"]) < png.tell() / 3


def test_init_refreshes_untouched_lessons_and_never_replaces_work(course, tmp_path):
    folders = untouched, edited, ran, damaged = [tmp_path / name for name in "abcd"]
    for folder in folders:
        main(["init", str(folder)])
    toy.edit(edited / "01_toy.ipynb", "raise NotImplementedError", "return 1")
    notebook = read(ran / "01_toy.ipynb")
    notebook.cells[1].outputs = [new_output("stream", text="my result")]
    nbformat.write(notebook, ran / "01_toy.ipynb")
    (damaged / "01_toy.ipynb").write_text('{"cells": [')
    before = {folder: (folder / "01_toy.ipynb").read_bytes() for folder in folders[1:]}
    main(["init", str(edited)])
    assert len(list(edited.iterdir())) == 1

    toy.edit(course / "solutions/source/01_toy.py", "The end.", "Fin.")
    main(["build"])
    for folder in folders * 2:
        assert main(["init", str(folder)]) == 0
    assert [path.name for path in untouched.iterdir()] == ["01_toy.ipynb"]
    assert "Fin." in text_of(untouched / "01_toy.ipynb")
    for folder, content in before.items():
        (revision,) = folder.glob("*.revised-*")
        assert (folder / "01_toy.ipynb").read_bytes() == content and "Fin." in text_of(revision)


def test_run_takes_parameters_goes_on_after_failures_and_names_the_cell(tmp_path, capsys):
    lessons = {
        "raises": "1 / count * nothing",
        "dies": "import os; os._exit(1)",
        "fine {1}": "print(count + 1, budget)",
    }
    for name, code in lessons.items():
        cells = [new_code_cell("count = 0\nbudget = ''", metadata={"tags": ["parameters"]}), new_code_cell(code)]
        kernel = {"name": "python3", "language": "python", "display_name": "Python"}
        nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), tmp_path / f"{name}.ipynb")
    paths = [str(tmp_path / f"{name}.ipynb") for name in lessons]
    assert main(["run", *paths, "--budget", "smoke", "-p", "count", "41", "--out", str(tmp_path / "out")]) == 1
    _, raises, dies, fine, _ = capsys.readouterr().out.splitlines()
    assert "1 / count * nothing" in raises and "NameError" in raises
    assert "os._exit" in dies and "died" in dies and fine.endswith("ok")
    assert read(tmp_path / "out/fine {1}.ipynb").cells[-1].outputs[0].text == "42 smoke\n"


def test_run_never_writes_over_a_lesson_or_a_students_copy(course, tmp_path, capsys):
    main(["init", str(tmp_path / "work")])
    for out in (course / "solutions", course / "notebooks", tmp_path / "work"):
        assert main(["run", "01", "--out", str(out)]) == 1
        assert "would write over" in capsys.readouterr().err
    assert main(["run", "99"]) == 1 and "01_toy" in capsys.readouterr().err
