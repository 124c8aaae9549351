"""Allocation."""

from typing import Any

from lanewise.engines.allocations import Memory
from lanewise.errors import StatusError, UnsupportedError, UsageError
from lanewise.rocm.abi.types import C
from lanewise.rocm.hip.api import (
    c_api,
    check_flags,
    current_device,
    device_numbered,
    refuse_during_capture,
    system,
)
from lanewise.rocm.hip.properties import PITCH_ALIGNMENT
from lanewise.runtime import process
from lanewise.runtime.heap import Block
from lanewise.runtime.streams import Stream


def _allocate(size: int, kind: Memory, flags: int = 0) -> int:
    refuse_during_capture("Allocating memory")
    return system().heap.allocate(size, current_device().ordinal, kind, flags)


@c_api("hipError_t hipExtMallocWithFlags(out void** pointer, size_t size, unsigned flags)")
@c_api("hipError_t hipMalloc(out void** pointer, size_t size)")
def _malloc(size: int, flags: int = 0) -> int:
    """Reserve `size` bytes on the current device. Zero bytes gives a null pointer."""
    if flags > C.hipDeviceMallocContiguous:
        raise UsageError(f"{flags} is no kind of device memory.")
    return _allocate(size, Memory.HOST if flags == C.hipMallocSignalMemory else Memory.DEVICE, flags)


@c_api("hipError_t hipMemAllocHost(out void** pointer, size_t size)")
@c_api("hipError_t hipMallocHost(out void** pointer, size_t size)")
@c_api("hipError_t hipHostAlloc(out void** pointer, size_t size, unsigned flags = 0)")
@c_api("hipError_t hipHostMalloc(out void** pointer, size_t size, unsigned flags = 0)")
def _host_malloc(size: int, flags: int = 0) -> int:
    """Reserve pinned memory, which the host and kernels use at the same address."""
    coherence = C.hipHostMallocCoherent | C.hipHostMallocNonCoherent
    access = (C.hipHostMallocPortable, C.hipHostMallocMapped, C.hipHostMallocWriteCombined)
    check_flags(flags, coherence, *access, C.hipHostMallocNumaUser, C.hipHostMallocUncached)
    if flags & coherence == coherence:
        raise UsageError("Memory cannot be both coherent and not.")
    return _allocate(size, Memory.HOST, flags)


@c_api("hipError_t hipMallocManaged(out void** pointer, size_t size, unsigned flags = hipMemAttachGlobal)")
def _managed_malloc(size: int, flags: int) -> int:
    """Reserve managed memory."""
    if flags not in (C.hipMemAttachGlobal, C.hipMemAttachHost):
        raise UsageError(f"The flags are {flags:#x}, and must be hipMemAttachGlobal or hipMemAttachHost.")
    return _allocate(size, Memory.MANAGED, flags)


@c_api("""hipError_t hipMemAllocPitch(out hipDeviceptr_t* pointer, out size_t* pitch, size_t width,
    size_t height, unsigned elementBytes)""")
@c_api("hipError_t hipMallocPitch(out void** pointer, out size_t* pitch, size_t width, size_t height)")
def _pitched_malloc(width: int, height: int, element_bytes: int = 4) -> tuple[int, int]:
    """Reserve rows of `width` bytes, each aligned to 256."""
    if element_bytes not in (4, 8, 16):
        raise UsageError(f"An element has 4, 8 or 16 bytes, not {element_bytes}.")
    pitch = width + -width % PITCH_ALIGNMENT
    return _malloc(pitch * height), pitch


@c_api("hipError_t hipMalloc3D(out hipPitchedPtr* pitched, hipExtent extent)")
def _malloc_3d(extent: Any) -> Any:
    """Reserve slices of pitched rows."""
    return C.hipPitchedPtr(
        *_pitched_malloc(extent.width, extent.height * extent.depth), extent.width, extent.height
    )


@c_api("hipError_t hipFreeHost(void* pointer)", only_host=True)
@c_api("hipError_t hipHostFree(void* pointer)", only_host=True)
@c_api("hipError_t hipFree(void* pointer)")
def _free(address: int, *, only_host: bool = False) -> None:
    """Wait for every device, then free the memory. `hipFree` takes every kind, and null."""
    heap = system().heap
    if not address:
        return
    refuse_during_capture("Freeing memory")
    if only_host and heap.block_at(address).allocation.kind is Memory.DEVICE:
        raise UsageError(f"{address:#x} is device memory. Free it with hipFree.")
    allocation = heap.disown(address)
    system().drain()
    heap.engine.free(allocation)


@c_api("hipError_t hipMemGetInfo(optional out size_t* available, optional out size_t* total)")
def _memory_info() -> tuple[int, int]:
    """The engine's free and total bytes."""
    return system().engine.memory_bytes()


@c_api("hipError_t hipHostRegister(void* pointer, size_t size, unsigned flags = 0)")
def _register(address: int, size: int, flags: int) -> None:
    """Treat the program's own memory as pinned."""
    check_flags(
        flags,
        C.hipHostRegisterPortable,
        C.hipHostRegisterMapped,
        C.hipHostRegisterIoMemory,
        C.hipHostRegisterReadOnly,
    )
    if not size:
        raise UsageError("The size is zero.")
    if not system().heap.register(address, size, current_device().ordinal, flags):
        raise StatusError(
            C.hipErrorHostMemoryAlreadyRegistered, f"Some of the memory at {address:#x} is HIP's already."
        )


@c_api("hipError_t hipHostUnregister(void* pointer)")
def _unregister(address: int) -> None:
    """Wait for every device, then undo `hipHostRegister`."""
    if not address:
        raise UsageError("`pointer` is a null pointer.")
    system().drain()
    if not system().heap.unregister(address):
        raise StatusError(C.hipErrorHostMemoryNotRegistered, f"No registered memory starts at {address:#x}.")


def _block(address: int) -> Block:
    if (block := system().heap.find(address)) is None:
        raise UsageError(f"{address:#x} is in no memory that HIP allocated or registered.")
    return block


def _host_block(address: int) -> Block:
    if (block := _block(address)).allocation.kind is Memory.DEVICE:
        raise UsageError(f"{address:#x} is device memory.")
    return block


@c_api("hipError_t hipHostGetDevicePointer(out void** devicePointer, void* hostPointer, unsigned flags = 0)")
def _device_pointer(address: int, flags: int) -> int:
    """The same address, once it is checked."""
    check_flags(flags)
    _host_block(address)
    if system().heap.is_registered(address) and not system().shares_host_memory:
        raise UnsupportedError("The cuda engine's kernels cannot use registered memory. Use hipHostMalloc.")
    return address


@c_api("hipError_t hipHostGetFlags(out unsigned* flags, void* pointer)")
def _host_flags(address: int) -> int:
    """The flags with which pinned memory was allocated."""
    return _host_block(address).flags


@c_api(
    """hipError_t hipMemGetAddressRange(optional out hipDeviceptr_t* base, optional out size_t* size,
    void* pointer)""",
    statuses={UsageError: "hipErrorNotFound"},
)
def _address_range(address: int) -> tuple[int, int]:
    """The allocation that holds an address."""
    allocation = _block(address).allocation
    return allocation.address, allocation.size


@c_api("hipError_t hipMemPtrGetInfo(void* pointer, out size_t* size)")
def _allocation_size(address: int) -> int:
    """The size of the allocation that holds an address."""
    return _block(address).allocation.size


@c_api("hipError_t hipPointerGetAttributes(out hipPointerAttribute_t* attributes, const void* pointer)")
def _pointer_attributes(address: int) -> Any:
    """The kind of memory at an address. Ordinary host memory is `hipMemoryTypeUnregistered`."""
    if (block := system().heap.find(address)) is None:
        return C.hipPointerAttribute_t(C.hipMemoryTypeUnregistered, C.hipInvalidDeviceId)
    kind = block.allocation.kind
    memory_type = getattr(C, f"hipMemoryType{kind.name.title()}")
    host_address = 0 if kind is Memory.DEVICE else address
    return C.hipPointerAttribute_t(
        memory_type, block.device, address, host_address, kind is Memory.MANAGED, block.flags
    )


@c_api(
    "hipError_t hipPointerGetAttribute(void* dst, hipPointer_attribute attribute, hipDeviceptr_t pointer)",
    since="5.0",
)
def _pointer_attribute(result: int, attribute: Any, address: int) -> None:
    """Store one fact on an address: its kind, device, pointers, range, or whether it is managed or mapped."""
    shared = system().shares_host_memory and attribute == C.HIP_POINTER_ATTRIBUTE_DEVICE_POINTER
    if shared and system().heap.check(address, 1, "pointer") is None:
        value, size = address, 8
    else:
        allocation, known = _block(address).allocation, _pointer_attributes(address)
        facts = {
            C.HIP_POINTER_ATTRIBUTE_MEMORY_TYPE: (known.type, 4),
            C.HIP_POINTER_ATTRIBUTE_DEVICE_POINTER: (known.devicePointer, 8),
            C.HIP_POINTER_ATTRIBUTE_HOST_POINTER: (known.hostPointer, 8),
            C.HIP_POINTER_ATTRIBUTE_IS_MANAGED: (known.isManaged, 4),
            C.HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL: (known.device, 4),
            C.HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR: (allocation.address, 8),
            C.HIP_POINTER_ATTRIBUTE_RANGE_SIZE: (allocation.size, 8),
            C.HIP_POINTER_ATTRIBUTE_MAPPED: (1, 4),
        }
        if attribute not in facts:
            raise UnsupportedError(f"lanewise does not support {attribute.name}.")
        value, size = facts[attribute]
    process.write(result, value.to_bytes(size, "little"), "result")


@c_api("hipError_t hipMemPrefetchAsync(const void* pointer, size_t size, int device, hipStream_t stream = 0)")
def _prefetch(address: int, size: int, device: int, _: Stream | None = None) -> None:
    """A hint. The range and the device are checked."""
    if device != C.hipCpuDeviceId:
        device_numbered(device)
    system().heap.check(address, size, "range")


@c_api("hipError_t hipMemAdvise(const void* pointer, size_t size, hipMemoryAdvise advice, int device)")
def _advise(address: int, size: int, advice: Any, device: int) -> None:
    """A hint. The range and the device are checked."""
    names_device = advice.name.endswith(("SetPreferredLocation", "AccessedBy"))
    _prefetch(address, size, device if names_device else C.hipCpuDeviceId)


@c_api("""hipError_t hipStreamAttachMemAsync(hipStream_t stream, void* pointer, size_t size = 0,
    unsigned flags = hipMemAttachSingle)""")
def _attach(_: Stream, address: int, size: int, flags: int) -> None:
    """A hint. The range is checked."""
    check_flags(flags, C.hipMemAttachGlobal, C.hipMemAttachHost, C.hipMemAttachSingle)
    system().heap.check(address, size, "range")
