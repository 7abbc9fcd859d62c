"""One PTX module in a device's memory. Its kernels share its variables."""

from reducelab.errors import ReducelabError
from reducelab.sim.layout import allocate_globals
from reducelab.sim.memory import Allocation, Memory
from reducelab.sim.ptx.lowering import global_variables
from reducelab.sim.ptx.parser import parse
from reducelab.sim.region import slot_of, symbol_named

MAX_VARIABLE_BYTES = 1 << 30


class Module:
    def __init__(self, ptx: str, memory: Memory, source: str | None = None) -> None:
        """`source` is the kernels' own file as the PTX spells it; by default, the first."""
        self.ptx, self.memory, self.source = ptx, memory, source
        variables = global_variables(parse(ptx, source))
        if sum(variable.nbytes for variable in variables) > MAX_VARIABLE_BYTES:
            raise ReducelabError("the kernel's variables take more than the limit of 1 GiB")
        self.addresses = allocate_globals(variables, memory)

    def variable(self, name: str) -> Allocation:
        """A `__device__` or `__constant__` variable, by its name in the source or in the PTX."""
        return self.memory.allocations[slot_of(self.addresses[symbol_named(name, self.addresses)])]

    def close(self) -> None:
        while self.addresses:
            self.memory.free(self.addresses.popitem()[1])
