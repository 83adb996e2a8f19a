"""Getting the lab onto a machine: lab.py, the two dependency lists, and the wheel."""

import importlib.util
import json
import os
import platform
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
import yaml

from labkit.course.catalog import lessons

ROOT = Path(__file__).parents[1]
PYPI_NAMES = {"pytorch": "torch", "matplotlib-base": "matplotlib"}


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A copy of lab.py whose programs are recorded in `lab.calls`, not run; those named in `lab.failing` fail."""
    for name in ("lab.py", "environment.yml", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    spec = importlib.util.spec_from_file_location("lab", tmp_path / "lab.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.calls, module.failing = [], set()

    def call(command, *_, **__):
        module.ENV.mkdir(exist_ok=True)
        module.calls.append(" ".join(command))
        return int(bool(module.failing & set(command)))

    monkeypatch.setattr(subprocess, "call", call)
    module.hand_over, module.tool, module.find_conda = call, str, lambda: "mamba"
    return module


def set_ups(lab):
    return sum("env create" in call for call in lab.calls)


def test_set_up_happens_once_and_again_when_the_recipe_changes(lab):
    lab.main(["test", "-k", "x"])
    assert "--no-deps" in lab.calls[1] and lab.calls[2:] == ["labkit doctor", "python -m pytest -k x"]
    lab.main(["run", "01"])
    assert set_ups(lab) == 1 and lab.calls[-1] == "labkit run 01"
    (lab.ROOT / "environment.yml").write_text("changed")
    lab.main([])
    assert set_ups(lab) == 2 and lab.calls[-2].startswith("labkit init") and "--ip=127.0.0.1" in lab.calls[-1]


def test_a_terms_frozen_versions_are_used_when_there(lab):
    frozen = f"environment-{sys.platform}-{platform.machine().lower()}.yml"
    lab.main(["test"])
    (lab.ROOT / frozen).write_text("pinned")
    lab.main(["test"])
    assert [call.split()[-1] for call in lab.calls if "env create" in call] == ["environment.yml", frozen]


def test_a_broken_set_up_is_cleared_and_repeated_but_being_offline_breaks_nothing(lab):
    lab.failing = {"pip"}
    with pytest.raises(SystemExit, match="failed"):
        lab.main(["test"])
    (lab.ENV / "half-written").touch()
    lab.failing = {"doctor"}
    assert lab.main(["test"]) == 0
    assert set_ups(lab) == 2 and lab.is_ready() and not (lab.ENV / "half-written").exists()


def test_a_set_up_interrupted_while_it_compiles_only_compiles_again(lab, monkeypatch):
    def interrupt_the_doctor(command, call=subprocess.call, **options):
        if "doctor" in command:
            raise KeyboardInterrupt
        return call(command, **options)

    with monkeypatch.context() as first_time, pytest.raises(KeyboardInterrupt):
        first_time.setattr(subprocess, "call", interrupt_the_doctor)
        lab.main(["test"])
    lab.main(["test"])
    assert set_ups(lab) == 1 and lab.calls[-2:] == ["labkit doctor", "python -m pytest"]


def test_without_conda_linux_uses_venv_and_other_systems_get_advice(lab, monkeypatch):
    lab.find_conda = lambda: None
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(SystemExit, match="Miniforge"):
        lab.main(["test"])
    monkeypatch.setattr(sys, "platform", "linux")
    lab.main(["test"])
    assert "-m venv" in lab.calls[0] and ".[test]" in lab.calls[1]


def test_conda_and_pip_install_the_same_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    conda = []
    for item in yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]:
        conda += item["pip"] if isinstance(item, dict) else [item]
    floors = [item.partition(">=") for item in conda if item != "pip" and not item.startswith(("python=", "libllvm"))]
    as_on_pypi = {PYPI_NAMES.get(name, name) + sign + version for name, sign, version in floors}
    assert as_on_pypi == {*project["dependencies"], *project["optional-dependencies"]["test"]}


def test_the_wheel_carries_the_data_and_hands_out_the_lessons(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    shipped = [path for pattern in ("*.safetensors", "*.json") for path in (ROOT / "data").rglob(pattern)]
    assert shipped and all((site / "labkit/_resources" / path.relative_to(ROOT)).exists() for path in shipped)
    assert all((site / path.relative_to(ROOT)).exists() for path in (ROOT / "labkit/widgets").glob("*.*"))

    script = (
        "import labkit.cli as c, sys; assert c.__file__.startswith(sys.argv[1]); sys.exit(c.main(['init', 'work']))"
    )
    variables = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", script, site], cwd=tmp_path, env=variables, check=True)
    handed_out = sorted((tmp_path / "work").iterdir())
    assert [path.stem for path in handed_out] == lessons()
    assert all(json.loads(path.read_bytes())["cells"] for path in handed_out)
