"""Result files: commands record rows in them, and the docs and lessons show them as tables."""

import json
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from joblib import cpu_count

from labkit.core.errors import LabError, newer_format
from labkit.core.files import write_text
from labkit.core.paths import resource

FORMAT = 1


def record(
    path: str | Path, row: Mapping[str, Any], keys: Sequence[str], command: str, weights: Sequence[str | Path] = ()
) -> None:
    """Add `row` to a result file, in place of the row that has the same values under `keys`.

    The row's values are shown as they are, so round or format them first. Beside it go the command, the
    machine and the hashes of the `weights` files.
    """
    from labkit.core.weights import file_hash  # imports torch, which readers of tables should not wait for

    entry = {
        "row": dict(row),
        "command": command,
        "weights": {Path(file).name: file_hash(file) for file in weights},
        "machine": f"{platform.system()} {platform.machine()}, {cpu_count()} cores",
    }
    kept = entries(path) if Path(path).exists() else []
    by_key = {tuple(str(each["row"].get(key)) for key in keys): each for each in [*kept, entry]}
    write_text(path, json.dumps({"format": FORMAT, "entries": list(by_key.values())}, indent=1) + "\n")


def entries(path: str | Path) -> list[dict[str, Any]]:
    """Every recorded row of a result file, each with its command, machine and weights."""
    try:
        stored = json.loads(Path(path).read_bytes())
        version, found = int(stored["format"]), list(stored["entries"])
    except (KeyError, TypeError, ValueError) as error:
        raise LabError(f"{path} is not a labkit result file.") from error
    if version > FORMAT:
        raise newer_format(path, version, FORMAT)
    return found


def rows(name: str) -> list[dict[str, Any]]:
    """The rows of the shipped table `data/results/NAME.json`."""
    return [entry["row"] for entry in entries(resource("data", "results", f"{name}.json"))]


def markdown(table_rows: Sequence[Mapping[str, Any]]) -> str:
    columns = list(dict.fromkeys(column for row in table_rows for column in row))
    lines = [columns, ["---"] * len(columns), *([row.get(column, "") for column in columns] for row in table_rows)]
    return "\n".join("| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |" for line in lines)


def table(name: str) -> str:
    """A shipped table as Markdown."""
    return markdown(rows(name))
