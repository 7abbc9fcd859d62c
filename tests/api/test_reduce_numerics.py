"""`reducelab.reduce` on numbers that a plain kernel gets wrong."""

import multiprocessing
import threading
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

import reducelab

FAR_FROM_ZERO = {
    "prices": lambda random, n: np.float32(1e4 + random.standard_normal(n)),
    "seconds": lambda random, n: np.float32(1.7e9 + np.sort(random.uniform(0, 86400, n))),
    "one is missing": lambda random, n: np.float32([0, *np.linspace(1.7e9, 1.71e9, n - 1)]),
    "doubles": lambda random, n: 1.7e9 + random.random(n).cumsum() / 1e3,
    "nanoseconds": lambda random, n: 1_700_000_000 * 10**9 + random.integers(10**6, size=n),
    "i32": lambda random, n: np.int32(2 * 10**9 + random.integers(9, size=n)),
    "u16": lambda random, n: np.uint16(65535 - random.integers(9, size=n)),
    "i8": lambda random, n: np.int8(random.integers(9, size=n) - 128),
}


@pytest.fixture
def reduce(device):
    return partial(reducelab.reduce, device=device.kind)


def exact_variance(row):
    values = [Fraction(x) for x in row.tolist()]
    return float(sum(x * x for x in values) / len(row) - (sum(values) / len(row)) ** 2)


@pytest.mark.parametrize(
    ("kind", "shape", "axis"),
    [
        *((kind, (1, 20_001), 1) for kind in FAR_FROM_ZERO),
        *(("prices", *layout) for layout in [((200, 10), 1), ((40, 64), 1), ((300, 9), 0)]),
    ],
)
def test_a_variance_keeps_its_digits_far_from_zero(reduce, kind, shape, axis):
    x = FAR_FROM_ZERO[kind](np.random.default_rng(0), shape[0] * shape[1]).reshape(shape)
    _, got = reduce(x, ("max", "var"), axis)
    right = [exact_variance(row) for row in np.moveaxis(x, axis, 1)]
    np.testing.assert_allclose(got.astype(float), right, rtol=2.5 * np.finfo(got.dtype).eps)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i2", "f2", "u8"])
def test_a_variance_of_each_kind_of_packet(reduce, compiler, dtype):
    x = np.random.default_rng(0).integers(-200, 200, 40_000).astype(dtype)
    assert reduce(x, "var") == pytest.approx(x.var(dtype="f8"), 1e-3 if dtype == "f2" else 1e-14)


@pytest.mark.parametrize("n", [2, 5000])
def test_a_variance_at_the_ends_of_the_type(reduce, n):
    assert reduce(np.resize(np.float32([3e38, -3e38, -3e38]), n), "var") == np.inf
    assert reduce(np.full(n, 3e38, np.float32), "var") == 0


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_product_has_no_range_to_leave_on_the_way(reduce, dtype):
    limits = np.finfo(dtype)
    huge, tiny = 2.0 ** (limits.maxexp - 1), 2.0 ** (1 - limits.maxexp)
    for values, right in [
        (range(5000), 0),
        (range(1, 5000), np.inf),
        ([huge] * 2500 + [-3] + [tiny] * 2500, -3),
        ([huge, tiny] * 2500, 1),
        ([tiny] * 5000 + [np.inf], np.inf),
        ([limits.smallest_subnormal] + [1] * 5000, limits.smallest_subnormal),
        ([0] + [1] * 5000 + [np.inf], np.nan),
    ]:
        np.testing.assert_equal(reduce(np.array(values, dtype), "prod"), right)


def test_products_along_axes_fused_and_of_nothing(reduce):
    x = np.arange(600, dtype="f4").reshape(200, 3)
    assert reduce(x, ("prod", "max"), axis=0)[0].tolist() == [0, np.inf, np.inf]
    assert reduce(x[:0], "prod") == 1


def reduce_in_child():
    assert reducelab.reduce(np.ones(9), device="sim") == 9


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_while_another_thread_reduces_can_reduce(monkeypatch):
    from reducelab.api import reduce as module

    inside, forked, reduce_host = threading.Event(), threading.Event(), module.reduce_host

    def slowly(*arguments):
        if not inside.is_set():
            inside.set()
            forked.wait(0.3)
        return reduce_host(*arguments)

    monkeypatch.setattr(module, "reduce_host", slowly)
    thread = threading.Thread(target=reduce_in_child)
    thread.start()
    inside.wait()
    child = multiprocessing.get_context("fork").Process(target=reduce_in_child, daemon=True)
    child.start()
    forked.set()
    thread.join()
    child.join(60)
    assert child.exitcode == 0
