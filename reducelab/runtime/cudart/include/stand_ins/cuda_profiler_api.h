// In place of the toolkit's header, which nvcc's own packages lack.
#pragma once

#include <cuda_runtime.h>

extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();
