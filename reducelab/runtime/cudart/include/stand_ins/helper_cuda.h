// In place of the header of that name in NVIDIA's samples: its error checks and choice of a card.
#pragma once

#include <cuda_runtime.h>
#include <math.h>
#include <stdint.h>

#include "helper_string.h"

#ifndef MAX
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#endif

inline const char *_cudaGetErrorEnum(cudaError_t error) { return cudaGetErrorName(error); }

inline void reducelab_require(int status, const char *what, const char *file, int line) {
    if (!status) return;
    fprintf(stderr, "%s:%d: %s: %s\n", file, line, what, cudaGetErrorString(cudaError_t(status)));
    exit(EXIT_FAILURE);
}

#define checkCudaErrors(...) reducelab_require((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define getLastCudaError(text) reducelab_require(cudaGetLastError(), text, __FILE__, __LINE__)

inline int gpuGetMaxGflopsDeviceId() { return 0; }
inline int gpuDeviceInit(int) { return 0; }
inline int findCudaDevice(int, const char **) { return 0; }

// Lanes of 32-bit arithmetic in one SM.
inline int _ConvertSMVer2Cores(int major, int minor) {
    return major == 7 || (minor == 0 && (major == 6 || major == 8)) ? 64 : 128;
}

inline bool checkCudaCapabilities(int major, int minor) {
    cudaDeviceProp card;
    cudaGetDeviceProperties(&card, 0);
    return card.major * 10 + card.minor >= major * 10 + minor;
}
