"""`pycuda.elementwise`: a kernel made from one statement, and run on the simulator."""

import builtins
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from reducelab.compiler.probe import Parameter
from reducelab.runtime.pycuda.array import GPUArray
from reducelab.runtime.pycuda.errors import Partial
from reducelab.runtime.pycuda.function import Function, pointer
from reducelab.runtime.pycuda.session import session
from reducelab.runtime.pycuda.source_module import GeneratedModule
from reducelab.runtime.pycuda.streams import Stream
from reducelab.runtime.pycuda.type_checks import Argument, numpy_type

__all__ = ["ElementwiseKernel"]

BLOCK = 256
_SOURCE = """{preamble}
extern "C" __global__ void {name}({arguments},
    const size_t n, long long reducelab_start, long long reducelab_step, size_t reducelab_count) {{
  const size_t reducelab_turn = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  {loop_prep};
  if (reducelab_turn < reducelab_count) do {{
    const size_t i = reducelab_start + reducelab_turn * reducelab_step;
    {operation};
  }} while (false);
  {after_loop};
}}
"""
_OWN_PARAMETERS = 4


class ElementwiseKernel(Partial):
    def __init__(
        self,
        arguments: str,
        operation: str,
        name: str = "kernel",
        keep: bool = False,
        options: Sequence[str] | None = None,
        preamble: str = "",
        loop_prep: str = "",
        after_loop: str = "",
    ) -> None:
        around = {"preamble": preamble, "loop_prep": loop_prep, "after_loop": after_loop}
        self._source = _SOURCE.format(name=name, arguments=arguments, operation=operation, **around)
        self._name, self._options, self._site = name, options, session().log.locate()

    @cached_property
    def _function(self) -> Function:
        return GeneratedModule(self._source, self._options, self._site).get_function(self._name)

    def __call__(
        self, *args: Any, range: Any = None, slice: Any = None, stream: Stream | None = None
    ) -> None:
        arguments, size = typed_arguments(self._function.parameters[:-_OWN_PARAMETERS], args)
        indices = builtins.range(size)[slice] if slice else builtins.range(size)
        if range:
            indices = builtins.range(range.start, range.stop, range.step or 1)
        if indices:
            arguments += map(size_argument, [size, indices.start, indices.step, len(indices)])
            grid = (-(-len(indices) // BLOCK),)
            self._function.launch(grid, (BLOCK, 1, 1), arguments, 0, stream)


def size_argument(number: int) -> Argument:
    return Argument(np.int64(number).tobytes(), np.dtype(np.int64))


def typed_arguments(
    parameters: Sequence[Parameter], values: Sequence[Any]
) -> tuple[list[Argument], int]:
    """Each scalar in its parameter's type, and the size of the first array."""
    if len(values) != len(parameters):
        message = f"this kernel takes {len(parameters)} arguments, but is given {len(values)}"
        session().log.report("launch", message)
        raise TypeError(message)
    arguments = []
    for parameter, value in zip(parameters, values, strict=True):
        if not parameter.pointer:
            scalar = np.asarray(value, numpy_type(parameter.dtype))
            arguments.append(Argument(scalar.tobytes(), scalar.dtype))
        elif not isinstance(value, GPUArray):
            message = f"{parameter.name} must be a GPUArray, not {type(value).__name__}"
            session().log.report("launch", message, fix="Copy it over with gpuarray.to_gpu.")
            raise TypeError(message)
        elif not value.flags.forc:
            raise RuntimeError("this kernel cannot deal with non-contiguous arrays")
        else:
            arguments.append(pointer(value.ptr, value, value))
    return arguments, next(value.size for value in values if isinstance(value, GPUArray))
