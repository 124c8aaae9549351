"""Work that one instruction does only for the next to undo, left out as the IR is emitted."""

import math
import re

from lanewise.engines.cpu.traces.expressions import BINARY, CAST, constant, definition, splat_source
from lanewise.ir import f32, i32, u32, u64
from lanewise.ir.text import assign

_NARROWING = re.compile(r"trunc <(\d+) x i64> (%\w+) to <\d+ x i32>")
_FLOAT_ARITHMETIC = re.compile(r"(fadd|fsub|fmul|fcmp \w+) <\d+ x float>|call <\d+ x float> @llvm\.fma\.")
_NAME = re.compile(r"%\w+")
_SETTLING = re.compile(
    rf"select <\d+ x i1> (%\w+), <\d+ x float> splat \({re.escape(str(f32(math.nan)))}\), .* (%\w+)"
)
_SIGN = r"splat \(i32 2147483648\)"
_KEEPS_NANS = re.compile(
    rf"bitcast <\d+ x (?:i32|float)> (%\w+) to <\d+ x (?:i32|float)>|xor \S+ x i32> (%\w+), {_SIGN}"
)


def shortcut(expression: str) -> str:
    """An expression to use in its place, or the name of a value that is equal to it."""
    if _FLOAT_ARITHMETIC.match(expression):
        return _NAME.sub(lambda name: _unsettled(name[0]), expression)
    if (match := _NARROWING.fullmatch(expression)) and (pair := halves(match[2], int(match[1]))):
        return pair[0].ref if pair[0].ref.startswith("%") else expression
    return expression


def _unsettled(ref: str) -> str:
    """Arithmetic treats all NaNs alike, so it need not wait for one to be made the standard one."""
    expression = definition(ref)
    if match := _SETTLING.fullmatch(expression):
        return match[2] if re.fullmatch(rf"fcmp uno .* {match[2]}, {match[2]}", definition(match[1])) else ref
    if match := _KEEPS_NANS.fullmatch(expression):
        source = match[1] or match[2]
        if (raw := _unsettled(source)) != source:
            return assign(_NAME.sub(raw, expression))
    return ref


def halves(ref: str, width: int, depth: int = 6) -> tuple[u32, u32] | None:
    """A vector of 64-bit numbers as two of dwords. Registers hold it so, and interleaving them is slow."""
    if (number := constant(ref)) is not None:
        return u32(number % 2**32).splat(width), u32(number >> 32).splat(width)
    if source := splat_source(ref):
        return u64.named(source).to(u32).splat(width), (u64.named(source) >> 32).to(u32).splat(width)
    expression, zero = definition(ref), u32(0).splat(width)
    if (match := CAST.fullmatch(expression)) and match[2] == "32":
        low = u32.named(match[3], width)
        return low, zero if match[1] == "zext" else (low.view(i32) >> 31).view(u32)
    match = BINARY.fullmatch(expression) if depth else None
    if not match or not (a := halves(match[3], width, depth - 1)):
        return None
    if match[1] in ("shl", "lshr"):
        amount = constant(match[4])
        return None if amount is None else _shifted(*a, amount, is_left=match[1] == "shl")
    if match[1] not in ("or", "add") or not (b := halves(match[4], width, depth - 1)):
        return None
    if match[1] == "or":
        return _either(a[0], b[0]), _either(a[1], b[1])
    low = a[0] + b[0]
    return low, a[1] + b[1] + (low < b[0]).to(u32)


def _shifted(low: u32, high: u32, amount: int, *, is_left: bool) -> tuple[u32, u32]:
    zero = u32(0).splat(low.width)
    if amount >= 32:
        low, high = (zero, low) if is_left else (high, zero)
    if not (amount := amount % 32):
        return low, high
    if is_left:
        return low << amount, high << amount | low >> 32 - amount
    return low >> amount | high << 32 - amount, high >> amount


def _either(a: u32, b: u32) -> u32:
    return b if constant(a.ref) == 0 else a if constant(b.ref) == 0 else a | b
