"""Every check accepts its solution and a second correct answer, and explains realistic wrong ones."""

import pkgutil
from importlib import import_module

import numpy as np
import pytest

import labkit.course.exercises
from labkit.course.exercise import exercises_of
from labkit.course.verdict import assess

TOPICS = [module.name for module in pkgutil.iter_modules(labkit.course.exercises.__path__)]
CASES = [pytest.param(t, e, id=f"{t}-{name}") for t in TOPICS for name, e in exercises_of(f"00_{t}").items()]
SEEDS = range(3)


@pytest.mark.parametrize("topic", TOPICS)
def test_a_lesson_has_four_to_six_exercises_with_two_hints_each(topic):
    exercises = exercises_of(f"00_{topic}").values()
    assert 4 <= len(exercises) <= 6
    assert all(len(exercise.hints) == 2 and exercise.minutes > 0 for exercise in exercises)


@pytest.mark.parametrize(("topic", "exercise"), CASES)
def test_correct_answers_pass(topic, exercise):
    answer = import_module(f"answers.{topic}").CORRECT[exercise.name]
    for seed in SEEDS:
        exercise.judge(exercise.reference, np.random.default_rng(seed))
        verdict = assess(exercise, answer, seed)
        assert verdict.outcome == "passed", verdict.message


@pytest.mark.parametrize(("topic", "exercise"), CASES)
def test_wrong_answers_are_told_their_mistake(topic, exercise):
    wrong = import_module(f"answers.{topic}").WRONG[exercise.name]
    assert len(wrong) >= 2
    for answer, words in wrong:
        for seed in SEEDS:
            verdict = assess(exercise, answer, seed)
            assert verdict.outcome == "wrong" and words in verdict.message, (words, verdict)
