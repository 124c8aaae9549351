"""One kernel for both engines. A job is a count of items, and a team works through each item's elements.

On the CPU a team is a thread with vectors. On a GPU it is a warp.
"""

import functools
import inspect
import struct
from collections.abc import Callable
from typing import Any, TypeVar

from lanewise import ir
from lanewise.errors import UnsupportedError
from lanewise.formats.conversion import decode, encode
from lanewise.formats.loops import in_shares
from lanewise.formats.rows import F64, I32, Format
from lanewise.host import cuda
from lanewise.host.nvrtc import CudaKernel
from lanewise.host.ptx import NVIDIA, WARP_SIZE, exchange, special_register
from lanewise.ir import Bool, Float, GlobalPointer, Pointer, Variable, f32, f64, i32, i64, select, u32

V = TypeVar("V", bound=ir.Number)
_BLOCK_THREADS, _MOST_BLOCKS = 256, 1 << 14


class Team:
    """A visitor gets an element's index and a width, and handles so many elements from there."""

    pointer: type[Pointer] = Pointer

    def each(self, count: i64, visit: Callable[[i64, int], None]) -> None:
        width = ir.machine().vector_bytes // 4
        with ir.loop(count & -width, step=width) as index:
            visit(index, width)
        with ir.loop(count, start=count & -width) as index:
            visit(index, 1)

    def reduce(self, count: i64, visit: Callable[[i64, int], V], combine: Callable[[V, V], V], start: V) -> V:
        """`start` must change nothing that it is combined with."""
        widest = ir.machine().vector_bytes // 4
        totals = {width: Variable(start.splat(width)) for width in (1, widest)}

        def gather(index: i64, width: int) -> None:
            totals[width].value = combine(totals[width].value, visit(index, width))

        self.each(count, gather)
        return self._join(totals[1].value, totals[widest].value, combine)

    def _join(self, single: V, vector: V, combine: Callable[[V, V], V]) -> V:
        return functools.reduce(combine, (vector[place] for place in range(vector.width)), single)

    def is_leader(self) -> Bool:
        return Bool(True)

    def array(self, address: i64, format: Format, stride: i64 | None = None) -> "Elements":
        return Elements(self.pointer.at(address), format, stride)


class _Warp(Team):
    pointer = GlobalPointer

    def __init__(self) -> None:
        self._lane = (special_register("tid.x") % WARP_SIZE).to(i64)

    def each(self, count: i64, visit: Callable[[i64, int], None]) -> None:
        with ir.loop(count, start=self._lane, step=WARP_SIZE) as index:
            visit(index, 1)

    def _join(self, single: V, vector: V, combine: Callable[[V, V], V]) -> V:
        for bit in range(WARP_SIZE.bit_length() - 1):
            words = single.view(u32)
            other = ir.concatenate([exchange(words[place], bit) for place in range(words.width)])
            single = combine(single, other.view(type(single)))
        return single

    def is_leader(self) -> Bool:
        return self._lane == 0


class Elements:
    """Numbers that lie `stride` bytes apart, or side by side."""

    def __init__(self, start: Pointer, format: Format, stride: i64 | None) -> None:
        if format.bits < 8 or (format.bits > 32 and format is not F64):
            raise UnsupportedError(f"Only a GEMM takes {format}. Use a format of 8 to 32 bits, or f64.")
        self.start, self._format, self._stride = start, format, stride
        self._size = format.bits // 8

    def _place(self, index: i64) -> Pointer:
        return self.start + index * (self._size if self._stride is None else self._stride)

    def load(self, index: i64, width: int, kind: type[Float] = f32) -> Any:
        format, code = self._format, ir.UNSIGNED[self._format.bits]
        runs = [(index, width)] if self._stride is None else [(index + step, 1) for step in range(width)]
        codes = ir.concatenate([self._place(at).load(code, count, align=self._size) for at, count in runs])
        if format in (F64, I32):
            return codes.view(f64 if format is F64 else i32).to(kind)
        return decode(codes.to(u32), format).to(kind)

    def store(self, index: i64, values: f32 | f64) -> None:
        codes = codes_of(values, self._format)
        if self._stride is None:
            self._place(index).store(codes, align=self._size)
        else:
            for step in range(codes.width):
                self._place(index + step).store(codes[step], align=self._size)


def codes_of(values: f32 | f64, format: Format) -> ir.Int:
    code = ir.UNSIGNED[format.bits]
    if format is F64:
        return values.to(f64).view(code)
    if format.bits == 8 and not format.is_integer:
        too_large = (abs(values) > format.max) & (abs(values) < float("inf"))
        values = select(too_large, values.of(format.max).with_sign_of(values), values)  # type: ignore[arg-type]
    return encode(values, format).to(code)


class Kernel:
    """`body(team, item, ...)` emits the work of one item. Its other parameters are i64 or f64."""

    def __init__(self, body: Callable[..., None]) -> None:
        self._body = body
        kinds = inspect.get_annotations(body)
        # An entry point has two numbers for its share of the items, in place of the team and the item.
        self._kinds = [i64, i64, *(kinds[name] for name in list(inspect.signature(body).parameters)[2:])]

    def __call__(self, engine: str, stream: int, items: int, elements_each: int, *arguments: float) -> None:
        if not items:
            return
        if engine == "cpu":
            native = self._on_cpu
            in_shares(lambda first, stop: native(first, stop, *arguments), items, elements_each)
            return
        cuda.gpu().enter()
        warps = _BLOCK_THREADS // WARP_SIZE
        blocks = min(-(-items // warps), _MOST_BLOCKS)
        typed = zip(self._kinds, (blocks * warps, items, *arguments), strict=True)
        parameters = [struct.pack("d" if kind is f64 else "q", number) for kind, number in typed]
        self._on_gpu.launch(blocks, _BLOCK_THREADS, stream, parameters)

    def ptx(self) -> str:
        def entry(warps: i64, items: i64, *arguments: ir.Value) -> None:
            team = _Warp()
            thread = special_register("ctaid.x") * _BLOCK_THREADS + special_register("tid.x")
            item = Variable((thread // WARP_SIZE).to(i64))
            with ir.forever() as turns:
                turns.exit_if(item.value >= items)
                self._body(team, item.value, *arguments)
                item.value += warps

        module = ir.Module(NVIDIA)
        module.define(self._typed(entry), prefix="ptx_kernel")
        return ir.assembly(module, ir.Effort.MEDIUM)

    @functools.cached_property
    def _on_cpu(self) -> Callable[..., None]:
        def entry(first: i64, stop: i64, *arguments: ir.Value) -> None:
            with ir.loop(stop, start=first) as item:
                self._body(Team(), item, *arguments)

        return ir.jit(self._typed(entry))

    @functools.cached_property
    def _on_gpu(self) -> CudaKernel:
        return CudaKernel(cuda.assemble_ptx(self.ptx(), cuda.gpu().architecture), "entry")

    def _typed(self, entry: Callable[..., None]) -> Callable[..., None]:
        entry.__annotations__ = {str(place): kind for place, kind in enumerate(self._kinds)}
        return entry
