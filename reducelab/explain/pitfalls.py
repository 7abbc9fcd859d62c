"""Symptoms that no stage shows, but that people's own kernels often do."""

import math

from reducelab.devices.card import WARP
from reducelab.explain.advice import Advice
from reducelab.explain.profile import Profile, idle_share, ratio, sector_waste

LONG_SERIAL_RUN = 48
FEW_THREADS = 4096
MANY_TREES = 8


def serial(p: Profile) -> Advice | None:
    def alone(line: int) -> bool:
        counts = p.lines[line]
        loads = (counts["shared_loads"] + counts["global_load_requests"]) / p.blocks
        steps = counts["block_instructions"] / p.blocks
        long = steps >= LONG_SERIAL_RUN and loads >= p.block / 8
        one_a_warp = idle_share(counts) > 1 - 1.5 / WARP
        one_a_block = ratio(counts, "lone_instructions", "block_instructions") > 0.9
        return long and (one_a_warp or one_a_block) and steps * p.blocks >= p.n / 64

    if not (lines := tuple(filter(alone, p.lines))):
        return None
    steps = sum(p.lines[line]["warp_instructions"] for line in lines) / p.blocks
    return Advice(
        "serial",
        "one thread does the work",
        f"A single lane runs {steps:,.0f} instructions a block, one after another.",
        "Give every thread an element, and combine them as a tree: a block then takes log n steps.",
        1,
        lines,
    )


def contended_atomics(p: Profile) -> Advice | None:
    in_global, conflicts = p.totals["global_atomic_lanes"], p.totals["atomic_conflicts"]
    every_thread = conflicts >= p.threads / 8
    if not every_thread and (in_global < 2 * p.blocks or in_global < p.n / 128):
        return None
    count = (in_global + p.totals["shared_atomic_lanes"]) / p.blocks
    return Advice(
        "atomics",
        "contended atomics",
        f"A block makes {count:,.0f} atomic updates, and those at one address take turns.",
        "Reduce within the block first, with shuffles, and let one thread make one atomic.",
        8,
        p.hottest("atomics"),
    )


def tree_in_global_memory(p: Profile) -> Advice | None:
    stores = p.totals["global_store_lanes"]
    if stores < p.threads / 4 or stores <= 4 * p.blocks:
        return None
    return Advice(
        "global-tree",
        "partial results go through global memory",
        f"A block makes {stores / p.blocks:,.0f} stores to global memory, where one would do.",
        "Load each element once, and keep the tree in shared memory.",
        3,
        p.hottest("global_stores"),
    )


def uncoalesced(p: Profile) -> Advice | None:
    together = ratio(p.totals, "global_load_lanes", "global_load_requests") >= 2
    if not together or (waste := sector_waste(p.totals)) < 1.5:
        return None
    sectors = ratio(p.totals, "global_load_sectors", "global_load_requests")
    return Advice(
        "uncoalesced",
        "uncoalesced loads",
        f"A warp's load touches {sectors:.3g} sectors, {waste:.2g} times the bytes that it wants.",
        "Coalesce: let neighbouring threads read neighbouring elements, and stride by the whole "
        "grid in place of giving each thread a run of its own.",
        7,
        p.hottest("global_load_sectors"),
    )


def tree_for_every_tile(p: Profile) -> Advice | None:
    barriers = p.per_block("block_barriers")
    if barriers < MANY_TREES * math.log2(max(p.block, WARP)):
        return None
    return Advice(
        "many-trees",
        "a tree for every tile",
        f"A block waits at {barriers:,.0f} barriers, far more than one tree needs.",
        "Let each thread add all of its elements into a register, and run the tree once, after "
        "the loop.",
        7,
        p.hottest("barriers"),
    )


def few_threads(p: Profile) -> Advice | None:
    if p.threads >= FEW_THREADS or not p.cascades:
        return None
    return Advice(
        "few-threads",
        "too few threads",
        f"The grid has only {p.threads:,}, which leaves most of a card idle.",
        "Launch as many blocks as the card holds at once: `grid=card` in the launch line.",
        7,
    )
