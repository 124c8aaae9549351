"""
The opcode tables in `opcodes/`, which scripts/generate_opcodes.py writes.

An unindented line is a form, and the lines below it are the number and mnemonic of each opcode that has it.
A form is an encoding followed by three kinds of word:

| Word | Meaning |
|---|---|
| `role=field:type/files` | An operand, in the order of the text. `a|b` gives types for wave32 and wave64 |
| `name@bit,bit` | A modifier, with the bit behind each of its places, or `-` where there is none |
| `dpp`, `dpp8`, `sdwa`, `dst_sel` | An extension dword, or a part of one, that the opcode takes |

A type is an element, which says what a constant becomes, and perhaps a count, as in `f16x2`.
The files are VGPRs, AGPRs, SGPRs and constants, by their first letters.
"""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from lanewise.isa.decoding import traits
from lanewise.isa.decoding.encodings import Layout, encodings, identify
from lanewise.targets import Target

# These tell nearly all formats apart.
_TOP_BITS = 0xFF80_0000
_ELEMENT_BITS = {"b16": 16, "f16": 16, "bf16": 16, "b64": 64, "i64": 64, "f64": 64}
# The bits of neg and abs for each source.
_VOP3_SOURCE_SIGNS = {"src0": 1 << 61 | 1 << 8, "src1": 1 << 62 | 1 << 9, "src2": 1 << 63 | 1 << 10}


class Slot(NamedTuple):
    role: str
    field: str
    """A field of the encoding, or `vcc` or `literal`."""
    element: str
    """`imm` is a number that goes among the modifiers. `signed` and `unsigned` extend one to a constant."""
    dwords: int
    half: bool
    files: str


class Form:
    def __init__(self, line: str, target: Target, wave_size: int) -> None:
        self.encoding, *words = line.split()
        self.layout: Layout = encodings(target)[self.encoding]
        self.slots = tuple(_slot(word, wave_size) for word in words if "=" in word)
        self.extensions = frozenset(word for word in words if "=" not in word and "@" not in word)
        self.modifiers: dict[str, tuple[int | None, ...]] = {
            name: tuple(None if bit == "-" else int(bit) for bit in bits.split(","))
            for name, bits in (word.split("@") for word in words if "@" in word)
        }
        self.masks = {
            name: sum(1 << bit for bit in bits if bit is not None) for name, bits in self.modifiers.items()
        }

    def gather(self, name: str, bits: int) -> int:
        """The value of a modifier in an instruction."""
        if not bits & self.masks.get(name, 0):
            return 0
        return sum((bits >> bit & 1) << at for at, bit in enumerate(self.modifiers[name]) if bit is not None)

    @cached_property
    def refused_bits(self) -> int:
        """VOP3's modifiers that the opcode lacks. What the chip makes of them is unknown."""
        signs = sum(_VOP3_SOURCE_SIGNS.get(slot.field, 0) for slot in self.slots)
        taken = self.layout.pack({slot.field: -1 for slot in self.slots}) | sum(self.masks.values())
        return self.layout.pack({"clamp": -1, "omod": -1}, signs) & ~taken


class Row:
    def __init__(self, number: int, spelling: str, form: Form, generation: int) -> None:
        self.number, self.form = number, form
        self.spelling = spelling
        self.mnemonic = spelling.removesuffix("_e32").removesuffix("_e64")
        self.unit = traits.unit(self.mnemonic, form.encoding)
        self.flow = traits.flow(self.mnemonic)
        self.is_atomic = "_atomic_" in self.mnemonic
        self.counters = [
            traits.counters(self.mnemonic, self.unit, generation, gives) for gives in (False, True)
        ]
        """Without a result, and with one."""


class Table:
    """A target's rows. Each is built when first met, as a kernel uses few of them."""

    def __init__(self, target: Target, wave_size: int) -> None:
        self.target, self.wave_size = target, wave_size
        self.layouts = encodings(target)
        self._lines = _lines(target)
        self._forms: dict[str, Form] = {}
        self._rows: dict[tuple[str, int], Row] = {}
        self._by_top_bits: dict[int, dict[str, Layout]] = {}

    def row_of(self, bits: int) -> Row | None:
        """For a dual-issue instruction, that of its second half."""
        top = bits & _TOP_BITS
        if top not in self._by_top_bits:
            self._by_top_bits[top] = {
                name: layout
                for name, layout in self.layouts.items()
                if top & layout.mask == layout.match & _TOP_BITS
            }
        encoding = identify(self._by_top_bits[top], bits)
        if encoding is None:
            return None
        start, mask = self.layouts[encoding].fields.get("op", (0, 0))
        return self.row(encoding, bits >> start & mask)

    def row(self, encoding: str, number: int) -> Row | None:
        key = (encoding, number)
        if key not in self._rows and key in self._lines:
            spelling, line = self._lines[key]
            if line not in self._forms:
                self._forms[line] = Form(line, self.target, self.wave_size)
            self._rows[key] = Row(number, spelling, self._forms[line], self.target.generation)
        return self._rows.get(key)

    def named(self, spelling: str) -> Row:
        return next(
            row for key, line in self._lines.items() if line[0] == spelling and (row := self.row(*key))
        )

    def __iter__(self) -> Iterator[Row]:
        return (row for key in self._lines if (row := self.row(*key)))


@cache
def table(target: Target, wave_size: int) -> Table:
    return Table(target, wave_size)


@cache
def _lines(target: Target) -> Mapping[tuple[str, int], tuple[str, str]]:
    lines = {}
    form = encoding = ""
    for line in (Path(__file__).with_name("opcodes") / f"{target}.txt").read_text("ascii").splitlines():
        if line[0] == "\t":
            number, spelling = line.split()
            lines[encoding, int(number)] = (spelling, form)
        else:
            form, encoding = line, line.partition(" ")[0]
    return lines


def _slot(word: str, wave_size: int) -> Slot:
    role, _, rest = word.partition("=")
    field, _, rest = rest.partition(":")
    types, _, files = rest.partition("/")
    element, _, count = types.split("|")[0 if wave_size == 32 else -1].partition("x")
    bits = _ELEMENT_BITS.get(element, 32) * int(count or 1)
    return Slot(role, field, element, max(bits // 32, 1), bits == 16, files)
