"""Any libamdhip64, through its C interface alone."""

import ctypes
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from lanewise.errors import EngineUnavailableError, StatusError
from lanewise.rocm.abi.types import C


class Library:
    def __init__(self, hip_root: str | None) -> None:
        self._library = _own_library() if hip_root is None else _library_in(Path(hip_root))

    def call(self, name: str, role: str, *arguments: object) -> None:
        """`role` says in an error which of the function's calls this was."""
        if status := self._function(name)(*arguments):
            describe = self._function("hipGetErrorName")
            describe.restype = ctypes.c_char_p
            raise StatusError(status, f"{name}({role}): {describe(status).decode()} ({status})")

    def make(self, name: str, role: str, *arguments: object) -> c_void_p:
        """The handle or pointer that a function stores through its first argument."""
        made = c_void_p()
        self.call(name, role, byref(made), *arguments)
        return made

    def select(self, device: int) -> tuple[str, int]:
        """The device's target, without features, and the lanes of its waves."""
        self.call("hipSetDevice", str(device), device)
        properties = C.hipDeviceProp_t()
        self.call("hipGetDevicePropertiesR0600", str(device), byref(properties), device)
        return properties.gcnArchName.decode().partition(":")[0], properties.warpSize

    def upload(self, role: str, pointer: c_void_p, array: NDArray[Any]) -> None:
        self.call(
            "hipMemcpy", role, pointer, array.tobytes(), c_size_t(array.nbytes), C.hipMemcpyHostToDevice
        )

    def download(self, role: str, pointer: c_void_p, array: NDArray[Any]) -> None:
        address = c_void_p(array.ctypes.data)
        self.call("hipMemcpy", role, address, pointer, c_size_t(array.nbytes), C.hipMemcpyDeviceToHost)

    def run_wave(self, role: str, kernel: c_void_p, lanes: int, *arguments: Any) -> None:
        pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        self.call("hipModuleLaunchKernel", role, kernel, 1, 1, 1, lanes, 1, 1, 0, None, pointers, None)
        self.call("hipDeviceSynchronize", role)

    def _function(self, name: str) -> Any:
        try:
            return getattr(self._library, name)
        except AttributeError:
            raise EngineUnavailableError(f"the library has no {name}; ROCm 6 or later is needed") from None


def _own_library() -> ctypes.CDLL:
    from lanewise.rocm import hip

    return hip.LIBRARY.load()


def _library_in(root: Path) -> ctypes.CDLL:
    files = [file for folder in ("lib", "lib64") for file in sorted((root / folder).glob("libamdhip64.so*"))]
    if not files:
        raise EngineUnavailableError(f"{root} has no lib/libamdhip64.so")
    try:
        return ctypes.CDLL(str(files[0].absolute()))
    except OSError as error:
        raise EngineUnavailableError(f"cannot load the HIP library: {error}") from None
