"""The records of a 64-bit little-endian ELF file. Every start-up reads them, so `struct` does it."""

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from lanewise.errors import CodeObjectError

MAGIC = b"\x7fELF"
MACHINE_AMDGPU = 224
OS_AMDHSA = 64
SHARED_OBJECT = 3
SEGMENT_LOAD, SEGMENT_NOTE = 1, 4
SEGMENT_EXECUTABLE = 1
SECTION_SYMBOLS, SECTION_RELOCATIONS, SECTION_NO_BITS, SECTION_DYNAMIC_SYMBOLS = 2, 4, 8, 11
SECTION_ALLOCATED = 2
SYMBOL_OBJECT, SYMBOL_FUNCTION = 1, 2
BINDING_WEAK = 2
# Symbols may share the bytes of their names. This bound keeps reading them linear.
_MAX_NAME_SHARING = 64

Reader = Callable[[int, int], bytes]
"""Gives the bytes at an offset, of a size."""


class Header(NamedTuple):
    magic: bytes
    word_class: int
    byte_order: int
    os: int
    abi_version: int
    kind: int
    machine: int
    segments_at: int
    sections_at: int
    flags: int
    segment_count: int
    section_count: int


class Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    file_bytes: int
    memory_bytes: int


class Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size: int
    link: int


class SymbolEntry(NamedTuple):
    name: str
    kind: int
    binding: int
    defined: bool
    address: int
    size: int


_HEADER = struct.Struct("<4sBBxBB7xHH12xQQI4xH2xH2x")
_SEGMENT = struct.Struct("<IIQQ8xQQ8x")
_SECTION = struct.Struct("<4xIQ8xQQI20x")
_SYMBOL = struct.Struct("<IBxHQQ")
_RELOCATION = struct.Struct("<QIIq")
_NOTE = struct.Struct("<III")


def reader(data: bytes, what: str) -> Reader:
    def read(offset: int, size: int) -> bytes:
        if offset + size > len(data):
            raise CodeObjectError(
                f"The {what} is truncated: it has {len(data)} bytes, and needs at least {offset + size}."
            )
        return data[offset : offset + size]

    return read


def header(read: Reader) -> Header:
    found = Header(*_HEADER.unpack(read(0, _HEADER.size)))
    if (found.word_class, found.byte_order, found.machine) != (2, 1, MACHINE_AMDGPU):
        raise CodeObjectError(
            f"This ELF file is not an AMDGPU code object: its machine is {found.machine}, where a 64-bit "
            f"little-endian file for machine {MACHINE_AMDGPU} is needed."
        )
    return found


def segments(read: Reader, head: Header) -> list[Segment]:
    table = read(head.segments_at, head.segment_count * _SEGMENT.size)
    return [Segment(*row) for row in _SEGMENT.iter_unpack(table)]


def sections(read: Reader, head: Header) -> list[Section]:
    table = read(head.sections_at, head.section_count * _SECTION.size)
    return [Section(*row) for row in _SECTION.iter_unpack(table)]


def byte_length(read: Reader) -> int:
    head = header(read)
    return max(
        head.segments_at + head.segment_count * _SEGMENT.size,
        head.sections_at + head.section_count * _SECTION.size,
        *(segment.offset + segment.file_bytes for segment in segments(read, head)),
        *(part.offset + part.size for part in sections(read, head) if part.kind != SECTION_NO_BITS),
    )


def symbols(read: Reader, table: Section, all_sections: list[Section]) -> list[SymbolEntry]:
    if table.link >= len(all_sections):
        raise CodeObjectError("The code object is corrupt: a symbol table has no names.")
    names = read(all_sections[table.link].offset, all_sections[table.link].size) + b"\0"
    entries = []
    spare_bytes = _MAX_NAME_SHARING * (len(names) + table.size)
    for start, info, section, address, size in _records(read, table, _SYMBOL):
        name = names[start : names.find(0, start)].decode(errors="replace")
        spare_bytes -= len(name)
        if spare_bytes < 0:
            raise CodeObjectError("The code object is corrupt: its symbols' names overlap.")
        entries.append(SymbolEntry(name, info & 15, info >> 4, section != 0, address, size))
    return entries


def relocations(read: Reader, table: Section) -> Iterator[tuple[int, ...]]:
    """The address, type, symbol number and addend of each."""
    return _records(read, table, _RELOCATION)


def notes(data: bytes) -> Iterator[tuple[bytes, int, bytes]]:
    """The owner, type and contents of each."""
    read = reader(data, "code object's note")
    offset = 0
    while offset + _NOTE.size <= len(data):
        name_bytes, size, kind = _NOTE.unpack_from(data, offset)
        start = offset + _NOTE.size + (name_bytes + 3 & ~3)
        yield read(offset + _NOTE.size, name_bytes).rstrip(b"\0"), kind, read(start, size)
        offset = start + (size + 3 & ~3)


def _records(read: Reader, table: Section, record: struct.Struct) -> Iterator[tuple[int, ...]]:
    return record.iter_unpack(read(table.offset, table.size - table.size % record.size))
