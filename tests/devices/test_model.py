from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reducelab.devices.card import built_in_cards, load_card
from reducelab.devices.choose import choose_device
from reducelab.devices.model.estimate import LAUNCH_US, estimate
from reducelab.devices.model.published import paper_speedups, published
from reducelab.harness.case import Case, attempt
from reducelab.harness.configure import configure
from reducelab.harness.kernels import open_kernel
from reducelab.harness.settings import DEFAULT_N, Settings
from reducelab.sim.outcome import COUNTERS

H100 = load_card("h100")
cards = st.sampled_from(built_in_cards())
counters = st.dictionaries(st.sampled_from(list(COUNTERS)), st.integers(0, 2**40))
shapes = st.tuples(st.integers(0, 2**31), st.integers(1, 1024), st.integers(0, 2**16))


def streaming(nbytes, width, loads_in_flight, block):
    """The counters of a kernel that does little but load."""
    requests = nbytes // (32 * width)
    turns = nbytes // (block * width)
    return {
        "warp_instructions": 4 * requests,
        "global_load_requests": requests,
        "global_load_sectors": nbytes // 32,
        "global_load_bytes": nbytes,
        "block_instructions": 4 * turns,
        "block_load_waits": turns // loads_in_flight,
    }


@given(cards, shapes, counters)
def test_nothing_beats_the_peak_or_the_launch(card, shape, counts):
    time_us = estimate(card, *shape, counts).time_us
    assert time_us >= LAUNCH_US
    nbytes = min(
        size * (counts.get(f"global_load_{unit}", 0) - counts.get(f"global_reload_{unit}", 0))
        for unit, size in (("bytes", 1), ("sectors", 32))
    )
    assert nbytes / time_us / 1e3 < card.bandwidth_gbs


@given(cards, shapes, counters, st.sampled_from(["clock_mhz", "bandwidth_gbs", "sms"]))
def test_a_better_card_is_never_slower(card, shape, counts, fact):
    better = replace(card, **{fact: 2 * getattr(card, fact)})
    assert estimate(better, *shape, counts).time_us <= estimate(card, *shape, counts).time_us


def test_one_block_with_a_long_loop_waits_for_memory():
    alone = estimate(H100, 1, 256, 0, streaming(2**24, 4, 1, 256))
    assert alone.bound == "latency"
    assert 1 < 2**24 / alone.time_us / 1e3 < 5


def test_it_takes_wide_loads_in_flight_to_reach_the_peak():
    def share_of_peak(width, in_flight):
        time_us = estimate(H100, 1056, 256, 0, streaming(2**30, width, in_flight, 256)).time_us
        return 2**30 / time_us / 1e3 / H100.bandwidth_gbs

    assert share_of_peak(4, 1) < 0.7
    assert share_of_peak(16, 4) > 0.9


def test_scattered_loads_are_slower_but_cache_softens_it():
    coalesced = streaming(2**30, 4, 8, 256)
    scattered = coalesced | {"global_load_sectors": 8 * coalesced["global_load_sectors"]}
    fast, slow = (estimate(H100, 1056, 256, 0, each).time_us for each in (coalesced, scattered))
    assert 2 < slow / fast < 8


def test_atomics_on_one_address_queue():
    n = 2**22
    apart = streaming(4 * n, 4, 1, 256) | {"atomics": n // 32, "global_atomic_lanes": n}
    together = apart | {"atomic_conflicts": n // 32 * 31}
    queued = estimate(H100, n // 256, 256, 0, together)
    assert queued.bound == "atomics"
    assert queued.time_us > 10 * estimate(H100, n // 256, 256, 0, apart).time_us


def test_a_later_pass_finds_its_input_in_l2_if_it_fits():
    def gain(nbytes):
        launch = H100, 1, 256, 0, streaming(nbytes, 4, 1, 256)
        return estimate(*launch).time_us / estimate(*launch, later_pass=True).time_us

    assert gain(2**20) > 2
    assert gain(2**30) == 1


@pytest.fixture(scope="module")
def trees():
    """Stages 1 to 6 at the default size. Their launches are the same on every card."""
    device = choose_device("sim")
    programs = [configure(open_kernel(stage), Settings()) for stage in range(1, 7)]
    case = Case.generate(programs[0].op, (DEFAULT_N,))
    return case, [attempt(program, case, device) for program in programs]


@pytest.mark.parametrize("card", built_in_cards(), ids=lambda card: card.name)
def test_the_default_ladder_climbs(card, trees):
    case, attempts = trees
    device = choose_device("sim", card)
    cascade = attempt(configure(open_kernel(7), Settings()), case, device)
    times = [device.time(each.launches, each.outcomes).total_us for each in [*attempts, cascade]]
    assert all(later <= earlier for earlier, later in pairwise(times))
    # Where stage 1 already has a third of the peak, no kernel can be three times as fast.
    at_peak_us = case.data.nbytes / card.bandwidth_gbs / 1e3
    assert (3 if times[0] > 3.5 * at_peak_us else 2) < times[0] / times[-1] < 9


def test_every_published_row_credits_its_source():
    assert len(published()) == 37
    assert all(row.source for row in published())


def test_the_paper_speeds_up_thirty_times():
    assert list(paper_speedups()) == [1, 2, 3, 4, 5, 6, 7]
    assert paper_speedups()[7] == pytest.approx(30.05, abs=0.01)
