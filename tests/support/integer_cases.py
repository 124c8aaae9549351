"""Check integer instructions against functions on Python integers, many to a kernel.

A row is (mnemonics, reference) or (mnemonics, reference, types). `types` lists the result's type, then each
source's, where `T` is the last type in the mnemonic; all are `T` by default. A reference returns the exact
result, which is then wrapped or saturated. If it returns a pair, the second is the carry or SCC.
"""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from support.wave import UNSET

from lanewise.isa.decoding import mnemonics
from lanewise.targets import GFX950, GFX1100, GFX1201, GFX1250

VECTOR_WAVES = 16
SCALAR_WAVES = 256


class Case(NamedTuple):
    mnemonic: str
    reference: Callable
    result: str
    sources: list[str]


def cases(rows):
    for names, reference, *types in rows:
        count = 1 + len(inspect.signature(reference).parameters)
        for name in names.split():
            own = re.findall(r"_([biu](?:16|32|64))(?![^_])", "_u32_" + name)[-1]
            result, *sources = (types[0] if types else "T " * count).replace("T", own).split()
            yield Case(name, reference, result, sources)


def by_target(items, size):
    """Batches of things with a `mnemonic`, each on the first target that has it."""
    grouped = defaultdict(list)
    for item in items:
        grouped[next(t for t in (GFX950, GFX1201, GFX1100, GFX1250) if item.mnemonic in mnemonics(t))].append(
            item
        )
    for target, group in grouped.items():
        for start in range(0, len(group), size):
            yield target, group[start : start + size]


def bits_of(kind):
    return int(kind[1:])


def limits(kind):
    lowest = -(2 ** (bits_of(kind) - 1)) if kind[0] == "i" else 0
    return lowest, lowest + 2 ** bits_of(kind) - 1


def wrapped(value, kind):
    lowest = limits(kind)[0]
    return (value - lowest) % 2 ** bits_of(kind) + lowest


def saturated(value, kind):
    lowest, highest = limits(kind)
    return min(max(value, lowest), highest)


def elements(value, kind, count=None):
    """A number cut into pieces, the lowest first."""
    size = bits_of(kind)
    return [wrapped(value >> size * place, kind) for place in range(count or 32 // size)]


def joined(parts, bits):
    return sum(part % 2**bits << bits * place for place, part in enumerate(parts))


def register(file, index, kind):
    return f"{file}[{index}:{index + 1}]" if bits_of(kind) == 64 else f"{file}{index}"


def awkward_numbers(count, *shape):
    """`count` arrays of uint64, rich in the limits of every width, in small numbers and in near ties."""
    random = np.random.default_rng(7)

    def pieces(bits):
        top = 2 ** (bits - 1)
        edges = np.array(
            [0, 0, 1, 2, top - 1, top, top + 1, 2 * top - 2, 2 * top - 1, 2 * top - 1], np.uint64
        )
        size = (count, *shape, 64 // bits)
        any_bits = random.integers(0, 2**bits, size, np.uint64)
        short = any_bits >> random.integers(0, bits, size, np.uint64)
        kinds = [random.choice(edges, size)] * 2 + [any_bits, short, random.integers(0, 70, size, np.uint64)]
        return np.choose(random.integers(0, 5, size), kinds).astype(f"u{bits // 8}").view(np.uint64)[..., 0]

    numbers = np.choose(
        random.integers(0, 5, (count, *shape)), [pieces(bits) for bits in (8, 16, 32, 32, 64)]
    )
    near = numbers[0] + random.integers(-1, 2, shape).astype(np.uint64)
    numbers[1] = np.where(random.random(shape) < 0.15, near, numbers[1])
    return numbers


def lane_masks(lanes, seed):
    """A mask for each wave, as truths and as numbers. Most lanes are set, and one wave has none."""
    truths = np.random.default_rng(seed).random((VECTOR_WAVES, lanes)) < 0.8
    truths[0], truths[1] = True, False
    return truths, packed_mask(truths)


def packed_mask(truths):
    return (truths.astype(np.uint64) << np.arange(truths.shape[-1], dtype=np.uint64)).sum(-1, np.uint64)


def evaluate(case, columns):
    """The reference's result, and its flag or None, for each element of the columns."""
    typed = [
        [wrapped(value, kind) for value in column.ravel().tolist()]
        for kind, column in zip(case.sources, columns, strict=True)
    ]
    answers = [case.reference(*arguments) for arguments in zip(*typed, strict=True)]
    if isinstance(answers[0], tuple):
        answers, flags = zip(*answers, strict=True)
        return answers, np.array(flags, bool).reshape(columns[0].shape)
    return answers, None


def as_bits(answers, kind, shape, fit=wrapped):
    return np.array([fit(answer, kind) % 2 ** bits_of(kind) for answer in answers], np.uint64).reshape(shape)


def read(after, name, kind):
    return after.pair(name) if bits_of(kind) == 64 else getattr(after, name)


def check_vector(wave, rows, *, modifier=""):
    """A source of type `u1` is a lane mask. With `clamp` as the modifier, results saturate."""
    for target, batch in by_target(cases(rows), 38):
        lanes = target.wave_size
        numbers = awkward_numbers(3, VECTOR_WAVES, lanes)
        (active, exec_), (carries, vcc) = lane_masks(lanes, 1), lane_masks(lanes, 2)
        lines, expected = [], []
        for place, case in enumerate(batch):
            columns = [
                carries.astype(int) if kind == "u1" else numbers[n] for n, kind in enumerate(case.sources)
            ]
            answers, flags = evaluate(case, columns)
            bits = as_bits(answers, case.result, active.shape, saturated if "clamp" in modifier else wrapped)
            if bits_of(case.result) == 16 and _keeps_high_half(case.mnemonic, target):
                bits |= UNSET & 0xFFFF_0000
            untouched = np.uint64(UNSET * (2**32 + 1) if bits_of(case.result) == 64 else UNSET)
            expected.append((np.where(active, bits, untouched), flags))
            lines.append(_vector_text(case, 8 + 2 * place, flags is not None, target) + f" {modifier}")

        after = wave.run(
            "\n".join(lines), target=target, exec=exec_, vcc=vcc, v0=numbers[0], v2=numbers[1], v4=numbers[2]
        )
        for place, (case, line, (bits, flags)) in enumerate(zip(batch, lines, expected, strict=True)):
            np.testing.assert_array_equal(read(after, f"v{8 + 2 * place}", case.result), bits, line)
            if flags is not None:
                carry = read(after, f"s{8 + 2 * place}", f"u{lanes}")
                np.testing.assert_array_equal(carry, packed_mask(flags & active), line)


def _keeps_high_half(mnemonic, target):
    """On gfx9, only what has op_sel does, by LLVM's zeroesHigh16BitsOfDest."""
    return target.generation > 9 or re.fullmatch(r"v_(mad|m..3|bitop3)_.16|v_(add|sub)_i16", mnemonic)


def _vector_text(case, destination, has_carry, target):
    def vector(index, kind):
        return register("v", index, kind) + (".l" if bits_of(kind) == 16 and target.generation > 9 else "")

    vcc = "vcc" if target.wave_size == 64 else "vcc_lo"
    operands = [vector(destination, case.result)]
    operands += [register("s", destination, f"u{target.wave_size}")] * has_carry
    operands += [vcc if kind == "u1" else vector(2 * n, kind) for n, kind in enumerate(case.sources)]
    return f"{case.mnemonic} {', '.join(operands)}"


def check_scalar(wave, rows):
    """A source of type `u1` is SCC, and one whose type starts with `d` is the old result.

    A result of type `u0` is none. SCC must stay as it was unless the reference gives it.
    """
    numbers = awkward_numbers(3, SCALAR_WAVES)
    scc = np.random.default_rng(3).integers(0, 2, SCALAR_WAVES, np.uint32)
    for target, batch in by_target(cases(rows), 20):
        lines = [_scalar_text(case, 8 + 4 * place) for place, case in enumerate(batch)]
        after = wave.run("\n".join(lines), target=target, s0=numbers[0], s2=numbers[1], s4=numbers[2], s6=scc)
        for place, (case, line) in enumerate(zip(batch, lines, strict=True)):
            columns = [
                scc if kind == "u1" else numbers[2 if kind[0] == "d" else n]
                for n, kind in enumerate(case.sources)
            ]
            answers, flags = evaluate(case, columns)
            if case.result != "u0":
                result = read(after, f"s{8 + 4 * place}", case.result)
                np.testing.assert_array_equal(result, as_bits(answers, case.result, SCALAR_WAVES), line)
            np.testing.assert_array_equal(
                getattr(after, f"s{10 + 4 * place}"), scc if flags is None else flags, line
            )


def _scalar_text(case, destination):
    operands = [register("s", destination, case.result)] * (case.result != "u0")
    operands += [
        register("s", 2 * n, kind) for n, kind in enumerate(case.sources) if kind != "u1" and kind[0] != "d"
    ]
    lines = [f"s_mov_b64 s[{destination}:{destination + 1}], s[4:5]"] * any(
        kind[0] == "d" for kind in case.sources
    )
    lines += ["s_cmp_lg_u32 s6, 0", f"{case.mnemonic} {', '.join(operands)}"]
    return "\n".join([*lines, f"s_cselect_b32 s{destination + 2}, 1, 0"])


def nonzero(reference):
    """`reference`, with an SCC that says whether its result has any bit set. It must not need wrapping."""

    def with_scc(*arguments):
        result = reference(*arguments)
        return result, result != 0

    with_scc.__signature__ = inspect.signature(reference)
    return with_scc
