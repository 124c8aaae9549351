"""A linked AMDGPU ELF file: its memory image, kernels and variables."""

import bisect
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from lanewise.errors import CodeObjectError, TargetMismatchError, UnknownSymbolError, suggestion
from lanewise.isa import bundle, elf
from lanewise.isa.descriptor import DESCRIPTOR_BYTES, Descriptor
from lanewise.isa.kernel import Kernel
from lanewise.isa.lines import LineTable
from lanewise.isa.metadata import Metadata
from lanewise.targets import DEFAULT_TARGET, GFX942, GFX950, GFX1100, GFX1201, TARGETS, Target

MAX_IMAGE_BYTES = 1 << 32
_MAX_PADDING_BYTES = 1 << 24
_VERSIONS = range(4, 7)
_METADATA_NOTE = (b"AMDGPU", 32)
# gfx9's firmware skips this much code when it preloads arguments. It is there for older firmware.
_PRELOAD_PROLOGUE_BYTES = 256


class _Processor(NamedTuple):
    name: str
    targets: tuple[Target, ...] = ()


# By EF_AMDGPU_MACH. The rows without targets only give messages a name.
_PROCESSORS = {
    **{target.elf_machine: _Processor(target.name, (target,)) for target in TARGETS},
    0x5F: _Processor("gfx9-4-generic", (GFX942, GFX950)),
    0x54: _Processor("gfx11-generic", (GFX1100,)),
    0x59: _Processor("gfx12-generic", (GFX1201,)),
    0x2C: _Processor("gfx900"),
    0x2F: _Processor("gfx906"),
    0x30: _Processor("gfx908"),
    0x3F: _Processor("gfx90a"),
    0x36: _Processor("gfx1030"),
    0x46: _Processor("gfx1101"),
    0x47: _Processor("gfx1102"),
    0x44: _Processor("gfx1103"),
    0x43: _Processor("gfx1150"),
    0x4A: _Processor("gfx1151"),
    0x48: _Processor("gfx1200"),
}
_RELATIVE64 = 13
# R_AMDGPU_ABS32_LO, ABS32_HI, ABS64, ABS32 and RELATIVE64: the first bit and the bytes that are stored.
_RELOCATION_FIELDS = {1: (0, 4), 2: (32, 4), 3: (0, 8), 6: (0, 4), _RELATIVE64: (0, 8)}


class Symbol(NamedTuple):
    address: int
    """Counted from the start of the image."""
    size: int


class Relocation(NamedTuple):
    address: int
    points_to: int
    first_bit: int
    size: int


class CodeObject:
    @classmethod
    def read(cls, data: bytes, target: Target | None = None) -> "CodeObject":
        """Read a code object, or the one for `target` in an offload bundle."""
        bundle.checked_length(len(data))
        data = bytes(data)
        if bundle.is_bundle(data):
            data, target = _choose(bundle.read_bundle(data), target)
        if not data.startswith(elf.MAGIC):
            raise bundle.not_a_code_object(data)
        return cls(data, target)

    def __init__(self, data: bytes, target: Target | None) -> None:
        read = elf.reader(data, "code object")
        header = elf.header(read)
        self.data = data
        self.lines = LineTable(data)
        self.version = header.abi_version + 2
        _check_kind(header, self.version)
        self.target = _match_target(header.flags & 0xFF, target)
        segments, sections = elf.segments(read, header), elf.sections(read, header)
        _check_extents(segments, sections, len(data))
        self._segments = [segment for segment in segments if segment.kind == elf.SEGMENT_LOAD]
        self.image_bytes = _image_bytes(self._segments, sections, len(data))
        self.code = _place(self._segments, read)
        """The image as far as the file fills it, without relocations. Instruction addresses index it."""

        by_kind = {section.kind: section for section in sections}
        dynamic, static = (
            elf.symbols(read, by_kind[kind], sections) if kind in by_kind else []
            for kind in (elf.SECTION_DYNAMIC_SYMBOLS, elf.SECTION_SYMBOLS)
        )
        self.functions = self._symbols(static + dynamic, elf.SYMBOL_FUNCTION)
        self._variables = self._symbols(static + dynamic, elf.SYMBOL_OBJECT)
        self.relocations = tuple(self._relocations(read, sections, dynamic))
        self._metadata = Metadata(
            contents
            for segment in segments
            if segment.kind == elf.SEGMENT_NOTE
            for owner, kind, contents in elf.notes(read(segment.offset, segment.file_bytes))
            if (owner, kind) == _METADATA_NOTE
        )
        self._kernels: dict[str, Kernel] = {}

    @property
    def kernel_names(self) -> tuple[str, ...]:
        return tuple(self._metadata.kernels)

    @property
    def printf_formats(self) -> Mapping[int, str]:
        """By the number that stands for each in the printf buffer."""
        return self._metadata.printf_formats

    @cached_property
    def code_ranges(self) -> tuple[range, ...]:
        """The addresses that hold instructions."""
        executable = (segment for segment in self._segments if segment.flags & elf.SEGMENT_EXECUTABLE)
        return tuple(range(segment.address, segment.address + segment.file_bytes) for segment in executable)

    def holds_code(self, address: int) -> bool:
        for addresses in self.code_ranges:
            if address in addresses:
                return address % 4 == 0
        return False

    def image(self, base: int) -> bytes:
        """The memory of the code object, for loading at `base`."""
        image = bytearray(self.code)
        for address, points_to, first_bit, size in self.relocations:
            value = (base + points_to) >> first_bit & (1 << 8 * size) - 1
            image[address : address + size] = value.to_bytes(size, "little")
        return bytes(image).ljust(self.image_bytes, b"\0")

    def kernel(self, name: str) -> Kernel:
        """The kernel with this symbol, or the only one that has this name in C++."""
        if name not in self._kernels:
            symbol = _resolve(name, self._metadata.kernels, "kernel")
            kernel = self._kernels.get(symbol) or self._kernels.setdefault(symbol, self._read_kernel(symbol))
            self._kernels[name] = kernel
        return self._kernels[name]

    def variable(self, name: str) -> Symbol:
        return self._variables[_resolve(name, self._variables, "variable")]

    def locate(self, address: int) -> str:
        """A place for a message, such as `scale_rows+0x1a4`."""
        index = bisect.bisect_right(self._labels, address, key=lambda label: label[0])
        if index == 0 or address >= self.image_bytes:
            return f"{address:#x}"
        start, name = self._labels[index - 1]
        return f"{name}+{address - start:#x}"

    @cached_property
    def _labels(self) -> list[tuple[int, str]]:
        symbols = [(symbol.address, name) for name, symbol in (self._variables | self.functions).items()]
        plain = {name: plain_name(name) for _, name in symbols if not name.endswith(".kd")}
        uses = Counter(plain.values())
        return sorted((at, plain[name] if uses[plain.get(name, "")] == 1 else name) for at, name in symbols)

    def _symbols(self, entries: list[elf.SymbolEntry], kind: int) -> dict[str, Symbol]:
        return {
            entry.name: Symbol(entry.address, entry.size)
            for entry in entries
            if entry.kind == kind and entry.defined and entry.address + entry.size <= self.image_bytes
        }

    def _relocations(
        self, read: elf.Reader, sections: list[elf.Section], symbols: list[elf.SymbolEntry]
    ) -> Iterator[Relocation]:
        for section in sections:
            if section.kind != elf.SECTION_RELOCATIONS or not section.flags & elf.SECTION_ALLOCATED:
                continue
            for address, kind, number, points_to in elf.relocations(read, section):
                if kind == 0:
                    continue
                if kind not in _RELOCATION_FIELDS:
                    raise CodeObjectError(f"The code object has a dynamic relocation of unknown type {kind}.")
                first_bit, size = _RELOCATION_FIELDS[kind]
                if address + size > len(self.code) or number >= len(symbols):
                    raise CodeObjectError(f"The code object is corrupt: see its relocation at {address:#x}.")
                if kind != _RELATIVE64:
                    symbol = symbols[number]
                    if not symbol.defined and symbol.binding == elf.BINDING_WEAK:
                        continue
                    if not symbol.defined:
                        raise CodeObjectError(f"The code object uses {symbol.name}, but does not define it.")
                    points_to += symbol.address
                yield Relocation(address, points_to, first_bit, size)

    def _read_kernel(self, name: str) -> Kernel:
        metadata = self._metadata.kernel(name)
        symbol = self._variables.get(metadata.descriptor_symbol)
        if symbol is None or symbol.address + DESCRIPTOR_BYTES > len(self.code):
            raise CodeObjectError(f"The code object lacks {metadata.descriptor_symbol}, which starts {name}.")
        descriptor = Descriptor.read(
            self.code[symbol.address : symbol.address + DESCRIPTOR_BYTES], self.target, metadata.cluster
        )
        entry = symbol.address + descriptor.code_offset
        if descriptor.preload_dwords and self.target.generation == 9:
            entry += _PRELOAD_PROLOGUE_BYTES
        if not self.holds_code(entry):
            raise CodeObjectError(
                f"The code object is corrupt: {name} starts at {entry:#x}, outside its code."
            )
        return Kernel(
            name,
            plain_name(name),
            self,
            descriptor,
            entry,
            tuple(argument for argument in metadata.arguments if not argument.kind.startswith("hidden_")),
            tuple(argument for argument in metadata.arguments if argument.kind.startswith("hidden_")),
            metadata.kernarg_bytes,
            metadata.max_workgroup_threads,
            metadata.required_block,
        )


def plain_name(symbol: str) -> str:
    """The qualified name in a mangled C++ symbol, without template arguments or parameters."""
    position = 3 if (nested := symbol.startswith("_ZN")) else 2
    parts: list[str] = []
    while symbol.startswith("_Z") and (nested or not parts):
        length = re.compile(r"L?([0-9]{1,4})").match(symbol, position)
        if length is None:
            break
        position = length.end() + int(length[1])
        parts.append(symbol[length.end() : position])
    return "::".join(part for part in parts if not part.startswith("_GLOBAL__N")) or symbol


def _resolve(name: str, symbols: Collection[str], what: str) -> str:
    if name in symbols:
        return name
    plain = {symbol: plain_name(symbol) for symbol in symbols if not symbol.endswith(".kd")}
    matches = [symbol for symbol in plain if plain[symbol] == name]
    matches = matches or [symbol for symbol in plain if plain[symbol].endswith(f"::{name}")]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UnknownSymbolError(f"Several {what}s are called {name}. Name one of {', '.join(matches)}.")
    known = sorted(set(plain.values()))
    listing = f" It has {', '.join(known[:8])}{' and more' * (len(known) > 8)}." if known else " It has none."
    raise UnknownSymbolError(f"The code object has no {what} {name!r}.{suggestion(name, known) or listing}")


def _choose(entries: Mapping[str, bytes], target: Target | None) -> tuple[bytes, Target]:
    for candidate in (target,) if target else (DEFAULT_TARGET, *TARGETS):
        for processor in _PROCESSORS.values():
            if processor.name in entries and candidate in processor.targets:
                return entries[processor.name], candidate
    if not entries:
        raise CodeObjectError("The offload bundle holds no AMDGPU code object.")
    raise _mismatch("offload bundle", ", ".join(entries), target)


def _match_target(machine: int, target: Target | None) -> Target:
    processor = _PROCESSORS.get(machine, _Processor(f"the chip with ELF machine number {machine:#x}"))
    for candidate in processor.targets:
        if target in (None, candidate):
            return candidate
    raise _mismatch("code object", processor.name, target)


def _mismatch(what: str, built_for: str, target: Target | None) -> TargetMismatchError:
    wanted = f"the target is {target}" if target else f"the targets are {', '.join(map(str, TARGETS))}"
    return TargetMismatchError(f"The {what} was built for {built_for}, but {wanted}.")


def _check_kind(header: elf.Header, version: int) -> None:
    if header.os != elf.OS_AMDHSA:
        raise CodeObjectError(f"The code object is not for amdgcn-amd-amdhsa: its OS ABI is {header.os}.")
    if version not in _VERSIONS:
        raise CodeObjectError(f"The code object has version {version}. Versions 4 to 6 are read.")
    if header.kind != elf.SHARED_OBJECT:
        raise CodeObjectError("The code object is not linked. Link it with `ld.lld -shared`.")


def _check_extents(segments: list[elf.Segment], sections: list[elf.Section], file_bytes: int) -> None:
    notes = sum(segment.file_bytes for segment in segments if segment.kind == elf.SEGMENT_NOTE)
    contents = sum(section.size for section in sections if section.kind != elf.SECTION_NO_BITS)
    if max(notes, contents) > file_bytes:
        raise CodeObjectError(f"The code object is corrupt: its parts exceed its {file_bytes} bytes.")


def _image_bytes(segments: list[elf.Segment], sections: list[elf.Section], file_bytes: int) -> int:
    if not segments:
        raise CodeObjectError("The code object is corrupt: it has nothing to load.")
    size = max(segment.address + max(segment.memory_bytes, segment.file_bytes) for segment in segments)
    if size > MAX_IMAGE_BYTES:
        raise CodeObjectError(
            f"The code object takes {size} bytes of memory. The limit is {MAX_IMAGE_BYTES}."
        )
    if _filled_bytes(segments) > file_bytes + _MAX_PADDING_BYTES:
        raise CodeObjectError("The code object is corrupt: a segment lies far beyond the others.")
    zeroed_bytes = sum(section.size for section in sections if section.kind == elf.SECTION_NO_BITS)
    if size > file_bytes + zeroed_bytes + _MAX_PADDING_BYTES:
        raise CodeObjectError(f"The code object is corrupt: nothing in it needs its {size} bytes of memory.")
    return size


def _filled_bytes(segments: list[elf.Segment]) -> int:
    return max(
        (segment.address + segment.file_bytes for segment in segments if segment.file_bytes), default=0
    )


def _place(segments: list[elf.Segment], read: elf.Reader) -> bytes:
    image = bytearray()
    for segment in segments:
        if segment.file_bytes:
            if segment.address < len(image):
                raise CodeObjectError("The code object is corrupt: its segments overlap.")
            image += bytes(segment.address - len(image)) + read(segment.offset, segment.file_bytes)
    return bytes(image)
