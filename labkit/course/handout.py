"""Hand out the student notebooks, again and again, without ever replacing work."""

import hashlib
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from labkit.core.errors import LabError
from labkit.core.paths import resource
from labkit.course import inline
from labkit.course.exercise import exercises_of
from labkit.course.ipynb import read_notebook, sources, write_notebook
from labkit.course.notebook import code_block, exercise_heading

PRIVATE_NOTE = "## From your instructor\n\nThese exercises are graded with the others, but have no instant check."


def hand_out(lesson: str, folder: Path, private: Path | None = None) -> str:
    """Put the lesson in `folder`, and say what was done, or "" if nothing had to be.

    A copy remembers the edition that it was made from, so it can tell whether it has been worked on.
    """
    if folder.resolve() in (resource("notebooks"), resource("solutions")):
        raise LabError(f"{folder} holds the course itself: choose a folder to work in.")
    new = read_notebook(resource("notebooks", f"{lesson}.ipynb"))
    if new is None:
        raise LabError(f"The notebook of {lesson} is missing or damaged: `labkit build` makes it.")
    if private:
        new.cells += _private_cells(lesson, private)
    edition = _edition(new)
    new.metadata["labkit"] = {"edition": edition}

    path = folder / f"{lesson}.ipynb"
    if not path.exists():
        write_notebook(path, new)
        return f"copied {path.name}"
    old = read_notebook(path)
    if old:
        handed_out = old.metadata.get("labkit", {}).get("edition")
        if edition in (handed_out, _edition(old)):
            return ""
        if handed_out == _edition(old) and not any(cell.get("outputs") for cell in old.cells):
            write_notebook(path, new)
            return f"refreshed {path.name}"
    revision = folder / f"{lesson}.revised-{edition}.ipynb"
    if revision.exists():
        return ""
    write_notebook(revision, new)
    return f"kept your {path.name}; the new edition is {revision.name}"


def _edition(notebook: NotebookNode) -> str:
    return hashlib.sha256(ascii(sources(notebook)).encode()).hexdigest()[:8]


def _private_cells(lesson: str, private: Path) -> list[NotebookNode]:
    public, cells = exercises_of(lesson), []
    for name, exercise in exercises_of(lesson, private).items():
        if name not in public:
            code = code_block(inline.stub_imports(exercise), inline.stub(exercise))
            cells += [exercise_heading(exercise, "Exercise"), new_code_cell(code)]
    return [new_markdown_cell(PRIVATE_NOTE), *cells] if cells else []
