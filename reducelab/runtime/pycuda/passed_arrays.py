"""`pycuda.driver`: In, Out and InOut."""

from reducelab.runtime.pycuda.allocations import DeviceAllocation, mem_alloc
from reducelab.runtime.pycuda.copies import memcpy_dtoh
from reducelab.runtime.pycuda.session import session
from reducelab.sim.lanes import Array

__all__ = ["In", "InOut", "Out"]


class PassedArray:
    """A host array that goes to the card, or comes back, around a call."""

    copies_in = copies_out = False

    def __init__(self, ary: Array) -> None:
        self.array = ary
        self._allocation: DeviceAllocation | None = None

    def get_device_alloc(self) -> DeviceAllocation:
        if self._allocation is None:
            if not hasattr(self.array, "nbytes"):
                raise TypeError(f"In, Out and InOut take an array, not {type(self.array)}")
            self._allocation = mem_alloc(self.array.nbytes)
            if buffer := session().context.memory.find(int(self._allocation)):
                buffer.only_out = not self.copies_in
        return self._allocation

    def copy_out(self) -> None:
        memcpy_dtoh(self.array, self.get_device_alloc())
        buffer, log = session().context.memory.find(int(self.get_device_alloc())), session().log
        if buffer and not buffer.is_written() and not log.findings and not self.array.dtype.fields:
            log.note(
                f"At {log.phrase(log.locate())}, the kernel writes only part of {buffer.name}. Out "
                "fills the rest with leftovers, whatever it held; InOut would keep it."
            )


class In(PassedArray):
    copies_in = True


class Out(PassedArray):
    copies_out = True


class InOut(In, Out):
    pass
