"""Policies, rollouts, training and the Navigator."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from labkit import Camera, LabError, Navigator
from labkit.cli import main
from labkit.core import results
from labkit.core.parallel import seeded
from labkit.core.paths import resource
from labkit.core.weights import file_hash
from labkit.nav import reckoning
from labkit.nav.arena import Arena
from labkit.nav.baselines import from_rule, matching
from labkit.nav.decision import Decision
from labkit.nav.episodes import run_episodes, share
from labkit.nav.evaluation import evaluate
from labkit.nav.motion import ACTIONS, STOP, STRAIGHT
from labkit.nav.policy import DESIGNS, SHIPPED, QPolicy, load_policy
from labkit.nav.replay import collate
from labkit.nav.rewards import ARRIVED_VALUE, DISCOUNT, step_reward
from labkit.nav.rollouts import dense_rollouts
from labkit.nav.scenarios import benchmark
from labkit.nav.senses import COLUMNS, FLOW_X, GOAL, OBSTACLE, ROWS, GeometrySenses
from labkit.nav.training import Recipe, train_policy
from labkit.world.render import render

ONE = np.zeros(1, int)


@pytest.fixture(scope="module")
def navigator():
    return Navigator.pretrained(camera=Camera())


@pytest.mark.parametrize("name", DESIGNS)
def test_a_policy_gives_the_same_step_by_step_as_over_a_sequence(name):
    torch.manual_seed(0)
    policy, maps, actions = QPolicy(DESIGNS[name]), torch.rand(5, 3, 5, ROWS, COLUMNS), torch.randint(ACTIONS, (5, 3))
    robot, memory = torch.tensor([[70, 0.3, 0, 0.16]] * 3), ()
    whole = policy(maps, actions, robot).q
    for t in range(5):
        q, _, memory, _ = policy(maps[t : t + 1], actions[t : t + 1], robot, memory)
        assert torch.allclose(q[0], whole[t], atol=1e-5)
    assert torch.allclose(policy(maps[-1:], actions[-1:], robot).q, q, atol=1e-6) == (name == "reactive")
    maps[:, :, FLOW_X:] = 0
    assert torch.equal(policy(maps, actions, robot).q, whole) == (name != "flow")


def test_dead_reckoning_remembers_what_a_turn_hides():
    maps = np.zeros((3, 1, 5, ROWS, COLUMNS), np.float32)
    maps[0, 0, OBSTACLE, 3, 5:7], maps[0, 0, GOAL, 3, 5:7] = 2 / 3, 1  # 1 m straight ahead, then never again
    points, guesses = reckoning.blank(1)
    reckoning.reckon(maps, np.array([[STOP], [0], [0]]), np.array([[70, 0.3, 0, 0.16]], np.float32), points, guesses)
    x, y = 0.2 * np.sqrt(0.5), 0.2 * np.sqrt(0.5) + 0.2  # where two left turns lead, facing along y
    assert points[0, 2 * COLUMNS + 5 : 2 * COLUMNS + 7].mean(axis=0) == pytest.approx((-y, x - 1), abs=1e-3)
    assert guesses[0, 1, :2] == pytest.approx((-y, x - 1.1), abs=1e-3)


def test_dense_returns_equal_those_of_one_branch_at_a_time():
    policy, arena = from_rule(lambda maps, robot: np.full(len(maps), STRAIGHT)), Arena(benchmark("dev", episodes=4))
    episodes = run_episodes(matching(), arena, GeometrySenses(arena))
    assert {episode.result for episode in episodes} == {"arrived", "crashed"}
    for n, rollout in enumerate(dense_rollouts(policy, episodes, seeded(0), horizon=3)):
        for t, first in np.ndindex(rollout.returns.shape):
            pose, total = rollout.episode.poses[[t]], 0
            for k, action in enumerate((first, STRAIGHT, STRAIGHT)):
                outcome = arena.step(ONE + n, pose, ONE + action)
                reward = step_reward(arena, ONE + n, outcome) + outcome.arrived * DISCOUNT * ARRIVED_VALUE
                pose, total = outcome.poses, total + DISCOUNT**k * reward[0]
                if outcome.ended[0]:
                    break
            assert rollout.returns[t, first] == pytest.approx(total / ARRIVED_VALUE, abs=1e-6)


def test_a_mirrored_episode_swaps_left_and_right():
    arena = Arena(benchmark("dev", episodes=1))
    left = from_rule(lambda maps, robot: np.full(len(maps), 2))
    (rollout,) = dense_rollouts(left, run_episodes(left, arena, GeometrySenses(arena)), seeded(0))
    batch = collate([rollout, rollout], [False, True])
    assert batch.last_action[:2].tolist() == [[STOP, STOP], [2, 4]]
    assert batch.maps[1, 0, FLOW_X].mean() > 0.1 and batch.maps[1, 1, FLOW_X].mean() < -0.1
    assert torch.equal(batch.maps[:, 0, GOAL], batch.maps[:, 1, GOAL].flip(-1))
    assert torch.equal(batch.returns[:, 0, :STOP], batch.returns[:, 1, :STOP].flip(-1))


def test_batch_rl_beats_goal_matching_and_a_second_run_changes_nothing(tmp_path):
    recipe, scenarios = Recipe(4, 100, 150, rooms=30), benchmark("dev", episodes=120)
    first = (path := train_policy("reckoning", recipe, tmp_path)).read_bytes()
    assert share(evaluate(load_policy(path), scenarios, None)) > share(evaluate(matching(), scenarios, None)) + 0.08
    assert train_policy("reckoning", recipe, tmp_path).read_bytes() == first


@pytest.mark.parametrize("name", SHIPPED)
def test_each_shipped_policy_opens_and_beats_goal_matching(name):
    scenarios = benchmark("dev", episodes=120)
    assert share(evaluate(load_policy(name), scenarios, None)) > share(evaluate(matching(), scenarios, None)) + 0.1


def test_the_commands_train_and_score(tmp_path, capsys):
    assert main(["train", "nav", "--policy", "flow", "--budget", "smoke", "--out", str(tmp_path)]) == 0
    policy, record = tmp_path / "nav-flow.safetensors", tmp_path / "nav.json"
    options = ["--split", "dev", "--episodes", "2", "--json", "--record", str(record)]
    assert main(["eval", "nav", "--policy", str(policy), *options]) == 0
    printed = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert printed["episodes"] == 2 and printed["success"] + printed["collision"] <= 1
    assert results.entries(record)[0]["weights"][policy.name] == file_hash(policy)
    assert main(["eval", "nav", "--policy", "best"]) == 1 and "matching" in capsys.readouterr().err


def test_published_results_come_from_the_shipped_weights():
    def hashes(*tables):
        entries = [entry for table in tables for entry in results.entries(resource("data", "results", f"{table}.json"))]
        return {pair for entry in entries for pair in entry["weights"].items()}

    def shipped(*patterns):
        return {(path.name, file_hash(path)) for pattern in patterns for path in resource("data").glob(pattern)}

    tables = "nav", "nav-robots", "nav-halting", "turtlebots", "perception-rendered"
    assert hashes(*tables) == shipped("*.safetensors") - shipped("arm-*")
    assert hashes("arm") >= shipped("arm-lab.safetensors")


def test_the_navigator_drives_from_frames_and_halts_at_its_goal(navigator):
    halted_m = []
    for scenario in benchmark("dev", episodes=6):
        arena, scene = Arena([scenario]), scenario.scene()
        poses = arena.starts
        navigator.reset(render(scene, scenario.camera.at(*poses[0])).rgb, goal=scenario.goal_box())
        for _ in range(40):
            step = navigator.act(render(scene, scenario.camera.at(*poses[0])).rgb)
            outcome = arena.move(ONE, poses, np.array([step.turn_rad]), np.array([step.forward_m]))
            poses = outcome.poses
            if step.arrived:
                assert step.turn_rad == step.forward_m == 0
                halted_m.append(outcome.goal_m[0])
            if step.arrived or outcome.crashed[0]:
                break
    assert len(halted_m) >= 3 and np.median(halted_m) < 0.35


def test_the_navigator_halts_when_it_has_lost_its_goal(navigator):
    scenario = benchmark("dev", episodes=2)[1]
    image = render(scenario.scene(), scenario.camera.at(*scenario.start)).rgb
    navigator.reset(image, goal=scenario.goal_box())
    first = navigator.act(image)
    assert first.forward_m > 0 and not first.lost and first.q_values.shape == (ACTIONS,)
    (dark,) = navigator.eyes.encode([np.zeros_like(image)])
    last = [navigator.act(dark) for _ in range(15)][-1]
    assert last.lost and not last.arrived and last.turn_rad == last.forward_m == 0
    assert not navigator.act(image).lost


def test_the_navigator_never_drives_without_a_goal(navigator):
    image = np.zeros((126, 168, 3), np.uint8)
    navigator.reset(image, goal=(10, 10, 50, 50))
    with pytest.raises(LabError):
        navigator.reset(image, goal="unicorn")
    with pytest.raises(LabError, match="reset"):
        navigator.act(image)


def test_a_wider_robot_crashes_where_a_narrow_one_passes():
    narrow = benchmark("dev", episodes=120)
    wide = [replace(scenario, radius_m=0.25) for scenario in narrow]
    assert share(evaluate(matching(), wide, None), "crashed") > share(evaluate(matching(), narrow, None), "crashed")


@pytest.mark.parametrize("q", [0.5, float("nan")])
def test_a_q_network_that_has_halted_does_not_creep_on(navigator, q):
    def policy(maps, last_action, robot, memory=()):
        return Decision(torch.full((1, 1, ACTIONS), q), torch.tensor([[0.1]]), ())

    scenario, driver = benchmark("dev", episodes=2)[1], Navigator(policy, navigator.eyes)
    image = render(scenario.scene(), scenario.camera.at(*scenario.start)).rgb
    driver.reset(image, goal=scenario.goal_box())
    for _ in range(2):
        step = driver.act(image)
        assert step.arrived and step.turn_rad == step.forward_m == 0
