"""Reduce views and evaluate formulas, remembering whatever need not be worked out twice."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from reducelab.devices import driver
from reducelab.devices.card import Card
from reducelab.devices.protocol import Buffer, Device
from reducelab.errors import ReducelabError
from reducelab.formula.dtypes import Array
from reducelab.formula.ops import Op
from reducelab.formula.tree import Tree, lengths
from reducelab.optimize import stored_tunings
from reducelab.optimize.array_problems import Axes, formula_problems, layout_of, reduction_problem
from reducelab.optimize.array_views import OnCard, View
from reducelab.optimize.defaults import fastest
from reducelab.optimize.emitter.kernel import Kernel, emit
from reducelab.optimize.running import Run, result_bytes
from reducelab.optimize.schedule import SECTOR

if TYPE_CHECKING:
    from reducelab.devices.gpu import GpuDevice
    from reducelab.devices.gpu_kernel import Enqueue

Answers = tuple[Array, ...]
OnHost = tuple[Array, View]

MOST_REMEMBERED = 256
MOST_SCRATCH = 16 * 2**20
"""Larger results get memory of their own, which is given back at once."""


class Job(NamedTuple):
    """All that it takes to run, and to make answers of the results."""

    kernels: tuple[Kernel, ...]
    inputs: Mapping[str, Any]
    answers: Callable[[Mapping[str, Array]], Answers]


def reduction_job(op: Op, view: View, axes: Axes, device: Device) -> Job:
    measured = device.timing == "measured"
    kernel, answers = _reduction(op, _anywhere(view), axes, device.card, measured)
    return Job((kernel,), {"x": view.address}, answers)


def formula_job(
    tree: Tree, views: Mapping[str, View], scalars: Mapping[str, Any], card: Card
) -> Job:
    kernels = _formula(tree, tuple((name, _anywhere(view)) for name, view in views.items()), card)

    def answers(results: Mapping[str, Array]) -> Answers:
        return tuple(
            results[each.name or ""].reshape(lengths(each.node.shape, tree.sizes))
            for each in tree.outputs
        )

    return Job(
        kernels, {**scalars, **{name: view.address for name, view in views.items()}}, answers
    )


def reduce_host(op: Op, memory: Array, view: View, axes: Axes, device: Device) -> Answers:
    with ExitStack() as closing:
        view = upload((memory, view), "x", device, closing)
        return run_job(reduction_job(op, view, axes, device), device)


def reduce_on_card(op: Op, array: OnCard, axes: Axes) -> Answers:
    key = op, array.view, axes
    return card_holding([array]).run(key, lambda device: reduction_job(*key, device), [array])


def upload(array: OnHost, name: str, device: Device, closing: ExitStack) -> View:
    memory, view = array
    buffer = device.upload(memory, name)
    closing.callback(device.free, buffer)
    return view._replace(address=buffer.address + view.address)


def run_job(job: Job, device: Device) -> Answers:
    with Run(job.kernels, device, job.inputs) as run:
        run.run()
        return job.answers(run.read())


def forget_plans() -> None:
    """So that the next calls use what has just been tuned."""
    _reduction.cache_clear()
    for card in list(_cards.values()):
        card.forget()


def _anywhere(view: View) -> View:
    """Of the address, only its alignment decides a kernel, so arrays of one layout share it."""
    return view._replace(address=view.address % SECTOR)


@lru_cache(MOST_REMEMBERED)
def _reduction(
    op: Op, view: View, axes: Axes, card: Card, measured: bool
) -> tuple[Kernel, Callable[[Mapping[str, Array]], Answers]]:
    layout = layout_of(op, view, axes)
    problem = reduction_problem(op, layout)
    tuned = stored_tunings.schedule_for(problem, card, op, layout) if measured else None

    def answers(results: Mapping[str, Array]) -> Answers:
        return tuple(np.asarray(layout.shape_output(each), order="C") for each in results.values())

    return emit(tuned or fastest(problem, card)), answers


@lru_cache(MOST_REMEMBERED)
def _formula(tree: Tree, views: tuple[tuple[str, View], ...], card: Card) -> tuple[Kernel, ...]:
    return tuple(emit(fastest(each, card)) for each in formula_problems(tree, dict(views)))


class ReadyCard:
    """Keeps launches packed and ready, so that a repeated call only queues them and reads."""

    def __init__(self, device: "GpuDevice") -> None:
        self.device = device
        self._scratch_bytes = 0

    @property
    def _ready(self) -> dict[Hashable, tuple[Job, Run, "Enqueue"]]:
        # The context keeps them, since they hold kernels that must be unloaded before it closes.
        return self.device.context.owned.setdefault(ReadyCard, {})  # type: ignore[no-any-return]

    def run(
        self, key: Hashable, make: Callable[[Device], Job], arrays: Sequence[OnCard]
    ) -> Answers:
        """`key` is all that the job depends on."""
        device = self.device
        # Holding the context keeps other threads out of the scratch memory until it is read.
        with device.context:
            for array in arrays:
                device.wait_for(array.stream)
            if (ready := self._ready.get(key)) is None:
                job = make(device)
                if result_bytes(job.kernels) > MOST_SCRATCH:
                    return run_job(job, device)
                if len(self._ready) >= MOST_REMEMBERED:
                    self.forget()
                with Run(job.kernels, device, job.inputs, self._scratch) as run:
                    ready = self._ready[key] = job, run, device.prepare(run.launches)
            job, run, enqueue = ready
            enqueue()
            return job.answers(run.read())

    def forget(self) -> None:
        self._ready.clear()

    def _scratch(self, nbytes: int) -> Buffer:
        if nbytes > self._scratch_bytes:
            self.forget()  # their launches point at the memory that is about to be replaced
            self._scratch_bytes = nbytes
        return self.device.scratch(nbytes, "results")


_cards: dict[object, ReadyCard] = {}
"""By context, and again by how the driver names the owner of an address."""


def card_holding(arrays: Sequence[OnCard]) -> ReadyCard:
    first, *others = (_card_holding(array.view.address) for array in arrays)
    if any(other is not first for other in others):
        raise ReducelabError("the arrays are on different GPUs or contexts: move them to one")
    return first


def _card_holding(address: int) -> ReadyCard:
    owner = driver.owner(address)
    card = _cards.get(owner)
    if card is None or card.device.context.closed:
        device = _device_holding(address, context=owner[1])
        card = _cards[owner] = _cards.setdefault(device.context, ReadyCard(device))
    return card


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
