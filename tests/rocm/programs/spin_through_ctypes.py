"""Starts a kernel that never ends, on every core, and waits for it in libamdhip64."""

import ctypes
import time

import numpy as np

from lanewise.rocm import hip, hiprtc

program = hiprtc.hiprtcCreateProgram("__global__ void spin(volatile int* x) { x[1] = 1; while (!*x) {} }")
hiprtc.hiprtcCompileProgram(program)
spin = hip.hipModuleGetFunction(hip.hipModuleLoadData(hiprtc.hiprtcGetCode(program)), "spin")
flags = np.zeros(2, np.int32)
hip.hipModuleLaunchKernel(spin, 64, 1, 1, 1, 1, 1, 0, None, [flags])
library = ctypes.CDLL("libamdhip64.so")
library.hipInit(0)
while not flags[1]:
    time.sleep(0.05)
print("spinning", flush=True)
print(library.hipDeviceSynchronize())
