"""Conversions to and from fp8 and bf8, and those that round stochastically.

The rules are rocjitsu's. It fitted them to recordings on gfx1201, and elsewhere they are its model.
"""

import math

from lanewise.errors import UnsupportedError
from lanewise.formats.conversion import Rounding, decode, encode
from lanewise.formats.rows import BF16, F16, F32, OCP_FAMILY, UE5M3, Format, find_format
from lanewise.ir import f32, select, u16, u32, u64
from lanewise.isa.forms import Clamp, f16, valu
from lanewise.isa.forms.kinds import float_bits, float_value, join
from lanewise.isa.instruction import Instruction, Mode
from lanewise.isa.meanings.floating.conversions import pair_of
from lanewise.targets import Target


def small_code(value: f32, format: Format, mode: Mode, target: Target, seed: u32 | None = None) -> u32:
    """To nearest even whatever MODE says, or stochastically. With FP16_OVFL set, overflow saturates."""
    rounding = Rounding.NEAREST_EVEN if seed is None else Rounding.STOCHASTIC
    if not format.signed:
        value = abs(value)
    code = encode(value, format, rounding, mode.fp16_overflow, seed)
    if format not in (*OCP_FAMILY, UE5M3):
        return code
    if mode.fp16_overflow and target.generation >= 12:  # Infinity does not saturate there.
        code += (abs(value) == math.inf).to(u32)
    assert format.nan_code
    return select(value.is_nan(), format.nan_code | format.sign_mask, code)


def leading_bits(seed: u32, source: Format, result: Format) -> u32:
    """As many of the seed's bits as a normal number loses."""
    return seed & -(1 << 32 - source.mantissa + result.mantissa)


def inserted(old: u32, field: u32, place: int, bits: int) -> u32:
    return old & ~u32((1 << bits) - 1 << place * bits) | field << place * bits


def _declare_eight_bits(name: str) -> None:
    def chosen(target: Target, clamp: bool) -> Format:
        """gfx1250 gives the clamp bit of some fp8 forms another use."""
        if clamp and (name != "fp8" or not target.has_e5m3):
            raise UnsupportedError(f"On {target}, conversions of {name} are not implemented with clamp.")
        return UE5M3 if clamp else find_format(name, target.fp8)

    @valu(f"v_cvt_f32_{name}", modifiers=("byte_sel",))
    def widen(codes: u32, instruction: Instruction, target: Target, clamp: Clamp) -> f32:
        return decode(codes >> 8 * instruction.modifier("byte_sel"), chosen(target, clamp))

    @valu(f"v_cvt_f16_{name}", modifiers=("byte_sel",), own_selects=0b0011)
    def widen_to_half(codes: u32, instruction: Instruction, target: Target) -> f16:
        return widen(codes, instruction, target, False)

    @valu(f"v_cvt_pk_f16_{name}")
    def widen_to_halves(codes: u32, mode: Mode, target: Target) -> u32:
        values = [decode(codes >> shift, chosen(target, False)) for shift in (0, 8)]
        return pair_of(*(float_bits(value, F16, mode) for value in values))

    @valu(f"v_cvt_pk_{name}_f16")
    def narrow_halves(halves: u32, instruction: Instruction, mode: Mode, target: Target, clamp: Clamp) -> u16:
        if instruction.operands["src0"].neg or instruction.operands["src0"].abs:
            raise UnsupportedError(
                f"{instruction.mnemonic} is not implemented with neg or abs on packed data."
            )
        values = [float_value(halves >> shift & 0xFFFF, F16, mode) for shift in (0, 16)]
        low, high = (small_code(value, chosen(target, clamp), mode, target) for value in values)
        return (low | high << 8).to(u16)

    @valu(f"v_cvt_sr_{name}_f16", modifiers=("byte_sel",), own_selects=0b1100)
    def narrow_half(
        value: f16, seed: u32, old: u32, instruction: Instruction, mode: Mode, target: Target
    ) -> u32:
        """It is assumed to use the seed as the scaled forms do."""
        format = chosen(target, False)
        code = small_code(value, format, mode, target, leading_bits(seed, F16, format))
        return inserted(old, code, instruction.modifier("byte_sel"), 8)

    @valu(f"v_cvt_pk_f32_{name}")
    def widen_pair(codes: u32, mode: Mode, target: Target) -> u64:
        values = [decode(codes >> shift, find_format(name, target.fp8)) for shift in (0, 8)]
        return join([float_bits(value, F32, mode).to(u32) for value in values]).to(u64)

    @valu(f"v_cvt_pk_{name}_f32", own_selects=0b1000)
    def narrow_pair(
        a: f32, b: f32, old: u32, instruction: Instruction, mode: Mode, target: Target, clamp: Clamp
    ) -> u32:
        low, high = (small_code(value, chosen(target, clamp), mode, target) for value in (a, b))
        return inserted(old, low | high << 8, instruction.modifier("op_sel") >> 3, 16)

    @valu(f"v_cvt_sr_{name}_f32", modifiers=("byte_sel",), own_selects=0b1100)
    def narrow(
        value: f32, seed: u32, old: u32, instruction: Instruction, mode: Mode, target: Target, clamp: Clamp
    ) -> u32:
        format = chosen(target, clamp)
        if target.generation >= 12:  # Earlier chips use more of the seed for a subnormal result.
            seed = leading_bits(seed, F32, format)
        byte = instruction.modifier("byte_sel") | instruction.modifier("op_sel") >> 2
        return inserted(old, small_code(value, format, mode, target, seed), byte, 8)


def _declare_stochastic_half(format: Format) -> None:
    @valu(f"v_cvt_sr_{format}_f32")
    def narrow(value: f32, seed: u32, mode: Mode) -> u16:
        code = encode(value, format, Rounding.STOCHASTIC, random=leading_bits(seed, F32, format))
        if mode.fp16_overflow:
            code -= ((code & 0x7FFF > format.max_code) & (abs(value) < math.inf)).to(u32)
        return select(value.is_nan(), code | 0x7FFF, code).to(u16)

    @valu(f"v_cvt_sr_pk_{format}_f32")
    def narrow_pair(low: f32, high: f32, seeds: u32, mode: Mode) -> u32:
        """Each takes its own half of the seed. For f16, the top 13 bits of that are assumed."""
        return pair_of(narrow(low, seeds << 16, mode), narrow(high, seeds, mode))


_declare_eight_bits("fp8")
_declare_eight_bits("bf8")
_declare_stochastic_half(F16)
_declare_stochastic_half(BF16)
