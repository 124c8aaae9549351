"""The GPU's algorithms: a kernel, and the parts that K is cut into."""

import functools
from dataclasses import dataclass

from lanewise.gemm.algorithm import Plan
from lanewise.gemm.cuda import recipes
from lanewise.gemm.cuda.hopper import Hopper
from lanewise.gemm.cuda.kernel import Kernel, streaming_microseconds
from lanewise.gemm.cuda.portable import Portable
from lanewise.gemm.cuda.product import Product, product_of
from lanewise.gemm.cuda.running import CudaPlan, this_card
from lanewise.gemm.cuda.skinny import Skinny
from lanewise.gemm.cuda.steps import Card
from lanewise.gemm.problem import Problem

# Past this, a split could not fill the GPU any better.
_MOST_WORKSPACE_BYTES = 256 << 20


@dataclass(frozen=True)
class CudaAlgorithm:
    index: int
    kernel: Kernel
    split_k: int = 1

    @property
    def name(self) -> str:
        return self.kernel.name + (f"_split{self.split_k}" if self.split_k > 1 else "")

    def microseconds(self, problem: Problem, card: Card) -> float | None:
        parts = self._parts(problem)
        size, time = recipes.workspace_bytes(parts), self.kernel.microseconds(parts, card)
        if time is None or self.split_k == 1:
            return time
        return time + streaming_microseconds(2 * size, card) if 0 < size <= _MOST_WORKSPACE_BYTES else None

    def supports(self, problem: Problem) -> bool:
        return self.microseconds(problem, this_card()) is not None

    def workspace_bytes(self, problem: Problem) -> int:
        return recipes.workspace_bytes(self._parts(problem))

    def plan(self, problem: Problem) -> Plan:
        return CudaPlan(
            functools.partial(recipes.recipe_for, problem, self.kernel, self.split_k, this_card())
        )

    def _parts(self, problem: Problem) -> Product:
        return recipes.split(product_of(problem).along_d(), self.split_k)


_SMALL_HOPPER = Hopper(halves=1, cluster=1, stages=5)
_SMALL_SKINNY = Skinny(rows=16, slices=4, most_stages=3)

ALGORITHMS = (
    CudaAlgorithm(100, Portable(128)),
    CudaAlgorithm(101, Portable(64)),
    CudaAlgorithm(102, Portable(64), split_k=4),
    CudaAlgorithm(103, Portable(64), split_k=32),
    CudaAlgorithm(110, Skinny(rows=64, slices=8, most_stages=4)),
    CudaAlgorithm(111, Skinny(rows=32, slices=8, most_stages=3)),
    CudaAlgorithm(112, _SMALL_SKINNY),
    CudaAlgorithm(113, _SMALL_SKINNY, split_k=8),
    CudaAlgorithm(120, Hopper(halves=2, cluster=2, stages=4)),
    CudaAlgorithm(121, Hopper(halves=2, cluster=1, stages=4)),
    CudaAlgorithm(122, _SMALL_HOPPER),
    CudaAlgorithm(123, _SMALL_HOPPER, split_k=2),
    CudaAlgorithm(124, _SMALL_HOPPER, split_k=4),
    CudaAlgorithm(125, _SMALL_HOPPER, split_k=16),
)


def ranked(problem: Problem, card: Card | None = None) -> list[CudaAlgorithm]:
    times = {algorithm: algorithm.microseconds(problem, card or this_card()) for algorithm in ALGORITHMS}
    known = {algorithm: time for algorithm, time in times.items() if time is not None}
    return sorted(known, key=known.__getitem__)
