"""reducelab itself, as one of the libraries."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import reducelab
from reducelab.bench.jobs import Job
from reducelab.bench.library import Calls, DeviceArray, Library
from reducelab.formula.dtypes import DTYPES
from reducelab.formula.input_shapes import USUAL_SCALARS
from reducelab.formula.ops import Op, find_op
from reducelab.harness.layout import normalise_axes
from reducelab.optimize.array_views import View
from reducelab.optimize.defaults import fastest
from reducelab.optimize.emitter.kernel import emit
from reducelab.optimize.problem import Problem
from reducelab.optimize.reducer import reduction_job
from reducelab.optimize.running import Run

if TYPE_CHECKING:
    from reducelab.devices.gpu import GpuDevice


class Ours(Library):
    name = "reducelab"
    version = reducelab.__version__

    def __init__(
        self, device: "GpuDevice", reduce: Callable[..., Any], evaluate: Callable[..., Any] | None
    ) -> None:
        self.device, self._reduce, self._evaluate = device, reduce, evaluate

    def prepare(self, job: Job, x: DeviceArray, closing: ExitStack) -> Calls:
        """The kernels that are timed are the ones that `reduce` plans."""
        if job.workload.formula:
            return self._formula(job, x, closing)
        view = View(x.address, job.workload.dtype, x.shape, None)
        ours = reduction_job(_op(job), view, normalise_axes(job.axis, len(x.shape)), self.device)
        run = closing.enter_context(Run(ours.kernels, self.device, ours.inputs))
        ops = tuple(job.workload.op.split(","))
        return Calls(self.device.prepare(run.launches), lambda: self._reduce(x, ops, job.axis))

    def _formula(self, job: Job, x: DeviceArray, closing: ExitStack) -> Calls:
        formula, evaluate = job.workload.formula, self._evaluate
        assert evaluate
        problem = Problem.of(formula, shape=job.shape)
        names = (each.name for each in problem.tree.inputs if each.shape)
        arrays = dict(zip(names, (x, *x.others), strict=True))
        inputs = USUAL_SCALARS | {name: array.address for name, array in arrays.items()}
        kernel = emit(fastest(problem, self.device.card))
        run = closing.enter_context(Run([kernel], self.device, inputs))
        return Calls(self.device.prepare(run.launches), lambda: [evaluate(formula, **arrays)])


def _op(job: Job) -> Op:
    return find_op(job.workload.op, DTYPES[job.workload.dtype])
