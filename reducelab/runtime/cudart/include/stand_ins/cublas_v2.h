// In place of cuBLAS's header, so that a program runs as far as its first call, which is refused.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <library_types.h>

typedef struct cublasContext *cublasHandle_t;
typedef struct cublasLtContext *cublasLtHandle_t;

enum cublasStatus_t {
    CUBLAS_STATUS_SUCCESS, CUBLAS_STATUS_NOT_INITIALIZED, CUBLAS_STATUS_ALLOC_FAILED,
    CUBLAS_STATUS_INVALID_VALUE, CUBLAS_STATUS_ARCH_MISMATCH, CUBLAS_STATUS_MAPPING_ERROR,
    CUBLAS_STATUS_EXECUTION_FAILED, CUBLAS_STATUS_INTERNAL_ERROR, CUBLAS_STATUS_NOT_SUPPORTED,
    CUBLAS_STATUS_LICENSE_ERROR
};
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE };
enum cublasMath_t { CUBLAS_DEFAULT_MATH, CUBLAS_TENSOR_OP_MATH, CUBLAS_TF32_TENSOR_OP_MATH };
enum cublasGemmAlgo_t { CUBLAS_GEMM_DEFAULT, CUBLAS_GEMM_DEFAULT_TENSOR_OP };
enum cublasComputeType_t {
    CUBLAS_COMPUTE_16F, CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_COMPUTE_64F
};

#define REDUCELAB_BLAS(T, t)                                                                    \
    cublas##T##asum(...), cublas##T##dot(...), cublas##T##nrm2(...), cublasI##t##amax(...),     \
        cublasI##t##amin(...), cublas##T##axpy(...), cublas##T##scal(...), cublas##T##copy(...), \
        cublas##T##gemv(...), cublas##T##gemm(...), cublas##T##gemmStridedBatched(...)

extern "C" {
cublasStatus_t REDUCELAB_BLAS(S, s), REDUCELAB_BLAS(D, d), cublasCreate(...),
    cublasDestroy(...), cublasSetStream(...), cublasSetPointerMode(...), cublasSetMathMode(...),
    cublasSetVector(...), cublasGetVector(...), cublasSetMatrix(...), cublasGetMatrix(...),
    cublasGemmEx(...), cublasLtCreate(...), cublasLtDestroy(...);
const char *cublasGetStatusString(...);
}
