"""What a student sees from `check`, on exercises small enough to read here."""

import functools
import time

import numpy as np
import pytest
import torch
from torch import nn

from labkit.core.errors import LabError
from labkit.course import lesson as lesson_module
from labkit.course.banner import Banner
from labkit.course.compare import compare, compare_modules, difference
from labkit.course.exercise import Exercise
from labkit.course.lesson import Lesson, seed_of
from labkit.course.verdict import assess


def ramp(x, top):
    return np.minimum(x, top)


def judge_ramp(candidate, rng):
    compare(candidate, ramp, rng.uniform(0, 2, 50), 1.0, mistakes={"Is it capped?": lambda x, top: x})


class Gate(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = nn.Linear(width, 2)

    def forward(self, x):
        return self.linear(x).sigmoid()


def judge_gate(candidate, rng):
    compare_modules(candidate(3), Gate(3), torch.randn(4, 3), mistakes={"No sigmoid?": lambda gate, x: gate.linear(x)})


RAMP = Exercise(ramp, 1, ("a", "b"), judge_ramp)
GATE = Exercise(Gate, 1, ("a", "b"), judge_gate)


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setenv("LABKIT_RUNS", str(tmp_path))
    monkeypatch.setattr(lesson_module, "exercises_of", lambda name: {"ramp": RAMP, "Gate": GATE})
    monkeypatch.setattr(lesson_module, "lessons", lambda: ["01_toy"])
    monkeypatch.setattr(lesson_module, "exercise_names", lambda name: ["ramp", "Gate"])
    return functools.partial(Lesson, "01_toy", "smoke")


def named_ramp(function):
    function.__name__ = "ramp"
    return function


def test_a_known_mistake_is_named_with_the_input_that_shows_it():
    message = assess(RAMP, lambda x, top: x).message
    assert message.startswith("At x = 1.") and message.endswith("expected 1. Is it capped?")
    assert "capped" not in assess(RAMP, lambda x, top: x + 1).message


def test_inputs_are_fresh_each_time():
    assert len({assess(RAMP, lambda x, top: x).message for _ in range(3)}) > 1


def test_changing_the_callers_array_is_a_mistake():
    assert "changed the caller's `x`" in assess(RAMP, lambda x, top: np.minimum(x, top, out=x)).message


@pytest.mark.parametrize(
    ("got", "wanted", "words"),
    [
        (None, 1.0, "`return`"),
        (np.ones((2, 1)), np.ones(2), "shape (2, 1), expected (2,)"),
        (np.ones(2), torch.ones(2), "expected a Tensor"),
        (torch.ones(2), torch.ones(2, requires_grad=True), "gradient"),
        ((1, 2), (1, 3), "Item 1"),
        ({"a": 1}, {"a": 2}, "`a`"),
        (np.nan, 1.0, "nan"),
        ("1", 1, "expected numbers"),
        ("open", None, "expected None"),
        ([[1], [1, 2]], np.ones(2), "expected numbers"),
    ],
)
def test_differences_are_put_in_words(got, wanted, words):
    assert words in difference(got, wanted)
    assert difference(wanted, wanted) == ""


def test_an_exception_shows_the_students_own_line():
    def answer(x, top):
        return np.stack([x, x[:3]])

    verdict = assess(RAMP, answer)
    assert verdict.outcome == "error" and verdict.message.endswith("return np.stack([x, x[:3]])")


def test_a_module_may_name_its_layers_freely():
    class Mine(nn.Module):
        squash = True

        def __init__(self, width):
            super().__init__()
            self.other = nn.Linear(width, 2)

        def forward(self, x):
            return 1 / (1 + torch.exp(-self.other(x))) if self.squash else self.other(x)

    before = torch.get_rng_state()
    assert assess(GATE, Mine).outcome == "passed"
    assert torch.equal(before, torch.get_rng_state())
    Mine.squash = False
    assert "No sigmoid?" in assess(GATE, Mine).message


def test_the_reference_never_passes_however_it_is_reached():
    class Child(Gate):
        pass

    for answer in (
        ramp,
        lambda x, top: ramp(x, top),
        functools.partial(ramp),
        functools.wraps(ramp)(lambda *a: ramp(*a)),
    ):
        assert assess(RAMP, answer).outcome == "reference"
    assert assess(GATE, Child).outcome == "reference"


def test_a_slow_answer_passes_with_a_warning(start, capsys):
    @named_ramp
    def slow(x, top):
        time.sleep(0.1)
        return np.clip(x, None, top)

    assert start().check(slow) is slow
    assert "Correct but slow" in capsys.readouterr().out
    assert assess(RAMP, lambda x, top: np.clip(x, None, top), timed=True).slowdown is None


def test_a_loop_is_flagged_the_same_every_time():
    exercise = Exercise(ramp, 1, ("a", "b"), judge_ramp, workload=lambda candidate, rng: candidate(np.ones(3000), 1.0))
    ratios = [
        assess(exercise, lambda x, top: np.array([min(v, top) for v in x]), timed=True).slowdown for _ in range(3)
    ]
    assert ratios[0] > 20 and ratios == pytest.approx(ratios[:1] * 3, rel=0.02)


def test_an_answer_that_fails_only_at_the_lessons_size_gets_feedback():
    exercise = Exercise(ramp, 1, ("a", "b"), judge_ramp, workload=lambda candidate, rng: candidate(np.ones(99), 1.0))
    assert assess(exercise, lambda x, top: x.reshape(50).clip(max=top), timed=True).outcome == "error"


def test_the_fallback_keeps_the_lesson_going_and_never_passes(start, capsys):
    @named_ramp
    def stub(x, top):
        raise NotImplementedError

    lesson = start()
    fallback = lesson.check(stub)
    assert fallback is ramp and "FALLBACK" in capsys.readouterr().out
    lesson.check(fallback)
    lesson.progress()
    printed = capsys.readouterr().out
    assert "not yours" in printed and "0 of 2" in printed


def test_progress_survives_a_restart_and_follows_the_latest_check(start, capsys):
    start().check(named_ramp(lambda x, top: np.clip(x, None, top)))
    start().progress()
    assert "✓\xa0ramp   ○\xa0Gate" in capsys.readouterr().out
    start().check(named_ramp(lambda x, top: x))
    start().progress()
    assert "0 of 2" in capsys.readouterr().out


def test_a_wrong_solution_raises(start):
    with pytest.raises(LabError, match="capped"):
        start(solved=True).check(named_ramp(lambda x, top: x))


def test_earlier_weights_are_used_only_when_asked_for_and_there(start, capsys):
    lesson = start()
    assert lesson.earlier_weights("01_toy", "w", use_mine=True) is None
    assert "has not saved" in capsys.readouterr().out
    (lesson.folder / "w").touch()
    assert lesson.earlier_weights("01_toy", "w", use_mine=True) == lesson.folder / "w"
    assert lesson.earlier_weights("01_toy", "w", use_mine=False) is None


def test_each_student_has_a_seed_of_their_own():
    assert seed_of("José  Ruiz ") == seed_of("jose\u0301 ruiz") != seed_of("Ada")


def test_a_banner_keeps_text_as_text():
    assert "<img" not in Banner("#000000", "<img>", "<img src=x>")._repr_html_()
