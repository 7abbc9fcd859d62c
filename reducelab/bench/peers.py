"""The Python libraries, each called as its users usually call it, and at its best."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from reducelab.bench.jobs import DOT, SUM, Job
from reducelab.bench.library import Calls, DeviceArray, Library
from reducelab.formula.input_shapes import USUAL_SCALARS

if TYPE_CHECKING:
    from reducelab.devices.gpu import GpuDevice

Function = Callable[..., Sequence[Any]]
EPS = USUAL_SCALARS["eps"]


class PyTorch(Library):
    name = "PyTorch"

    def __init__(self, device: "GpuDevice", closing: ExitStack) -> None:
        import torch

        torch.cuda.init()
        self._torch, self.version = torch, str(torch.__version__)

    def prepare(self, job: Job, x: DeviceArray, closing: ExitStack) -> Calls:
        return self._calls(_in_torch(job, self._torch), x, closing)

    def best_forms(self, job: Job, x: DeviceArray, closing: ExitStack) -> dict[str, Calls]:
        # After a few recompilations of one function, it would fall back to the usual calls.
        self._torch.compiler.reset()
        tuning = {"coordinate_descent_tuning": True}
        # It would hand dot() to cuBLAS, as the usual call does.
        function = _product_sum if job.workload == DOT else _in_torch(job, self._torch)
        compiled = self._torch.compile(function, dynamic=False, fullgraph=True, options=tuning)
        return {"torch.compile": self._calls(compiled, x, closing)}

    def _calls(self, function: Function, x: DeviceArray, closing: ExitStack) -> Calls:
        tensors = [self._torch.as_tensor(each, device="cuda") for each in (x, *x.others)]
        closing.callback(self._torch.cuda.empty_cache)
        return Calls(
            lambda: function(*tensors), lambda: [each.cpu().numpy() for each in function(*tensors)]
        )


def _product_sum(x: Any, y: Any) -> Sequence[Any]:
    return [(x * y).sum()]


def _in_torch(job: Job, torch: Any) -> Function:
    if job.workload == DOT:
        return lambda x, y: [x.dot(y)]
    if job.workload.op == "softmax":
        return lambda x: [x.softmax(1)]
    if job.workload.op == "layer-norm":
        return lambda x, gain, bias: [
            torch.nn.functional.layer_norm(x, gain.shape, gain, bias, EPS)
        ]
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
        def softmax(x: Any) -> Sequence[Any]:
            powers = self._cupy.exp(x - x.max(1, keepdims=True))
            return [powers / powers.sum(1, keepdims=True)]

        def layer_norm(x: Any, gain: Any, bias: Any) -> Sequence[Any]:
            spread = self._cupy.sqrt(x.var(1, keepdims=True) + EPS)
            return [(x - x.mean(1, keepdims=True)) / spread * gain + bias]

        def methods(x: Any) -> Sequence[Any]:
            return [getattr(x, op)(axis=job.axis) for op in job.workload.op.split(",")]

        formulas: dict[str, Function] = {"softmax": softmax, "layer-norm": layer_norm}
        formulas["dot"] = lambda x, y: [x.dot(y)]
        return self._calls(formulas.get(job.workload.op, methods), x, closing)

    def best_forms(self, job: Job, x: DeviceArray, closing: ExitStack) -> dict[str, Calls]:
        """Its kernel templates, which need no temporary as large as x."""
        if not job.workload.formula:
            return {}

        def total(inputs: str, term: str) -> Any:
            return self._cupy.ReductionKernel(
                inputs, "T out", term, "a + b", "out = a", "0", "total"
            )

        def each(inputs: str, value: str) -> Any:
            return self._cupy.ElementwiseKernel(inputs, "T out", f"out = {value}", "each")

        products, powers = total("T x, T y", "x * y"), total("T x, T m", "exp(x - m)")
        squares = total("T x, T m", "(x - m) * (x - m)")
        shares = each("T x, T m, T s", "exp(x - m) / s")
        scale = f"rsqrtf(s / {job.shape[-1]} + {EPS}f)"
        normalised = each("T x, T m, T s, T gain, T bias", f"(x - m) * {scale} * gain + bias")

        def softmax(x: Any) -> Sequence[Any]:
            top = x.max(1, keepdims=True)
            return [shares(x, top, powers(x, top, axis=1, keepdims=True))]

        def layer_norm(x: Any, gain: Any, bias: Any) -> Sequence[Any]:
            mean = x.mean(1, keepdims=True)
            return [normalised(x, mean, squares(x, mean, axis=1, keepdims=True), gain, bias)]

        formulas: dict[str, Function] = {"softmax": softmax, "layer-norm": layer_norm}
        formulas["dot"] = lambda x, y: [products(x, y)]
        return {"fused kernels": self._calls(formulas[job.workload.op], x, closing)}

    def _calls(self, function: Function, x: DeviceArray, closing: ExitStack) -> Calls:
        arrays = [self._cupy.asarray(each) for each in (x, *x.others)]
        closing.callback(self._cupy.get_default_memory_pool().free_all_blocks)
        return Calls(lambda: function(*arrays), lambda: [each.get() for each in function(*arrays)])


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

        if job.workload not in (SUM, DOT):
            return None
        arrays = [
            gpuarray.GPUArray(each.shape, each.dtype, self._pool.allocate, gpudata=each.address)
            for each in (x, *x.others)
        ]
        function = gpuarray.dot if x.others else gpuarray.sum
        return Calls(lambda: function(*arrays), lambda: [function(*arrays).get()])
