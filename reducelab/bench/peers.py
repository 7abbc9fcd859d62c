"""The Python libraries, each called as its users usually call it, and at its best."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from reducelab.bench.jobs import SUM, Job
from reducelab.bench.library import Calls, DeviceArray, Library

if TYPE_CHECKING:
    from reducelab.devices.gpu import GpuDevice

TorchFunction = Callable[[Any], Sequence[Any]]


class PyTorch(Library):
    name = "PyTorch"

    def __init__(self, device: "GpuDevice", closing: ExitStack) -> None:
        import torch

        torch.cuda.init()
        self._torch, self.version = torch, str(torch.__version__)

    def prepare(self, job: Job, x: DeviceArray, closing: ExitStack) -> Calls:
        return self._calls(_in_torch(job), x, closing)

    def best_forms(self, job: Job, x: DeviceArray, closing: ExitStack) -> dict[str, Calls]:
        # After a few recompilations of one function, it would fall back to the usual calls.
        self._torch.compiler.reset()
        tuning = {"coordinate_descent_tuning": True}
        compiled = self._torch.compile(
            _in_torch(job), dynamic=False, fullgraph=True, options=tuning
        )
        return {"torch.compile": self._calls(compiled, x, closing)}

    def _calls(self, function: TorchFunction, x: DeviceArray, closing: ExitStack) -> Calls:
        tensor = self._torch.as_tensor(x, device="cuda")
        closing.callback(self._torch.cuda.empty_cache)
        return Calls(
            lambda: function(tensor), lambda: [each.cpu().numpy() for each in function(tensor)]
        )


def _in_torch(job: Job) -> TorchFunction:
    if job.workload.op == "argmax":
        return lambda x: [x.argmax()]
    if job.workload.op == "sum":
        return (lambda x: [x.sum(1)]) if job.axis else (lambda x: [x.sum()])
    return lambda x: [x.sum(), *x.aminmax(), x.var(unbiased=False)]


class CuPy(Library):
    name = "CuPy"

    def __init__(self, device: "GpuDevice", closing: ExitStack) -> None:
        import cupy

        self._cupy, self.version = cupy, str(cupy.__version__)

    def prepare(self, job: Job, x: DeviceArray, closing: ExitStack) -> Calls:
        array = self._cupy.asarray(x)
        closing.callback(self._cupy.get_default_memory_pool().free_all_blocks)
        methods = [getattr(array, op) for op in job.workload.op.split(",")]

        def queue() -> Sequence[Any]:
            return [method(axis=job.axis) for method in methods]

        return Calls(queue, lambda: [each.get() for each in queue()])


class GpuArray(Library):
    """PyCUDA's gpuarray. It has no variance, no argmax and no axes."""

    name = "PyCUDA"

    def __init__(self, device: "GpuDevice", closing: ExitStack) -> None:
        import pycuda
        import pycuda.tools

        self.version = pycuda.VERSION_TEXT
        # Without a pool each call frees memory, which waits for the card.
        self._pool = pycuda.tools.DeviceMemoryPool()
        closing.callback(self._pool.stop_holding)
        closing.callback(pycuda.tools.clear_context_caches)

    def prepare(self, job: Job, x: DeviceArray, closing: ExitStack) -> Calls | None:
        from pycuda import gpuarray

        if job.workload != SUM:
            return None
        array = gpuarray.GPUArray(x.shape, x.dtype, self._pool.allocate, gpudata=x.address)
        return Calls(lambda: gpuarray.sum(array), lambda: [gpuarray.sum(array).get()])
