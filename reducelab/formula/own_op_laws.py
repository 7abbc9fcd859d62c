"""Test the laws that let a kernel reorder a reader's own op."""

import numpy as np

from reducelab.errors import ReducelabError
from reducelab.formula.dtypes import Array
from reducelab.formula.own_op import OwnOp

SAMPLES = (1, 2, 3, 0, -1, 5, -2, 8, -7, 12, 31, -20, 60)
FRACTIONS = (0.1, -0.3, 1.7, 1e-3, -41.9)


def check_laws(op: OwnOp) -> bool:
    """Raise a counter-example if the samples hold one. Return whether the op may round."""
    root, dtype = op.root, op.code.element
    samples = np.array(SAMPLES + FRACTIONS * dtype.floating)
    samples = (samples if dtype.signed else np.abs(samples)).astype(dtype.numpy)
    values = op.map(samples)
    # A NaN means that the sample is outside the op's domain.
    usable = np.flatnonzero(~np.isnan(op.finish(op.combine(values, values))))
    if not len(usable):
        raise ReducelabError(f"{root.name} gave NaN for every value that it was tried on")
    places = [grid.ravel() for grid in np.meshgrid(usable, usable, usable, indexing="ij")]
    a, b, c = (values[place] for place in places)
    unit, both = op.identity(), op.combine(a, b)
    laws = (
        (
            "is not associative, so a tree would change its answer",
            ("combine(combine({0}, {1}), {2})", op.combine(both, c)),
            ("combine({0}, combine({1}, {2}))", op.combine(a, op.combine(b, c))),
        ),
        (
            "is not commutative, and the stages reorder its operands",
            ("combine({0}, {1})", both),
            ("combine({1}, {0})", op.combine(b, a)),
        ),
        (
            "has an identity() that is not one",
            ("combine({0}, identity())", op.combine(a, unit)),
            ("the first operand", a),
        ),
        (
            "has an identity() that is not one",
            ("combine(combine({0}, {1}), identity())", op.combine(both, unit)),
            ("combine({0}, {1})", both),
        ),
    )
    alone = [op.finish(each) for each in (a, b, c)]
    for complaint, *sides in laws:
        left, right = (op.finish(totals) for _, totals in sides)
        differ = (left != right) & ((left == left) | (right == right))
        if root.number.floating:
            sizes = np.nan_to_num(np.abs([*alone, left]), posinf=0)
            # The fields of a struct may be far larger than its answer.
            size = sizes.max(axis=0 if root.scalar else None)
            differ &= ~(np.abs(left - right) <= 64 * root.number.roundoff * size)
        if differ.any():
            k = differ.argmax()
            names = [
                str(values[at[k]]) if root.scalar else f"map({samples[at[k]]!s})" for at in places
            ]
            verb = "finishes as" if op.code.finishes else "is"
            example = f"{sides[0][0]} {verb} {left[k]!s}, but {sides[1][0]} {verb} {right[k]!s}"
            raise ReducelabError(f"{root.name} {complaint}: {example.format(*names)}")
    if root.number.floating:
        _check_masks(op, samples[usable])
    merged = op.finish(both)
    picks = bool(((merged == alone[0]) | (merged == alone[1])).all())
    if picks and root.scalar:
        _check_identity_loses(op)
    # Samples that are all exact prove nothing of a long sum. An op that only picks is safe.
    return root.number.floating and not picks


def _check_identity_loses(op: OwnOp) -> None:
    """For a kind of min or max, an identity such as 999999 is one only until a larger element."""
    dtype = op.code.element
    largest = dtype.largest_whole
    if dtype.floating:
        largest = np.nextafter(*np.array([np.inf, 0], dtype.numpy))
    values = op.map(np.array([largest, -largest if dtype.signed else 0], dtype.numpy))
    for value, got in zip(values, op.combine(values, op.identity()), strict=True):
        if np.isfinite(value) and got != value:
            raise ReducelabError(
                f"{op.root.name} has an identity() that is not one: "
                f"combine({value!s}, identity()) is {got!s}"
            )


def _check_masks(op: OwnOp, ordinary: Array) -> None:
    """A value that loses to any other, as -inf does in a softmax, must survive meeting itself.

    Which two meet is up to the kernel: idle threads combine identities, and a masked row has whole
    warps of masks. An infinity that gives NaN in every order is just outside the op's domain.
    """
    masks = {"identity()": op.identity()}
    if op.code.element.floating:
        for name in ("-inf", "inf"):
            masks[f"map({name})"] = op.map(np.array([float(name)], op.code.element.numpy))
    x = op.map(ordinary)
    # Indexing keeps a struct's dtype.
    masks = {name: mask[np.zeros(len(x), int)] for name, mask in masks.items()}
    for first, a in masks.items():
        for second, b in masks.items():
            apart = op.finish(op.combine(a, op.combine(b, x)))
            together = op.finish(op.combine(op.combine(a, b), x))
            if (broken := np.isfinite(apart) & np.isnan(together)).any():
                k = broken.argmax()
                third = f"map({ordinary[k]!s})"
                raise ReducelabError(
                    f"{op.root.name} is not associative, so a tree would change its answer: "
                    f"combine(combine({first}, {second}), {third}) gives nan, but "
                    f"combine({first}, combine({second}, {third})) gives {apart[k]!s}. "
                    "Look for inf - inf, 0 * inf or 0 / 0"
                )
