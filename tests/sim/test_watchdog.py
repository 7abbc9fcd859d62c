"""A launch that never ends is a hang. One that is merely slow is not."""

import pytest

from tests.sim.running import run


def ending(body, **options):
    _, outcome = run(body, **options)
    (finding,) = outcome.findings
    assert not outcome.finished
    if finding.details.get("too_slow"):
        return "too slow", outcome.work
    assert finding.kind == "hang"
    return "proven" if finding.details["proven"] else "evident", outcome.work


@pytest.mark.parametrize(
    "body",
    [
        "for (unsigned s = n; s != 3; s /= 2) out[t] += s;",
        "while (atomicAdd(out, 0) == 0) {}",
        "if (t == 0) while (*(volatile int*)out == 0) {}\n__syncthreads(); if (t == 1) *out = 1;",
        "while (atomicCAS(out, 0, 1)) {}",
    ],
)
def test_a_state_that_comes_back_is_a_hang_at_once(body):
    verdict, work = ending(body)
    assert verdict == "proven" and work < 100_000


@pytest.mark.parametrize(
    "loop", ["for (unsigned k = 1; k != n; k += 2)", "for (unsigned char k = 0; k < 9 * n; ++k)"]
)
def test_a_counter_that_misses_its_bound_is_a_hang(loop):
    assert ending(loop + "atomicAdd(out, 1);", work_limit=200_000)[0] != "too slow"


def test_a_spin_that_keeps_writing_is_an_evident_hang_long_before_the_limit():
    body = "while (atomicAdd(out, 0) == 0) atomicAdd(out + 1, 1);"
    verdict, work = ending(body, work_limit=10**8)
    assert verdict == "evident" and work < 10**6


@pytest.mark.parametrize(
    "body",
    [
        "for (unsigned k = 0; k < n << 20; ++k) atomicAdd(out, 1);",
        "for (unsigned k = n << 20; k != 0; k -= 2) atomicAdd(out, 1);",
        "for (int a = 0; a < n << 20; ++a) for (int k = 0; k < n / 4; ++k) atomicAdd(out, 1);",
        "while (atomicAdd(out, 1) < n << 20) {}",
        "while (atomicCAS(out, 0, 1)) {} __threadfence(); atomicExch(out, 0);",
    ],
)
def test_progress_is_never_called_a_hang(body):
    assert ending(body, block=1024, work_limit=100_000)[0] == "too slow"
