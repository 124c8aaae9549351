"""One lane's loads, stores and atomics. The chip allows any alignment, and an NVIDIA GPU does not."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from lanewise import ir
from lanewise.engines.atomics import apply_atomic
from lanewise.engines.faults import Fault
from lanewise.ir import Bool, GlobalPointer, Int, Pointer, Variable, u8, u32, u64
from lanewise.isa.wave import Access, Atomic, Piece, Space

if TYPE_CHECKING:
    from lanewise.engines.cuda.lanes import Slot


class _Place(NamedTuple):
    pointer: Pointer
    valid: Bool
    low_bits: u32
    """Those of the address that alignment is about."""


def load(slot: "Slot", pieces: Sequence[Piece]) -> list[u32]:
    dwords = [Variable(u32(0)) for _ in range(max(first - (-access.size // 4) for access, first in pieces))]

    def move(piece: Piece, place: _Place, aligned: bool) -> None:
        access = piece.access
        values = (
            load_aligned(place.pointer, access.size, access.coherent)
            if aligned
            else _load_anywhere(place, access)
        )
        for dword, value in enumerate(values, piece.first):
            dwords[dword].value = value

    _for_valid(slot, pieces, move)
    return [dword.value for dword in dwords]


def load_aligned(place: Pointer, size: int, coherent: bool) -> list[u32]:
    kind, count, piece = _shape(size)
    pieces = [
        (place + start).load(kind, count, align=piece, volatile=coherent) for start in range(0, size, piece)
    ]
    return [vector[element].to(u32) for vector in pieces for element in range(count)]


def store(slot: "Slot", pieces: Sequence[Piece], data: Sequence[u32]) -> None:
    def move(piece: Piece, place: _Place, aligned: bool) -> None:
        access, dwords = piece.access, piece.part_of(data)
        if not aligned:
            _store_anywhere(place.pointer, access, dwords)
            return
        kind, count, size = _shape(access.size)
        for first in range(0, len(dwords), count):
            vector = ir.concatenate([dword.to(kind) for dword in dwords[first : first + count]])
            (place.pointer + 4 * first).store(vector, align=size, volatile=access.coherent)

    _for_valid(slot, pieces, move)


def atomic(slot: "Slot", access: Access, operation: Atomic, data: Sequence[Int]) -> Int:
    place, valid, low_bits = locate(slot, access)
    old = Variable(type(data[0])(0))
    with ir.when(valid):
        slot.wave.fail_if(low_bits != 0, Fault.MISALIGNED_ATOMIC, place.address, access.size, slot.id)
        if access.space is Space.SCRATCH:
            old.value = place.load(type(data[0]), align=access.size)
            place.store(operation.update(old.value, *data), align=access.size)
        else:
            old.value = apply_atomic(place, operation, data)
    return old.value


def _for_valid(slot: "Slot", pieces: Sequence[Piece], move: Callable[[Piece, _Place, bool], None]) -> None:
    """The widest piece is the usual one. The others, which it excludes, lie behind a single branch."""
    usual, *others = sorted(pieces, key=lambda piece: -piece.access.size)

    def move_if_valid(piece: Piece) -> None:
        place = locate(slot, piece.access)
        with ir.when(place.valid & (place.low_bits == 0)):
            move(piece, place, True)
        with ir.when(place.valid & (place.low_bits != 0)):
            move(piece, place, False)

    move_if_valid(usual)
    if others:
        with ir.when(functools.reduce(operator.or_, (_valid(piece.access) for piece in others))):
            for piece in others:
                move_if_valid(piece)


def _shape(size: int) -> tuple[type[Int], int, int]:
    """The element, the elements in one access, and the bytes in one."""
    piece = 4 if size == 12 else size
    return (u32, piece // 4, piece) if size >= 4 else (ir.UNSIGNED[8 * size], 1, size)


def _valid(access: Access) -> Bool:
    return Bool(True) if access.valid is None else access.valid


def locate(slot: "Slot", access: Access) -> _Place:
    wave, valid, misalignment = slot.wave, _valid(access), _shape(access.size)[2] - 1
    if access.space is Space.GLOBAL:
        address = access.offset.to(u64) if access.base is None else access.base + access.offset.to(u64)
        return _Place(GlobalPointer.at(address), valid, address.to(u32) & misalignment)

    offset = access.offset.to(u32)
    if access.space is Space.LDS:
        inside = offset < wave.lds_bytes.saturating_sub(access.size - 1)
        return _Place(wave.lds + offset, valid & inside, offset & misalignment)
    inside = offset < max(wave.shape.scratch_bytes - access.size + 1, 0)
    wave.fail_if(valid & ~inside, Fault.SCRATCH, offset.to(u64), access.size, slot.id)
    return _Place(wave.scratch[slot.number] + offset, valid, offset & misalignment)


def _load_anywhere(place: _Place, access: Access) -> list[u32]:
    """From the aligned dwords that hold its bytes."""
    if access.size == 2:
        low, high = (load_aligned(place.pointer + byte, 1, access.coherent)[0] for byte in (0, 1))
        return [low | high << 8]
    skipped = place.low_bits & 3
    start = place.pointer + -skipped.view(ir.i32)
    # With nothing skipped, the dword after the last is not touched.
    offsets = [*range(0, access.size, 4), ir.select(skipped == 0, u32(0), access.size)]
    words = [load_aligned(start + offset, 4, access.coherent)[0] for offset in offsets]
    return [ir.call("llvm.fshr.i32", u32, high, low, 8 * skipped) for low, high in itertools.pairwise(words)]


def _store_anywhere(place: Pointer, access: Access, dwords: Sequence[u32]) -> None:
    with ir.loop(min(access.size, 4), unroll=False) as byte:
        for number, dword in enumerate(dwords):
            (place + byte + 4 * number).store((dword >> 8 * byte).to(u8), volatile=access.coherent)
