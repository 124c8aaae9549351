"""`v_cvt_scalef32_*`: narrowing divides by a power of two, and widening multiplies by it.

The power is the exponent field of an f32, read as an e8m0, so 255 acts as a NaN in the data.
A mnemonic spells the rest: `sr` for stochastic rounding, the count, the result's format and the source's.
"""

from typing import NamedTuple

from lanewise.errors import UnsupportedError
from lanewise.formats.conversion import decode
from lanewise.formats.rows import E8M0, F32, Format, find_format
from lanewise.ir import f32, f64, u32
from lanewise.isa.forms import meaning
from lanewise.isa.forms.kinds import field_at, float_bits, float_value, pack_fields, source_value
from lanewise.isa.forms.operands import Destination, Source
from lanewise.isa.forms.registry import allow_only
from lanewise.isa.instruction import Instruction, Mode
from lanewise.isa.meanings.bits import next_random
from lanewise.isa.meanings.floating.precision import Precision
from lanewise.isa.meanings.floating.small_floats import inserted, leading_bits, small_code
from lanewise.isa.wave import Wave
from lanewise.targets import Target

_COUNTS = {"pk": 2, "pk8": 8, "pk16": 16, "pk32": 32, "2xpk16": 32}

WIDE = ("f32", "f16", "bf16")
_FORMS = [
    *(f"{wide}_{small}" for wide in ("f32", "f16") for small in ("fp8", "bf8")),
    *(f"pk_{wide}_{small}" for wide in WIDE for small in ("fp8", "bf8", "fp4")),
    *(f"pk32_{wide}_{small}" for wide in WIDE for small in ("fp6", "bf6")),
    *(f"{form}_{wide}" for form in ("pk_fp8", "pk_bf8", "pk_fp4") for wide in WIDE),
    *(f"sr_{form}_{wide}" for form in ("fp8", "bf8", "pk_fp4", "pk32_fp6", "pk32_bf6") for wide in WIDE),
    *(f"pk32_{small}_{wide}" for small in ("fp6", "bf6") for wide in ("f16", "bf16")),
    *("2xpk16_fp6_f32", "2xpk16_bf6_f32"),
    # gfx1250's. That they too ignore the scale's mantissa is assumed.
    *(
        f"{rounding}{form}_{wide}"
        for rounding in ("", "sr_")
        for form in ("pk8_fp8", "pk8_bf8", "pk8_fp4", "pk16_fp6", "pk16_bf6")
        for wide in WIDE
    ),
]


class Conversion(NamedTuple):
    source: Format
    result: Format
    length: int
    stochastic: bool

    @classmethod
    def spelled(cls, mnemonic: str, target: Target) -> "Conversion":
        *words, result, source = mnemonic.split("_")
        formats = find_format(source, target.fp8), find_format(result, target.fp8)
        return cls(*formats, _COUNTS.get(words[-1], 1), "sr" in words)

    def widen(self, codes: list[u32], exponent: u32, mode: Mode) -> list[u32]:
        Precision(self.result, mode).require_nearest()
        # To saturate, a result must still be finite when it is narrowed.
        kind = f64 if mode.fp16_overflow else f32
        scale = decode(exponent, E8M0).to(kind)
        return [float_bits(decode(c, self.source).to(kind) * scale, self.result, mode).to(u32) for c in codes]

    def narrow(
        self, codes: list[u32], exponent: u32, seed: u32 | None, mode: Mode, target: Target
    ) -> list[u32]:
        inverse = decode(2 * E8M0.bias - exponent, E8M0)
        results = []
        for code in codes:
            value = float_value(code, self.source, mode)
            random = None if seed is None else leading_bits(seed, self.source, self.result)
            results.append(
                small_code((value * inverse).with_sign_of(value), self.result, mode, target, random)
            )
            if seed is not None:
                seed = next_random(seed)
        return results


@meaning(*(f"v_cvt_scalef32_{form}" for form in _FORMS))
def convert_with_scale(wave: Wave, instruction: Instruction) -> None:
    """The sources are the data, in one operand or interleaved from two, then any seed, then the scale."""
    allow_only(instruction, ["op_sel"])
    conversion = Conversion.spelled(instruction.mnemonic, wave.target)
    source, result, count, stochastic = conversion
    operands = [
        instruction.operands[role] for role in ("src0", "src1", "src2") if role in instruction.operands
    ]
    data_operands = len(operands) - 1 - stochastic
    if any(o.neg or o.abs for o in operands[:data_operands] if source is not F32 or o.dwords > 1):
        raise UnsupportedError(f"{instruction.mnemonic} is not implemented with neg or abs on packed data.")

    # Where the data or the result is less than a register, op_sel's low or high bits pick its place.
    selects, result_bits = instruction.modifier("op_sel"), count * result.bits
    source_place, result_place = selects & 3, selects >> (2 if result_bits == 8 else 3)
    readers = [Source(wave, operand) for operand in operands]
    if source_place * count * source.bits >= 32 or result_place * result_bits >= 32:
        raise UnsupportedError(f"{instruction.mnemonic}'s op_sel picks a place that is past the register.")
    old, destination = (
        Source(wave, instruction.operands["dst"]),
        Destination(wave, instruction.operands["dst"], instruction),
    )

    for lanes in wave.lanes():
        dwords = [
            [source_value(dword, u32, operand, instruction.mode) for dword in read.dwords(lanes)]
            for operand, read in zip(operands, readers, strict=True)
        ]
        data = [dword for group in zip(*dwords[:data_operands], strict=True) for dword in group]
        codes = [field_at(data, (source_place * count + n) * source.bits, source.bits) for n in range(count)]
        exponent = dwords[-1][0] >> F32.mantissa & 0xFF
        if result.bits > source.bits:
            results = conversion.widen(codes, exponent, instruction.mode)
        else:
            seed = dwords[-2][0] if stochastic else None
            results = conversion.narrow(codes, exponent, seed, instruction.mode, wave.target)
        written = pack_fields(results, result.bits)
        if result_bits < 32:
            written = [inserted(old.dwords(lanes)[0], written[0], result_place, result_bits)]
        destination(lanes, written)
