"""How a call to the context fails."""

from enum import IntEnum


class Status(IntEnum):
    """CUDA's error codes. The runtime API and the driver number these alike."""

    SUCCESS = 0
    INVALID_VALUE = 1
    OUT_OF_MEMORY = 2
    INVALID_CONFIGURATION = 9
    INVALID_PITCH = 12
    INVALID_SYMBOL = 13
    INVALID_DEVICE_FUNCTION = 98
    INVALID_DEVICE = 101
    INVALID_HANDLE = 400
    NOT_FOUND = 500
    LAUNCH_FAILED = 719
    COOPERATIVE_LAUNCH_TOO_LARGE = 720

    @property
    def text(self) -> str:
        return _TEXTS[self]


_TEXTS = {
    Status.SUCCESS: "no error",
    Status.INVALID_VALUE: "invalid argument",
    Status.OUT_OF_MEMORY: "out of memory",
    Status.INVALID_CONFIGURATION: "invalid configuration argument",
    Status.INVALID_PITCH: "invalid pitch argument",
    Status.INVALID_SYMBOL: "invalid device symbol",
    Status.INVALID_DEVICE_FUNCTION: "invalid device function",
    Status.INVALID_DEVICE: "invalid device ordinal",
    Status.INVALID_HANDLE: "invalid resource handle",
    Status.NOT_FOUND: "named symbol not found",
    Status.LAUNCH_FAILED: "unspecified launch failure",
    Status.COOPERATIVE_LAUNCH_TOO_LARGE: "too many blocks in cooperative launch",
}


class CudaError(Exception):
    """A card would return this status. If the program is at fault, the log has the finding."""

    def __init__(self, status: Status, message: str = "") -> None:
        super().__init__(message or status.text)
        self.status = status


class Stopped(Exception):
    """The program cannot go on, as after a kernel that never ends. The log says why."""
