import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reducelab.formula.dtypes import DTYPES, find_dtype
from reducelab.formula.inputs import rounded_to_exact
from reducelab.formula.ops import BUILT_IN, find_op
from reducelab.formula.reference import reference
from reducelab.harness.case import Case

NUMBERS = [name for name in DTYPES if name != "bool"]


def case(op, dtype, shape, axis=None, seed=0):
    return Case.generate(find_op(op, find_dtype(dtype)), shape, axis, seed)


@settings(max_examples=150)
@given(
    st.sampled_from(list(BUILT_IN)),
    st.sampled_from(NUMBERS),
    st.integers(2, 3000),
    st.integers(0, 9),
)
def test_inputs_are_exact_never_zero_and_not_weak(op, dtype, n, seed):
    made = case(op, dtype, (3, n), 1, seed)
    assert made.data.dtype == DTYPES[dtype].numpy
    assert made.data.astype(np.float64).all()
    assert not made.weak()
    assert op == "var" or not made.expected[0].tolerance(10**6).any()


@pytest.mark.parametrize("n", [1000, 2**22, 2**23 + 1, 2**24 + 7])
def test_a_float_sum_is_the_same_in_any_order_and_notices_one_element(n):
    made = case("sum", "f32", (n,))
    (total,) = made.expected[0].values
    assert made.data.sum() == made.data[::-1].cumsum()[-1] == total
    assert made.data[1:].sum() != total
    assert len(np.unique(made.data[:1000])) > 1


def test_a_float_product_cannot_overflow_in_any_order():
    data = np.sort(np.abs(case("prod", "f32", (10**5,)).data))
    assert 0 < data.cumprod().min() <= data[::-1].cumprod().max() < np.inf


def test_extremes_expose_an_identity_of_zero_and_arg_ops_have_ties():
    assert case("max", "f32", (1000,)).data.max() < 0 < case("min", "i32", (1000,)).data.min()
    data = case("argmax", "i8", (1000,)).data
    assert (data == data.max()).sum() > 1


def test_the_seed_decides():
    first, again, other = (case("sum", "i32", (100,), seed=seed).data for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@given(
    st.sampled_from(["sum", "mean", "l1", "l2_square", "sum,l2_square,max"]),
    st.sampled_from(["f16", "bf16", "f32", "f64"]),
    st.integers(1, 3000),
    st.integers(-3, 3),
)
def test_a_rounded_copy_of_any_data_has_exact_sums_and_no_zeros(op, dtype, n, power):
    op = find_op(op, find_dtype(dtype))
    data = (np.random.default_rng(n).standard_normal((2, n)) * 10.0**power).astype(op.dtype.numpy)
    rounded = rounded_to_exact(op, data, (1,))
    assert rounded.astype(np.float64).all()
    assert (np.signbit(rounded) == np.signbit(data)).all()
    assert not any(each.tolerance(n).any() for each in reference(op, rounded))
