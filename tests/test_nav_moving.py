"""Moving scenarios, goals by name, and the TurtleBots' versions of the benchmark."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest

from labkit.nav.arena import Arena
from labkit.nav.baselines import matching
from labkit.nav.episodes import share
from labkit.nav.evaluation import evaluate, starts_half_hidden
from labkit.nav.glance import Glances
from labkit.nav.motion import MAX_STEPS, STOP, STRAIGHT
from labkit.nav.planner import plan
from labkit.nav.scenarios import benchmark, by_name, on_robot
from labkit.world.bodies import BODIES
from labkit.world.render import render

ONE = np.zeros(1, int)


def test_the_moving_split_is_pinned_and_harder_than_the_still_one():
    scenarios, digest = benchmark("moving", episodes=96), hashlib.sha256()
    for s in scenarios:
        numbers = [*s.start, s.goal, s.look, *np.ravel([mover.track for mover in s.movers])]
        digest.update(np.round(1e3 * np.array(numbers)).astype("<i8").tobytes())
    assert digest.hexdigest()[:12] == "3776ec035197"
    assert all((s.split, s.textures, len(s.movers)) == ("test", "test", 3) for s in scenarios)
    still = [replace(s, movers=()) for s in scenarios]
    assert share(evaluate(matching(), scenarios, None)) < share(evaluate(matching(), still, None)) - 0.1


def test_people_and_the_goal_move_at_their_speeds_and_stay_off_the_furniture():
    for scenario in benchmark("dev-moving", episodes=6):
        shifts, furniture = (
            np.array([scenario.shifts(t) for t in range(MAX_STEPS)]),
            Arena([replace(scenario, movers=())]),
        )
        for mover in scenario.movers:
            steps_m = np.hypot(*np.diff(shifts[:, mover.body], axis=0).T)
            assert np.median(steps_m) == pytest.approx(mover.speed_m)
            if mover.body != scenario.goal:
                assert furniture.measure(ONE.repeat(MAX_STEPS), shifts[:, mover.body])[0].min() > 0.2


def test_pictures_and_contact_agree_on_where_things_are():
    scenario = benchmark("dev-moving", episodes=1)[0]
    arena, (body, _) = Arena([scenario]), scenario.room.people[0]
    for t in (0, 7):
        pose = np.array([[*scenario.shifts(t)[body] - (0.3, 0), 0]])
        ids = render(scenario.scene(t), scenario.camera.at(*pose[0]), (360, 270)).ids
        assert (ids == body).any() and (ids[7::15, 5::10] == Glances(arena)(ONE, pose, t)[1][0]).mean() > 0.95
        assert arena.measure(ONE, pose, t)[0] < 0.3


def test_a_person_walks_into_a_robot_that_waits_on_their_line():
    scenario = benchmark("dev-moving", episodes=1)[0]
    arena, (body, _) = Arena([scenario]), scenario.room.people[0]
    pose = np.array([[*scenario.shifts(6)[body], 0]])
    crashed = [arena.step(ONE, pose, ONE + STOP, t).crashed[0] for t in range(MAX_STEPS)]
    assert crashed[5] and not all(crashed)


def test_the_planner_solves_moving_scenarios():
    for scenario in benchmark("dev-moving", episodes=4):
        arena = Arena([scenario])
        poses = arena.starts
        for t, action in enumerate(plan(arena, 0)):
            poses = (outcome := arena.step(ONE, poses, ONE + action, t)).poses
            assert not outcome.crashed[0]
        assert outcome.arrived[0]


def test_by_name_any_piece_of_the_category_is_the_goal():
    named = by_name(benchmark("dev", episodes=120))
    assert 90 < len(named) < 120 and "shelves" not in {s.category for s in named}
    scenario = next(s for s in named if len(s.goals) > 1)
    other = next(item for item in scenario.room.items if item.body in scenario.goals and item.body != scenario.goal)
    _, goal_m = Arena([scenario, replace(scenario, by_name=False)]).measure(np.arange(2), np.tile(other.low, (2, 1)))
    assert goal_m[0] < goal_m[1]


@pytest.mark.parametrize("name", BODIES)
def test_a_turtlebot_gets_the_same_starts_and_slips(name):
    plain = benchmark("dev", episodes=24)
    fitted = on_robot(plain, name)
    assert len(fitted) >= 14 and {s.start for s in fitted} <= {s.start for s in plain}
    assert {(s.camera, s.radius_m) for s in fitted} == {(BODIES[name].camera, BODIES[name].radius_m)}
    arena, which = Arena(fitted), np.arange(len(fitted))
    errors = arena.step(which, arena.starts, np.full(len(which), STRAIGHT)).poses[:, 2] - arena.starts[:, 2]
    assert 0.5 < np.degrees(errors.std()) < 3
    assert np.array_equal(arena.step(which, arena.starts, np.full(len(which), STOP)).poses, arena.starts)


def test_some_goals_start_half_hidden():
    assert 1 <= sum(map(starts_half_hidden, benchmark("dev", episodes=40))) <= 15
