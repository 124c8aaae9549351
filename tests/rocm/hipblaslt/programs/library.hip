// The headers as a C++ program uses them. The rules behind them are tested from Python, through ctypes.
#define ROCM_USE_FLOAT16
#include <hipblaslt/hipblaslt-ext-op.h>
#include <hipblaslt/hipblaslt-ext.hpp>

#include "../../programs/check.h"
#include "names.h"

using namespace hipblaslt_ext;
using Results = std::vector<hipblasLtMatmulHeuristicResult_t>;
constexpr auto INVALID = HIPBLAS_STATUS_INVALID_VALUE;
constexpr auto N = HIPBLAS_OP_N, T = HIPBLAS_OP_T;
constexpr auto F32 = HIP_R_32F;
constexpr auto SUM32 = HIPBLAS_COMPUTE_32F;

static_assert(sizeof(hipblasLtMatmulAlgo_t) == 24 && sizeof(hipblasLtMatmulHeuristicResult_t) == 56);
static_assert(sizeof(UserArguments) == 196 && offsetof(UserArguments, e) == 168);
static_assert(std::is_same_v<hipblasLtHalf, _Float16>);
static_assert(HIPBLASLT_VERSION_MAJOR == 1 && HIPBLASLT_VERSION_MINOR == 4 && HIPBLASLT_VERSION_PATCH == 1);

struct Handle {
  Handle() { OK(hipblasLtCreate(&raw)); }
  ~Handle() { OK(hipblasLtDestroy(raw)); }
  operator hipblasLtHandle_t() const { return raw; }
  hipblasLtHandle_t raw;
};

static float* integers(size_t count, int seed) {
  float* values = pinned<float>(count);
  for (size_t i = 0; i < count; ++i) values[i] = int((i * 7 + i / 5 + seed) % 5) - 2;
  return values;
}

static hipblasLtMatrixLayout_t layout(int rows, int cols) {
  hipblasLtMatrixLayout_t made;
  OK(hipblasLtMatrixLayoutCreate(&made, F32, rows, cols, rows));
  return made;
}

static hipblasLtMatmulDesc_t descriptor(hipblasLtEpilogue_t epilogue = HIPBLASLT_EPILOGUE_DEFAULT) {
  hipblasLtMatmulDesc_t made;
  OK(hipblasLtMatmulDescCreate(&made, SUM32, F32));
  OK(hipblasLtMatmulDescSetAttribute(made, HIPBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
  return made;
}

struct Product {
  int m, n, k;
  float alpha = 2, beta = 3;
  float *a = integers(m * k, 0), *b = integers(k * n, 1), *c = integers(m * n, 2), *d = pinned<float>(m * n);
  hipblasLtMatrixLayout_t la = layout(m, k), lb = layout(k, n), lc = layout(m, n);

  GemmInputs inputs() {
    GemmInputs made;
    made.setA(a), made.setB(b), made.setC(c), made.setD(d), made.setAlpha(&alpha), made.setBeta(&beta);
    return made;
  }

  // `wanted` gets the sum, C's element, the row and the column. D is cleared for the next run.
  template <class Wanted>
  bool holds(Wanted wanted) {
    OK(hipDeviceSynchronize());
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < m; ++i) {
        float sum = 0;
        for (int l = 0; l < k; ++l) sum += a[i + l * m] * b[l + j * k];
        if (d[i + j * m] != wanted(sum, c[i + j * m], i, j)) return false;
        d[i + j * m] = 0;
      }
    }
    return true;
  }

  bool is_plain(float lowest = -1e9) {
    return holds([&](float sum, float old, int, int) { return std::max(alpha * sum + beta * old, lowest); });
  }
};

static void start(GemmInstance& gemm) {
  Results results;
  OK(gemm.algoGetHeuristic(1, GemmPreference(), results));
  CHECK(results.size() == 1);
  OK(gemm.initialize(results[0].algo, nullptr));
}

__global__ void negate(float* values) { values[threadIdx.x] = -values[threadIdx.x]; }

CASE(a_matmul_runs_between_kernels_and_reads_alpha_at_once) {
  Handle handle;
  Product p{6, 5, 4};
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  negate<<<1, 24, 0, stream>>>(p.a);
  float* d;
  OK(hipMalloc(&d, 30 * sizeof(float)));
  OK(hipblasLtMatmul(handle, descriptor(), &p.alpha, p.a, p.la, p.b, p.lb, &p.beta, p.c, p.lc, d, p.lc, nullptr,
                     nullptr, 0, stream));
  p.alpha = 100;
  negate<<<1, 30, 0, stream>>>(d);
  OK(hipMemcpyAsync(p.d, d, 30 * sizeof(float), hipMemcpyDefault, stream));
  CHECK(p.holds([](float sum, float old, int, int) { return -(2 * sum + 3 * old); }));
}

CASE(names_and_versions) {
  Handle handle;
  char revision[128], *architecture;
  OK(hipblasLtGetGitRevision(handle, revision));
  OK(hipblasLtGetArchName(&architecture));
  CHECK(!strncmp(revision, "lanewise-", 9) && !strcmp(architecture, "gfx942"));
  free(architecture);
  CHECK(gemmType2String(GemmType::HIPBLASLT_GEMM) != gemmType2String(GemmType::HIPBLASLT_GROUPED_GEMM));
}

CASE(variables_that_the_program_sets_are_seen) {
  setenv("HIPBLASLT_CHECK_NUMERICS", "warn", 1);
  Handle handle;
  unsetenv("HIPBLASLT_CHECK_NUMERICS");
  Product p{3, 3, 3};
  for (float alpha : {1.0f, NAN})
    OK(hipblasLtMatmul(handle, descriptor(), &alpha, p.a, p.la, p.b, p.lb, &p.beta, p.c, p.lc, p.d, p.lc, 0, 0, 0, 0));
  uint32_t first = 99;
  OK(hipblasLtCheckNumericsDrain(handle, &first));
  CHECK(first == 2 && hipblasltGetMemWriteBytesD() == 36 && hipblasltGetTile0Granularity() == 3 / 128.0);
  OK(hipblasLtCheckNumericsDrain(handle, nullptr));
}

CASE(an_operation_with_a_float_among_its_arguments) {
  float *x = pinned<float>(2), *invvar = pinned<float>(1);
  x[1] = 2;
  OK(hipblasltExtLayerNorm(F32, x, nullptr, invvar, x, 1, 2, 3.0f, nullptr, nullptr, 0) || hipDeviceSynchronize());
  CHECK(*invvar == 0.5f && x[0] == -0.5f && x[1] == 0.5f);
}

CASE(gemm_with_every_input) {
  Handle handle;
  Product p{6, 5, 4};
  float *bias = integers(6, 3), *alphas = integers(6, 4), *down = integers(6, 1), *across = integers(5, 2);
  float *scales = pinned<float>(3), *aux = pinned<float>(7 * 5), *amax = pinned<float>(1);
  scales[0] = 2, scales[1] = 4, scales[2] = 0.5;
  GemmInputs inputs = p.inputs();
  inputs.setBias(bias), inputs.setScaleAlphaVec(alphas), inputs.setScaleA(down), inputs.setScaleB(across);
  inputs.setScaleC(scales), inputs.setScaleD(scales + 1), inputs.setScaleAux(scales + 2);
  inputs.setAux(aux), inputs.setAmaxD(amax);
  GemmEpilogue epilogue;
  CHECK(epilogue.getMode() == HIPBLASLT_EPILOGUE_DEFAULT && epilogue.getBiasDataType() == HIPBLASLT_DATATYPE_INVALID);
  epilogue.setMode(HIPBLASLT_EPILOGUE_CLAMP_AUX_BIAS_EXT), epilogue.setAct0(-9), epilogue.setAct1(7);
  epilogue.setScalingAType(HIPBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
  epilogue.setScalingBType(epilogue.getScalingAType());
  epilogue.setAuxLeadingDimension(7);

  Gemm first(handle, N, N, F32, F32, F32, F32, SUM32);
  FAILS(INVALID, first.run(0));
  OK(first.setProblem(6, 5, 4, 1, epilogue, inputs));
  Gemm gemm = std::move(first);
  start(gemm);
  hipEvent_t before, after;
  OK(hipEventCreate(&before) || hipEventCreate(&after));
  OK(gemm.run(0, before, after));
  float milliseconds = 0;
  OK(hipEventSynchronize(after) || hipEventElapsedTime(&milliseconds, before, after));
  CHECK(milliseconds > 0 && *amax == 9 && gemm.getGemmCount() == 1 && !gemm.getKernelName().empty());
  CHECK(p.holds([&](float sum, float old, int i, int j) {
    const float x = 2 * alphas[i] * down[i] * across[j] * sum + 6 * old + bias[i];
    return aux[i + 7 * j] == x / 2 ? 4 * std::clamp(x, -9.0f, 7.0f) : NAN;
  }));
}

CASE(gemm_with_zero_alpha_needs_no_a_or_b) {
  Handle handle;
  Product p{4, 4, 4, 0};
  GemmInputs inputs = p.inputs();
  inputs.setA(nullptr), inputs.setB(nullptr);
  Gemm gemm(handle, N, T, F32, F32, F32, F32, SUM32);
  OK(gemm.setProblem(4, 4, 4, 1, GemmEpilogue(), inputs));
  start(gemm);
  OK(gemm.run(0));
  CHECK(p.is_plain());
}

CASE(gemm_with_strides_takes_its_types_from_the_problem) {
  Handle handle;
  Product p{6, 4, 5};
  Gemm gemm(handle, T, T, HIP_R_16F, HIP_R_16F, HIP_R_16F, HIP_R_16F, SUM32);
  // Two batches, each of two columns.
  OK(gemm.setProblem(6, 2, 5, 2, 6, 5, 6, 6, 0, 10, 12, 12, {}, p.inputs(), {N, N, F32, F32, F32, F32, SUM32}));
  start(gemm);
  OK(gemm.run(0));
  CHECK(p.is_plain() && gemm.getProblemTypes().getOpB() == N && gemm.getProblemTypes().getTypeD() == F32);
  FAILS(INVALID, gemm.setProblem(-1, 2, 5, 1, {}, p.inputs()));
  FAILS(INVALID, gemm.run(0));
}

CASE(a_copied_descriptor_serves_a_gemm) {
  Handle handle;
  Product p{6, 5, 4};
  hipblasLtMatmulDesc_t source = descriptor(HIPBLASLT_EPILOGUE_RELU), copy;
  OK(hipblasLtMatmulDescCreate(&copy, HIPBLAS_COMPUTE_64F, HIP_R_64F));
  FAILS(INVALID, copyMatmul(nullptr, copy));
  FAILS(INVALID, copyMatmul(source, nullptr));
  OK(copyMatmul(source, copy) || hipblasLtMatmulDescDestroy(source));
  Gemm gemm(handle, copy, &p.alpha, p.a, p.la, p.b, p.lb, &p.beta, p.c, p.lc, p.d, p.lc);
  OK(hipblasLtMatmulDescDestroy(copy));
  start(gemm);
  OK(gemm.run(0));
  CHECK(p.is_plain(0));
}

CASE(every_algorithm_by_index_and_with_split_k) {
  Handle handle;
  Product p{16, 8, 8192};
  Results all, found;
  OK(getAllAlgos(handle, GemmType::HIPBLASLT_GEMM, N, N, F32, F32, F32, F32, SUM32, all));
  Gemm gemm(handle, N, N, F32, F32, F32, F32, SUM32);
  OK(gemm.setProblem(p.m, p.n, p.k, 1, {}, p.inputs()));
  GemmTuning tuning;
  tuning.setSplitK(4);
  int supported = 0;
  for (auto& result : all) {
    OK(getAlgosFromIndex(handle, {getIndexFromAlgo(result.algo), 1 << 30}, found));
    CHECK(found.size() == 1 && !memcmp(found[0].algo.data, result.algo.data, 16));
    size_t bytes, same;
    const auto status = gemm.isAlgoSupported(result.algo, bytes);
    CHECK(status == matmulIsAlgoSupported(handle, descriptor(), 0, p.la, p.lb, 0, p.lc, p.lc, result.algo, same));
    if (status) continue;
    CHECK(bytes == same);
    void* workspace;
    OK(hipMalloc(&workspace, bytes));
    OK(gemm.initialize(result.algo, workspace) || gemm.run(0));
    CHECK(p.is_plain() && gemm.getSolutionName() == getSolutionNameFromAlgo(handle, result.algo));
    ++supported;
    gemm.setMaxWorkspaceBytes(1);
    FAILS((bytes ? INVALID : 0), gemm.initialize(result.algo, workspace));
    gemm.setMaxWorkspaceBytes(0);
    OK(hipFree(workspace));

    OK(gemm.isAlgoSupported(result.algo, tuning, bytes) || hipMalloc(&workspace, bytes));
    OK(gemm.initialize(result.algo, tuning, workspace) || gemm.run(0) || hipFree(workspace));
    CHECK(bytes > 0 && p.is_plain() && gemm.getSolutionName().find("split") != std::string::npos);
  }
  CHECK(supported > 1);
  FAILS(INVALID, getAlgosFromIndex(handle, {1 << 30}, found));
  CHECK(found.empty() && !matmulIsTuned(handle, descriptor(), p.la, p.lb, p.lc, p.lc));
}

__global__ void keep_columns(UserArguments* arguments, uint32_t n) { arguments[threadIdx.x].n = n; }

CASE(a_group_with_sizes_that_a_kernel_sets) {
  Handle handle;
  Product p{6, 5, 4}, q{3, 9, 7, -1};
  GroupedGemm group(handle, N, N, F32, F32, F32, F32, SUM32);
  FAILS(INVALID, group.setProblem({6, 3}, {5}, {4, 7}, {1, 1}, {GemmEpilogue()}, {p.inputs(), q.inputs()}));
  OK(group.setProblem({6, 3}, {5, 9}, {4, 7}, {1, 1}, {GemmEpilogue()}, {p.inputs(), q.inputs()}));
  start(group);
  OK(group.run(0));
  CHECK(p.is_plain() && q.is_plain() && group.getGemmCount() == 2 && group.getProblemTypes().size() == 2);

  UserArguments host[2], *device;
  OK(group.getDefaultValueForDeviceUserArguments(host));
  CHECK(host[1].m == 3 && host[1].a == q.a && host[1].strideB1 == 7);
  OK(hipMalloc(&device, sizeof host) || hipMemcpy(device, host, sizeof host, hipMemcpyHostToDevice));
  keep_columns<<<1, 2>>>(device, 2);
  OK(group.run(device, 0));
  for (Product* each : {&p, &q})
    CHECK(each->holds([&](float sum, float old, int, int j) { return j < 2 ? each->alpha * sum + 3 * old : 0; }));
}

CASE(a_group_from_descriptors_or_strides) {
  Handle handle;
  Product p{6, 5, 4}, q{3, 9, 7};
  GroupedGemm group(handle, {descriptor(), descriptor(HIPBLASLT_EPILOGUE_RELU)}, {&p.alpha, &q.alpha}, {p.a, q.a},
                    {p.la, q.la}, {p.b, q.b}, {p.lb, q.lb}, {&p.beta, &q.beta}, {p.c, q.c}, {p.lc, q.lc},
                    {p.d, q.d}, {p.lc, q.lc});
  start(group);
  OK(group.run(0));
  CHECK(p.is_plain() && q.is_plain(0));
  OK(group.setProblem({6, 2}, {5, 9}, {4, 7}, {1, 1}, {6, 3}, {4, 7}, {6, 3}, {6, 3}, {0, 0}, {0, 0}, {0, 0}, {0, 0},
                      {{}, {}}, {p.inputs(), q.inputs()}, group.getProblemTypes()[0]));
  start(group);
  OK(group.run(0));
  CHECK(p.is_plain() && q.holds([](float sum, float old, int i, int) { return i < 2 ? 2 * sum + 3 * old : 0; }));
}
