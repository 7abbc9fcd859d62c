"""A small host program's worth of calls on the context, for its tests."""

from pathlib import Path

import numpy as np

from reducelab.compiler.ptx import compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.devices.card import load_card
from reducelab.runtime.buffer import Buffer
from reducelab.runtime.context import Context
from reducelab.runtime.log import Site

KERNELS = Path(__file__).with_name("kernels.cu")


class Host:
    """Each of its calls is at line 1000, unless a test moves `line`."""

    def __init__(self):
        self.line = 1000
        self.context = Context(load_card("t4"), lambda: Site(str(KERNELS), self.line))
        self.log, self.memory = self.context.log, self.context.memory
        self.log.main = str(KERNELS)
        ptx = compile_ptx(Unit(KERNELS.read_text(), KERNELS, "partials"))
        self.module = self.context.load(ptx.text, ptx.source)

    def empty(self, count, name="out"):
        return self.memory.allocate(4 * count, name)

    def upload(self, array, name="in"):
        return self.set(self.memory.allocate(array.nbytes, name), array)

    def set(self, buffer, array):
        self.context.write(buffer.base, array.view(np.uint8))
        return buffer

    def get(self, buffer, dtype=np.float32, nbytes=None):
        host = np.empty(nbytes or buffer.nbytes, np.uint8)
        self.context.read(host, buffer.base)
        return host.view(dtype)

    def launch(self, name, grid, block, *arguments, **options):
        packed = [
            (np.uint64(each.base) if isinstance(each, Buffer) else np.int32(each)).tobytes()
            for each in arguments
        ]
        function = self.module.function(name)
        return self.context.launch(function, (grid, 1, 1), (block, 1, 1), packed, **options)

    def kinds(self):
        self.context.finish()
        return [finding.kind for finding in self.log.findings]
