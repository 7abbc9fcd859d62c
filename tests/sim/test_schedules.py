"""An answer that depends on the order of blocks, warps or lanes shows under some schedule."""

import pytest

from reducelab.sim.kernel import LaunchRefused
from reducelab.sim.schedule import Schedule, worth_trying
from tests.sim.running import build, clean, faults, run

BEFORE = """__device__ int total, count; __device__ volatile int flag;"""
COOPERATIVE = "#include <cooperative_groups.h>\nnamespace cg = cooperative_groups;"
ADD, FENCE = "atomicAdd(&total, i + 1);", "__threadfence();"
COLLECT, TICKET = "*out = atomicAdd(&total, 0);", "atomicAdd(&count, 1)"
SHARED = "__shared__ int total, count; if (!t) total = count = 0; __syncthreads();"


def wait_for(arrivals):
    return f"while (atomicAdd(&count, 0) < {arrivals}) {{}} {FENCE}"


# In each, UNITS blocks or warps add to a total, and ME is the number of one.
WRONG = {
    "the highest collects": f"{ADD} {FENCE} if (ME == UNITS - 1) {COLLECT}",
    "the lowest collects": f"{ADD} {FENCE} if (ME == 0) {COLLECT}",
    "the lowest clears": f"if (ME == 0) atomicExch(&total, 0); {ADD} {FENCE}"
    f"if ({TICKET} == UNITS - 1) {COLLECT}",
    "a ticket too early": f"{ADD} {FENCE} if ({TICKET} == UNITS - 2) {COLLECT}",
    "too few arrivals": f"{ADD} {FENCE} {TICKET}; if (ME == 0) {{ {wait_for('UNITS - 1')} {COLLECT} }}",  # noqa: E501
    "the ticket before the work": f"int k = {TICKET}; {FENCE} {ADD} if (k == UNITS - 1) {COLLECT}",
    "cleared too soon": f"{ADD} {FENCE} {TICKET}; {wait_for('UNITS')}"
    f"if (ME == 0) {{ {COLLECT} atomicExch(&count, 0); }}",
    "ready too soon": f"if (ME == 0) {{ {TICKET}; {FENCE} atomicExch(&total, 0); }} {wait_for(1)}"
    f"{ADD} {FENCE} if ({TICKET} == UNITS) {COLLECT}",
}
RIGHT = {
    "the last to arrive collects": f"{ADD} {FENCE} if ({TICKET} == UNITS - 1) {COLLECT}",
    "all arrive": f"{ADD} {FENCE} {TICKET}; if (ME == 0) {{ {wait_for('UNITS')} {COLLECT} }}",
    "a lock": f"while (atomicCAS(&count, 0, 1)) {{}} {FENCE} *out += i + 1; {FENCE}"
    "atomicExch(&count, 0);",
    "in turn": f"{wait_for('ME')} *out += i + 1; {FENCE} {TICKET};",
}
LEVELS = {
    "blocks": ("if (t) return;", "b", "gridDim.x", {"grid": 7, "block": 32}),
    "warps": (SHARED + "if (t % 32) return;", "t / 32", "blockDim.x / 32", {"block": 7 * 32}),
}


def results(body, **options):
    """What each schedule that is worth trying gives: out[0], or the kinds of its findings."""
    kernel, _ = build(body, options.get("before", ""))
    runs = [run(body, schedule=s, **options) for s in (None, *worth_trying(kernel.program.signals))]
    return {tuple(f.kind for f in outcome.findings) or int(out[0]) for out, outcome in runs}


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", [*WRONG, *RIGHT])
def test_only_a_right_protocol_gives_the_total_under_every_schedule(name, level):
    opening, me, units, shape = LEVELS[level]
    body = opening + (WRONG | RIGHT)[name].replace("ME", me).replace("UNITS", units)
    seen = results(body, before=BEFORE, **shape)
    assert (seen == {sum(range(1, 7 * 32, 32))}) == (name in RIGHT), seen


def test_the_highest_lane_need_not_be_served_last():
    body = "int before = atomicAdd(&total, 1); if (WHO == 31) *out = before + 1;"
    assert len(results(body.replace("WHO", "t"), before=BEFORE)) > 1
    assert results(body.replace("WHO", "before"), before=BEFORE) == {32}


def test_a_large_grid_has_stragglers_too():
    body = "if (t) return;" + WRONG["too few arrivals"].replace("ME", "b")
    assert len(results(body.replace("UNITS", "gridDim.x"), before=BEFORE, grid=300)) > 1


@pytest.mark.parametrize("body", ["out[i] = in[i];", "atomicAdd(out, in[i]);"])
def test_no_schedule_is_worth_trying_where_order_cannot_matter(body):
    assert worth_trying(build(body)[0].program.signals) == ()


def test_activemask_is_not_to_be_trusted_after_divergence():
    body = """
    int v = 0;
    if (i < n) v = in[i];
    MEET; unsigned mask = __activemask();
    v = __popc(__ballot_sync(mask, v >= 0));
    if (t == 0) *out = v;"""
    assert len(results(body.replace("MEET", ""), data=range(20))) == 2
    assert results(body.replace("MEET", ""), data=range(32)) == {32}
    assert results(body.replace("MEET", "__syncwarp()"), data=range(20)) == {32}


def test_coalesced_groups_are_right_however_the_lanes_come():
    body = """
    if (in[i] % 3) return;
    auto group = cg::coalesced_threads();
    int sum = cg::reduce(group, in[i], cg::plus<int>());
    if (group.thread_rank() == 0) atomicAdd(out, sum);"""
    before = "#include <cooperative_groups/reduce.h>\n" + COOPERATIVE
    assert results(body, before=before, grid=2, block=64) == {sum(range(0, 128, 3))}


@pytest.mark.parametrize("schedule", [None, Schedule("highest first")])
def test_a_wait_for_a_block_that_cannot_start_is_a_hang(schedule):
    options = {"before": BEFORE, "grid": 20, "resident": 6, "schedule": schedule}
    arrive = f"if (t) return; {ADD} {FENCE} {TICKET};"
    (finding,) = run(arrive + wait_for("gridDim.x"), **options)[1].findings
    assert finding.kind == "hang" and finding.details["resident"] == 6
    only_one_waits = arrive + f"if (b == 0) {{ {wait_for('gridDim.x')} {COLLECT} }}"
    assert clean(only_one_waits, **options)[0] == sum(range(1, 20 * 32, 32))


def test_a_grid_barrier_orders_the_whole_grid():
    body = """
    for (int k = 0; k < 3; ++k) {
        out[i] += 1; SYNC;
        int other = out[(i + 70) % n]; SYNC;
        out[i] += other; }"""
    options = {"before": COOPERATIVE, "grid": 5, "block": 64}
    synced = body.replace("SYNC", "cg::this_grid().sync()")
    assert results(synced, **options) == {14}
    assert {kind for kind, _ in faults(body.replace("SYNC", "__syncthreads()"), **options)} == {
        "race"
    }
    with pytest.raises(LaunchRefused, match="holds 4 of these blocks"):
        run(synced, resident=4, **options)
