"""Stored files: wrong ones are named through every door, and those of earlier releases still open."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

import labkit
from labkit import LabError
from labkit.cli import main
from labkit.core import weights
from labkit.core.paths import resource

DOORS = {  # class -> (a shipped file, the command that takes one)
    "Navigator": ("nav-flow", "eval nav --episodes 1 --policy"),
    "ArmController": ("arm-lab", "eval arm --trials 1 --model"),
    "Perception": ("collision", "eval perception --rooms 1 --weights"),
}


def test_weights_come_back_with_their_settings(tmp_path):
    weights.save_weights(tmp_path / "w", {"a": torch.arange(6).view(2, 3).T}, "nav", {"width": 3})
    tensors, settings = weights.load_weights(tmp_path / "w", "nav")
    assert tensors["a"].tolist() == [[0, 3], [1, 4], [2, 5]] and settings == {"width": 3}


def test_tied_empty_and_half_precision_tensors_are_stored(tmp_path):
    tied = torch.ones(3, dtype=torch.bfloat16)
    saved = {"a": tied, "b": tied, "none": torch.zeros(0, 2), "count": torch.tensor(3), "mask": tied > 0}
    weights.save_weights(tmp_path / "w", saved, "nav", {})
    torch.testing.assert_close(weights.load_weights(tmp_path / "w", "nav")[0], saved)


def wrong_files(shipped):
    """Write wrong versions of a shipped file into the current folder; return the words that each should get."""
    kind = {"nav-flow": "nav", "arm-lab": "arm", "collision": "perception"}[shipped]
    tensors, settings = weights.load_weights(resource("data", f"{shipped}.safetensors"), kind)
    weights.save_weights("whole", tensors, kind, settings)
    whole = Path("whole").read_bytes()
    Path("empty").touch()
    Path("cut").write_bytes(whole[: len(whole) // 2])
    Path("zeroed").write_bytes(whole[:-4096] + bytes(4096))
    Path("page").write_text("<!doctype html><title>Sign in</title>")
    torch.save(tensors, "pickle")
    save_file(tensors, "foreign")
    save_file(tensors, "newer", {"labkit": json.dumps({"format": 99})})
    weights.save_weights("other", tensors, "checkpoint", settings)
    weights.save_weights("short", dict(list(tensors.items())[1:]), kind, settings)
    weights.save_weights("unsettled", tensors, kind, {"something": "else"})
    return dict.fromkeys(["empty", "cut", "zeroed", "page"], "damaged") | {
        "pickle": "not a safetensors",
        "foreign": "not saved by labkit",
        "newer": "upgrade labkit",
        "other": "holds 'checkpoint' weights",
        "short": "not fit",
        "unsettled": "not fit",
        "absent": "weights file",
    }


@pytest.mark.parametrize("door", DOORS)
def test_a_wrong_weights_file_is_named_in_python_and_on_the_command_line(door, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shipped, command = DOORS[door]
    for name, words in wrong_files(shipped).items():
        with pytest.raises(LabError, match=words) as refusal:
            getattr(labkit, door).pretrained(weights=name)
        assert name in str(refusal.value)
        assert main([*command.split(), name]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert name in line and words in line
