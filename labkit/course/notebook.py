"""Turn a lesson's source into its solved notebook and the student's."""

import ast
import re

import jupytext
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from labkit.core.errors import LabError
from labkit.course import inline
from labkit.course.catalog import source_of
from labkit.course.exercise import Exercise, exercises_of
from labkit.course.ipynb import tags

ANSWER_LABEL = "**Your answer:**"
ANSWER_PROMPT = "*(Double-click here and write three to five sentences, with the numbers that you got.)*"
KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}


def source_cells(lesson: str) -> list[NotebookNode]:
    return jupytext.read(source_of(lesson), fmt="py:percent").cells


def make_notebook(lesson: str, solved: bool) -> NotebookNode:
    """The lesson with its exercises written out or left as stubs, and no outputs."""
    exercises = exercises_of(lesson)
    source = source_cells(lesson)
    _refuse_malformed(lesson, source, list(exercises))
    cells: list[NotebookNode] = []
    inlined: dict[str, inline.Definition] = {}
    for cell in source:
        text = cell.source
        if "exercise" in tags(cell):
            exercise = exercises[_imported(text)[0][1]]
            cells.append(exercise_heading(exercise, f"Exercise {list(exercises).index(exercise.name) + 1}"))
            found = inlined[exercise.name] = inline.solution(exercise)
            text = code_block(inline.imports([found], inlined), found.text if solved else inline.stub(exercise))
        elif "show" in tags(cell):
            shown = [inline.definition(module, name) for module, name in _imported(text)]
            inlined |= {each.name: each for each in shown}
            text = code_block(inline.imports(shown, inlined), *(each.text for each in shown))
        elif "answer" in tags(cell):
            text = f"**A model answer:** {text}" if solved else f"{ANSWER_LABEL} {ANSWER_PROMPT}"
        elif cell.cell_type == "code":
            text = text if solved else re.sub(r",\s*solved=True", "", text)
            _refuse_clashes(text, inlined, exercises)
        if early := _needs(inlined) & (set(exercises) - set(inlined)):
            raise LabError(f"{min(early)} is used by inlined code before its exercise: move the exercise up.")
        new_cell = new_code_cell if cell.cell_type == "code" else new_markdown_cell
        cells.append(new_cell(text, metadata={"tags": tags(cell)} if tags(cell) else {}))
    for index, cell in enumerate(cells):
        cell.id = f"lab-{index}"
    return new_notebook(cells=cells, metadata={"kernelspec": KERNEL, "language_info": {"name": "python"}})


def exercise_heading(exercise: Exercise, title: str) -> NotebookNode:
    hints = [
        f"<details><summary>Hint {number}</summary>\n\n{hint}\n\n</details>"
        for number, hint in enumerate(exercise.hints, 1)
    ]
    return new_markdown_cell("\n\n".join([f"#### {title}: `{exercise.name}` ({exercise.minutes} minutes)", *hints]))


def code_block(*parts: str) -> str:
    return "\n\n\n".join(part for part in parts if part)


def _needs(inlined: dict[str, inline.Definition]) -> set[str]:
    return {name for each in inlined.values() for name in each.needs()}


def _imported(code: str) -> list[tuple[str, str]]:
    nodes = ast.parse(code).body
    if not nodes or not all(isinstance(node, ast.ImportFrom) for node in nodes):
        raise LabError(f"An exercise or show cell holds only `from ... import ...`, not {code[:60]!r}.")
    return [(node.module or "", a.name) for node in nodes if isinstance(node, ast.ImportFrom) for a in node.names]


def _refuse_malformed(lesson: str, cells: list[NotebookNode], exercises: list[str]) -> None:
    code = [cell for cell in cells if cell.cell_type == "code"]
    if not any(re.search(rf'Lesson\(\s*"{lesson}",[^)]*solved=True', cell.source) for cell in code):
        raise LabError(f'The source needs `lesson = Lesson("{lesson}", budget, student, solved=True)`.')
    listed = [[name for _, name in _imported(cell.source)] for cell in code if "exercise" in tags(cell)]
    if listed != [[name] for name in exercises]:
        raise LabError(f"The exercise cells import {listed}, but EXERCISES lists {exercises}: one a cell, in order.")
    for name in exercises:
        if not any(f"{name} = check({name})" in cell.source for cell in code):
            raise LabError(f"The source needs `{name} = check({name})` after that exercise.")
    for tag in ("parameters", "question", "answer") if exercises else ("parameters",):
        if sum(tag in tags(cell) for cell in cells) != 1:
            raise LabError(f'The source needs one cell with tags=["{tag}"].')


def _refuse_clashes(code: str, inlined: dict[str, inline.Definition], exercises: dict[str, Exercise]) -> None:
    """Inlined code shares the notebook's names, which it does not when the source runs as a script."""
    needed = _needs(inlined)
    for node in ast.parse(code).body:
        text = ast.unparse(node)
        is_import = isinstance(node, ast.Import | ast.ImportFrom)
        for name in inline.bound_names(text) & (set(exercises) if is_import else needed | set(exercises)):
            if text != f"{name} = check({name})":
                raise LabError(f"`{text.splitlines()[0]}` replaces {name}, an exercise or a name that one uses.")
