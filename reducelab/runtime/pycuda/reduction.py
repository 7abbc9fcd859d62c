"""`pycuda.reduction`: a two-pass reduction made from two expressions, and run on the simulator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from reducelab.runtime.pycuda.array import GPUArray
from reducelab.runtime.pycuda.elementwise import BLOCK, size_argument, typed_arguments
from reducelab.runtime.pycuda.errors import Partial
from reducelab.runtime.pycuda.function import pointer
from reducelab.runtime.pycuda.session import session
from reducelab.runtime.pycuda.source_module import GeneratedModule
from reducelab.runtime.pycuda.streams import Stream
from reducelab.runtime.pycuda.tools import dtype_to_ctype

__all__ = ["ReductionKernel"]

_PER_THREAD = 8
_MOST_BLOCKS = 1024
_HEAD = """{preamble}
typedef {result} out_type;
#define REDUCELAB_COMBINE(a, b) ({reduce_expr})
"""
# Its own names are long, since the user's arguments may be called anything.
_PASS = """
extern "C" __global__ void {name}(
    {arguments}, out_type* reducelab_out, const out_type* reducelab_partials, const size_t n) {{
  extern __shared__ __align__(16) unsigned char reducelab_bytes[];
  out_type* reducelab_tile = reinterpret_cast<out_type*>(reducelab_bytes);
  out_type reducelab_mine = {neutral};
  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    reducelab_mine = REDUCELAB_COMBINE(reducelab_mine, ({element}));
  for (unsigned reducelab_half = blockDim.x / 2; reducelab_half > 0; reducelab_half /= 2) {{
    if (threadIdx.x < 2 * reducelab_half) reducelab_tile[threadIdx.x] = reducelab_mine;
    __syncthreads();
    if (threadIdx.x < reducelab_half)
      reducelab_mine =
          REDUCELAB_COMBINE(reducelab_mine, reducelab_tile[threadIdx.x + reducelab_half]);
  }}
  if (threadIdx.x == 0) reducelab_out[blockIdx.x] = reducelab_mine;
}}
"""
_OWN_PARAMETERS = 3


class ReductionKernel(Partial):
    def __init__(
        self,
        dtype_out: DTypeLike,
        neutral: str,
        reduce_expr: str,
        map_expr: str | None = None,
        arguments: str | None = None,
        name: str = "reduce_kernel",
        keep: bool = False,
        options: Sequence[str] | None = None,
        preamble: str = "",
    ) -> None:
        self.dtype_out = np.dtype(dtype_out)
        result = dtype_to_ctype(dtype_out)
        source = _HEAD.format(preamble=preamble, result=result, reduce_expr=reduce_expr)
        passes = {f"{name}_stage1": map_expr or "in[i]", f"{name}_stage2": "reducelab_partials[i]"}
        for kernel, element in passes.items():
            source += _PASS.format(
                name=kernel, arguments=arguments, neutral=neutral, element=element
            )
        module = GeneratedModule(source, options, session().log.locate())
        self._passes = [module.get_function(kernel) for kernel in passes]

    def __call__(
        self,
        *args: Any,
        stream: Stream | None = None,
        out: GPUArray | None = None,
        allocator: object = None,
    ) -> GPUArray:
        if out is not None and out.dtype != self.dtype_out:
            raise ValueError("out must have the same dtype as dtype_out")
        arguments, size = typed_arguments(self._passes[0].parameters[:-_OWN_PARAMETERS], args)
        result = GPUArray((), self.dtype_out) if out is None else out
        blocks = min(-(-size // (BLOCK * _PER_THREAD)), _MOST_BLOCKS)
        partials = GPUArray(blocks, self.dtype_out) if blocks > 1 else result

        def run(which: int, grid: int, to: GPUArray, source: int, count: int) -> None:
            own = [pointer(to.ptr, to), pointer(source, partials), size_argument(count)]
            shared = BLOCK * self.dtype_out.itemsize
            self._passes[which].launch((grid,), (BLOCK, 1, 1), arguments + own, shared, stream)

        run(0, max(blocks, 1), partials, 0, size)
        if blocks > 1:
            run(1, 1, result, partials.ptr, blocks)
        return result
