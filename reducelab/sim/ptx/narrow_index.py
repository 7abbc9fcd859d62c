"""Find 32-bit indices that are compared with 64-bit sizes, and so overflow on a large input."""

from functools import lru_cache

from reducelab.sim.ptx.flow import traced_back, writers_of
from reducelab.sim.ptx.program import Program
from reducelab.sim.ptx.syntax import Instruction, Place, Symbol, registers

_WIDENING = ("cvt.u64.u32", "cvt.s64.s32")
_INDEX_ARITHMETIC = ("mov", "add", "sub", "mul", "mad", "shl", "shr", "div", "and", "or", "min")


@lru_cache(maxsize=64)
def narrow_indices(program: Program) -> list[Place]:
    """The comparisons."""
    writers = writers_of(program.instructions)
    parameters = {parameter.name for parameter in program.parameters}

    def computed_from(*names: str) -> set[Instruction]:
        return traced_back(writers, names, lambda i: i.name in _INDEX_ARITHMETIC)

    def is_counter(instruction: Instruction) -> bool:
        return instruction.name == "add" and instruction in computed_from(*instruction.reads)

    def can_overflow(widening: Instruction) -> bool:
        steps = computed_from(*widening.reads)
        scaled = (i for i in steps if i.name in ("mul", "mad", "shl"))
        return any(map(is_counter, steps)) or any(
            Symbol("%ctaid.x") in source.sources
            for product in scaled
            for source in computed_from(*product.reads)
        )

    def is_size(name: str) -> bool:
        return any(
            i.address and i.address.base[0] in parameters and i.opcode.endswith("64")
            for i in computed_from(name)
        )

    comparisons = [
        (i.place, index)
        for i in program.instructions
        if i.name == "setp" and i.modifiers[-1] in ("u64", "s64")
        if len(names := registers(*i.sources[:2])) == 2
        for index, size in (names, names[::-1])
        if is_size(size)
    ]
    # A 64-bit loop counter may well start from a 32-bit thread number.
    counters = [steps for _, i in comparisons if any(map(is_counter, steps := computed_from(i)))]
    starts = set[Instruction]().union(*counters)
    places = [
        place
        for place, index in comparisons
        for source in traced_back(writers, [index], lambda i: i.name == "mov") - starts
        if source.opcode in _WIDENING and can_overflow(source)
    ]
    return list(dict.fromkeys(places))
