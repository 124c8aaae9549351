"""From an address in a code object to its source lines, by the DWARF that the compiler left there."""

import bisect
import threading
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from lanewise.isa.dwarf import DebugInformation, line_program

_SCOPES = ("DW_TAG_namespace", "DW_TAG_lexical_block", "DW_TAG_subprogram", "DW_TAG_inlined_subroutine")


class SourceLine(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class LineTable:
    def __init__(self, elf_file: bytes) -> None:
        self._debug = DebugInformation(elf_file)
        self._units: list[_Unit] = []
        self._lock = threading.Lock()
        self._found: dict[int, tuple[SourceLine, ...]] = {}

    def frames(self, address: int) -> tuple[SourceLine, ...]:
        """The line, then that of each call that was inlined to put it there. Empty if none is known."""
        with self._lock:
            if address not in self._found:
                self._found[address] = self._debug.ask(lambda units: self._look_up(units, address), ())
        return self._found[address]

    def own_line(self, address: int) -> SourceLine | None:
        """The innermost frame in the file of the function itself, and so not in a header that it uses."""
        frames = self.frames(address)
        return next((frame for frame in frames if frame.file == frames[-1].file), None)

    def _look_up(self, units: list[Any], address: int) -> tuple[SourceLine, ...]:
        self._units = self._units or [_Unit(unit) for unit in units]
        for unit in self._units:
            if frames := unit.frames(address):
                return frames
        return ()


class _Unit:
    def __init__(self, unit: Any) -> None:
        self._dwarf, self._unit = unit.dwarfinfo, unit
        self._program = line_program(unit)
        entries = self._program.get_entries() if self._program else ()
        # Where one sequence ends and another starts, the end must come first.
        self._rows = sorted(
            (entry.state for entry in entries if entry.state),
            key=lambda row: (row.address, not row.end_sequence),
        )
        self._inner: dict[int, list[tuple[Any, list[range]]]] = {}

    def frames(self, address: int) -> tuple[SourceLine, ...]:
        index = bisect.bisect_right(self._rows, address, key=lambda row: row.address) - 1
        # Line 0 marks code that the compiler made up or merged. It counts with the line before it.
        while index >= 0 and not (row := self._rows[index]).end_sequence:
            if row.line:
                calls = list(self._calls(self._unit.get_top_DIE(), address))
                return (SourceLine(self._file(row.file), row.line), *reversed(calls))
            address, index = row.address - 1, index - 1
        return ()

    def _calls(self, scope: Any, address: int) -> Iterator[SourceLine]:
        if scope.offset not in self._inner:
            inner = (entry for entry in scope.iter_children() if entry.tag in _SCOPES)
            self._inner[scope.offset] = [(entry, self._ranges(entry)) for entry in inner]
        for entry, ranges in self._inner[scope.offset]:
            if entry.tag == "DW_TAG_namespace" or any(address in each for each in ranges):
                if (line := entry.attributes.get("DW_AT_call_line")) and line.value:
                    yield SourceLine(self._file(entry.attributes["DW_AT_call_file"].value), line.value)
                yield from self._calls(entry, address)

    def _ranges(self, entry: Any) -> list[range]:
        attributes = entry.attributes
        if "DW_AT_high_pc" in attributes:
            low, high = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
            return [range(low, high.value if high.form.startswith("DW_FORM_addr") else low + high.value)]
        if "DW_AT_ranges" not in attributes:
            return []
        start = self._unit.get_top_DIE().attributes.get("DW_AT_low_pc")
        base, ranges = start.value if start else 0, []
        listed = self._dwarf.range_lists().get_range_list_at_offset(
            attributes["DW_AT_ranges"].value, self._unit
        )
        for each in listed:
            if hasattr(each, "base_address"):
                base = each.base_address
            else:
                origin = 0 if each.is_absolute else base
                ranges.append(range(origin + each.begin_offset, origin + each.end_offset))
        return ranges

    def _file(self, number: int) -> str:
        """As the compiler was given it. Folder 0 is the one in which the compiler ran."""
        header = self._program.header
        first = 0 if header.version >= 5 else 1
        entry = header.file_entry[number - first]
        folder = header.include_directory[entry.dir_index - first] if entry.dir_index else b""
        return str(PurePosixPath(folder.decode(errors="replace"), entry.name.decode(errors="replace")))
