"""Device properties."""

import functools
from typing import Any

from lanewise.errors import StatusError
from lanewise.rocm.abi.types import C
from lanewise.rocm.hip.api import c_api, system
from lanewise.runtime import occupancy
from lanewise.runtime.system import Context
from lanewise.targets import MAX_WORKGROUP_THREADS

PITCH_ALIGNMENT = 256
_INT_MAX = (1 << 31) - 1
_MAX_GRID = (_INT_MAX, 1 << 16, 1 << 16)
# Nominal figures, since programs divide by them. Nothing here runs at a chip's speed.
_NOMINAL = {
    **dict.fromkeys(("clockRate", "memoryClockRate", "clockInstructionRate"), 1_000_000),
    "memoryBusWidth": 256,
    "l2CacheSize": 4 << 20,
}
_SUPPORTED = (
    *("deviceOverlap", "canMapHostMemory", "concurrentKernels", "asyncEngineCount", "unifiedAddressing"),
    *("globalL1CacheSupported", "localL1CacheSupported", "managedMemory", "memoryPoolsSupported"),
    *("hostRegisterSupported", "streamPrioritiesSupported", "cooperativeLaunch"),
)
_SUPPORTED_WITH_HOST_MEMORY = (
    *("pageableMemoryAccess", "pageableMemoryAccessUsesHostPageTables", "concurrentManagedAccess"),
    *("directManagedMemAccessFromHost", "hostNativeAtomicSupported", "canUseHostPointerForRegisteredMem"),
    "isLargeBar",
)
_ABSENT_FROM_ARCH = ("hasSurfaceFuncs", "hasDynamicParallelism")
# The attributes whose property has another name. Letter case aside, the rest have their own.
_RENAMED = {
    "KernelExecTimeout": "kernelExecTimeoutEnabled",
    "ComputeCapabilityMajor": "major",
    "ComputeCapabilityMinor": "minor",
    "MaxPitch": "memPitch",
    "MaxRegistersPerBlock": "regsPerBlock",
    "MaxRegistersPerMultiprocessor": "regsPerMultiprocessor",
    "MaxSharedMemoryPerBlock": "sharedMemPerBlock",
    "TotalConstantMemory": "totalConstMem",
    "MaxThreadsDim": "maxThreadsPerBlock",
    "WallClockRate": "clockInstructionRate",
    "FineGrainSupport": "canMapHostMemory",
    "CanUseStreamWaitValue": "canMapHostMemory",
}


@functools.cache
def _described(device: Context) -> Any:
    settings = system().settings
    target = settings.target
    waves, registers = (
        occupancy.waves_per_multiprocessor(target),
        occupancy.registers_per_multiprocessor(target),
    )
    lds_per_multiprocessor = target.lds_bytes * target.compute_units_per_multiprocessor
    return C.hipDeviceProp_t(
        name=f"AMD {target.product} (lanewise on {system().engine.describe()})".encode()[:255],
        gcnArchName=target.name.encode(),
        uuid=C.hipUUID(f"lanewise{device.ordinal:08}".encode()),
        major=target.generation,
        minor=int(target.name[-2], 16),
        totalGlobalMem=system().engine.memory_bytes()[1],
        totalConstMem=_INT_MAX,
        memPitch=_INT_MAX,
        textureAlignment=PITCH_ALIGNMENT,
        texturePitchAlignment=PITCH_ALIGNMENT,
        warpSize=target.wave_size,
        multiProcessorCount=occupancy.multiprocessors(target),
        maxThreadsPerBlock=MAX_WORKGROUP_THREADS,
        maxThreadsDim=(MAX_WORKGROUP_THREADS,) * 3,
        maxGridSize=_MAX_GRID,
        maxThreadsPerMultiProcessor=waves * target.wave_size,
        maxBlocksPerMultiProcessor=waves,
        regsPerBlock=registers,
        regsPerMultiprocessor=registers,
        sharedMemPerBlock=target.lds_bytes,
        sharedMemPerBlockOptin=target.lds_bytes,
        sharedMemPerMultiprocessor=lds_per_multiprocessor,
        maxSharedMemoryPerMultiProcessor=lds_per_multiprocessor,
        kernelExecTimeoutEnabled=settings.timeout is not None,
        pciBusID=device.ordinal,
        arch=C.hipDeviceArch_t(*(name not in _ABSENT_FROM_ARCH for name, *_ in C.hipDeviceArch_t._fields_)),
        **_NOMINAL,
        **dict.fromkeys(_SUPPORTED, 1),
        **dict.fromkeys(_SUPPORTED_WITH_HOST_MEMORY, system().shares_host_memory),
    )


@c_api(
    "hipError_t hipGetDevicePropertiesR0600(out hipDeviceProp_t* properties, hipDevice_t device)", since="6.0"
)
def _properties(device: Context) -> Any:
    """The target's limits and the engine's memory. Clock rates, the bus width and the L2 size are nominal."""
    return C.hipDeviceProp_t.from_buffer_copy(_described(device))


@c_api("hipError_t hipChooseDeviceR0600(out hipDevice_t* device, const hipDeviceProp_t* wanted)", since="6.0")
def _choose(_: Any) -> Context:
    """The first device, as all are alike."""
    return system().devices[0]


@c_api("hipError_t hipDeviceGetAttribute(out int* value, hipDeviceAttribute_t attribute, hipDevice_t device)")
def _attribute(attribute: Any, device: Context) -> int:
    """One property, at most `INT_MAX`. Those of unsupported features are zero."""
    properties, name = _described(device), attribute.name.removeprefix("hipDeviceAttribute")
    if name.startswith(("MaxBlockDim", "MaxGridDim")):
        sizes = properties.maxThreadsDim if "Block" in name else properties.maxGridSize
        return int(sizes["XYZ".index(name[-1])])
    if name == "PhysicalMultiProcessorCount":
        return system().settings.target.compute_units
    fields = {field.lower(): field for field, *_ in properties._fields_}
    value = getattr(properties, _RENAMED.get(name) or fields.get(name.lower(), ""), 0)
    return min(value, _INT_MAX) if isinstance(value, int) else 0


@c_api("hipError_t hipDeviceGetName(out char name[length], int length, hipDevice_t device)")
def _name(device: Context) -> str:
    """The product that the target stands for, and the hardware that does the work."""
    return str(_described(device).name.decode())


@c_api("hipError_t hipDeviceGetUuid(out hipUUID* uuid, hipDevice_t device)", since="5.1")
def _uuid(device: Context) -> Any:
    """Sixteen characters that hold the device's number."""
    return _properties(device).uuid


@c_api("hipError_t hipDeviceComputeCapability(out int* major, out int* minor, hipDevice_t device)")
def _capability(device: Context) -> tuple[int, int]:
    """The first two numbers of the target's name."""
    return _described(device).major, _described(device).minor


@c_api("hipError_t hipDeviceTotalMem(out size_t* bytes, hipDevice_t device)")
def _total_memory(device: Context) -> int:
    """The engine's memory, which all devices share."""
    return int(_described(device).totalGlobalMem)


@c_api("hipError_t hipDeviceGetPCIBusId(out char id[length], int length, hipDevice_t device)")
def _bus_id(device: Context) -> str:
    """An address whose bus is the device's number."""
    return f"0000:{device.ordinal:02x}:00.0"


@c_api("hipError_t hipDeviceGetByPCIBusId(out hipDevice_t* device, const char* id)")
def _device_on_bus(text: str) -> Context:
    """The device with this address."""
    for device in system().devices:
        if _bus_id(device) == text.lower():
            return device
    raise StatusError(C.hipErrorInvalidValue, f"No device has the address {text!r}.")
