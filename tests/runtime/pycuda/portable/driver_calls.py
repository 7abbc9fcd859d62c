"""Direct and prepared calls, copies, globals, streams, events and errors."""

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
from pycuda.compiler import SourceModule

module = SourceModule(
    """
__constant__ float weights[4];
__device__ int launches;
struct Range { int first, last; };

__global__ void total(const float* in, float* out, int n, float scale) {
    extern __shared__ float tile[];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    tile[t] = i < n ? in[i] * weights[i % 4] * scale : 0;
    for (int s = blockDim.x / 2; s > 0; s /= 2) {
        __syncthreads();
        if (t < s) tile[t] += tile[t + s];
    }
    if (t == 0) atomicAdd(out, tile[0]);
    if (i == 0) launches += STEP;
}

__global__ void mark(int* out, Range range) {
    int i = (blockIdx.y * gridDim.x + blockIdx.x) * 4 + threadIdx.y * 2 + threadIdx.x;
    out[i] = range.first <= i && i <= range.last;
}
""",
    options=["-DSTEP=2"],
)
total, mark = module.get_function("total"), module.get_function("mark")
weights, nbytes = module.get_global("weights")
cuda.memcpy_htod(weights, np.float32([1, 2, 3, 4]))

values, out = np.arange(200, dtype=np.float32), np.zeros(1, np.float32)
shape = {"block": (64, 1, 1), "grid": (4, 1), "shared": 256}
total(cuda.In(values), cuda.InOut(out), np.int32(200), np.float32(1), **shape)
print(nbytes, out)

on_card, result = cuda.to_device(values), cuda.mem_alloc(4)
cuda.memset_d32(result, 0, 1)
total.prepare("PPif")
total.prepared_call((4, 1), (64, 1, 1), on_card, result, 200, 0.5, shared_size=256)
total.prepare([np.intp, "P", np.int32, np.float32])
second_half = int(on_card) + 400
timer = total.prepared_timed_call((2,), (64, 1, 1), second_half, result, 100, 2, shared_size=256)
print(timer() > 0, cuda.from_device(result, 1, np.float32))

stream, start, stop = cuda.Stream(), cuda.Event(), cuda.Event()
pinned = cuda.pagelocked_zeros(200, np.float32)
pinned[:] = 1
start.record(stream)
cuda.memcpy_htod_async(on_card, pinned, stream)
total.prepared_async_call((4, 1), (64, 1, 1), stream, on_card, result, 200, 1, shared_size=256)
cuda.memcpy_dtoh_async(pinned[:1], result, stream)
stop.record(stream).synchronize()
stream.synchronize()
print(pinned[:2], start.time_till(stop) > 0, stop.time_since(start) == start.time_till(stop))
print(cuda.from_device(module.get_global("launches")[0], 1, np.int32))

flags = np.empty((4, 4), np.int32)
span = np.array([(3, 9)], [("first", np.int32), ("last", np.int32)])[0]
mark(cuda.Out(flags), span, block=(2, 2, 1), grid=(2, 2))
copy = cuda.mem_alloc_like(flags)
cuda.memset_d8(copy, 1, flags.nbytes)
cuda.memcpy_dtod(copy, cuda.to_device(flags), 32)
print(cuda.from_device_like(copy, flags).tolist())

device = pycuda.autoinit.device
named = {str(key): value for key, value in device.get_attributes().items()}
print(named["WARP_SIZE"], device.max_threads_per_block, cuda.Device.count() > 0)
print(device.get_attribute(cuda.device_attribute.MAX_BLOCK_DIM_Z), total.shared_size_bytes)
free, capacity = cuda.mem_get_info()
print(0 < free < capacity)

unrecorded = cuda.Event()
for attempt in (
    lambda: cuda.mem_alloc(0),
    lambda: cuda.mem_alloc(1 << 50),
    lambda: cuda.memcpy_htod(on_card, values[::2]),
    lambda: start.time_till(unrecorded),
    lambda: mark(copy, span),
):
    try:
        attempt()
    except (cuda.Error, ValueError) as error:
        print(type(error).__name__, error)
