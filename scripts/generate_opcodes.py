"""
Write src/lanewise/isa/decoding/opcodes/*.txt: `python scripts/generate_opcodes.py [TARGET...]`.

Every opcode of every format is shown to LLVM's disassembler. Changing one field at a time then reveals
which operands and modifiers the opcode has. The assembler tells what a source makes of a constant.
"""

import copy
import itertools
import random
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from llvm_tools import Disassembler, assemble_each

from lanewise.isa.decoding import encodings as formats
from lanewise.isa.decoding.encodings import VGPR0_CODE, Layout
from lanewise.isa.decoding.immediates import NAMED_VALUES
from lanewise.isa.decoding.traits import is_graphics
from lanewise.targets import TARGETS, Target, find_target

OUTPUT = Path(formats.__file__).with_name("opcodes")
PROBE = 16
LITERAL = 0x1234
ONE_CODE, TWO_INTEGER_CODE, EXEC_CODE, DUAL_MOV = 242, 130, 126, 8
REGISTER = re.compile(r"([vsa])(?:(\d+)(\.[lh])?|\[(\d+):(\d+)\])")
PACKED_DEFAULTS = {"op_sel_hi": 3, "op_sel_hi2": 1}
SOURCE_FIELDS = ("src0", "src1", "src2", "ssrc0", "ssrc1")
OPERAND_FIELDS = (
    *SOURCE_FIELDS,
    *("vsrc1", "vdst", "sdst", "simm16", "sdata", "sbase", "soffset", "ssoffset"),
    *("vaddr", "saddr", "vdata", "vdata1", "srsrc", "vsrc2", "group0", "group1", "group2", "group3"),
)
MODIFIER_FIELDS = (
    *("abs", "neg", "neg_lo", "neg_hi", "op_sel", "op_sel_hi", "op_sel_hi2", "clamp", "omod"),
    *("glc", "slc", "dlc", "sc0", "nt", "sc1", "lds", "gds", "offset1", "scale_offset", "nv"),
)
# Modifiers written around a source, and the bit that each has for src0.
SIGNS = {"negate": 61, "absolute": 8}
MEMORY_ROLES = {"vdst": "dst", "vdata": "data", "vdata1": "data1", "sdata": "data", "sbase": "base"}
MEMORY_ROLES |= {"srsrc": "resource", "ssoffset": "soffset"}
# A source has the first type whose 1.0 the assembler turns into an inline constant.
ONES = {"b32": 0x3F80_0000, "f16twice": 0x3C00_3C00, "f16": 0x3C00, "bf16": 0x3F80}
# LLVM decodes tensor instructions only with these in the fields that they do not use.
TENSOR_SETTING = {"dmask": 1, "dim": 1, "address4": 124}
# Settings under which a memory instruction shows all its operands, fullest first.
MEMORY_SETTINGS = [
    returns | address
    for returns in ({"glc": 1, "sc0": 1, "th": 1}, {})
    for address in ({"offen": 1, "imm": 1, "soe": 1, "sve": 1}, {}, {"saddr": 124}, {"gds": 1}, {"lds": 1})
]


@dataclass
class Slot:
    field: str
    text: str
    role: str = ""
    accepts: str = ""
    element: str = "b32"
    half: bool = False
    wave64_dwords: int = 0


@dataclass
class Opcode:
    encoding: str
    number: int
    mnemonic: str
    bits: int = 0
    slots: list[Slot] = field(default_factory=list)
    modifiers: list[str] = field(default_factory=list)


def split(text: str) -> tuple[list[str], list[str]]:
    """The operands and the modifiers in a line of assembly."""
    rest = re.sub(r"[(\[].*?[)\]]", lambda match: match[0].replace(" ", "").replace(",", ";"), text)
    operands, modifiers = [], []
    for word in rest.replace(",", "").split()[1:]:
        is_modifier = re.fullmatch(
            r"\w+:.*|clamp|[gsd]lc|sc[01]|nt|[lg]ds|offen|idxen|tfe|nv|\w+_(offset|reuse)", word
        )
        (modifiers if is_modifier else operands).append(word)
    return operands, modifiers


def dwords(text: str) -> int:
    match = REGISTER.fullmatch(text)
    return int(match[5]) - int(match[4]) + 1 if match and match[4] else 2 if text == "vcc" else 1


class Prober:
    def __init__(self, target: Target, encoding: str, readers: list[Disassembler], half: int = -1) -> None:
        """`half` is 0 to probe the first half of a dual-issue format, whose fields then trade names."""
        self.target, self.encoding, self.readers, self.half = target, encoding, readers, half
        self.layouts = formats.encodings(target)
        self.layout: Layout = copy.copy(self.layouts[encoding])
        if half == 0:
            self.layout.fields = {
                name[2:] if name.startswith("x_") else f"x_{name}": place
                for name, place in self.layout.fields.items()
            }
        self.seen: set[str] = set()
        self.is_alu = encoding[:3] in ("sop", "vop")

    def read(self, bits: int, wave: int = 0, tail: int = LITERAL, **changes: int) -> str | None:
        text = self.readers[wave](self.layout.pack(changes, bits) | tail << 32 * self.layout.dwords)
        return text and text.split(" :: ")[self.half]

    def opcodes(self) -> Iterator[Opcode]:
        for number in range(self.layout.fields.get("op", (0, 0))[1] + 1):
            start = self.layout.pack({"op": number})
            if formats.identify(self.layouts, start) != self.encoding:
                continue
            for bits in self.candidates(start):
                if text := self.read(bits):
                    yield from self.describe(Opcode(self.encoding, number, text.split()[0], bits))
                    break

    def describe(self, opcode: Opcode) -> Iterator[Opcode]:
        if self.encoding not in formats.GRAPHICS_ENCODINGS:
            if self.encoding == "vop3p" and "_dot" in opcode.mnemonic:
                # The assembler takes dot products only with these at their defaults.
                opcode.bits = self.layout.pack(PACKED_DEFAULTS, opcode.bits)
            self.find_operands(opcode)
            self.find_modifiers(opcode)
            yield opcode
        elif is_graphics(opcode.mnemonic) and opcode.mnemonic not in self.seen:
            self.seen.add(opcode.mnemonic)
            yield opcode

    def candidates(self, start: int) -> Iterator[int]:
        if self.encoding in formats.GRAPHICS_ENCODINGS:
            free = (1 << 32 * self.layout.dwords) - 1 & ~self.layout.pack(
                dict.fromkeys(self.layout.fields, -1)
            )
            draw = random.Random(0).getrandbits
            yield from (
                start | draw(96) & draw(96) & draw(96) & free & ~self.layout.mask for _ in range(1000)
            )
        elif self.encoding == "tensor":
            yield self.layout.pack(TENSOR_SETTING, start)
        elif self.is_alu:
            fixed = [{"x_op": DUAL_MOV, "x_vdst": 1}, {"vdst": EXEC_CODE}, {"ssrc0": 128}, PACKED_DEFAULTS]
            if self.encoding == "vopd3":
                fixed = [{"x_op": DUAL_MOV, "x_vdst": 9}]
            for setting, sources in itertools.product(fixed, itertools.product((VGPR0_CODE, 0), repeat=3)):
                yield self.layout.pack(setting | dict(zip(SOURCE_FIELDS, sources, strict=False)), start)
        else:
            for setting in MEMORY_SETTINGS:
                yield self.layout.pack(
                    setting | {"sve": setting.get("sve", 0) * (self.encoding == "scratch")}, start
                )

    def find_operands(self, opcode: Opcode) -> None:
        before = split(self.read(opcode.bits) or "")[0]
        found: dict[int, Slot] = {}
        for name in self.layout.fields.keys() & {*OPERAND_FIELDS, "offset"}:
            start, mask = self.layout.fields[name]
            scale = 2 if (self.encoding, name) == ("vopd", "vdst") else formats.FIELD_SCALES.get(name, 1)
            value = PROBE // scale | opcode.bits >> start & mask & VGPR0_CODE
            after = split(self.read(opcode.bits, **{name: value}) or "")[0]
            changed = [at for at, text in enumerate(after) if before[at : at + 1] != [text]]
            if name == "simm16" and self.encoding == "sopp":
                found |= {0: Slot(name, "", element="imm")} if changed else {}
                return self.finish(opcode, found)
            for at in changed:
                register = REGISTER.fullmatch(after[at])
                if register and int(register[2] or register[4]) == PROBE:
                    found[at] = Slot(name, after[at], accepts=register[1], half=bool(register[3]))
                elif not register and self.encoding not in ("vop3", "vop3p"):
                    found[at] = Slot(name, after[at], element="imm")
        for at, text in enumerate(before):
            if text in ("vcc", "vcc_lo"):
                found.setdefault(at, Slot("vcc", text, accepts="s"))
            elif text in (hex(LITERAL), f"lit64({LITERAL:#x})"):
                found.setdefault(at, Slot("literal", text))
            elif at not in found and text != "off" and self.encoding != "sopp":
                raise ValueError(f"No field gives `{text}` in {self.target}'s {opcode.mnemonic}.")
        wave64 = split(self.read(opcode.bits, wave=-1) or "")[0]
        for at, slot in found.items():
            slot.wave64_dwords = dwords(wave64[at] if at < len(wave64) else slot.text)
            if slot.field in SOURCE_FIELDS and slot.element != "imm":
                self.find_accepted(opcode, slot)
        return self.finish(opcode, found)

    def find_accepted(self, opcode: Opcode, slot: Slot) -> None:
        for letter, code, shown in ("s", PROBE, r"s\[?16\b"), ("c", TWO_INTEGER_CODE, r" 2\b"):
            if letter not in slot.accepts and re.search(
                shown, self.read(opcode.bits, **{slot.field: code}) or ""
            ):
                slot.accepts += letter
        if slot.accepts == "vs":
            slot.accepts = "s"  # A lane mask, where the disassembler lets a VGPR pass.

    def finish(self, opcode: Opcode, found: dict[int, Slot]) -> None:
        opcode.slots = [found[at] for at in sorted(found)]
        if self.encoding == "sopk":
            name_sopk_roles(opcode)
        elif self.is_alu:
            name_alu_roles(opcode)
        else:
            name_memory_roles(opcode)

    def find_modifiers(self, opcode: Opcode) -> None:
        """Each modifier that LLVM prints, with the bit behind each of its places."""
        taken = self.layout.pack({slot.field: -1 for slot in opcode.slots})
        candidates = self.layout.pack(dict.fromkeys(MODIFIER_FIELDS, -1)) & ~taken
        places: dict[str, dict[int, int]] = defaultdict(dict)
        for bit in (bit for bit in range(96) if candidates >> bit & 1 and self.encoding != "vopd3"):
            off, on = self.read(opcode.bits & ~(1 << bit)), self.read(opcode.bits | 1 << bit)
            if off and on and (change := modifier_change(off, on)):
                name, place = change
                places[name].setdefault(bit - SIGNS[name] if name in SIGNS else place, bit)
        for name, bits in places.items():
            opcode.modifiers.append(f"{name}@{spell_bits(bits)}")
        if self.encoding[:3] == "vop" and self.encoding not in formats.DUAL_ENCODINGS:
            for name, code, tail, sign in (
                ("dpp", formats.DPP_CODE, 0xFF01_5000, "row_mask"),
                ("dpp8", formats.DPP8_CODE, 0, "dpp8:"),
                (
                    "sdwa",
                    formats.SDWA_CODE,
                    0x0006_0600 | (self.encoding != "vop1") * 0x0600_0000,
                    "src0_sel",
                ),
            ):
                tail &= ~0xFF00 if (name, self.encoding) == ("sdwa", "vopc") else -1
                text = self.read(opcode.bits, tail=tail, src0=code) or ""
                opcode.modifiers += [name] * (sign in text) + ["dst_sel"] * ("dst_sel" in text)


def modifier_change(off: str, on: str) -> tuple[str, int] | None:
    """The modifier that tells two lines apart, and the place in it that changed."""
    (operands_off, modifiers_off), (operands_on, modifiers_on) = split(off), split(on)
    before = dict(word.partition(":")[::2] for word in modifiers_off)
    after = dict(word.partition(":")[::2] for word in modifiers_on)
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name), after.get(name)
        if old == new or name == "offset":
            continue
        if name in ("mul", "div"):
            return "omod", int(new == "4")
        if new is None:
            return name, (old or "")[1::2].index("0")  # A list of all ones is the default, and is left out.
        if new.startswith("["):
            pairs = itertools.zip_longest((old or "")[1::2], new[1::2], fillvalue="0")
            return name, [a != b for a, b in pairs].index(True)
        if name in NAMED_VALUES:
            return name, NAMED_VALUES[name].index(new).bit_length() - 1
        return name, int(new or "1", 0).bit_length() - 1
    for old, new in zip(operands_off, operands_on, strict=False):
        if old != new and new[0] in "-|":
            return "negate" if new[0] == "-" else "absolute", 0
    return None


def spell_bits(places: dict[int, int]) -> str:
    return ",".join(str(places.get(place, "-")) for place in range(max(places) + 1))


def name_alu_roles(opcode: Opcode) -> None:
    sources = 0
    for slot in opcode.slots:
        if slot.element == "imm":
            slot.role = "gpr_idx" if slot.field == "ssrc1" else "simm16"
        elif slot.field.endswith("dst") or (slot.field == "vcc" and sources == 0):
            is_result = slot is opcode.slots[0] and not opcode.mnemonic.startswith("v_cmp")
            slot.role = "dst" if is_result else "mask"
        else:
            slot.role = f"src{sources}"
            sources += 1
    if (opcode.encoding, opcode.mnemonic) == ("vopd", "v_dual_cndmask_b32"):
        opcode.slots.append(Slot("vcc", "vcc_lo", "src2", "s"))


def name_sopk_roles(opcode: Opcode) -> None:
    name = opcode.mnemonic
    writes = re.match(r"s_(movk|cmovk|addk|mulk|getreg|call|subvector)", name)
    reads = not writes or re.match(r"s_(addk|mulk|subvector)", name)
    slots = []
    for slot in opcode.slots:
        if slot.field == "simm16" and re.match(r"s_(movk|cmovk|addk|mulk|cmpk)", name):
            element = "unsigned" if name.endswith("u32") else "signed"
            slots.append(Slot(slot.field, "", "src1" if reads else "src0", element=element))
        elif slot.field == "simm16":
            slots.append(Slot(slot.field, "", "simm16", element="imm"))
        else:
            roles = ["dst"] * bool(writes) + ["src0"] * bool(reads)
            slots += [Slot(slot.field, slot.text, role, slot.accepts) for role in roles]
    opcode.slots = slots


def name_memory_roles(opcode: Opcode) -> None:
    for slot in opcode.slots:
        slot.role = MEMORY_ROLES.get(slot.field, slot.field)
        if slot.element == "imm" and slot.field == "sdata":
            slot.role = "sdata"
        elif "_async_" in opcode.mnemonic and slot.role in ("dst", "data") and opcode.encoding != "ds":
            slot.role = "lds_dst" if slot.role == "dst" else "lds_src"
        elif slot.role == "data" and opcode.encoding in ("smem", "mubuf", "mtbuf"):
            slot.role = "data" if re.search("store|atomic", opcode.mnemonic) else "dst"


def is_half(opcode: Opcode, slot: Slot) -> bool:
    """Whether an operand is a single 16-bit value, going by the types in the mnemonic."""
    name = re.sub(r"_e(32|64)$", "", opcode.mnemonic)
    types = re.findall(r"(?<=_)(?:bf|fp|[fiub])\d+(?=_|$)", name)
    if not types or opcode.encoding in ("vop3p", "sopk") or slot.role == "mask" or dwords(slot.text) > 1:
        return False
    if re.search("v_pk_|sad|scalef32|s_pack|_sext_|s_cvt_hi", name) or slot.field == "vcc":
        return False
    if slot.role == "dst":
        return (types[0].endswith("16") and "_pk" not in name) or name == "v_sat_pk_u8_i16"
    if "dot2" in name:
        return slot.role == "src2" and types[0].endswith("16")
    if slot.role == "src2" and re.match("v_mad_.32|v_cndmask", name):
        return False
    return types[-1].endswith("16") and name != "v_sat_pk_u8_i16"


def find_types(opcodes: list[Opcode], target: Target, probers: dict[str, Prober]) -> None:
    trials: list[tuple[Opcode, Slot, str, str]] = []
    for opcode in opcodes:
        prober = probers[opcode.encoding]
        for slot in opcode.slots if prober.is_alu else ():
            if slot.element != "b32":
                continue
            if target.generation < 11 or not slot.accepts.startswith("v"):  # Otherwise the text shows it.
                slot.half |= is_half(opcode, slot)
            if "c" in slot.accepts:
                bits = prober.layout.pack({slot.field: TWO_INTEGER_CODE}, opcode.bits)
                line = prober.readers[0](bits | LITERAL << 32 * prober.layout.dwords) or ""
                for element, one in ONES.items():
                    trials.append((opcode, slot, element, re.sub(r" 2\b", f" {one:#x}", line)))
    results = assemble_each([trial[-1] for trial in trials], target, target.wave_size)
    for (opcode, slot, element, _), bits in reversed(list(zip(trials, results, strict=True))):
        if bits and probers[opcode.encoding].layout.unpack(bits)[slot.field] == ONE_CODE:
            slot.element = element
    for opcode in opcodes:
        for slot in opcode.slots:
            if slot.field == "literal":
                slot.element = opcode.slots[1].element if slot.role != "src0" else "b32"
                slot.element = "f64" if slot.text.startswith("lit64") else slot.element


def spell_type(opcode: Opcode, slot: Slot, count: int) -> str:
    name, element = opcode.mnemonic, slot.element
    if element in ("imm", "signed", "unsigned", "f64"):
        return element
    if slot.half:
        # LLVM leaves some scalar f16 sources untyped.
        is_scalar_f16 = name.startswith("s_") and name.endswith("_f16") and "c" in slot.accepts
        return "f16" if is_scalar_f16 else "b16" if element == "b32" else element
    is_matrix = re.match(r"v_(?:mfma|wmma)_(\w+?)_", name)
    if "c" not in slot.accepts:
        element = "b32"
    elif is_matrix:
        element = {"f16": "f16twice", "bf16": "bf16twice", "f64": "f64"}.get(is_matrix[1], "b32")
    elif count == 2 and not re.match("v_pk_", name):
        element = "f64" if "_f64" in name else "i64" if "_i64" in name else "b64"
    repeats = count * 32 // (64 if element.endswith("64") else 16 if element.endswith("16") else 32)
    return element + f"x{repeats}" * (repeats > 1)


def signature(opcode: Opcode) -> str:
    words = [opcode.encoding]
    for slot in opcode.slots:
        counts = dict.fromkeys([dwords(slot.text), slot.wave64_dwords or dwords(slot.text)])
        kind = "|".join(spell_type(opcode, slot, count) for count in counts)
        words.append(f"{slot.role}={slot.field}:{kind}" + f"/{slot.accepts}" * bool(slot.accepts))
    return " ".join(words + opcode.modifiers)


def table(target: Target) -> str:
    readers = [Disassembler(target, wave_size) for wave_size in target.wave_sizes]
    probers = {encoding: Prober(target, encoding, readers) for encoding in formats.encodings(target)}
    opcodes = [opcode for prober in probers.values() for opcode in prober.opcodes()]
    find_types(opcodes, target, probers)
    if "vopd3" in probers:
        known = {opcode.number for opcode in opcodes if opcode.encoding == "vopd3"}
        first_half = Prober(target, "vopd3", readers, half=0)
        opcodes += [opcode for opcode in first_half.opcodes() if opcode.number not in known]
    groups = defaultdict(list)
    for opcode in opcodes:
        groups[signature(opcode)].append(f"\t{opcode.number} {opcode.mnemonic}\n")
    heading = "# Written by scripts/generate_opcodes.py from LLVM 22. tables.py describes the notation.\n"
    return heading + "".join(f"{line}\n{''.join(rows)}" for line, rows in groups.items())


if __name__ == "__main__":
    for each in map(find_target, sys.argv[1:] or TARGETS):
        (OUTPUT / f"{each}.txt").write_text(table(each))
