"""Arithmetic in one format under one MODE."""

from dataclasses import dataclass

from lanewise.errors import UnsupportedError
from lanewise.formats.conversion import Rounding
from lanewise.formats.rows import BF16, Format
from lanewise.ir import Float, Int, f64, i32
from lanewise.isa.forms.kinds import float_value, rounding_of
from lanewise.isa.instruction import Mode
from lanewise.isa.meanings.floating import exact

# Past any f16, and within the normal range of the f32 that holds it.
_BEYOND_F16 = 100


@dataclass(frozen=True)
class Precision:
    """f32 and f64 results come back rounded. An f16 result is an f32 that rounds as the exact value does."""

    format: Format
    mode: Mode

    @property
    def rounding(self) -> Rounding:
        return rounding_of(self.format, self.mode)

    @property
    def is_nearest(self) -> bool:
        return self.rounding is Rounding.NEAREST_EVEN

    @property
    def is_narrow(self) -> bool:
        return self.format.bits < 32

    def require_nearest(self) -> None:
        if not self.is_nearest:
            raise UnsupportedError(
                f"MODE rounds {self.format} {self.rounding.value.replace('_', ' ')}, and this instruction "
                "is implemented only for rounding to nearest even."
            )

    def value(self, bits: Int) -> Float:
        value: Float = float_value(bits, self.format, self.mode)
        return value

    def add(self, a: Float, b: Float) -> Float:
        # To nearest, f32 is wide enough that rounding a sum twice gives the same f16 as rounding it once.
        return self._widened(a) + self._widened(b) if self.is_nearest else self.fma(a, a.of(1.0), b)

    def multiply(self, a: Float, b: Float) -> Float:
        if self.format is BF16:
            return self._widened(a) * self._widened(b)
        return a * b if self.is_nearest or self.is_narrow else self.fma(a, b, self._neutral(a))

    def fma(self, a: Float, b: Float, c: Float) -> Float:
        if self.is_narrow:
            a, b, c = map(self._widened, (a, b, c))
            return exact.sum_to_odd(a * b, c, self.rounding)
        return a.fma(b, c) if self.is_nearest else exact.scaled_fma(a, b, c, i32(0), self.rounding)

    def ldexp(self, value: Float, power: i32) -> Float:
        if self.is_nearest or self.is_narrow:
            return exact.ldexp(value, power, _BEYOND_F16 if self.is_narrow else None)
        reach = 4 * self.format.bias
        power = power.max(-reach).min(reach)
        return exact.scaled_fma(value, value.of(1.0), self._neutral(value), power, self.rounding)

    def _widened(self, value: Float) -> Float:
        """In a type that holds products exactly. Those of bf16 can leave f32's range."""
        if self.format is not BF16:
            return value
        self.require_nearest()
        return value.to(f64)

    def _neutral(self, like: Float) -> Float:
        """The zero whose addition changes nothing, not even the sign of a zero."""
        return like.of(0.0 if self.rounding is Rounding.DOWN else -0.0)
