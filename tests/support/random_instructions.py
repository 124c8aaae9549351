"""Random encodings of an opcode, within what LLVM's assembler allows."""

import re

from lanewise.isa.decoding import dpp
from lanewise.isa.decoding import encodings as formats
from lanewise.isa.decoding.immediates import NAMED_VALUES
from lanewise.isa.decoding.tables import table

# Opcodes that read a scalar without saying so, or that may read only one.
BUS_IS_TAKEN = re.compile("div_fmas|movrel|writelane|rev_[bi]64|cndmask|_co_ci_|v_(addc|subb)|(mk|ak)_f")
SOURCE_NUMBERS = {"src0": 0, "src1": 1, "vsrc1": 1, "src2": 2}


def samples(target, wave_size, random, pattern=""):
    """The row and the bytes of several instructions for each opcode whose name matches."""
    rows = table(target, wave_size)
    for row in rows:
        encoding = row.form.encoding
        if not re.match(pattern, row.mnemonic):
            continue
        if encoding in formats.GRAPHICS_ENCODINGS or (encoding == "vopd" and wave_size == 64):
            continue
        extensions = sorted(row.form.extensions - {"dst_sel"}) if row.form.slots else []
        for extension in [None, None, *extensions]:
            yield row, Sample(rows, row, random, extension).data


class Sample:
    def __init__(self, rows, row, random, extension):
        self.rows, self.row, self.random, self.extension = rows, row, random, extension
        self.form, self.name, self.generation = row.form, row.mnemonic, rows.target.generation
        self.fields, self.bits, self.tail = {"op": row.number}, 0, None
        self.tail_bytes = 4
        # Matrix instructions may not overlap their operands, so each has a range to itself.
        self.banks = random.sample(range(0, 240, 48), 5)
        is_alu = self.form.encoding[:3] in ("sop", "vop")
        self.alu() if is_alu else self.memory()
        layout = self.form.layout
        self.data = layout.pack(self.fields, self.bits).to_bytes(4 * layout.dwords, "little")
        if self.tail is not None:
            self.data += self.tail.to_bytes(self.tail_bytes, "little")

    def vector(self, slot):
        step = 2 if slot.dwords > 1 and self.rows.target.name not in ("gfx1100", "gfx1201") else 1
        return self.banks.pop() + self.random.randrange(0, 15, step)

    def scalar(self, slot):
        if self.name.startswith(("s_waitcnt_", "s_barrier_", "s_get_barrier", "s_wakeup_")):
            return 124 if "waitcnt" in self.name else 125
        codes = [self.random.randrange(0, 80, min(4, 1 << (slot.dwords - 1).bit_length()))] * 4
        if slot.dwords <= 2 and slot.role != "saddr":
            codes += [106, 108]
        if slot.dwords == 1 and slot.role in ("src0", "src1", "soffset") and self.form.encoding != "sopk":
            codes += [124 if self.generation == 9 else 125]
        return self.random.choice(codes)

    def constant(self, slot):
        is_float = self.random.random() < 0.5 and not self.name.startswith(
            ("s_barrier", "s_get_barrier", "s_wakeup")
        )
        return self.random.randrange(240, 249) if is_float else self.random.randrange(128, 209)

    def literal(self, slot):
        if self.rows.target.has_64_bit_literals and slot.dwords == 2 and self.form.layout.dwords == 1:
            if self.tail is None:
                self.tail, self.tail_bytes = self.random.getrandbits(64), 8
            return formats.WIDE_LITERAL_CODE if self.tail_bytes == 8 else self.constant(slot)
        if self.tail_bytes == 8 or "_ld_scale" in self.name:
            return self.constant(slot)
        if self.rows.target.has_64_bit_literals and slot.dwords == 2:
            # The assembler widens a literal that is negative or could be an inline constant.
            self.tail = self.tail or self.random.randrange(0x100, 0x3000_0000)
        if self.tail is None:
            self.tail = self.random.getrandbits(self.random.choice([5, 16 if slot.half else 32]))
            if re.search("_mix|dot2acc", self.name):
                self.tail = self.random.randrange(0x100, 0x3000)
        return formats.LITERAL_CODE

    def alu(self):
        random, slots = self.random, self.form.slots
        special = random.choice([None, *(slot for slot in slots if "c" in slot.files)])
        for slot in slots:
            if slot.field == "literal":
                self.literal(slot)
            elif slot.element in ("imm", "signed", "unsigned"):
                self.fields[slot.field] = random.getrandbits(self.immediate_bits(slot))
            elif slot.field.startswith(("src", "ssrc")):
                self.fields[slot.field] = self.source(slot, slot is special and not self.extension)
            elif slot.field != "vcc":
                self.fields[slot.field] = self.scalar(slot) if slot.files == "s" else self.vector(slot)
        if self.form.encoding == "vopd":
            self.add_first_half()
        if self.form.encoding == "vopd3":
            self.add_other_half()
        if self.form.encoding in ("vop3", "vop3p"):
            self.add_modifiers()
        if self.extension:
            getattr(self, self.extension)()

    def immediate_bits(self, slot):
        if "gpr_idx" in self.name:
            return 4
        return 8 if slot.field != "simm16" else self.random.choice([4, 11, 16])

    def source(self, slot, is_special):
        if slot.files[0] in "va" and not is_special:
            return formats.VGPR0_CODE + self.vector(slot)
        # The assembler makes a literal of any constant for v_cvt_pk_fp8_f16.
        kinds = (
            [self.constant] if "c" in slot.files and not re.match("v_cvt_pk_(fp|bf)8_f16", self.name) else []
        )
        if not kinds or (slot.files != "vc" and not BUS_IS_TAKEN.search(self.name)) or self.name[0] == "s":
            kinds += [self.scalar]
            has_room = self.form.layout.dwords <= (1 if self.generation < 11 else 2)
            if "c" in slot.files and has_room and not self.extension:
                kinds += [] if re.search("readlane|barrier|_fork", self.name) else [self.literal]
        return self.random.choice(kinds)(slot)

    def add_first_half(self):
        """The halves read from different register banks."""
        fields = self.fields
        second = fields["vdst"]
        fields |= {"x_op": self.random.choice([3, 4, 10]), "vdst": second >> 1, "x_vdst": second ^ 0x41}
        fields["x_src0"] = formats.VGPR0_CODE + (fields["src0"] + 1) % 4
        fields["x_vsrc1"] = (fields.get("vsrc1", 0) + 2) % 4

    def add_other_half(self):
        fields = self.fields
        if self.name.endswith(("f32", "f64")) and fields["src0"] >= formats.VGPR0_CODE:
            fields["neg"] = self.random.getrandbits(len(self.form.slots) - 1)
        if "bitop2" in self.name:
            fields["vsrc2"] = self.random.getrandbits(8)
        # With destinations of unlike parity, the assembler would take the shorter format.
        move = {"op": 8, "vdst": 250 + (fields["vdst"] & 1), "src0": 128}
        first, second = (fields, move) if self.name.endswith("f64") else (move, fields)
        self.fields = {f"x_{name}": value for name, value in first.items()} | second

    def add_modifiers(self):
        for name, mask in self.form.masks.items():
            is_fixed = name.startswith("op_sel") and self.form.encoding == "vop3p" and "_dot" in self.name
            # The assembler lets gfx1250's packed f32 forms read only the low dword of a scalar.
            if self.generation == 12 and re.fullmatch("v_pk_.*_f32", self.name) and "op_sel" in name:
                self.bits |= self.random.getrandbits(64) & mask * all(
                    self.fields[slot.field] > 255 for slot in self.form.slots[1:]
                )
            elif is_fixed or (name == "op_sel_hi" and "wmma" in self.name):
                self.bits |= mask * (name == "op_sel_hi")
            elif name in NAMED_VALUES or (self.name.endswith("f8f6f4") and name in ("cbsz", "blgp")):
                value = self.random.randrange(len(NAMED_VALUES.get(name, range(5))))
                self.bits |= sum((value >> at & 1) << bit for at, bit in enumerate(self.form.modifiers[name]))
            elif self.random.random() < 0.6:
                self.bits |= self.random.getrandbits(64) & mask & self.usable_bits(name)
        if "cbsz" in self.form.modifiers:
            self.bits |= formats.MFMA.pack(formats.MFMA.unpack(self.random.getrandbits(64)))

    def usable_bits(self, name):
        """Only the op_sel bits of half registers can be written on gfx11 and later."""
        halves = [slot for slot in self.form.slots if slot.half]
        if name == "op_sel" and self.generation >= 11 and halves:
            return sum(1 << 11 + SOURCE_NUMBERS.get(slot.field, 3) for slot in halves)
        if name == "neg_hi" and "_iu" in self.name:
            return 0
        if name == "neg_lo" and "_iu" in self.name:
            return 3 << 61
        return -1

    def signs(self):
        """The 32-bit forms take the signs that the 64-bit form does, and sext on other sources."""
        if self.form.encoding in ("vop3", "vop3p") or f"{self.name}_e32" != self.row.spelling:
            return {}
        negated = self.rows.named(f"{self.name}_e64").form.modifiers.get("negate", ())
        signs = {}
        for number in {SOURCE_NUMBERS.get(slot.field) for slot in self.form.slots} & {0, 1}:
            for name in ("neg", "abs") if number < len(negated) else ("sext",):
                signs[f"{name}{number}"] = self.random.getrandbits(1)
        return signs

    def extend(self, layout, code, fields):
        self.tail = layout.pack({"src0": self.fields["src0"]} | fields)
        self.fields["src0"] = code

    def dpp(self):
        fields = formats.DPP.unpack(self.random.getrandbits(32))
        fields = {name: fields[name] for name in ("row_mask", "bank_mask", "bound_ctrl", "fi")}
        is_wide = any(slot.dwords > 1 and slot.files != "s" for slot in self.form.slots)
        controls = range(0x150, 0x160) if is_wide else list(dpp.controls(self.generation))[200:]
        fields |= {"dpp_ctrl": self.random.choice(controls), "fi": fields["fi"] * (self.generation >= 11)}
        self.extend(formats.DPP, formats.DPP_CODE, fields | self.signs())

    def dpp8(self):
        code = self.random.choice([formats.DPP8_CODE, formats.DPP8_FI_CODE])
        self.extend(formats.DPP8, code, {"lane_selects": self.random.getrandbits(24)})

    def sdwa(self):
        random = self.random
        fields = {"sel0": random.randrange(7), "sel1": random.randrange(7) * ("vsrc1" in self.fields)}
        if self.form.encoding == "vopc":
            fields |= random.choice([{}, {"has_sdst": 1, "sdst": 10}])
        elif "dst_sel" in self.form.extensions:
            fields |= {"dst_sel": random.randrange(7), "dst_unused": random.randrange(3)}
            fields["clamp"] = random.getrandbits(1)
        else:
            fields["dst_sel"] = 6
        code = random.choice([None, 130] if BUS_IS_TAKEN.search(self.name) else [None, 7, 130])
        if code and "vsrc1" in self.fields and random.getrandbits(1):
            fields["scalar1"], self.fields["vsrc1"] = 1, code
        elif code:
            fields["scalar0"], self.fields["src0"] = 1, code
        takes_signs = code != 130 and not self.name.endswith(("fp8", "bf8"))
        self.extend(formats.SDWA, formats.SDWA_CODE, fields | (self.signs() if takes_signs else {}))

    def memory(self):
        random, fields, form = self.random, self.fields, self.form
        roles = {slot.role: slot for slot in form.slots}
        for slot in form.slots:
            wide = slot._replace(dwords=2) if slot.role == "vaddr" or "gws" in self.name else slot
            code = self.vector(wide) if slot.files == "v" else self.scalar(slot)
            fields[slot.field] = code // formats.FIELD_SCALES.get(slot.field, 1) if slot.files else code % 32
        self.bits = random.getrandbits(64) & sum(form.masks.values())
        self.bits &= ~form.masks.get("scale_offset", 0)
        if roles and "time" not in self.name and form.encoding != "tensor":
            is_unsigned = "buffer" in self.name or (form.encoding == "flat" and self.generation < 12)
            fields["offset"] = random.getrandbits(form.layout.fields["offset"][1].bit_length() - is_unsigned)
        if "data" in roles or "dst" in roles:
            fields |= {"scope": random.randrange(4), "th": random.randrange(3)}
            fields["acc"] = random.getrandbits(1) and not self.row.is_atomic
        if form.encoding == "smem":
            self.scalar_offsets(roles)
        elif form.encoding == "ds":
            fields["gds"] = form.gather("gds", self.bits) or int(
                bool(re.search("gws|ordered|gs_reg", self.name))
            )
            fields["offset1"] = random.getrandbits(8) * bool(roles)
        elif "resource" in roles:
            fields |= {"offen": random.getrandbits(1), "idxen": random.getrandbits(1)}
            fields["vaddr"] *= fields["offen"] | fields["idxen"]
            fields["format"] = random.randrange(1, 64) * (form.encoding == "mtbuf")
            if form.gather("lds", self.bits):
                fields |= {"vdata": 0, "acc": 0}
        elif form.encoding == "tensor":
            fields |= {"dmask": 1, "dim": 1, "address4": 124}
            fields |= random.choice([{}, {"group2": 124, "group3": 124}])
        elif form.encoding != "mubuf":
            self.flat_addresses(roles)

    def scalar_offsets(self, roles):
        if "soffset" not in roles:
            return
        if self.generation >= 11:
            self.fields["soffset"] = self.random.choice([124, self.fields["soffset"]])
        else:
            only_register = {"offset": self.fields["soffset"], "soffset": 0}
            self.fields |= self.random.choice([{"imm": 1, "soe": 1}, {"imm": 1, "soffset": 0}, only_register])

    def flat_addresses(self, roles):
        fields = self.fields
        if "saddr" in roles and self.name != "tensor_save" and self.random.getrandbits(1):
            fields["saddr"] = 127 if self.generation == 9 else 124
        elif "saddr" in roles and "vaddr" in roles and self.form.encoding != "scratch":
            fields["scale_offset"] = self.random.getrandbits(1)
        if self.form.encoding == "scratch":
            fields["sve"] = self.random.getrandbits(1)
            fields["vaddr"] *= fields["sve"]
        if self.row.is_atomic:
            returns = self.random.getrandbits(1) | bool(re.search("csub|ordered", self.name))
            fields |= dict.fromkeys(("glc", "sc0", "th"), returns) | {"vdst": fields["vdst"] * returns}
