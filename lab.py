"""Set up Sim2Real Lab if need be, then use it.

python lab.py          copy new lessons to work/ and open the first in JupyterLab
python lab.py test     run the tests; further words go to pytest
python lab.py WORDS    run `labkit WORDS`, as in `python lab.py run --budget smoke`; `labkit --help` lists them
"""

from __future__ import annotations  # any Python that a laptop comes with must be able to start this file

import hashlib
import os
import platform
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENV = ROOT / ".labenv"
STAMP = ENV / "lab-ready.txt"  # written last, so an interrupted set-up has none
COMPILED = ENV / "lab-compiled.txt"  # written once `labkit doctor` has run to its end
WORK = ROOT / "work"
VENV_PYTHON = (3, 11)
GET_CONDA = "Install Miniforge (https://conda-forge.org/download/), open a new terminal, and run this again."


def main(words: list[str]) -> int:
    if words in (["-h"], ["--help"]) and not is_ready():
        print(__doc__)
        return 0
    if not is_ready():
        set_up()
    if not COMPILED.exists() and words[:1] != ["doctor"]:
        warm_up()
    if words[:1] == ["test"]:
        return hand_over([tool("python"), "-m", "pytest", *words[1:]], ROOT)
    if words:
        return hand_over([tool("labkit"), *words], Path.cwd())
    run([tool("labkit"), "init", str(WORK)], environment())
    first = [path.name for path in WORK.glob("00_*.ipynb") if ".revised-" not in path.name][:1]
    return hand_over([tool("python"), "-m", "jupyterlab", "--ip=127.0.0.1", "--allow-root", *first], WORK)


def conda_file() -> str:
    """An instructor may freeze a term's versions in a file for each kind of computer: see docs/instructors.md."""
    frozen = f"environment-{sys.platform}-{platform.machine().lower()}.yml"
    return frozen if (ROOT / frozen).exists() else "environment.yml"


def recipe() -> str:
    """What the environment was made from. It holds absolute paths, so moving the folder counts as a change."""
    files = [(ROOT / name).read_text(encoding="utf-8") for name in (conda_file(), "pyproject.toml")]
    return hashlib.sha256(ascii([str(ROOT), *files]).encode()).hexdigest()


def is_ready() -> bool:
    return STAMP.exists() and STAMP.read_text() == recipe()


def set_up() -> None:
    conda = find_conda()
    if not conda and sys.platform != "linux":
        sys.exit(f"The simulator, PyBullet, comes ready-built for this system only through conda. {GET_CONDA}")
    if not conda and sys.version_info < VENV_PYTHON:
        sys.exit(f"Without conda the lab needs Python {VENV_PYTHON[0]}.{VENV_PYTHON[1]} or newer. {GET_CONDA}")
    print(f"Setting up {ENV} with {Path(conda).stem if conda else 'pip'}. This takes a few minutes, once.", flush=True)
    if ENV.exists():
        STAMP.unlink(missing_ok=True)
        shutil.rmtree(ENV)
    if conda:
        create = [conda, "env", "create", "--prefix", str(ENV), "--file", conda_file()]
        run(create, {**isolated(), "CONDA_ALWAYS_YES": "true", "MAMBA_ALWAYS_YES": "true"})
        wanted = ["--no-deps", "--editable", "."]  # pip's torch beside conda's brings a second OpenMP, which crashes
    else:
        run([sys.executable, "-m", "venv", str(ENV)], isolated(), f"Is python3-venv installed? Or: {GET_CONDA}")
        wanted = ["--no-compile", "--editable", ".[test]"]
    run([tool("python"), "-m", "pip", "install", *wanted], environment())
    STAMP.write_text(recipe())


def warm_up() -> None:
    print("Compiling the simulator and fetching the image backbone, so that no lesson waits for them.", flush=True)
    if subprocess.call([tool("labkit"), "doctor"], env=environment()):
        print("The lab is installed, but see above. `python lab.py doctor` checks again.", flush=True)
    COMPILED.touch()


def find_conda() -> str | None:
    """In a terminal these are often shell functions, which leave the program's path in a variable."""
    names = ("micromamba", "mamba", os.environ.get("MAMBA_EXE"), os.environ.get("CONDA_EXE"), "conda")
    return next(filter(None, (shutil.which(name) for name in names if name)), None)


def isolated() -> dict[str, str]:
    """This process's variables, without those that would let other Python packages in (ROS sets PYTHONPATH)."""
    kept = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    return {**kept, "PYTHONNOUSERSITE": "1", "PYTHONUTF8": "1", "JUPYTER_PREFER_ENV_PATH": "1"}


def program_folders() -> str:
    folders = (".", "Library/bin", "Scripts") if os.name == "nt" else ("bin",)
    return os.pathsep.join(str(ENV / folder) for folder in folders)


def environment() -> dict[str, str]:
    return {**isolated(), "PATH": program_folders() + os.pathsep + os.environ.get("PATH", "")}


def tool(name: str) -> str:
    return shutil.which(name, path=program_folders()) or sys.exit(f"{ENV} has no {name}: delete it and run this again.")


def run(command: list[str], variables: dict[str, str], advice: str = "Fix what it reports and run this again.") -> None:
    if subprocess.call(command, cwd=ROOT, env=variables):
        sys.exit(f"\n`{' '.join(command)}` failed. {advice}")


def hand_over(command: list[str], folder: Path) -> int:
    """Run the last program, and leave Ctrl-C to it: JupyterLab asks before it stops."""
    os.chdir(folder)
    if os.name != "nt":
        os.execve(command[0], command, environment())
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call(command, env=environment())


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. Run this again to go on.")
