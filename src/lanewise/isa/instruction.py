"""A decoded instruction, with the differences between encodings and generations taken out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

# One numbering serves all targets. It is gfx9's, plus the null register of later generations.
VCC_INDEX = 106
TTMP0_INDEX = 108
M0_INDEX = 124
NULL_INDEX = 125
EXEC_INDEX = 126
SCALAR_REGISTER_COUNT = 128
VSKIP_INDEX = SCALAR_REGISTER_COUNT
"""MODE's VSKIP bit is kept as one more scalar register, which no operand can name."""
AGPR0_INDEX = 256
BANK_VGPRS = 256
"""As many as an operand field can number."""
NAMED_BARRIERS = 16
CACHE_MODIFIERS = ("glc", "slc", "dlc", "sc0", "nt", "sc1", "th", "scope", "nv")
"""In the order that the assembler wants."""


class File(Enum):
    VECTOR = auto()
    """v0 and up. gfx9's accumulation registers follow from AGPR0_INDEX."""
    SCALAR = auto()
    CONSTANT = auto()
    """An inline constant, a literal, an immediate field or an aperture such as src_shared_base."""
    CONDITION = auto()
    """A flag read as a number. The operand's index is a Condition."""


class Condition(Enum):
    VCCZ = 251
    EXECZ = 252
    SCC = 253


# The high halves of flat addresses that mean LDS and scratch. No process has memory there.
SHARED_APERTURE = 0x1000_0000
PRIVATE_APERTURE = 0x2000_0000


class Part(NamedTuple):
    """The bits of a register that SDWA, op_sel or a half register picks."""

    start: int
    bits: int


class Operand(NamedTuple):
    file: File
    index: int = 0  # type: ignore[assignment]
    dwords: int = 1
    value: int = 0
    """A constant's bits, unsigned, as the instruction sees them: `1.0` is 0x3c00 to an f16 operand."""
    neg: bool = False
    abs: bool = False
    sext: bool = False
    part: Part | None = None
    indexed: bool = False
    """M0 is added to the register number, as between s_set_gpr_idx_on and s_set_gpr_idx_off."""
    slot: int | None = None
    """Set by an engine that shares code between instructions: `index` and `value` come at run time."""


class Unit(Enum):
    """What executes an instruction. It is the class by which hazards are stated."""

    SALU = auto()
    VALU = auto()
    TRANSCENDENTAL = auto()
    MATRIX = auto()
    SCALAR_MEMORY = auto()
    VECTOR_MEMORY = auto()
    LDS = auto()
    CONTROL = auto()
    """Branches, barriers, waits, nops and messages."""


class Flow(Enum):
    """Where execution goes next."""

    NEXT = auto()
    JUMP = auto()
    BRANCH = auto()
    """To `destination`, or to the next instruction."""
    CALL = auto()
    """To `destination` or, if that is None, an address in registers. It comes back to the next one."""
    INDIRECT = auto()
    END = auto()


class Mode(NamedTuple):
    """The fields of the MODE register that change results. The defaults are HIP's."""

    round_f32: int = 0
    round_f16_f64: int = 0
    """0 nearest even, 1 up, 2 down, 3 toward zero."""
    denormals_f32: int = 3
    denormals_f16_f64: int = 3
    """Bit 0 keeps subnormal inputs, and bit 1 subnormal results."""
    dx10_clamp: bool = True
    ieee: bool = True
    fp16_overflow: bool = False


@dataclass(frozen=True, eq=False)
class Instruction:
    """
    `operands` are named by role. Those that an encoding leaves implicit but its text shows (vcc in
    the 32-bit forms) are present, and those written `off` are absent.

    | Kind | Operands |
    |---|---|
    | Scalar ALU | `dst`, `src0`, `src1`, `src2`; SOPK's immediate is an extended constant source |
    | Vector ALU | `dst`, `mask` (a comparison's or a carry's result), `src0`, `src1`, `src2` |
    | Scalar memory | `dst` or `data`, `base`, `soffset`, `offset` |
    | Flat, global, scratch | `dst`, `data`, `vaddr`, `saddr`, `offset` |
    | Buffer | `dst`, `data`, `vaddr`, `resource`, `soffset`, `offset` |
    | LDS | `dst`, `data`, `data1`, `vaddr`, `offset`, `offset1` |
    | Asynchronous copies | `lds_dst` or `lds_src` (an address in LDS), `vaddr`, `saddr`, `offset` |
    | Tensor | `group0` to `group3` of the descriptor, of which the last two may be the null register |

    A scaled MFMA or WMMA also has `scale_a` and `scale_b`. Offsets are constants, sign-extended to 32 bits.
    `modifiers` holds the other fields by LLVM's names (`clamp`, `dpp_ctrl`, `glc`, `simm16`), and leaves
    out those that are zero.
    """

    mnemonic: str
    """LLVM's name on this target, without `_e32`, `_e64`, `_dpp` or `_sdwa`."""
    encoding: str
    """Such as `sop2`, `vop3`, `vop3p`, `ds` or `global`."""
    unit: Unit
    operands: Mapping[str, Operand] = field(default_factory=dict)
    modifiers: Mapping[str, int] = field(default_factory=dict)
    address: int = 0
    """Counted from the start of the loaded code object."""
    size: int = 4
    flow: Flow = Flow.NEXT
    destination: int | None = None
    counters: tuple[str, ...] = ()
    """The wait counters that it raises until it completes, such as `vmcnt` or `dscnt`."""
    mode: Mode = field(default_factory=Mode)
    """MODE as it is when this instruction runs."""
    pair: "Instruction | None" = None
    """The second half of a dual-issue instruction. Both halves read before either writes."""
    bits: int = 0
    """Its bytes, as a little-endian number. They are for showing it: meanings have no use for them."""
    skippable: bool = False
    """An s_setvskip before it may have switched vector instructions off."""
    original: "Instruction | None" = field(default=None, init=False, repr=False)
    """What `moved` made it from, so that work on one serves all its copies. `replace` forgets it."""

    def modifier(self, name: str) -> int:
        return self.modifiers.get(name, 0)

    def moved(self, address: int) -> "Instruction":
        """The same bytes at another address. It takes a fraction of the constructor's time."""
        copy = object.__new__(Instruction)
        fields = vars(copy)
        fields.update(vars(self))
        fields["address"], fields["original"] = address, self.original or self
        if self.destination is not None:
            fields["destination"] += address - self.address
        if self.pair:
            fields["pair"] = self.pair.moved(address)
        return copy
