"""CUDA C++ files to kernels that can be launched."""

import ctypes
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, SupportsInt

from lanewise import cache
from lanewise.errors import CompileError, EngineUnavailableError
from lanewise.host.cuda import INSTALL_HINT, gpu

_FIRST_TO_START_EARLY = 90


def compile_cuda(source: Path, architecture: str, choices: str = "") -> bytes:
    """A cubin for an architecture such as "90a". This needs no GPU.

    The source may include the .cuh files beside it, and "choices.cuh", whose text is `choices`.
    """
    try:
        from cuda.bindings import nvrtc

        version = nvrtc.nvrtcVersion()[1:]
    except (ImportError, RuntimeError):
        raise EngineUnavailableError(INSTALL_HINT) from None
    text = source.read_bytes()
    headers = {path.name.encode(): path.read_bytes() for path in sorted(source.parent.glob("*.cuh"))}
    headers[b"choices.cuh"] = choices.encode()
    options = [f"-arch=sm_{architecture}".encode(), b"-std=c++20", b"-default-device"]

    def build() -> bytes:
        _, program = nvrtc.nvrtcCreateProgram(
            text, source.name.encode(), len(headers), list(headers.values()), list(headers)
        )
        try:
            if nvrtc.nvrtcCompileProgram(program, len(options), options)[0]:
                log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
                nvrtc.nvrtcGetProgramLog(program, log)
                raise CompileError(f"NVRTC refused {source.name}:\n{log.decode()}")
            cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
            nvrtc.nvrtcGetCUBIN(program, cubin)
        finally:
            nvrtc.nvrtcDestroyProgram(program)
        return bytes(cubin)

    return cache.cached(cache.machine_key("nvrtc", repr(version), *options, text, *headers.values()), build)


class CudaKernel:
    """Loaded for the life of the process, since a graph may hold it.

    One that `awaits_turn`, with PTX's griddepcontrol.wait, may start while the kernel before it ends.
    """

    def __init__(self, cubin: bytes, name: str, shared_bytes: int = 0, awaits_turn: bool = False) -> None:
        self._gpu, self._shared_bytes = gpu(), shared_bytes
        self._early = awaits_turn and self._gpu.architecture >= _FIRST_TO_START_EARLY
        self._launch = self._gpu.driver.cuLaunchKernelEx  # `Gpu.call` would cost each launch a microsecond.
        self._gpu.enter()
        call = self._gpu.call
        self._function = call("cuModuleGetFunction", call("cuModuleLoadData", cubin), name.encode())
        attribute = self._gpu.driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        call("cuFuncSetAttribute", self._function, attribute, shared_bytes)

    def launch(self, blocks: int, threads: int, stream: SupportsInt, parameters: Sequence[bytes]) -> None:
        """Each parameter is given as its bytes. The context must be current."""
        pointers = (ctypes.c_char_p * len(parameters))(*parameters)
        configuration = _configuration(blocks, threads, self._shared_bytes, int(stream), self._early)
        (status,) = self._launch(configuration, self._function, ctypes.addressof(pointers), 0)
        if status:
            self._gpu.check("cuLaunchKernelEx", status)


@functools.lru_cache(maxsize=1024)
def _configuration(blocks: int, threads: int, shared_bytes: int, stream: int, early: bool) -> Any:
    driver = gpu().driver
    configuration = driver.CUlaunchConfig()
    configuration.gridDimX, configuration.gridDimY, configuration.gridDimZ = blocks, 1, 1
    configuration.blockDimX, configuration.blockDimY, configuration.blockDimZ = threads, 1, 1
    configuration.sharedMemBytes, configuration.hStream = shared_bytes, stream
    if early:
        overlap = driver.CUlaunchAttribute()
        overlap.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        overlap.value.programmaticStreamSerializationAllowed = 1
        configuration.attrs, configuration.numAttrs = [overlap], 1
    return configuration
