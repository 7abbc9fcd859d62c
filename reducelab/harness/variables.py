"""`__device__` and `__constant__` variables, as arrays that a formula can name."""

from dataclasses import replace

from reducelab.compiler.cpp.launch_line import UNKNOWN
from reducelab.compiler.ptx import compile_ptx
from reducelab.errors import CompileError
from reducelab.formula.parser import parse_formula
from reducelab.harness.program import Program
from reducelab.harness.signature import Slot
from reducelab.sim.ptx.pointers import variable_uses
from reducelab.sim.region import source_name

# PTX keeps little of a variable's type, so the compiler is asked about a kernel that takes it.
_ASKING = """
template <class T> struct reducelab_element {{ typedef T type; }};
template <class T, size_t N> struct reducelab_element<T[N]> : reducelab_element<T> {{}};
__global__ void reducelab_variable(reducelab_element<decltype({name})>::type*) {{}}
"""


def variable_slots(program: Program, parameters: tuple[Slot, ...]) -> tuple[Slot, ...]:
    """Those that the formula names. If no parameter is written, the result must be one too."""
    line, ptx = program.line, program.instructions()
    uses, taken = variable_uses(ptx), {each.short_name for each in parameters}
    in_memory = [each for each in ptx.variables if each.space in ("global", "const")]
    if not in_memory or not (line.op or line.computes) or line.computes == UNKNOWN:
        return ()
    named, needs_result = set[str](), True
    if line.computes:
        formula = parse_formula(line.computes, program.file.source.path.parent)
        named, needs_result = {*formula.mentions, *formula.defined}, not formula.defined
    needs_result &= not any(each.written for each in parameters)
    slots = []
    for variable in in_memory:
        name, used = source_name(variable.name), frozenset(uses.get(variable.name, ()))
        if name in taken or not (name in named or (needs_result and used - {"read"})):
            continue
        unit = program.unit()
        asking = unit.text + _ASKING.format(name=name)
        try:
            (found,) = compile_ptx(
                replace(unit, text=asking, kernel="reducelab_variable")
            ).parameters
        except CompileError:  # it is inside a function or a namespace
            continue
        parameter = replace(found, name=name, count=variable.nbytes // found.itemsize)
        slots.append(Slot(name, parameter, -1, uses=used, symbol=variable.name))
    return tuple(slots)
