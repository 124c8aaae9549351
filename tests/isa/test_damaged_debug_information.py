"""Damage of the kinds on which pyelftools would never end, or take all memory."""

import io
import struct

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import lanewise as lw
from lanewise.compiler import compile_device
from lanewise.isa.code_object import CodeObject

SOURCE = 'typedef int Count;\nextern "C" __global__ void put(Count* out) { *out = 7; }'


def alias_of_itself(data, file):
    (unit,) = file.get_dwarf_info().iter_CUs()
    alias = next(each for each in unit.iter_DIEs() if is_count(each))
    place = file.get_section_by_name(".debug_info")["sh_offset"] + alias.attributes["DW_AT_type"].offset
    struct.pack_into("<I", data, place, alias.offset)


def is_count(entry):
    return entry.tag == "DW_TAG_typedef" and entry.attributes["DW_AT_name"].value == b"Count"


def types_as_siblings(data, file):
    section = file.get_section_by_name(".debug_abbrev")
    start = section["sh_offset"]
    data[start : start + section["sh_size"]] = section.data().replace(b"\x49\x13", b"\x01\x13")


def countless_empty_folders(data, file):
    formats = file.get_section_by_name(".debug_line")["sh_offset"] + 30
    data[formats : formats + 9] = b"\0" + b"\xff" * 7 + b"\x7f"


def huge_section_without_bytes(data, file):
    header = file["e_shoff"] + 64 * file.get_section_index(".debug_str")
    struct.pack_into("<I", data, header + 4, 8)
    struct.pack_into("<Q", data, header + 32, 1 << 33)


@pytest.mark.parametrize(
    "spoil, has_lines",
    [
        (alias_of_itself, True),
        (types_as_siblings, False),
        (countless_empty_folders, False),
        (huge_section_without_bytes, False),
    ],
)
def test_the_kernel_still_runs(spoil, has_lines):
    whole = compile_device(SOURCE, "gfx942", ["-g"])
    spoil(data := bytearray(whole), ELFFile(io.BytesIO(whole)))
    out = np.zeros(1, np.int32)
    lw.Device("gfx942", engine="cpu").load(data)["put"][1, 1](out)
    assert out[0] == 7
    code_object = CodeObject.read(data)
    assert bool(code_object.lines.frames(code_object.kernel("put").entry)) == has_lines
