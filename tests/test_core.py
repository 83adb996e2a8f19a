import ast
import subprocess
import sys

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from labkit import LabError
from labkit.core import parallel, results, weights
from labkit.core.budget import by_budget
from labkit.core.files import atomic_path
from labkit.core.paths import PACKAGE
from labkit.core.stats import wilson
from labkit.core.training import fit, rounds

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


def test_weights_come_back_with_their_settings(tmp_path):
    weights.save_weights(tmp_path / "w", {"a": torch.arange(6).view(2, 3).T}, "nav", {"width": 3})
    tensors, settings = weights.load_weights(tmp_path / "w", "nav")
    assert tensors["a"].tolist() == [[0, 3], [1, 4], [2, 5]] and settings == {"width": 3}


def test_wrong_weights_files_are_named(tmp_path, monkeypatch):
    tensors = {"a": torch.ones(100)}
    weights.save_weights(tmp_path / "arm", tensors, "arm", {})
    (tmp_path / "cut").write_bytes((tmp_path / "arm").read_bytes()[:-9])
    save_file(tensors, tmp_path / "foreign")
    torch.save(tensors, tmp_path / "pickle")
    with monkeypatch.context() as later_release:
        later_release.setattr(weights, "FORMAT", 99)
        weights.save_weights(tmp_path / "newer", tensors, "nav", {})
    reasons = {"arm": "not 'nav'", "cut": "damaged", "foreign": "not saved by", "pickle": "not a safetensors"}
    for name, reason in (reasons | {"newer": "upgrade", "absent": "no weights file"}).items():
        with pytest.raises(LabError, match=reason):
            weights.load_weights(tmp_path / name, "nav")


def train(checkpoints=None, stop_at=None, target=1.0):
    torch.manual_seed(0)
    model, steps = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.1), nn.Linear(8, 1)), []

    def loss_at(step):
        if step == stop_at:
            raise KeyboardInterrupt
        steps.append(step)
        x = torch.randn(16, 3, generator=torch.Generator().manual_seed(step))
        return (model(x)[:, 0] - target * x[:, 0]).square().mean()

    return fit(model, loss_at, 40, lr=0.03, checkpoints=checkpoints, report=False), steps


def test_interrupted_training_resumes_to_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr("labkit.core.training.SAVE_EVERY_S", -1)
    unbroken, _ = train()
    assert unbroken[-1] < unbroken[0] / 3
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, stop_at=25)
    resumed, steps = train(tmp_path)
    assert resumed == pytest.approx(unbroken) and steps == [0, *range(25, 40)]
    assert train(tmp_path)[1] == [0], "a finished run is not repeated"
    assert len(train(tmp_path, target=2.0)[1]) == 41, "other data must not get this run's weights"


def test_rounds_go_on_after_the_last_whole_one(tmp_path):
    def run(stop_at=None, settings="a"):
        model, log, reported, done = nn.Linear(1, 1, bias=False).requires_grad_(False), [], [], []
        model.weight.zero_()
        for number in rounds(model, 4, tmp_path, settings, log, lambda *point: reported.append(point)):
            model.weight += 1
            log.append(number / 10)
            done.append(number)
            if number == stop_at:
                break
        return model.weight.item(), done, [point[2] for point in reported]

    run(stop_at=2)
    assert run() == (4, [2, 3], [0, 0.1, 0.2, 0.3])
    assert run(settings="b")[1] == [0, 1, 2, 3]


def test_a_loss_that_is_not_a_number_stops_training():
    model = nn.Linear(1, 1)
    with pytest.raises(LabError, match="nan at step 0"):
        fit(model, lambda step: model.weight.sum() * torch.nan, 3)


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
