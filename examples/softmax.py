"""A plain PyCUDA script: the softmax of each row of a matrix, with a thread for each row.

Try: reducelab exec examples/softmax.py
     reducelab explain examples/softmax.py
"""

import numpy as np
import pycuda.autoprimaryctx  # noqa: F401  (importing it connects to the GPU)
import pycuda.driver as cuda
from pycuda.compiler import SourceModule

module = SourceModule("""
__global__ void softmax(const float* x, float* y, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;

    float largest = -INFINITY, sum = 0;
    for (int i = 0; i < cols; ++i) largest = fmaxf(largest, x[row * cols + i]);
    for (int i = 0; i < cols; ++i) sum += expf(x[row * cols + i] - largest);
    for (int i = 0; i < cols; ++i) y[row * cols + i] = expf(x[row * cols + i] - largest) / sum;
}
""")
softmax = module.get_function("softmax")

rows, cols = 1000, 100
x = np.random.default_rng(0).standard_normal((rows, cols), dtype=np.float32)
y = np.empty_like(x)
grid, block = ((rows + 127) // 128, 1), (128, 1, 1)
softmax(cuda.In(x), cuda.Out(y), np.int32(rows), np.int32(cols), grid=grid, block=block)

np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), rtol=1e-5)
print("It matches NumPy.")
