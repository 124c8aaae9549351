// hipBLASLt's C++ classes. They are inline, so a program built with AMD's header must be built again.
#pragma once

#include <hipblaslt/detail/ext_values.hpp>

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

namespace hipblaslt_ext {

namespace detail {

using Results = std::vector<hipblasLtMatmulHeuristicResult_t>;

// `find` gets the room, the array and a place for the count.
template <class Find>
hipblasStatus_t fill(Results& results, int room, Find find) {
  results.assign(std::max(room, 1), {});
  int count = 0;
  const hipblasStatus_t status = find(room, results.data(), &count);
  results.resize(count);
  return status;
}

// One value serves every problem of a group.
template <class T>
const T& at(const std::vector<T>& values, size_t index) {
  return values[values.size() == 1 ? 0 : index];
}

template <class... Vectors>
bool have_size(size_t count, const Vectors&... vectors) {
  const size_t sizes[] = {vectors.size()...};
  return std::all_of(std::begin(sizes), std::end(sizes), [&](size_t size) { return size == count; });
}

}  // namespace detail

class GemmInstance {
 public:
  virtual ~GemmInstance() = default;
  GemmInstance(GemmInstance&&) noexcept = default;
  GemmInstance& operator=(GemmInstance&&) noexcept = default;

  hipblasStatus_t algoGetHeuristic(int requestedAlgoCount, const GemmPreference& pref, detail::Results& results) {
    const int wanted = std::min(requestedAlgoCount, __hipblasLtAlgoCount());
    return detail::fill(results, wanted, [&](auto... outputs) {
      return __hipblasLtGemmHeuristic(gemm_.get(), pref.getMaxWorkspaceBytes(), outputs...);
    });
  }

  hipblasStatus_t isAlgoSupported(const hipblasLtMatmulAlgo_t& algo, size_t& workspaceSizeInBytes) {
    return isAlgoSupported(algo, GemmTuning(), workspaceSizeInBytes);
  }

  hipblasStatus_t isAlgoSupported(const hipblasLtMatmulAlgo_t& algo, const GemmTuning& tuning,
                                  size_t& workspaceSizeInBytes) {
    hipblasStatus_t verdict;
    const hipblasStatus_t status =
        __hipblasLtGemmCheckAlgo(gemm_.get(), &algo, tuning.getSplitK(), &verdict, &workspaceSizeInBytes);
    return status ? status : verdict;
  }

  // Every algorithm can take user arguments, and nothing is queued here, so the last two do not matter.
  hipblasStatus_t initialize(const hipblasLtMatmulAlgo_t& algo, void* workspace, bool = true, hipStream_t = 0) {
    return initialize(algo, GemmTuning(), workspace);
  }

  hipblasStatus_t initialize(const hipblasLtMatmulAlgo_t& algo, const GemmTuning& tuning, void* workspace,
                             bool = true, hipStream_t = 0) {
    return __hipblasLtGemmInitialize(gemm_.get(), &algo, tuning.getSplitK(), workspace, workspace_bytes_);
  }

  hipblasStatus_t run(hipStream_t stream, hipEvent_t start = nullptr, hipEvent_t stop = nullptr) {
    if (start && hipEventRecord(start, stream)) return HIPBLAS_STATUS_INVALID_VALUE;
    if (const hipblasStatus_t status = __hipblasLtGemmRun(gemm_.get(), stream)) return status;
    return stop && hipEventRecord(stop, stream) ? HIPBLAS_STATUS_INVALID_VALUE : HIPBLAS_STATUS_SUCCESS;
  }

  GemmType getGemmType() const { return kind_; }
  size_t getGemmCount() const { return count_; }
  std::string getSolutionName() const { return __hipblasLtGemmAlgoName(gemm_.get()); }
  std::string getKernelName() const { return getSolutionName(); }
  void setMaxWorkspaceBytes(size_t bytes) { workspace_bytes_ = bytes; }
  size_t getMaxWorkspaceBytes() const { return workspace_bytes_; }

 protected:
  // With a bad handle, every later call gives HIPBLAS_STATUS_NOT_INITIALIZED.
  GemmInstance(hipblasLtHandle_t handle, GemmType kind, const GemmProblemType& types = {})
      : kind_(kind), types_{types} {
    lanewiseLtGemm_t made = nullptr;
    __hipblasLtGemmCreate(&made, handle);
    gemm_.reset(made);
  }

  // `strides` holds four leading dimensions and four batch strides, or is null where all are dense.
  static lanewiseLtGemmProblem_t problem(int64_t m, int64_t n, int64_t k, int64_t batch_count,
                                         const GemmEpilogue& epilogue, const GemmInputs& inputs,
                                         const int64_t* strides = nullptr) {
    static const int64_t none[8] = {};
    const int64_t* s = strides ? strides : none;
    return {m, n, k, batch_count, epilogue.raw_, inputs.raw_, !strides, s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]};
  }

  hipblasStatus_t set(const GemmProblemType& types, const std::vector<lanewiseLtGemmProblem_t>& problems) {
    return note(__hipblasLtGemmSetProblems(gemm_.get(), &types.raw_, problems.data(), problems.size()),
                problems.size());
  }

  hipblasStatus_t set(const std::vector<lanewiseLtGemmOperands_t>& operands) {
    return note(__hipblasLtGemmSetOperands(gemm_.get(), operands.data(), operands.size()), operands.size());
  }

  struct Destroy {
    void operator()(lanewiseLtGemm_t gemm) const { __hipblasLtGemmDestroy(gemm); }
  };

  GemmType kind_;
  std::vector<GemmProblemType> types_;
  std::unique_ptr<lanewiseLtGemmOpaque_t, Destroy> gemm_;

 private:
  hipblasStatus_t note(hipblasStatus_t status, size_t count) {
    count_ = status ? 0 : count;
    if (count_) types_.resize(count_);
    for (size_t i = 0; i < count_; ++i) __hipblasLtGemmTypes(gemm_.get(), i, &types_[i].raw_);
    return status;
  }

  size_t count_ = 0, workspace_bytes_ = 0;
};

class Gemm : public GemmInstance {
 public:
  explicit Gemm(hipblasLtHandle_t handle, hipblasOperation_t opA, hipblasOperation_t opB, hipDataType typeA,
                hipDataType typeB, hipDataType typeC, hipDataType typeD, hipblasComputeType_t typeCompute)
      : GemmInstance(handle, GemmType::HIPBLASLT_GEMM, {opA, opB, typeA, typeB, typeC, typeD, typeCompute}) {}

  explicit Gemm(hipblasLtHandle_t handle, hipblasLtMatmulDesc_t desc, const void* alpha, const void* A,
                hipblasLtMatrixLayout_t matA, const void* B, hipblasLtMatrixLayout_t matB, const void* beta,
                const void* C, hipblasLtMatrixLayout_t matC, void* D, hipblasLtMatrixLayout_t matD)
      : GemmInstance(handle, GemmType::HIPBLASLT_GEMM) {
    setProblem(desc, alpha, A, matA, B, matB, beta, C, matC, D, matD);
  }

  hipblasStatus_t setProblem(int64_t m, int64_t n, int64_t k, int64_t batch_count, const GemmEpilogue& epilogue,
                             const GemmInputs& inputs) {
    return set(types_[0], {problem(m, n, k, batch_count, epilogue, inputs)});
  }

  hipblasStatus_t setProblem(int64_t m, int64_t n, int64_t k, int64_t batch_count, int64_t lda, int64_t ldb,
                             int64_t ldc, int64_t ldd, int64_t strideA, int64_t strideB, int64_t strideC,
                             int64_t strideD, const GemmEpilogue& epilogue, const GemmInputs& inputs,
                             const GemmProblemType& types) {
    const int64_t strides[] = {lda, ldb, ldc, ldd, strideA, strideB, strideC, strideD};
    return set(types, {problem(m, n, k, batch_count, epilogue, inputs, strides)});
  }

  hipblasStatus_t setProblem(hipblasLtMatmulDesc_t desc, const void* alpha, const void* A,
                             hipblasLtMatrixLayout_t matA, const void* B, hipblasLtMatrixLayout_t matB,
                             const void* beta, const void* C, hipblasLtMatrixLayout_t matC, void* D,
                             hipblasLtMatrixLayout_t matD) {
    return set({lanewiseLtGemmOperands_t{desc, alpha, beta, A, B, C, D, matA, matB, matC, matD}});
  }

  GemmProblemType getProblemTypes() const { return types_[0]; }
};

class GroupedGemm : public GemmInstance {
  using Sizes = const std::vector<int64_t>&;
  using Pointers = const std::vector<void*>&;
  using Layouts = const std::vector<hipblasLtMatrixLayout_t>&;
  using Descs = const std::vector<hipblasLtMatmulDesc_t>&;
  using Epilogues = const std::vector<GemmEpilogue>&;
  using Inputs = const std::vector<GemmInputs>&;

 public:
  explicit GroupedGemm(hipblasLtHandle_t handle, hipblasOperation_t opA, hipblasOperation_t opB,
                       hipDataType typeA, hipDataType typeB, hipDataType typeC, hipDataType typeD,
                       hipblasComputeType_t typeCompute)
      : GemmInstance(handle, GemmType::HIPBLASLT_GROUPED_GEMM,
                     {opA, opB, typeA, typeB, typeC, typeD, typeCompute}) {}

  explicit GroupedGemm(hipblasLtHandle_t handle, Descs descs, Pointers alpha, Pointers A, Layouts matA,
                       Pointers B, Layouts matB, Pointers beta, Pointers C, Layouts matC, Pointers D, Layouts matD)
      : GemmInstance(handle, GemmType::HIPBLASLT_GROUPED_GEMM) {
    setProblem(descs, alpha, A, matA, B, matB, beta, C, matC, D, matD);
  }

  hipblasStatus_t setProblem(Sizes m, Sizes n, Sizes k, Sizes batch_count, Epilogues epilogue, Inputs inputs) {
    if (!agree(m, n, k, batch_count, epilogue, inputs)) return HIPBLAS_STATUS_INVALID_VALUE;
    std::vector<lanewiseLtGemmProblem_t> problems;
    for (size_t i = 0; i < m.size(); ++i)
      problems.push_back(problem(m[i], n[i], k[i], batch_count[i], detail::at(epilogue, i), inputs[i]));
    return set(types_[0], problems);
  }

  hipblasStatus_t setProblem(Sizes m, Sizes n, Sizes k, Sizes batch_count, Sizes lda, Sizes ldb, Sizes ldc,
                             Sizes ldd, Sizes strideA, Sizes strideB, Sizes strideC, Sizes strideD,
                             Epilogues epilogue, Inputs inputs, const GemmProblemType& types) {
    if (!agree(m, n, k, batch_count, epilogue, inputs) ||
        !detail::have_size(m.size(), lda, ldb, ldc, ldd, strideA, strideB, strideC, strideD))
      return HIPBLAS_STATUS_INVALID_VALUE;
    std::vector<lanewiseLtGemmProblem_t> problems;
    for (size_t i = 0; i < m.size(); ++i) {
      const int64_t strides[] = {lda[i], ldb[i], ldc[i], ldd[i], strideA[i], strideB[i], strideC[i], strideD[i]};
      problems.push_back(problem(m[i], n[i], k[i], batch_count[i], detail::at(epilogue, i), inputs[i], strides));
    }
    return set(types, problems);
  }

  hipblasStatus_t setProblem(Descs descs, Pointers alpha, Pointers A, Layouts matA, Pointers B, Layouts matB,
                             Pointers beta, Pointers C, Layouts matC, Pointers D, Layouts matD) {
    if (!detail::have_size(descs.size(), alpha, A, matA, B, matB, beta, C, matC, D, matD))
      return HIPBLAS_STATUS_INVALID_VALUE;
    std::vector<lanewiseLtGemmOperands_t> operands;
    for (size_t i = 0; i < descs.size(); ++i)
      operands.push_back({descs[i], alpha[i], beta[i], A[i], B[i], C[i], D[i], matA[i], matB[i], matC[i], matD[i]});
    return set(operands);
  }

  std::vector<GemmProblemType> getProblemTypes() const { return types_; }

  hipblasStatus_t getDefaultValueForDeviceUserArguments(void* hostUserArguments) {
    return __hipblasLtGemmUserArguments(gemm_.get(), hostUserArguments);
  }

  using GemmInstance::run;
  hipblasStatus_t run(void* deviceUserArguments, hipStream_t stream) {
    return __hipblasLtGemmRunWith(gemm_.get(), deviceUserArguments, stream);
  }

 private:
  static bool agree(Sizes m, Sizes n, Sizes k, Sizes batch_count, Epilogues epilogue, Inputs inputs) {
    return detail::have_size(m.size(), n, k, batch_count, inputs) &&
           (epilogue.size() == 1 || epilogue.size() == m.size());
  }
};

inline std::string gemmType2String(GemmType type) {
  return type == GemmType::HIPBLASLT_GEMM ? "gemm" : "grouped gemm";
}

// Every algorithm serves both kinds of GEMM.
inline hipblasStatus_t getAllAlgos(hipblasLtHandle_t handle, GemmType, hipblasOperation_t opA,
                                   hipblasOperation_t opB, hipDataType typeA, hipDataType typeB,
                                   hipDataType typeC, hipDataType typeD, hipblasComputeType_t typeCompute,
                                   detail::Results& results) {
  const lanewiseLtGemmTypes_t types = {
      opA, opB, typeA, typeB, typeC, typeD, typeCompute, HIPBLASLT_ORDER_COL, HIPBLASLT_ORDER_COL};
  return detail::fill(results, __hipblasLtAlgoCount(),
                      [&](auto... outputs) { return __hipblasLtAllAlgos(handle, &types, outputs...); });
}

inline hipblasStatus_t getAlgosFromIndex(hipblasLtHandle_t handle, const std::vector<int>& indices,
                                         detail::Results& results) {
  const int count = static_cast<int>(indices.size());
  return detail::fill(results, count, [&](auto... outputs) {
    return __hipblasLtAlgosAt(handle, count, indices.data(), outputs...);
  });
}

inline int getIndexFromAlgo(const hipblasLtMatmulAlgo_t& algo) {
  int index;
  std::memcpy(&index, algo.data, sizeof index);
  return index;
}

inline std::string getSolutionNameFromAlgo(hipblasLtHandle_t, const hipblasLtMatmulAlgo_t& algo) {
  return __hipblasLtAlgoName(getIndexFromAlgo(algo));
}

inline std::string getKernelNameFromAlgo(hipblasLtHandle_t handle, const hipblasLtMatmulAlgo_t& algo) {
  return getSolutionNameFromAlgo(handle, algo);
}

// No algorithm depends on the values of alpha and beta.
inline hipblasStatus_t matmulIsAlgoSupported(hipblasLtHandle_t handle, hipblasLtMatmulDesc_t desc, const void*,
                                             hipblasLtMatrixLayout_t A, hipblasLtMatrixLayout_t B, const void*,
                                             hipblasLtMatrixLayout_t C, hipblasLtMatrixLayout_t D,
                                             const hipblasLtMatmulAlgo_t& algo, size_t& workspaceSizeInBytes) {
  hipblasStatus_t verdict;
  const hipblasStatus_t status =
      __hipblasLtCheckAlgo(handle, desc, A, B, C, D, &algo, &verdict, &workspaceSizeInBytes);
  return status ? status : verdict;
}

inline int matmulIsTuned(hipblasLtHandle_t handle, hipblasLtMatmulDesc_t desc, hipblasLtMatrixLayout_t A,
                         hipblasLtMatrixLayout_t B, hipblasLtMatrixLayout_t C, hipblasLtMatrixLayout_t D) {
  return __hipblasLtIsTuned(handle, desc, A, B, C, D);
}

inline hipblasStatus_t copyMatmul(hipblasLtMatmulDesc_t source, hipblasLtMatmulDesc_t destination) {
  return __hipblasLtCopyMatmul(source, destination);
}

}  // namespace hipblaslt_ext
