"""Reading and writing notebook files."""

from pathlib import Path

import nbformat
from nbformat import NotebookNode

from labkit.core.files import write_text


def read_notebook(path: Path) -> NotebookNode | None:
    """None if the file is missing or is not a whole notebook."""
    try:
        return nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
    except (FileNotFoundError, ValueError, AttributeError, TypeError, nbformat.ValidationError):
        return None


def write_notebook(path: Path, notebook: NotebookNode) -> None:
    write_text(path, nbformat.writes(notebook) + "\n")


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def sources(notebook: NotebookNode) -> list[tuple[str, str, list[str]]]:
    """What a notebook says, without what running it added."""
    return [(cell.cell_type, cell.source, tags(cell)) for cell in notebook.cells]
