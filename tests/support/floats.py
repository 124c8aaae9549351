"""Float instructions against exact arithmetic.

A `Case` gives an instruction's types and a function of Python numbers, whose answer is rounded here.
"""

import functools
import itertools
import math
import random
import re
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from support.wave import UNSET

from lanewise.isa.decoding import mnemonics
from lanewise.targets import find_target

TARGETS = ("gfx942", "gfx950", "gfx1201", "gfx1100", "gfx1250")
NEAREST, UP, DOWN, TOWARD_ZERO = range(4)
# exponent bits, mantissa bits
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
COUNT = 512
SCALAR_COUNT = 96
# Each type has three operands of two registers each. `n` is an i32 of an exponent's size.
_POOLS = ("f16", "bf16", "f32", "f64", "u32", "n")
_FIRST_RESULT = 6 * len(_POOLS)


def size(kind):
    if kind.endswith("x2"):
        return 2 * size(kind[:-2])
    return 32 if kind == "n" else int(kind.lstrip("bfiu"))


def largest(kind):
    exponent, mantissa = FLOATS[kind]
    return math.ldexp(2 - 2.0**-mantissa, 2 ** (exponent - 1) - 1)


def smallest_normal(kind):
    return 2.0 ** (2 - 2 ** (FLOATS[kind][0] - 1))


class Signalling(float):
    """A signalling NaN."""


def value_of(bits, kind):
    """A pair, whose type ends in x2, is a tuple."""
    if kind.endswith("x2"):
        return value_of(bits, kind[:-2]), value_of(bits >> size(kind[:-2]), kind[:-2])
    bits &= (1 << size(kind)) - 1
    top = bits >> size(kind) - 1
    if kind not in FLOATS:
        return bits if kind[0] == "u" else bits - (top << size(kind))
    exponent, mantissa = FLOATS[kind]
    field, fraction = divmod(bits % 2 ** (exponent + mantissa), 2**mantissa)
    if field < 2**exponent - 1:
        power = max(field, 1) - 2 ** (exponent - 1) + 1 - mantissa
        return math.copysign(math.ldexp(fraction + (field > 0) * 2**mantissa, power), -top)
    value = math.copysign(math.nan if fraction else math.inf, -top)
    return Signalling(value) if 0 < fraction < 2 ** (mantissa - 1) else value


def bits_of(value, kind, rounding=NEAREST, flush=False):
    """`value`, which may be a Fraction, rounded once. Every NaN gives the same bits."""
    if kind.endswith("x2"):
        low, high = (bits_of(each, kind[:-2], rounding, flush) for each in value)
        return low | high << size(kind[:-2])
    if kind not in FLOATS:
        return value & (1 << size(kind)) - 1
    exponent, mantissa = FLOATS[kind]
    bias, infinity = 2 ** (exponent - 1) - 1, 2**exponent - 1 << mantissa
    if value != value:
        return infinity | 1 << mantissa - 1
    negative = bool(math.copysign(1, value) < 0 if value == 0 else value < 0)
    sign = negative << exponent + mantissa
    if value in (0, math.inf, -math.inf):
        return sign | (infinity if value else 0)
    above, below = abs(value).as_integer_ratio()
    lead = above.bit_length() - below.bit_length()
    lead = max(lead - (above << max(-lead, 0) < below << max(lead, 0)), 1 - bias)
    below <<= max(lead - mantissa, 0)
    steps, rest = divmod(above << max(mantissa - lead, 0), below)
    outward = rounding == (DOWN if negative else UP)
    steps += 2 * rest + steps % 2 > below if rounding == NEAREST else outward and rest > 0
    code = min((lead + bias - 1 << mantissa) + steps, infinity - (rounding != NEAREST and not outward))
    return sign | (0 if flush and code < 1 << mantissa else code)


def rounded(value, kind, rounding=NEAREST, flush=False):
    return value_of(bits_of(value, kind, rounding, flush), kind)


def flushed(value, kind):
    if kind.endswith("x2"):
        return tuple(flushed(each, kind[:-2]) for each in value)
    return math.copysign(0, value) if kind in FLOATS and abs(value) < smallest_normal(kind) else value


def fma(a, b, c, rounding=NEAREST):
    """Exact, with IEEE's sign of zero."""
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    signs = math.copysign(1, a) * math.copysign(1, b), math.copysign(1, c)
    return Fraction(a) * Fraction(b) + Fraction(c) or 0.0 * (min if rounding == DOWN else max)(signs)


def product(a, b):
    return fma(a, b, -0.0)


def _edges(kind):
    if kind == "n":
        return [0, 1, -1, 24, -24, 127, -149, 278, -278, 1023, -1074, 2098, -2099, 2**31 - 1, -(2**31), 65535]
    if kind == "u32":
        return [0, 1, 0x7FFF, 0x8000, 0xFFFF, 0x10000, 2**24 + 1, 2**24 + 3, 2**31 - 1, 2**31, 2**32 - 1]
    tiny, eps = smallest_normal(kind), 2.0 ** -FLOATS[kind][1]
    sizes = [0.0, 1.0, math.inf, math.nan, largest(kind), tiny * eps, tiny, tiny * (1 - eps), 1 + eps, 0.5]
    sizes += [1 - eps / 2, 0.5 - eps / 4, 0.25, 1.5, 2.5, 254.5, 32768, 65520, 2.0**31, 2.0**32, 1 / eps + 1]
    codes = [bits_of(each, kind) for each in sizes]
    codes.insert(4, codes[2] + 1)
    return [code | sign << size(kind) - 1 for code in codes for sign in (0, 1)]


@functools.cache
def samples(kind, seed=0):
    """The bits of three operands, as COUNT rows: edge values, and numbers near and far from each other."""
    generator, edges = random.Random(f"{kind}{seed}"), _edges(kind)
    rows = [(a, b, generator.choice(edges[:10])) for a, b in itertools.product(edges[:10], repeat=2)]
    rows += [(a, generator.choice(edges), generator.choice(edges)) for a in edges]

    def draw(spread):
        if generator.random() < 0.05:
            return generator.choice(edges)
        if kind == "n":
            return round(generator.gauss(0, generator.choice([8, 80, 800])))
        if kind == "u32":
            return generator.getrandbits(32) >> generator.choice([0, 0, 6, 16])
        if spread is None:
            return generator.getrandbits(size(kind))
        return bits_of(generator.uniform(-2, 2) * 2.0 ** round(generator.gauss(0, spread)), kind)

    while len(rows) < COUNT:
        spread = generator.choice([1, 6, None])
        a, b, c = draw(spread), draw(spread), draw(spread)
        if kind in FLOATS and len(rows) % 4 == 0:  # The sum cancels.
            c = bits_of(product(-value_of(a, kind), value_of(b, kind)), kind)
        elif kind in FLOATS and len(rows) % 8 == 1 and 1e-30 < abs(value_of(b, kind)) < 1e30:
            # The product and the sum are about as small as a normal number can be.
            c = generator.getrandbits(FLOATS[kind][1] + 1)
            a = bits_of(generator.uniform(-2, 2) * smallest_normal(kind) / value_of(b, kind), kind)
        rows.append((a, b, c))
    generator.shuffle(rows)
    return [[bits & (1 << size(kind)) - 1 for bits in row] for row in rows]


def _pool(kind):
    kind = kind.removesuffix("x2")
    return kind if kind in _POOLS else "n" if kind == "i16" else "u32"


@functools.cache
def _operand(pool, number):
    """A pair of registers that is full of samples."""
    sets = [samples(pool, seed) for seed in range(64 // size(pool))]
    return [sum(rows[n][number] << size(pool) * k for k, rows in enumerate(sets)) for n in range(COUNT)]


class Case(NamedTuple):
    mnemonic: str
    result: str
    sources: tuple[str, ...]
    reference: Callable
    operands: str = ""
    """After the destination, with {0} for the first source. It may leave out a last one, held in dst."""
    target: str | None = None
    flush: bool | None = None
    """Whether subnormals count as zero, if MODE has no say."""
    ulps: float = 0
    """How far the result may be from the reference, where it need not be the nearest."""
    own_nans: bool = False
    """Whether its NaNs have the chip's own bits, which a reference in values cannot tell apart."""

    def on(self):
        name = re.sub("_(e64|sdwa)$", "", self.mnemonic)
        return self.target or next(target for target in TARGETS if name in mnemonics(find_target(target)))

    @property
    def is_scalar(self):
        return self.mnemonic.startswith(("s_", "v_s_"))


def check(wave, cases, rounding=NEAREST, flush=False, **directives):
    """Run each case on a target that has it, with some lanes off, in the MODE that is given."""
    directives |= {"float_round_mode_32": rounding, "float_round_mode_16_64": rounding}
    directives |= {"float_denorm_mode_32": 0, "float_denorm_mode_16_64": 0} if flush else {}
    batches, faults = {}, []
    for case in cases:
        batches.setdefault((case.on(), case.is_scalar), []).append(case)
    for (target, is_scalar), batch in batches.items():
        step = 24 if is_scalar else 45
        for some in (batch[start : start + step] for start in range(0, len(batch), step)):
            for case, (results, active) in zip(some, _run(wave, some, target, directives), strict=True):
                faults += _faults(case, results, active, rounding, flush)[:2]
    assert not faults, "\n".join(faults)


def _run(wave, cases, target, directives):
    is_scalar, width = cases[0].is_scalar, find_target(target).wave_size
    file = "s" if is_scalar else "v"

    def register(index, kind):
        if size(kind) == 64:
            return f"v[{index}:{index + 1}]"
        return f"{file}{index}" + ".l" * (size(kind) == 16 and target in ("gfx1100", "gfx1250"))

    lines, values = [], {}
    for index, case in zip(itertools.count(_FIRST_RESULT, 2), cases):
        places = [6 * _POOLS.index(_pool(kind)) + 2 * n for n, kind in enumerate(case.sources)]
        for number, (place, kind) in enumerate(zip(places, case.sources, strict=True)):
            bits = np.array(_operand(_pool(kind), number), np.uint64)
            values[f"{file}{place}"] = bits[:SCALAR_COUNT] if is_scalar else bits.reshape(-1, width)
        template = case.operands or ", ".join(f"{{{n}}}" for n in range(len(places)))
        if f"{{{len(places) - 1}}}" not in template:
            for dword in range(-(-size(case.result) // 32)):
                lines.append(f"{file}_mov_b32 {file}{index + dword}, {file}{places[-1] + dword}")
        operands = template.format(*map(register, places, case.sources))
        lines.append(f"{case.mnemonic} {register(index, case.result)}, {operands}")

    active = np.ones(SCALAR_COUNT, bool) if is_scalar else np.arange(COUNT) % 61 != 7
    if not is_scalar:
        values["exec"] = np.packbits(active, bitorder="little").view(f"u{width // 8}")
    after = wave.run("\n".join(lines), target=target, directives=directives, **values)
    for index, case in zip(itertools.count(_FIRST_RESULT, 2), cases):
        name = f"{file}{index}"
        results = after.pair(name) if size(case.result) == 64 else getattr(after, name)
        assert (results.ravel()[~active].astype(np.uint32) == UNSET).all(), case.mnemonic
        yield results.ravel().tolist(), active


@functools.cache
def _answers(case, count, rounding, flush):
    flush = flush if case.flush is None else case.flush
    columns = [
        [value_of(bits, kind) for bits in _operand(_pool(kind), number)[:count]]
        for number, kind in enumerate(case.sources)
    ]
    rows = []
    for inputs in zip(*columns, strict=True):
        exact = case.reference(*(map(flushed, inputs, case.sources) if flush else inputs))
        rows.append((inputs, exact, bits_of(exact, case.result, rounding, flush)))
    return rows


def _faults(case, results, active, rounding, flush):
    faults, answers = [], _answers(case, len(results), rounding, flush)
    for result, (inputs, exact, expected) in itertools.compress(zip(results, answers, strict=True), active):
        result &= (1 << size(case.result)) - 1
        if case.own_nans and exact != exact and math.isnan(value_of(result, case.result)):
            continue
        if result != expected and not (case.ulps and _is_close(result, expected, exact, case)):
            faults.append(f"{case.mnemonic} {case.operands} of {inputs} gave {result:#x}, not {expected:#x}")
    return faults


def _is_close(result, expected, exact, case):
    actual, nearest = value_of(result, case.result), value_of(expected, case.result)
    if not (math.isfinite(actual) and math.isfinite(nearest) and exact):
        return False
    place = math.frexp(max(abs(nearest), smallest_normal(case.result)))[1] - 1 - FLOATS[case.result][1]
    return abs(Fraction(actual) - Fraction(exact)) < case.ulps * Fraction(2) ** place


def family(names, reference, sources=None, **options):
    """A case for each mnemonic, in the type that ends it. A packed one applies `reference` to each half."""
    cases = []
    for name in names.split():
        kind = re.findall(r"b?f\d\d", name)[-1]
        count, function = sources or reference.__code__.co_argcount, reference
        if name.startswith("v_pk_"):
            kind, function = kind + "x2", lambda *pairs: tuple(map(reference, *pairs))
        cases.append(Case(name, kind, (kind,) * count, function, **options))
    return cases
