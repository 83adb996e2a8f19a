"""Which lessons there are."""

import re
from collections.abc import Iterable
from pathlib import Path

from labkit.core.errors import LabError
from labkit.core.paths import resource


def source_of(lesson: str) -> Path:
    return resource("solutions") / "source" / f"{lesson}.py"


def exercise_names(lesson: str) -> list[str]:
    """Read from the source, which is much quicker than importing the exercises."""
    return list(dict.fromkeys(re.findall(r"(?m)^(\w+) = check\(", source_of(lesson).read_text(encoding="utf-8"))))


def lessons(wanted: Iterable[str] = ()) -> list[str]:
    """Full names, such as "02_collision_net", for "2", "02", "collision_net" or a file name. By default, all."""
    names = sorted(path.stem for path in (resource("solutions") / "source").glob("[0-9][0-9]_*.py"))
    chosen = []
    for word in wanted:
        stem = Path(word).stem
        matches = [name for name in names if stem in (name, name[3:]) or stem.zfill(2) == name[:2]]
        if not matches:
            raise LabError(f"There is no lesson {word!r}. The lessons are {', '.join(names)}.")
        chosen += matches
    return list(dict.fromkeys(chosen)) or names
