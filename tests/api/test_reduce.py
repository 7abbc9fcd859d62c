"""`reducelab.reduce` on arrays from the host, against NumPy."""

import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.lib.stride_tricks import sliding_window_view

import reducelab
from reducelab import ReducelabError
from reducelab.formula.dtypes import DTYPES
from reducelab.formula.ops import BUILT_IN

ABSMAX = """
__device__ Acc identity() { return 0; }
__device__ Acc map(In x) { return fabsf(x); }
__device__ Acc combine(Acc a, Acc b) { return fmaxf(a, b); }
"""
VIEWS = {
    "plain": lambda x: x,
    "transposed": lambda x: x.T,
    "reversed": np.flip,
    "stepped": lambda x: x[..., ::2] if x.ndim else x,
    "shifted": lambda x: x[1:] if x.ndim else x,
    "broadcast": lambda x: np.broadcast_to(x, (3, *x.shape)),
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()) if x.dtype.kind != "V" else x,
}


@pytest.fixture
def reduce(device):
    return partial(reducelab.reduce, device=device.kind)


def numpy_answer(x, op, axis=None, keepdims=False):
    """NumPy's dtype, and its value when floats are reduced in 64 bits."""

    def answer(values):
        if op in ("l1", "l2_square"):
            wide = values.astype(values.sum().dtype)
            return np.sum(np.abs(wide) if op == "l1" else wide * wide, axis, keepdims=keepdims)
        return getattr(np, op)(values, axis, keepdims=keepdims)

    with warnings.catch_warnings(action="ignore"):
        plain = answer(x)
        if x.dtype.kind not in "fV" or op.startswith("arg"):
            return plain
        return answer(x.astype(np.float64)).astype(x.dtype.newbyteorder("="))


def assert_agrees(got, expected):
    assert (type(got), got.dtype, got.shape) == (type(expected), expected.dtype, expected.shape)
    if expected.dtype.kind in "fV":
        ulp = float(ml_dtypes.finfo(expected.dtype).eps)
        rtol = ulp if expected.dtype.itemsize == 2 else 64 * ulp
        np.testing.assert_allclose(got.astype(float), expected.astype(float), rtol, atol=rtol)
    else:
        np.testing.assert_array_equal(got, expected)


@st.composite
def jobs(draw):
    op, dtype = draw(st.sampled_from(list(BUILT_IN))), draw(st.sampled_from(list(DTYPES.values())))
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 4, 16, 33, 0]), max_size=3))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    if op == "prod" and dtype.floating:
        values = random.choice([-1.0, 1.0], shape)
    else:
        values = random.integers(-4 * dtype.signed, 5, shape)
    x = np.array(values).astype(dtype.numpy)
    if dtype.floating and x.size:
        for special in draw(st.lists(st.sampled_from([np.nan, np.inf, -np.inf, 0]), max_size=2)):
            x.flat[random.integers(x.size)] = special
    x = VIEWS[draw(st.sampled_from(list(VIEWS)))](x)
    axes = st.none() | st.integers(-x.ndim, x.ndim - 1) if x.ndim else st.none()
    if not op.startswith("arg"):
        axes |= arrays.valid_tuple_axes(x.ndim)
    return x, op, draw(axes), draw(st.booleans())


@settings(max_examples=100)
@given(job=jobs())
def test_it_agrees_with_numpy(reduce, job):
    try:
        expected = numpy_answer(*job)
    except ValueError:
        with pytest.raises(ValueError, match="zero-size") as raised:
            reduce(*job)
        assert isinstance(raised.value, ReducelabError)
    else:
        assert_agrees(reduce(*job), expected)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((70_001,), None), ((3000, 8), 1), ((2, 70_000), -1), ((5000, 7), 0), ((8, 6, 8, 6), (0, 2))],
)
def test_each_schedule_gives_a_tuple_for_a_tuple_of_ops(reduce, shape, axis):
    x = np.random.default_rng(0).integers(-50, 50, shape).astype(np.float32)
    ops = ("sum", "min", "max", "var")
    for op, got in zip(ops, reduce(x, ops, axis), strict=True):
        assert_agrees(got, numpy_answer(x, op, axis))


def test_a_tuple_of_one_op_gives_a_tuple_of_one(reduce):
    assert reduce([1, 2, 3], ("sum",)) == (6,)


def test_the_most_ops_fit_in_shared_memory(reduce):
    x = np.arange(12.0).reshape(3, 4)
    np.testing.assert_allclose(reduce(x, ("var",) * 16, 0), [x.var(0)] * 16)


@pytest.mark.parametrize("x", [7, True, 2.5, [[1, 2], [3, 4]], range(5), [], np.float16(3)])
def test_it_takes_what_asarray_takes(reduce, x):
    assert_agrees(reduce(x), np.sum(x))
    assert_agrees(reduce(x, axis=0, keepdims=True), np.sum(x, axis=0, keepdims=True))


def test_ties_go_to_the_first_index_of_the_view(reduce):
    x = np.zeros((40, 300), np.int8)
    x[[3, 3, 30], [7, 250, 2]] = 9
    for view in (x, x.T, x[::-1], x[:, ::-1]):
        assert reduce(view, "argmax") == view.argmax()


def test_fields_and_overlapping_windows(reduce):
    records = np.zeros(50, [("flag", "u1"), ("value", "f4")])
    records["value"] = np.arange(50)
    windows = sliding_window_view(np.arange(50), 9)
    assert_agrees(reduce(records["value"]), records["value"].sum())
    assert_agrees(reduce(windows, axis=1), windows.sum(1))


@pytest.mark.parametrize("length", [2, 5, 31])
def test_an_infinity_anywhere_makes_the_variance_nan(reduce, length):
    x = np.where(np.eye(length), np.float32("inf"), np.float32(1))
    assert np.isnan(reduce(x, "var", axis=0)).all() and np.isnan(reduce(x, "var", axis=1)).all()


def test_an_axis_may_be_a_numpy_integer_of_no_dimensions(reduce):
    assert reduce(np.ones((2, 3)), axis=np.array(1)).tolist() == [3, 3]


@pytest.mark.parametrize(
    ("x", "options", "kind", "words"),
    [
        ([1], {"axis": 1}, np.exceptions.AxisError, "no axis 1"),
        (1.0, {"op": "mean", "axis": 0}, np.exceptions.AxisError, "no axis 0"),
        ([[1]], {"axis": (0, -2)}, ValueError, "twice"),
        ([1], {"axis": 0.0}, TypeError, "integer"),
        ([], {"op": ("sum", "argmin")}, ValueError, "zero-size"),
        ([[1], [1, 2]], {}, ValueError, "not an array"),
        ([1j], {}, TypeError, "complex128"),
        (["1"], {}, TypeError, "dtype"),
        (np.ma.masked_less([1, 5], 2), {}, TypeError, "masked"),
        ([1], {"op": np.add}, TypeError, "op must be"),
        ([1], {"op": "median"}, ReducelabError, "no op 'median'"),
    ],
)
def test_an_error_is_both_ours_and_numpys(x, options, kind, words):
    with pytest.raises(kind, match=words) as raised:
        reducelab.reduce(x, **options)
    assert isinstance(raised.value, ReducelabError)


def test_a_readers_op_is_read_again_after_an_edit(reduce, tmp_path):
    path, x = tmp_path / "absmax.cuh", np.float32([[1, -7, 3], [2, 0, -1]])
    path.write_text(ABSMAX)
    assert reduce(x, (path, "sum")) == (7, -2)
    path.write_text(ABSMAX.replace("fabsf(x)", "x * x"))
    assert reduce(x, str(path), 1).tolist() == [49, 4]


def test_a_finding_is_an_error(tmp_path):
    path = tmp_path / "racy.cuh"
    racy = ABSMAX.replace("return fabsf(x);", "if (x > 99) seen = threadIdx.x; return fabsf(x);")
    path.write_text("__device__ int seen;" + racy)
    with pytest.raises(ReducelabError, match="race"):
        reducelab.reduce(np.full(999, 100, np.float32), path, device="sim")


def test_threads_get_their_own_answers(reduce):
    inputs = [np.full(20_000, k, np.float32) for k in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(reduce, inputs)) == [20_000 * k for k in range(8)]


def test_any_byte_but_zero_is_true(reduce):
    mask = np.array([[255, 0, 2], [0, 0, 1]], np.uint8).view(bool)
    assert reduce(mask, axis=1).tolist() == [2, 1]


def test_a_bfloat16_tensor_on_the_host(reduce, monkeypatch):
    values = np.arange(20).astype(ml_dtypes.bfloat16)

    class Tensor:
        is_cuda, dtype = False, "bfloat16"
        detach = resolve_conj = resolve_neg = lambda self: self
        view = staticmethod(values.view)

    torch = SimpleNamespace(Tensor=Tensor, bfloat16="bfloat16", int16=np.int16)
    monkeypatch.setitem(sys.modules, "torch", torch)
    total = reduce(Tensor())
    assert (total, total.dtype) == (190, values.dtype)
