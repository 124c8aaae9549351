"""A carrier is the format in which an operand enters the product. It must hold every value exactly."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from lanewise.formats.rows import BF16, E8M0, F16, F32, F64, I8, I32, XF32, Format
from lanewise.gemm.cuda.product import Product, Scaling, Side

CARRIERS = {F32: (BF16, F16, XF32, F32), F64: (F64,), I32: (I8,)}
"""For each accumulator, fastest first."""


def holds(carrier: Format, format: Format, scale: Format | None = None) -> bool:
    """Whether each value of `format`, times any value of `scale`, is one of the carrier's.

    A power of two that takes a value outside f32's range is let through.
    """
    if carrier is format and scale is None:
        return True
    if scale is E8M0:
        return carrier.exponent == F32.exponent and holds(carrier, format)
    digits, smallest, largest = 0, 1.0, 1.0
    for factor in (format, scale) if scale else (format,):
        digits += factor.mantissa + (not factor.is_integer)
        smallest *= factor.smallest_subnormal
        largest *= max(factor.max, -factor.min)
    return (
        digits <= carrier.mantissa + 1 and smallest >= carrier.smallest_subnormal and largest <= carrier.max
    )


def carried(side: Side, carrier: Format, step_depth: int) -> Side | None:
    """The side with its scaling chosen, for a kernel that can apply factors every `step_depth` of K."""
    if not holds(carrier, side.narrowed or side.format):
        return None
    if side.narrowed:
        return side._replace(scaling=Scaling.FOLDED)
    if side.scales is None or not side.block_depth:
        return side._replace(scaling=Scaling.OUTER)
    if carrier is F32 or holds(carrier, side.format, side.scales.layout.format):
        return side._replace(scaling=Scaling.FOLDED)
    return None if side.block_depth % step_depth else side._replace(scaling=Scaling.FACTORS)


def common_carrier(
    product: Product, carriers: Sequence[Format], step_depth: Callable[[Format], int]
) -> tuple[Format, Product] | None:
    for carrier in carriers:
        a, b = (carried(side, carrier, step_depth(carrier)) for side in (product.a, product.b))
        if a and b:
            return carrier, replace(product, a=a, b=b)
    return None
