"""Debug information through pyelftools, which trusts its input: damage can make it loop or raise anything."""

import contextlib
import io
import itertools
import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_MAX_EXPANSION = 64
_MAX_CALLS_PER_BYTE = 200


class _EndlessError(BaseException):
    """pyelftools would catch an Exception and go on."""


class DebugInformation:
    """For one thread at a time, since pyelftools seeks in one stream."""

    def __init__(self, elf_file: bytes) -> None:
        self._data = elf_file

    def ask(self, question: Callable[[list[Any]], _Result], otherwise: _Result) -> _Result:
        """`question` gets the compile units. Code runs without them, so damage only gives `otherwise`."""
        try:
            return question(self._units) if self._units else otherwise
        except (Exception, _EndlessError):
            self._units = []
            return otherwise

    @cached_property
    def _units(self) -> list[Any]:
        if b".debug_info\0" not in self._data:
            return []
        from elftools.elf.elffile import ELFFile

        file = ELFFile(io.BytesIO(self._data))
        sections = [section for section in file.iter_sections() if "debug" in section.name]
        if sum(section.data_size for section in sections) > _MAX_EXPANSION * len(self._data):
            return []
        units = list(file.get_dwarf_info(False, False).iter_CUs())
        return [] if any(map(_links_siblings, units)) else units


def line_program(unit: Any) -> Any:
    """Its header may list any number of files that take no bytes, so the work on it is counted."""
    dwarf, tracer = unit.dwarfinfo, sys.gettrace()
    unit.get_top_DIE()
    calls = iter(range(_MAX_CALLS_PER_BYTE * dwarf.debug_line_sec.size))

    def count_call(*_: object) -> None:
        if next(calls, None) is None:
            raise _EndlessError

    sys.settrace(count_call)
    try:
        return dwarf.line_program_for_CU(unit)
    finally:
        sys.settrace(tracer)


def _links_siblings(unit: Any) -> bool:
    """LLVM writes no such links, and a damaged one could lead in a circle."""
    table = unit.get_abbrev_table()
    with contextlib.suppress(KeyError):
        for code in itertools.count(1):
            if any(name == "DW_AT_sibling" for name, _ in table.get_abbrev(code).iter_attr_specs()):
                return True
    return False
