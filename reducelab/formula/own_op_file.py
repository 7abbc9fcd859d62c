"""Read a reader's own op, and test the laws that let a kernel reorder it.

The op is a .cuh file with identity(), map(x) and combine(a, b). It may have a finish(a) too, which
gives the answer, and must if its accumulator is a struct.
"""

import hashlib
import json
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from reducelab.compiler.cpp import syntax
from reducelab.compiler.cpp.source import Source, read_source
from reducelab.compiler.ptx import compile_ptx
from reducelab.errors import CompileError, ReducelabError
from reducelab.formula.dtypes import DTYPES, DType
from reducelab.formula.ops import OwnCode, Root, summed_as
from reducelab.formula.own_op import OwnOp, unit_applying

SAMPLES = (1, 2, 3, 0, -1, 5, -2, 8, -7, 12, 31, -20, 60)
FRACTIONS = (0.1, -0.3, 1.7, 1e-3, -41.9)

# `In` and `Acc` are declared one namespace out, so that the reader may declare their own.
# A struct is packed as those of ops.cuh are. It would also lead a stage's call of combine() to the
# reader's as well as to reduction.cuh's, so the reader's is renamed.
WRAPPER = """
#define combine own_combine
namespace own_{key} {{
using In = Element;
using Acc = {accumulator};
#pragma pack(push, 4)
namespace code {{
#line 1 {file}
{text}
}}
#pragma pack(pop)
#undef combine
#line 1 "calls_of_identity_map_and_combine"
struct Op {{
    using Acc = decltype(code::identity());
    static __device__ Acc identity() {{ return code::identity(); }}
    static __device__ Acc map(In x, Index) {{ return code::map(x); }}
    static __device__ Acc combine(Acc a, Acc b) {{ return code::own_combine(a, b); }}
    static __device__ auto finish(Acc a) {{ return {answer}; }}
}};
}}
"""
LIBRARY_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]*<.*", re.MULTILINE)


def read_own_op(path: Path, dtype: DType) -> Root:
    """Raises if the op does not compile or breaks a law."""
    return _checked(read_source(path), dtype)


@lru_cache(maxsize=32)
def _checked(source: Source, dtype: DType) -> Root:
    root = _with_its_types(_wrapped(source, dtype))
    with OwnOp(root) as op, np.errstate(all="ignore"):
        rounds = _check_laws(op)
        return replace(root, own=replace(op.code, identity=op.identity().tobytes(), rounds=rounds))


def _wrapped(source: Source, dtype: DType) -> Root:
    path, text = source.path, source.device_code
    words = syntax.words(text.encode())
    for name in ("identity", "map", "combine"):
        if name.encode() not in words:
            raise ReducelabError(
                f"{path.name} has no {name}(): an op needs __device__ functions "
                "identity(), map(x) and combine(a, b)"
            )
    finishes = b"finish" in words
    key = hashlib.sha256(text.encode()).hexdigest()[:12]
    header = "\n".join(LIBRARY_INCLUDE.findall(text)) + WRAPPER.format(
        key=key,
        accumulator=summed_as(dtype).cpp,
        file=json.dumps(path.name, ensure_ascii=False),
        text=LIBRARY_INCLUDE.sub("", text),
        answer="code::finish(a)" if finishes else "a",
    )
    return Root(path.name, f"own_{key}::Op", dtype, own=OwnCode(path, header, dtype, finishes))


def _with_its_types(root: Root) -> Root:
    """Only the compiler knows what identity() and finish() return."""
    assert root.own
    try:
        answer, _, accumulator = compile_ptx(unit_applying(root, "finish")).parameters
    except CompileError as error:
        # Each message has the reader's line. `lines` are those of our kernel that includes it.
        raise CompileError([replace(each, lines=()) for each in error.findings]) from None
    is_struct = accumulator.dtype not in DTYPES
    if accumulator.itemsize % 4:
        problem = "identity() must return a number of 32 or 64 bits, or a struct of them"
    elif answer.dtype not in DTYPES or answer.itemsize < 4:
        problem = "it needs a __device__ finish(Acc a) that returns a number of 32 or 64 bits"
    elif not is_struct and answer != accumulator:
        problem = "finish() must return the same type as identity(), unless that is a struct"
    else:
        own = replace(root.own, struct_bytes=accumulator.itemsize if is_struct else 0)
        return replace(root, number=DTYPES[answer.dtype], own=own)
    raise ReducelabError(f"{root.name}: {problem}")


def _check_laws(op: OwnOp) -> bool:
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
