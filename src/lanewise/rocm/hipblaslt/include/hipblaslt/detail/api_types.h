// hipBLASLt's handles and structs, with the layouts of version 1.4.1.
#pragma once

#include <hip/hip_runtime_api.h>
#include <hipblas-common/hipblas-common.h>
#include <hipblaslt/detail/api_enums.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void* hipblasLtHandle_t;
typedef struct hipblasLtMatrixLayoutOpaque_t* hipblasLtMatrixLayout_t;
typedef struct hipblasLtMatmulDescOpaque_t* hipblasLtMatmulDesc_t;
typedef struct hipblasLtMatmulPreferenceOpaque_t* hipblasLtMatmulPreference_t;
typedef struct hipblasLtMatrixTransformDescOpaque_t* hipblasLtMatrixTransformDesc_t;

// Its first four bytes are the solution index.
typedef struct _hipblasLtMatmulAlgo_t {
  uint8_t data[16];
  size_t max_workspace_bytes;
} hipblasLtMatmulAlgo_t;

typedef struct _hipblasLtMatmulHeuristicResult_t {
  hipblasLtMatmulAlgo_t algo;
  size_t workspaceSize;
  hipblasStatus_t state;
  float wavesCount;
  int reserved[4];
} hipblasLtMatmulHeuristicResult_t;

// The rest is lanewise's own: what hipblaslt-ext.hpp hands to the library.
typedef struct lanewiseLtGemmOpaque_t* lanewiseLtGemm_t;

typedef struct lanewiseLtGemmTypes_t {
  hipblasOperation_t op_a, op_b;
  hipDataType type_a, type_b, type_c, type_d;
  hipblasComputeType_t type_compute;
  hipblasLtOrder_t order_a, order_b;
} lanewiseLtGemmTypes_t;

typedef struct lanewiseLtGemmEpilogue_t {
  hipblasLtEpilogue_t mode;
  hipDataType bias_data_type, aux_data_type;
  int aux_leading_dimension, aux_batch_stride;
  hipblasLtMatmulMatrixScale_t scaling_a_type, scaling_b_type;
  float act0, act1;
} lanewiseLtGemmEpilogue_t;

typedef const void* lanewiseLtPointer_t;

typedef struct lanewiseLtGemmInputs_t {
  lanewiseLtPointer_t a, b, c, d, alpha, beta, bias, aux, amax_d;
  lanewiseLtPointer_t scale_a, scale_b, scale_c, scale_d, scale_aux, scale_alpha_vec;
} lanewiseLtGemmInputs_t;

typedef struct lanewiseLtGemmProblem_t {
  int64_t m, n, k, batch_count;
  lanewiseLtGemmEpilogue_t epilogue;
  lanewiseLtGemmInputs_t inputs;
  bool is_dense;
  int64_t lda, ldb, ldc, ldd, stride_a, stride_b, stride_c, stride_d;
} lanewiseLtGemmProblem_t;

typedef struct lanewiseLtGemmOperands_t {
  hipblasLtMatmulDesc_t desc;
  lanewiseLtPointer_t alpha, beta, a, b, c, d;
  hipblasLtMatrixLayout_t a_layout, b_layout, c_layout, d_layout;
} lanewiseLtGemmOperands_t;
