"""An FNUZ fp8 matmul with a scale, a bias and ReLU, through AMD's own Python bindings."""

import ml_dtypes
import numpy as np
from rocm.bindings import hip, hipblas, hipblaslt

M, N, K = 24, 10, 32


def checked(result):
    status, *values = result
    assert int(status) == 0, status
    return values[0] if values else None


def on_device(array):
    memory = checked(hip.hipMalloc(array.nbytes))
    checked(hip.hipMemcpy(memory, array.ctypes.data, array.nbytes, hip.hipMemcpyKind.hipMemcpyHostToDevice))
    return memory


random = np.random.default_rng(0)
a, b = (random.integers(-4, 5, (rows, K)).astype(ml_dtypes.float8_e4m3fnuz) for rows in (M, N))
bias, d = random.integers(-9, 9, M).astype(np.float32), np.zeros((N, M), np.float32)
one, half, zero = (np.array([value], np.float32) for value in (1, 0.5, 0))
a_memory, b_memory, d_memory, bias_memory, scale_memory = map(on_device, (a, b, d, bias, half))

f32, fp8 = hip.hipDataType.HIP_R_32F, hip.hipDataType.HIP_R_8F_E4M3_FNUZ
handle = checked(hipblaslt.hipblasLtCreate())
desc = checked(hipblaslt.hipblasLtMatmulDescCreate(hipblas.hipblasComputeType_t.HIPBLAS_COMPUTE_32F, f32))
for name, value in {
    "TRANSA": np.int32([hipblas.hipblasOperation_t.HIPBLAS_OP_T]),
    "EPILOGUE": np.int32([hipblaslt.hipblasLtEpilogue_t.HIPBLASLT_EPILOGUE_RELU_BIAS]),
    "BIAS_DATA_TYPE": np.int32([f32]),
    "BIAS_POINTER": np.uint64([int(bias_memory)]),
    "A_SCALE_POINTER": np.uint64([int(scale_memory)]),
}.items():
    attribute = hipblaslt.hipblasLtMatmulDescAttributes_t[f"HIPBLASLT_MATMUL_DESC_{name}"]
    checked(hipblaslt.hipblasLtMatmulDescSetAttribute(desc, attribute, value, value.nbytes))
la, lb, ld = (
    checked(hipblaslt.hipblasLtMatrixLayoutCreate(*shape))
    for shape in ((fp8, K, M, K), (fp8, K, N, K), (f32, M, N, M))
)
preference, result = (
    checked(hipblaslt.hipblasLtMatmulPreferenceCreate()),
    hipblaslt.hipblasLtMatmulHeuristicResult_t(),
)
result.workspaceSize = result.wavesCount = 99
assert (
    checked(hipblaslt.hipblasLtMatmulAlgoGetHeuristic(handle, desc, la, lb, ld, ld, preference, 1, result))
    == 1
)
assert (result.c_sizeof(), int(result.state), result.workspaceSize, result.wavesCount) == (56, 0, 0, 1)
operands = one, a_memory, la, b_memory, lb, zero, d_memory, ld, d_memory, ld
checked(hipblaslt.hipblasLtMatmul(handle, desc, *operands, result.algo, None, 0, None))
checked(hip.hipMemcpy(d, d_memory, d.nbytes, hip.hipMemcpyKind.hipMemcpyDeviceToHost))

expected = np.maximum(b.astype(float) @ a.astype(float).T / 2 + bias, 0)
print(f"version {checked(hipblaslt.hipblasLtGetVersion(handle))}, largest error {abs(d - expected).max()}")
