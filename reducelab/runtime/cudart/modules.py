"""The device code that a program registers as it starts, by the host's addresses for it."""

import re
from pathlib import Path

from reducelab.runtime.buffer import Buffer
from reducelab.runtime.context import Context
from reducelab.runtime.cudart.process import Process
from reducelab.runtime.cudart.sites import Sites, kernel_name
from reducelab.runtime.errors import CudaError, Status
from reducelab.runtime.functions import Function, LoadedModule

_FAT_BINARY_HEADER = "QQ"  # a signature, and the size of what follows
_FILE = re.compile(r'^\s*\.file\s+\d+\s+"([^"]*)"', re.M)


class Modules:
    """Each is loaded when it is first needed, as Thrust registers much that is never launched."""

    def __init__(self, context: Context, process: Process, sites: Sites) -> None:
        self.kernels: dict[int, tuple[int, str]] = {}
        self.variables: dict[int, tuple[int, str]] = {}
        """Both give the address of the fat binary that holds it, and its name in the PTX."""
        self._context, self._process, self._sites = context, process, sites
        self._modules: dict[int, LoadedModule] = {}
        self._functions: dict[int, Function] = {}

    def function(self, address: int) -> Function:
        if address not in self.kernels:
            self._context.log.report("launch", "this is not the address of a __global__ function")
            raise CudaError(Status.INVALID_DEVICE_FUNCTION)
        if address not in self._functions:
            binary, entry = self.kernels[address]
            self._functions[address] = self.module(binary).function(entry, kernel_name(entry))
        return self._functions[address]

    def variable(self, address: int) -> Buffer:
        if address in self.variables:
            binary, name = self.variables[address]
            return self.module(binary).variable(name)
        self._context.log.report(
            "launch",
            "the symbol is not a __device__ or __constant__ variable",
            "A card refuses the call with `invalid device symbol`.",
            "Pass the variable itself, with no & and no quotes.",
        )
        raise CudaError(Status.INVALID_SYMBOL)

    def module(self, binary: int) -> LoadedModule:
        if binary not in self._modules:
            _, size = self._process.get(binary, _FAT_BINARY_HEADER)
            image = self._process.read(binary + 16, size)
            ptx = image[image.index(b"\n.version ") :].partition(b"\0")[0].decode(errors="replace")
            self._modules[binary] = self._context.load(ptx, *self._own_file(ptx))
        return self._modules[binary]

    def _own_file(self, ptx: str) -> tuple[str, str | None]:
        """The user's file that its kernels are in, as the PTX spells it and as findings do."""
        files = [(name, self._sites.own_path(Path(name))) for name in _FILE.findall(ptx)]
        own = sorted((each for each in files if each[1]), key=lambda each: each[0] == each[1])
        return own[0] if own else ("none", None)  # A header is spelt alike in both, so is last.
