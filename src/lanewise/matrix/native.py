"""One execution of a matrix instruction, as IR for the host CPU."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.formats.conversion import decode, encode
from lanewise.formats.rows import F16
from lanewise.ir import Pointer, f32, select, u32
from lanewise.matrix import fast, stepwise
from lanewise.matrix.accumulation import clamp_specials
from lanewise.matrix.op import MatrixOp
from lanewise.matrix.rules import clamps_specials, exact_rule
from lanewise.matrix.staging import Staged, copy, stage, unstage, value_of


def emit_multiply(
    op: MatrixOp,
    d: Pointer,
    a: Pointer,
    b: Pointer,
    c: Pointer,
    *,
    exact: bool,
    staged: Mapping[str, Staged] | None = None,
    a_scale: Pointer | None = None,
    b_scale: Pointer | None = None,
    index: Pointer | None = None,
) -> None:
    """Each pointer is to an operand's first register, in memory as u32 [register][lane].

    D may overlap any input. A sparse form's C is its D. Every lane takes part, whatever EXEC is.
    Without `exact`, sums are FMAs in f32 (f64 for f64), and a NaN result is the positive quiet one.
    With it, an instruction whose rule is unknown is refused. An engine calls `rules.require_exact` as well.
    Without it, `staged` may have `a` and `b` from `fast.stage_factor`, and their registers are then not read.
    """
    given = {"a": a, "b": b, "c": c, "d": d, "a_scale": a_scale, "b_scale": b_scale, "index": index}
    registers = {name: pointer for name, pointer in given.items() if pointer is not None}
    if registers.keys() != op.operands.keys():
        raise UsageError(f"{op.name} takes {', '.join(op.operands)}, but got {', '.join(registers)}.")
    rule = exact_rule(op) if exact else None
    c_is_plain = op.c.format.bits == op.d.format.bits == 32 and not (op.abs_c or op.negate_c)
    if c_is_plain and not (rule or clamps_specials(op)):
        fast.emit_sums(op, registers, lambda: (_apart(Staged(op.c, c), d), Staged(op.d, d)), staged or {})
        return
    (sums,) = stage(op.c, c, lambda codes, _: [addend_value(op, codes)])
    if rule:
        stepwise.emit_sums(op, rule, registers, sums)
    else:
        fast.emit_sums(op, registers, lambda: (sums, sums), staged or {})
    unstage(sums, op.d, d, lambda bits: result_code(op, bits))


def _apart(c: Staged, d: Pointer) -> Staged:
    """C, or a copy of it if writing part of D could change another part of C."""
    start = ir.Variable(c.start)
    distance = abs((c.start.address - d.address).view(ir.i64))
    with ir.when((distance != 0) & (distance < c.size_bytes), likely=False):
        start.value = ir.stack(c.size_bytes)
        copy(c.start, start.value, c.size_bytes)
    return replace(c, start=start.value)


def addend_value(op: MatrixOp, codes: ir.Int) -> Any:
    value = decode(codes.view(u32), F16) if op.c.format is F16 else value_of(codes, op.c.format)
    value = abs(value) if op.abs_c else value
    return -value if op.negate_c else value


def result_code(op: MatrixOp, bits: u32) -> ir.Value:
    if clamps_specials(op):
        return clamp_specials(bits.view(f32)).view(u32)
    if op.d.format.bits >= 32:
        return bits
    value = bits.view(f32)
    if op.fp16_overflow and op.d.format is F16:
        overflows = (abs(value) > F16.max) & (abs(value) < math.inf)
        value = select(overflows, f32(F16.max).with_sign_of(value), value)
    return encode(value, op.d.format)
