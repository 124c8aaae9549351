"""What the rows of MFMA and WMMA instructions have in common."""

from dataclasses import dataclass

from lanewise.formats import rows as formats
from lanewise.formats.rows import Format
from lanewise.matrix.modifiers import Modifiers
from lanewise.matrix.op import MatrixOp
from lanewise.targets import Target

FP8_PAIRS = "fp8_fp8 fp8_bf8 bf8_fp8 bf8_bf8"

# The types that an instruction's field picks, in the order of its codes.
_CHOICES = {
    "f8f6f4": (formats.E4M3, formats.E5M2, formats.E2M3, formats.E3M2, formats.E2M1),
    "f4": (formats.E2M1,),
    "iu8": (formats.U8, formats.I8),
    "iu4": (formats.U4, formats.I4),
}


@dataclass(frozen=True)
class Row:
    """An instruction, by the parts of its name. Its layouts are worked out only when it is asked for."""

    targets: tuple[Target, ...]
    kind: str
    result: str
    m: int
    n: int
    k: int
    inputs: str
    blocks: int = 1

    @property
    def name(self) -> str:
        blocks = f"_{self.blocks}b" if self.blocks > 1 else ""
        return f"v_{self.kind}_{self.result}_{self.m}x{self.n}x{self.k}{blocks}_{self.inputs}"

    @property
    def aliases(self) -> tuple[str, ...]:
        """Other names that the assembler takes."""
        return ()

    def build(self, target: Target, wave_size: int, modifiers: Modifiers) -> MatrixOp:
        raise NotImplementedError

    def input_formats(self, target: Target, modifiers: Modifiers, codes: list[int]) -> list[Format]:
        """A's and B's. `codes` are the instruction's fields that pick them, or zeros."""
        names = self.inputs.split("_")
        return [
            modifiers.format(keyword, _CHOICES.get(name) or [formats.find_format(name, target.fp8)], code)
            for keyword, name, code in zip(
                ("a_format", "b_format"), (names[0], names[-1]), codes, strict=True
            )
        ]

    def format_codes(self, modifiers: Modifiers, *fields: str) -> list[int]:
        return [modifiers.number(name, len(_CHOICES[self.inputs])) for name in fields]


def bits(kind: str, start: int, stop: int) -> str:
    """The bits that count from `start` up to `stop`, which are powers of two: ("l", 4, 32) is "l4 l3 l2"."""
    return " ".join(
        f"{kind}{place}" for place in reversed(range(start.bit_length() - 1, stop.bit_length() - 1))
    )


def deal(k: int, run: int, first_lane: int, wave_size: int) -> str:
    """The bits of k when it is dealt in runs to the groups of `first_lane` lanes, round after round."""
    slots = k * first_lane // wave_size
    run = min(run, slots)
    return f"{bits('e', run, slots)} {bits('l', first_lane, wave_size)} {bits('e', 1, run)}"


def run_of(format: Format) -> int:
    """How many consecutive k a lane holds at most on CDNA and gfx1250: 16 bytes, or 32 of fp6 and fp4."""
    return 128 // format.bits if format.bits >= 8 else 32


def fixed_to(kind: str, start: int, stop: int, value: int) -> dict[str, int]:
    """The same bits as `bits` names, set so that they spell `value`."""
    return {name: value >> i & 1 for i, name in enumerate(reversed(bits(kind, start, stop).split()))}
