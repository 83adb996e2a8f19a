"""`--scheduler`: a real Dask scheduler and two worker processes on 127.0.0.1, one of them killed in every run."""

import json
import os
import socket
import sys
from contextlib import contextmanager, suppress

import cloudpickle
import numpy as np
import psutil
import pytest
import torch
import toy
from distributed import Client, WorkerPlugin
from safetensors.torch import load_file

from labkit import LabError
from labkit.arm.study import Study
from labkit.cli import main
from labkit.core import cluster
from labkit.core.cluster import on_cluster
from labkit.core.parallel import fan_out

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
COMMANDS = [
    "demonstrate --episodes 3 --out made.npz",
    "eval arm --trials 2 --plot grid.png",
    "eval nav --policy flow --split dev --episodes 2 --picture drives.png",
    "train nav --policy reactive --budget smoke --out .",
]
NOTEBOOK = """
from dataclasses import dataclass
from labkit.core.parallel import seeded

@dataclass
class Draw:
    item: object
    value: float

def scaled(value):
    return GAIN * value

def draw(item):
    return Draw(item, scaled(seeded(str(item)).random()))

GAIN = 3
"""


@pytest.fixture(scope="module", autouse=True)
def send_this_modules_code():
    """The workers cannot import the tests."""
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    yield
    cloudpickle.unregister_pickle_by_value(sys.modules[__name__])


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    dask, file = [sys.executable, "-m", "dask"], folder / "scheduler.json"
    common = [*LOOPBACK, "--scheduler-file", str(file)]
    scheduler = psutil.Popen([*dask, "scheduler", "--port", "0", *common], cwd=folder)
    options = ["--nworkers", "2", "--nthreads", "1", "--local-directory", str(folder)]
    workers = psutil.Popen([*dask, "worker", *options, *common], cwd=folder, env=os.environ | {"LABKIT_DEVICE": "cpu"})
    try:
        with Client(scheduler_file=str(file), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=300)
        yield json.loads(file.read_bytes())["address"]
    finally:
        for process in [workers, *workers.children(recursive=True), scheduler, *scheduler.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


class KillOne(WorkerPlugin):
    """The first worker to finish an item is killed before it can hand the result on."""

    def __init__(self, grave):
        self.grave = grave

    def transition(self, key, start, finish, **_):
        if "run_item" in str(key) and (start, finish) == ("executing", "memory"):
            with suppress(FileExistsError):
                self.grave.mkdir()
                psutil.Process().kill()


@contextmanager
def one_worker_killed(address, tmp_path):
    with Client(address, set_as_default=False) as client:
        client.register_plugin(KillOne(tmp_path / "grave"), name="kill")
        yield
    assert (tmp_path / "grave").exists(), "no item reached the cluster"


@pytest.fixture(autouse=True)
def one_thread_on_the_cpu(monkeypatch):
    """As on the workers: torch adds numbers up in another order on more threads."""
    monkeypatch.setenv("LABKIT_DEVICE", "cpu")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def test_a_notebooks_functions_and_classes_give_the_local_result(address, tmp_path):
    exec(NOTEBOOK, notebook := {"__name__": "__main__"})
    items = [*range(20), 3, "text", (len, "no Dask task"), [1, 2], None]
    with one_worker_killed(address, tmp_path), on_cluster(address):
        assert fan_out(notebook["draw"], items, processes=True) == list(map(notebook["draw"], items))
        assert os.getpid() not in fan_out(lambda _: os.getpid(), range(4), processes=True)
        assert fan_out(lambda n: sum(fan_out(abs, range(n), processes=True)), [3, 4], processes=True) == [3, 6]
        assert fan_out(abs, [], processes=True) == []
    assert fan_out(lambda _: os.getpid(), [0], processes=True) == [os.getpid()]


def test_what_goes_wrong_on_a_worker_is_told_to_the_user(address, monkeypatch):
    with on_cluster(address):
        with pytest.raises(ZeroDivisionError):
            fan_out(lambda n: 1 / n, [1, 0, 2], processes=True)
        with pytest.raises(LabError, match="cannot import toy"):
            fan_out(toy.edit, [1], processes=True)
        monkeypatch.setattr(cluster, "fingerprint", lambda: "an edited copy")
        with pytest.raises(LabError, match="labkit differs"):
            fan_out(abs, [1], processes=True)


def test_a_scheduler_that_is_not_there_is_named(monkeypatch, capsys):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        nobody = f"127.0.0.1:{unused.getsockname()[1]}"
        wrong = {nobody: "No Dask scheduler", f"tls://{nobody}": "certificate"}
        for address, words in (wrong | dict.fromkeys(["", "127.0.0.1", f"http://{nobody}"], "looks like")).items():
            assert main(["grade", "anything", "--scheduler", address]) == 1
            assert words in capsys.readouterr().err


def test_grading_needs_no_shared_disk(address, tmp_path, monkeypatch):
    cluster.fingerprint()  # remembered, before the toy course takes the place of the real one
    course = toy.install(tmp_path / "course", monkeypatch)
    (course / "private/top.txt").write_text("1.0")
    toy.edit(course / "private/01_toy.py", "x, 1.0)", "x, TOP)")
    with (course / "private/01_toy.py").open("a") as file:
        file.write("from pathlib import Path\nTOP = float(Path(__file__).with_name('top.txt').read_text())\n")
    answers = {"ada": "return x.clip(max=1)", "bo": "return x", "cy": "import os; os._exit(1)"}
    for student, answer in answers.items():
        cell = {"cell_type": "code", "source": f"def ramp(x):\n    {answer}"}
        (tmp_path / f"{student}.ipynb").write_text(json.dumps({"cells": [cell]}))

    def grades(*options):
        words = ["grade", *tmp_path.glob("*.ipynb"), "--exercises", course / "private", "--out", tmp_path / "g.csv"]
        assert main([*map(str, words), "--seed", "1", *options]) == 0
        return [path.read_text() for path in (tmp_path / "g.csv", *sorted((tmp_path / "g-feedback").iterdir()))]

    def out_of_reach(work, items):  # once the work is packed, the workers must manage without our files
        (course / "private").rename(course / "unmounted")
        return cluster.cluster_map(work, items)

    local = grades()
    assert local[0].split()[1:] == ["ada,01_toy,1,3,ok", "bo,01_toy,0,3,ok", "cy,01_toy,0,3,crashed"]
    monkeypatch.setattr("labkit.core.parallel.cluster_map", out_of_reach)
    with one_worker_killed(address, tmp_path):
        assert grades("--scheduler", address) == local


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_gives_what_it_gives_locally(address, command, tmp_path, monkeypatch, capsys):
    def outcome(folder, *options):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        assert main([*command.split(), *options]) == 0
        return capsys.readouterr().out, {path.name: numbers_in(path) for path in (tmp_path / folder).glob("*.*")}

    with one_worker_killed(address, tmp_path):
        remote = outcome("remote", "--scheduler", address)
    np.testing.assert_equal(remote, outcome("local"))


def test_an_ablation_trains_to_the_same_weights(address, tmp_path):
    local, remote = (Study(tmp_path / name, "smoke") for name in ("local", "remote"))
    with one_worker_killed(address, tmp_path), on_cluster(address):
        remote.train_missing(["no-shadows"])
    local.train_missing(["no-shadows"])
    torch.testing.assert_close(*(load_file(study.weights("no-shadows")) for study in (remote, local)))


def numbers_in(path):
    return dict(np.load(path)) if path.suffix == ".npz" else path.read_bytes()
