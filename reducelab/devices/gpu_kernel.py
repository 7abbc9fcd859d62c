"""One kernel, compiled for the card and loaded, and launches of it that are ready to queue."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np
import pycuda.driver as cuda

from reducelab.compiler.cubin import compile_cubin
from reducelab.compiler.ptx import compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.devices.card import Card
from reducelab.devices.cooperative import DriverFunction, DriverModule
from reducelab.devices.protocol import Buffer, Launch
from reducelab.errors import ReducelabError
from reducelab.sim.kernel import require_resident
from reducelab.sim.layout import unpack_arguments
from reducelab.sim.ptx.parser import parse
from reducelab.sim.ptx.program import load_program
from reducelab.sim.ptx.signals import GRID_WORKSPACE
from reducelab.sim.region import symbol_named

Enqueue = Callable[[], object]
"""Queues work on the default stream, and does not wait for it."""


class GpuKernel:
    """Create and use it only while its context is current."""

    def __init__(self, unit: Unit, card: Card, shared_limit: int, modules: dict[str, Any]) -> None:
        """Kernels with the same PTX share one of the `modules`, and so its variables."""
        cubin, entry = compile_cubin(unit, card.arch)
        ptx = compile_ptx(unit)
        self._name, self._card = unit.kernel, card
        parsed = parse(ptx.text, ptx.source)
        self._parameters = parsed.functions[ptx.entry].parameters
        self._symbols = [variable.name for variable in parsed.variables]
        cooperates = GRID_WORKSPACE[0] in ptx.text
        self.has_grid_barrier = (
            cooperates and load_program(ptx.text, ptx.entry, ptx.source).signals.has_grid_barrier
        )
        if ptx.text not in modules:
            modules[ptx.text] = (DriverModule if cooperates else cuda.module_from_buffer)(cubin)
        self._module = modules[ptx.text]
        self._function = self._module.get_function(entry)
        if not cooperates:
            # The arguments go as one string, as PyCUDA cannot align a struct or pack a half.
            size = len(self._packed([np.void(each.nbytes) for each in self._parameters]))
            self._function.prepare([f"{size}s"])
        self._shared_limit = shared_limit - self._function.shared_size_bytes
        self._shared_allowed = self._function.max_dynamic_shared_size_bytes

    def variable(self, name: str) -> Buffer:
        address, nbytes = self._module.get_global(symbol_named(name, self._symbols))
        return Buffer(int(address), nbytes)

    def resident(self, launch: Launch) -> int:
        self._allow_shared(launch.shared)
        threads, shared = int(prod(launch.block)), int(launch.shared)
        if isinstance(self._function, DriverFunction):  # the driver counts registers too
            return self._card.sms * self._function.blocks_per_sm(threads, shared)
        shared += self._function.shared_size_bytes
        return self._card.sms * self._card.resident_blocks(threads, shared)

    def prepare(self, launch: Launch) -> Enqueue:
        self._allow_shared(launch.shared)
        cooperative = self.has_grid_barrier if launch.cooperative is None else launch.cooperative
        if cooperative:
            require_resident(prod(launch.grid), self.resident(launch))
        if isinstance(self._function, DriverFunction):
            shape = [*map(int, (*launch.grid, *launch.block, launch.shared))]
            pieces = unpack_arguments(self._parameters, launch.arguments)
            return partial(self._function.launch, shape, pieces, cooperative)
        return partial(
            self._function.prepared_call,
            tuple(map(int, launch.grid)),
            tuple(map(int, launch.block)),
            self._packed(launch.arguments),
            shared_size=int(launch.shared),
        )

    def _allow_shared(self, nbytes: int) -> None:
        """A kernel gets more than 48 KiB only by asking."""
        if nbytes <= self._shared_allowed:
            return
        if nbytes > self._shared_limit:
            raise ReducelabError(
                f"{self._name} asks for {nbytes:,} bytes of dynamic shared memory, "
                f"and this card can give it {self._shared_limit:,}"
            )
        attribute = cuda.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES
        self._function.set_attribute(attribute, int(nbytes))
        self._shared_allowed = nbytes

    def _packed(self, arguments: Sequence[np.generic]) -> bytes:
        """Neither PyCUDA nor the driver would notice an argument of the wrong size."""
        packed = b""
        pieces = unpack_arguments(self._parameters, arguments)
        for parameter, piece in zip(self._parameters, pieces, strict=True):
            packed += bytes(-len(packed) % parameter.align) + piece
        return packed
