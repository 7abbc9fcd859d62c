"""A source and an op, as a unit to compile. The macros are those that stages/*.cuh read."""

from reducelab.compiler.cpp.source import Source
from reducelab.compiler.unit import Unit
from reducelab.formula.accumulators import Op
from reducelab.formula.stage_folder import STAGES_DIR


def make_unit(source: Source, kernel: str, op: Op, block: int, **macros: object) -> Unit:
    """Each of `macros` is defined with the prefix REDUCELAB_."""
    macros = {"OP": op.cpp, "ELEMENT": op.dtype.cpp, "INDEX": op.index.cpp, "BLOCK": block} | macros
    if op.dtype.name in ("f16", "bf16"):
        macros[op.dtype.name.upper()] = 1
    own = dict.fromkeys(root.own for root in op.roots if root.own)
    if own:
        macros["OWN_OPS"] = 1
    return Unit(
        source.device_code,
        source.path,
        kernel,
        defines=tuple((f"REDUCELAB_{name}", str(value)) for name, value in macros.items()),
        include_dirs=(STAGES_DIR, *(code.path.parent for code in own)),
        # Given even when empty: a unit that names a header which cannot be found is never cached.
        headers=(("reducelab_own_ops.cuh", "".join(code.header for code in own)),),
    )
