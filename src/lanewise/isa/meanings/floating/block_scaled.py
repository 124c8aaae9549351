"""gfx1250's `v_cvt_scale_pk*`, which widen with an e8m0 scale that is laid out as a matrix instruction's.

Lanes l and l + 16 take their scale from one lane's register. scale_sel's low bit says which of the two,
and its other bits which byte each of them uses. The table is that of Composable Kernel's tests.
"""

from lanewise.errors import UnsupportedError
from lanewise.ir import select, u32
from lanewise.isa.forms import meaning
from lanewise.isa.forms.kinds import field_at, pack_fields
from lanewise.isa.forms.operands import Destination, Source
from lanewise.isa.forms.registry import allow_only
from lanewise.isa.instruction import File, Instruction
from lanewise.isa.meanings.floating.scaled import WIDE, Conversion
from lanewise.isa.wave import Wave

_BYTES_FOR_EIGHT_BITS = ((0, 0), (2, 2), (1, 1), (3, 3), (0, 1), (2, 3))
_BYTES_FOR_FEWER_BITS = ((0, 1), (2, 3), (0, 2), (1, 3))
_SOURCES = {"fp8": "pk8", "bf8": "pk8", "fp4": "pk8", "fp6": "pk16", "bf6": "pk16"}


@meaning(*(f"v_cvt_scale_{count}_{wide}_{small}" for small, count in _SOURCES.items() for wide in WIDE))
def widen_with_block_scale(wave: Wave, instruction: Instruction) -> None:
    allow_only(instruction, ("scale_sel",))
    conversion, operands = Conversion.spelled(instruction.mnemonic, wave.target), instruction.operands
    bits = conversion.source.bits
    choices = _BYTES_FOR_EIGHT_BITS if bits == 8 else _BYTES_FOR_FEWER_BITS
    choice, half = divmod(instruction.modifier("scale_sel"), 2)
    if choice >= len(choices):
        raise UnsupportedError(f"{instruction.mnemonic} needs a scale_sel below {2 * len(choices)}.")
    low_byte, high_byte = choices[choice]
    scales = operands["src1"]
    if scales.file is File.VECTOR:
        scales = wave.permute(scales, lambda lanes: lanes.id & 15 | 16 * half)
    read_scales, data = Source(wave, scales), Source(wave, operands["src0"])
    destination = Destination(wave, operands["dst"], instruction)
    for lanes in wave.lanes():
        exponent = (
            read_scales.dwords(lanes)[0] >> select(lanes.id < 16, u32(8 * low_byte), 8 * high_byte) & 0xFF
        )
        dwords = data.dwords(lanes)
        codes = [field_at(dwords, number * bits, bits) for number in range(conversion.length)]
        destination(
            lanes, pack_fields(conversion.widen(codes, exponent, instruction.mode), conversion.result.bits)
        )
