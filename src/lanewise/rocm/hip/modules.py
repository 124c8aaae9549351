"""Modules, function attributes and occupancy."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lanewise.errors import StatusError, UsageError
from lanewise.host.files import read_file
from lanewise.rocm.abi.types import C
from lanewise.rocm.hip.api import c_api, check_flags, current_device, system
from lanewise.rocm.hip.registration import Function, function_at, read_image
from lanewise.runtime import occupancy
from lanewise.runtime.image import Image

_modules = c_api.handles("hipModule_t", "module", "hipErrorInvalidHandle")
_functions = c_api.handles("hipFunction_t", "function", "hipErrorInvalidHandle")
_ATTRIBUTE_FIELDS = (
    *("maxThreadsPerBlock", "sharedSizeBytes", "constSizeBytes", "localSizeBytes", "numRegs", "ptxVersion"),
    *("binaryVersion", "cacheModeCA", "maxDynamicSharedSizeBytes", "preferredShmemCarveout"),
)
"""By hipFunction_attribute."""


@dataclass
class _Module:
    image: Image
    functions: dict[str, Function] = field(default_factory=dict)


@c_api("hipError_t hipModuleLoad(out hipModule_t* module, const char* path)")
def _load_file(path: str) -> _Module:
    """Load a code object or an offload bundle from a file."""
    try:
        data = read_file(Path(path))
    except UsageError as error:
        raise StatusError(C.hipErrorFileNotFound, str(error)) from error
    return _Module(system().load(data))


@c_api("""hipError_t hipModuleLoadDataEx(out hipModule_t* module, const void* image, unsigned count = 0,
    hipJitOption* options = 0, void** values = 0)""")
@c_api("hipError_t hipModuleLoadFatBinary(out hipModule_t* module, const void* image)", since="7.1")
@c_api("hipError_t hipModuleLoadData(out hipModule_t* module, const void* image)")
def _load(image: int, *_: Any) -> _Module:
    """Load a code object or an offload bundle from memory. JIT options do not apply to it."""
    return _Module(system().load(read_image(image)))


@c_api("hipError_t hipModuleUnload(hipModule_t module)")
def _unload(module: _Module) -> None:
    """Unload a module, once its queued kernels have run."""
    for function in module.functions.values():
        _functions.remove(function)
    _modules.remove(module)


@c_api("hipError_t hipModuleGetFunction(out hipFunction_t* function, hipModule_t module, const char* name)")
def _function(module: _Module, name: str) -> Function:
    """The kernel with this symbol, or the only one that has this name in C++."""
    return module.functions.setdefault(name, Function(module.image, module.image.code_object.kernel(name)))


@c_api("hipError_t hipModuleGetFunctionCount(out unsigned* count, hipModule_t module)", since="7.1")
def _function_count(module: _Module) -> int:
    """The number of kernels."""
    return len(module.image.code_object.kernel_names)


@c_api("""hipError_t hipModuleGetGlobal(optional out hipDeviceptr_t* pointer, optional out size_t* size,
    hipModule_t module, const char* name)""")
def _variable(module: _Module, name: str) -> tuple[int, int]:
    """The address and size of a variable."""
    address, size = module.image.variable(name)
    return address, size


@c_api("hipError_t hipGetFuncBySymbol(out hipFunction_t* function, const void* kernel)", since="6.2")
def _program_function(kernel: int | Function) -> Function:
    """One of the program's own kernels, as a module's function."""
    return kernel if isinstance(kernel, Function) else function_at(kernel, current_device())


@c_api("hipError_t hipFuncGetAttributes(out hipFuncAttributes* attributes, const void* kernel)")
def _attributes(function: int | Function) -> Any:
    """What a kernel needs and allows."""
    kernel = _program_function(function).kernel
    descriptor, target = kernel.descriptor, kernel.target
    return C.hipFuncAttributes(
        binaryVersion=10 * target.generation + int(target.name[-2], 16),
        localSizeBytes=descriptor.scratch_bytes,
        maxDynamicSharedSizeBytes=target.lds_bytes - descriptor.lds_bytes,
        maxThreadsPerBlock=kernel.max_workgroup_threads,
        numRegs=descriptor.vgpr_count,
        sharedSizeBytes=descriptor.lds_bytes,
    )


@c_api(
    """hipError_t hipFuncGetAttribute(out int* value, hipFunction_attribute attribute,
    hipFunction_t function)"""
)
def _attribute(attribute: Any, function: Function) -> int:
    """One of `hipFuncGetAttributes`."""
    return int(getattr(_attributes(function), _ATTRIBUTE_FIELDS[attribute]))


@c_api("hipError_t hipFuncSetAttribute(const void* kernel, hipFuncAttribute attribute, int value)")
def _set_attribute(kernel: int, attribute: Any, value: int) -> None:
    """Check the value. As on AMD's chips, a kernel may use all of LDS without asking."""
    room = _attributes(kernel).maxDynamicSharedSizeBytes
    allowed = range(room + 1) if attribute == C.hipFuncAttributeMaxDynamicSharedMemorySize else range(-1, 101)
    if value not in allowed:
        raise UsageError(f"{attribute.name} may be {allowed[0]} to {allowed[-1]}, not {value}.")


@c_api("hipError_t hipFuncSetSharedMemConfig(const void* kernel, hipSharedMemConfig config)")
@c_api("hipError_t hipFuncSetCacheConfig(const void* kernel, hipFuncCache_t config)")
def _hint(kernel: int, _: Any) -> None:
    """A hint, which AMD's chips ignore too."""
    _program_function(kernel)


@c_api("""hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(out int* blocks,
    hipFunction_t function, int threads, size_t ldsBytes, unsigned flags)""")
@c_api("""hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(out int* blocks,
    hipFunction_t function, int threads, size_t ldsBytes)""")
@c_api("""hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(out int* blocks,
    const void* kernel, int threads, size_t ldsBytes, unsigned flags = 0)""")
@c_api("""hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(out int* blocks, const void* kernel,
    int threads, size_t ldsBytes)""")
def _active_blocks(function: int | Function, threads: int, lds_bytes: int, flags: int = 0) -> int:
    """How many blocks one of the target's multiprocessors holds, by waves, VGPRs and LDS."""
    check_flags(flags, C.hipOccupancyDisableCachingOverride)
    if threads < 1:
        raise UsageError(f"A block cannot have {threads} threads.")
    return occupancy.blocks_per_multiprocessor(_program_function(function).kernel, threads, lds_bytes)


@c_api("""hipError_t hipModuleOccupancyMaxPotentialBlockSizeWithFlags(out int* blocks, out int* threads,
    hipFunction_t function, size_t ldsBytes, int threadLimit, unsigned flags)""")
@c_api("""hipError_t hipModuleOccupancyMaxPotentialBlockSize(out int* blocks, out int* threads,
    hipFunction_t function, size_t ldsBytes, int threadLimit)""")
@c_api("""hipError_t hipOccupancyMaxPotentialBlockSize(out int* blocks, out int* threads,
    const void* kernel, size_t ldsBytes, int threadLimit)""")
def _best_block(
    function: int | Function, lds_bytes: int, thread_limit: int, flags: int = 0
) -> tuple[int, int]:
    """The block size with the highest occupancy, and the number of such blocks that fills the target."""
    check_flags(flags, C.hipOccupancyDisableCachingOverride)
    if thread_limit < 0:
        raise UsageError(f"A block cannot be limited to {thread_limit} threads.")
    return occupancy.best_block(_program_function(function).kernel, lds_bytes, thread_limit)
