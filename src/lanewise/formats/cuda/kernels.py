"""The GPU's kernels. Each works on dense rows, and gives the bits that the CPU's does."""

import functools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any, NamedTuple

from lanewise import ir
from lanewise.formats.conversion import Rounding, overflows
from lanewise.formats.cuda.chunks import Chunk, Grid, Walk
from lanewise.formats.cuda.launch import BLOCK_THREADS, Kernel, thread_number
from lanewise.formats.cuda.shortcuts import is_narrow, nearest_codes, quotients, rounded_codes, values_of
from lanewise.formats.loops import codes_of, exact_format, random_bits, stored_bits, working_type
from lanewise.formats.rows import BF16, E8M0, F32, F64, Format
from lanewise.formats.scaling import ScaleRule, symmetric
from lanewise.host.ptx import THREAD_BITS, WARP_SIZE, exchange, special_register
from lanewise.ir import Bool, GlobalPointer, SharedPointer, Variable, f32, f64, i64, select, u32, u64

QUANTIZE_WIDTH = 16


class Casting(NamedTuple):
    source: Format
    target: Format
    rounding: Rounding
    saturate: bool
    replace_nan: bool

    @property
    def refuses_nan(self) -> bool:
        return self.source.has_nan and not self.target.has_nan and not self.replace_nan

    @property
    def refuses_overflow(self) -> bool:
        return self.target.is_integer and not self.saturate


class Quantizing(NamedTuple):
    source: Format
    rule: ScaleRule
    rounding: Rounding
    replace_nan: bool
    has_tensor_scale: bool

    def values(self, chunk: Chunk, matrix: GlobalPointer, nan: f64) -> list[Any]:
        values = [values_of(code, self.source) for code in chunk.load(matrix, stored_bits(self.source))]
        if not self.replace_nan:
            return values
        return [select(value.is_nan(), nan.to(type(value)), value) for value in values]

    def largest(self, values: list[Any]) -> ir.Int:
        """The bits of the largest magnitude. A NaN counts only if the elements cannot hold one."""
        kind = working_type(self.source)
        bits = ir.UNSIGNED[kind.bits]
        if not self.rule.elements.has_nan:
            sizes: list[ir.Int] = [value.view(bits) & bits.highest >> 1 for value in values]
            return functools.reduce(bits.max, sizes)
        most = kind(0)
        for value in values:
            most = ir.call(f"llvm.maximumnum.{kind.overload()}", kind, most, abs(value))
        found: ir.Int = most.view(bits)
        return found

    def divisor(self, scale: ir.Int, tensor_scale: GlobalPointer) -> Any:
        divisor = values_of(scale, self.rule.scales)
        if self.source is F64:
            divisor = divisor.to(f64)
        if self.has_tensor_scale:
            divisor *= tensor_scale.load(f32, align=4).to(type(divisor))
        return divisor.to(working_type(self.source))

    def codes(self, chunk: Chunk, values: list[Any], divisors: list[Any], key: u64) -> list[ir.Int]:
        target = self.rule.elements
        if self.rule.scales is E8M0:  # A power of two has an exact reciprocal.
            inverses = [1 / divisor for divisor in divisors]
            scaled = [value * inverse for value, inverse in zip(values, cycle(inverses))]
        elif len(divisors) == 1 and isinstance(divisors[0], f32) and self.rounding is Rounding.NEAREST_EVEN:
            scaled = quotients(values, divisors[0])
        else:
            scaled = [value / divisor for value, divisor in zip(values, cycle(divisors))]

        def general() -> list[ir.Int]:
            codes = []
            for place, (value, quotient) in enumerate(zip(values, scaled, strict=True)):
                if target.has_nan and not self.replace_nan:  # The GPU's arithmetic drops a NaN's sign.
                    quotient = select(value.is_nan(), value, quotient)
                random = random_bits(self.rounding, key, chunk.position(place).view(i64), 1)
                codes.append(codes_of(symmetric(quotient, target), target, self.rounding, True, random))
            return codes

        is_nearest = self.rounding is Rounding.NEAREST_EVEN
        return nearest_codes(scaled, target, True, general) if is_nearest else general()


@functools.cache
def cast(casting: Casting, target_bits: int, walk: Walk) -> Kernel:
    """Elements `first` to `count`. `refused` is set if one does not fit."""
    source, target, rounding, saturate, replace_nan = casting
    is_exact = target is BF16 and is_narrow(source) and not replace_nan

    def cast(
        values: GlobalPointer, result: GlobalPointer, refused: GlobalPointer, first: u64, count: u64,
        key: u64, nan: f64,
    ) -> None:  # fmt: skip
        chunk = Chunk(walk, u64(0), first + thread_number() * walk.width, count)
        with ir.when(chunk.column < count):
            found, misfit = [], Bool(False)
            for place, code in enumerate(chunk.load(values, stored_bits(source))):
                value = values_of(code, source, rounded_again=target is not F64)
                if replace_nan:
                    value = select(value.is_nan(), nan, value.to(f64))
                random = random_bits(rounding, key, chunk.position(place).view(i64), 1)
                wrong = value.is_nan() if casting.refuses_nan else Bool(False)
                if casting.refuses_overflow:
                    wrong |= overflows(value, target, rounding, random)
                misfit |= wrong if walk.whole else wrong & (chunk.position(place) < count)
                found.append((value, random))

            def general() -> list[ir.Int]:
                return [codes_of(value, target, rounding, saturate, random) for value, random in found]

            if is_exact:
                codes = [value.view(u32) >> 16 for value, _ in found]
            elif rounding is Rounding.NEAREST_EVEN:
                codes = nearest_codes([value for value, _ in found], target, saturate, general)
            else:
                codes = general()
            chunk.store(result, target_bits, codes)
            with ir.when(misfit):
                refused.store(u32(1), align=4)

    return Kernel(cast)


@functools.cache
def repack(source_bits: int, target_bits: int, walk: Walk) -> Kernel:
    mask = (1 << min(source_bits, target_bits)) - 1

    def repack(source: GlobalPointer, target: GlobalPointer, grid: Grid) -> None:
        with ir.when(grid.has_chunk()):
            chunk = grid.chunk(walk, thread_number())
            chunk.store(target, target_bits, [code & mask for code in chunk.load(source, source_bits)])

    return Kernel(repack)


@functools.cache
def dequantize(source: Format, scale: Format, tensor: Format | None, target: Format, walk: Walk) -> Kernel:
    kind = working_type(target)

    def dequantize(
        codes: GlobalPointer, scales: GlobalPointer, tensor_scales: GlobalPointer, tensor_stride: u64,
        result: GlobalPointer, grid: Grid,
    ) -> None:  # fmt: skip
        with ir.when(grid.has_chunk()):
            chunk = grid.chunk(walk, thread_number())
            values = [values_of(code, source).to(kind) for code in chunk.load(codes, source.bits)]
            factors = [values_of(_item(scales, number, scale), scale) for number in grid.factors(chunk)]
            if tensor:
                shared = values_of(_item(tensor_scales, grid.matrix(chunk) * tensor_stride, tensor), tensor)
                # Two f32 have an exact product in f64, so it is rounded once either way.
                exact = f64 if F64 in (scale, tensor, target) else f32
                factors = [factor.to(exact) * shared.to(exact) for factor in factors]
            products = [value * factor.to(kind) for value, factor in zip(values, cycle(factors))]
            chunk.store(result, target.bits, rounded_codes(products, target))

    return Kernel(dequantize)


@functools.cache
def quantize_runs(job: Quantizing, team: int, is_one_step: bool) -> Kernel:
    """In one pass, for blocks that follow one another in memory. `team` threads share each."""
    walk = Walk(QUANTIZE_WIDTH, whole=True, flat=True)
    bits = ir.UNSIGNED[working_type(job.source).bits]

    def quantize_runs(
        values: GlobalPointer, codes: GlobalPointer, scales: GlobalPointer, tensor_scale: GlobalPointer,
        count: u64, run: u64, key: u64, nan: f64,
    ) -> None:  # fmt: skip
        number, member = thread_number() // team, thread_number() % team
        exists, number = number < count, number.min(count - 1)
        per_run = u64(team) if is_one_step else run // walk.width

        def read(place: u64) -> tuple[Chunk, list[Any]]:
            chunk = Chunk(walk, u64(0), (number * per_run + place) * walk.width, count * run)
            return chunk, job.values(chunk, values, nan)

        only = read(member) if is_one_step else None

        @contextmanager
        def steps() -> Iterator[tuple[Chunk, list[Any]]]:
            if only:
                yield only
            else:
                with ir.loop(per_run, start=member, step=team) as place:
                    yield read(place.view(u64))

        largest = Variable(bits(0))
        with steps() as (_, found):
            largest.value = largest.value.max(job.largest(found))
        scale = _scale(
            _team_largest(largest.value, team), job.rule, tensor_scale if job.has_tensor_scale else None
        )
        with ir.when(exists):
            with ir.when(member == 0):
                _set_item(scales, number, job.rule.scales, scale)
            divisor = job.divisor(scale, tensor_scale)
            with steps() as (chunk, found):
                chunk.store(codes, job.rule.elements.bits, job.codes(chunk, found, [divisor], key))

    return Kernel(quantize_runs)


@functools.cache
def find_largest(job: Quantizing, walk: Walk) -> Kernel:
    """For blocks of any shape. `result` starts as zeros. A chunk must lie in one block."""
    format = exact_format(job.source)

    def find_largest(values: GlobalPointer, result: GlobalPointer, nan: f64, grid: Grid) -> None:
        chunk = grid.chunk(walk, thread_number().min(grid.chunks - 1))
        (number,) = grid.factors(chunk)
        largest, lane, handed_on = job.largest(job.values(chunk, values, nan)), _lane(), Bool(False)
        # Neighbours in one block pass their result down a tree, and only its root goes to memory.
        for bit in range(THREAD_BITS):
            joins = (exchange(number.to(u32), bit) == number.to(u32)) & (lane & (1 << bit) - 1 == 0)
            largest = select(joins, largest.max(_exchange(largest, bit)), largest)
            handed_on |= joins & lane.bit(bit)
        with ir.when(~handed_on), ir.when(largest > _item(result, number, format)):
            (result + number * (format.bits // 8)).atomic("umax", largest)

    return Kernel(find_largest)


@functools.cache
def choose_scales(format: Format, rule: ScaleRule, has_tensor_scale: bool, share: float) -> Kernel:
    """From the results of `find_largest`, each divided by `share`."""

    def choose_scales(
        largest: GlobalPointer, scales: GlobalPointer, tensor_scale: GlobalPointer, count: u64
    ) -> None:
        number = thread_number()
        with ir.when(number < count):
            scale = _scale(
                _item(largest, number, format), rule, tensor_scale if has_tensor_scale else None, share
            )
            _set_item(scales, number, rule.scales, scale)

    return Kernel(choose_scales)


@functools.cache
def divide(job: Quantizing, walk: Walk) -> Kernel:
    def divide(
        values: GlobalPointer, codes: GlobalPointer, scales: GlobalPointer, tensor_scale: GlobalPointer,
        key: u64, nan: f64, grid: Grid,
    ) -> None:  # fmt: skip
        with ir.when(grid.has_chunk()):
            chunk = grid.chunk(walk, thread_number())
            found = job.values(chunk, values, nan)
            stored = [_item(scales, number, job.rule.scales) for number in grid.factors(chunk)]
            divisors = [job.divisor(scale, tensor_scale) for scale in stored]
            chunk.store(codes, job.rule.elements.bits, job.codes(chunk, found, divisors, key))

    return Kernel(divide)


def _scale(bits: ir.Int, rule: ScaleRule, tensor_scale: GlobalPointer | None, share: float = 1) -> ir.Int:
    """The code of a block's scale, from the bits of its largest magnitude. NaN if none fits."""
    largest = (bits.view(f32) if bits.bits == 32 else bits.view(f64)).to(f64)
    scaled = largest / share
    if tensor_scale is not None:
        scaled /= tensor_scale.load(f32, align=4).to(f64)
    wanted = rule.wanted(scaled)
    code = rule.code(wanted)
    return select((largest <= F32.max) & (wanted <= rule.limit), code, codes_of(f64(math.nan), rule.scales))


def _item(array: GlobalPointer, number: u64, format: Format) -> ir.Int:
    size = format.bits // 8
    return (array + number * size).load(ir.UNSIGNED[format.bits], align=size)


def _set_item(array: GlobalPointer, number: u64, format: Format, code: ir.Int) -> None:
    size = format.bits // 8
    (array + number * size).store(code.to(ir.UNSIGNED[format.bits]), align=size)


def _lane() -> u32:
    return special_register("tid.x") % WARP_SIZE


def _exchange(value: ir.Int, bit: int) -> Any:
    low = exchange(value.to(u32), bit)
    return low if value.bits == 32 else exchange((value >> 32).to(u32), bit).to(u64) << 32 | low.to(u64)


def _team_largest(largest: ir.Int, team: int) -> ir.Int:
    """A team is a part of a warp, or a whole block of threads."""
    for bit in range(min(team, WARP_SIZE).bit_length() - 1):
        largest = largest.max(_exchange(largest, bit))
    if team <= WARP_SIZE:
        return largest
    shared, size, warps = SharedPointer.dynamic(), largest.bits // 8, BLOCK_THREADS // WARP_SIZE
    with ir.when(_lane() == 0):
        (shared + special_register("tid.x") // WARP_SIZE * size).store(largest, align=size)
    ir.call_void("llvm.nvvm.barrier.cta.sync.aligned.all", u32(0))
    return _team_largest((shared + _lane() % warps * size).load(type(largest), align=size), warps)
