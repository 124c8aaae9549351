"""GEMM on the CPU. The algorithms differ in how they multiply a tile, and share all the rest."""

from dataclasses import dataclass

from lanewise.gemm.algorithm import Algorithm, Plan
from lanewise.gemm.cpu.arrangement import Arrangement
from lanewise.gemm.cpu.plan import TiledPlan
from lanewise.gemm.cpu.products import BlasProduct, Product
from lanewise.gemm.cpu.summation import Schedule
from lanewise.gemm.cpu.vector import VectorProduct
from lanewise.gemm.problem import Problem
from lanewise.host.threads import core_count

__all__ = ["ALGORITHMS", "ranked"]

_FEW_ROWS = 32


@dataclass(frozen=True)
class _Algorithm:
    name: str
    index: int
    product: type[Product]
    split_k: int = 1

    def supports(self, problem: Problem) -> bool:
        return True

    def workspace_bytes(self, problem: Problem) -> int:
        if self.split_k == 1:
            return 0
        return Schedule(Arrangement(problem), self.product, self.split_k).workspace_bytes

    def plan(self, problem: Problem) -> Plan:
        return TiledPlan(problem, self.product, self.split_k)


_BLAS = _Algorithm("blas", 0, BlasProduct)
_VECTOR = _Algorithm("vector", 1, VectorProduct)
_BLAS_SPLIT = _Algorithm("blas-split4", 3, BlasProduct, 4)
_VECTOR_SPLIT = _Algorithm("vector-split16", 4, VectorProduct, 16)
ALGORITHMS: tuple[Algorithm, ...] = (_BLAS, _VECTOR, _BLAS_SPLIT, _VECTOR_SPLIT)


def ranked(problem: Problem) -> list[Algorithm]:
    few, many = sorted((problem.m, problem.n))
    order = (
        [_VECTOR, _BLAS, _VECTOR_SPLIT, _BLAS_SPLIT]
        if few <= _FEW_ROWS
        else [_BLAS, _VECTOR, _BLAS_SPLIT, _VECTOR_SPLIT]
    )
    if few <= _FEW_ROWS and problem.batch * many < 16 * core_count() and many * problem.k >= 1 << 21:
        order.sort(key=lambda algorithm: algorithm is not _VECTOR_SPLIT)  # Only K has work for every core.
    return [algorithm for algorithm in order if algorithm.supports(problem)]
