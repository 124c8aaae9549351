"""Algorithms as callers hold them, and the choice of one."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lanewise.errors import UnsupportedError, UsageError
from lanewise.gemm import choice, tuning, validation
from lanewise.gemm.algorithm import Algorithm
from lanewise.gemm.problem import Problem
from lanewise.rocm.hip.api import system
from lanewise.rocm.hipblaslt import logs, pointers

KEPT = 1024
"""How many problems' answers are remembered."""


class Algo(NamedTuple):
    index: int  # type: ignore[assignment]
    """The solution index, which stands for the algorithm wherever one is taken."""
    name: str
    workspace_size: int = 0
    """What it needs for the problem that it was found for."""


def _engine() -> str:
    return system().settings.engine


def _override_file() -> str | None:
    return logs.variable("TUNING_OVERRIDE_FILE") or None


def described(algorithm: Algorithm, problems: Iterable[Problem] = ()) -> Algo:
    """Several problems run one after another, and share the workspace."""
    return Algo(algorithm.index, algorithm.name, max(map(algorithm.workspace_bytes, problems), default=0))


def every() -> tuple[Algorithm, ...]:
    return choice.all_algorithms(_engine())


def find(algo: Algo | int) -> Algorithm:
    index = algo.index if isinstance(algo, Algo) else pointers.whole_number("The algorithm's index", algo)
    return choice.algorithm_at(_engine(), index)


def largest(problems: Sequence[Problem]) -> Problem:
    """The one that a group's algorithm is chosen and tuned for."""
    return max(problems, key=lambda problem: problem.batch * problem.m * problem.n * problem.k)


def ranked(problems: Sequence[Problem], max_workspace_bytes: int | None) -> list[Algorithm]:
    """Those that solve every problem, in the order that is best for the largest."""
    for problem in problems:
        validation.check(problem)
    leader = largest(problems)
    return [
        algorithm
        for algorithm in choice.ranked(leader, _engine(), max_workspace_bytes, _override_file())
        if all(problem is leader or fits(algorithm, problem, max_workspace_bytes) for problem in problems)
    ]


def heuristic(problems: Sequence[Problem], max_workspace_bytes: int, count: int) -> list[Algo]:
    if pointers.whole_number("The count", count) < 1:
        raise UsageError(f"{count} algorithms were asked for. Ask for at least 1.")
    return [described(algorithm, problems) for algorithm in ranked(problems, max_workspace_bytes)[:count]]


@functools.lru_cache(KEPT)
def workspace_bytes(algorithm: Algorithm, problem: Problem) -> int:
    return algorithm.workspace_bytes(problem)


@functools.lru_cache(KEPT)
def _solves(algorithm: Algorithm, problem: Problem) -> bool:
    validation.check(problem)
    return algorithm.supports(problem)


def fits(algorithm: Algorithm, problem: Problem, max_workspace_bytes: int | None) -> bool:
    return _solves(algorithm, problem) and (
        max_workspace_bytes is None or workspace_bytes(algorithm, problem) <= max_workspace_bytes
    )


def checked(algo: Algo | int, problems: Sequence[Problem], split_k: int = 0) -> Algorithm:
    """Raises unless it solves every problem. A `split_k` may put another in its place."""
    algorithm = find(algo)
    for problem in problems:
        if not _solves(algorithm, problem):
            raise UsageError(
                f"The algorithm {algorithm.name} does not solve this problem. Ask the heuristic."
            )
    return _with_split(algorithm, problems, split_k) if split_k else algorithm


def _with_split(algorithm: Algorithm, problems: Sequence[Problem], parts: int) -> Algorithm:
    """It or else the best of those whose cut of K is nearest to `parts`. Only 1 leaves K whole."""
    if pointers.whole_number("splitK", parts) < 0:
        raise UsageError(f"splitK is {parts}, and cannot be negative.")
    able = [other for other in (algorithm, *ranked(problems, None)) if (other.split_k > 1) == (parts > 1)]
    if not able:
        raise UsageError(f"splitK is {parts}, and no algorithm cuts this problem's K.")
    return min(able, key=lambda other: abs(math.log(other.split_k / parts)))


def best(problem: Problem, max_workspace_bytes: int) -> Algorithm:
    for algorithm in ranked([problem], max_workspace_bytes):
        return algorithm
    raise UnsupportedError(f"No algorithm solves this problem in a workspace of {max_workspace_bytes} bytes.")


def is_tuned(problem: Problem) -> bool:
    return any(tuning.winner(problem, _engine(), file) for file in (None, _override_file()))
