"""How long a user waits for the first answer, each time in a new process and with the kernels already compiled."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

from nbclient import NotebookClient
from tqdm.auto import tqdm

from labkit.core.errors import LabError
from labkit.course.catalog import lessons
from labkit.course.notebook import make_notebook

A_ROOM = """
from labkit import Camera
from labkit.core.parallel import seeded
from labkit.world.looks import dress
from labkit.world.render import render
from labkit.world.rooms import make_room
render(dress(make_room("train", 7), seeded(0)), Camera().at(1, 1, 0.7))
"""
A_RESET = "import gymnasium, labkit; gymnasium.make('labkit/{}').reset(seed=0)"


def script_s(code: str) -> float:
    """Python's own start and exit are included."""
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def first_picture_s(lesson: str) -> float:
    """From "Run All" in a new kernel until a cell of the lesson shows a picture."""
    notebook = make_notebook(lessons([lesson])[0], solved=True)
    with TemporaryDirectory() as folder:
        client = NotebookClient(notebook, resources={"metadata": {"path": folder}}, shutdown_kernel="immediate")
        with client.setup_kernel():
            started = time.perf_counter()
            for number, cell in enumerate(notebook.cells):
                outputs = client.execute_cell(cell, number).get("outputs", [])
                if any(kind.startswith("image/") for output in outputs for kind in output.get("data", {})):
                    return time.perf_counter() - started
    raise LabError(f"Lesson {lesson} shows no picture.")


WAITS: dict[str, Callable[[], float]] = {
    "`import labkit`": partial(script_s, "import labkit"),
    "a script that draws one room": partial(script_s, A_ROOM),
    "the first picture of lesson 00": partial(first_picture_s, "00"),
    "the first reset of `GoalReach-v0`": partial(script_s, A_RESET.format("GoalReach-v0")),
    "the first reset of `CubeToBasket-v0`": partial(script_s, A_RESET.format("CubeToBasket-v0")),
}


def wait_rows(waits: dict[str, Callable[[], float]] = WAITS, repeats: int = 3) -> list[dict[str, Any]]:
    """The median leaves out a first run that has to compile."""
    return [
        {"waiting for": name, "time (s)": round(statistics.median(wait() for _ in range(repeats)), 2)}
        for name, wait in tqdm(waits.items(), "timing starts", leave=False)
    ]
