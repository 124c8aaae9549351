"""Products of narrow floats, added to a wider one: mixed multiply-adds and dot products."""

from lanewise.errors import UnsupportedError
from lanewise.formats.conversion import decode
from lanewise.formats.rows import BF16, E4M3, E5M2, F16, F32, Format
from lanewise.ir import Float, Int, f32, u16, u32
from lanewise.isa.forms import Clamp, valu
from lanewise.isa.forms.kinds import clamped, float_bits, float_value
from lanewise.isa.instruction import Instruction, Mode
from lanewise.isa.meanings.floating.conversions import pair_of
from lanewise.isa.meanings.floating.precision import Precision
from lanewise.targets import Target

_MODIFIERS = ("op_sel_hi", "neg_lo", "neg_hi")
_ADDEND = 2


def _has(instruction: Instruction, modifier: str, source: int) -> bool:
    return bool(instruction.modifier(modifier) >> source & 1)


def _with_signs(value: f32, instruction: Instruction, source: int) -> f32:
    """For a source that is one number, neg_hi takes the absolute value."""
    value = abs(value) if _has(instruction, "neg_hi", source) else value
    return -value if _has(instruction, "neg_lo", source) else value


def _half_format(instruction: Instruction) -> Format:
    return BF16 if instruction.mnemonic.endswith("bf16") else F16


def _mixed_fma(sources: list[u32], instruction: Instruction, mode: Mode) -> Float:
    """op_sel_hi makes a source an f16 or a bf16, and op_sel then picks its half."""
    values = []
    for number, bits in enumerate(sources):
        if _has(instruction, "op_sel_hi", number):
            value = float_value(
                bits >> 16 * _has(instruction, "op_sel", number), _half_format(instruction), mode
            )
        else:
            value = float_value(bits, F32, mode)
        values.append(_with_signs(value, instruction, number))
    return Precision(F32, mode).fma(*values)


@valu("v_fma_mix_f32", "v_fma_mix_f32_bf16", modifiers=_MODIFIERS)
def mixed_fma(a: u32, b: u32, c: u32, instruction: Instruction, mode: Mode) -> f32:
    return _mixed_fma([a, b, c], instruction, mode).view(f32)


@valu("v_fma_mixlo_f16", "v_fma_mixhi_f16", "v_fma_mixlo_bf16", "v_fma_mixhi_bf16", modifiers=_MODIFIERS)
def mixed_fma_to_half(
    a: u32, b: u32, c: u32, old: u32, instruction: Instruction, mode: Mode, clamp: Clamp
) -> u32:
    """It rounds to f32 and then to f16, as the pair of operations that LLVM replaces with it does."""
    total = _mixed_fma([a, b, c], instruction, mode)
    half = float_bits(clamped(total, mode) if clamp else total, _half_format(instruction), mode)
    return pair_of(old, half) if "mixhi" in instruction.mnemonic else pair_of(half, old >> 16)


def _dot(a: list[f32], b: list[f32], c: f32, target: Target, mode: Mode, *formats: Format) -> Int:
    """MODE flushes nothing here."""
    from lanewise.matrix.rules import dot

    Precision(formats[-1], mode).require_nearest()
    if mode.fp16_overflow and formats[-1] is not F32:
        raise UnsupportedError("A dot product with a 16-bit result is not implemented with FP16_OVFL set.")
    total = dot(target, a, b, c, *formats)
    if total is not None and formats[-1] is F32:
        return total.view(u32)  # The rule's NaNs are the chip's, bit for bit.
    if total is None:  # Assumed: the fused multiply-adds that LLVM replaces with it.
        total = c
        for x, y in zip(a, b, strict=True):
            total = x.fma(y, total)
    return float_bits(total, formats[-1], Mode())


def _pair(bits: u32, format: Format, instruction: Instruction, source: int, target: Target) -> list[f32]:
    if instruction.encoding != "vop3p":
        # A source's own modifiers have reached the high half. LLVM takes them to reach both.
        operand, low = instruction.operands[f"src{source}"], decode(bits, format)
        low = abs(low) if operand.abs else low
        return [-low if operand.neg else low, decode(bits >> 16, format)]
    picks = [_has(instruction, name, source) for name in ("op_sel", "op_sel_hi")]
    if picks != [False, True] and target.generation < 12:
        raise UnsupportedError(f"op_sel does not work on {instruction.mnemonic} before gfx12.")
    low, high = (decode(bits >> 16 * pick, format) for pick in picks)
    return [
        -low if _has(instruction, "neg_lo", source) else low,
        -high if _has(instruction, "neg_hi", source) else high,
    ]


def _declare_dot2(format: Format) -> None:
    names = (f"v_{form}_f32_{format}" for form in ("dot2", "dot2c", "dot2acc"))

    @valu(*names, modifiers=_MODIFIERS)
    def dot2(
        a: u32, b: u32, c: u32, clamp: Clamp, instruction: Instruction, target: Target, mode: Mode
    ) -> u32:
        # rocjitsu ignores clamp on f16, and HIP's own test of amd_mixed_dot expects 14 with it set.
        if clamp and format is not F16:
            raise UnsupportedError(f"{instruction.mnemonic} is not implemented with an output modifier.")
        # LLVM negates the addend by setting both bits.
        negated = _has(instruction, "neg_lo", _ADDEND)
        if _has(instruction, "neg_hi", _ADDEND) and not negated:
            raise UnsupportedError(f"{instruction.mnemonic} is not implemented with neg_hi alone on src2.")
        x, y = (_pair(bits, format, instruction, n, target) for n, bits in enumerate((a, b)))
        addend = -c.view(f32) if negated else c.view(f32)
        return _dot(x, y, addend, target, mode, format, format, F32).to(u32)

    @valu(f"v_dot2_{format}_{format}")
    def narrow_dot2(a: u32, b: u32, c: u16, instruction: Instruction, target: Target, mode: Mode) -> u16:
        x, y = (_pair(bits, format, instruction, n, target) for n, bits in enumerate((a, b)))
        return _dot(x, y, decode(c.to(u32), format), target, mode, format, format, format).to(u16)


def _declare_dot4(mnemonic: str, *formats: Format) -> None:
    @valu(mnemonic, modifiers=_MODIFIERS)
    def dot4(a: u32, b: u32, c: u32, instruction: Instruction, target: Target, mode: Mode) -> u32:
        x, y = (
            [decode(bits >> 8 * byte, format) for byte in range(4)]
            for bits, format in zip((a, b), formats, strict=True)
        )
        return _dot(x, y, _with_signs(c.view(f32), instruction, _ADDEND), target, mode, *formats, F32).to(u32)


_declare_dot2(F16)
_declare_dot2(BF16)
_declare_dot4("v_dot4_f32_fp8_fp8", E4M3, E4M3)
_declare_dot4("v_dot4_f32_fp8_bf8", E4M3, E5M2)
_declare_dot4("v_dot4_f32_bf8_fp8", E5M2, E4M3)
_declare_dot4("v_dot4_f32_bf8_bf8", E5M2, E5M2)
