"""Memory that a program allocates and frees by address, and the checking of addresses that it passes."""

import threading
from dataclasses import dataclass, field
from typing import NamedTuple

from lanewise.engines.allocations import Allocation, AllocationTable, Memory
from lanewise.engines.protocol import Engine
from lanewise.errors import UsageError
from lanewise.runtime import process


@dataclass
class Pool:
    """The accounts of a memory pool. It holds no spare memory, as allocating is quick."""

    device: int
    used_bytes: int = 0
    peak_bytes: int = 0
    limit_bytes: int = 0
    """Zero means none."""
    hints: dict[int, int] = field(default_factory=dict)


class Block(NamedTuple):
    allocation: Allocation
    device: int
    flags: int = 0
    """As the program gave them."""
    pool: Pool | None = None


class Heap:
    def __init__(self, engine: Engine, reserved: range) -> None:
        """`reserved` holds the addresses that are the engine's, though the host could read them."""
        self.engine = engine
        self._reserved = reserved
        self._blocks: dict[int, Block] = {}
        self._registered = AllocationTable()
        self._registered_blocks: dict[int, Block] = {}
        self._lock = threading.Lock()

    def allocate(
        self, size: int, device: int, kind: Memory = Memory.DEVICE, flags: int = 0, pool: Pool | None = None
    ) -> int:
        if size == 0:
            return 0
        allocation = self.engine.allocate(size, f"a {kind.name.lower()} allocation", kind)
        with self._lock:
            self._blocks[allocation.address] = Block(allocation, device, flags, pool)
            if pool:
                pool.used_bytes += size
                pool.peak_bytes = max(pool.peak_bytes, pool.used_bytes)
        return allocation.address

    def starts_block(self, address: int) -> bool:
        return address in self._blocks

    def block_at(self, address: int) -> Block:
        """The block that starts here."""
        if block := self._blocks.get(address):
            return block
        around = self.engine.allocations.find(address)
        if around and around.address != address:
            raise UsageError(
                f"{address:#x} is {address - around.address} bytes into {around.label}, not its start."
            )
        raise UsageError(f"{address:#x} is not a live allocation. It was freed already, or never allocated.")

    def disown(self, address: int) -> Allocation:
        """End the program's hold on a block. The caller frees it."""
        with self._lock:
            block = self.block_at(address)
            del self._blocks[address]
            if block.pool:
                block.pool.used_bytes -= block.allocation.size
        return block.allocation

    def free_all(self, device: int) -> None:
        for address, block in self._blocks.copy().items():
            if block.device == device:
                self.engine.free(self.disown(address))

    def register(self, address: int, size: int, device: int, flags: int) -> bool:
        """Count the program's own memory as pinned, unless some of it already is."""
        process.check_readable(address, size)
        with self._lock:
            for table in self._registered, self.engine.allocations:
                below = table.at_or_below(address + size - 1)
                if below and below.end > address:
                    return False
            allocation = Allocation(int(address), size, "registered host memory", Memory.HOST)
            self._registered.add(allocation)
            self._registered_blocks[address] = Block(allocation, device, flags)
        return True

    def unregister(self, address: int) -> bool:
        with self._lock:
            block = self._registered_blocks.pop(address, None)
            if block:
                self._registered.remove(block.allocation)
        return block is not None

    def is_registered(self, address: int) -> bool:
        return self._registered.find(address) is not None

    def find(self, address: int) -> Block | None:
        """The block that holds this byte. None means ordinary host memory, or no memory at all."""
        if allocation := self.engine.allocations.find(address):
            return self._blocks.get(allocation.address) or Block(allocation, device=0)
        allocation = self._registered.find(address)
        return self._registered_blocks.get(allocation.address) if allocation else None

    def check(self, address: int, size: int, role: str) -> Memory | None:
        """The kind of memory in a range, or None for ordinary host memory. Raises if it is not all there."""
        if not address:
            raise UsageError(f"The {role} is a null pointer.")
        if allocation := self.engine.allocations.find(address):
            if address + size > allocation.end:
                raise UsageError(
                    f"The {role}, {size} bytes at offset {address - allocation.address}, "
                    f"runs past the end of {allocation.label} of {allocation.size} bytes."
                )
            return allocation.kind
        if int(address) in self._reserved:
            raise UsageError(f"The {role}, {address:#x}, is in device memory that is freed or not allocated.")
        process.check_readable(address, size, role)
        registered = self._registered.find(address)
        return Memory.HOST if registered and address + size <= registered.end else None
