"""Kernels and variables of the program itself."""

import struct
import threading
from dataclasses import dataclass, field
from typing import NamedTuple

from lanewise.engines.allocations import Memory
from lanewise.errors import CodeObjectError, StatusError
from lanewise.isa import bundle
from lanewise.isa.code_object import Symbol
from lanewise.isa.kernel import Kernel
from lanewise.isa.launch import Launch
from lanewise.rocm.abi.handles import Handles
from lanewise.rocm.abi.types import C
from lanewise.rocm.hip.api import c_api, current_device, system
from lanewise.runtime import process
from lanewise.runtime.arguments import Packer
from lanewise.runtime.image import Image
from lanewise.runtime.system import Context

# What clang passes: a magic number, a version, and the address of the offload bundle.
_WRAPPER = struct.Struct("<IIQ")
_WRAPPER_MAGIC = int.from_bytes(b"HIPF")

Sizes = tuple[int, int, int]


class Function:
    """A kernel, loaded on one device."""

    def __init__(self, image: Image, kernel: Kernel) -> None:
        self.image = image
        self.kernel = kernel
        self.packer = Packer(kernel, image.engine.name)
        self._latest: tuple[object, Launch] | None = None

    def describe(
        self, grid: Sizes, block: Sizes, arguments: bytes, lds_bytes: int, stack_bytes: int
    ) -> Launch:
        """Checking a shape is a third of a launch's cost, and most launches repeat the one before."""
        shape, latest = (grid, block, lds_bytes, stack_bytes), self._latest
        if latest is not None and latest[0] == shape:
            return latest[1].with_arguments(arguments)
        launch = Launch(self.kernel, self.image.base, grid, block, arguments, lds_bytes, stack_bytes)
        self._latest = shape, launch
        return launch


def read_image(address: int) -> bytes:
    """A code object or bundle whose size only its own headers give."""

    def read(offset: int, size: int) -> bytes:
        if isinstance(address, process.Bounded) and offset + size > address.size:
            raise CodeObjectError(f"The code object is truncated: it has only {address.size} bytes.")
        return process.read(address + offset, size, "code object")

    process.check_readable(address, 0, "code object")
    return read(0, bundle.byte_length(read))


@dataclass
class _Binary:
    """The device code of one object file. It is loaded on a device when it is first used there."""

    wrapper: int
    images: dict[int, Image] = field(default_factory=dict)
    functions: dict[tuple[int, str], Function] = field(default_factory=dict)
    managed: dict[str, int] = field(default_factory=dict)
    keys: list[int] = field(default_factory=list)

    def image_on(self, device: Context) -> Image:
        with _loading:
            if device.ordinal not in self.images:
                self.images[device.ordinal] = self._load()
            return self.images[device.ordinal]

    def _load(self) -> Image:
        magic, _, address = _WRAPPER.unpack(
            process.read(self.wrapper, _WRAPPER.size, "program's device code")
        )
        if magic != _WRAPPER_MAGIC:
            raise CodeObjectError("The program registered device code that was not compiled as HIP.")
        image = system().load(read_image(address))
        for name, memory in self.managed.items():
            pointer = process.address_of_bytes(memory.to_bytes(8, "little"))
            image.engine.copy(image.variable(name).address, pointer, pointer.size)
        return image


class _Registered(NamedTuple):
    binary: _Binary
    name: str
    managed: Symbol | None = None


_loading = threading.Lock()
_binaries: Handles[_Binary] = Handles("registered binary", "hipErrorInvalidValue")
_kernels: dict[int, _Registered] = {}
_variables: dict[int, _Registered] = {}


def function_at(host_address: int, device: Context) -> Function:
    if (found := _kernels.get(host_address)) is None:
        raise StatusError(
            C.hipErrorInvalidDeviceFunction, f"{host_address:#x} is not a `__global__` function."
        )
    binary, key = found.binary, (device.ordinal, found.name)
    if key not in binary.functions:
        image = binary.image_on(device)
        binary.functions[key] = Function(image, image.code_object.kernel(found.name))
    return binary.functions[key]


def variable_at(host_address: int) -> Symbol:
    if (found := _variables.get(host_address)) is None:
        raise StatusError(
            C.hipErrorInvalidSymbol, f"{host_address:#x} is not the address of a device variable."
        )
    return found.managed or found.binary.image_on(current_device()).variable(found.name)


def unload(device: Context) -> None:
    for binary, name, _ in [*_kernels.values(), *_variables.values()]:
        binary.images.pop(device.ordinal, None)
        binary.functions.pop((device.ordinal, name), None)


@c_api("hipError_t hipGetSymbolAddress(out void** pointer, const void* symbol)")
def _symbol_address(symbol: int) -> int:
    """Where a `__device__`, `__constant__` or `__managed__` variable is on the current device."""
    return variable_at(symbol).address


@c_api("hipError_t hipGetSymbolSize(out size_t* size, const void* symbol)")
def _symbol_size(symbol: int) -> int:
    """The bytes of such a variable."""
    return variable_at(symbol).size


@c_api("void** __hipRegisterFatBinary(const void* wrapper)")
def _register_binary(wrapper: int) -> int:
    return _binaries.handle_of(_Binary(wrapper))


@c_api("void __hipUnregisterFatBinary(void** binary)")
def _unregister_binary(handle: int) -> None:
    binary = _binaries.find(handle)
    for table in _kernels, _variables:
        for key in binary.keys:
            if key in table and table[key].binary is binary:
                del table[key]
    _binaries.remove(binary)


def _register(table: dict[int, _Registered], key: int, entry: _Registered) -> None:
    # Every file that instantiates a template registers it, under one address.
    table.setdefault(key, entry)
    entry.binary.keys.append(key)


@c_api("void __hipRegisterFunction(void** binary, const void* stub, char* hostName, const char* name)")
def _register_function(handle: int, stub: int, _: int, name: str) -> None:
    _register(_kernels, stub, _Registered(_binaries.find(handle), name))


@c_api("void __hipRegisterVar(void** binary, void* shadow, char* hostName, const char* name)")
def _register_variable(handle: int, shadow: int, _: int, name: str) -> None:
    _register(_variables, shadow, _Registered(_binaries.find(handle), name))


@c_api(
    """void __hipRegisterManagedVar(void** binary, void** pointer, void* initial, const char* name,
    size_t size)"""
)
def _register_managed(handle: int, pointer: int, initial: int, name: str, size: int) -> None:
    """Host and device code each reach the variable through a pointer, which the runtime fills."""
    binary, engine = _binaries.find(handle), system().engine
    address = engine.allocate(max(size, 1), f"the managed variable `{name}`", Memory.MANAGED).address
    engine.copy(address, initial, size)
    process.write(pointer, address.to_bytes(8, "little"))
    binary.managed[name] = address
    for key in pointer, address:
        _register(_variables, key, _Registered(binary, name, Symbol(address, size)))
