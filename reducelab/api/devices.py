"""The device on which `reduce`, `evaluate` and a schedule compute an answer."""

import os
import threading
from functools import cache

from reducelab.devices.choose import DEVICES, choose_device
from reducelab.devices.protocol import Device
from reducelab.devices.simulated import SimulatedDevice
from reducelab.errors import BadValue

# One upload or compilation at a time. A fork waits its turn too: the child has only the forking
# thread, so any lock that another held, here or in a library, would stay locked for ever.
busy = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=busy.acquire, after_in_parent=busy.release, after_in_child=busy.release
    )


def device_name(device: object) -> str:
    name = str(device).strip().lower()
    if name not in DEVICES:
        raise BadValue(f"there is no device {name!r}: choose from {', '.join(DEVICES)}")
    return name


def require_gpu(name: str, array: str) -> None:
    if name not in ("auto", "gpu"):
        raise BadValue(f"{array} is on a GPU, so it cannot go to {name!r}: copy it to the host")


def computing_device(name: str) -> Device:
    chosen = _chosen(name)
    # A simulator of its own for each call, so that a fault or Ctrl-C leaves nothing behind.
    return SimulatedDevice(chosen.card, count=False) if chosen.kind == "sim" else chosen


@cache
def _chosen(name: str) -> Device:
    return choose_device(name)
