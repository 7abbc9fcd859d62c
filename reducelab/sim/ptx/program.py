"""A kernel, ready to run."""

from functools import lru_cache

from reducelab.errors import ReducelabError
from reducelab.sim.ptx.dataflow import Dataflow
from reducelab.sim.ptx.flow import basic_blocks, cut_before
from reducelab.sim.ptx.lowering import Lowering
from reducelab.sim.ptx.parser import parse
from reducelab.sim.ptx.signals import Signals
from reducelab.sim.ptx.syntax import Symbol, leaves


class Program:
    def __init__(self, text: str, entry: str, source: str | None, gated: bool = False) -> None:
        """If `gated`, each signal starts a basic block, so that threads can be held there."""
        module = parse(text, source)
        if entry not in module.functions:
            raise ReducelabError(f"the PTX has no kernel named {entry}")
        function = module.functions[entry]
        lowered = Lowering(module, function)
        self.parameters = function.parameters
        self.max_threads = function.max_threads
        self.blocks = basic_blocks(lowered.body)
        self.instructions = [i for block in self.blocks for i in block.instructions]
        self.dataflow = Dataflow(self.blocks)
        self.signals = Signals(self.blocks, self.dataflow)
        if gated:
            self.blocks = cut_before(self.blocks, set(self.signals.accesses))
        self.symbols = {
            leaf.name
            for instruction in self.instructions
            for operand in instruction.operands
            for leaf in leaves(operand)
            if isinstance(leaf, Symbol)
        }
        self.variables = [v for v in lowered.variables.values() if v.name in self.symbols]


load_program = lru_cache(maxsize=64)(Program)
