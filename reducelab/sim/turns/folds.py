"""First guesses for an accumulator that is a plain sum or product."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from reducelab.sim.frame import Frame
from reducelab.sim.instructions.rounding import odd_float, odd_product
from reducelab.sim.instructions.types import F32, F64
from reducelab.sim.lanes import Array, Value
from reducelab.sim.operands import typed_reader
from reducelab.sim.ptx.syntax import Instruction
from reducelab.sim.turns.accumulators import Chain
from reducelab.sim.turns.body import Node
from reducelab.sim.turns.recurrence import running
from reducelab.sim.turns.rehearsal import Rehearsal

_FOLDS = re.compile(r"(add|mul|fma)\.(?:rn\.)?(?:ftz\.)?(f32|f64)")
_LANES_WORTH_A_LOOP = 8
_AT_ONCE, _ONE_BY_ONE = 4096, 256  # terms


def fold(
    chain: Chain, rehearsal: Rehearsal, by_turn: Callable[[Value], Array], starts: Array
) -> None:
    """Fill in `starts` from its first row, by NumPy's own running total."""
    forms = {_FOLDS.fullmatch(i.opcode) and i.name == "mul" for _, i, _ in chain if i}
    if len(forms) != 1 or None in forms or starts.dtype.kind != "f":
        return
    if any(i and i.name == "fma" and passed != 2 for _, i, passed in chain):
        return
    ufunc, nothing = (np.multiply, 1.0) if forms == {True} else (np.add, -0.0)
    links = _taken(chain, rehearsal.values)
    anywhere = by_turn(reduce(np.logical_or, (taken for *_, taken in links))).any(axis=0)
    busy: tuple[Any, ...] = (slice(None), ...) if anywhere.all() else (slice(None), anywhere)
    if np.count_nonzero(anywhere) == 1:  # slices give views, where a mask would copy
        busy = (slice(None), *(slice(k, k + 1) for k in np.argwhere(anywhere)[0]))
    firsts = starts[busy]
    if not firsts.size:
        return
    # A float's fma adds a product that has all of a double's digits.
    in_double = starts.dtype == F32 and any(link[1].name == "fma" for link in links)
    terms: Array = np.empty(
        (len(firsts), len(links), *firsts.shape[1:]), F64 if in_double else starts.dtype
    )
    for number, (node, instruction, passed, taken) in enumerate(links):
        frame, values = Frame(rehearsal, rehearsal.lanes, {}, set()), rehearsal.values
        frame.update((register, values[n]) for register, n in node.reads.items() if n in values)
        term, *factor = (
            by_turn(typed_reader(source, starts.dtype)(frame))[busy]
            for position, source in enumerate(instruction.sources)
            if position != passed
        )
        if factor:
            term = term.astype(F64) * factor[0] if in_double else odd_product(term, *factor)
        terms[:, number] = term if taken.all() else np.where(by_turn(taken)[busy], term, nothing)
    terms = terms.reshape(-1, *firsts.shape[1:])
    terms[:1] = ufunc(firsts[:1], terms[:1])
    totals = _sums_of_doubles(terms) if in_double else running(ufunc, terms)
    starts[1:][busy] = totals[len(links) - 1 : -1 : len(links)]


def _taken(chain: Chain, values: dict[str, Value]) -> list[tuple[Node, Instruction, int, Value]]:
    """The chain's instructions, each with the lanes whose value comes that way."""
    ways: dict[str, Value] = defaultdict(np.bool_)
    ways.update(dict.fromkeys(chain[-1][0].writes.values(), np.True_))
    links = []
    for node, instruction, passed in reversed(chain):
        (taken,) = (ways[name] for name in node.writes.values())
        if node.choice:
            condition, chosen, other = node.choice
            ways[chosen] = ways[chosen] | taken & values[condition]
            ways[other] = ways[other] | taken & ~values[condition]
            continue
        if instruction:
            links.append((node, instruction, passed, taken))
        for name in node.reads.values():
            ways[name] = ways[name] | taken
    return links[::-1]


def _sums_of_doubles(terms: Array) -> Array:
    """Running totals down the rows, each rounded to a float."""
    if terms[0].size >= _LANES_WORTH_A_LOOP:
        return running(np.add, terms, F32)
    return np.apply_along_axis(_sum_in_one_lane, 0, terms)


def _sum_in_one_lane(terms: Array) -> Array:
    """A term that was rounded to odd serves as well as the double, unless the total is small."""
    totals: Array = odd_float(terms)
    totals[0] = terms[0]
    cells, rounded, done = totals.data, totals.copy(), 1
    while done < len(terms):
        some = slice(done, done + _AT_ONCE)
        totals[some] = rounded[some]
        found = totals[done - 1 : some.stop]
        np.add.accumulate(found, out=found)
        missed = (found[:-1] + terms[some]).astype(F32) != found[1:]
        if not missed.any() or not np.isfinite(found[0]):
            done = some.stop
            continue
        done += int(missed.argmax())
        for position, term in enumerate(terms[done : done + _ONE_BY_ONE].tolist(), done):
            cells[position] = cells[position - 1] + term
        done += _ONE_BY_ONE
    return totals
