"""A whole code object as assembly."""

import itertools
from collections.abc import Iterator

from lanewise.errors import CodeObjectError
from lanewise.isa.code_object import CodeObject
from lanewise.isa.decoding.decoder import decode
from lanewise.isa.decoding.syntax import text

_TEXT_COLUMNS = 72
_PADDING = ("s_nop 0", "s_code_end", "v_illegal", "v_cndmask_b32_e32 v0, s0, v0, vcc")


def disassemble(code_object: CodeObject) -> Iterator[str]:
    """Each function under its name, and each instruction with its address and its dwords."""
    target = code_object.target
    kernels = [code_object.kernel(name) for name in code_object.kernel_names]
    wave_sizes = {kernel.name: kernel.wave_size for kernel in kernels}
    usual_wave_size = kernels[0].wave_size if kernels else target.wave_size
    names = {symbol.address: name for name, symbol in code_object.functions.items()}
    for addresses in code_object.code_ranges:
        starts = sorted({addresses.start, *(address for address in names if address in addresses)})
        for start, stop in itertools.pairwise([*starts, addresses.stop]):
            name = names.get(start, "")
            if name:
                yield f"{_printable(name)}:"
                stop = min(stop, start + (code_object.functions[name].size or stop))
            yield from _function(code_object, start, stop, wave_sizes.get(name, usual_wave_size))
            yield ""


def _function(code_object: CodeObject, start: int, stop: int, wave_size: int) -> Iterator[str]:
    code, target = code_object.code, code_object.target
    lines: dict[int, tuple[str, int, int | None]] = {}
    address = start
    while address + 4 <= stop:
        try:
            instruction = decode(code, address, target, wave_size)
            label = None if instruction.encoding == "sop1" else instruction.destination
            lines[address] = (text(instruction, target, wave_size), instruction.size, label)
        except CodeObjectError:
            lines[address] = (f".long {int.from_bytes(code[address : address + 4], 'little'):#010x}", 4, None)
        address += lines[address][1]
    labels = {destination for _, _, destination in lines.values() if destination in lines}
    for address in reversed(list(lines)):
        if lines[address][0] not in _PADDING or address in labels:
            break
        del lines[address]
    for address, (line, size, destination) in lines.items():
        if address in labels:
            yield f".L{address:x}:"
        if destination in labels:
            line = f"{line.rpartition(' ')[0]} .L{destination:x}"
        dwords = (code[at : at + 4][::-1].hex() for at in range(address, address + size, 4))
        yield f"    {line:{_TEXT_COLUMNS}} // {address:06x}: {' '.join(dwords)}"


def _printable(name: str) -> str:
    """A symbol comes from the file, and must not steer the terminal."""
    return name if name.isprintable() else ascii(name)
