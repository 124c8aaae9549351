"""An amax or a bias gradient that takes several calls. Each has a share in f64, and last calls join them."""

from collections import Counter
from typing import NamedTuple

from lanewise.formats.rows import F64
from lanewise.gemm.matmul.axes import Term
from lanewise.gemm.problem import BiasGradient, Call, Epilogue, Layout, Operand, Problem

_BITS = F64.bits
_ABSENT = Operand(Layout(F64))


class Gathering(NamedTuple):
    share: Term
    """What the product writes in place of the caller's array."""
    offsets: list[int]
    """Of each call's share, in bytes."""
    size_bytes: int
    problem: Problem
    """It has no product, and only its epilogue joins the shares."""
    joins: list[tuple[int, int]]
    """For each of its calls, the offsets of the shares and of the caller's array."""

    def calls(self, shares: int, target: int) -> list[Call]:
        return [
            Call(a=shares + start, c=shares + start, d=shares + start, bias=target + at, amax=target, beta=1)
            for start, at in self.joins
        ]


def of_amax(term: Term, calls: int) -> Gathering:
    shares, size = Layout(F64, 0, calls * _BITS, _BITS), calls * _BITS // 8
    problem = Problem(1, 1, calls, 0, _ABSENT, _ABSENT, shares, Epilogue(c=shares, amax=term.layout()), F64)
    return Gathering(Term(F64, [0], 0, 0), list(range(0, size, _BITS // 8)), size, problem, [(0, 0)])


def of_bias_gradient(term: Term, offsets: list[int], batch: int, length: int) -> Gathering:
    """Calls with the same offset add to the same sums. Their shares lie together, along the K of a join."""
    batch = batch if term.batches[-1] else 1
    targets = {offset: number for number, offset in enumerate(dict.fromkeys(offsets))}
    count, share_bytes = len(offsets) // len(targets), batch * length * _BITS // 8
    taken: Counter[int] = Counter()
    starts = []
    for offset in offsets:
        starts.append((targets[offset] * count + taken[offset]) * share_bytes)
        taken[offset] += 1

    shares = Layout(F64, length * _BITS * (batch > 1), _BITS, 8 * share_bytes)
    sums = Layout(term.format, term.batches[-1], term.row or term.column)
    epilogue = Epilogue(bias=sums, bias_gradient=BiasGradient.A)
    return Gathering(
        Term(F64, [shares.batch], term.row and _BITS, term.column and _BITS),
        starts,
        len(offsets) * share_bytes,
        Problem(batch, length, 0, count, Operand(shares), _ABSENT, Layout(F64), epilogue, F64),
        [(number * count * share_bytes, offset) for offset, number in targets.items()],
    )
