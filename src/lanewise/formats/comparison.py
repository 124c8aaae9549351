"""How far a narrow tensor is from the one that it stands for."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lanewise.errors import UnsupportedError, UsageError
from lanewise.formats import operands, quantized
from lanewise.formats.casting import convert
from lanewise.formats.operands import Array
from lanewise.formats.quantized import Quantized
from lanewise.formats.rows import F32, F64, Format
from lanewise.formats.scaling import ROUNDING_SLACK

_CHUNK = 1 << 16


@dataclass
class Comparison:
    """The errors cover elements that are finite on both sides. The counts tell of the rest."""

    count: int
    different: int = 0
    """NaN equals NaN here, and zero equals minus zero."""
    max_error: float = 0.0
    max_error_index: tuple[int, ...] | None = None
    rms_error: float = 0.0
    relative_error: float = 0.0
    """The norm of the errors over the norm of the expected values."""
    saturated: int = 0
    """At an end of the format's range, where the expected value lies beyond it."""
    flushed: int = 0
    """Zero, where the expected value is not."""
    nans: int = 0
    new_nans: int = 0
    lost_nans: int = 0
    """A number, where NaN was expected."""
    new_infinities: int = 0

    @property
    def snr_db(self) -> float:
        return -20 * math.log10(self.relative_error) if self.relative_error else math.inf

    def __str__(self) -> str:
        place = f" at {self.max_error_index}" if self.max_error_index is not None else ""
        return (
            f"{self.different:,} of {self.count:,} values differ\n"
            f"error: largest {self.max_error:.4g}{place}, rms {self.rms_error:.4g}, "
            f"relative {self.relative_error:.4g} ({self.snr_db:.1f} dB)\n"
            f"saturated {self.saturated:,}, flushed to zero {self.flushed:,}, "
            f"new infinities {self.new_infinities:,}\n"
            f"NaNs {self.nans:,} ({self.new_nans:,} new), lost NaNs {self.lost_nans:,}"
        )


def compare(actual: Any, expected: Any, *, source: object = None) -> Comparison:
    """Error, saturation and NaNs of `actual`. Either side is an array in any format, or a Quantized.

    `source` names the format of `actual`, if it is raw codes.
    """
    if source is not None and isinstance(actual, Quantized):
        raise UsageError("`source` is for raw codes. A Quantized knows its format.")
    sides = [_values(actual, source), _values(expected)]
    shape = sides[0][0].shape
    if shape != sides[1][0].shape:
        raise UsageError(f"The shapes differ: {shape} and {sides[1][0].shape}.")
    if isinstance(actual, Quantized):
        codes = quantized.unpacked_codes(actual)
        sides.append((codes.swapaxes(-1, -2) if actual.transposed else codes, actual.format))
    format = sides[-1][1] if isinstance(actual, Quantized) else sides[0][1]
    lowest = -format.max if isinstance(actual, Quantized) else format.min

    report = Comparison(math.prod(shape))
    error_norm = expected_norm = 0.0
    finite_count = 0
    flat = [(values.reshape(-1), row) for values, row in sides]
    for start in range(0, report.count, _CHUNK):
        got, wanted, *unscaled = (convert(values[start : start + _CHUNK], row, F64) for values, row in flat)
        with np.errstate(all="ignore"):
            element = unscaled[0] if unscaled else got
            at_end = (element >= format.max) | (element <= lowest)
            beyond = wanted / got > ROUNDING_SLACK if unscaled else (wanted > format.max) | (wanted < lowest)
            report.saturated += _count(at_end & beyond & np.isfinite(got))
            _count_specials(report, got, wanted)
            finite = np.isfinite(got) & np.isfinite(wanted)
            errors = np.where(finite, np.abs(got - wanted), 0)
        worst = int(errors.argmax())
        if errors[worst] > report.max_error:
            report.max_error = float(errors[worst])
            report.max_error_index = tuple(map(int, np.unravel_index(start + worst, shape)))
        error_norm = math.hypot(error_norm, _norm(errors))
        expected_norm = math.hypot(expected_norm, _norm(np.where(finite, np.abs(wanted), 0)))
        finite_count += _count(finite)
    if error_norm:
        report.rms_error = error_norm / math.sqrt(finite_count)
        report.relative_error = error_norm / expected_norm if expected_norm else math.inf
    return report


def _values(tensor: Any, source: object = None) -> tuple[Array, Format]:
    values, format = operands.read(
        tensor.dequantize(F32) if isinstance(tensor, Quantized) else tensor, source
    )
    if (
        format.mantissa > F64.mantissa
        and max(int(values.max(initial=0)), -int(values.min(initial=0))) > 2**53
    ):
        raise UnsupportedError("Values are compared as f64, which does not hold integers past 2^53.")
    return values, format


def _count(mask: Array) -> int:
    return int(np.count_nonzero(mask))


def _count_specials(report: Comparison, got: Array, wanted: Array) -> None:
    got_nan, wanted_nan = np.isnan(got), np.isnan(wanted)
    report.different += _count((got != wanted) & ~(got_nan & wanted_nan))
    report.flushed += _count((got == 0) & (wanted != 0) & ~wanted_nan)
    report.nans += _count(got_nan)
    report.new_nans += _count(got_nan & ~wanted_nan)
    report.lost_nans += _count(wanted_nan & ~got_nan)
    report.new_infinities += _count(np.isinf(got) & (got != wanted))


def _norm(sizes: Array) -> float:
    """Scaled, so that squares neither overflow nor vanish."""
    largest = float(sizes.max())
    return largest * math.sqrt(np.square(sizes / largest).sum()) if 0 < largest < math.inf else largest
