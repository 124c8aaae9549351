"""
The bit fields of every instruction format, as LLVM's AMDGPU backend defines them.

Each string is one dword, from its high bit down. Bare digits are the bits that identify the format,
`name:n` is a field of n bits, and `_:n` is ignored. A field whose name starts with `v` numbers a VGPR.
"""

from collections.abc import Mapping

from lanewise.targets import GFX942, GFX950, GFX1100, GFX1201, GFX1250, Target

LITERAL_CODE = 255
WIDE_LITERAL_CODE = 254
VGPR0_CODE = 256


class Layout:
    def __init__(self, *dwords: str, also: str = "", at: int = 0) -> None:
        """`also` gives some bits of dword `at` a second reading, which some opcodes use."""
        self.dwords = len(dwords)
        self.mask = self.match = 0
        self.fields: dict[str, tuple[int, int]] = {}
        """The first bit of each field, and its mask once shifted down."""
        for index, dword in (*enumerate(dwords), (at, also or "_:32")):
            position = 32 * (index + 1)
            for item in dword.split():
                name, _, width = item.partition(":")
                bits = len(item) if item.isdigit() else int(width or 1)
                position -= bits
                if item.isdigit():
                    self.mask |= (1 << bits) - 1 << position
                    self.match |= int(item, 2) << position
                elif name != "_":
                    self.fields[name] = (position, (1 << bits) - 1)
            if position != 32 * index:
                raise ValueError(f"{dword!r} does not cover 32 bits.")
        self._places = [(name, *place) for name, place in self.fields.items()]

    def unpack(self, bits: int) -> dict[str, int]:
        return {name: bits >> start & mask for name, start, mask in self._places}

    def pack(self, values: Mapping[str, int], bits: int = 0) -> int:
        """`bits` with the format's mark, and with those of `values` that name one of its fields."""
        for name in values:
            if name in self.fields:
                start, mask = self.fields[name]
                bits = bits & ~(mask << start) | (values[name] & mask) << start
        return bits | self.match


# fmt: off
_COMMON = {
    "sop1": Layout("101111101 sdst:7 op:8 ssrc0:8"),
    "sopc": Layout("101111110 op:7 ssrc1:8 ssrc0:8"),
    "sopp": Layout("101111111 op:7 simm16:16"),
    "sopk": Layout("1011 op:5 sdst:7 simm16:16"),
    "sop2": Layout("10 op:7 sdst:7 ssrc1:8 ssrc0:8"),
    "vop1": Layout("0111111 vdst:8 op:8 src0:9"),
    "vopc": Layout("0111110 op:8 vsrc1:8 src0:9"),
    "vop2": Layout("0 op:6 vdst:8 vsrc1:8 src0:9"),
}
_VOP3 = ("op:10 clamp op_sel:4 abs:3 vdst:8", "neg:3 omod:2 src2:9 src1:9 src0:9")
_VOP3P = ("op:7 clamp op_sel_hi2 op_sel:3 neg_hi:3 vdst:8", "neg_lo:3 op_sel_hi:2 src2:9 src1:9 src0:9")
_CARRY_OUT = "_:17 sdst:7 _:8"
_DS_REGISTERS = "vdst:8 vdata1:8 vdata:8 vaddr:8"
_SEGMENTS = {"flat": "00", "scratch": "01", "global": "10"}

_GFX9 = _COMMON | {
    "vop3p": Layout(f"110100111 {_VOP3P[0]}", _VOP3P[1]),
    "vop3":  Layout(f"110100 {_VOP3[0]}", _VOP3[1], also=_CARRY_OUT),
    "smem":  Layout("110000 op:8 imm glc _ soe _ sdata:7 sbase:6", "soffset:7 _:4 offset:21"),
    "ds":    Layout("110110 acc op:8 gds offset1:8 offset:8", _DS_REGISTERS),
    **{name: Layout(f"110111 sc1 op:7 nt sc0 {bits} sve offset:13", "vdst:8 acc saddr:7 vdata:8 vaddr:8")
       for name, bits in _SEGMENTS.items()},
    "mubuf": Layout("111000 _ op:7 nt lds sc1 sc0 idxen offen offset:12",
                    "ssoffset:8 acc _:2 srsrc:5 vdata:8 vaddr:8"),
    "mtbuf": Layout("111010 format:7 op:4 sc0 idxen offen offset:12",
                    "ssoffset:8 acc nt sc1 srsrc:5 vdata:8 vaddr:8"),
}
_RDNA = _COMMON | {
    "vop3p":   Layout(f"11001100 _ {_VOP3P[0]}", _VOP3P[1]),
    "vop3":    Layout(f"110101 {_VOP3[0]}", _VOP3[1], also=_CARRY_OUT),
    # The plain names are those of the second half, whose opcodes include the first's.
    "vopd":    Layout("110010 x_op:4 op:5 x_vsrc1:8 x_src0:9", "x_vdst:8 vdst:7 vsrc1:8 src0:9"),
    "ds":      Layout("110110 op:8 gds _ offset1:8 offset:8", _DS_REGISTERS),
    "vinterp": Layout("11001101 _ op:7 _:16", "_:32"),
    "ldsdir":  Layout("11001110 _:2 op:2 _:20"),
    "export":  Layout("111110 _:26", "_:32"),
}
_GFX11_BUFFER = "ssoffset:8 idxen offen tfe srsrc:5 vdata:8 vaddr:8"
_GFX11 = _RDNA | {
    "smem":  Layout("111101 op:8 _:3 glc dlc sdata:7 sbase:6", "soffset:7 _:4 offset:21"),
    **{name: Layout(f"110111 _ op:7 {bits} slc glc dlc offset:13", "vdst:8 sve saddr:7 vdata:8 vaddr:8")
       for name, bits in _SEGMENTS.items()},
    "mubuf": Layout("111000 op:8 _:3 glc dlc slc offset:12", _GFX11_BUFFER),
    "mtbuf": Layout("111010 format:7 op:4 glc dlc slc offset:12", _GFX11_BUFFER),
    "image": Layout("111100 op:8 _:17 extra_dword", "_:32"),
}
_GFX12_BUFFER = ("idxen offen format:7 th:3 scope:2 _:2 srsrc:5 _:3 vdata:8", "offset:24 vaddr:8")
_GFX12 = _RDNA | {
    "smem":   Layout("111101 _ th:2 scope:2 _:2 op:6 sdata:7 sbase:6", "soffset:7 _ offset:24"),
    **{name: Layout(f"111011 {bits} _:2 op:8 _:7 saddr:7", "_ vdata:8 th:3 scope:2 sve _:9 vdst:8",
                    "offset:24 vaddr:8")
       for name, bits in _SEGMENTS.items()},
    "mtbuf":  Layout("110001 _:3 tfe 1000 op:4 _:7 soffset:7", *_GFX12_BUFFER),
    "mubuf":  Layout("110001 _:3 tfe op:8 _:7 soffset:7", *_GFX12_BUFFER),
    "image":  Layout("110100 _:4 op:8 _:14", "_:32", "_:32"),
    "sample": Layout("111001 _:4 op:8 _:14", "_:32", "_:32"),
}
_GFX1250 = _COMMON | {
    "vop3p":  Layout(f"11001100 {_VOP3P[0].replace('op:7', 'op:8')}", _VOP3P[1]),
    "vopd3":  Layout("11001111 x_op:6 op:6 _:3 x_src0:9", "x_vsrc2:8 x_vsrc1:8 _ neg:3 x_neg:3 src0:9",
                     "vdst:8 vsrc2:8 vsrc1:8 x_vdst:8"),
    **{name: _RDNA[name] for name in ("vop3", "vopd", "ds")},
    "smem":   Layout("111101 _ th:2 scope:2 nv _ op:6 sdata:7 sbase:6", "soffset:7 scale_offset offset:24"),
    **{name: Layout(f"111011 {bits} _:2 op:8 _:6 nv saddr:7",
                    "_ vdata:8 th:3 scope:2 sve scale_offset _:8 vdst:8", "offset:24 vaddr:8")
       for name, bits in _SEGMENTS.items()},
    "mubuf":  Layout("110001 _:3 tfe op:8 _:6 nv soffset:7", *_GFX12_BUFFER),
    # The image format. Its `dmask`, `dim` and `address4` mean nothing here.
    "tensor": Layout("110100 dmask:4 op:8 _:6 nv _:4 dim:3", "address4:8 _ th:3 scope:2 _:18",
                     "group3:8 group2:8 group1:8 group0:8"),
}

# These follow a vector ALU instruction whose src0 holds their code.
DPP = Layout("row_mask:4 bank_mask:4 abs1 neg1 abs0 neg0 bound_ctrl fi _ dpp_ctrl:9 src0:8")
DPP8 = Layout("lane_selects:24 src0:8")
SDWA = Layout("scalar1 _ abs1 neg1 sext1 sel1:3 scalar0 _ abs0 neg0 sext0 sel0:3 "
              "omod:2 clamp dst_unused:2 dst_sel:3 src0:8", also="_:16 has_sdst sdst:7 _:8")
DPP_CODE, DPP8_CODE, DPP8_FI_CODE, SDWA_CODE = 250, 233, 234, 249

# MFMA's reading of VOP3P. These bits move operands to the accumulation registers.
MFMA = Layout("_:16 acc_cd _:15", "_:3 acc_b acc_a _:27")
# fmt: on

# Where two formats match an instruction, it has the earlier one.
_ENCODINGS = {GFX942: _GFX9, GFX950: _GFX9, GFX1100: _GFX11, GFX1201: _GFX12, GFX1250: _GFX1250}
DUAL_ENCODINGS = frozenset({"vopd", "vopd3"})
GRAPHICS_ENCODINGS = frozenset({"vinterp", "ldsdir", "export", "image", "sample"})
# Fields that count registers in pairs or fours.
FIELD_SCALES = {"sbase": 2, "srsrc": 4}


def encodings(target: Target) -> Mapping[str, Layout]:
    return _ENCODINGS[target]


def identify(layouts: Mapping[str, Layout], first_dword: int) -> str | None:
    for name, layout in layouts.items():
        if first_dword & layout.mask == layout.match:
            return name
    return None
