"""From counters to the next thing to try. Each rule looks for one symptom; the worst come first."""

import math
from collections.abc import Callable, Iterable

from reducelab.devices.card import WARP
from reducelab.explain import pitfalls
from reducelab.explain.advice import Advice
from reducelab.explain.profile import Profile, idle_share, ratio

TREE_LEVELS = 3
"""A gap that takes this many sizes is a tree's stride, and not a struct's or a padded row's."""
WIDEST_LOAD = 16


def advise(profile: Profile) -> list[Advice]:
    """Every symptom that shows. The first is the one to treat."""
    return [advice for rule in _RULES if (advice := rule(profile))] or [_memory(profile)]


def _divergence(p: Profile) -> Advice | None:
    if len(p.patterns.lane_gaps) < TREE_LEVELS:
        return None
    return Advice(
        "divergence",
        "divergent warps",
        f"The working threads are scattered, up to {max(p.patterns.lane_gaps)} lanes apart: warps "
        f"split {p.per_block('divergent_branches'):.3g} times a block, and "
        f"{idle_share(p.totals):.0%} of their lanes idle.",
        "Give the work to contiguous threads, so that whole warps work and the others skip it.",
        2,
        _sorted(p.patterns.lane_gaps.values()),
    )


def _bank_conflicts(p: Profile) -> Advice | None:
    share = ratio(p.totals, "bank_conflicts", "shared_wavefronts")
    if share < 0.2 and len(p.patterns.slot_gaps) < TREE_LEVELS:
        return None
    evidence = (
        f"Lanes queue for a bank in {p.per_block('bank_conflicts'):,.0f} of a block's "
        f"{p.per_block('shared_wavefronts'):,.0f} shared-memory wavefronts."
        if share
        else f"Neighbouring lanes reach up to {max(p.patterns.slot_gaps)} slots apart. This tile "
        "is too small for them to meet in a bank, but in any larger one they will."
    )
    return Advice(
        "bank-conflicts",
        "bank conflicts",
        evidence,
        "Use sequential addressing: halve the stride, so that neighbouring lanes touch "
        "neighbouring slots.",
        3,
        p.hottest("bank_conflicts") or _sorted(p.patterns.slot_gaps.values()),
    )


def _idle_after_loading(p: Profile) -> Advice | None:
    if p.elements_per_thread >= 1.5 or not _has_shared_tree(p):
        return None
    return Advice(
        "idle-threads",
        "idle threads",
        "Each thread loads one element, and half of them never combine anything.",
        "Do the first add while loading: take two elements a thread, in half as many blocks.",
        4,
        p.hottest("global_load_requests"),
    )


def _barriers(p: Profile) -> Advice | None:
    barriers = p.per_block("block_barriers")
    if p.cascades or barriers < max(4, math.log2(p.block) - 2):
        return None
    return Advice(
        "barriers",
        "block barriers",
        f"A block waits at {barriers:.3g} barriers, though its last levels fit in one warp.",
        "Unroll the last warp: let it finish alone, with __syncwarp() between levels.",
        5,
        p.hottest("barriers"),
    )


def _loop_overhead(p: Profile) -> Advice | None:
    if p.cascades or not p.patterns.barrier_loops:
        return None
    return Advice(
        "loop-overhead",
        "loop overhead",
        "The tree is still a loop, whose stride, test and addresses are worked out at run time: "
        f"a block takes {p.per_block('branches'):,.0f} branches.",
        "Fix the block size at compile time, so that the compiler unrolls every level.",
        6,
        _sorted([p.patterns.barrier_loops]),
    )


def _few_elements(p: Profile) -> Advice | None:
    if p.cascades:
        return None
    return Advice(
        "few-elements",
        "too little work for each thread",
        f"A thread takes {p.elements_per_thread:.2g} of the elements, and a block then pays for a "
        f"whole reduction: {p.totals['warp_instructions'] * WARP / p.n:,.0f} instruction slots "
        "for each element.",
        "Cascade: launch only as many blocks as the card holds, and let each thread add many "
        "elements in a grid-stride loop.",
        7,
        p.hottest("global_load_requests"),
    )


def _shared_tail(p: Profile) -> Advice | None:
    if not _has_shared_tree(p):
        return None
    return Advice(
        "shared-tail",
        "the last warp talks through shared memory",
        f"A block makes {p.per_block('block_shared_loads'):,.0f} shared loads in a row, and no "
        "shuffle.",
        "Finish with warp shuffles, and merge each block's total with one atomic, so that no "
        "second launch is needed.",
        8,
        p.hottest("shared_loads"),
    )


def _narrow_loads(p: Profile) -> Advice | None:
    width = ratio(p.totals, "global_load_bytes", "global_load_lanes")
    if width >= 0.75 * WIDEST_LOAD:
        return None
    return Advice(
        "narrow-loads",
        "narrow loads",
        f"A thread's load brings {width:.2g} bytes, so few bytes are in flight at once.",
        f"Use wide loads of {WIDEST_LOAD} bytes, such as float4, and ask for several before "
        "using any.",
        9,
        p.hottest("global_load_requests"),
    )


def _memory(p: Profile) -> Advice:
    return Advice(
        "memory",
        "memory itself",
        "The counters show no other waste: what is left is reading the input once.",
        "Get more from each read: fuse this reduction with others over the same input.",
        10,
        p.hottest("global_load_requests"),
    )


def _has_shared_tree(p: Profile) -> bool:
    return not p.totals["shuffles"] and p.per_block("block_shared_loads") >= TREE_LEVELS


def _sorted(groups: Iterable[set[int]]) -> tuple[int, ...]:
    return tuple(sorted({line for group in groups for line in group if line}))


_RULES: tuple[Callable[[Profile], Advice | None], ...] = (
    pitfalls.serial,
    pitfalls.contended_atomics,
    pitfalls.tree_in_global_memory,
    pitfalls.uncoalesced,
    _divergence,
    _bank_conflicts,
    pitfalls.tree_for_every_tile,
    _idle_after_loading,
    _barriers,
    _loop_overhead,
    _few_elements,
    _shared_tail,
    pitfalls.few_threads,
    _narrow_loads,
)
