"""One lane's loads, stores and atomics. The chip allows any alignment, and an NVIDIA GPU does not."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from lanewise import ir
from lanewise.engines.atomics import apply_atomic
from lanewise.engines.faults import Fault
from lanewise.ir import Bool, GlobalPointer, Int, Pointer, SharedPointer, Variable, u8, u32, u64
from lanewise.isa.wave import Access, Atomic, Space

if TYPE_CHECKING:
    from lanewise.engines.cuda.lanes import Slot


def load(slot: "Slot", access: Access) -> list[u32]:
    place, valid, aligned = _locate(slot, access)
    dwords = [Variable(u32(0)) for _ in range(-(-access.size // 4))]
    with ir.when(valid & aligned, likely=True) as usual:
        for dword, value in zip(dwords, load_aligned(place, access.size, access.coherent), strict=True):
            dword.value = value
    with usual.otherwise(), ir.when(valid), _each_byte(access) as index:
        _shift_in(dwords, (place + index).load(u8, volatile=True), min(access.size, 4))
    return [dword.value for dword in dwords]


def load_aligned(place: Pointer, size: int, coherent: bool) -> list[u32]:
    kind, count, piece = _shape(size)
    pieces = [
        (place + start).load(kind, count, align=piece, volatile=coherent) for start in range(0, size, piece)
    ]
    return [vector[element].to(u32) for vector in pieces for element in range(count)]


def store(slot: "Slot", access: Access, dwords: Sequence[u32]) -> None:
    place, valid, aligned = _locate(slot, access)
    kind, count, piece = _shape(access.size)
    with ir.when(valid & aligned, likely=True) as usual:
        for first in range(0, len(dwords), count):
            vector = ir.concatenate([dword.to(kind) for dword in dwords[first : first + count]])
            (place + 4 * first).store(vector, align=piece, volatile=access.coherent)
    with usual.otherwise(), ir.when(valid):
        left = [Variable(dword) for dword in dwords]
        with _each_byte(access) as index:
            (place + index).store(left[0].value.to(u8), volatile=True)
            _shift_in(left, u8(0), 4)


def atomic(slot: "Slot", access: Access, operation: Atomic, data: Sequence[Int]) -> Int:
    place, valid, aligned = _locate(slot, access)
    old = Variable(type(data[0])(0))
    with ir.when(valid):
        slot.wave.fail_if(~aligned, Fault.MISALIGNED_ATOMIC, place.address, access.size, slot.id)
        if access.space is Space.SCRATCH:
            old.value = place.load(type(data[0]), align=access.size)
            place.store(operation.update(old.value, *data), align=access.size)
        else:
            old.value = apply_atomic(place, operation, data)
    return old.value


def _shape(size: int) -> tuple[type[Int], int, int]:
    """The element, the elements in one access, and the bytes in one."""
    piece = 4 if size == 12 else size
    return (u32, piece // 4, piece) if size >= 4 else (ir.UNSIGNED[8 * size], 1, size)


def _locate(slot: "Slot", access: Access) -> tuple[Pointer, Bool, Bool]:
    """The place, whether to touch it, and whether it is aligned."""
    wave = slot.wave
    valid = Bool(True) if access.valid is None else access.valid
    misalignment = _shape(access.size)[2] - 1
    if access.space is Space.GLOBAL:
        address = access.offset.to(u64) if access.base is None else access.base + access.offset.to(u64)
        return GlobalPointer.at(address), valid, address.to(u32) & misalignment == 0

    offset = access.offset.to(u32)
    aligned = offset & misalignment == 0
    if access.space is Space.LDS:
        inside = offset < wave.lds_bytes.saturating_sub(access.size - 1)
        return SharedPointer.dynamic() + offset, valid & inside, aligned
    inside = offset < max(wave.shape.scratch_bytes - access.size + 1, 0)
    wave.fail_if(valid & ~inside, Fault.SCRATCH, offset.to(u64), access.size, slot.id)
    return wave.scratch[slot.number] + offset, valid, aligned


def _each_byte(access: Access) -> AbstractContextManager[ir.i64]:
    return ir.loop(access.size, unroll=False)


def _shift_in(dwords: Sequence[Variable[u32]], byte: u8, top_bytes: int) -> None:
    """Move every byte down by one place, and put `byte` at the top."""
    values = [dword.value for dword in dwords]
    above = [value << 24 for value in values[1:]] + [byte.to(u32) << 8 * (top_bytes - 1)]
    for dword, value, incoming in zip(dwords, values, above, strict=True):
        dword.value = value >> 8 | incoming
