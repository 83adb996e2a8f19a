import ast
import subprocess
import sys

import pytest

from labkit import LabError
from labkit.core import parallel, results
from labkit.core.budget import by_budget
from labkit.core.files import atomic_path
from labkit.core.paths import PACKAGE
from labkit.core.stats import wilson

MAY_IMPORT = {
    "core": set(),
    "world": {"core"},
    "vision": {"core", "world"},
    "nav": {"core", "world", "vision"},
    "arm": {"core", "world"},
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_one_way(package):
    for path in (PACKAGE / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "labkit":
                assert node.module.partition(".")[2].split(".")[0] in MAY_IMPORT[package] | {package}, path


def test_importing_labkit_and_its_command_loads_nothing_heavy():
    code = "import sys, labkit.cli; labkit.cli.parser(); print({'torch', 'numba', 'pybullet'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(RuntimeError), atomic_path(path) as scratch:
        scratch.write_text("half")
        raise RuntimeError
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("workers, processes", [(1, False), (3, False), (2, True)])
def test_fan_out_does_not_depend_on_the_workers(workers, processes, monkeypatch):
    monkeypatch.setattr(parallel, "cpu_count", lambda: workers)
    seeded = parallel.seeded
    drawn = parallel.fan_out(lambda n: seeded("test", n).random(), range(7), processes)
    assert drawn == [seeded("test", n).random() for n in range(7)] and len(set(drawn)) == 7


def test_wilson_matches_scipy():
    from scipy.stats import binomtest

    for successes, trials in [(0, 10), (32, 32), (261, 320)]:
        expected = binomtest(successes, trials).proportion_ci(method="wilson")
        assert wilson(successes, trials) == pytest.approx(tuple(expected), abs=1e-4)


def test_a_recorded_row_replaces_its_earlier_self(tmp_path):
    for name, score in [("a", 1), ("b|c", 2), ("a", 3)]:
        results.record(tmp_path / "r.json", {"name": name, "score": score}, ["name"], "labkit eval")
    table = results.markdown([entry["row"] for entry in results.entries(tmp_path / "r.json")])
    assert table.splitlines() == ["| name | score |", "| --- | --- |", "| a | 3 |", r"| b\|c | 2 |"]


def test_an_unknown_budget_is_refused():
    assert by_budget("class", 1, 2, 3) == 2
    with pytest.raises(LabError, match="smoke, class, full"):
        by_budget("quick", 1, 2, 3)
