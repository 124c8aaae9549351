"""Instructions whose results are approximate, or rest on an assumption that no recording has confirmed."""

import functools
import re

from lanewise.isa.decoding.traits import unit
from lanewise.isa.instruction import Unit
from lanewise.targets import GFX942, GFX950, GFX1100, GFX1201, GFX1250, TARGETS, Target

_CDNA = (GFX942, GFX950)
# The first row that matches counts.
_ASSUMED = (
    (r"v_(dual_)?dot\w*_b?f(16|32)_\w+", (*_CDNA, GFX1250), "its rounding is assumed to be that of FMAs"),
    (r"v_cvt_sr_(\w+8_f16|pk_f16_f32)", TARGETS, "which bits of the seed it uses is assumed"),
    (r"v_cvt_scalef32_(sr_)?pk(8|16)_\w+", (GFX1250,), "that it ignores the scale's mantissa is assumed"),
    (r"v_ashr_pk_\w+", TARGETS, "what it leaves in the high half is assumed"),
    (r"v_permlane\d+_swap_b32", TARGETS, "what it does with an inactive partner is assumed"),
    (r"ds_swizzle_b32", TARGETS, "its rotate and FFT modes rest on no recording"),
    (r"s_mem(real)?time|s_get_shader_cycles_u64", TARGETS, "the clock is the host's"),
    (r"global_load_lds_dwordx3", TARGETS, "that each fourth dword keeps its value is assumed"),
    (r"t?buffer_\w*format\w*", _CDNA, "its rounding was measured on RDNA, and is assumed here"),
    (r"tensor_\w+", TARGETS, "the descriptor's meaning rests on LLVM and another emulator"),
)


@functools.cache
def caveat(mnemonic: str, target: Target, exact: bool) -> str | None:
    executor = unit(mnemonic, "")
    if executor is Unit.TRANSCENDENTAL:
        return "approximate on the chip, so the last bits may differ"
    if executor is Unit.MATRIX:
        return _of_matrix(mnemonic, target, exact)
    return next(
        (why for names, targets, why in _ASSUMED if target in targets and re.fullmatch(names, mnemonic)), None
    )


def _of_matrix(mnemonic: str, target: Target, exact: bool) -> str | None:
    if "_i32_" in mnemonic:
        return None
    if not exact:
        return "sums in the engine's order" + ("" if target is GFX1250 else ", as exact mode is off")
    is_recorded = target in (GFX942, GFX1100, GFX1201) and re.fullmatch(r"v_\w+_f32_.*(?<!_f32)", mnemonic)
    return None if is_recorded else "its rounding follows a model that no recording has confirmed"
