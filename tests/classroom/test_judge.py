import pytest

from reducelab.classroom.grading import Marked
from reducelab.classroom.judge import LONGEST_PRINTED
from reducelab.classroom.mark import Mark
from reducelab.harness.catalog import STAGES_DIR
from reducelab.report.feedback import exercise_lines
from reducelab.report.text import to_plain
from tests.classroom.samples import PACK, mark_file, solved, started

EXERCISE = PACK.find("sequential")
LINE = "// reducelab: block=256"


@pytest.mark.parametrize(
    "line",
    ["// reducelab: block=32", "", f"{LINE} grid=1", "// reducelab: blok=256", f"{LINE}\n{LINE}"],
)
def test_an_edited_launch_line_fails_and_says_so(line):
    mark = mark_file("sequential", solved("sequential").replace(LINE, line))
    assert mark.status == "launch-line"
    assert mark.message.endswith(LINE)


def test_the_launch_lines_case_and_spacing_do_not_matter():
    text = solved("sequential").replace(LINE, "  //ReduceLab :  BLOCK = 256")
    assert mark_file("sequential", text).passed


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "shift_jis"])
def test_a_file_is_judged_however_it_was_saved(encoding):
    text = started("sequential") + "// 合計\n"
    saved = text.replace("\n", "\r\n").encode(encoding)
    assert mark_file("sequential", saved) == mark_file("sequential", text)


def test_credit_is_given_part_by_part():
    model = solved("sequential")
    marks = {
        "passed": model,
        "over-budget": EXERCISE.handout(PACK.solution(PACK.find("first_tree"))),
        "unsafe": model.replace("    __syncthreads();  // this level", "//"),
        "wrong": model.replace("s > 0", "s > 1"),
        "compile-error": model.replace("int t", "int u"),
        "refused": model.replace("int n", "short n"),
    }
    judged = [mark_file("sequential", text) for text in marks.values()]
    assert [mark.status for mark in judged] == list(marks)
    assert [mark.score(EXERCISE) for mark in judged] == [10, 3.75, 5, 2, 0, 0]
    assert [Mark.from_json(mark.to_json()) for mark in judged] == judged


def test_a_starter_in_disguise_earns_nothing(compiler):
    text = started("sequential").replace("tile", "buffer").replace("void reduce", "void mine")
    mark = mark_file("sequential", f"// my own work\n{text};")
    assert (mark.untouched, mark.score(EXERCISE)) == (True, 0)


def test_feedback_quotes_the_line_that_spends_the_budget():
    text = started("sequential")
    feedback = to_plain(
        exercise_lines(Marked(EXERCISE, mark_file("sequential", text), "a.cu", text))
    )
    assert "against a budget of 0" in feedback
    assert "| if (slot < blockDim.x) tile[slot] += tile[slot + s];" in feedback


def test_an_old_attempt_may_stay_in_the_file():
    text = solved("sequential") + EXERCISE.starter.replace("void reduce", "void old")
    assert mark_file("sequential", text).passed
    mark = mark_file("sequential", text.replace("void reduce", "void newer"))
    assert (mark.status, "judged `reduce`" in mark.message) == ("refused", True)


def test_an_empty_file_is_called_that():
    assert mark_file("sequential", "\r\n") == Mark("missing", "The file is empty.")


def test_feedback_shows_the_start_of_what_the_failing_launch_printed():
    text = solved("sequential").replace("s > 0", "s > 1")
    text = text.replace("    tile[t] =", 'printf("n=%d %0200d\\n", n, t); tile[t] =')
    mark = mark_file("sequential", text)
    assert len(mark.printed) == LONGEST_PRINTED
    feedback = to_plain(exercise_lines(Marked(EXERCISE, mark, "a.cu", text)))
    assert f"  n={mark.findings[0].n} 000" in feedback


def test_an_endless_loop_is_a_finding_and_not_a_timeout():
    mark = mark_file("sequential", solved("sequential").replace("s /= 2", "s = s / 2 + 1"))
    assert mark.status == "wrong"
    assert "hang" in mark.reasons


def test_the_students_own_header_can_be_included():
    text = '#include "zero.h"\n' + solved("sequential").replace("0.0f", "ZERO")
    assert mark_file("sequential", text, (("zero.h", "#define ZERO 0.0f"),)).passed


def test_no_other_file_can_be_included(tmp_path, compiler):
    secret = tmp_path / "secret.h"
    secret.write_text("the_graders_secret")
    model = PACK.path / EXERCISE.stem / "solution.cu"
    for target in (
        secret,
        model,
        STAGES_DIR / "03_sequential.cu",
        "03_sequential.cu",
        "../samples.py",
    ):
        mark = mark_file("sequential", f'#include "{target}"\n{solved("sequential")}')
        assert mark.status == "compile-error"
        assert "only files in its own folder" in mark.findings[0].message
        assert b"the_graders_secret" not in mark.to_json()
