// In place of the header of the book "CUDA by Example": its error checks.
#pragma once

#include "helper_cuda.h"

#define HANDLE_ERROR checkCudaErrors
#define HANDLE_NULL(pointer) checkCudaErrors((pointer) ? cudaSuccess : cudaErrorMemoryAllocation)
