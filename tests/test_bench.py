import json
import os
import subprocess
import sys
import time
from importlib.util import find_spec

import gymnasium
import pytest

from labkit import LabError
from labkit.bench import envs, growth, rates, render, waits
from labkit.cli import main


def sleeper(case):
    def job():
        time.sleep(0.01)
        return 0

    return job


def missing(case):
    with rates.starting("Nothing", "a package"):
        import no_such_peer  # noqa: F401


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(rates, "cpu_count", lambda: 2)


def test_a_rate_is_given_for_each_case(two_cores):
    found = rates.rates(sleeper, ["a", "b"], 0.05)
    assert len(found) == 2 and all(0 < rate <= 200 for rate in found)


def test_a_missing_peer_is_left_out_with_the_reason(two_cores, capsys):
    assert rates.rates(missing, ["a", "b"], 0.01) == [None, None]
    assert "Nothing is left out: it needs a package (ModuleNotFoundError" in capsys.readouterr().err


def test_the_render_command_gives_fps_by_renderer(monkeypatch, capsys, tmp_path):
    speeds = {"fast": 900.0, "unsmoothed": 1200.0, "pybullet": 30.0, "mujoco": None}
    monkeypatch.setattr(render, "rates", lambda job, cases, _: [speeds[job.args[0].__name__]] * len(cases))
    assert main(["bench", "render", "--json", "--record", str(tmp_path / "render.json")]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["fps"] == {"fast": 900, "pybullet": 30, "mujoco": None}
    assert [(row["fast / pybullet"], row["fast / mujoco"]) for row in printed["all"]] == [(30, None)] * 4
    assert len(json.loads((tmp_path / "render.json").read_text())["entries"]) == 4


def test_our_timed_frames_draw_their_shadows_each_time():
    scene, view = render.room_shots(1)[0]
    assert render.fast(scene, view, (32, 32))().rgb.shape == (32, 32, 3)
    assert scene.light.shadows and "shadow_map" not in vars(scene)
    assert render.pybullet(scene, view, (32, 24))()[:2] == (32, 24)


@pytest.mark.skipif(not find_spec("mujoco"), reason="needs the bench extra")
def test_mujoco_draws_the_same_scene_with_shadows():
    code = """
from dataclasses import replace
import numpy as np
from labkit.bench.render import fast, mujoco, shots
scene, view = shots("arm")[1]
ours, theirs = fast(scene, view, (96, 64))().rgb, mujoco(scene, view, (96, 64))()
plain = mujoco(replace(scene, light=replace(scene.light, shadows=False)), view, (96, 64))()
print(np.corrcoef(ours.ravel(), theirs.ravel())[0, 1], (plain.astype(int) - theirs > 20).mean())
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | rates.SETTINGS)
    if "Unavailable" in done.stderr:
        pytest.skip("needs OSMesa")
    likeness, shaded = map(float, done.stdout.split())
    assert likeness > 0.9 and shaded > 0.01


@pytest.mark.parametrize("resets_count", [True, False])
def test_resets_are_timed_or_left_out(resets_count):
    env = gymnasium.make("labkit/GoalReach-v0", split="dev", size=(80, 60), max_episode_steps=1)
    step = envs.random_steps(env, envs.Case(80, 60, resets_count))
    assert (step() == 0) == resets_count


def test_a_wait_is_the_median_of_its_runs():
    assert waits.wait_rows({"it": iter([9.0, 1.0, 2.0]).__next__}) == [{"waiting for": "it", "time (s)": 2.0}]
    with pytest.raises(subprocess.CalledProcessError):
        waits.script_s("raise SystemExit(1)")


def test_growth_runs_a_command_at_two_sizes():
    (row,) = growth.growth_rows([("eval nav --policy random --split dev --episodes", 2)])
    assert row["N"] == "2 and 20" and row["time ratio"] > 0 and row["memory ratio"] > 0


def test_a_command_that_fails_is_not_timed():
    with pytest.raises(LabError, match="failed"):
        growth._run("eval nav --policy no-such-file --episodes", 1, 0)
