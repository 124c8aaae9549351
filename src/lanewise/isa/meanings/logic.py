"""Bitwise logic, on registers and on EXEC."""

from collections.abc import Callable, Sequence

from lanewise.ir import u32, u64
from lanewise.isa.forms import meaning, salu, valu
from lanewise.isa.forms.generic import AnyInt
from lanewise.isa.instruction import Instruction
from lanewise.isa.wave import Wave


@valu("v_not_b16", "v_not_b32")
@salu("s_not_b32", "s_not_b64", scc_if_nonzero=True)
def invert(value: AnyInt) -> AnyInt:
    return ~value


@valu("v_and_b16", "v_and_b32")
@salu("s_and_b32", "s_and_b64", scc_if_nonzero=True)
def both(a: AnyInt, b: AnyInt) -> AnyInt:
    return a & b


@valu("v_or_b16", "v_or_b32")
@salu("s_or_b32", "s_or_b64", scc_if_nonzero=True)
def either(a: AnyInt, b: AnyInt) -> AnyInt:
    return a | b


@valu("v_xor_b16", "v_xor_b32")
@salu("s_xor_b32", "s_xor_b64", scc_if_nonzero=True)
def unlike(a: AnyInt, b: AnyInt) -> AnyInt:
    return a ^ b


@valu("v_xnor_b32")
@salu("s_xnor_b32", "s_xnor_b64", scc_if_nonzero=True)
def alike(a: AnyInt, b: AnyInt) -> AnyInt:
    return ~(a ^ b)


@salu("s_nand_b32", "s_nand_b64", scc_if_nonzero=True)
def not_both(a: AnyInt, b: AnyInt) -> AnyInt:
    return ~(a & b)


@salu("s_nor_b32", "s_nor_b64", scc_if_nonzero=True)
def neither(a: AnyInt, b: AnyInt) -> AnyInt:
    return ~(a | b)


@salu("s_andn2_b32", "s_andn2_b64", "s_and_not1_b32", "s_and_not1_b64", scc_if_nonzero=True)
def and_not(a: AnyInt, b: AnyInt) -> AnyInt:
    return a & ~b


@salu("s_orn2_b32", "s_orn2_b64", "s_or_not1_b32", "s_or_not1_b64", scc_if_nonzero=True)
def or_not(a: AnyInt, b: AnyInt) -> AnyInt:
    return a | ~b


# Three sources


@valu("v_or3_b32")
def or_three(a: u32, b: u32, c: u32) -> u32:
    return a | b | c


@valu("v_xor3_b32")
def xor_three(a: u32, b: u32, c: u32) -> u32:
    return a ^ b ^ c


@valu("v_and_or_b32")
def and_then_or(a: u32, b: u32, c: u32) -> u32:
    return a & b | c


@valu("v_bfi_b32")
def blend(mask: u32, where_set: u32, where_clear: u32) -> u32:
    return mask & where_set | ~mask & where_clear


@valu("v_bitop3_b16", "v_bitop3_b32", modifiers=("bitop3",))
def look_up_three(a: AnyInt, b: AnyInt, c: AnyInt, instruction: Instruction) -> AnyInt:
    return _look_up(instruction.modifier("bitop3"), (a, b, c), type(a))


@valu("v_dual_bitop2_b32", modifiers=("bitop3",))
def look_up_two(a: u32, b: u32, instruction: Instruction) -> u32:
    return look_up_three(a, b, u32(0), instruction)


def _look_up(truth_table: int, inputs: Sequence[AnyInt], kind: type[AnyInt]) -> AnyInt:
    """Each bit of the result is the table's bit whose number the inputs spell, the first one highest."""
    if not inputs or not truth_table:
        return kind(-truth_table)
    first, *rest = inputs
    if_set, if_clear = divmod(truth_table, 1 << (1 << len(rest)))
    return _look_up(if_clear, rest, kind) ^ first & _look_up(if_set ^ if_clear, rest, kind)


# EXEC becomes a function of src0 and itself. `saveexec` returns the old mask, and `wrexec` the new.


def _declare_on_exec(operation: Callable[[u64, u64], u64], *mnemonics: str) -> None:
    @meaning(*mnemonics)
    def change_exec(wave: Wave, instruction: Instruction) -> None:
        destination = instruction.operands["dst"]
        mask = wave.exec._replace(dwords=destination.dwords)
        old = wave.read_wide(mask)
        new = operation(wave.read_wide(instruction.operands["src0"]), old) & (1 << 32 * mask.dwords) - 1
        wave.write_wide(destination, old if "saveexec" in instruction.mnemonic else new)
        wave.write_wide(mask, new)
        wave.write_scc(new != 0)


def _saveexec(name: str) -> tuple[str, str]:
    return f"s_{name}_saveexec_b32", f"s_{name}_saveexec_b64"


_declare_on_exec(both, *_saveexec("and"))
_declare_on_exec(either, *_saveexec("or"))
_declare_on_exec(unlike, *_saveexec("xor"))
_declare_on_exec(alike, *_saveexec("xnor"))
_declare_on_exec(not_both, *_saveexec("nand"))
_declare_on_exec(neither, *_saveexec("nor"))
_declare_on_exec(or_not, "s_orn2_saveexec_b64", *_saveexec("or_not1"))
_declare_on_exec(lambda source, old: ~source | old, "s_orn1_saveexec_b64", *_saveexec("or_not0"))
_declare_on_exec(
    and_not,
    *("s_andn2_saveexec_b64", *_saveexec("and_not1")),
    *("s_andn2_wrexec_b64", "s_and_not1_wrexec_b32", "s_and_not1_wrexec_b64"),
)
_declare_on_exec(
    lambda source, old: ~source & old,
    *("s_andn1_saveexec_b64", *_saveexec("and_not0")),
    *("s_andn1_wrexec_b64", "s_and_not0_wrexec_b32", "s_and_not0_wrexec_b64"),
)
