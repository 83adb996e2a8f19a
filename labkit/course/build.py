"""Keep what is built in step with its sources: both notebooks of each lesson, and the tables in the docs."""

import base64
import io
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbformat import NotebookNode
from PIL import Image

from labkit.core import results
from labkit.core.errors import LabError
from labkit.core.files import write_text
from labkit.core.paths import resource
from labkit.core.weights import file_hash
from labkit.course.exercise import exercises_of
from labkit.course.ipynb import read_notebook, sources, tags, write_notebook
from labkit.course.notebook import make_notebook
from labkit.course.run import run_notebook

TABLE = re.compile(r"(<!-- table: (\S+) -->).*?(<!-- /table -->)", re.DOTALL)
WIDGET = "application/vnd.jupyter.widget-view+json"
PROGRESS_BAR = re.compile(r"\d+%\|.*\||\d+it \[\d")
LARGE_PICTURE_BYTES = 60_000  # plots stay below this; photos and rendered frames do not


def build_lesson(lesson: str, write: bool) -> list[Path]:
    """The lesson's notebooks that were out of date. A solution keeps its outputs while its code is unchanged."""
    stale = []
    for folder in ("notebooks", "solutions"):
        path = resource(folder, f"{lesson}.ipynb")
        new = make_notebook(lesson, solved=folder == "solutions")
        old = read_notebook(path)
        if old and sources(old) == sources(new):
            continue
        if old and folder == "solutions" and [c.source for c in _code(old)] == [c.source for c in _code(new)]:
            _copy_outputs(_code(old), new)
            new.metadata = old.metadata
        stale.append(path)
        if write:
            write_notebook(path, new)
    return stale


def execute_lesson(lesson: str) -> Path:
    """Run the solution from nothing at the class budget; store its outputs, and its time and memory."""
    path = resource("solutions", f"{lesson}.ipynb")
    with TemporaryDirectory() as scratch:
        run = run_notebook(path, Path(scratch), {"budget": "class"})
        if run.failure:
            raise LabError(run.failure)
        cells = _code(nbformat.read(Path(scratch, path.name), as_version=4))
    executed = [cell for cell in cells if "injected-parameters" not in tags(cell)]
    places = {scratch: ".", sys.prefix: "<environment>", str(resource()): "<lab>", str(Path.home()): "~"}
    for cell in executed:
        cell.outputs = tidy(cell.outputs, places)
    notebook = make_notebook(lesson, solved=True)
    _copy_outputs(executed, notebook)
    weights = sorted(resource("data").rglob("*.safetensors"))
    notebook.metadata["labkit"] = {"budget": "class", "weights": {file.name: file_hash(file) for file in weights}}
    write_notebook(path, notebook)
    exercises = exercises_of(lesson).values()
    row = {
        "lesson": lesson,
        "exercises": len(exercises),
        "exercise minutes": sum(exercise.minutes for exercise in exercises),
        "compute (s)": round(run.seconds),
        "peak memory (GB)": round(run.peak_bytes / 1e9, 1),
    }
    results.record(resource("data", "results", "lessons.json"), row, ["lesson"], "labkit build --execute", weights)
    return path


def tidy(outputs: list[NotebookNode], places: dict[str, str]) -> list[NotebookNode]:
    """Outputs as they should read on GitHub: no dead widgets, no progress bars, no paths of this machine."""
    kept: list[NotebookNode] = []
    for output in outputs:
        if output.output_type == "stream":
            lines = [line.rpartition("\r")[2] for line in output.text.replace("\r\n", "\n").split("\n")]
            output.text = "\n".join(line for line in lines if not PROGRESS_BAR.search(line))
            if output.name == "stderr" and not output.text.strip():
                continue
            if kept and kept[-1].get("name") == output.name:
                output.text = kept.pop().text + output.text
        if WIDGET not in output.get("data", {}):
            kept.append(output)
    for output in kept:
        if "image/png" in output.get("data", {}):
            _shrink_picture(output)
        holder = output if output.output_type == "stream" else output.data
        for key in [key for key in holder if key.startswith("text")]:
            for place, name in places.items():
                holder[key] = re.sub(rf"(?<![\w.]){re.escape(place)}(?!\w)", name, holder[key])
    return kept


def pages() -> list[Path]:
    return [resource("README.md"), *sorted(resource("docs").rglob("*.md"))]


def fill_tables(page: Path, write: bool) -> list[Path]:
    """The page, if a table in it was not what its result file says."""
    old = page.read_text(encoding="utf-8")
    new = TABLE.sub(lambda match: f"{match[1]}\n\n{results.table(match[2])}\n\n{match[3]}", old)
    if write and new != old:
        write_text(page, new)
    return [page] if new != old else []


def _shrink_picture(output: NotebookNode) -> None:
    png, jpeg = base64.b64decode(output.data["image/png"]), io.BytesIO()
    picture = Image.open(io.BytesIO(png)).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    on_white.convert("RGB").save(jpeg, "JPEG", quality=88, subsampling=0)
    if len(png) > max(LARGE_PICTURE_BYTES, 1.5 * jpeg.tell()):
        del output.data["image/png"]
        output.data["image/jpeg"] = base64.b64encode(jpeg.getvalue()).decode()
        output.metadata = {"image/jpeg": output.metadata.get("image/png", {})}


def _code(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _copy_outputs(executed: list[NotebookNode], notebook: NotebookNode) -> None:
    for count, (old, new) in enumerate(zip(executed, _code(notebook), strict=True), 1):
        new.outputs, new.execution_count = old.outputs, old.execution_count and count
        for output in new.outputs:
            if "execution_count" in output:
                output.execution_count = count
