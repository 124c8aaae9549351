"""This process's own memory, by address."""

import ctypes
import errno
import os

from lanewise.errors import UsageError

_ADDRESS_LIMIT = 1 << 57

MEMORY = memoryview((ctypes.c_char * _ADDRESS_LIMIT).from_address(0)).cast("B")
"""Every byte, indexed by its address. As in C, touching one that is not mapped ends the process."""

LIBC = ctypes.CDLL(None, use_errno=True)


class Bounded(int):
    """The address of a Python object's bytes, whose extent is therefore known."""

    size: int
    owner: object

    def __new__(cls, address: int, size: int, owner: object) -> "Bounded":
        self = super().__new__(cls, address)
        self.size, self.owner = size, owner
        return self


def check_readable(address: int, size: int, role: str = "memory") -> None:
    """Raise unless both ends of the range can be read."""
    if not address:
        raise UsageError(f"The {role} is a null pointer.")
    if isinstance(address, Bounded):
        if size > address.size:
            raise UsageError(f"The {role} has {address.size} bytes, and {size} are needed.")
    elif size and (address + size > _ADDRESS_LIMIT or not _are_readable(address, address + size - 1)):
        raise UsageError(f"The {role}, {size} bytes at {address:#x}, is not in any memory of this process.")


def read(address: int, size: int, role: str = "memory") -> bytes:
    check_readable(address, size, role)
    return bytes(MEMORY[address : address + size])


def _are_readable(first: int, last: int) -> bool:
    landing = ctypes.c_uint16()
    local = (ctypes.c_size_t * 2)(ctypes.addressof(landing), 2)
    remote = (ctypes.c_size_t * 4)(first, 1, last, 1)
    one, two, no_flags = map(ctypes.c_ulong, (1, 2, 0))
    copied = LIBC.process_vm_readv(os.getpid(), local, one, remote, two, no_flags)
    # A sandbox may forbid the call, which says nothing about the addresses.
    return bool(copied == 2 or (copied < 0 and ctypes.get_errno() != errno.EFAULT))


def read_word(address: int, role: str = "memory") -> int:
    return int.from_bytes(read(address, 8, role), "little")


def read_strings(address: int, count: int) -> list[str]:
    """An array of C strings."""
    starts = [read_word(address + 8 * index, "list of strings") for index in range(count)]
    for start in starts:
        check_readable(start, 1, "string")
    return [os.fsdecode(ctypes.string_at(start)) for start in starts]


def address_of_bytes(data: bytes) -> Bounded:
    return Bounded(ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value or 0, len(data), data)


def write(address: int, data: bytes, role: str = "memory") -> None:
    check_readable(address, len(data), role)
    MEMORY[address : address + len(data)] = data
