"""Install the committed lab in each way that docs/install.md offers, in a path with spaces, and use each install.

python .ci/installs.py [wheel] [git] [venv] [conda]      all four by default; all but `conda` are for Linux only

It needs psutil, and 8 GB of free space in the temporary folder.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

ROOT = Path(__file__).resolve().parents[1]
NUMPY = "Lib/site-packages/numpy" if os.name == "nt" else "lib/python*/site-packages/numpy"
CONDAS = ("micromamba", "mamba", "conda")
KEPT_OUT = ("PYTHONPATH", "NUMBA_CACHE_DIR", "MAMBA_EXE", "CONDA_EXE")
PHOTO = "from skimage import data, io; io.imsave('my photo.jpg', data.coffee())"


def main(routes: list[str]) -> None:
    if unknown := set(routes) - {"wheel", "git", "venv", "conda"}:
        sys.exit(f"There is no route {min(unknown)}.\n\n{__doc__}")
    if by_pip := [route for route in routes if route in ("wheel", "git")]:
        with fresh_clone() as clone:
            with_pip(clone, by_pip)
    for route in [route for route in routes if route not in by_pip]:
        with fresh_clone() as clone:
            with_lab_py(clone, conda=route == "conda")
    print("These installs work:", ", ".join(routes))


@contextmanager
def fresh_clone() -> Iterator[Path]:
    with TemporaryDirectory(prefix="lab installs ") as scratch:
        run(["git", "clone", "--quiet", ROOT, "Sim2Real Lab"], Path(scratch))
        yield Path(scratch, "Sim2Real Lab")


def with_pip(clone: Path, routes: list[str]) -> None:
    """Both share one environment, since the dependencies are nearly all of the cost."""
    python = clone.parent / "my env" / "bin" / "python"
    run([sys.executable, "-m", "venv", python.parents[1]], clone.parent)
    for route in routes:
        source: str | Path = f"git+{clone.as_uri()}"
        if route == "wheel":
            run([python, "-m", "pip", "wheel", "--quiet", "--no-deps", clone], clone.parent)
            (source,) = clone.parent.glob("*.whl")
        run([python, "-m", "pip", "install", "--quiet", "--no-compile", source], clone.parent)
        away = clone.rename(clone.with_name("out of reach"))
        use([python.with_name("labkit")], python, clone.parent / f"after {route}")
        away.rename(clone)
        run([python, "-m", "pip", "uninstall", "--quiet", "--yes", "labkit"], clone.parent)


def with_lab_py(clone: Path, conda: bool) -> None:
    """The first set-up is killed as soon as it has installed NumPy."""
    lab: list[str | Path] = [sys.executable, clone / "lab.py"]
    first = psutil.Popen([*lab, "doctor"], env=variables(conda))
    while not any((clone / ".labenv").glob(NUMPY)):
        if first.poll() is not None:
            sys.exit("The first set-up ended before it could be interrupted.")
        time.sleep(1)
    family = [first, *first.children(recursive=True)]
    for process in family:
        process.kill()
    psutil.wait_procs(family, timeout=10)
    print("Killed the set-up.", flush=True)
    python = clone / ".labenv" / ("python" if os.name == "nt" else "bin/python")
    use(lab, python, clone.parent / "my work", conda)


def use(labkit: list[str | Path], python: Path, folder: Path, conda: bool = False) -> None:
    folder.mkdir()
    run([*labkit, "init", "my course"], folder, conda)
    run([*labkit, "run", "00", "--budget", "smoke", "--out", "my runs"], folder, conda)
    run([python, "-c", PHOTO], folder)
    run([*labkit, "maps", "my photo.jpg", "--box", "170", "20", "410", "300", "--out", "my maps.png"], folder, conda)
    for made in ("my course/00_tour.ipynb", "my runs/00_tour.ipynb", "my maps.png"):
        if not (folder / made).is_file():
            sys.exit(f"{folder / made} was not made.")


def variables(conda: bool) -> dict[str, str]:
    """This process's variables, with conda on the PATH or with no way to find it."""
    if conda:
        return dict(os.environ)
    folders = [each for each in os.get_exec_path() if not any(shutil.which(name, path=each) for name in CONDAS)]
    kept = {name: value for name, value in os.environ.items() if name not in KEPT_OUT}
    return kept | {"PATH": os.pathsep.join(folders)}


def run(command: list[str | Path], folder: Path, conda: bool = False) -> None:
    print("$", subprocess.list2cmdline(command), flush=True)
    subprocess.run(command, cwd=folder, env=variables(conda), check=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["wheel", "git", "venv", "conda"])
