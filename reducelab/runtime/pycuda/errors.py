"""PyCUDA's exceptions."""

import builtins

from reducelab.runtime.errors import CudaError, Status

__all__ = ["CompileError", "Error", "LaunchError", "LogicError", "MemoryError", "RuntimeError"]


class Error(Exception):
    __module__ = "pycuda.driver"


class LogicError(Error):
    __module__ = "pycuda.driver"


class LaunchError(Error):
    __module__ = "pycuda.driver"


class MemoryError(Error, builtins.MemoryError):
    __module__ = "pycuda.driver"


class RuntimeError(Error):
    __module__ = "pycuda.driver"


class CompileError(Error):
    __module__ = "pycuda.driver"


class NotSimulated(AttributeError):
    """A name that this front lacks. It is a finding only if the program cannot do without it."""

    def __init__(self, missing: str) -> None:
        super().__init__(f"{missing} is not simulated by reducelab")
        self.missing = missing


class Partial:
    """A class of PyCUDA's, of which some methods are left out."""

    def __getattr__(self, name: str) -> object:
        raise NotSimulated(f"{type(self).__name__}.{name}")


def translated(error: CudaError, routine: str) -> Error:
    """As PyCUDA words it. The driver, unlike the runtime, calls a bad launch a bad argument."""
    status = Status.INVALID_VALUE if error.status == Status.INVALID_CONFIGURATION else error.status
    kind = {Status.OUT_OF_MEMORY: MemoryError, Status.LAUNCH_FAILED: LaunchError}
    return kind.get(status, LogicError)(f"{routine} failed: {status.text}")
