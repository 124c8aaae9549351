"""`lanewise.rocm.hip` and `hiprtc`."""

import ctypes
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from lanewise.compiler import zig
from lanewise.errors import StatusError
from lanewise.rocm import hip, hiprtc

SCALE = 'extern "C" __global__ void scale(float* x, float by) { x[threadIdx.x] *= by; }'


def compiled(source, *options):
    program = hiprtc.hiprtcCreateProgram(source, "kernel.hip")
    hiprtc.hiprtcCompileProgram(program, options)
    return program


def scaled_by(code, factor):
    function = hip.hipModuleGetFunction(hip.hipModuleLoadData(code), "scale")
    values, stream = np.arange(4, dtype=np.float32), hip.hipStreamCreate()
    device = hip.hipMalloc(values.nbytes)
    hip.hipMemcpyAsync(device, values, values.nbytes, hip.hipMemcpyHostToDevice, stream)
    hip.hipModuleLaunchKernel(function, 1, 1, 1, 4, 1, 1, 0, stream, [device, factor])
    hip.hipMemcpyDtoH(values, device, values.nbytes)
    hip.hipFree(device)
    return values.tolist()


def test_each_module_makes_its_own_names_public_and_no_others():
    assert {"hipMalloc", "hipGetDeviceProperties", "hipSuccess", "HIP_R_32F", "dim3"} <= set(hip.__all__)
    assert {"hiprtcGetCode", "HIPRTC_SUCCESS", "hipJitInputLLVMBitcode"} <= set(hiprtc.__all__)
    assert not {"hiprtcResult", "HIPBLAS_OP_N", "LIBRARY", "c_api", "memory"} & set(hip.__all__)
    assert not {"hipSuccess", "Path"} & set(hiprtc.__all__)
    for module in hip, hiprtc:
        assert all(hasattr(module, name) for name in module.__all__)


def test_hiprtc_takes_the_bytes_of_files_as_windows_saves_them():
    def saved(text):
        return f"\r\n// größe\r\n{text}\r\n".encode("utf-8-sig")

    source = saved('#include "größe.h"\r\n' + SCALE.replace("*= by", "*= by * THREE"))
    program = hiprtc.hiprtcCreateProgram(source, "Größe.HIP", [saved("#define THREE \\\r\n3")], ["größe.h"])
    hiprtc.hiprtcCompileProgram(program)
    assert scaled_by(hiprtc.hiprtcGetCode(program), 1.0) == [0, 3, 6, 9]
    with pytest.raises(StatusError, match="not valid UTF-8"):
        compiled(SCALE.encode("utf-16"))


def test_outputs_are_returned():
    assert scaled_by(hiprtc.hiprtcGetCode(compiled(SCALE)), 2.0) == [0, 2, 4, 6]
    assert hip.hipGetDeviceProperties(hip.hipGetDevice()).maxThreadsPerBlock == 1024
    assert hip.hipMallocPitch(300, 2)[1] == 512


def test_bitcode_links_across_programs():
    sources = (
        "__device__ float twice(float x) { return 2 * x; }",
        "__device__ float twice(float);" + SCALE.replace("*= by", "*= twice(by)"),
    )
    link = hiprtc.hiprtcLinkCreate([hip.hipJitOptionOptimizationLevel], [2])
    for source in sources:
        bitcode = hiprtc.hiprtcGetBitcode(compiled(source, "-fgpu-rdc"))
        hiprtc.hiprtcLinkAddData(link, hiprtc.HIPRTC_JIT_INPUT_LLVM_BITCODE, bitcode, len(bitcode))
    code = ctypes.string_at(*hiprtc.hiprtcLinkComplete(link))
    hiprtc.hiprtcLinkDestroy(link)
    assert scaled_by(code, 1.5) == [0, 3, 6, 9]


def test_rocms_old_option_and_a_withdrawn_one_leave_a_code_object():
    program = compiled(SCALE, "-hip-pch", "-fgpu-rdc", "-fno-gpu-rdc")
    assert hiprtc.hiprtcGetCode(program).startswith(b"\x7fELF")


def test_a_thread_that_outlives_the_main_one_may_make_the_first_call():
    script = Path(__file__).with_name("programs") / "late_thread.py"
    finished = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert (finished.stdout, finished.stderr) == ("called\n", "")


def test_the_log_has_warnings():
    log = hiprtc.hiprtcGetProgramLog(compiled(f"#warning mind this\n{SCALE}"))
    assert b"kernel.hip:1:2: warning: mind this" in log


@pytest.mark.skipif(not zig.is_installed(), reason="needs ziglang")
def test_a_compile_error_raises_and_is_logged():
    program = hiprtc.hiprtcCreateProgram("__global__ void k() { missing(); }", "broken.hip")
    with pytest.raises(StatusError, match="undeclared identifier 'missing'") as raised:
        hiprtc.hiprtcCompileProgram(program)
    assert raised.value.status is hiprtc.HIPRTC_ERROR_COMPILATION
    assert b"broken.hip:1:23: error" in hiprtc.hiprtcGetProgramLog(program)


def test_a_host_function_runs_with_nobody_waiting():
    called = threading.Event()
    hip.hipLaunchHostFunc(hip.hipStreamCreate(), lambda _: called.set(), None)
    assert called.wait(30)


@pytest.mark.parametrize(
    "call, status",
    [
        (lambda: hip.hipMalloc(1 << 60), "hipErrorOutOfMemory"),
        (lambda: hip.hipMalloc(-1), "hipErrorInvalidValue"),
        (lambda: hip.hipMalloc(1.5), "hipErrorInvalidValue"),
        (lambda: hip.hipEventQuery(None), "hipErrorInvalidHandle"),
        (lambda: hip.hipMemcpyDtoH(np.zeros(1), hip.hipMalloc(16), 16), "hipErrorInvalidValue"),
        (lambda: hip.hipMemcpyDtoH(bytes(16), hip.hipMalloc(16), 16), "hipErrorInvalidValue"),
        (lambda: hip.hipMemcpyDtoH(np.zeros(4)[::2], hip.hipMalloc(16), 16), "hipErrorInvalidValue"),
        (lambda: hip.hipMemcpy2D(np.zeros(2), 16, hip.hipMalloc(64), 16, 16, 2, 4), "hipErrorInvalidValue"),
        (lambda: hip.hipModuleLoadData(hiprtc.hiprtcGetCode(compiled(SCALE))[:900]), "hipErrorInvalidImage"),
        (
            lambda: hip.hipModuleLoadData(hiprtc.hiprtcGetCode(compiled(SCALE, "--offload-arch=gfx1100"))),
            "hipErrorNoBinaryForGpu",
        ),
        (lambda: hip.hipCreateTextureObject(), "hipErrorNotSupported"),
    ],
)
def test_a_failure_raises_with_its_status(call, status):
    with pytest.raises(StatusError, match=status) as raised:
        call()
    assert raised.value.status is getattr(hip, status)
