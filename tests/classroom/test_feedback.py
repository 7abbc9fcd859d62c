"""What a student is told is true of their own kernel, and says where to turn."""

from pathlib import Path

import pytest

from reducelab.classroom.budget import MEASURES, Spend
from reducelab.classroom.grading import Marked
from reducelab.classroom.remedies import remedy
from reducelab.report.feedback import exercise_lines
from reducelab.report.text import to_plain
from tests.classroom.samples import PACK, mark_file

ATTEMPTS = Path(__file__).with_name("attempts")


def feedback(name, code):
    exercise = PACK.find(name)
    text = exercise.handout(code)
    lines = exercise_lines(Marked(exercise, mark_file(name, text), "a.cu", text))
    return " ".join(to_plain(lines).split())


@pytest.mark.parametrize(
    ("attempt", "said", "unsaid"),
    [
        ("01_barrier_not_called", "lacks its parentheses", "Put __syncthreads()"),
        ("01_four_serial_threads", "technique 0/5", "Why it worked"),
        ("01_no_shared", "`s` lacks __shared__", "Use 0 for a sum"),
        ("01_pow_for_stride", "pow() is a long", "Share the work"),
        ("08_serial_tail", "technique 0/5", "Why it worked"),
        ("09_early_return", "passed", "Every thread now reaches"),
        ("10_pragma_only", "passed", "constant"),
        ("10_template", "passed", "{"),
        ("12_barrier_after_each", "`if (t < 16)`", "Put __syncwarp()"),
        ("14_half_mask", "names only 16 lanes", "out of the branch"),
        ("18_empty_merge", "| return {c, a.mean+d*b.count/c", "Rounding"),
        ("18_sums_in_double", "passed", "Distances are now"),
    ],
)
def test_a_beginners_attempt_is_told_what_it_should_be(attempt, said, unsaid):
    told = feedback(attempt[:2], (ATTEMPTS / f"{attempt}.cu").read_text("utf-8"))
    assert said in told
    assert unsaid not in told


def test_an_answer_over_budget_gets_a_remedy_a_hint_and_its_chapter():
    exercise = PACK.find("sequential")
    told = feedback("sequential", PACK.solution(PACK.find("strided")))
    for part in "fix: Let neighbouring lanes", exercise.hints[0], f"Read: {exercise.chapter}":
        assert part in told


def test_every_measure_has_a_remedy():
    assert all(remedy(Spend(name, 2, 1), "") for name in MEASURES)


def test_a_starter_is_headed_as_such():
    told = feedback("sequential", PACK.find("sequential").starter)
    assert told.startswith("04_sequential: as handed out 0 of 10")
    assert "right and safe" not in told
