"""Running a loop's turns together changes no bit, no counter and no finding."""

import random

import numpy as np
import pytest

from reducelab.sim.turns import retries, together
from tests.sim.running import run

STATE = "float s = 0, c = 0, m = -1e30f, p = 1; double d = 0; int k = 0, at = -1; unsigned h = 1;"
RESULTS = "".join(
    f"out[n + 8 * i + {number}] = {value};"
    for number, value in enumerate(
        [*(f"__float_as_int({name})" for name in "scmp"), "__double2loint(d)", "k", "at", "h"]
    )
)
# Each of these is quick when its turns run together.
ORDINARY = {
    "sum": "s += x;",
    "dot product": "s += x * f[n - 1 - j];",
    "in doubles": "d += (double)x * x;",
    "product": "p *= 1 + x / 64;",
    "count": "k += x > 0; h ^= in[j];",
    "max": "m = fmaxf(m, x);",
    "argmax": "if (x > m) { m = x; at = j; }",
    "argmax with ties": "float r = rintf(x); if (r > m || (r == m && j > at)) { m = r; at = j; }",
    "guarded load": "if (x > 0) s += f[j / 2];",
    "Welford": "k++; float e = x - c; c += e / k; s += e * (x - c);",
    "Kahan": "float y = x - c, u = s + y; c = (u - s) - y; s = u;",
    "online softmax": "float u = fmaxf(m, x); s = s * __expf(m - u) + __expf(x - u); m = u;",
    "neighbours": "s += x * c; c = x;",
    "store": "s += x; out[j] = __float_as_int(s);",
    "in place": "out[j] += in[j];",
    "total in memory": "out[n + 8 * i] += in[j];",
    "total in shared memory": "tile[t] += x;",
    "table": "s += x * tile[128 + j % 64];",
    "search": "if (x > 3.7f) break; k++;",
}
AWKWARD = {
    "hash": "h = h * 31 + in[j];",
    "the turn before's store": "if (j >= step) out[j] = out[j - step] + in[j];",
    "reads its store": "out[j] = in[j]; k += out[j & ~(step * 2)];",
    "race": "out[j / 2] = in[j];",
    "past the end": "s += f[j + 700];",
    "guarded store": "if (x > 0) out[j] = j;",
    "infinities": "s += x * 3e38f; p *= x * 1e9f;",
    "unwritten": "s += tile[128 + j / 4 % 128];",
    "race in shared memory": "tile[j % 128] = x;",
    "tangled": "if (x > m || (at & 3) == 0) { m = x; at &= j; }",
    "chase": "k = in[k] & 1023;",
}


def both_ways(statements, threads, blocks, turns, seed, monkeypatch):
    data = np.random.default_rng(seed).standard_normal(threads * blocks * turns + 5, np.float32)
    body = f"""const float* f = (const float*)in; {STATE} int step = gridDim.x * blockDim.x;
    __shared__ float tile[256];
    for (int j = t; j < 192; j += blockDim.x) tile[j] = j;
    __syncthreads();
    {'_Pragma("unroll 4")' * (seed % 2)} for (int j = i; j < n; j += step) {{ float x = f[j];
    {"".join(f"{{ {each} }}" for each in statements)} }}
    __syncthreads(); d += tile[in[0] & 127 ? t : 0]; {RESULTS}"""
    options = {"grid": blocks, "block": threads, "outputs": len(data) + 8 * threads * blocks}
    quick_out, quick = run(body, data=data.view(np.int32), **options)
    monkeypatch.setattr(together, "MOST_LANES", 0)
    slow_out, slow = run(body, data=data.view(np.int32), **options)
    assert np.array_equal(quick_out, slow_out)
    assert (quick.counters, quick.lines) == (slow.counters, slow.lines)
    assert [(f.kind, f.lines) for f in quick.findings] == [(f.kind, f.lines) for f in slow.findings]
    return slow.work / quick.work


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_loop_takes_much_less_work(name, monkeypatch):
    assert both_ways([ORDINARY[name]], 1, 1, 3000, 0, monkeypatch) > 2


@pytest.mark.parametrize("seed", range(26))
def test_any_loop_gives_the_same_either_way(seed, monkeypatch):
    chance = random.Random(seed)
    statements = [*chance.sample(list(ORDINARY.values()), 2), *[*AWKWARD.values()][seed // 2 :][:1]]
    chance.shuffle(statements)
    shape = chance.choice([(1, 1), (1, 3), (32, 1), (40, 2)])
    both_ways(statements, *shape, 300, seed, monkeypatch)


SWAP = """unsigned* cell = (unsigned*)out; unsigned old = *cell, assumed; float x = ((float*)in)[i];
do { assumed = old; float held = __uint_as_float(assumed); LEAVE
     old = atomicCAS(cell, assumed, __float_as_uint(NEW)); } while (old != assumed);"""


@pytest.mark.parametrize(
    ("leave", "new", "expected"),
    [
        ("", "held + x", np.sum),
        ("", "fmaxf(held, x)", np.max),
        ("if (held >= x) break;", "x", np.max),
    ],
)
def test_rivals_for_a_compare_and_swap_do_not_take_a_turn_each(leave, new, expected, monkeypatch):
    data = np.sort(np.random.default_rng(0).integers(-500, 900, 8192)).astype(np.float32)
    body = SWAP.replace("LEAVE", leave).replace("NEW", new)
    out, outcome = run(body, grid=32, block=256, data=data.view(np.int32))
    assert out.view(np.float32)[0] == expected(data) and not outcome.findings
    assert outcome.work < 100_000

    fractions = np.random.default_rng(1).standard_normal(128, np.float32).view(np.int32)
    lined_up = run(body, grid=2, block=64, data=fractions)[0]
    monkeypatch.setattr(retries, "FEWEST_RIVALS", 1000)
    assert lined_up[0] == run(body, grid=2, block=64, data=fractions)[0][0]
