"""What labkit 0.1 stored still opens whole.

released-0.1.zip was written by that release (commit 252b4e9): narrow networks whose weights repeat, so that they
compress, and in expected.json what the release itself computed from them. Never regenerate it with later code.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from labkit import ArmController, Navigator, Perception
from labkit.arm.demonstrations import load_demonstrations
from labkit.core import results
from labkit.core.training import fit, rounds
from labkit.vision.heads import load_heads

IMAGE = np.full((256, 256, 3), 90, np.uint8)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with zipfile.ZipFile(Path(__file__).with_name("released-0.1.zip")) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture
def expected(stored):
    return json.loads((stored / "expected.json").read_bytes())


def assert_holds(network, path):
    torch.testing.assert_close(dict(network.state_dict()), load_file(path), check_dtype=False, rtol=0, atol=0)


@pytest.mark.parametrize("design", ["lab", "flow", "reactive"])
def test_a_navigation_policy_drives(stored, design):
    navigator = Navigator.pretrained(weights=stored / f"nav-{design}.safetensors")
    assert_holds(navigator.policy, stored / f"nav-{design}.safetensors")
    navigator.reset(IMAGE, goal=(90, 90, 160, 160))
    assert np.isfinite(navigator.act(IMAGE).q_values).all()


@pytest.mark.parametrize("kind", ["lab", "paper"])
def test_an_arm_network_gives_the_same_command(stored, expected, kind):
    arm = ArmController.pretrained(weights=stored / f"arm-{kind}.safetensors")
    arm.reset()
    command = arm.act(IMAGE, np.array([0, 0.1, -0.9, 0, 0.85, 0]))
    assert command.velocities == pytest.approx(expected[kind], abs=1e-3)


def test_perception_heads_give_maps(stored):
    heads = load_heads(stored / "perception")
    for path in (stored / "perception").iterdir():
        assert_holds(heads[path.stem].net, path)
    eyes = Perception.pretrained(weights=stored / "perception")
    assert np.isfinite(eyes.maps(IMAGE, eyes.goal_from_category("chair")).goal).all()


def test_demonstrations_and_results_are_read(stored, expected):
    columns = load_demonstrations(stored / "demonstrations.npz").columns
    sums = {name: columns[name].astype(float).sum() for name in expected["demonstrations"]}
    assert sums == pytest.approx(expected["demonstrations"])
    assert [entry["row"] for entry in results.entries(stored / "results.json")] == [{"policy": "lab", "episodes": 3}]


def test_interrupted_training_goes_on(stored, expected):
    def line():
        model = nn.Linear(1, 1)
        nn.init.zeros_(model.weight), nn.init.zeros_(model.bias)
        return model

    def loss_at(step):
        steps.append(step)
        return (model(torch.tensor([[step % 3.0]])) - 1).square().mean()

    model, steps, log = line(), [], []
    losses = fit(model, loss_at, 10, lr=0.1, checkpoints=stored / "checkpoints", report=False)
    assert losses == pytest.approx(expected["losses"], rel=1e-4) and sorted(set(steps)) == [0, 6, 7, 8, 9]
    assert next(rounds(line(), 3, stored / "checkpoints", "settings", log)) == 2 and log == [0.5, 1.5]
