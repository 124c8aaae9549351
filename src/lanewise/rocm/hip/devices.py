"""Devices and contexts."""

from typing import Any

from lanewise.errors import StatusError, UsageError
from lanewise.isa.launch import MAX_SCRATCH_BYTES
from lanewise.rocm.abi.from_c import EnumError
from lanewise.rocm.abi.types import C
from lanewise.rocm.hip import registration
from lanewise.rocm.hip.api import (
    c_api,
    check_flags,
    current_device,
    refuse_during_capture,
    system,
    thread,
)
from lanewise.runtime import printf
from lanewise.runtime.system import Context

c_api.handles("hipCtx_t", "context", "hipErrorInvalidContext")
_LIMIT_ERRORS = {EnumError: "hipErrorUnsupportedLimit"}


@c_api("hipError_t hipGetDeviceCount(out int* count)")
def _count() -> int:
    """The number of devices, which `LANEWISE_DEVICES` sets."""
    return len(system().devices)


@c_api("hipError_t hipCtxGetCurrent(out hipCtx_t* context)")
@c_api("hipError_t hipCtxGetDevice(out hipDevice_t* device)")
@c_api("hipError_t hipGetDevice(out hipDevice_t* device)")
def _current() -> Context:
    """This thread's device. Each device has one context, which stands for it."""
    return current_device()


@c_api("hipError_t hipCtxSetCurrent(optional hipCtx_t context)")
@c_api("hipError_t hipSetDevice(hipDevice_t device)")
def _select(device: Context | None) -> None:
    """Choose this thread's device."""
    thread.device = device.ordinal if device else 0


@c_api("hipError_t hipDevicePrimaryCtxRetain(out hipCtx_t* context, hipDevice_t device)")
@c_api("hipError_t hipDeviceGet(out hipDevice_t* device, hipDevice_t ordinal)")
def _device(device: Context) -> Context:
    """The device with this number, or its context."""
    return device


@c_api("hipError_t hipCtxDestroy(hipCtx_t context)")
@c_api("hipError_t hipDevicePrimaryCtxRelease(hipDevice_t device)")
def _release(_: Context) -> None:
    """Check the handle. A device's context lasts as long as the process."""


@c_api("hipError_t hipCtxCreate(out hipCtx_t* context, unsigned flags, hipDevice_t device)")
def _create_context(_: int, device: Context) -> Context:
    """Push the device's context."""
    _push(device)
    return device


@c_api("hipError_t hipCtxPushCurrent(hipCtx_t context)")
def _push(device: Context) -> None:
    """Make a context current, and remember the one before."""
    thread.device_stack.append(thread.device)
    thread.device = device.ordinal


@c_api("hipError_t hipCtxPopCurrent(optional out hipCtx_t* context)")
def _pop() -> Context:
    """Go back to the context before."""
    if not thread.device_stack:
        raise StatusError(C.hipErrorInvalidContext, "This thread has pushed no context.")
    popped, thread.device = current_device(), thread.device_stack.pop()
    return popped


@c_api("hipError_t hipCtxSynchronize()")
@c_api("hipError_t hipDeviceSynchronize()")
def _synchronize() -> None:
    """Wait for all of the device's streams."""
    refuse_during_capture("Waiting for a device")
    current_device().scheduler.synchronize()


@c_api("hipError_t hipDeviceReset()")
def _reset() -> None:
    """Wait for the device, clear its fault, free its memory and give its variables their first values."""
    refuse_during_capture("Resetting a device")
    device = current_device()
    device.scheduler.drain()
    system().heap.free_all(device.ordinal)
    registration.unload(device)
    device.default_pool.peak_bytes, device.pool = 0, device.default_pool
    device.scheduler.fault = None
    device.peers.clear()


@c_api("hipError_t hipSetDeviceFlags(unsigned flags)")
def _set_flags(flags: int) -> None:
    """Keep the flags. They are hints on how to wait."""
    check_flags(flags, C.hipDeviceScheduleMask, C.hipDeviceMapHost, C.hipDeviceLmemResizeToMax)
    current_device().flags = flags


@c_api("hipError_t hipGetDeviceFlags(out unsigned* flags)")
def _flags() -> int:
    """The flags that were set."""
    return current_device().flags


@c_api("hipError_t hipDeviceGetLimit(out size_t* value, hipLimit_t limit)", statuses=_LIMIT_ERRORS)
def _limit(limit: Any) -> int:
    """The stack of each thread, or the printf buffer of each launch, in bytes."""
    if limit == C.hipLimitMallocHeapSize:
        raise StatusError(C.hipErrorUnsupportedLimit, "Kernels have no heap.")
    return current_device().stack_bytes if limit == C.hipLimitStackSize else printf.BUFFER_BYTES


@c_api("hipError_t hipDeviceSetLimit(hipLimit_t limit, size_t value)", since="5.3", statuses=_LIMIT_ERRORS)
def _set_limit(limit: Any, value: int) -> None:
    """Set the stack of kernels that recurse or call through pointers. The printf buffer cannot grow."""
    if limit != C.hipLimitStackSize:
        if value > _limit(limit):
            raise StatusError(C.hipErrorUnsupportedLimit, f"The printf buffer has {_limit(limit)} bytes.")
    elif value > MAX_SCRATCH_BYTES:
        raise UsageError(f"A thread's stack can have {MAX_SCRATCH_BYTES} bytes, not {value}.")
    else:
        current_device().stack_bytes = value


@c_api("hipError_t hipDeviceSetSharedMemConfig(hipSharedMemConfig config)")
@c_api("hipError_t hipDeviceSetCacheConfig(hipFuncCache_t config)")
def _hint(_: Any) -> None:
    """A hint, which AMD's chips ignore too."""


@c_api("hipError_t hipDeviceGetCacheConfig(out hipFuncCache_t* config)")
def _cache_config() -> Any:
    """Always `hipFuncCachePreferNone`."""
    return C.hipFuncCachePreferNone


@c_api("hipError_t hipDeviceGetSharedMemConfig(out hipSharedMemConfig* config)")
def _bank_size() -> Any:
    """Always `hipSharedMemBankSizeFourByte`."""
    return C.hipSharedMemBankSizeFourByte


@c_api("hipError_t hipDeviceCanAccessPeer(out int* can, hipDevice_t device, hipDevice_t peer)")
def _can_access(device: Context, peer: Context) -> int:
    """Every device can reach every other's memory, whether or not that is enabled."""
    return int(device is not peer)


@c_api("""hipError_t hipDeviceGetP2PAttribute(out int* value, hipDeviceP2PAttr attribute,
    hipDevice_t device, hipDevice_t peer)""")
def _peer_attribute(attribute: Any, device: Context, peer: Context) -> int:
    """Peers support access and atomics."""
    if device is peer:
        raise StatusError(C.hipErrorInvalidDevice, "A device is not its own peer.")
    return int(attribute in (C.hipDevP2PAttrAccessSupported, C.hipDevP2PAttrNativeAtomicSupported))


@c_api("hipError_t hipDeviceEnablePeerAccess(hipDevice_t peer, unsigned flags)")
def _enable_peer(peer: Context, flags: int) -> None:
    """Note that the current device uses a peer's memory."""
    check_flags(flags)
    if peer is current_device():
        raise StatusError(C.hipErrorInvalidDevice, "A device is not its own peer.")
    if peer.ordinal in current_device().peers:
        raise StatusError(C.hipErrorPeerAccessAlreadyEnabled, f"Access to device {peer.ordinal} is enabled.")
    current_device().peers.add(peer.ordinal)


@c_api("hipError_t hipDeviceDisablePeerAccess(hipDevice_t peer)")
def _disable_peer(peer: Context) -> None:
    """Undo `hipDeviceEnablePeerAccess`."""
    if peer.ordinal not in current_device().peers:
        raise StatusError(C.hipErrorPeerAccessNotEnabled, f"Access to device {peer.ordinal} is not enabled.")
    current_device().peers.discard(peer.ordinal)
