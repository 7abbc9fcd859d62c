from pathlib import Path

import numpy as np
import pytest

import reducelab
from reducelab.errors import CompileError, ReducelabError
from tests.stages.running import passing, run

OP = """\
#include <math.h>
__device__ Acc identity() {{ return {identity}; }}
__device__ Acc map(In x) {{ return fabsf(x); }}
__device__ Acc combine(Acc a, Acc b) {{ return {combine}; }}
"""


@pytest.fixture
def write(tmp_path):
    def write(combine="fmaxf(a, b)", identity="0"):
        path = tmp_path / "my op.cuh"
        path.write_text(OP.format(combine=combine, identity=identity))
        return str(path)

    return write


@pytest.mark.parametrize("stage", [3, 8, 9])
def test_a_readers_op_runs_in_any_stage(device, write, stage):
    data = np.random.default_rng(0).standard_normal(5000, np.float32)
    result = passing(device, stage, op=write(), input=data)
    assert (result.value, result.tolerance) == (np.abs(data).max(), 0)


def test_it_fuses_and_goes_along_axes(device, write):
    passing(device, 11, op=f"min,{write()}", shape=(9, 70), axis=(1,))


def test_an_op_that_rounds_gets_a_tolerance(device, write):
    data = np.random.default_rng(0).standard_normal(5000, np.float32)
    result = passing(device, 7, op=write("sqrtf(a * a + b * b)"), input=data)
    assert result.value == pytest.approx(np.linalg.norm(data), rel=1e-5)
    assert 0 < result.tolerance < 1e-2


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        (
            {"combine": "(a + b) / 2"},
            r"not associative.*combine\(combine\(1.0, 1.0\), 2.0\) is 1.5",
        ),
        ({"combine": "b != 0 ? b : a"}, r"not commutative.*combine\(1.0, 2.0\) is 2.0"),
        ({"combine": "fminf(a, b)", "identity": "1e6"}, r"not one: combine\(3.4.*e\+38, "),
        ({"combine": "fminf(a, b)"}, r"not one: combine\(1.0, identity\(\)\) is 0.0"),
    ],
)
def test_a_broken_law_is_shown_by_example(device, write, code, complaint):
    with pytest.raises(ReducelabError, match=complaint):
        run(device, 3, op=write(**code))


def test_a_compile_error_names_the_readers_line(device, write):
    with pytest.raises(CompileError, match=r"my op\.cuh, line 4") as raised:
        run(device, 3, op=write("a + nothing"))
    assert not raised.value.findings[0].lines


PAGE = (Path(__file__).parents[2] / "book/further/own-op.md").read_text(encoding="utf-8")
LOG_SUM_EXP = PAGE.partition("%%writefile logsumexp.cuh\n")[2].partition("```")[0]


@pytest.fixture
def save(tmp_path):
    def save(text):
        (tmp_path / "op.cuh").write_text(text)
        return str(tmp_path / "op.cuh")

    return save


def test_the_books_log_sum_exp_takes_masked_rows(device, save):
    x = np.random.default_rng(0).standard_normal((4, 300), np.float32)
    x[0, 1:] = x[1] = x[2, :-1] = -np.inf
    x[3, 7] = np.inf
    got = reducelab.reduce(x, save(LOG_SUM_EXP), axis=1, device=device.kind)
    np.testing.assert_allclose(got, np.logaddexp.reduce(x, axis=1), rtol=1e-6)


def test_an_op_that_fails_only_where_two_masks_meet_is_refused(device, save):
    text = LOG_SUM_EXP.replace("a.top == top ? a.sum : ", "").replace("-INFINITY", "-FLT_MAX")
    with pytest.raises(ReducelabError, match=r"combine\(map\(-inf\), map\(-inf\)\).* gives nan"):
        run(device, 10, op=save(text))


def test_an_accumulator_may_be_a_struct(device, compiler, save):
    data = 1000 + np.random.default_rng(0).standard_normal((3, 700), np.float32)
    right = np.logaddexp.reduce(data.astype(np.float64), axis=1)
    whole = passing(
        device, 10, op=save(LOG_SUM_EXP.replace("top, sum", "top; double sum")), input=data
    )
    assert whole.value == pytest.approx(np.logaddexp.reduce(right), rel=1e-6)
    rows = passing(device, 11, op=f"argmax,{save(LOG_SUM_EXP)}", input=data, axis=(1,))
    assert rows.value[1] == pytest.approx(right, rel=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("-INFINITY, 0", "0, 1", r"not one: combine\(map\(1.0\), identity\(\)\) finishes as 1.31"),
        ("scaled(b, top)", "b.sum", "not associative"),
        ("a.top == top ? a.sum : ", "", r"combine\(identity\(\), identity\(\)\).* gives nan"),
        ("float finish", "float last", "needs a __device__ finish"),
    ],
)
def test_a_struct_must_keep_the_laws_and_finish(device, save, old, new, complaint):
    with pytest.raises(ReducelabError, match=complaint):
        run(device, 10, op=save(LOG_SUM_EXP.replace(old, new)))


def test_a_trace_refuses_a_struct_that_it_cannot_read(save):
    with pytest.raises(ReducelabError, match="your own struct"):
        reducelab.trace(10, op=save(LOG_SUM_EXP), block=32)


def test_a_number_may_have_a_finish_too(device, save):
    text = OP.format(identity=0, combine="a + b") + "__device__ Acc finish(Acc a) { return -a; }"
    assert passing(device, 8, op=save(text), input=np.float32([3, -4])).value == -7


def test_a_float_accumulator_of_integers_may_round(device, save):
    text = "using Acc = float;\n" + OP.format(identity=0, combine="a + b")
    data = np.random.default_rng(0).integers(2**20, size=5000, dtype=np.int32)
    assert passing(device, 7, op=save(text), input=data).tolerance > 0
