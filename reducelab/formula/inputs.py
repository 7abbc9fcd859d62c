"""Generated inputs. The answer is the same in any order, and every element matters to it."""

import math

import numpy as np

from reducelab.formula.dtypes import DType
from reducelab.formula.ops import ARGS, SUMS, Op
from reducelab.formula.reference import TILE, Array, as_rows, grain

TABLE = 256
RUN, RUNS = 61, 1024
SMALL = 60
"""Twice this fits every dtype but bool, with room to plant an extreme beyond it."""


def generate(op: Op, shape: tuple[int, ...], axes: tuple[int, ...], seed: int) -> Array:
    """A C-ordered array to reduce along `axes`."""
    random = np.random.default_rng(seed)
    length = math.prod(shape[k] for k in axes)
    if 0 in shape:
        return np.empty(shape, op.dtype.numpy)

    table = _table(op, length, random)
    data = draw(table.astype(op.dtype.numpy), math.prod(shape), random).reshape(shape)
    if all(root.name in (*SUMS, "var") for root in op.roots):
        return data
    rows = as_rows(data, axes)
    for top in range(0, len(rows), TILE):
        if _has(op, "prod"):
            _plant_factors(rows[top : top + TILE], op, random)
        else:
            _plant_extremes(rows[top : top + TILE], op, table, random)
    if not np.may_share_memory(rows, data):
        by_row = data.transpose([*(k for k in range(data.ndim) if k not in axes), *axes])
        by_row[...] = rows.reshape(by_row.shape)
    return data


def sums_are_exact(op: Op) -> bool:
    """Whether `generate` keeps this op's plain sums exact, at any length."""
    return not _has(op, "prod") and not any(root.own for root in op.roots)


def rounded_to_exact(op: Op, data: Array, axes: tuple[int, ...]) -> Array | None:
    """A user's data, rounded until its sums are exact in any order. None if that cannot be done.

    Rounding may hide hundreds of lost elements of the data itself, but not one of these. Signs and
    sizes stay, so a fault that depends on the values still shows, and no element becomes zero.
    """
    sums = [root for root in op.roots if root.name in SUMS and root.number.floating]
    others = [root for root in op.roots if root not in sums]
    if not sums or not op.dtype.floating or any(r.own or r.name in ("prod", "var") for r in others):
        return None
    number = min((root.number for root in sums), key=lambda each: each.digits)
    length = math.prod(data.shape[k] for k in axes)
    if not 0 < 2 * length <= number.largest_whole:
        return None
    values: Array = data.astype(np.float64 if op.dtype.name == "f64" else np.float32)
    with np.errstate(all="ignore"):
        # Rounding up adds at most a grain to each element, so half of the room is left for that.
        step = 2 * grain(np.abs(values).sum(axes, np.float64, keepdims=True), number)
        if _has(op, "l2_square"):
            squares = grain(np.square(values).sum(axes, np.float64, keepdims=True), number)
            step = np.exp2(np.ceil(np.log2(np.maximum(step, 4 * np.sqrt(squares)))))
        values /= step
        np.copysign(np.maximum(np.rint(np.abs(values)), 1), values, out=values)
        values *= step
        rounded = values.astype(data.dtype, copy=False)
        return rounded if np.isfinite(rounded).all() else None


def _has(op: Op, *names: str) -> bool:
    return any(root.name in names for root in op.roots)


def _table(op: Op, length: int, random: np.random.Generator) -> Array:
    """The values to draw from. None is zero, apart from a bool's."""
    dtype = op.dtype
    if dtype.name == "bool":
        if _has(op, "var"):
            return np.arange(TABLE) % 2
        return np.full(TABLE, _has(op, *SUMS, "prod", "min", "argmin"))
    if _has(op, "prod"):
        if _multiplies_floats(op):
            return np.full(TABLE, -1 if dtype.signed else 1)
        # Odd factors, because even ones would wrap the product to zero.
        return _signed(2 * random.integers(1, SMALL, TABLE) + 1, dtype, random)
    if _has(op, *SUMS):
        return _summands(op, length, random)
    if any(root.own for root in op.roots):
        return _signed(random.integers(1, SMALL, TABLE), dtype, random)
    values = random.integers(SMALL // 2, SMALL, TABLE)
    # Negative for a max and positive for a min, so that an identity of zero shows.
    return -values if dtype.signed and _has(op, "max", "argmax") else values


def _summands(op: Op, length: int, random: np.random.Generator) -> Array:
    dtype = op.dtype
    sums = [root for root in op.roots if root.name in SUMS]
    budget = min(root.number.largest_whole for root in sums)
    top = math.isqrt(budget // length) if _has(op, "l2_square") else budget // length
    if top < 2 and dtype.signed:
        # Only ±1 keeps the total in range. A lean to + stops whole blocks from cancelling.
        lean = min(TABLE // 8, TABLE * budget // (4 * length))
        return np.where(np.arange(TABLE) < TABLE // 2 + lean, 1, -1)
    # Integers run high, to overflow an accumulator that is narrower than the signature's.
    top = max(1, min(top, SMALL if dtype.floating else min(dtype.largest_whole, 2**62) // 2))
    values = random.integers(1, top, TABLE, endpoint=True)
    return _signed(values, dtype, random) if _has(op, "l1", "l2_square") else values


def _signed(values: Array, dtype: DType, random: np.random.Generator) -> Array:
    return values * random.choice([1, 1, -1], len(values)) if dtype.signed else values


def draw(table: Array, count: int, random: np.random.Generator) -> Array:
    """Random runs of random values, which costs little more than writing the memory.

    A run's length is prime, so nothing repeats in step with a warp or a block.
    """
    runs = -(-count // RUN)
    pool = np.resize(random.permutation(table), (min(runs, RUNS), RUN))
    random.shuffle(pool.reshape(-1))
    if runs > RUNS:
        pool = pool.take(random.integers(RUNS, size=runs), axis=0)
    return pool.reshape(-1)[:count]


def _multiplies_floats(op: Op) -> bool:
    return any(root.name == "prod" and root.number.floating for root in op.roots)


def _plant_factors(rows: Array, op: Op, random: np.random.Generator) -> None:
    """Twos and halves among the -1s: too few to overflow, even if they all meet."""
    if _multiplies_floats(op):
        most = 12 if any(root.number.name == "f16" for root in op.roots) else 60
        count = min(most, -(-rows.shape[1] // 2))
        for factor in [2] * count + [0.5] * (count // 2) * op.dtype.floating:
            _plant(rows, factor, random)


def _plant_extremes(rows: Array, op: Op, table: Array, random: np.random.Generator) -> None:
    """Each row gets a value beyond the table's, and argmin and argmax get it thrice, as a tie."""
    own = any(root.own for root in op.roots)
    for names, edge, sign in (
        (("min", "argmin"), int(table.min()), -1),
        (("max", "argmax"), int(table.max()), 1),
    ):
        if not (own or _has(op, *names)):
            continue
        values: Array
        if op.dtype.name == "bool":
            # Only some rows get one, so that the answers vary and most are True.
            share = 0.75 if sign > 0 else 0.25
            planted = (random.random(len(rows)) < share) | (len(rows) == 1) | _has(op, *ARGS)
            values = planted if sign > 0 else ~planted
        else:
            values = edge + sign * random.integers(1, SMALL // 2, len(rows))
            if not op.dtype.signed:
                values = np.maximum(values, 1)
            values[values == 0] = sign
        for _ in range(3 if _has(op, *ARGS) else 1):
            _plant(rows, values, random)


def _plant(rows: Array, values: Array | float, random: np.random.Generator) -> None:
    # Not at index 0, where an argmax that did nothing would be right.
    places = random.integers(min(1, rows.shape[1] - 1), rows.shape[1], len(rows))
    rows[np.arange(len(rows)), places] = values
