"""The training loop: it resumes after an interruption, a real kill or a damaged checkpoint, on any device."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from labkit import LabError
from labkit.core.device import best_device
from labkit.core.soap import Soap
from labkit.core.training import fit, rounds

KILLED = """
import sys, psutil, pathlib, test_core_training as tests, labkit.core.training as training
training.SAVE_EVERY_S, write, writes = -1, pathlib.Path.write_bytes, []

def write_then_die(path, data):  # in the middle of the seventh checkpoint
    writes.append(path)
    write(path, data if len(writes) < 7 else data[:100])
    if len(writes) == 7:
        psutil.Process().kill()

pathlib.Path.write_bytes = write_then_die
tests.train(sys.argv[1])
"""


@pytest.fixture(autouse=True)
def save_at_every_step(monkeypatch):
    monkeypatch.setattr("labkit.core.training.SAVE_EVERY_S", -1)


def train(checkpoints=None, stop_at=None, target=1.0, device="cpu", later=1.0, method=torch.optim.AdamW):
    torch.manual_seed(0)
    model, steps = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.1), nn.Linear(8, 1)), []
    model.to(device)

    def loss_at(step):
        if step == stop_at:
            raise KeyboardInterrupt
        if steps[-1:] != [step]:  # saving asks for a step again
            steps.append(step)
        x = torch.randn(16, 3, generator=torch.Generator().manual_seed(step)).to(device)
        return (model(x)[:, 0] - target * (later if step > 5 else 1) * x[:, 0]).square().mean()

    return fit(model, loss_at, 40, lr=0.03, checkpoints=checkpoints, report=False, method=method), steps


@pytest.mark.parametrize("method", [torch.optim.AdamW, Soap])
def test_interrupted_training_resumes_to_the_same_result(tmp_path, method):
    unbroken, _ = train(method=method)
    assert unbroken[-1] < unbroken[0] / 3
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, stop_at=25, method=method)
    resumed, steps = train(tmp_path, method=method)
    assert resumed == pytest.approx(unbroken) and steps == [0, *range(24, 40)]
    assert train(tmp_path, method=method)[1] == [0, 39], "a finished run is not repeated"


@pytest.mark.parametrize("change", [{"target": 2.0}, {"later": 2.0}, {"method": Soap}])
def test_another_run_neither_gets_nor_replaces_a_checkpoint(tmp_path, change):
    train(tmp_path)
    assert train(tmp_path, **change)[0] == pytest.approx(train(**change)[0])
    assert train(tmp_path)[1] == train(tmp_path, **change)[1] == [0, 39]


def test_soap_beats_adam_on_inputs_that_move_together():
    def last_loss(method):
        torch.manual_seed(0)
        model, wanted = nn.Linear(8, 4), torch.randn(8, 4)
        mixing = torch.logspace(0, -2, 8)[:, None] * torch.linalg.qr(torch.randn(8, 8)).Q

        def loss_at(step):
            inputs = torch.randn(64, 8) @ mixing
            return (model(inputs) - inputs @ wanted).square().mean()

        return sum(fit(model, loss_at, 300, 0.1, 0, report=False, method=method)[-20:])

    assert last_loss(Soap) < last_loss(torch.optim.AdamW) / 2


def test_training_on_a_gpu_resumes_to_the_same_result(tmp_path):
    if (device := best_device()).type == "cpu":
        pytest.skip("needs CUDA or MPS")
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, stop_at=25, device=device)
    resumed, steps = train(tmp_path, device=device)
    assert resumed == pytest.approx(train(device=device)[0], rel=1e-3) and steps == [0, *range(24, 40)]


def test_a_run_killed_while_it_saves_resumes_and_leaves_one_file(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path], cwd=Path(__file__).parent).returncode
    assert len(list(tmp_path.iterdir())) == 2, "the sixth checkpoint, and half of the seventh"
    resumed, steps = train(tmp_path)
    assert resumed == pytest.approx(train()[0]) and steps == [0, *range(5, 40)]
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("damage", [lambda data: data[:-50], lambda data: data[:-500] + b"x" * 500, lambda data: b""])
def test_a_damaged_checkpoint_is_set_aside_and_training_starts_again(tmp_path, capsys, damage):
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, stop_at=3)
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert train(tmp_path)[0] == pytest.approx(train()[0])
    assert "damaged" in capsys.readouterr().err and path.with_suffix(".damaged").exists()


def test_a_newer_releases_checkpoint_is_left_alone(tmp_path, monkeypatch):
    with monkeypatch.context() as later_release, pytest.raises(KeyboardInterrupt):
        later_release.setattr("labkit.core.weights.FORMAT", 99)
        train(tmp_path, stop_at=3)
    with pytest.raises(LabError, match="upgrade"):
        train(tmp_path)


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
