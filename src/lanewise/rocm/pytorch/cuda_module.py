"""torch.cuda: what is replaced, what works as it is, and what is refused."""

import functools
import inspect
import sys
import uuid
from types import SimpleNamespace
from typing import Any, NoReturn

import torch

from lanewise.errors import UnsupportedError
from lanewise.rocm.pytorch import devices, memory, streams
from lanewise.rocm.pytorch.devices import hip
from lanewise.runtime.settings import Settings

_PROPERTIES = {
    "major": "major",
    "minor": "minor",
    "total_memory": "totalGlobalMem",
    "multi_processor_count": "multiProcessorCount",
    "warp_size": "warpSize",
    "max_threads_per_block": "maxThreadsPerBlock",
    "max_threads_per_multi_processor": "maxThreadsPerMultiProcessor",
    "regs_per_multiprocessor": "regsPerMultiprocessor",
    "shared_memory_per_block": "sharedMemPerBlock",
    "shared_memory_per_block_optin": "sharedMemPerBlockOptin",
    "shared_memory_per_multiprocessor": "sharedMemPerMultiprocessor",
    "L2_cache_size": "l2CacheSize",
    "clock_rate": "clockRate",
    "memory_clock_rate": "memoryClockRate",
    "memory_bus_width": "memoryBusWidth",
    "is_integrated": "integrated",
    "is_multi_gpu_board": "isMultiGpuBoard",
    "pci_bus_id": "pciBusID",
    "pci_device_id": "pciDeviceID",
    "pci_domain_id": "pciDomainID",
}


def _properties(device: Any = None) -> SimpleNamespace:
    return _properties_of(devices.number(device))


@functools.cache
def _properties_of(number: int) -> SimpleNamespace:
    found = hip("hipGetDeviceProperties", number)
    return SimpleNamespace(
        name=found.name.decode(),
        gcnArchName=found.gcnArchName.decode(),
        **{name: getattr(found, field) for name, field in _PROPERTIES.items()},
        uuid=uuid.UUID(bytes=bytes(found.uuid)),
    )


def _memory_info(device: Any = None) -> Any:
    memory.free_dropped()
    with streams.device(device):
        return hip("hipMemGetInfo")


def _initialize() -> None:
    devices.system()


def _seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))


def _seed_at_random() -> None:
    """`torch.seed` returns its seed, and then passes it to `_seed`."""
    torch.default_generator.seed()


def _set_all_random_states(new_states: Any) -> None:
    for state in new_states:
        torch.set_rng_state(state)


def _is_capturing() -> bool:
    return devices.is_open() and bool(streams.current_stream()._call("hipStreamIsCapturing"))


_REPLACED = {
    **{
        name: getattr(streams, name)
        for name in (
            *("Stream", "ExternalStream", "StreamContext", "Event", "device", "device_of", "set_device"),
            *("current_stream", "default_stream", "set_stream", "synchronize"),
        )
    },
    "get_stream_from_external": lambda data_ptr, device=None: streams.ExternalStream(data_ptr, device),
    "is_current_stream_capturing": _is_capturing,
    "is_available": lambda: True,
    "is_initialized": devices.is_open,
    "init": _initialize,
    "device_count": devices.count,
    "current_device": devices.current,
    "get_device_properties": _properties,
    "get_arch_list": lambda: [Settings.choose().target.name],
    "can_device_access_peer": lambda device, peer_device: bool(
        hip("hipDeviceCanAccessPeer", devices.number(device), devices.number(peer_device))
    ),
    "empty_cache": memory.free_dropped,
    "mem_get_info": _memory_info,
    **dict.fromkeys(("memory_allocated", "memory_reserved"), memory.used_bytes),
    **dict.fromkeys(("max_memory_allocated", "max_memory_reserved"), memory.peak_bytes),
    **dict.fromkeys(("reset_peak_memory_stats", "reset_max_memory_allocated"), memory.reset_peak),
    # The CPU's generator makes the device's random numbers too.
    **dict.fromkeys(("manual_seed", "manual_seed_all"), _seed),
    **dict.fromkeys(("seed", "seed_all"), _seed_at_random),
    "initial_seed": torch.initial_seed,
    "get_rng_state": lambda device="cuda": torch.get_rng_state(),
    "set_rng_state": lambda new_state, device="cuda": torch.set_rng_state(new_state),
    "get_rng_state_all": lambda: [torch.get_rng_state()] * devices.count(),
    "set_rng_state_all": _set_all_random_states,
}
# PyTorch builds these on the ones above.
_KEPT = ("stream", "get_device_name", "get_device_capability", "is_bf16_supported", "is_tf32_supported")
_ABSENT_CLASSES = ("CUDAGraph", "graph", "MemPool", "CUDAPluggableAllocator", "GreenContext")


def _refusal(name: str) -> Any:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise UnsupportedError(f"lanewise's emulated device does not support {name}.")

    return refuse


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)


class Generator(torch._C.Generator, metaclass=_AnyGenerator):  # type: ignore[misc]
    """A CPU generator, which says that it is on the device if it was asked to be."""

    def __new__(cls, device: Any = "cpu") -> Any:
        place = devices.place_named(device)
        if place is None:
            return torch._C.Generator(device)
        self = super().__new__(cls)
        self._place = place
        return self

    @property
    def device(self) -> Any:
        return torch.device("cuda", self._place)


def install() -> None:
    cuda = torch.cuda
    functions = [name for name in cuda.__all__ if inspect.isfunction(getattr(cuda, name, None))]
    absent = {name: _refusal(f"torch.cuda.{name}") for name in functions if name not in _KEPT}
    for name, replacement in (absent | _REPLACED).items():
        original = getattr(cuda, name)
        for module in cuda, cuda.memory, cuda.random, cuda.graphs, sys.modules["torch.cuda.streams"]:
            if getattr(module, name, None) is original:
                setattr(module, name, replacement)
    for name in _ABSENT_CLASSES:
        getattr(cuda, name).__new__ = _refusal(f"torch.cuda.{name}")
    # PyTorch's C++ calls this before it touches a real device.
    cuda._lazy_init = _refusal('this use of "cuda", which needs a GPU build of PyTorch')
    torch._C._cuda_getCurrentRawStream = lambda device: streams.current_stream(device).cuda_stream
    torch.Generator = Generator
