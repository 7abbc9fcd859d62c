"""Read a reader's own op.

The op is a .cuh file with identity(), map(x) and combine(a, b). It may have a finish(a) too, which
gives the answer, and must if its accumulator is a struct.
"""

import hashlib
import json
import re
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from reducelab.compiler.cpp import syntax
from reducelab.compiler.cpp.source import Source, read_source
from reducelab.compiler.ptx import compile_ptx
from reducelab.errors import CompileError, ReducelabError
from reducelab.formula.accumulators import OwnCode, Root, summed_as
from reducelab.formula.dtypes import DTYPES, DType
from reducelab.formula.own_op import OwnOp, finish_own, unit_applying
from reducelab.formula.own_op_laws import check_laws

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
        code = replace(op.code, rounds=check_laws(op), identity=op.identity().tobytes())
    finish = partial(finish_own, root) if code.finishes else None
    return replace(root, own=replace(code, finish=finish))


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
    return Root(
        path.name, f"own_{key}::Op", dtype, own=OwnCode(path, text, header, dtype, finishes)
    )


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
