"""The rules of the task, and the benchmark."""

import hashlib
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from labkit import Camera, LabError
from labkit.core.parallel import seeded
from labkit.nav.arena import Arena
from labkit.nav.baselines import matching, random_policy
from labkit.nav.episodes import share
from labkit.nav.evaluation import evaluate
from labkit.nav.glance import Glances
from labkit.nav.motion import HEIGHT_M, MAX_STEPS, STOP, STRAIGHT, SUCCESS_M
from labkit.nav.planner import plan
from labkit.nav.rewards import step_reward
from labkit.nav.scenarios import TRAINING_ROOMS, benchmark, training_scenarios
from labkit.world.bullet import Client
from labkit.world.render import render
from labkit.world.rooms import FLOOR

# If this changes, every published navigation result is void. Give training rooms new code; leave the makers alone.
PINNED = {"seen": (380, "2838a87a9169"), "unseen": (320, "458247ab72ee")}


@pytest.mark.parametrize("split", PINNED)
def test_the_benchmarks_geometry_is_pinned(split):
    scenarios, digest = benchmark(split), hashlib.sha256()
    for s in scenarios:
        numbers = [*s.start, s.goal, s.radius_m, s.camera.hfov_deg, s.camera.height_m, s.camera.pitch_deg, s.look]
        vertices = s.room.model.vertices
        digest.update(np.round(1e3 * np.array([*numbers, *vertices.sum(0), *vertices.std(0)])).astype("<i8").tobytes())
    assert (len(scenarios), digest.hexdigest()[:12]) == PINNED[split]


@pytest.mark.parametrize("split", PINNED)
def test_the_benchmark_is_no_easier_than_the_papers(split):
    scenarios = benchmark(split)
    arena = Arena(scenarios)
    assert len({(s.room_index, s.goal) for s in scenarios}) >= 65
    assert arena.start_goal_m.min() >= 1.2 and arena.start_goal_m.max() <= 4
    assert all(s.goal_box() and s.textures == "test" for s in scenarios)
    assert share(evaluate(random_policy(), scenarios, None)) <= 0.23
    assert 0.2 < share(evaluate(matching(), scenarios, None)) <= 0.56


def test_benchmark_goals_are_never_trained_on():
    training = training_scenarios(1000, seeded(0))
    assert {(s.split, s.textures) for s in training} == {("train", "train")}
    assert all(s.split == "train" and s.room_index < TRAINING_ROOMS for s in benchmark("seen"))
    assert all(s.split == "test" for s in benchmark("unseen"))
    assert not {(s.room_index, s.goal) for s in training} & {(s.room_index, s.goal) for s in benchmark("seen")}


def test_a_seed_draws_a_fresh_set_and_fewer_episodes_a_prefix():
    assert benchmark("unseen", 0, 5) == benchmark("unseen")[:5]
    assert not {s.room_index for s in benchmark("unseen", 1, 10)} & {s.room_index for s in benchmark("unseen")}


def test_clearance_agrees_with_pybullets_closest_points():
    scenario = benchmark("dev", episodes=2)[1]
    arena, radius = Arena([scenario]), scenario.radius_m
    poses = seeded(0).uniform(0, (*scenario.room.size_m, 1), (80, 3))
    ours = np.minimum(*arena.measure(np.zeros(len(poses), int), poses)) - radius
    with Client() as world:
        solids = [part.mesh.vertices.tolist() for part in scenario.room.parts if part.body != FLOOR]
        bodies = [world.createMultiBody(0, world.createCollisionShape(world.GEOM_MESH, vertices=v)) for v in solids]
        shape = world.createCollisionShape(world.GEOM_CYLINDER, radius=radius, height=HEIGHT_M)
        robot, compared = world.createMultiBody(1, shape), 0
        for (x, y, _), gap in zip(poses, ours, strict=True):
            world.resetBasePositionAndOrientation(robot, (x, y, HEIGHT_M / 2), (0, 0, 0, 1))
            nearest = min((p for b in bodies for p in world.getClosestPoints(robot, b, 3)), key=lambda p: p[8])
            if abs(gap) > 0.01:
                assert (nearest[8] < 0) == (gap < 0)
            if gap > 0 and nearest[6][2] < HEIGHT_M - 0.005:  # what is overhead is near in space but never touched
                assert gap == pytest.approx(nearest[8], abs=0.005)
                compared += 1
    assert compared > 20


def test_driving_straight_ends_at_first_contact_or_arrival():
    arena = Arena(benchmark("dev", episodes=60))
    which, poses, endings = np.arange(60), arena.starts, set()
    while len(which):
        outcome = arena.step(which, poses, np.full(len(which), STRAIGHT))
        assert (outcome.clearance_m > 0.16 - 0.041).all(), "no step passes through an obstacle"
        assert (outcome.crashed == ((outcome.clearance_m < 0.16) & ~outcome.arrived)).all()
        assert (outcome.goal_m[~outcome.ended] >= SUCCESS_M).all()
        assert (outcome.goal_m[outcome.arrived] < SUCCESS_M + 0.16).all()
        assert (step_reward(arena, which, outcome)[outcome.crashed] == 0).all()
        endings |= set(outcome.arrived[outcome.ended].tolist())
        which, poses = which[~outcome.ended], outcome.poses[~outcome.ended]
    assert endings == {True, False}


def test_a_glance_is_a_small_rendering():
    scenario = replace(benchmark("dev", episodes=1)[0], camera=Camera(60, 0.2, 6))
    arena = Arena([scenario])
    depth, ids = Glances(arena)(np.array([0]), arena.starts)
    frame = render(scenario.scene(), scenario.camera.at(*scenario.start), (360, 270))
    assert (frame.ids[7::15, 5::10] == ids[0]).mean() > 0.97
    assert np.median(abs(frame.depth[7::15, 5::10] - depth[0])) < 0.01


@pytest.mark.parametrize("split", ["train", "dev"])
def test_the_environment_passes_gymnasiums_checker(split):
    check_env(gymnasium.make("labkit/GoalReach-v0", split=split, render_mode="rgb_array").unwrapped)


def test_the_planners_route_succeeds_in_the_environment():
    env = gymnasium.make("labkit/GoalReach-v0", size=(84, 63))
    for scenario in benchmark("dev", episodes=8):
        observation, info = env.reset(options={"scenario": scenario})
        x0, y0, x1, y1 = info["goal_box"]
        assert observation["goal"].sum() == observation["image"][y0:y1, x0:x1].sum()
        steps = [env.step(action) for action in plan(Arena([scenario]), 0)]
        assert [step[2] for step in steps] == [False] * (len(steps) - 1) + [True]
        assert steps[-1][4]["is_success"] and steps[-1][1] > 36


def test_standing_still_earns_nothing_and_runs_out_of_time():
    env = gymnasium.make("labkit/GoalReach-v0", size=(84, 63))
    env.reset(seed=0)
    assert [env.step(STOP)[1:4] for _ in range(MAX_STEPS)] == [(0, False, False)] * (MAX_STEPS - 1) + [(0, False, True)]
    with pytest.raises(LabError, match="0 to 7"):
        env.step(-1)
