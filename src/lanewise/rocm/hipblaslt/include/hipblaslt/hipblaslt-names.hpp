// Name conversions, status maps and log strings, under the names that AMD's library and its clients use. C++17.
#pragma once

#include <hipblaslt/detail/name_tables.hpp>
#include <unistd.h>

#include <cstdio>
#include <ctime>
#include <exception>
#include <new>
#include <regex>
#include <stdexcept>
#include <string>

template <class T> __lanewise_anywhere bool hipblaslt_isnan(T value) { return __builtin_isnan(double(value)); }
template <class T> __lanewise_anywhere bool hipblaslt_isinf(T value) { return __builtin_isinf(double(value)); }
template <class T> __lanewise_anywhere bool hipblaslt_iszero(T value) { return double(value) == 0; }

// Whether the regular expression is found in what follows "gfx". As a template, it costs only its callers the
// seconds that std::regex takes to compile.
template <class Regex = std::regex>
bool gpu_arch_match(std::string_view architecture, std::string_view pattern) {
  if (architecture.substr(0, 3) == "gfx") architecture.remove_prefix(3);
  return std::regex_search(architecture.begin(), architecture.end(), Regex(pattern.begin(), pattern.end()));
}

namespace __lanewise {

template <class Enum>
Enum parsed(Enum value, int invalid, std::string_view text, const char* c_type) {
  if (int(value) == invalid) throw std::invalid_argument("'" + std::string(text) + "' is no " + c_type + ".");
  return value;
}

inline std::string address_text(const void* address) {
  char text[24];
  std::snprintf(text, sizeof text, "0x%zx", reinterpret_cast<size_t>(address));
  return text;
}

template <auto getter>
struct Figure {
  operator decltype(getter())() const { return getter(); }
};

}  // namespace __lanewise

// What the `hipblasltGet*` calls give. Here they can only be read.
struct hipblasltClientPerformanceArgs {
  static constexpr __lanewise::Figure<hipblasltGetTotalGranularityValue> totalGranularity{};
  static constexpr __lanewise::Figure<hipblasltGetTilesPerCuValue> tilesPerCu{};
  static constexpr __lanewise::Figure<hipblasltGetTile0Granularity> tile0Granularity{};
  static constexpr __lanewise::Figure<hipblasltGetTile1Granularity> tile1Granularity{};
  static constexpr __lanewise::Figure<hipblasltGetCuGranularity> cuGranularity{};
  static constexpr __lanewise::Figure<hipblasltGetWaveGranularity> waveGranularity{};
  static constexpr __lanewise::Figure<hipblasltGetCUs> CUs{};
  static constexpr __lanewise::Figure<hipblasltGetMemWriteBytesD> memWriteBytesD{};
  static constexpr __lanewise::Figure<hipblasltGetMemReadBytes> memReadBytes{};
};

// These three throw std::invalid_argument for an unknown name.
inline hipDataType string_to_hip_datatype_assert(std::string_view name) {
  return __lanewise::parsed(string_to_hip_datatype(name), HIPBLASLT_DATATYPE_INVALID, name, "hipDataType");
}
inline hipblasComputeType_t string_to_hipblas_computetype_assert(std::string_view name) {
  return __lanewise::parsed(string_to_hipblas_computetype(name), HIPBLASLT_COMPUTE_TYPE_INVALID, name, "hipblasComputeType_t");
}
inline hipblasLtEpilogue_t string_to_epilogue_type_assert(std::string_view name) {
  return __lanewise::parsed(string_to_epilogue_type(name), 0, name, "hipblasLtEpilogue_t");
}

inline rocblaslt_status exception_to_rocblaslt_status(std::exception_ptr error = std::current_exception()) {
  try {
    if (error) std::rethrow_exception(error);
    return rocblaslt_status_success;
  } catch (rocblaslt_status status) {
    return status;
  } catch (const std::bad_alloc&) {
    return rocblaslt_status_memory_error;
  } catch (...) {
    return rocblaslt_status_internal_error;
  }
}

// What a line of the log starts with.
inline std::string prefix(const char* layer, const char* caller) {
  std::time_t now = std::time(nullptr);
  std::tm local;
  char time[32];
  std::strftime(time, sizeof time, "[%Y-%m-%d %H:%M:%S]", localtime_r(&now, &local));
  return time + ("[HIPBLASLT][" + std::to_string(getpid())) + "][" + layer + "][" + caller + "]";
}

// What the log says of a layout and of a descriptor. The library's handles do not point at these.
struct _rocblaslt_matrix_layout {
  uint64_t m = 0, n = 0;
  int64_t ld = 0;
  hipDataType type = HIP_R_32F;
  int32_t batch_count = 1;
  int64_t batch_stride = 0;
};

struct _rocblaslt_matmul_desc {
  hipblasOperation_t op_A = HIPBLAS_OP_N, op_B = HIPBLAS_OP_N;
  rocblaslt_epilogue epilogue = ROCBLASLT_EPILOGUE_DEFAULT;
  void *bias = nullptr, *e = nullptr;
  hipDataType bias_type = HIPBLASLT_DATATYPE_INVALID, aux_type = HIPBLASLT_DATATYPE_INVALID;
  int64_t lde = 0;
  rocblaslt_compute_type compute_type = rocblaslt_compute_f32;
  hipDataType scale_type = HIP_R_32F;
};

inline std::string rocblaslt_matrix_layout_to_string(const _rocblaslt_matrix_layout* layout) {
  using std::to_string;
  std::string text = std::string("[type=") + hipDataType_to_string(layout->type) + " rows=" + to_string(layout->m) +
                     " cols=" + to_string(layout->n) + " ld=" + to_string(layout->ld);
  if (layout->batch_count > 1)
    text += " batch_count=" + to_string(layout->batch_count) + " batch_stride=" + to_string(layout->batch_stride);
  return text + "]";
}

inline std::string rocblaslt_matmul_desc_to_string(const _rocblaslt_matmul_desc* desc) {
  std::string text = std::string("[computeType=") + rocblaslt_compute_type_to_string(desc->compute_type);
  auto add = [&](const char* name, const std::string& value) { text += std::string(" ") + name + "=" + value; };
  add("scaleType", hipDataType_to_string(desc->scale_type));
  add("transA", hipblasOperation_to_string(desc->op_A));
  add("transB", hipblasOperation_to_string(desc->op_B));
  add("epilogue", rocblaslt_epilogue_to_string(desc->epilogue));
  add("biasPointer", __lanewise::address_text(desc->bias));
  if (is_e_enabled(desc->epilogue)) {
    add("epilogueAuxPointer", __lanewise::address_text(desc->e));
    add("epilogueAuxLd", std::to_string(desc->lde));
    if (desc->aux_type != HIPBLASLT_DATATYPE_INVALID) add("epilogueAuxDataType", hipDataType_to_string(desc->aux_type));
  }
  if (desc->bias_type != HIPBLASLT_DATATYPE_INVALID) add("biasType", hipDataType_to_string(desc->bias_type));
  return text + "]";
}
