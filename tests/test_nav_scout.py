"""Scans, the Scan Net, the chart and the planner of the `lab` policy."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from labkit import LabError, Navigator, Perception
from labkit.cli import main
from labkit.core.parallel import seeded
from labkit.nav.arena import Arena
from labkit.nav.chart import Chart
from labkit.nav.episodes import decide, run_episodes, share
from labkit.nav.evaluation import evaluate
from labkit.nav.habits import Habits
from labkit.nav.motion import STOP, STRAIGHT
from labkit.nav.policy import load_policy
from labkit.nav.scanner import BIN_WIDTH, BINS, load_scanner, read_scans, scan_loss
from labkit.nav.scans import (
    FARTHEST_M,
    GOAL_RANGE,
    HAS_GOAL,
    IS_GOAL,
    IS_PERSON,
    NEAREST_M,
    RANGE,
    SCAN_ROWS,
    WEDGES,
    true_scans,
)
from labkit.nav.scenarios import benchmark, on_robot
from labkit.nav.scout import Scout
from labkit.nav.senses import PixelSenses, ScanSenses
from labkit.nav.tuning import Search, train_habits
from labkit.nav.unrefereed import drive_alone

ONE = np.zeros(1, int)
ROBOT = np.array([[70, 0.3, 0, 0.16]], np.float32)


def open_floor(goal_m=2.0):
    """A scan of nothing but a goal straight ahead."""
    scan = np.zeros((1, SCAN_ROWS, WEDGES), np.float32)
    scan[0, RANGE] = FARTHEST_M
    scan[0, [RANGE, GOAL_RANGE], 11:13], scan[0, [IS_GOAL, HAS_GOAL], 11:13] = goal_m, 1
    return scan


def test_a_scan_ends_on_an_outline_and_passes_through_none():
    arena = Arena(benchmark("dev-moving", episodes=6))
    scans, left = true_scans(arena, np.arange(6), arena.starts, 3), np.tan(np.radians(35)) * np.linspace(1, -1, 240)
    for n, (x, y, heading) in enumerate(arena.starts):
        rays = np.column_stack([np.cos(heading) - np.sin(heading) * left, np.sin(heading) + np.cos(heading) * left])
        ranges = scans[n, RANGE].repeat(10)

        def gaps_m(share, n=n, points=rays * ranges[:, None], start=(x, y)):
            return np.minimum(*arena.measure(ONE.repeat(240) + n, start + share * points, 3))

        assert all(gaps_m(share).min() > 0 for share in (0.3, 0.6, 0.9, 0.98))
        assert gaps_m(1.0).reshape(WEDGES, 10).min(axis=1)[scans[n, RANGE] < FARTHEST_M].max() < 0.04


def test_reading_undoes_the_loss():
    scans = torch.from_numpy(open_floor(1.37))
    logits = torch.zeros(1, 2 * BINS + 7, WEDGES, requires_grad=True)
    optimiser = torch.optim.Adam([logits], 0.3)
    for _ in range(150):
        optimiser.zero_grad()
        scan_loss(logits, scans).backward()
        optimiser.step()
    found = read_scans(logits.detach())
    assert found[0, [RANGE, GOAL_RANGE], 11].tolist() == pytest.approx([1.37, 1.37], rel=0.4 * BIN_WIDTH)
    assert torch.equal(found[0, HAS_GOAL] > 0.5, scans[0, HAS_GOAL] > 0.5) and found[0, RANGE].min() > NEAREST_M


def test_the_shipped_scan_net_measures_what_is_near():
    arena = Arena(benchmark("dev", episodes=24))
    senses, which = PixelSenses(arena, Perception.pretrained()), np.arange(24)
    senses(which, arena.starts, arena.starts)
    found, true = senses.scans(which, arena.starts), true_scans(arena, which, arena.starts)
    near = true[:, RANGE] < 1.5
    assert np.median(np.abs(found[:, RANGE] - true[:, RANGE])[near]) < 0.07
    assert ((found[:, HAS_GOAL] > 0.5) == (true[:, HAS_GOAL] > 0)).mean() > 0.93


def test_it_heads_for_the_goal_and_shortens_its_last_step():
    q, moves, _ = decide(Scout(), open_floor(), ONE + STOP, ROBOT, ())
    assert q.argmax() == STRAIGHT and moves[0, STRAIGHT, 1] == pytest.approx(0.2)
    _, moves, _ = decide(Scout(), open_floor(0.33), ONE + STOP, ROBOT, ())
    assert 0.33 - moves[0, STRAIGHT, 1] == pytest.approx(0.224, abs=0.01)


def test_it_remembers_a_low_thing_that_has_sunk_below_the_picture():
    first, scout = open_floor(), Scout()
    first[0, RANGE, 8:16], first[0, IS_GOAL] = 0.5, 0
    *_, memory = decide(scout, first, ONE + STOP, ROBOT, ())
    assert decide(scout, open_floor(1.8), ONE + STRAIGHT, ROBOT, memory)[0].argmax() != STRAIGHT
    assert decide(scout, open_floor(1.8), ONE + STOP, ROBOT, ())[0].argmax() == STRAIGHT


def test_it_ignores_a_lookalike_far_from_where_the_goal_was():
    *_, memory = decide(Scout(), open_floor(3.0), ONE + STOP, ROBOT, ())
    both = open_floor(2.8)
    both[0, [RANGE, GOAL_RANGE], :3], both[0, [IS_GOAL, HAS_GOAL], :3] = 0.9, 1
    assert decide(Scout(), both, ONE + STRAIGHT, ROBOT, memory)[0].argmax() >= STRAIGHT


def test_it_learns_a_persons_velocity_and_follows_them_out_of_view():
    memory, scout = (), Scout()
    for t in range(8):  # someone crosses from left to right 1 m ahead, at 0.1 m a step, and is then hidden
        scan = open_floor(4.0)
        scan[0, RANGE] = 6.0 if t < 5 else 0.5
        if t < 5:
            wedge = int((1 - (0.3 - 0.1 * t) / np.tan(np.radians(35))) * WEDGES / 2)
            scan[0, [RANGE, IS_PERSON], wedge - 2 : wedge + 3] = 1
        *_, memory = decide(scout, scan, ONE + STOP, ROBOT, memory)
        Chart(*memory).moves[:] = 0  # hold the robot still, whatever turn it offered
    chart = Chart(*(part[0].numpy() for part in memory))
    (guesses,) = chart.people[chart.trust > 0]
    assert np.median(guesses, axis=0) == pytest.approx([1.0, -0.4, 0, -0.1], abs=0.1)
    assert np.median(guesses[:, 3]) < -0.06


def test_with_perfect_scans_it_nearly_always_arrives_on_any_robot():
    scenarios = benchmark("dev", episodes=64)
    for each in (scenarios, on_robot(scenarios, "turtlebot3")):
        assert share(evaluate(load_policy("lab"), each, None)) > 0.88


def test_a_sequence_gives_the_same_as_single_steps_and_leaves_memory_alone():
    arena = Arena(benchmark("dev-moving", episodes=1))
    (episode,) = run_episodes(Scout(), arena, ScanSenses(arena, seeded(0)))
    scans, actions = torch.from_numpy(episode.scans)[:, None], torch.from_numpy(episode.last_actions)[:, None]
    assert np.array_equal(Scout()(scans, actions, torch.from_numpy(ROBOT)).q[:, 0], episode.q)
    memory = Scout()(scans[:2], actions[:2], torch.from_numpy(ROBOT)).memory
    twice = [Scout()(scans[2:], actions[2:], torch.from_numpy(ROBOT), memory).q for _ in range(2)]
    assert torch.equal(*twice)


def test_habits_are_stored_by_name_and_checked(tmp_path):
    Scout(habits := Habits(contact=7.5)).save(tmp_path / "mine.safetensors")
    assert load_policy(tmp_path / "mine.safetensors").habits == habits
    for bad in (0, -1, float("nan"), 1e9):
        with pytest.raises(LabError, match="wary_m"):
            Scout(Habits(wary_m=bad))
    with pytest.raises(LabError, match="not maps"):
        decide(Scout(), np.zeros((1, 5, 6, 12), np.float32), ONE, ROBOT, ())


def test_the_search_changes_the_habits_and_a_second_run_changes_nothing(tmp_path):
    first = (path := train_habits(Search(2, 4, 2, 2), tmp_path)).read_bytes()
    assert load_policy(path).habits != Habits()
    assert train_habits(Search(2, 4, 2, 2), tmp_path).read_bytes() == first


def test_without_a_referee_it_halts_at_its_goal():
    navigator, scenarios = Navigator.pretrained(), benchmark("dev", episodes=8)
    endings = [drive_alone(navigator, s) for s in [*scenarios, *(replace(s, by_name=True) for s in scenarios[:2])]]
    assert sum(ending.how == "halted at the goal" for ending in endings) >= 8


def test_a_trained_scan_net_can_be_scored(tmp_path, capsys):
    assert main(["train", "scan", "--budget", "smoke", "--out", str(tmp_path)]) == 0
    path, picture = tmp_path / "scan.safetensors", tmp_path / "drives.png"
    assert load_scanner(path).settings == load_scanner().settings
    options = ["--split", "dev-moving", "--episodes", "1", "--goal", "category", "--picture", str(picture), "--json"]
    assert main(["eval", "nav", "--scanner", str(path), *options]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["episodes"] == 1 and picture.stat().st_size > 10_000
