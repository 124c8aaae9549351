"""The operands' bytes, on the host and on the device. Values are random, so their order does not matter."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.errors import OutOfMemoryError, UsageError
from lanewise.formats.casting import cast
from lanewise.formats.packing import pack_codes
from lanewise.formats.rows import E8M0, F32, F64, Format
from lanewise.gemm import reference
from lanewise.host.arrays import address_of
from lanewise.rocm.hip.api import system
from lanewise.rocm.hipblaslt.bench.case import Addresses, Case
from lanewise.rocm.hipblaslt.enums import BatchMode
from lanewise.rocm.hipblaslt.pointers import Span
from lanewise.rocm.hipblaslt.products import Product
from lanewise.runtime.memory import Owned

Bytes = NDArray[np.uint8]
Values = Callable[[np.random.Generator, range, str], NDArray[Any]]
"""For these elements of the operand in this role."""

_CHUNK = 1 << 18
_UNWRITTEN = 0xFF  # A NaN in most formats.
# What the reference holds at once, for each element of A and B and of D.
_CHECK_BYTES_IN, _CHECK_BYTES_OUT = 56, 136
_SPECIAL = {"a": 65280.0, "b": 2.0**-14 * (1 - 2.0**-8)}
_INITIALIZATIONS: dict[str, Values] = {
    "hpl": lambda rng, span, _: rng.random(len(span), np.float32) - 0.5,
    "rand_int": lambda rng, span, _: rng.integers(-3, 4, len(span)).astype(np.float32),
    "trig_float": lambda _, span, role: (np.cos if role == "b" else np.sin)(np.arange(span.start, span.stop)),
    "special": lambda _, span, role: np.full(len(span), _SPECIAL.get(role, 0.5)),
    "zero": lambda _, span, __: np.zeros(len(span), np.float32),
    "norm_dist": lambda rng, span, _: rng.standard_normal(len(span), np.float32),
    "uniform_01": lambda rng, span, _: rng.random(len(span), np.float32),
}
_FRACTIONS = ("hpl", "trig_float", "norm_dist", "uniform_01")
_INTEGER_SPREAD = 8


def spans_of(case: Case) -> dict[str, Span]:
    """By role. One that the product does not touch has no bytes."""
    spans = {role: Span(role, 0, 0) for role in case.roles}
    for span in reversed(case.outline().spans()):  # D comes last, and counts where it is C too.
        spans[case.roles[span.address - 1]] = span
    return spans


def refuse_if_too_large(cases: Sequence[Case]) -> None:
    """The system would grant the memory, and then end the process for using it."""
    options = cases[0].options
    operands = sum(span.size for case in cases for span in spans_of(case).values())
    needed = operands + (operands + (options.rotating << 20)) * system().shares_host_memory
    for problem in (case.problem for case in cases if options.verify):
        inputs, outputs = (problem.m + problem.n) * problem.k, problem.m * problem.n
        needed += problem.batch * (inputs * _CHECK_BYTES_IN + outputs * _CHECK_BYTES_OUT)
    if needed > (memory := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
        raise OutOfMemoryError(
            f"This needs {needed / 2**30:.1f} GiB of host memory{', with -v' * options.verify}, "
            f"and the machine has {memory / 2**30:.1f}."
        )


class HostData:
    """What each operand holds before a call."""

    def __init__(self, case: Case, seed: int) -> None:
        self.case, self.spans = case, spans_of(case)
        rng = np.random.default_rng(seed)
        self.bytes = {role: self._fill(rng, role, span) for role, span in self.spans.items()}
        for letter in "ab":
            if getattr(case.options, f"amaxScale{letter.upper()}") and self.spans[letter].size:
                self.bytes[f"{letter}_scale_pointer"].view(np.float32)[0] = self._largest(letter)

    def product(self, changed: dict[str, Bytes] | None = None) -> Product:
        return self.case.product(
            {role: address_of(data) for role, data in (self.bytes | (changed or {})).items()}
        )

    def _fill(self, rng: np.random.Generator, role: str, span: Span) -> Bytes:
        options, element = self.case.options, span.format
        data = np.full(max(span.size, 8), _UNWRITTEN, np.uint8)
        if element is None or (span.is_written and not (role == "d" and options.c_equal_d)):
            return data
        count = -(-span.size * 8 // element.bits)
        for first in range(0, count, _CHUNK):
            part = range(first, min(first + _CHUNK, count))
            if role == "alpha" or role.endswith("scale_pointer"):
                values = _factors(rng, len(part), element) * (options.alpha if role == "alpha" else 1)
            else:
                values = _INITIALIZATIONS[options.initialization](rng, part, role)
                if element.is_integer and options.initialization in _FRACTIONS:
                    values *= _INTEGER_SPREAD
            start = first * element.bits // 8
            codes = _encoded(values, element)[: data.size - start]
            data[start : start + codes.size] = codes
        return data

    def _largest(self, letter: str) -> float:
        problem = self.case.problem
        operand, height = (problem.a, problem.m) if letter == "a" else (problem.b, problem.n)
        offsets = reference.element_offsets(operand, (problem.batch, height, problem.k))
        return float(
            abs(reference.read(address_of(self.bytes[letter]), operand.layout.format, offsets)).max()
        )


def _factors(rng: np.random.Generator, count: int, element: Format) -> NDArray[Any]:
    if element is E8M0 or element.is_integer:
        return 2.0 ** rng.integers(0 if element.is_integer else -2, 3, count)
    return rng.uniform(0.5, 1.5, count)


def _encoded(values: NDArray[Any], element: Format) -> Bytes:
    converted = (
        values.astype(element.dtype) if element in (F32, F64) else cast(values, element, saturate=True)
    )
    codes: Bytes = converted.view(np.uint8)
    return pack_codes(codes, element.bits) if element.bits < 8 else codes


class DeviceData:
    """One copy of the operands."""

    def __init__(self, host: HostData) -> None:
        self._host, self._owned = host, list[Owned]()
        self._addresses: Addresses = {role: self._upload(role, data) for role, data in host.bytes.items()}
        case, tables = host.case, {}
        is_indirect = case.options.batch_mode is BatchMode.POINTER_ARRAY
        for letter, layout in zip("abcd", case.layouts, strict=True):
            if is_indirect and letter in case.roles:
                tables[letter] = self._table(letter, layout.strided_batch_offset * layout.type.format.bits)
        self.product = case.product({**self._addresses, **tables}, tables=is_indirect)

    def reset_outputs(self) -> None:
        for role, data in self._outputs().items():
            system().engine.copy(self._addresses[role], address_of(data), data.size)

    def read_outputs(self) -> dict[str, Bytes]:
        results = {role: np.empty_like(data) for role, data in self._outputs().items()}
        for role, data in results.items():
            system().engine.copy(address_of(data), self._addresses[role], data.size)
        return results

    def _outputs(self) -> dict[str, Bytes]:
        return {role: self._host.bytes[role] for role, span in self._host.spans.items() if span.is_written}

    def _table(self, letter: str, stride_bits: int) -> int:
        count = self._host.case.options.batch_count
        if count > 1 and stride_bits % 8:
            raise UsageError(f"--stride_{letter} is no whole number of bytes, which a pointer cannot follow.")
        starts = self._addresses[letter] + np.arange(count, dtype=np.uint64) * (stride_bits // 8)
        return self._upload(f"{letter}'s pointers", starts.view(np.uint8))

    def _upload(self, role: str, data: Bytes) -> int:
        self._owned.append(owned := Owned(system().engine, data.size, role))
        system().engine.copy(owned.address, address_of(data), data.size)
        return owned.address
