"""The limits of each type, and division by a multiplication."""

from typing import Any, NamedTuple

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.formats.rows import Format
from lanewise.tile import registers, trace, values
from lanewise.tile.dtypes import i32, u32
from lanewise.tile.values import Value


def finfo(dtype: Any) -> Format:
    """`eps`, `max`, `min`, `tiny` and `bits` as Python numbers. fp8 and bf8 are the target's."""
    found = values.find_dtype(dtype)
    if found is values.boolean:
        raise UsageError("A truth value has no limits.")
    return found.format


class Limits(NamedTuple):
    min: Any
    """As in C++: the smallest normal float, or the lowest integer."""
    max: Any
    lowest: Any
    quiet_nan: Any
    infinity: Any
    """Zero bits where the type has none, and likewise for NaN."""


def numeric_limits(dtype: Any) -> Limits:
    """As values of the type itself."""
    found, format = values.find_dtype(dtype), finfo(dtype)

    def from_code(code: int | None) -> Value:
        kind = registers.storage(format)
        bits = ir.UNSIGNED[format.bits] if format.bits >= 8 else kind
        return values.join(found, [bits(code or 0).view(kind)])

    if format.is_integer:
        return Limits(found(format.min), found(format.max), found(format.min), found(0), found(0))
    return Limits(
        from_code(format.has_zero << format.mantissa + format.padding),
        from_code(format.max_code),
        from_code(format.max_code | format.sign_mask if format.signed else 0),
        from_code(format.nan_code),
        from_code(format.infinity_code),
    )


class magic_div:
    """Divides many numbers by one divisor, from 1 to 2**31 - 1, with a multiplication and a shift.

    Making one from a run-time divisor costs a long division, so do that outside the loop.
    """

    def __init__(self, divisor: Any) -> None:
        if not isinstance(divisor, Value):
            values.static(divisor, "The divisor", 1, ir.i32.highest)
        given = values.integer_of(divisor, "The divisor").to(ir.i64)
        if trace.current().checked:
            trace.trap_if(
                (given < 1) | (given > ir.i32.highest), "magic_div's divisor is not from 1 to 2**31 - 1"
            )
        self.divisor = divisor
        self._divisor = given.to(ir.u32)
        self._shift = 32 - (self._divisor - 1).leading_zeros()
        wide = given.view(ir.u64)
        self._multiplier = ((((ir.u64(1) << self._shift) - wide) << 32) // wide + 1).to(ir.u32)

    def div(self, number: Any) -> Any:
        """`number // divisor`, for any i32 or u32."""
        return self.divmod(number)[0]

    def divmod(self, number: Any) -> tuple[Any, Any]:
        number = number if isinstance(number, Value) else i32(number)
        if not isinstance(number, i32 | u32):
            raise UsageError(f"magic_div divides i32 and u32, not {number!r}.")
        quotient = values.elementwise(self._quotient, [number], type(number))
        rest = values.elementwise(
            lambda n, q: n - q * self._divisor.view(type(n)), [number, quotient], type(number)
        )
        return quotient, rest

    def _quotient(self, number: ir.Int) -> ir.Int:
        # Flipping a negative number's bits, and then the quotient's, rounds down.
        flip = number >> 31 if number.signed else number.of(0)
        magnitude = (number ^ flip).view(ir.u32)
        high = magnitude.to(ir.u64) * self._multiplier.to(ir.u64) >> 32
        total = high.to(ir.u32) + magnitude if number.signed else high + magnitude.to(ir.u64)
        quotient: ir.Int = (total >> self._shift).to(type(number))
        return quotient ^ flip
