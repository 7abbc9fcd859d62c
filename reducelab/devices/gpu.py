"""A real GPU, through PyCUDA. All of its work goes on the default stream."""

import ctypes
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pycuda.driver as cuda
from numpy.typing import DTypeLike, NDArray

from reducelab.compiler.unit import Unit
from reducelab.devices import driver
from reducelab.devices.context import shared_context
from reducelab.devices.gpu_kernel import Enqueue, GpuKernel
from reducelab.devices.protocol import Buffer, Launch, Progress, Timing
from reducelab.devices.timer import HOLD, Timer
from reducelab.errors import ReducelabError
from reducelab.sim.outcome import Outcome

POISON = 0xFF
"""Fresh memory is filled with this, which is a NaN in every float type."""
LEGACY_DEFAULT_STREAM = 1


class GpuDevice:
    """Every method is safe to call from any thread.

    `with device.context:` keeps the card to one thread over several calls, and makes them cheaper.
    """

    kind: Literal["gpu", "sim"] = "gpu"
    timing: Literal["measured", "modelled"] = "measured"

    def __init__(self, why: str = "", ordinal: int = 0, borrowed: Any = None) -> None:
        self.why = why
        try:
            self.context = shared_context(ordinal, borrowed)
            self.card = self.context.card()
        except cuda.Error as error:
            raise driver.GpuUnavailable(f"the driver says {str(error)!r}") from error
        self._owned = self.context.owned
        try:
            with self.context:
                self._kernel(HOLD)
        except ReducelabError as error:
            reason = f"no kernel can be built for the {self.card.name} ({error})"
            raise driver.GpuUnavailable(reason) from error

    @classmethod
    def holding(cls, address: int) -> Self:
        """The device that can read an address from another library, on whichever card it is."""
        ordinal, handle = driver.owner(address)
        current = cuda.Context.get_current()
        # `pycuda.autoinit` makes a context of its own, whose memory the primary one cannot see.
        borrowed = current if current is not None and current.handle == handle else None
        return cls("the array is on it", ordinal, borrowed)

    def allocate(self, nbytes: int, name: str) -> Buffer:
        with self.context:
            buffer = self._allocate(nbytes)
            if nbytes:
                cuda.memset_d8(buffer.address, POISON, buffer.nbytes)
            return buffer

    def upload(self, array: NDArray[Any], name: str) -> Buffer:
        # As bytes, because the buffer protocol has no name for types such as bfloat16.
        contents = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        with self.context:
            buffer = self._allocate(contents.nbytes)
            if buffer.nbytes:
                cuda.memcpy_htod(buffer.address, contents)
            return buffer

    def download(self, buffer: Buffer, dtype: DTypeLike) -> NDArray[Any]:
        contents = np.empty(buffer.nbytes, np.uint8)
        if buffer.nbytes:
            with self.context:
                cuda.memcpy_dtoh(contents, int(buffer.address))
        return contents.view(dtype)

    def write(self, buffer: Buffer, array: NDArray[Any]) -> None:
        if array.nbytes > buffer.nbytes:
            raise ReducelabError(f"{array.nbytes:,} bytes do not fit in {buffer.nbytes:,}")
        if array.nbytes:
            with self.context:
                cuda.memcpy_htod(buffer.address, array.tobytes())

    def variable(self, unit: Unit, name: str) -> Buffer:
        with self.context:
            return self._kernel(unit).variable(name)

    def is_cooperative(self, unit: Unit) -> bool:
        with self.context:
            return self._kernel(unit).has_grid_barrier

    def resident(self, launch: Launch) -> int:
        with self.context:
            return self._kernel(launch.unit).resident(launch)

    def free(self, buffer: Buffer) -> None:
        # A closed context took its memory with it, and a second error here would hide the first.
        if not self.context.closed:
            with self.context:
                self._owned.pop(buffer.address).free()

    def scratch(self, nbytes: int, name: str) -> Buffer:
        """Memory that is kept for the next call with this name, as allocating is slow.

        It is not poisoned and is not to be freed. Hold `context` for as long as it is in use.
        """
        with self.context:
            kept: Buffer | None = self._owned.get(("scratch", name))
            if kept is None or kept.nbytes < nbytes:
                if kept is not None:
                    self.free(self._owned.pop(("scratch", name)))
                kept = self._owned["scratch", name] = self._allocate(nbytes)
            return Buffer(kept.address, nbytes)

    def free_bytes(self) -> int:
        with self.context:
            return int(cuda.mem_get_info()[0])

    def wait_for(self, stream: int | None) -> None:
        """Wait for the work on the `stream` that a `__cuda_array_interface__` names."""
        if stream not in (None, LEGACY_DEFAULT_STREAM):
            with self.context:
                driver.call("cuStreamSynchronize", ctypes.c_void_p(stream))

    def prepare(self, launches: Sequence[Launch]) -> Enqueue:
        """Check and pack launches once. Calling the result queues them, and `download` waits."""
        with self.context:
            steps = [(launch, self._prepare(launch)) for launch in launches]

        def enqueue() -> None:
            with self.context:
                for launch, step in steps:
                    _write_preset(launch)
                    step()

        return enqueue

    def run(self, launches: Sequence[Launch], progress: Progress | None = None) -> list[Outcome]:
        with self.context:
            self.prepare(launches)()
            cuda.Context.synchronize()
        if progress:
            progress(1.0)
        return [Outcome() for _ in launches]

    def time(self, launches: Sequence[Launch], outcomes: Sequence[Outcome] = ()) -> Timing:
        """Presets are written again before each sample, and are not in the time."""

        def write_presets() -> None:
            for launch in launches:
                _write_preset(launch)

        if not launches:
            return Timing(0.0, (), 0.0)
        with self.context:
            return self._timer().measure(list(map(self._prepare, launches)), write_presets)

    def time_call(self, enqueue: Enqueue, before: Enqueue = lambda: None) -> Timing:
        """Time any call that queues work on the default stream, as PyTorch's and CuPy's do."""
        with self.context:
            return self._timer().measure([enqueue], before)

    def _allocate(self, nbytes: int) -> Buffer:
        # The driver refuses an empty allocation, and PyCUDA a NumPy integer.
        allocation = cuda.mem_alloc(max(int(nbytes), 1))
        self._owned[int(allocation)] = allocation
        return Buffer(int(allocation), int(nbytes))

    def _prepare(self, launch: Launch) -> Enqueue:
        return self._kernel(launch.unit).prepare(launch)

    def _kernel(self, unit: Unit) -> GpuKernel:
        kernel: GpuKernel | None = self._owned.get(unit)
        if kernel is None:
            shared_limit = self.context.device.max_shared_memory_per_block_optin
            kernel = self._owned[unit] = GpuKernel(
                unit, self.card, shared_limit, self._owned.setdefault("modules", {})
            )
        return kernel

    def _timer(self) -> Timer:
        if Timer not in self._owned:
            self._owned[Timer] = Timer(self.card, self._prepare)
        timer: Timer = self._owned[Timer]
        return timer


def _write_preset(launch: Launch) -> None:
    for buffer, contents in launch.presets:
        if contents:
            cuda.memcpy_htod(buffer.address, contents)
