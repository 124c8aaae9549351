"""Run a few lines of assembly on chosen register values.

    after = wave.run("v_add_co_u32 v2, vcc, v0, v1", v0=0xFFFF_FFFF, v1=1, exec=0b0101)
    assert after.vcc == 0b0101

A vector register takes a number, a value for each lane, or a [wave, lane] array, which runs that many
waves. A scalar register takes a number or a value for each wave. 64-bit arrays fill a register pair, and
floats give their bits. Each result is an array of the same form, without the wave axis if there is one wave.
Building and translating a kernel is the main cost, so give many snippets to one `run_each`.
"""

import functools
import re
import struct
from pathlib import Path
from string import Template

import numpy as np

from lanewise.compiler import assemble
from lanewise.isa.code_object import CodeObject
from lanewise.isa.launch import Launch
from lanewise.targets import find_target

# Snippets may use v0 to v199, the AGPRs, and s0 to s87. s[88:89] holds the address of `memory`.
_BASE, _LANE, _OFFSET, _CARRIER = "s[90:91]", "v200", "v201", "v202"
_SAVED = {"exec_lo": "s92", "exec_hi": "s93", "scc": "s94"}
_SPECIAL = ("vcc_lo", "vcc_hi", "m0", "scc", "exec_lo", "exec_hi")
_ROW_BYTES = 256
UNSET = 0xDEADBEEF
"""What a register holds if the test gave it no value."""


def kernel_code(body, target, wave_size=None, **directives):
    """A code object whose kernel `test` is `body`. A directive is named without its `.amdhsa_`."""
    target = find_target(target)
    wave_size = wave_size or target.wave_size
    defaults = {"float_denorm_mode_32": 3}
    defaults |= (
        {"accum_offset": 256} if target.generation == 9 else {"wavefront_size32": int(wave_size == 32)}
    )
    lines = "\n".join(f"  .amdhsa_{name} {value}" for name, value in (defaults | directives).items())
    template = Template(Path(__file__).with_name("kernel.s").read_text())
    return assemble(template.substitute(body=body, directives=lines, wave_size=wave_size), target, wave_size)


class Registers:
    """The registers that a snippet names, with vcc, exec, scc and m0, as they were after it."""

    def __init__(self, rows, memory):
        self._rows = rows
        self.memory = memory

    def __getattr__(self, name):
        if name in ("vcc", "exec"):
            return self._pair(f"{name}_lo", f"{name}_hi")
        if name not in self._rows:
            raise AttributeError(f"The snippet does not name {name}.")
        rows = self._rows[name] if _is_vector(name) else self._rows[name][:, 0]
        return rows[0] if len(rows) == 1 else rows

    def pair(self, name):
        """`name` and the register after it, as uint64."""
        return self._pair(name, _successor(name))

    def _pair(self, low, high):
        upper = getattr(self, high).astype(np.uint64) << np.uint64(32) if high in self._rows else 0
        return getattr(self, low).astype(np.uint64) | upper


class WaveRunner:
    def __init__(self, engine):
        self.engine = engine
        self._read = functools.cache(CodeObject.read)  # So that the same code is translated once.

    def run(self, snippet, **options):
        return self.run_each([snippet], **options)[0]

    def run_each(self, snippets, *, target="gfx942", wave_size=None, memory=None, directives=None, **values):
        """Each snippet starts from `values`. They share `memory`, LDS and scratch."""
        wave_size = wave_size or find_target(target).wave_size
        given = _dwords({"exec": 2**64 - 1, "vcc": 0, "scc": 0, "m0": 0} | values)
        named = [_registers(snippet, wave_size) for snippet in snippets]
        inputs = sorted(set().union(*named))
        outputs = [(number, name) for number, names in enumerate(named) for name in names]
        row_of = {key: row for row, key in enumerate(inputs + outputs)}

        rows = np.full((max(len(dwords) for dwords in given.values()), len(row_of), 64), UNSET, np.uint32)
        for name in given.keys() & inputs:
            rows[:, row_of[name], :wave_size] = given[name]
        lines = _prologue(find_target(target), rows[0].nbytes, wave_size)
        for number, (snippet, names) in enumerate(zip(snippets, named, strict=True)):
            lines += _load(names, row_of.__getitem__)
            lines.append(snippet)
            lines += _store(names, {name: row_of[number, name] for name in names})
        code = kernel_code("\n".join(lines), target, wave_size, **directives or {})

        memory = np.zeros(1, np.uint8) if memory is None else np.array(memory, order="C")
        self.launch(code, len(rows), wave_size, rows, memory)
        return [
            Registers({name: rows[:, row_of[number, name], :wave_size] for name in names}, memory)
            for number, names in enumerate(named)
        ]

    def launch(self, code, workgroups, threads, *arrays):
        """Run `kernel_code`'s kernel on copies of two arrays, and copy them back."""
        engine, code_object = self.engine, self._read(code)
        image = engine.allocate(code_object.image_bytes, "the code")
        copies = [engine.allocate(array.nbytes, f"array {number}") for number, array in enumerate(arrays)]
        try:
            placed = np.frombuffer(code_object.image(image.address), np.uint8)
            for copy, array in zip([image, *copies], [placed, *arrays], strict=True):
                engine.copy(copy.address, array.ctypes.data, array.nbytes)
            arguments = struct.pack("<2Q", *(copy.address for copy in copies))
            engine.run(
                Launch(
                    code_object.kernel("test"), image.address, (workgroups, 1, 1), (threads, 1, 1), arguments
                )
            )
            for copy, array in zip(copies, arrays, strict=True):
                engine.copy(array.ctypes.data, copy.address, array.nbytes)
        finally:
            for allocation in image, *copies:
                engine.free(allocation)


def _is_vector(name):
    return re.fullmatch(r"[va]\d+", name) is not None


def _successor(name):
    return f"{name[0]}{int(name[1:]) + 1}"


def _dwords(values):
    """Each 32-bit register's values, as an array that broadcasts to [wave, lane]."""
    dwords = {}
    for name, value in values.items():
        is_mask = name in ("vcc", "exec")
        if is_mask:
            value = np.asarray(value, np.uint64)
        elif not isinstance(value, np.ndarray | np.generic):
            value = np.asarray(value)
            value = value.astype(np.float32 if value.dtype.kind == "f" else np.uint32)
        bits = np.atleast_2d(value).view(f"u{value.itemsize}")
        bits = bits if _is_vector(name) else bits.T
        dwords[f"{name}_lo" if is_mask else name] = bits.astype(np.uint32)
        if value.itemsize == 8:
            dwords[f"{name}_hi" if is_mask else _successor(name)] = (bits >> np.uint64(32)).astype(np.uint32)
    return dwords


def _registers(snippet, wave_size):
    names = set(re.findall(r"\b[vas]\d+\b", snippet))
    for file, first, last in re.findall(r"\b([vas])\[(\d+):(\d+)\]", snippet):
        names |= {f"{file}{index}" for index in range(int(first), int(last) + 1)}
    special = [name for name in _SPECIAL if wave_size == 64 or not name.endswith("_hi")]
    return sorted(names - {"s88", "s89"}) + special


def _prologue(target, wave_bytes, wave_size):
    return [
        f"s_load_dwordx2 {_BASE}, s[0:1], 0",
        "s_load_dwordx2 s[88:89], s[0:1], 8",
        f"s_mul_i32 s92, {'ttmp9' if target.workgroup_ids_in_ttmp else 's2'}, {wave_bytes}",
        "s_add_u32 s90, s90, s92",
        "s_addc_u32 s91, s91, 0",
        f"v_lshlrev_b32 {_LANE}, 2, v0",
    ]


def _load(names, row_of):
    lines = []
    for name in names:
        if _is_vector(name):
            lines += [f"v_or_b32 {_OFFSET}, {row_of(name) * _ROW_BYTES}, {_LANE}"]
            lines += [f"global_load_dword {name}, {_OFFSET}, {_BASE}"]
        elif name in _SAVED or name == "m0":
            lines += [f"s_load_dword {_SAVED.get(name, 's95')}, {_BASE}, {row_of(name) * _ROW_BYTES}"]
        else:
            lines += [f"s_load_dword {name}, {_BASE}, {row_of(name) * _ROW_BYTES}"]
    lines += ["s_mov_b32 m0, s95", f"s_cmp_lg_u32 {_SAVED['scc']}, 0"]
    return lines + [f"s_mov_b32 {name}, {_SAVED[name]}" for name in names if name.startswith("exec")]


def _store(names, row_of):
    lines = [f"s_cselect_b32 {_SAVED['scc']}, 1, 0"]
    for name in names:
        if name.startswith("exec"):
            lines += [f"s_mov_b32 {_SAVED[name]}, {name}", f"s_mov_b32 {name}, -1"]
    for name in names:
        lines += [f"v_or_b32 {_OFFSET}, {row_of[name] * _ROW_BYTES}, {_LANE}"]
        if not _is_vector(name):
            lines += [f"v_mov_b32 {_CARRIER}, {_SAVED.get(name, name)}"]
        lines += [f"global_store_dword {_OFFSET}, {name if _is_vector(name) else _CARRIER}, {_BASE}"]
    return lines
