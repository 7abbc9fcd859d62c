"""One running program, and the table of the CUDA functions that are served for it."""

import inspect
from collections.abc import Callable
from ctypes import c_int32
from typing import Annotated

import numpy as np

from reducelab.runtime.context import Context
from reducelab.runtime.cudart.executable import Executable
from reducelab.runtime.cudart.modules import Modules
from reducelab.runtime.cudart.process import BadHostAddress, Call, Process
from reducelab.runtime.cudart.shared_pages import SharedPages
from reducelab.runtime.cudart.sites import Sites, statement_sites
from reducelab.runtime.errors import CudaError, Status
from reducelab.sim.lanes import Array

# Arguments arrive as whole registers. A handler's annotations say how to read each.
Int = Annotated[int, lambda word: c_int32(word).value]
Stream = Annotated[int, lambda word: 0 if word in (1, 2) else word]  # the default's other names

Handler = Callable[..., None]
_HANDLERS: dict[str, tuple[Handler, list[Callable[[int], int]]]] = {}


def serves(*names: str) -> Callable[[Handler], Handler]:
    """The handler takes the Front, then as many of the C function's arguments as it needs."""

    def register(handler: Handler) -> Handler:
        _, *parameters = inspect.signature(handler).parameters.values()
        readers = [
            getattr(each.annotation, "__metadata__", [int])[0]
            for each in parameters
            if each.default is each.empty
        ]
        _HANDLERS.update(dict.fromkeys(names, (handler, readers)))
        return handler

    return register


class Front:
    def __init__(self, context: Context, process: Process, executable: Executable) -> None:
        self.context, self.process = context, process
        self.sites = Sites(executable)
        self.modules = Modules(context, process, self.sites)
        self.shared = SharedPages(process, context.memory)
        self.frames: tuple[int, ...] = ()
        """Where the call that is being served comes from."""
        self.settings: dict[object, int] = {}
        """What the program has set and may ask for again, though it changes nothing here."""
        self.registered: dict[int, int] = {}
        """The size of each range of host memory that it has pinned with cudaHostRegister."""
        self.printed: list[str] = []
        """A kernel's printf shows only when the host next waits for the card."""
        self._staging = np.empty(0, np.uint8)
        context.log.locate = lambda: self.sites.site(self.frames)
        context.log.callers = lambda: self.sites.callers(self.frames)
        context.log.continuation = lambda: statement_sites(context.log.locate())

    def serve(self, call: Call) -> None:
        self.frames, self.shared.page_faults = call.frames, call.page_faults
        name = call.name.removesuffix("_ptsz").removesuffix("_ptds").removesuffix("_v2")
        if name not in _HANDLERS:
            self.context.log.refuse(name)
        handler, readers = _HANDLERS[name]
        status = Status.SUCCESS
        try:
            handler(
                self, *(read(word) for read, word in zip(readers, call.arguments, strict=False))
            )
        except CudaError as error:
            status = error.status
        except BadHostAddress as error:
            if self.shared.lift_guards(error.address):
                return self.serve(call)
            self._report_address(name, error.address)
            status = Status.INVALID_VALUE
        self.process.answer(status)

    def staging(self, nbytes: int) -> Array:
        """Room for a copy on its way. It is kept, since fresh pages cost more than the copy."""
        if self._staging.size < nbytes:
            self._staging = np.empty(nbytes, np.uint8)
        return self._staging[:nbytes]

    def synchronize(self, stream: int | None = None) -> None:
        self.context.clock.synchronize(stream)
        self.waited()

    def waited(self) -> None:
        """The host has waited for the card. Which stream it was for is not kept track of."""
        self.shared.lift_guards()
        self.show_printed()

    def show_printed(self) -> None:
        self.process.print("".join(self.printed))
        self.printed.clear()

    def _report_address(self, function: str, address: int) -> None:
        on_card = self.context.memory.describe(address)
        what = "a null pointer" if not address else "memory that the program does not have"
        self.context.log.report(
            "out-of-bounds",
            f"{function} needs host memory, and is given {on_card or what}",
            "The call fails, or the program crashes inside it.",
            "Check the order of the arguments, the size, and that a result is passed by address.",
        )
