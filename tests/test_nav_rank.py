"""`labkit rank`."""

import csv
import shutil

import numpy as np
import pytest
import torch

from labkit.cli import main
from labkit.nav.habits import Habits
from labkit.nav.policy import DESIGNS, QPolicy, load_policy, weights_path
from labkit.nav.ranking import OURS, alike
from labkit.nav.scout import Scout


def test_a_class_is_ranked_with_copies_flagged_and_bad_files_named(tmp_path):
    folder, out = tmp_path / "class", tmp_path / "ranks.csv"
    Scout(Habits(contact=3, person=2)).save(folder / "Zoë" / "nav.safetensors")
    Scout(Habits(contact=3, person=2)).save(folder / "Zoë" / "checkpoints" / "old.safetensors")
    Scout(Habits(contact=3.01, person=2)).save(folder / "=1+1.safetensors")
    shutil.copy(weights_path("lab"), folder / "lazy.SAFETENSORS")
    shutil.copy(weights_path("lab").with_name("crops.safetensors"), folder / "wrong.safetensors")
    (folder / "cut.safetensors").write_bytes(weights_path("flow").read_bytes()[:5000])
    (folder / "._lazy.safetensors").write_bytes(b"a Mac's notes")
    assert main(["rank", str(folder), "--seed", "4711", "--episodes", "2", "--out", str(out)]) == 0

    rows = {row["policy"]: row for row in csv.DictReader(out.read_text(encoding="utf-8-sig").splitlines())}
    assert len(rows) == 6 and [row["rank"] for row in rows.values()][::5] == ["1", ""]
    assert OURS in rows["lazy.SAFETENSORS"]["note"] and not rows[OURS]["note"]
    assert rows["lazy.SAFETENSORS"]["success (95% interval)"] == rows[OURS]["success (95% interval)"]
    assert rows["'=1+1.safetensors"]["note"] == "copy: same as Zoë/nav.safetensors"
    assert "damaged" in rows["cut.safetensors"]["note"] and "perception" in rows["wrong.safetensors"]["note"]


def test_a_little_noise_does_not_hide_a_copy_but_training_apart_is_none():
    copy = load_policy("flow")
    with torch.no_grad():
        for weights in copy.parameters():
            weights *= 1 + 0.01 * torch.randn_like(weights)
    assert alike(copy, load_policy("flow")) and not alike(copy, load_policy("recurrent"))
    assert not alike(copy, Scout()) and not alike(copy, QPolicy(DESIGNS["reactive"]))
    searched = np.array(Habits()) * np.random.default_rng(0).lognormal(0, 0.1, len(Habits._fields))
    assert not alike(Scout(Habits(*searched)), Scout())


@pytest.mark.parametrize(("seed", "words"), [("0", "secret"), ("5", "it has 0")])
def test_the_public_seed_and_an_empty_folder_are_refused(tmp_path, capsys, seed, words):
    assert main(["rank", str(tmp_path), "--seed", seed]) == 1 and words in capsys.readouterr().err
