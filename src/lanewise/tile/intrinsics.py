"""How LLVM spells each matrix instruction: its intrinsic's name, and the order and types of its operands."""

import re
from collections.abc import Mapping
from typing import Any

from lanewise import ir
from lanewise.formats import rows
from lanewise.ir import Bool, u16, u32
from lanewise.matrix import MatrixOp, Operand
from lanewise.targets import GFX942
from lanewise.tile import registers
from lanewise.tile.conversions import BFloat
from lanewise.tile.trace import intrinsic

_NAME = re.compile(r"v_([a-z]+)(_scale\d*)?_([a-z0-9]+)_(\d+x\d+x\d+)(_\d+b)?_(\w+)")
_FORMAT_CODES = (rows.E4M3, rows.E5M2, rows.E2M3, rows.E3M2, rows.E2M1)
_SCALE_CODES = (rows.E8M0, rows.UE5M3, rows.E4M3)
_NO, _ZERO = Bool(False), u32(0)


def _kind(op: MatrixOp, operand: Operand) -> type[ir.Value]:
    """The element type in which the intrinsic takes an operand."""
    format = operand.format
    if format is rows.BF16:
        # Instructions older than LLVM's bfloat take its bits.
        is_new = op.target.wide_addressing or (op.target.generation == 9 and not _is_on_gfx942(op))
        return BFloat if is_new else u16
    floats: dict[rows.Format, type[ir.Value]] = {rows.F16: ir.Half, rows.F32: ir.f32, rows.XF32: ir.f32}
    return ir.f64 if format is rows.F64 else floats.get(format, u32)


def _is_on_gfx942(op: MatrixOp) -> bool:
    from lanewise.matrix.catalogue import targets_with

    return GFX942 in targets_with(op.name)


def issue(op: MatrixOp, given: Mapping[str, ir.Value]) -> ir.Value:
    """D's registers, from those of each operand."""
    parts = _NAME.fullmatch(op.name)
    assert parts
    family, scaled, result, shape, _, inputs = parts.groups()
    operands: dict[str, Any] = {
        name: value.view(_kind(op, op.operands[name])) for name, value in given.items()
    }
    name = op.name.removeprefix("v_").replace("_", ".")
    if op.target.generation == 9:
        if family == "mfma" and _is_on_gfx942(op) and inputs in ("f64", "f32", "f16", "bf16", "i8"):
            is_old = inputs != "i8" or op.blocks > 1
            name = f"mfma.{result}.{shape}{inputs}{'.1k' * (inputs == 'bf16')}" if is_old else name
        if inputs == "f8f6f4":
            name = f"mfma.scale.{result}.{shape}.{inputs}"
        arguments = _cdna(op, inputs, **operands)
    elif op.target.wide_addressing:
        arguments = _gfx1250(op, inputs, bool(scaled), **operands)
    else:
        arguments = _rdna(op, **operands)
    kind = _kind(op, op.d)
    made = intrinsic(name, kind, *arguments, width=op.d.slots * op.d.format.bits // kind.bits)
    return made.view(registers.storage(op.d.format))


def _formats(op: MatrixOp) -> tuple[u32, u32]:
    return u32(_FORMAT_CODES.index(op.a.format)), u32(_FORMAT_CODES.index(op.b.format))


def _cdna(
    op: MatrixOp,
    inputs: str,
    a: Any,
    b: Any,
    c: Any,
    index: Any = None,
    a_scale: Any = None,
    b_scale: Any = None,
) -> list[Any]:
    if index is not None:
        return [a, b, c, index, _ZERO, _ZERO]
    if inputs == "f8f6f4":
        # LLVM reads two constant zeros as no scaling, so a real scale sets a bit that the chip ignores.
        scales = [_ZERO if scale is None else scale | 0x100 for scale in (a_scale, b_scale)]
        return [a, b, c, *_formats(op), _ZERO, scales[0], _ZERO, scales[1]]
    if op.a.format.bits == 8 and a.width == 2:
        a, b = a.view(ir.u64), b.view(ir.u64)
    return [a, b, c, _ZERO, _ZERO, _ZERO]


def _signed(op: MatrixOp, a: Any, b: Any) -> list[Any]:
    return [Bool(op.a.format.signed), a, Bool(op.b.format.signed), b]


def _rdna(op: MatrixOp, a: Any, b: Any, c: Any, index: Any = None) -> list[Any]:
    rest = [c] if index is None else [c, index]
    if op.d.format.is_integer:
        return [*_signed(op, a, b), *rest, _NO]
    return [a, b, *rest, *[_NO] * (op.d.format.bits == 16 and index is None)]


def _gfx1250(
    op: MatrixOp,
    inputs: str,
    scaled: bool,
    a: Any,
    b: Any,
    c: Any,
    index: Any = None,
    a_scale: Any = None,
    b_scale: Any = None,
) -> list[Any]:
    reuse = [_NO, _NO]
    rest = [u16(0), c] if index is None else [c, index.view(ir.u64) if index.width == 2 else index]
    if op.d.format.is_integer:
        return [*_signed(op, a, b), *rest[index is None :], *reuse, _NO]
    if op.a.format.bits >= 16:
        return [_NO, a, _NO, b, *rest, *reuse]
    if inputs not in ("f8f6f4", "f4"):
        return [a, b, *rest, *reuse]
    arguments = [a, b, *rest] if inputs == "f4" else [_formats(op)[0], a, _formats(op)[1], b, *rest]
    if not scaled:
        return arguments
    for operand, scale in ((op.a_scale, a_scale), (op.b_scale, b_scale)):
        assert operand is not None
        arguments += [
            _ZERO,
            u32(_SCALE_CODES.index(operand.format)),
            scale.view(ir.UNSIGNED[32 * scale.width]),
        ]
    return [*arguments, *reuse]
