"""One matmul with all of its operands: the memory that it touches, and how it is run."""

import numbers
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lanewise.errors import UsageError
from lanewise.formats.rows import Format
from lanewise.gemm import choice, validation
from lanewise.gemm.algorithm import Algorithm, Plan
from lanewise.gemm.problem import BiasGradient, Call, Layout, Operand, Problem
from lanewise.rocm.hipblaslt import algorithms, pointers, translation, work
from lanewise.rocm.hipblaslt.descriptors import MatmulDesc, MatrixLayout
from lanewise.rocm.hipblaslt.enums import Order, PointerMode
from lanewise.rocm.hipblaslt.pointers import ArrayAddress, Pointer, Span
from lanewise.rocm.hipblaslt.translation import Layouts
from lanewise.runtime import process
from lanewise.runtime.streams import Stream

_ADDRESSES = Call._fields.index("workspace") + 1
"""How many of a call's fields are addresses. They come first."""
Scan = Callable[[Problem, list[int]], None]
"""Looks at D, given the address of each batch."""


class FactorPointer(int):
    """Where a C caller's alpha or beta is. For one on the host, a Python caller gives the number itself."""


def factor_at(address: int) -> int:
    return address if isinstance(address, process.Bounded) else FactorPointer(address)


def host_number(name: str, value: Any, element: Format) -> float:
    if isinstance(value, FactorPointer | process.Bounded):
        if isinstance(value, process.Bounded) and isinstance(
            array := pointers.address(name, value), ArrayAddress
        ):
            Span(name, array, element.bits // 8, element).check_array(array)
        data = process.read(value, element.bits // 8, f"host memory of {name}")
        return float(struct.unpack(element.dtype.char, data)[0])
    if not isinstance(value, numbers.Real):
        raise UsageError(f"{name} must be a number in this pointer mode, not {type(value).__name__}.")
    if element.is_integer and not (float(value).is_integer() and element.min <= float(value) <= element.max):
        raise UsageError(f"{name} is {value}, which the scale type, {element}, cannot hold.")
    with np.errstate(over="ignore"):
        return float(element.dtype.type(value))


def matrix_address(name: str, value: Pointer, layout: MatrixLayout | None) -> int:
    """Refuses an array that has its layout's shape and the other order, which would be read scrambled."""
    address = pointers.address(name, value)
    if isinstance(address, ArrayAddress) and layout and not layout.order.tile_depth:
        shape, order = (layout.rows, layout.cols), Order.ROW if address.is_row_major else Order.COL
        is_telling = min(shape) > 1 and layout.rows != layout.cols
        if is_telling and order is not layout.order and getattr(address.owner, "shape", ())[-2:] == shape:
            raise UsageError(
                f"{name} is an array of {layout.rows} × {layout.cols} in {order.name} order, and its layout "
                f"has {layout.order.name}. Change the layout, or pass a flat array if this is meant."
            )
    return address


@dataclass
class Product:
    desc: MatmulDesc
    layouts: Layouts
    problem: Problem
    call: Call
    api_method: str = "c"
    """How it was asked for, as hipblaslt-bench names the ways."""

    @classmethod
    def of(
        cls,
        desc: MatmulDesc,
        layouts: Layouts,
        alpha: Any,
        beta: Any,
        matrices: tuple[Pointer, Pointer, Pointer, Pointer],
        alpha_vector: Pointer = None,
    ) -> "Product":
        """Numbers on the host are read now. `alpha_vector` multiplies an alpha that is one of those."""
        vector = pointers.address("The alpha vector", alpha_vector)
        mode, factor = desc.pointer_mode, desc.alpha_type.format
        problem = translation.problem_of(desc, layouts, alpha_vector=bool(vector))
        a, b, c, d = map(matrix_address, "ABCD", matrices, layouts)

        def number(name: str, value: Any) -> float:
            """An empty problem needs none, but keeps one that it has: user arguments may give it a size."""
            is_null = value is None or (isinstance(value, FactorPointer) and not value)
            return 0.0 if is_null and not (problem.m and problem.n) else host_number(name, value, factor)

        call = Call(
            a=a,
            b=b,
            c=c,
            d=d,
            a_scales=desc.a_scale_pointer if problem.a.scales else 0,
            b_scales=desc.b_scale_pointer if problem.b.scales else 0,
            a_matrix_scale=desc.a_scale_pointer if problem.a.matrix_scale else 0,
            b_matrix_scale=desc.b_scale_pointer if problem.b.matrix_scale else 0,
            alpha_address=vector if mode is PointerMode.HOST else pointers.address("alpha", alpha),
            beta_address=pointers.address("beta", beta) if mode is PointerMode.DEVICE else 0,
            c_scale=desc.c_scale_pointer,
            bias=desc.bias_pointer,
            aux=desc.epilogue_aux_pointer,
            aux_scale=desc.epilogue_aux_scale_pointer,
            amax=desc.amax_d_pointer,
            d_scale=desc.d_scale_pointer,
            clamp_low=desc.epilogue_act_arg0,
            clamp_high=desc.epilogue_act_arg1,
            alpha=number("alpha", alpha) if mode is PointerMode.HOST else 1.0,
            beta=1.0 if mode is PointerMode.DEVICE else number("beta", beta),
        )
        return cls(desc, layouts, problem, call)

    @property
    def is_empty(self) -> bool:
        return not (self.problem.m and self.problem.n)

    def spans(self) -> list[Span]:
        """D comes first. With pointer arrays, the four matrices are their tables."""
        problem, call = self.problem, self.call
        matrices = list(_matrices(problem, call, problem.batch))
        if problem.indirect:
            matrices = [Span(f"{span.name}'s pointers", span.address, 8 * problem.batch) for span in matrices]
        return [*matrices, *_scales(problem, call), *_epilogue(problem, call)]

    def prepare(self, algorithm: Algorithm, workspace: int, workspace_bytes: int) -> "Prepared":
        """Raises if any memory that it needs is not there."""
        problem, call = self.problem, self.call._replace(workspace=workspace) if workspace else self.call
        if not call.c:
            raise UsageError("C is null. hipBLASLt needs it even where beta is 0: pass D.")
        validation.check_call(problem, call)
        needed = algorithms.workspace_bytes(algorithm, problem)
        if needed > workspace_bytes:
            raise UsageError(
                f"The workspace has {workspace_bytes} bytes, and {algorithm.name} needs {needed}."
            )
        spans = self.spans()
        if needed:
            spans.append(Span("the workspace", workspace, needed, is_written=True))
        if not problem.indirect:
            _refuse_overlaps(problem, spans)
        return Prepared(problem, call, spans, work.check(spans), choice.plan(problem, algorithm))


@dataclass(frozen=True)
class Prepared:
    problem: Problem
    call: Call
    spans: list[Span]
    to_copy: list[Span]
    plan: Plan

    def submit(self, stream: Stream, scan: Scan | None) -> None:
        if self.problem.indirect:
            work.in_order(stream, lambda: self.perform(scan))
        else:
            work.submit_checked(
                stream, self.spans, self.to_copy, self._kernel, lambda moves: self._scan(scan, moves)
            )

    def perform(self, scan: Scan | None) -> None:
        to_copy = work.check(self.spans)
        outputs = self._check_tables() if self.problem.indirect else []
        work.perform(self.spans, to_copy, self._kernel, lambda moves: self._scan(scan, moves))
        work.note_written(outputs)

    def _kernel(self, stream: int, moves: work.Moves) -> None:
        fields: list[Any] = list(self.call)
        fields[:_ADDRESSES] = [moves.get(address) or int(address) for address in fields[:_ADDRESSES]]
        call = Call._make(fields)
        self.plan(call._replace(stream=stream) if stream else call)

    def _scan(self, scan: Scan | None, moves: work.Moves) -> None:
        problem, start = self.problem, moves.get(self.call.d, self.call.d)
        if scan and problem.indirect:
            scan(problem, self._table(self.spans[0]))
        elif scan:
            scan(problem, [start + batch * problem.d.batch // 8 for batch in range(problem.batch)])

    def _table(self, table: Span) -> list[int]:
        return list(map(int, work.read(table.address, table.size).view(np.uint64)))

    def _check_tables(self) -> list[Span]:
        """Returns each batch's D."""
        matrices, outputs = list(_matrices(self.problem, self.call, 1)), []
        tables = map(self._table, self.spans[: len(matrices)])
        for batch, addresses in enumerate(zip(*tables, strict=True)):
            spans = [span._replace(address=start) for span, start in zip(matrices, addresses, strict=True)]
            try:
                work.check(spans)
                _refuse_overlaps(self.problem, spans)
            except UsageError as error:
                raise UsageError(f"In batch {batch}: {error}") from None
            outputs.append(spans[0])
        return outputs


def _refuse_overlaps(problem: Problem, spans: list[Span]) -> None:
    """D may be C itself."""
    if problem.epilogue.c == problem.d:
        spans = [span for span in spans if (span.name, span.address) != ("C", spans[0].address)]
    for span in spans:
        if span.is_written:
            work.refuse_overlap(span, spans)


def _operands(problem: Problem) -> tuple[tuple[str, Operand, int], ...]:
    return ("A", problem.a, problem.m), ("B", problem.b, problem.n)


def _matrices(problem: Problem, call: Call, batch: int) -> Iterator[Span]:
    shape = batch, problem.m, problem.n
    yield Span.of("D", call.d, problem.d, shape, is_written=True)
    if call.beta and problem.epilogue.c:
        yield Span.of("C", call.c, problem.epilogue.c, shape)
    for (name, operand, height), address in zip(_operands(problem), (call.a, call.b), strict=True):
        layout, k = operand.layout, problem.k
        if not k or not (call.alpha or problem.epilogue.bias_gradient is BiasGradient[name]):
            continue
        if operand.tile_depth:
            count = translation.tiled_elements(height, k, operand.tile_depth)
            yield Span.of(name, address, layout._replace(row=layout.format.bits), (batch, count))
        else:
            yield Span.of(name, address, layout, (batch, height, k))


def _scales(problem: Problem, call: Call) -> Iterator[Span]:
    if not (call.alpha and problem.k):
        return
    addresses = call.a_scales or call.a_matrix_scale, call.b_scales or call.b_matrix_scale
    for (name, operand, height), address in zip(_operands(problem), addresses, strict=True):
        if operand.matrix_scale:
            yield Span.of(f"{name}'s scale", address, operand.matrix_scale, (1,))
        elif (scales := operand.scales) and scales.swizzled:
            shape = problem.batch, translation.swizzled_bytes(height, problem.k)
            yield Span.of(f"{name}'s scales", address, Layout(*scales.layout[:2], row=8), shape)
        elif scales:
            blocks = problem.batch, -(-height // scales.rows), -(-problem.k // scales.depth)
            yield Span.of(f"{name}'s scales", address, scales.layout, blocks)


def _epilogue(problem: Problem, call: Call) -> Iterator[Span]:
    parts = problem.epilogue
    for name, layout, address, is_written in (
        ("alpha", parts.alpha, call.alpha_address, False),
        ("beta", parts.beta, call.beta_address, False),
        ("C's scale", parts.c_scale, call.c_scale, False),
        ("the bias", parts.bias, call.bias, parts.bias_gradient is not None),
        ("aux", parts.aux, call.aux, not parts.gradient),
        ("aux's scale", parts.aux_scale, call.aux_scale, False),
        ("amax", parts.amax, call.amax, True),
        ("D's scale", parts.d_scale, call.d_scale, False),
    ):
        if layout:
            yield Span.of(name, address, layout, (problem.batch, problem.m, problem.n), is_written)
