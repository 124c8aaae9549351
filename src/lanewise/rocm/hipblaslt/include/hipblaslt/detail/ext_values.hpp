// The value classes of hipblaslt_ext. Each wraps the struct that the library reads.
#pragma once

#include <hipblaslt/hipblaslt.h>

#define __LANEWISE_PROPERTY(Name, member)                 \
  void set##Name(decltype(member) value) { member = value; } \
  decltype(member) get##Name() const { return member; }

namespace hipblaslt_ext {

class GemmInstance;

enum class GemmType { HIPBLASLT_GEMM = 1, HIPBLASLT_GROUPED_GEMM = 2 };

class GemmPreference {
  size_t bytes_ = 0;
  hipblasLtStreamKTileSchedulingMode_t scheduling_ = HIPBLASLT_STREAMK_TILE_SCHEDULING_OFF;

 public:
  __LANEWISE_PROPERTY(MaxWorkspaceBytes, bytes_)
  __LANEWISE_PROPERTY(StreamKTileSchedulingMode, scheduling_)
};

class GemmTuning {
  uint16_t split_k_ = 0;
  int16_t wgm_ = 0;

 public:
  __LANEWISE_PROPERTY(SplitK, split_k_)
  __LANEWISE_PROPERTY(Wgm, wgm_)
};

class GemmProblemType {
  friend GemmInstance;
  lanewiseLtGemmTypes_t raw_;

 public:
  GemmProblemType()
      : GemmProblemType(HIPBLAS_OP_N, HIPBLAS_OP_N, HIP_R_32F, HIP_R_32F, HIP_R_32F, HIP_R_32F,
                        HIPBLAS_COMPUTE_32F) {}
  GemmProblemType(hipblasOperation_t opA, hipblasOperation_t opB, hipDataType typeA, hipDataType typeB,
                  hipDataType typeC, hipDataType typeD, hipblasComputeType_t typeCompute)
      : raw_{opA, opB, typeA, typeB, typeC, typeD, typeCompute, HIPBLASLT_ORDER_COL, HIPBLASLT_ORDER_COL} {}

  __LANEWISE_PROPERTY(OpA, raw_.op_a)
  __LANEWISE_PROPERTY(OpB, raw_.op_b)
  __LANEWISE_PROPERTY(TypeA, raw_.type_a)
  __LANEWISE_PROPERTY(TypeB, raw_.type_b)
  __LANEWISE_PROPERTY(TypeC, raw_.type_c)
  __LANEWISE_PROPERTY(TypeD, raw_.type_d)
  __LANEWISE_PROPERTY(TypeCompute, raw_.type_compute)
  __LANEWISE_PROPERTY(OrderA, raw_.order_a)
  __LANEWISE_PROPERTY(OrderB, raw_.order_b)
};

class GemmEpilogue {
  friend GemmInstance;
  lanewiseLtGemmEpilogue_t raw_{};

 public:
  GemmEpilogue() {
    raw_.mode = HIPBLASLT_EPILOGUE_DEFAULT;
    raw_.bias_data_type = raw_.aux_data_type = HIPBLASLT_DATATYPE_INVALID;
  }

  __LANEWISE_PROPERTY(Mode, raw_.mode)
  __LANEWISE_PROPERTY(BiasDataType, raw_.bias_data_type)
  __LANEWISE_PROPERTY(AuxDataType, raw_.aux_data_type)
  __LANEWISE_PROPERTY(AuxLeadingDimension, raw_.aux_leading_dimension)
  __LANEWISE_PROPERTY(AuxBatchStride, raw_.aux_batch_stride)
  __LANEWISE_PROPERTY(ScalingAType, raw_.scaling_a_type)
  __LANEWISE_PROPERTY(ScalingBType, raw_.scaling_b_type)
  __LANEWISE_PROPERTY(Act0, raw_.act0)
  __LANEWISE_PROPERTY(Act1, raw_.act1)
};

class GemmInputs {
  friend GemmInstance;
  lanewiseLtGemmInputs_t raw_{};

 public:
  __LANEWISE_PROPERTY(A, raw_.a)
  __LANEWISE_PROPERTY(B, raw_.b)
  __LANEWISE_PROPERTY(C, raw_.c)
  __LANEWISE_PROPERTY(D, raw_.d)
  __LANEWISE_PROPERTY(Alpha, raw_.alpha)
  __LANEWISE_PROPERTY(Beta, raw_.beta)
  __LANEWISE_PROPERTY(Bias, raw_.bias)
  __LANEWISE_PROPERTY(ScaleA, raw_.scale_a)
  __LANEWISE_PROPERTY(ScaleB, raw_.scale_b)
  __LANEWISE_PROPERTY(ScaleC, raw_.scale_c)
  __LANEWISE_PROPERTY(ScaleD, raw_.scale_d)
  __LANEWISE_PROPERTY(ScaleAux, raw_.scale_aux)
  __LANEWISE_PROPERTY(ScaleAlphaVec, raw_.scale_alpha_vec)
  __LANEWISE_PROPERTY(Aux, raw_.aux)
  __LANEWISE_PROPERTY(AmaxD, raw_.amax_d)
};

// Their names before ROCm 7.
using GemmPreferenceV2 = GemmPreference;
using GemmTuningV2 = GemmTuning;
using GemmProblemTypeV2 = GemmProblemType;
using GemmEpilogueV2 = GemmEpilogue;
using GemmInputsV2 = GemmInputs;

// A stride numbered 1 is a leading dimension, and 2 is between batches.
struct __attribute__((packed)) UserArguments {
  uint32_t m, n, batch, k;
  void *d, *c, *a, *b;
  uint32_t strideD1, strideD2, strideC1, strideC2, strideA1, strideA2, strideB1, strideB2;
  int8_t alpha[16], beta[16];
  void *scaleA, *scaleB, *scaleC, *scaleD, *scaleAlphaVec, *bias;
  int biasType;
  uint32_t reserved;
  void* e;
  uint32_t strideE1, strideE2;
  float act0, act1;
  int activationType;
};

}  // namespace hipblaslt_ext

#undef __LANEWISE_PROPERTY
