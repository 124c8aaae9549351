"""Say which of a kernel's run-time checks stopped it."""

import io
import linecache
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from lanewise.errors import TrapError
from lanewise.isa.code_object import CodeObject
from lanewise.tile.trace import Place


def at_place(place: Place, message: str) -> str:
    source = linecache.getline(*place).strip()
    return f"{place.file}:{place.line}: {message}" + f"\n    {source}" * bool(source)


def source_line(code: CodeObject, address: int) -> tuple[str, int] | None:
    from elftools.elf.elffile import ELFFile

    dwarf = ELFFile(io.BytesIO(code.data)).get_dwarf_info(False, False)
    program = dwarf.line_program_for_CU(next(dwarf.iter_CUs()))
    assert program is not None
    rows = [entry.state for entry in program.get_entries() if entry.state and entry.state.address <= address]
    return (
        (program["file_entry"][rows[-1].file].name.decode(errors="replace"), rows[-1].line) if rows else None
    )


def explained(
    error: TrapError, code: CodeObject, name: str, traps: Mapping[Place, Collection[str]]
) -> TrapError:
    offset = re.search(r"\+(0x[0-9a-f]+)", str(error))
    found = offset and source_line(code, code.functions[name].address + int(offset[1], 16))
    for place, reasons in traps.items():
        if (Path(place.file).name, place.line) == found:
            whereabouts = str(error).partition("\n")[2]
            return TrapError(
                at_place(place, f"The kernel stopped because {', or '.join(reasons)}.") + f"\n{whereabouts}"
            )
    return error
