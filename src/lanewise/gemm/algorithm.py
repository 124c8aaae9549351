"""What each engine offers: `ALGORITHMS`, and `ranked(problem)`, those that solve it with the best first."""

from collections.abc import Callable
from typing import Protocol

from lanewise.gemm.problem import Call, Problem

Plan = Callable[[Call], None]
"""Runs one problem. Several threads may share it. On a GPU it only queues work, which a graph can capture."""


class Algorithm(Protocol):
    @property
    def name(self) -> str:
        """Tuning files store it, so it keeps its meaning."""

    @property
    def index(self) -> int:
        """hipBLASLt's solution index, which callers store too. The CPU's are below 100."""

    @property
    def split_k(self) -> int:
        """The most parts that K is cut into. Their sums meet in the workspace."""

    def __hash__(self) -> int: ...

    def supports(self, problem: Problem) -> bool: ...

    def workspace_bytes(self, problem: Problem) -> int:
        """What the call's workspace must hold. It may be aligned anyhow and start with any contents."""

    def plan(self, problem: Problem) -> Plan:
        """Compiles what the problem needs, or finds it in the cache."""
