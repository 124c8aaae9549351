"""Which memory a tensor is in. That is a fact about its storage, so views share it."""

import contextlib
import ctypes
import threading
import weakref
from collections import Counter, deque
from typing import Any

import torch
from torch._C import _functorch

from lanewise.errors import UnsupportedError, UsageError
from lanewise.rocm.pytorch import devices
from lanewise.rocm.pytorch.devices import Place

# PyTorch keeps a storage's Python object, and so its attributes, for as long as the storage lives.
_PLACE, _PINNED = "_lanewise_place", "_lanewise_pinned"
_BEFORE_BUILT_IN_DEVICES = 5

_used_bytes: Counter[Place] = Counter()
_peak_bytes: Counter[Place] = Counter()
_dropped: deque[tuple[int, int, Place]] = deque()
"""Freed at the next allocation, as PyTorch's caching allocator would first reuse them then."""
_accounts = threading.RLock()


def storage_of(tensor: Any) -> Any:
    """None if the tensor has no plain memory."""
    with torch._C.DisableTorchFunction():
        while _functorch.is_functorch_wrapped_tensor(tensor):
            tensor = _functorch.get_unwrapped(tensor)
        if not (tensor.is_cpu and torch._C._has_storage(tensor)):
            return None
        is_wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        return None if is_wrapper else tensor.untyped_storage()


def place_of(tensor: Any) -> Place:
    return storage_place(storage_of(tensor)) if devices.is_open() else None


def storage_place(storage: Any) -> Place:
    return getattr(storage, _PLACE, None)


def adopt(tensor: Any, place: int, *, keep_values: bool = True) -> None:
    """Put a tensor that PyTorch has just made, or grown, on a device."""
    storage = storage_of(tensor)
    if storage is not None:
        _adopt_storage(storage, place, keep_values)
    elif tensor.layout is not torch.strided:
        raise UnsupportedError(f"lanewise does not support cuda tensors of layout {tensor.layout}.")


def _adopt_storage(storage: Any, place: int, keep_values: bool = True) -> None:
    if storage_place(storage) is None or storage.resizable():
        _relocate(storage, place, keep_values)
        setattr(storage, _PLACE, place)


def pin(tensor: Any) -> None:
    storage = storage_of(tensor)
    _relocate(storage, None, keep_values=True)
    setattr(storage, _PINNED, True)


def is_pinned(tensor: Any) -> bool:
    return hasattr(storage_of(tensor), _PINNED)


def let_grow(tensor: Any) -> None:
    """PyTorch can resize only memory of its own. `adopt` brings the tensor back."""
    storage = storage_of(tensor)
    with torch._C.DisableTorchFunction():
        storage._swap_data_ptr_(storage.clone())


def _relocate(storage: Any, place: Place, keep_values: bool) -> None:
    """Give the storage the runtime's memory, around which a kernel's stray accesses are caught."""
    from lanewise.engines.allocations import Memory

    if not (size := storage.nbytes()):
        return
    free_dropped()
    system = devices.system()
    try:
        address = system.heap.allocate(size, place or 0, Memory.HOST if place is None else Memory.DEVICE)
    except MemoryError as error:
        raise torch.OutOfMemoryError(f"HIP out of memory. {error}") from None
    with _accounts:
        _used_bytes[place] += size
        _peak_bytes[place] = max(_peak_bytes[place], _used_bytes[place])
    if keep_values:
        system.engine.copy(address, storage.data_ptr(), size)
    owner = (ctypes.c_char * size).from_address(address)
    weakref.finalize(owner, _dropped.append, (address, size, place)).atexit = False
    with torch._C.DisableTorchFunction():
        storage._swap_data_ptr_(torch.frombuffer(owner, dtype=torch.uint8).untyped_storage())


def free_dropped() -> None:
    with _accounts:
        while _dropped:
            address, size, place = _dropped.pop()
            _used_bytes[place] -= size
            heap = devices.system().heap
            with contextlib.suppress(UsageError):  # hipDeviceReset may have freed it.
                heap.engine.free(heap.disown(address))


def used_bytes(device: Any = None) -> int:
    free_dropped()
    return _used_bytes[devices.number(device)]


def peak_bytes(device: Any = None) -> int:
    return _peak_bytes[devices.number(device)]


def reset_peak(device: Any = None) -> None:
    _peak_bytes[devices.number(device)] = used_bytes(device)


def install() -> None:
    torch.serialization.register_package(_BEFORE_BUILT_IN_DEVICES, _saved_location, _restore)


def _saved_location(storage: Any) -> str | None:
    place = storage_place(getattr(storage, "_untyped_storage", storage))
    return None if place is None else f"cuda:{place}"


def _restore(storage: Any, location: str) -> Any:
    if not location.startswith("cuda"):
        return None
    _adopt_storage(storage, devices.number(location))
    return storage
