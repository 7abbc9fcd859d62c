"""Which device runs the kernels, and why."""

import sys
from importlib.util import find_spec
from pathlib import Path

from reducelab.devices.card import Card, load_card
from reducelab.devices.driver import GpuUnavailable, require_driver
from reducelab.devices.protocol import Device
from reducelab.errors import ReducelabError

DEVICES = ("auto", "gpu", "sim")


def choose_device(device: str = "auto", card: str | Path | Card = "t4") -> Device:
    """`auto` takes a working GPU, else the simulator. `gpu` never falls back.

    `card` is the one that the simulator models. A GPU describes itself.
    """
    wanted = str(device).strip().lower()
    if wanted not in DEVICES:
        raise ReducelabError(f"there is no device {device!r}: choose from {', '.join(DEVICES)}")
    modelled = load_card(card)
    if wanted == "sim":
        return _simulator(modelled, "you asked for it")
    try:
        return _gpu("you asked for it" if wanted == "gpu" else "PyCUDA found it")
    except GpuUnavailable as error:
        if wanted == "gpu":
            raise
        return _simulator(modelled, error.reason)


def _gpu(why: str) -> Device:
    # These two questions take a millisecond, where importing PyCUDA takes a hundred.
    require_driver()
    if getattr(sys.modules.get("pycuda"), "simulated", False):
        raise GpuUnavailable("PyCUDA is being simulated")
    if find_spec("pycuda") is None:
        raise GpuUnavailable("PyCUDA is not installed")
    try:
        from reducelab.devices.gpu import GpuDevice
    except ImportError as error:
        raise GpuUnavailable(f"PyCUDA does not load ({error})") from error
    return GpuDevice(why)


def _simulator(card: Card, why: str) -> Device:
    from reducelab.devices.simulated import SimulatedDevice

    return SimulatedDevice(card, why)
