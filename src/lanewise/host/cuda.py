"""The first NVIDIA GPU, through its primary context, which PyTorch and others share."""

import contextlib
import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from lanewise import cache
from lanewise.errors import (
    CompileError,
    EngineUnavailableError,
    IllegalAddressError,
    KernelError,
    OutOfMemoryError,
)
from lanewise.host.arrays import is_torch

INSTALL_HINT = 'The cuda engine needs NVIDIA\'s Python packages: pip install "lanewise[cuda]".'
# Ampere brought the tensor-core shapes and the warp reductions that the translation uses.
OLDEST_ARCHITECTURE = 80
_BAD_ADDRESS_ERRORS = ("ILLEGAL_ADDRESS", "MISALIGNED_ADDRESS", "INVALID_ADDRESS_SPACE")
_SPIN_SECONDS = 0.002


class Gpu:
    """`gpu.call("cuMemAlloc", size)` returns the call's outputs, or raises."""

    def __init__(self) -> None:
        try:
            from cuda.bindings import driver
        except ImportError:
            raise EngineUnavailableError(INSTALL_HINT) from None
        self.driver = driver
        try:
            (status,) = driver.cuInit(0)
            reason = status.name if status else None
        except RuntimeError:
            reason = "its driver, libcuda.so.1, is not installed"
        if reason:
            raise EngineUnavailableError(f"The cuda engine found no NVIDIA GPU ({reason}). Use --engine cpu.")
        self._thread = threading.local()
        self._device = self.call("cuDeviceGet", 0)
        self._context = self.call("cuDevicePrimaryCtxRetain", self._device)
        self.name: str = self.call("cuDeviceGetName", 256, self._device).split(b"\0")[0].decode()
        self.architecture = 10 * self.attribute("COMPUTE_CAPABILITY_MAJOR") + self.attribute(
            "COMPUTE_CAPABILITY_MINOR"
        )
        if self.architecture < OLDEST_ARCHITECTURE:
            raise EngineUnavailableError(
                f"The cuda engine needs an Ampere GPU or later, and this is a {self.name}."
            )

    def attribute(self, name: str) -> int:
        which = getattr(self.driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self.call("cuDeviceGetAttribute", which, self._device))

    def call(self, name: str, *arguments: object) -> Any:
        status, *outputs = getattr(self.driver, name)(*arguments)
        self.check(name, status)
        return outputs[0] if len(outputs) == 1 else outputs

    def enter(self) -> None:
        """Make the context current in this thread."""
        (status,) = self.driver.cuCtxSetCurrent(self._context)
        if status:
            self.check("cuCtxSetCurrent", status)

    @contextlib.contextmanager
    def outside_capture(self) -> Iterator[None]:
        """For one-off setting up, which a graph that is being captured would otherwise forbid."""
        relaxed = self.driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        previous = self.call("cuThreadExchangeStreamCaptureMode", relaxed)
        try:
            yield
        finally:
            self.call("cuThreadExchangeStreamCaptureMode", previous)

    def stream(self) -> Any:
        """This thread's own stream. Asking for it makes the context current."""
        self.enter()
        if not hasattr(self._thread, "stream"):
            self._thread.stream = self.new_stream()
        return self._thread.stream

    def new_stream(self) -> Any:
        return self.call("cuStreamCreate", self.driver.CUstream_flags.CU_STREAM_NON_BLOCKING)

    def wait(self, stream: Any, on_waking: Callable[[], None] = lambda: None) -> None:
        """Poll, because a blocking call would keep Ctrl-C out."""
        began = time.monotonic()
        while (status := self.driver.cuStreamQuery(stream)[0]) == self.driver.CUresult.CUDA_ERROR_NOT_READY:
            waited = time.monotonic() - began
            if waited > _SPIN_SECONDS:
                time.sleep(min(waited / 50, 0.01))
                on_waking()
        self.check("cuStreamQuery", status)

    def check(self, name: str, status: Any) -> None:
        if not status:
            return
        if status.name.endswith(_BAD_ADDRESS_ERRORS):
            raise IllegalAddressError(
                f"A kernel used an illegal address on the GPU ({status.name}). CUDA cannot go on in this "
                "process. Run with --engine cpu --check to see the instruction and the address."
            )
        if status.name.endswith("OUT_OF_MEMORY"):
            raise OutOfMemoryError(f"The GPU is out of memory ({name}).")
        raise KernelError(f"{name} failed with {status.name}.")


@functools.cache
def gpu() -> Gpu:
    return Gpu()


def wait_for_writers(array: Any) -> None:
    """Let the work that another library has queued on its CUDA array finish. Our streams do not follow it."""
    if is_torch(array):
        sys.modules["torch"].cuda.current_stream(array.device).synchronize()
    else:  # A DLPack export that names no stream is ordered before the legacy default one.
        device = gpu()
        device.stream()
        device.wait(device.driver.CUstream(device.driver.CU_STREAM_LEGACY))


def assemble_ptx(ptx: str, architecture: int) -> bytes:
    """A cubin. This needs no GPU."""
    try:
        from cuda.bindings import nvjitlink
    except ImportError:
        raise EngineUnavailableError(INSTALL_HINT) from None

    def build() -> bytes:
        linker = nvjitlink.create(1, [f"-arch=sm_{architecture}"])
        try:
            data = ptx.encode()
            nvjitlink.add_data(linker, nvjitlink.InputType.PTX, data, len(data), "kernel")
            nvjitlink.complete(linker)
            cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
            nvjitlink.get_linked_cubin(linker, cubin)
        except nvjitlink.nvJitLinkError:
            log = bytearray(nvjitlink.get_error_log_size(linker))
            nvjitlink.get_error_log(linker, log)
            raise CompileError(f"NVIDIA's assembler refused the PTX:\n{log.decode()}") from None
        finally:
            nvjitlink.destroy(linker)
        return bytes(cubin)

    return cache.cached(cache.machine_key("cubin", repr(nvjitlink.version()), str(architecture), ptx), build)
