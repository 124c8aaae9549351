// Prints the expressions in calls.inc, one a line, and then checks what only C++ has. A part of library.hip.
#include <hipblaslt/hipblaslt-names.hpp>

// The device pass needs to see only the header, and std::regex would cost it seconds.
#ifndef __HIP_DEVICE_COMPILE__

#include <cassert>
#include <iostream>

template <class Thrown, class Call>
Thrown thrown_by(Call call) {
  try {
    call();
  } catch (Thrown& error) {
    return error;
  }
  std::abort();
}

template <class T>
rocblaslt_status status_of(T thrown) { return exception_to_rocblaslt_status(std::make_exception_ptr(thrown)); }

std::string layout(hipDataType type, int rows, int cols, int ld, int batches, long stride) {
  _rocblaslt_matrix_layout made;
  made.type = type, made.m = rows, made.n = cols, made.ld = ld, made.batch_count = batches, made.batch_stride = stride;
  return rocblaslt_matrix_layout_to_string(&made);
}

std::string descriptor(rocblaslt_epilogue epilogue, hipDataType bias_type, hipDataType aux_type) {
  _rocblaslt_matmul_desc made;
  made.compute_type = rocblaslt_compute_f32_fast_bf16, made.scale_type = HIP_R_32I;
  made.op_A = HIPBLAS_OP_C, made.op_B = HIPBLAS_OP_T, made.epilogue = epilogue;
  made.bias = nullptr, made.bias_type = bias_type;
  made.e = reinterpret_cast<void*>(0xabc0), made.lde = 48, made.aux_type = aux_type;
  return rocblaslt_matmul_desc_to_string(&made);
}

CASE(names) {
#define SHOW(...) std::cout << "= " << (__VA_ARGS__) << std::endl;
#include "calls.inc"
  SHOW(prefix("Trace", "caller"))
  SHOW(prefix("", ""))

  assert(thrown_by<hipblasStatus_t>([] { RocBlasLtStatusToHIPStatus(rocblaslt_status_(999)); }) == HIPBLAS_STATUS_INVALID_ENUM);
  assert(thrown_by<std::invalid_argument>([] { string_to_hip_datatype_assert("f33_r"); }).what() == std::string("'f33_r' is no hipDataType."));
  thrown_by<std::invalid_argument>([] { string_to_hipblas_computetype_assert(""); });
  thrown_by<std::invalid_argument>([] { string_to_epilogue_type_assert("RELU"); });

  assert(exception_to_rocblaslt_status(nullptr) == rocblaslt_status_success);
  assert(status_of(rocblaslt_status_not_initialized) == rocblaslt_status_not_initialized);
  assert(status_of(std::bad_alloc()) == rocblaslt_status_memory_error);
  assert(status_of(std::logic_error("")) == rocblaslt_status_internal_error);

  using Figures = hipblasltClientPerformanceArgs;
  assert(hipblasltGetCUs() == Figures::CUs && hipblasltGetTilesPerCuValue() == Figures::tilesPerCu);

  hipblaslt_f8_fnuz special;
  special.__x = 0x80;
  assert(hipblaslt_isnan(special) && hipblaslt_isnan(NAN) && hipblaslt_isnan(hipblasLtHalf(NAN)));
  assert(!hipblaslt_isnan(7u) && !hipblaslt_isnan(hipblaslt_f8(-0.0f)) && !hipblaslt_isnan(hipblasLtHalf(INFINITY)));
  assert(hipblaslt_isinf(hipblasLtHalf(INFINITY)) && !hipblaslt_isinf(1e300) && hipblaslt_iszero(hipblaslt_bf8(-0.0f)));
}

#endif
