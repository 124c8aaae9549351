"""Compiles, loads and launches a kernel with AMD's bindings, which find the libraries under ROCM_PATH."""

import ctypes

import numpy as np
from rocm.bindings import hip, hiprtc

SOURCE = b'extern "C" __global__ void scale(float by, float* x) { x[threadIdx.x] *= by; }'


def checked(outcome):
    status, *results = outcome
    assert status == 0, status
    return results[0] if len(results) == 1 else results


properties = checked(hip.hipGetDeviceProperties(0))
program = checked(hiprtc.hiprtcCreateProgram(SOURCE, b"scale", 0, [], []))
checked(hiprtc.hiprtcCompileProgram(program, 1, [f"--offload-arch={properties.gcnArchName}".encode()]))
code = bytearray(checked(hiprtc.hiprtcGetCodeSize(program)))
checked(hiprtc.hiprtcGetCode(program, code))
module = checked(hip.hipModuleLoadData(code))
function = checked(hip.hipModuleGetFunction(module, b"scale"))

values = np.arange(4, dtype=np.float32)
device = checked(hip.hipMalloc(values.nbytes))
checked(hip.hipMemcpy(device, values, values.nbytes, hip.hipMemcpyKind.hipMemcpyHostToDevice))
checked(hip.hipModuleLaunchKernel(function, 1, 1, 1, 4, 1, 1, 0, None, None, (ctypes.c_float(3), device)))
checked(hip.hipMemcpy(values, device, values.nbytes, hip.hipMemcpyKind.hipMemcpyDeviceToHost))
checked(hip.hipFree(device))
checked(hip.hipModuleUnload(module))
print(properties.gcnArchName, properties.warpSize, *values)
