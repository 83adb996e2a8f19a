"""Find the notebooks in folders and in a learning platform's zip file, and whose they are."""

import io
import json
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

from labkit.core.errors import LabError
from labkit.course.catalog import lessons

MAX_FILE_BYTES = 100_000_000
DAMAGED = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)  # RuntimeError: encrypted, or too deep
PLATFORMS = (  # how each names a student's file or folder
    re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_"),  # Moodle
    re.compile(r".+?_(?P<name>[^_]+)(?P<id>)_attempt_\d{4}-\d\d-\d\d"),  # Blackboard
    re.compile(r"(?P<id>\d+)-\d+ - (?P<name>.+?) ?- "),  # Brightspace
    re.compile(r"(?P<name>[^_]+)_(?:LATE_|late_)?(?P<id>\d{3,})_\d{3,}_"),  # Canvas
)


@dataclass(frozen=True)
class Cell:
    kind: str  # "code", "markdown" or "raw"
    text: str
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Submission:
    student: str
    file: str
    cells: tuple[Cell, ...] = ()
    seed: str = ""  # as the lesson's header last showed it
    problem: str = ""  # why there are no cells
    run_solution: bool = False  # a solution as `labkit run` or papermill executed it
    folder: Path | None = None  # where a loose file lay: its name may not be a student's


@dataclass(frozen=True)
class File:
    path: PurePosixPath  # within the folder or zip that was named
    size: int
    read: Callable[[], bytes]


def find_submissions(path: Path, private: Path | None = None) -> list[Submission]:
    """One for each notebook under `path`, and one for each student who handed in something else.

    private: the folder of the instructor's exercises, which is no student's.
    """
    if path.is_dir():
        path = path.resolve()
        paths = [file for file in sorted(path.rglob("*")) if not file.is_dir() or file.parent == path]
        files = [_on_disk(file, path) for file in paths if private == path or private not in (file, file.parent)]
        return _submissions([file for file in files if _visible(file)], path)
    if not path.exists():
        raise LabError(f"There is no file or folder {path}.")
    if path.suffix.lower() == ".ipynb":
        return _submissions([_on_disk(path, path.parent)], path.resolve().parent)
    try:
        with zipfile.ZipFile(path) as archive:
            return _submissions(_in_zip(archive), path.resolve().with_suffix(""), zipped=True)
    except zipfile.BadZipFile as error:
        raise LabError(f"{path} is not a folder, a notebook or a whole zip file.") from error


def _submissions(files: list[File], home: Path, zipped: bool = False) -> list[Submission]:
    if wrapper := _wrapper(files, zipped):
        inside = [file for file in files if wrapper in map(str, file.path.parents)]
        return _submissions([replace(file, path=file.path.relative_to(wrapper)) for file in inside], home / wrapper)
    names = lessons()
    owners = [_owner(file, home.name, names) for file in files]
    namesakes = Counter(name for name, _ in set(owners))
    found: list[Submission] = []
    on_platform, in_folders = set(), set()
    for file, (name, number) in zip(files, owners, strict=True):
        student = _clean(f"{name} {number}".strip() if namesakes[name] > 1 else name)
        loose = False
        if _on_platform(file.path.parts[0]):
            on_platform.add(student)
        elif len(file.path.parts) > 1 or file.size < 0:
            in_folders.add(student)
        else:
            loose = True
        found += [replace(each, folder=home if loose else None) for each in _read(file, student)]
    if not on_platform and _one_students(found, _clean(home.name)):
        drafts = [each for each in found if not each.folder and not each.run_solution]
        return [each for each in found if each.folder] + [replace(each, student=_clean(home.name)) for each in drafts]
    found = [each for each in found if not (each.run_solution and each.file.count("/") > 1)]  # ada/out/01.ipynb
    present = {each.student for each in found}
    expected = on_platform | (
        in_folders if in_folders & present else set()
    )  # beside loose notebooks, photos/ is nobody
    return found + [Submission(student, "", problem="no notebook") for student in sorted(expected - present)]


def _one_students(found: list[Submission], home: str) -> bool:
    """Whether this is a working folder, whose subfolders hold drafts, and not a class with a stray notebook."""
    own = [each for each in found if each.folder and each.student == home]
    others = [each for each in found if each.student != home and not each.run_solution]
    if not own or len({each.seed for each in [*own, *others] if each.seed and not each.run_solution}) > 1:
        return False
    return len({each.student for each in others}) < len(own)


def _wrapper(files: list[File], zipped: bool) -> str:
    """The one folder around the whole class that zipping or unzipping often adds, or ""."""
    work = [file.path.parts for file in files if file.path.suffix.lower() in (".ipynb", ".zip")]
    if len({parts[0] for parts in work}) != 1 or min(map(len, work)) == 1 or _on_platform(work[0][0]):
        return ""
    owners = {parts[1] for parts in work if len(parts) > 2 or _on_platform(parts[1])}
    alone = len({file.path.parts[0] for file in files}) == 1
    return work[0][0] if len(owners) > 1 or (zipped and alone) else ""


def _owner(file: File, home: str, lesson_names: list[str]) -> tuple[str, str]:
    """The student's name, and the platform's number for them if it gives one."""
    top = file.path.parts[0]
    if match := _on_platform(top):
        return match["name"], match["id"]
    if len(file.path.parts) > 1 or file.size < 0:
        return top, ""
    stem = re.sub(r"\.revised-[0-9a-f]{8}|-Copy\d+", "", file.path.stem)
    if stem in lesson_names:
        return home, ""
    rest = re.sub("|".join(lesson_names), "", stem).strip(" _-.")  # ada_02_collision_net.ipynb is Ada's
    return (rest if rest[:1].isalnum() else stem), ""


def _on_platform(name: str) -> re.Match[str] | None:
    return next((match for pattern in PLATFORMS if (match := pattern.match(name))), None)


def _read(file: File, student: str, nested: bool = False) -> Iterator[Submission]:
    suffix, blank = file.path.suffix.lower(), Submission(student, _clean(str(file.path)))
    if file.size < 0 or suffix not in (".ipynb", ".zip") or (nested and suffix == ".zip"):
        return
    if file.size > MAX_FILE_BYTES:
        yield replace(blank, problem="too large")
        return
    try:
        if suffix == ".zip":  # a student's own zip
            with zipfile.ZipFile(io.BytesIO(file.read())) as archive:
                for inner in _in_zip(archive):
                    yield from _read(replace(inner, path=file.path / inner.path), student, nested=True)
            return
        notebook = json.loads(file.read())
        cells = notebook["cells"]
        seeds = re.findall(r"Your seed: (\d+)", str([cell.get("outputs") for cell in cells[:20]]))
        tidy = [Cell(c["cell_type"], _clean("".join(c["source"])), tuple(_tags(c))) for c in cells]
        executed = "papermill" in notebook.get("metadata", {}) and any("solved=True" in cell.text for cell in tidy)
        yield replace(blank, cells=tuple(tidy), seed=seeds[0] if seeds else "", run_solution=executed)
    except (*DAMAGED, ValueError, KeyError, TypeError, AttributeError):
        yield replace(blank, problem="unreadable")


def _tags(cell: dict) -> list[str]:
    return [str(tag) for tag in cell.get("metadata", {}).get("tags", [])]


def _on_disk(file: Path, folder: Path) -> File:
    """A folder has size -1: an empty one still names a student. A broken link reads as empty."""
    size = -1 if file.is_dir() else file.stat().st_size if file.is_file() else 0
    return File(PurePosixPath(file.relative_to(folder).as_posix()), size, file.read_bytes if size else bytes)


def _in_zip(archive: zipfile.ZipFile) -> list[File]:
    """Members are read into memory and never unpacked, so their names cannot place a file anywhere."""
    members = [member for member in archive.infolist() if not member.is_dir()]
    paths = [PurePosixPath(member.filename.replace("\\", "/").lstrip("/")) for member in members]
    files = [File(path, m.file_size, partial(archive.read, m)) for path, m in zip(paths, members, strict=True)]
    return [file for file in files if file.path.parts and _visible(file)]


def _visible(file: File) -> bool:
    """Not backups, nor what labkit wrote: `runs`, and the feedback of an earlier grading."""
    folders = file.path.parts if file.size < 0 else file.path.parts[:-1]
    ours = any(name in ("__MACOSX", "__pycache__", "runs") for name in folders)
    feedback = folders and folders[-1].endswith("-feedback") and (file.size < 0 or file.path.suffix == ".txt")
    return not (ours or feedback or any(part.startswith(".") for part in file.path.parts))


def _clean(text: str) -> str:
    """Text that can be written as UTF-8, with one spelling for each accent."""
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode().replace("\r\n", "\n"))
