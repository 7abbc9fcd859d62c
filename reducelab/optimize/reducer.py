"""Reduce a view on a device, remembering whatever need not be worked out twice."""

from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from reducelab.devices import driver
from reducelab.devices.card import Card
from reducelab.devices.protocol import Buffer, Device
from reducelab.errors import ReducelabError
from reducelab.formula.ops import Op
from reducelab.formula.reference import Array
from reducelab.harness.layout import SECTOR_BYTES, Layout, lay_out
from reducelab.harness.passes import Passes, Plan
from reducelab.optimize import stored_tunings
from reducelab.optimize.array_views import OnCard, View
from reducelab.optimize.tuning import plan_fastest

if TYPE_CHECKING:
    from reducelab.devices.gpu import GpuDevice
    from reducelab.devices.gpu_kernel import Enqueue

Axes = tuple[int, ...]
Answers = tuple[Array, ...]

MOST_REMEMBERED = 256
MOST_SCRATCH = 16 * 2**20
"""Larger outputs get memory of their own, which is given back at once."""


def layout_of(op: Op, view: View, axes: Axes) -> Layout:
    address, _, shape, strides = view
    return lay_out(address, op.dtype.itemsize, shape, strides, axes, in_order=op.needs_index)


def plan_for(op: Op, view: View, axes: Axes, device: Device) -> Plan:
    """Of the address, only its alignment decides a plan, so arrays of one layout share it."""
    anywhere = view._replace(address=view.address % SECTOR_BYTES)
    plan = _plan(op, anywhere, axes, device.card, device.timing == "measured")
    return replace(plan, layout=replace(plan.layout, address=view.address))


def reduce_host(op: Op, memory: Array, view: View, axes: Axes, device: Device) -> Answers:
    buffer = device.upload(memory, "x")
    try:
        view = view._replace(address=buffer.address + view.address)
        return _run(plan_for(op, view, axes, device), device)
    finally:
        device.free(buffer)


def reduce_on_card(op: Op, array: OnCard, axes: Axes) -> Answers:
    return _reducer_for(array.view.address).reduce(op, array, axes)


def forget_plans() -> None:
    """So that the next calls use what has just been tuned."""
    _plan.cache_clear()
    for reducer in list(_reducers.values()):
        reducer.forget()


@lru_cache(MOST_REMEMBERED)
def _plan(op: Op, view: View, axes: Axes, card: Card, measured: bool) -> Plan:
    layout = layout_of(op, view, axes)
    return plan_fastest(
        op, layout, card, stored_tunings.look_up(card, op, layout) if measured else None
    )


def _run(plan: Plan, device: Device) -> Answers:
    with Passes(plan, device) as passes:
        for outcome in device.run(passes.launches):
            if outcome.findings:
                fault = outcome.findings[0]
                raise ReducelabError(
                    f"the simulator stopped {plan.program.op.name} in {plan.program.file.title}, "
                    f"for a fault of kind {fault.kind}: {fault.message}"
                )
        return passes.read()


class _CardReducer:
    """Keeps launches packed and ready, so that a repeated call only queues them and reads."""

    def __init__(self, device: "GpuDevice") -> None:
        self.device = device
        self._scratch_bytes: dict[str, int] = {}

    @property
    def _ready(self) -> dict[tuple[Op, View, Axes], tuple[Passes, "Enqueue"]]:
        # The context keeps them, since they hold kernels that must be unloaded before it closes.
        return self.device.context.owned.setdefault(_CardReducer, {})  # type: ignore[no-any-return]

    def reduce(self, op: Op, array: OnCard, axes: Axes) -> Answers:
        device, job = self.device, (op, array.view, axes)
        # Holding the context keeps other threads out of the scratch memory until it is read.
        with device.context:
            device.wait_for(array.stream)
            if (ready := self._ready.get(job)) is None:
                plan = plan_for(*job, device)
                if plan.passes[0].output.size * op.accumulator.itemsize > MOST_SCRATCH:
                    return _run(plan, device)
                if len(self._ready) >= MOST_REMEMBERED:
                    self._ready.clear()
                with Passes(plan, device, self._scratch) as passes:
                    ready = self._ready[job] = passes, device.prepare(passes.launches)
            passes, enqueue = ready
            enqueue()
            return passes.read()

    def forget(self) -> None:
        self._ready.clear()

    def _scratch(self, nbytes: int, name: str) -> Buffer:
        if nbytes > self._scratch_bytes.get(name, 0):
            self.forget()  # their launches point at the memory that is about to be replaced
            self._scratch_bytes[name] = nbytes
        return self.device.scratch(nbytes, name)


_reducers: dict[object, _CardReducer] = {}
"""By context, and again by how the driver names the owner of an address."""


def _reducer_for(address: int) -> _CardReducer:
    owner = driver.owner(address)
    reducer = _reducers.get(owner)
    if reducer is None or reducer.device.context.closed:
        device = _device_holding(address, context=owner[1])
        reducer = _reducers[owner] = _reducers.setdefault(device.context, _CardReducer(device))
    return reducer


def _device_holding(address: int, context: int) -> "GpuDevice":
    if find_spec("pycuda") is None:
        raise ReducelabError("an array on a GPU needs PyCUDA: install reducelab[gpu]")
    from reducelab.devices.gpu import GpuDevice

    device = GpuDevice.holding(address)
    if context not in (0, device.context.handle):
        raise ReducelabError(
            "the array belongs to a CUDA context that is not current in this thread: push it first"
        )
    return device
