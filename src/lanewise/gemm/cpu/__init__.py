"""GEMM on the CPU. The algorithms differ in how they multiply a tile, and share all the rest."""

from dataclasses import dataclass

from lanewise.gemm.algorithm import Algorithm, Plan
from lanewise.gemm.cpu import fused
from lanewise.gemm.cpu.arrangement import Arrangement
from lanewise.gemm.cpu.fused import FusedProduct
from lanewise.gemm.cpu.plan import TiledPlan
from lanewise.gemm.cpu.products import BlasProduct, Product
from lanewise.gemm.cpu.summation import Schedule
from lanewise.gemm.cpu.vector import VectorProduct
from lanewise.gemm.problem import Problem

__all__ = ["ALGORITHMS", "ranked"]

_FEW_ROWS, _FEW_WEIGHTS = 48, 32
_SMALL_ELEMENTS, _DEEP = 1 << 18, 1 << 17
# On a busy machine the BLAS waits tens of milliseconds for its threads, which so little work cannot repay.
_SMALL_PRODUCTS = 1 << 22


@dataclass(frozen=True)
class _Algorithm:
    name: str
    index: int
    product: type[Product]
    split_k: int = 1

    def supports(self, problem: Problem) -> bool:
        return self.product is not FusedProduct or fused.supports(Arrangement(problem))

    def workspace_bytes(self, problem: Problem) -> int:
        if self.split_k == 1:
            return 0
        return Schedule(Arrangement(problem), self.product, self.split_k).workspace_bytes

    def plan(self, problem: Problem) -> Plan:
        return TiledPlan(problem, self.product, self.split_k)


_BLAS = _Algorithm("blas", 0, BlasProduct)
_VECTOR = _Algorithm("vector", 1, VectorProduct)
_FUSED = _Algorithm("fused", 2, FusedProduct)
_BLAS_SPLIT = _Algorithm("blas-split4", 3, BlasProduct, 4)
_VECTOR_SPLIT = _Algorithm("vector-split16", 4, VectorProduct, 16)
ALGORITHMS: tuple[Algorithm, ...] = (_BLAS, _VECTOR, _FUSED, _BLAS_SPLIT, _VECTOR_SPLIT)


def ranked(problem: Problem) -> list[Algorithm]:
    few, many = sorted((problem.m, problem.n))
    weights = problem.batch * many
    if few > _FEW_ROWS and few * weights * problem.k > _SMALL_PRODUCTS:
        order = _BLAS, _VECTOR, _BLAS_SPLIT, _VECTOR_SPLIT, _FUSED
    elif weights * problem.k < _SMALL_ELEMENTS:  # A kernel for the format would not earn its compilation.
        order = _VECTOR, _BLAS, _FUSED, _VECTOR_SPLIT, _BLAS_SPLIT
    elif weights <= _FEW_WEIGHTS and problem.k >= _DEEP:  # Only K has work for several cores.
        order = _VECTOR_SPLIT, _FUSED, _VECTOR, _BLAS, _BLAS_SPLIT
    else:
        order = _FUSED, _VECTOR, _BLAS, _VECTOR_SPLIT, _BLAS_SPLIT
    return [algorithm for algorithm in order if algorithm.supports(problem)]
