"""Doing what a race's finding says must remove the race."""

import random
import re

import pytest

from tests.sim.running import clean, run

EXCHANGE = """
__shared__ int tile[64]; int* cells = SPACE;
cells[t] = t;
BARRIER;
out[1024 + i] = cells[in[i]];"""


@pytest.mark.parametrize("space", ["tile", "out + 64 * b"])
def test_the_barrier_that_is_advised_is_the_smallest_that_works(space):
    body, advised = EXCHANGE.replace("SPACE", space), set()
    for seed in range(12):
        rng = random.Random(seed)
        partners = [thread % 64 ^ 1 for thread in range(1024)]
        crosses = rng.random() < 0.6
        partners[rng.randrange(1024)] ^= 32 * crosses  # one pair, in any block, spans two warps
        options = {"grid": 16, "block": 64, "data": partners, "outputs": 2048}
        (finding,) = run(body.replace("BARRIER", ""), **options)[1].findings
        barrier = re.search(r"__sync\w+\(\)", finding.fix)[0]
        assert barrier == ("__syncthreads()" if crosses else "__syncwarp()")
        clean(body.replace("BARRIER", barrier), **options)
        advised.add(finding.details["scope"])
    assert advised == {"warp", "block"}


@pytest.mark.parametrize("grid", [2, 2000])
def test_a_race_between_blocks_is_not_told_to_use_a_barrier(grid):
    (finding,) = run("out[i] = 1;\nin[i] = out[(i + 1) % n];", grid=grid, block=64)[1].findings
    assert finding.details["scope"] == "grid" and "__sync" not in finding.fix


def test_threads_that_update_one_variable_are_told_to_use_an_atomic():
    body = "__shared__ int sum; if (t == 0) sum = 0; __syncthreads();\nADD;\n"
    body += "__syncthreads(); out[t] = sum;"
    (finding,) = run(body.replace("ADD", "sum += in[t]"), block=64)[1].findings
    assert "atomic" in finding.fix and "__sync" not in finding.fix
    assert clean(body.replace("ADD", "atomicAdd(&sum, in[t])"), block=64)[0] == sum(range(64))


def test_a_statement_that_races_with_itself_is_told_to_split():
    body = "__shared__ int s[64]; s[t] = t; __syncthreads();\nSTEP;\nout[t] = s[t];"
    (finding,) = run(body.replace("STEP", "s[t] += s[63 - t]"), block=64)[1].findings
    assert "Split" in finding.fix and "__syncthreads" in finding.fix
    clean(body.replace("STEP", "int v = s[63 - t]; __syncthreads(); s[t] += v"), block=64)
