"""A course of one toy lesson, in a temporary checkout."""

import shutil
from pathlib import Path

import labkit.course.exercises
from labkit.cli import main
from labkit.core import paths

HERE = Path(__file__).parent


def install(root, monkeypatch):
    """Build the toy course in `root` and point labkit at it. `root/private` holds its exercises for the grader."""
    for folder in ("solutions/source", "private", "docs"):
        (root / folder).mkdir(parents=True)
    for file in ("pyproject.toml", "README.md"):
        (root / file).touch()
    shutil.copy(HERE / "01_toy.txt", root / "solutions/source/01_toy.py")
    shutil.copy(HERE / "toy.py", root / "private/01_toy.py")
    monkeypatch.setattr(paths, "PACKAGE", root / "labkit")
    monkeypatch.setattr(labkit.course.exercises, "__path__", [*labkit.course.exercises.__path__, str(HERE)])
    assert main(["build"]) == 0
    return root


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")
