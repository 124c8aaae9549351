"""The chips' accumulation rules in exact fractions, one result at a time, as docs/matrix.md words them."""

import math
import struct
from fractions import Fraction

LOWEST_EXPONENT = {
    "f32": -126, "xf32": -126, "bf16": -126, "f16": -14, "e4m3": -6, "e5m2": -14,
    "e4m3fnuz": -7, "e5m2fnuz": -15, "e2m3": 0, "e3m2": -2, "e2m1": 0,
}  # fmt: skip
EIGHT_BIT = ("e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz")
NARROW = (*EIGHT_BIT, "e2m3", "e3m2", "e2m1")
INVALID = 0xFFC00000
FACTOR_NAN = {"f32": 0xFFC00A3D, "f16": 0xFFC7A000, "bf16": 0xFFFD0000}
NONE = -(10**4)


def bits_of(value):
    return struct.unpack("<I", struct.pack("<f", value))[0]


def value_of(bits):
    return struct.unpack("<f", struct.pack("<I", bits))[0]


def power(exponent):
    return Fraction(2) ** exponent


def lead(x):
    x = abs(Fraction(x))
    guess = x.numerator.bit_length() - x.denominator.bit_length()
    return guess - (x < power(guess))


def exponent(x, format):
    return max(lead(x), LOWEST_EXPONENT[format]) if x else LOWEST_EXPONENT[format]


def down(x, grid):
    return math.floor(Fraction(x) / power(grid)) * power(grid) if x else 0


def chop(x, grid):
    return math.trunc(x / power(grid)) * power(grid) if x else 0


def nearest(x, bits=24, lowest=-126, highest=127):
    if not x:
        return 0.0
    unit = power(max(lead(x), lowest) - bits + 1)
    size = round(abs(x) / unit) * unit
    return math.copysign(math.inf if size >= power(highest + 1) else float(size), -1 if x < 0 else 1)


def products(a, b, formats):
    """Each with its exponent."""
    return [
        (Fraction(x) * Fraction(y), exponent(x, formats[0]) + exponent(y, formats[1]) if x and y else NONE)
        for x, y in zip(a, b, strict=True)
    ]


def top(terms):
    return max(each for _, each in terms)


def special(a, b, c_bits, factor_nan, invalid, overflow=math.inf):
    """The bits of an infinite or NaN result, or None. Python's floats hold every product exactly."""
    if any(map(math.isnan, [*a, *b])):
        return factor_nan
    terms = [x * y for x, y in zip(a, b, strict=True)]
    total = sum(p * math.inf for p in terms if not abs(p) < overflow)
    c = value_of(c_bits)
    if math.isnan(total):
        return invalid
    if math.isnan(c):
        return c_bits | 0x400000
    if math.isnan(total + c):
        return invalid
    return bits_of(total + c) if math.isinf(total + c) else None


def cdna_step(a, b, c_bits, formats, target, scale):
    found = INVALID if math.isnan(scale) else special(a, b, c_bits, INVALID, INVALID, overflow=2.0**128)
    if found is not None:
        return INVALID if math.isnan(value_of(found)) else found
    terms, c, narrow = products(a, b, formats), value_of(c_bits), formats[0] in NARROW
    e = top(terms)
    if not narrow:
        s = sum(chop(p, e - 24) for p, _ in terms)
    elif target == "gfx942":
        s = sum(down(sum(chop(p, top(g) - 24) for p, _ in g), e - 24) for g in (terms[::2], terms[1::2]))
    else:
        s, e = 0, NONE
        for group in (terms[i : i + 8] for i in range(0, len(terms), 8)):
            e = max(e, top(group))
            s = down(s, e - 24) + down(sum(chop(p, top(group) - 13) for p, _ in group), e - 24)
    s, e = s * Fraction(scale), e + lead(scale)
    m = max(e, exponent(c, "f32"))
    if narrow and exponent(c, "f32") < m - 25:
        c = 0
    t = down(s, m - 32) + down(c, m - 24)
    result = nearest(down(t, max(lead(t), -126) - 31)) if t else 0.0
    return bits_of(result + 0.0 if target == "gfx950" else result)


def rdna_result(total, result):
    if result == "f16":
        return bits_of(nearest(total, 11, -14, 15) + 0.0)
    return bits_of(nearest(total) + 0.0) & (0xFFFF0000 if result == "bf16" else 0xFFFFFFFF)


def flushed(x):
    return math.copysign(0, x) if abs(x) < 2.0**-126 else x


def gfx1100_step(a, b, c_bits, formats):
    a, b, c = [*map(flushed, a)], [*map(flushed, b)], flushed(value_of(c_bits))
    found = special(a, b, c_bits, FACTOR_NAN[formats[2]], INVALID)
    if found is not None:
        return found
    terms = [c, *(x * y for x, y in zip(a, b, strict=True))]
    if not any(terms):
        return 0
    leads = [lead(term) for term in terms if term] + [-14] * (formats[2] == "f16")
    grid = max(top(products(a, b, formats)) - 24, max(leads) - 26)
    sign, units = math.copysign(1, c), 0
    for term in terms:
        u = math.floor(abs(Fraction(term)) / power(grid))
        units += u if math.copysign(1, term) == sign else -u - 1
    total = units * power(grid) * int(sign)
    if formats[2] != "f16":
        total = nearest(total, lowest=-500, highest=500)
        total = Fraction(total) if abs(total) >= 2.0**-126 else 0
    return rdna_result(total, formats[2])


def gfx1201_step(a, b, c_bits, formats):
    narrow, result = formats[0] in NARROW, formats[2]
    found = special(a, b, c_bits, FACTOR_NAN[result], FACTOR_NAN[result] if narrow else INVALID)
    if found is not None:
        return found
    terms, c, size = products(a, b, formats), value_of(c_bits), 4 if narrow else 2
    grid = max(top(terms) - 24, exponent(c, result) - 26)
    total = 0 if abs(c) < power(grid) and grid > LOWEST_EXPONENT[result] else down(c, grid)
    for group in (terms[i : i + size] for i in range(0, len(terms), size)):
        total += down(sum(down(p, top(group) - 24) for p, _ in group), grid)
    return rdna_result(total, result)


def products_per_step(target, formats):
    if target == "gfx1100":
        return 2
    if target == "gfx1201":
        return 8 if formats[0] in NARROW else 4
    if formats[0] not in NARROW:
        return 4 if formats[0] == "xf32" else 8
    return 16 if set(formats) & set(EIGHT_BIT) else 32


def accumulate(target, formats, a, b, c_bits, scales=None, fp16_overflow=False):
    """The f32 bits of c + a·b. `formats` names a's, b's and the result's. `scales` has one for each 32 k."""
    if formats[0] == "xf32":
        a, b = ([value_of(bits_of(x) & ~0x1FFF) for x in each] for each in (a, b))
    size = products_per_step(target, formats)
    for k in range(0, len(a), size):
        step = a[k : k + size], b[k : k + size], c_bits, formats
        if target == "gfx1100":
            c_bits = gfx1100_step(*step)
        elif target == "gfx1201":
            c_bits = gfx1201_step(*step)
        else:
            c_bits = cdna_step(*step, target, scales[k // 32] if scales else 1)
        if fp16_overflow and not math.isfinite(value_of(c_bits)):
            c_bits = 0 if math.isnan(value_of(c_bits)) else c_bits - 1
    return c_bits
