"""Arrays of values as the codes that an operand stores."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lanewise.errors import UsageError
from lanewise.formats import operands
from lanewise.formats.casting import convert
from lanewise.formats.rows import E8M0, F32, F64, XF32, Format


def codes_of(matrix: ArrayLike, format: Format) -> NDArray[Any]:
    """An array of the format's own type keeps its bits. Other floats are rounded to nearest even.

    What would do more than round is refused: overflow, or any change to an integer or a power of two.
    """
    values, source = operands.read(matrix)
    if values.dtype == format.dtype:
        codes = values.view(format.code_dtype)
        return codes & (1 << format.bits) - 1 if format.bits < 8 else codes
    could_be_codes = source.is_integer if format is E8M0 else values.dtype == format.code_dtype
    if could_be_codes and not format.is_integer:
        raise UsageError(
            f"An array of {values.dtype} could hold values or codes of {format}. "
            f"Pass values as floats, or codes viewed as {format.dtype}."
        )
    format = F32 if format is XF32 else format  # The instruction drops the low bits itself.
    wide = convert(values, source, F64)
    options = operands.Options(nan=None if format.has_nan else 0)
    result = convert(values, source, format, options, saturate=not format.has_nan)
    kept = convert(result, format, F64)
    changed = (kept != wide) & ~(np.isnan(kept) & np.isnan(wide))
    if not (format.is_integer or format is E8M0):
        half_step = 2.0**format.max_exponent * format.eps / 2
        # A format with no NaN hides its overflow by clamping. Its largest code is odd, so a tie overflows.
        fits = np.isfinite(kept) if format.has_nan else abs(wide) < format.max + half_step
        changed &= ~fits
    if changed.any():
        at = operands.first_index(changed)
        signedness = format.is_integer and wide[at] < 0 and not format.signed
        raise UsageError(
            f"{format} cannot hold {wide[at]:g}, at {at}. It runs from {format.min:g} to {format.max:g}."
            + (" `instruction` takes a_format and b_format for signed inputs." if signedness else "")
        )
    return result.view(format.code_dtype)
