"""Python's integer operators on fixed-size integers. What Python would not give in the type is a trap."""

from typing import Any

from lanewise import ir
from lanewise.ir import text
from lanewise.tile import trace


def _overflow(kind: type[ir.Int]) -> str:
    return f"{kind.__name__} overflows (use a wider type, or `with tile.wrapping():`)"


def _exact(operation: str, a: ir.Int, b: ir.Int) -> None:
    if trace.current().wraps:
        return
    a, b = (value.splat(max(a.width, b.width)) for value in (a, b))
    pair = f"{{{a.type_text(a.width)}, {ir.Bool.type_text(a.width)}}}"
    both = text.assign(f"call {pair} @llvm.{'s' if a.signed else 'u'}{operation}.with.overflow({a}, {b})")
    trace.trap_if(ir.Bool.emitted(f"extractvalue {pair} {both}, 1", a.width), _overflow(type(a)))


def add(a: ir.Int, b: ir.Int) -> ir.Int:
    _exact("add", a, b)
    return a + b


def sub(a: ir.Int, b: ir.Int) -> ir.Int:
    _exact("sub", a, b)
    return a - b


def mul(a: ir.Int, b: ir.Int) -> ir.Int:
    _exact("mul", a, b)
    return a * b


def absolute(a: ir.Int) -> ir.Int:
    if a.signed and not trace.current().wraps:
        trace.trap_if(a == a.lowest, _overflow(type(a)))
    return abs(a)


def floor_divide(a: ir.Int, b: Any) -> Any:
    """`b` may be a positive Python number, as may that of `modulo`."""
    if isinstance(b, int) and b.bit_count() == 1:
        return a >> b.bit_length() - 1
    if not isinstance(b, int):
        _check_divisor(b)
        if a.signed and not trace.current().wraps:
            trace.trap_if((a == a.lowest) & (b == -1), _overflow(type(a)))
    quotient = a // b
    return quotient - _rounded_up(a - quotient * b, b).to(type(a)) if a.signed else quotient


def modulo(a: ir.Int, b: Any) -> Any:
    if isinstance(b, int) and b.bit_count() == 1:
        return a & b - 1
    if not isinstance(b, int):
        _check_divisor(b)
    rest = a % b
    return ir.select(_rounded_up(rest, b), rest + b, rest) if a.signed else rest


def _rounded_up(rest: ir.Int, divisor: Any) -> ir.Bool:
    return rest < 0 if isinstance(divisor, int) else (rest != 0) & (rest ^ divisor < 0)


def _check_divisor(divisor: ir.Int) -> None:
    if trace.current().checked:
        trace.trap_if(divisor == 0, "an integer is divided by zero")


def _count(amount: Any, bits: int) -> tuple[Any, ir.Bool]:
    """The amount, below `bits`, and whether it was not."""
    if isinstance(amount, int):
        return min(amount, bits - 1), ir.Bool(amount >= bits)
    if amount.signed and trace.current().checked:
        trace.trap_if(amount < 0, "a shift count is negative")
    return amount.min(bits - 1), amount >= bits


def shift_left(a: ir.Int, amount: Any) -> ir.Int:
    count, beyond = _count(amount, a.bits)
    result: ir.Int = ir.select(beyond, 0, a << count)
    if not trace.current().wraps:
        trace.trap_if(result >> count != a, _overflow(type(a)))
    return result


def shift_right(a: ir.Int, amount: Any) -> Any:
    count, beyond = _count(amount, a.bits)
    return a >> count if a.signed else ir.select(beyond, 0, a >> count)
