"""Apply many lanes' atomic operations as if one after another, in lane order."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

from reducelab.sim.instructions.table import operation
from reducelab.sim.lanes import Array, Value
from reducelab.sim.operands import Unsupported

Update = Callable[..., Value]
"""Given what a cell holds and a lane's operands: what it holds next."""
Chain = Callable[[Value, list[Array]], Array]
"""Given what a cell holds and many lanes' operands: what it holds before and after each."""
Apply = Callable[[Array, Array, list[Array], bool], tuple[Array, Array]]

_FEW_SWAPS = 4
_UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_UPDATES: dict[str, Update] = {
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: np.where(old == expected, new, old),
    "inc": lambda old, limit: (old + 1) * (old < limit),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
}


def atomic_operation(modifiers: list[str]) -> Apply:
    """Takes each lane's cell, what it holds and the operands; gives what each saw and left."""
    name = next((m for m in modifiers if m in _UFUNCS or m in _UPDATES), None)
    if name is None or any(modifier in ("v2", "v4", "v8") for modifier in modifiers):
        raise Unsupported
    if modifiers[-1] in ("f16x2", "bf16", "bf16x2"):  # NumPy holds these as plain bits
        packed = operation(f"{name}.{modifiers[-1]}")
        if packed is None:
            raise Unsupported
        return partial(_in_order, packed.compute, partial(_one_by_one, packed.compute))
    if name in _UFUNCS:
        return partial(_with_ufunc, _UFUNCS[name])
    chains: dict[str, Chain] = {"cas": _compare_and_swap, "exch": _exchange}
    chain = chains.get(name, partial(_one_by_one, _UPDATES[name]))
    return partial(_in_order, _UPDATES[name], chain)


def _with_ufunc(
    ufunc: np.ufunc, cells: Array, before: Array, operands: list[Array], answered: bool
) -> tuple[Array, Array]:
    cells = cells - cells.min()
    if answered or (span := int(cells.max()) + 1) > 8 * len(cells):

        def chain(start: Value, operands: list[Array]) -> Array:
            return ufunc.accumulate(np.append(start, operands[0]), dtype=before.dtype)

        return _in_order(ufunc, chain, cells, before, operands, answered)
    table = np.empty(span, before.dtype)  # nobody asks what they saw, so no sorting is needed
    table[cells] = before
    ufunc.at(table, cells, operands[0])
    return before, table[cells]


def _in_order(
    update: Update, chain: Chain, cells: Array, before: Array, operands: list[Array], answered: bool
) -> tuple[Array, Array]:
    order = np.argsort(cells, kind="stable")
    cells, operands = cells[order], [operand[order] for operand in operands]
    starts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
    queues = np.append(starts[1:], len(cells)) - starts
    held, seen = before[order[starts]], np.empty_like(before)
    if len(starts) < queues.max():  # a few long queues: serve each whole
        for cell, (start, length) in enumerate(zip(starts, queues, strict=True)):
            lanes = slice(start, start + length)
            states = chain(held[cell], [operand[lanes] for operand in operands])
            seen[order[lanes]], held[cell] = states[:-1], states[-1]
    else:  # many short ones: serve the next lane of them all
        waiting = np.arange(len(starts))
        for turn in range(queues.max()):
            waiting = waiting[queues[waiting] > turn]
            served = starts[waiting] + turn
            seen[order[served]] = held[waiting]
            held[waiting] = update(held[waiting], *(operand[served] for operand in operands))
    after = np.empty_like(before)
    after[order] = held.repeat(queues)
    return seen, after


def _one_by_one(update: Update, start: Value, operands: list[Array]) -> Array:
    states = itertools.accumulate(
        zip(*operands, strict=True), lambda old, lane: update(old, *lane), initial=start
    )
    return np.fromiter(states, start.dtype)


def _exchange(start: Value, operands: list[Array]) -> Array:
    return np.append(start, operands[0])


def _compare_and_swap(start: Value, operands: list[Array]) -> Array:
    expected, new = operands
    states, lane = np.full(len(new) + 1, start), 0
    for _ in range(_FEW_SWAPS):  # jump from one swap that changes the cell to the next
        swaps = (expected[lane:] == states[lane]) & (new[lane:] != states[lane])
        if not swaps.any():
            return states
        lane += int(swaps.argmax()) + 1
        states[lane:] = new[lane - 1]
    if (expected[lane:] == np.append(states[lane], new[lane:])[:-1]).all():  # everybody wins
        return np.append(states[: lane + 1], new[lane:])
    states[lane:] = list(
        itertools.accumulate(
            zip(expected[lane:].tolist(), new[lane:].tolist(), strict=True),
            lambda old, swap: swap[1] if old == swap[0] else old,
            initial=states[lane].item(),
        )
    )
    return states
