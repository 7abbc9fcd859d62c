"""Test inputs for any formula: in its domain, and with each kind of awkward value."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import get_args

import numpy as np

from reducelab.formula.answers import proves_little
from reducelab.formula.dtypes import Array, DType
from reducelab.formula.evaluation import expect
from reducelab.formula.input_shapes import USUAL_SCALARS
from reducelab.formula.reference import Expected
from reducelab.formula.sample_values import Range, ValueMaker
from reducelab.formula.sample_values import Style as Style
from reducelab.formula.tree import Node, Sizes, Tree, lengths

STYLES: tuple[Style, ...] = get_args(Style)
NOT_FINITE: tuple[Style, ...] = ("masked-rows", "nan", "infinities")
"""Styles whose right answers may be NaN or infinite."""

RANGES: tuple[Range, ...] = get_args(Range)
MOST_TRIES = 24
MOST_REDRAWN = 2**18
"""A longer input that proves little does so in every range, for the length of its sums."""
PROBE = 12
"""The longest axis of the small inputs on which a range is tried first."""


@dataclass(frozen=True)
class Sample:
    arrays: dict[str, Array]
    """Every input, scalars included."""
    expected: tuple[Expected, ...]

    @property
    def weak(self) -> bool:
        """Whether a wrong kernel could easily pass."""
        return any(map(proves_little, self.expected))

    @property
    def in_domain(self) -> bool:
        return all(np.isfinite(each.values).all() for each in self.expected)


def sample(
    tree: Tree,
    sizes: Sizes,
    style: Style = "plain",
    seed: int = 0,
    *,
    scalars: Mapping[str, float] | None = None,
    works_in: DType | None = None,
    depth: int | None = None,
) -> Sample | None:
    """None if the style does not suit the formula, as zeros do not suit a log. Plain always does.

    Ranges of values are tried until the answers are finite and telling. `works_in` and `depth`
    are those of `expect`.
    """

    def attempt(at: Sizes, style: Style, ranges: dict[Node, Range]) -> Sample:
        maker = ValueMaker(tree, at, style, np.random.default_rng(seed), works_in)
        arrays = {each.name: maker.array(each, ranges[each]) for each in tree.inputs if each.shape}
        for each in tree.inputs:
            if not each.shape:
                usual = USUAL_SCALARS.get(each.name, 0.5) if each.dtype.floating else 3
                arrays[each.name] = np.asarray(
                    (scalars or {}).get(each.name, usual), each.dtype.numpy
                )
        return Sample(arrays, expect(tree, arrays, works_in=works_in, depth=depth))

    needs_floats = style in ("fractions", "negative-zeros", "masked", *NOT_FINITE)
    if needs_floats and not any(each.dtype.floating and each.shape for each in tree.inputs):
        return None
    small = {name: min(size, PROBE) for name, size in sizes.items()}
    suitable = (each for each in _choices(tree, seed) if attempt(small, "plain", each).in_domain)
    is_small = math.prod(lengths(tree.main_shape, sizes)) <= MOST_REDRAWN
    best = None
    for ranges in islice(suitable, len(RANGES) if style == "plain" else 1):
        made = attempt(sizes, style, ranges)
        if style in NOT_FINITE or (
            made.in_domain and not (style == "plain" and is_small and made.weak)
        ):
            return made
        best = made if best is None or made.in_domain > best.in_domain else best
    if style != "plain":
        return None
    return best or attempt(sizes, style, next(_choices(tree, seed)))


def _choices(tree: Tree, seed: int) -> Iterator[dict[Node, Range]]:
    """One range for all the inputs, and then mixtures, which sqrt(x - y) needs."""
    for each in RANGES:
        yield dict.fromkeys(tree.inputs, each)
    random = np.random.default_rng(seed)
    for _ in range(MOST_TRIES * (len(tree.inputs) > 1)):
        yield {each: RANGES[random.integers(4)] for each in tree.inputs}
