"""What an atomic makes of the value in memory. Each function takes that value, then its data, as bits."""

from collections.abc import Callable
from functools import partial

from lanewise import ir
from lanewise.formats.conversion import decode, encode
from lanewise.formats.rows import BF16, F16, F32, F64, Format
from lanewise.ir import Float, Int, f32, f64, select, u32, u64
from lanewise.isa.forms.kinds import flushed
from lanewise.isa.instruction import Mode
from lanewise.isa.wave import Atomic, Space

Operation = Callable[[Mode, Space], Atomic]
_KEEPS_INPUTS, _KEEPS_RESULTS = 1, 2


def _signed(bits: Int) -> Int:
    return bits.view(ir.SIGNED[bits.bits])


def _exchange_marked_dwords(old: u64, data: u64) -> u64:
    """Each dword whose top bit is set is stored without that bit."""
    chosen = (data >> 31 & 0x1_0000_0001) * 0xFFFF_FFFF
    return old & ~chosen | data & chosen & 0x7FFF_FFFF_7FFF_FFFF


def _integer(update: Callable[..., Int], native: str | None = None) -> Operation:
    return lambda mode, space: Atomic(update, native)


INTEGER = {
    "swap": _integer(lambda old, data: data, "xchg"),
    "cmpswap": _integer(lambda old, data, expected: select(old == expected, data, old)),
    "add": _integer(lambda old, data: old + data, "add"),
    "sub": _integer(lambda old, data: old - data, "sub"),
    "smin": _integer(lambda old, data: select(_signed(data) < _signed(old), data, old), "min"),
    "smax": _integer(lambda old, data: select(_signed(data) > _signed(old), data, old), "max"),
    "umin": _integer(lambda old, data: old.min(data), "umin"),
    "umax": _integer(lambda old, data: old.max(data), "umax"),
    "and": _integer(lambda old, data: old & data, "and"),
    "or": _integer(lambda old, data: old | data, "or"),
    "xor": _integer(lambda old, data: old ^ data, "xor"),
    "inc": _integer(lambda old, last: select(old >= last, 0, old + 1)),
    "dec": _integer(lambda old, last: select((old == 0) | (old > last), last, old - 1)),
}
REVERSED_SUBTRACT = _integer(lambda old, data: data - old)
CLAMPED_SUBTRACT = _integer(lambda old, data: old.saturating_sub(data))
CONDITIONAL_SUBTRACT = _integer(lambda old, data: select(old >= data, old - data, old))
WRAP = _integer(lambda old, data, step: select(old >= data, old - data, old + step))
MASKED_OR = _integer(lambda old, mask, data: old & ~mask | data)
EXCHANGE_MARKED_DWORDS = _integer(_exchange_marked_dwords)


class _Floats:
    """Atomics always round to nearest even. Those in LDS follow MODE for subnormals, and others keep them."""

    def __init__(self, format: Format, mode: Mode, space: Space) -> None:
        self._format = format
        follows_mode = {F32: mode.denormals_f32, F16: mode.denormals_f16_f64} if space is Space.LDS else {}
        self._denormals = follows_mode.get(format, _KEEPS_INPUTS | _KEEPS_RESULTS)

    def add(self, old: Int, data: Int) -> Int:
        return self._bits(self._value(old) + self._value(data))

    def add_halves(self, old: u32, data: u32) -> Int:
        return self.add(old & 0xFFFF, data & 0xFFFF) | self.add(old >> 16, data >> 16) << 16

    def compare_and_swap(self, old: Int, data: Int, expected: Int) -> Int:
        return select(self._value(old) == self._value(expected), data, old)

    def extreme(self, old: Int, data: Int, *, largest: bool, signals: bool) -> Int:
        """A number wins over a NaN, unless that is signalling and `signals`. Minus zero is below zero."""
        a, b = self._value(old), self._value(data)
        beats = (b > a if largest else b < a) | (a == b) & ((_signed(data) < 0) ^ largest)
        chosen = select(beats | a.is_nan(), b, a)
        for value, bits in ((a, old), (b, data)) if signals else ():
            chosen = select(value.is_nan() & ~bits.bit(self._format.mantissa - 1), value, chosen)
        return self._bits(chosen)

    def _value(self, bits: Int) -> Float:
        bits = bits if self._denormals & _KEEPS_INPUTS else flushed(bits, self._format)
        if self._format.bits == 16:
            return decode(bits.view(u32), self._format)
        return bits.view(f32) if self._format is F32 else bits.view(f64)

    def _bits(self, value: Float) -> Int:
        format = self._format
        bits = encode(value.to(f32), format) if format.bits == 16 else value.view(ir.UNSIGNED[format.bits])
        assert format.nan_code
        bits = select(value.is_nan(), format.nan_code, bits)
        return bits if self._denormals & _KEEPS_RESULTS else flushed(bits, self._format)


def _floating(method: Callable[..., Int], format: Format, **options: bool) -> Operation:
    return lambda mode, space: Atomic(partial(method, _Floats(format, mode, space), **options))


FLOAT = {f"pk_add_{format.name}": _floating(_Floats.add_halves, format) for format in (F16, BF16)}
for _format in F32, F64:
    FLOAT[f"add_f{_format.bits}"] = _floating(_Floats.add, _format)
    FLOAT[f"cmpswap_f{_format.bits}"] = _floating(_Floats.compare_and_swap, _format)
    for _name in "min", "max", "min_num", "max_num":
        FLOAT[f"{_name}_f{_format.bits}"] = _floating(
            _Floats.extreme, _format, largest="max" in _name, signals="num" not in _name
        )
