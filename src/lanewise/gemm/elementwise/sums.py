"""C = alpha × A + beta × B, each in any layout."""

import functools
from typing import Any, NamedTuple

from lanewise import ir
from lanewise.formats.loops import exact_format
from lanewise.formats.rows import F32, F64, Format
from lanewise.gemm.elementwise.teams import Elements, Kernel, Team
from lanewise.gemm.problem import Layout
from lanewise.ir import Variable, f32, f64, i64

# An item is a piece of one line, and the next item is the piece beside it. With a transposed operand pieces
# are short, so that its cache lines serve again before they are evicted.
_SHORT_PIECE, _LONG_PIECE = 64, 4096


class Term(NamedTuple):
    """A matrix times a factor. Where that is 0, the matrix is not read."""

    layout: Layout
    address: int
    factor: float = 1.0
    factor_address: int = 0
    """If not 0, the factor is there instead, in the scale's format."""


class _Form(NamedTuple):
    format: Format
    is_dense: bool
    has_factor_address: bool = False


def transform(
    engine: str,
    shape: tuple[int, int, int],
    c: Layout,
    c_address: int,
    a: Term | None,
    b: Term | None = None,
    *,
    scale: Format = F32,
    stream: int = 0,
) -> None:
    """`shape` is batches, rows and columns. C may be A or B itself, and overlaps them in no other way.

    The sum is in f32, or in f64 if the scale or a matrix has values that f32 lacks.
    """
    batches, lines, length = shape
    along_rows = length > 1 and (lines == 1 or c.column <= c.row)
    if not along_rows:
        lines, length = length, lines
    forms: list[_Form | None] = []
    numbers: list[float] = []
    for term in (Term(c, c_address), a, b):
        layout, address, factor, factor_address = term or Term(c, 0)
        across, along = (layout.row, layout.column) if along_rows else (layout.column, layout.row)
        forms.append(term and _Form(layout.format, along == layout.format.bits, bool(factor_address)))
        numbers += address, layout.batch // 8, across // 8, along // 8
        numbers += (factor, factor_address) if len(forms) > 1 else ()
    size = _LONG_PIECE if all(form.is_dense for form in forms if form) else _SHORT_PIECE
    pieces = -(-length // size)
    items = batches * pieces * lines
    _kernel(scale, *forms)(engine, stream, items, min(length, size), lines, pieces, size, length, *numbers)


@functools.cache
def _kernel(scale: Format, c_form: _Form, a_form: _Form | None, b_form: _Form | None) -> Kernel:
    formats = [scale, *(form.format for form in (c_form, a_form, b_form) if form)]
    kind = f64 if F64 in map(exact_format, formats) else f32

    def body(
        team: Team, item: i64, lines: i64, pieces: i64, size: i64, length: i64,
        c: i64, c_batch: i64, c_across: i64, c_along: i64,
        a: i64, a_batch: i64, a_across: i64, a_along: i64, alpha: f64, alpha_address: i64,
        b: i64, b_batch: i64, b_across: i64, b_along: i64, beta: f64, beta_address: i64,
    ) -> None:  # fmt: skip
        line, batch, first = item % lines, item // lines // pieces, item // lines % pieces * size

        def piece(form: _Form, address: i64, batch_bytes: i64, across: i64, along: i64) -> Elements:
            start = address + batch * batch_bytes + line * across + first * along
            return team.array(start, form.format, None if form.is_dense else along)

        def factor(form: _Form, number: f64, address: i64) -> Any:
            return (
                team.array(address, scale).load(i64(0), 1, kind)
                if form.has_factor_address
                else number.to(kind)
            )

        target = piece(c_form, c, c_batch, c_across, c_along)
        terms = []
        if a_form:
            terms.append((factor(a_form, alpha, alpha_address), piece(a_form, a, a_batch, a_across, a_along)))
        if b_form:
            terms.append((factor(b_form, beta, beta_address), piece(b_form, b, b_batch, b_across, b_along)))
        # Adding to minus zero changes nothing, not even the sign of a zero.
        nothing = kind(0)
        for number, _ in terms:
            nothing = ir.select(number != 0, -0.0, nothing)

        def visit(index: i64, width: int) -> None:
            total: Variable[Any] = Variable(nothing.splat(width))
            for number, source in terms:
                with ir.when(number != 0):
                    total.value += source.load(index, width, kind) * number
            target.store(index, total.value)

        team.each((length - first).min(size), visit)

    return Kernel(body)
