"""A CUDA context that is current only inside a `with` block, for one thread at a time."""

import atexit
import os
import threading
from contextlib import suppress
from types import TracebackType
from typing import Any

import pycuda.driver as cuda

from reducelab.devices import driver
from reducelab.devices.card import Card
from reducelab.errors import ReducelabError


class Context:
    """Blocks may nest. PyCUDA's errors come out of them as `ReducelabError`.

    PyCUDA aborts a process that exits with a context still pushed, so none is left that way.
    """

    def __init__(self, ordinal: int, borrowed: Any = None) -> None:
        """`borrowed` is a caller's own PyCUDA context. Without one it is the card's primary
        context, which PyTorch and CuPy use too."""
        self.device = cuda.Device(ordinal)
        self.closed = False
        self.owned: dict[Any, Any] = {}
        """PyCUDA objects that must be released while the context is current."""
        self._retained = borrowed is None
        self._context = self.device.retain_primary_context() if self._retained else borrowed
        self.handle: int = self._context.handle
        self._lock = threading.RLock()
        self._depth = 0
        self._process = os.getpid()
        atexit.register(self.close)

    def __enter__(self) -> None:
        if os.getpid() != self._process:  # before the lock, whose holder the fork left behind
            raise ReducelabError(
                'CUDA cannot be used in a forked process: start it with the "spawn" method'
            )
        self._lock.acquire()
        try:
            if self.closed:
                raise ReducelabError("an earlier kernel's fault closed the GPU: start again")
            if not self._depth:
                self._context.push()
        except BaseException:
            self._lock.release()
            raise
        self._depth += 1

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if isinstance(error, cuda.Error):
                raise self._explained(error) from error
        finally:
            self._depth -= 1
            try:
                if not self._depth and not self.closed:
                    cuda.Context.pop()
            finally:
                self._lock.release()

    def card(self) -> Card:
        device = self.device
        # The clocks are in kHz, and memory moves data on both edges of its clock.
        bytes_per_ms = 2 * device.memory_clock_rate * device.global_memory_bus_width / 8
        return Card(
            name=device.name(),
            compute_capability="{}.{}".format(*device.compute_capability()),
            sms=device.multiprocessor_count,
            clock_mhz=device.clock_rate / 1e3,
            bandwidth_gbs=round(bytes_per_ms / 1e6, 1),
            l2_mib=device.l2_cache_size / 2**20,
        )

    def close(self) -> None:
        # A borrowed context may already be gone.
        with suppress(ReducelabError, cuda.Error), self:
            self.owned.clear()
            self._leave()

    def _explained(self, error: Exception) -> ReducelabError:
        said = " ".join(str(error).split())
        if isinstance(error, cuda.MemoryError):
            return ReducelabError("the GPU has too little free memory: try a smaller input")
        try:
            cuda.Context.synchronize()
        except cuda.Error:
            # After a kernel's fault every call fails, even the ones that clean up.
            self._leave()
            return ReducelabError(
                f"a kernel faulted on the GPU ({said}): `reducelab check` can show the line"
            )
        return ReducelabError(f"the GPU's driver refused: {said}")

    def _leave(self) -> None:
        self.closed = True
        if not self._retained:
            cuda.Context.pop()
            return
        # Detaching takes it off PyCUDA's stack, but leaves it on the driver's.
        self._context.detach()
        if cuda.Context.get_current() is None:
            driver.require_driver().cuCtxPopCurrent_v2(None)


_contexts: dict[tuple[int, Any], Context] = {}
_contexts_lock = threading.Lock()


def shared_context(ordinal: int, borrowed: Any = None) -> Context:
    """The process's one `Context` for a card, so that it is retained only once."""
    with _contexts_lock:
        context = _contexts.get((ordinal, borrowed))
        if context is None or context.closed:
            cuda.init()
            context = _contexts[ordinal, borrowed] = Context(ordinal, borrowed)
        return context
