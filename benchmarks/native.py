"""The benchmark's kernels as native code, for this CPU and for an NVIDIA GPU."""

import ctypes
import platform
import tempfile
from pathlib import Path

import numpy as np

from lanewise.compiler.library import build_library
from lanewise.host.cuda import gpu

KERNELS = Path(__file__).with_name("kernels")
# A fixed level keeps the library in the portable cache.
CPU_LEVEL = {"x86_64": ["-march=x86-64-v3"]}.get(platform.machine(), [])


def cpu_library():
    sources = {name: (KERNELS / name).read_text() for name in ("cpu.c", "work.h")}
    code = build_library(sources, soname="native.so", options=["-O3", "-ffp-contract=off", *CPU_LEVEL])
    with tempfile.NamedTemporaryFile(suffix=".so") as file:
        file.write(code)
        file.flush()
        return ctypes.CDLL(file.name)


def cpu_kernel(name):
    function = cpu_library()[name]
    return lambda *arguments: function(*map(_c_value, arguments))


def cuda_kernel(name, grid, block):
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram((KERNELS / "gpu.cu").read_bytes(), b"gpu.cu", 0, [], [])
    options = [f"-arch=sm_{gpu().architecture}".encode(), b"--fmad=false", f"-I{KERNELS}".encode()]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    assert not status, status
    cubin = bytes(nvrtc.nvrtcGetCUBINSize(program)[1])
    nvrtc.nvrtcGetCUBIN(program, cubin)
    stream = gpu().stream()
    function = gpu().call("cuModuleGetFunction", gpu().call("cuModuleLoadData", cubin), name.encode())

    def launch(*arguments):
        values = tuple(map(_c_value, arguments))
        gpu().call(
            "cuLaunchKernel",
            function,
            grid,
            1,
            1,
            block,
            1,
            1,
            0,
            stream,
            ((*(value.value for value in values),), (*map(type, values),)),
            0,
        )
        gpu().call("cuStreamSynchronize", stream)

    return launch


def _c_value(argument):
    if isinstance(argument, float):
        return ctypes.c_float(argument)
    if isinstance(argument, int):
        return ctypes.c_int(argument)
    return ctypes.c_uint64(argument.ctypes.data if isinstance(argument, np.ndarray) else argument.address)
