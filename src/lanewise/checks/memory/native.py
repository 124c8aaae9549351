"""Small aids for the checkers' emitted code."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from lanewise import ir
from lanewise.ir import Bool, Int, Pointer, Struct, i32, select, u32, u64
from lanewise.ir.text import body

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_GOLDEN_RATIO = 0x9E37_79B9_7F4A_7C15


def function_of(code: Callable[..., Any], module: ir.Module, **options: str) -> ir.Function:
    """As `Module.define`, for code that may take and return structures."""
    kinds = inspect.get_annotations(code, eval_str=True)
    returned = kinds.pop("return")

    def emit(*arguments: Any) -> Any:
        pairs = zip(kinds.values(), arguments, strict=True)
        return _plain(code(*(kind(each) if _is_struct(kind) else each for kind, each in pairs)))

    emit.__annotations__ = {
        name: Pointer if _is_struct(kind) else kind for name, kind in {**kinds, "return": returned}.items()
    }
    return module.define(emit, _name(code), **options)


def routine(code: Callable[Parameters, Result], attributes: str = "") -> Callable[Parameters, Result]:
    """Calling it emits a call. Its body is emitted once, into the module of its first caller."""
    functions: list[ir.Function] = []

    @functools.wraps(code)
    def call(*arguments: Any) -> Any:
        module = ir.Module(ir.machine())
        module.declarations = body().declarations
        if _name(code) not in module.declarations:
            functions[:] = [function_of(code, module, prefix="internal", attributes=attributes)]
        result = functions[0](*map(_plain, arguments))
        returned = inspect.get_annotations(code, eval_str=True)["return"]
        return returned(result) if _is_struct(returned) else result

    return call  # type: ignore[return-value]


def rare_routine(code: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    return routine(code, "noinline")


def _name(code: Callable[..., Any]) -> str:
    return f"{code.__module__.rpartition('.')[2]}.{code.__name__}"


def _is_struct(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Struct)


def _plain(value: Any) -> Any:
    return value.pointer if isinstance(value, Struct) else value


def leave_if(condition: Bool, result: ir.Value | None = None) -> None:
    with ir.when(condition):
        ir.leave(result)


def low_bits(count: Int) -> u64:
    return select(count >= 64, -1, (u64(1) << count) - 1)


def lowest(bits: u64) -> u32:
    return bits.trailing_zeros().to(u32)


@contextmanager
def each_bit(bits: u64) -> Iterator[u32]:
    left = ir.Variable(bits)
    with ir.forever() as loop:
        now = left.value
        loop.exit_if(now == 0)
        left.value = now & now - 1
        yield lowest(now)


def hashed(key: u64, count: int) -> u32:
    """Below `count`, a power of two."""
    return (key * _GOLDEN_RATIO >> 65 - count.bit_length()).to(u32)


def fill(start: Pointer, byte: int, size: Int) -> None:
    ir.call("memset", Pointer, start, i32(byte), size.to(u64))


def copy(destination: Pointer, source: Pointer, size: Int) -> None:
    ir.call("memcpy", Pointer, destination, source, size.to(u64))
