"""A matrix instruction as the steps of its chip's accumulation rule."""

import math

from lanewise import ir
from lanewise.formats.rows import Format
from lanewise.ir import Pointer, f32, i32, select, u32
from lanewise.matrix.accumulation import Rule, Term
from lanewise.matrix.op import MatrixOp
from lanewise.matrix.staging import Staged, signed, stage, value_of


def scale_term(codes: u32, format: Format) -> Term:
    code = codes.view(i32) & 0xFF
    return Term(select(code == 0xFF, f32(math.nan), 1), code - format.bias)


def emit_sums(op: MatrixOp, rule: Rule, registers: dict[str, Pointer], sums: Staged) -> None:
    """Add the products to `sums`, in place."""

    def factors(name: str, negate: tuple[bool, bool], lanes: tuple[int, ...] | None) -> list[Staged]:
        operand = op.operands[name]

        def convert(codes: u32, slot: int) -> Term:
            return rule.factor(signed(value_of(codes, operand.format), negate, slot), operand.format)

        return stage(operand, registers[name], convert, lanes)

    def scales(name: str) -> list[Staged]:
        operand = op.operands[name]
        return stage(operand, registers[name], lambda codes, _: scale_term(codes, operand.format))

    inputs = {"a": factors("a", op.negate_a, op.a_lanes), "b": factors("b", op.negate_b, op.b_lanes)}
    inputs |= {name: scales(name) for name in ("a_scale", "b_scale") if op.scale_run}
    count = min(rule.step_products, op.k)
    width = min(ir.machine().vector_bytes // 4, op.n)
    inner = [
        bit
        for bits in op.d.axes.values()
        for bit in bits
        if bit not in op.d.axes["n"][: width.bit_length() - 1]
    ]

    # Steps are the outer loop: each waits for the one before, while the inner iterations overlap.
    with ir.loop(op.k // count) as step, ir.loop(1 << len(inner)) as number:

        def terms(name: str, first: ir.i64, length: int) -> list[Term]:
            values, exponents = (
                each.along_k(first, length).moved(op.d, inner, number) for each in inputs[name]
            )
            lanes = width if "n" in op.operands[name].axes else 1
            return [
                Term(
                    values.along_k(k).load(f32, lanes).splat(width),
                    exponents.along_k(k).load(i32, lanes).splat(width),
                )
                for k in range(length)
            ]

        scale = None
        if op.scale_run:
            run = step // (op.scale_run // count)
            scale = terms("a_scale", run, 1)[0].times(terms("b_scale", run, 1)[0])
        place = sums.moved(op.d, inner, number)
        place.pointer.store(
            rule.step(terms("a", step, count), terms("b", step, count), place.load(f32, width), scale)
        )
