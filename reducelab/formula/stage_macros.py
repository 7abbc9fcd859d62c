"""A source and an op, as a unit to compile. The macros are those that stages/*.cuh read."""

from dataclasses import replace

from reducelab.compiler.cpp.bundle import bundle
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
    unit = source.unit(kernel)
    return replace(
        unit,
        defines=(
            *unit.defines,
            *((f"REDUCELAB_{name}", str(each)) for name, each in macros.items()),
        ),
        include_dirs=(*unit.include_dirs, STAGES_DIR, *(code.path.parent for code in own)),
        # Given even when empty: a unit that names a header which cannot be found is never cached.
        headers=(*unit.headers, ("reducelab_own_ops.cuh", "".join(code.header for code in own))),
    )


def uses_macros(source: Source) -> bool:
    """Whether the op and the block can change what it compiles to."""
    unit = source.unit("")
    files = bundle(replace(unit, include_dirs=(*unit.include_dirs, STAGES_DIR)))
    texts = [files.text, *files.headers.values()]
    ours = files.headers.keys() != bundle(unit).headers.keys()
    return ours or bool(files.search_path) or any("REDUCELAB_" in text for text in texts)
