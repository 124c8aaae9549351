"""Which algorithm runs a problem. An engine is "cpu" or "cuda", and is imported when first asked for."""

import functools
import importlib
import os
from types import ModuleType

from lanewise.errors import UnsupportedError, UsageError, suggestion
from lanewise.gemm import tuning, validation
from lanewise.gemm.algorithm import Algorithm, Plan
from lanewise.gemm.problem import Problem

_ENGINES = ("cpu", "cuda")
_PLANS_KEPT = 1024


def all_algorithms(engine: str) -> tuple[Algorithm, ...]:
    return tuple(_package(engine).ALGORITHMS)


def algorithm_at(engine: str, index: int) -> Algorithm:
    for algorithm in all_algorithms(engine):
        if algorithm.index == index:
            return algorithm
    raise UsageError(f"The {engine} engine has no algorithm with index {index}.")


def algorithm_named(engine: str, name: str) -> Algorithm:
    known = {algorithm.name: algorithm for algorithm in all_algorithms(engine)}
    if name not in known:
        raise UsageError(
            f"The {engine} engine has no algorithm {name!r}.{suggestion(name, known)} "
            f"It has {', '.join(known)}."
        )
    return known[name]


def ranked(
    problem: Problem,
    engine: str,
    max_workspace_bytes: int | None = None,
    tuning_file: str | os.PathLike[str] | None = None,
) -> list[Algorithm]:
    """The algorithms that solve the problem, best first. Raises as `validation.check` does.

    A winner in `tuning_file` leads, or else one in the default file.
    """
    validation.check(problem)
    found: list[Algorithm] = [
        algorithm
        for algorithm in _package(engine).ranked(problem)
        if max_workspace_bytes is None or algorithm.workspace_bytes(problem) <= max_workspace_bytes
    ]
    for path in (None, tuning_file) if tuning_file else (None,):
        winner = tuning.winner(problem, engine, path)
        found.sort(key=lambda algorithm: algorithm.name != winner)
    return found


@functools.lru_cache(maxsize=_PLANS_KEPT)
def plan(problem: Problem, algorithm: Algorithm) -> Plan:
    validation.check(problem)
    if not algorithm.supports(problem):
        raise UnsupportedError(f"The algorithm {algorithm.name} does not solve this problem.")
    return algorithm.plan(problem)


def _package(engine: str) -> ModuleType:
    if engine not in _ENGINES:
        raise UsageError(f"The engine is {engine!r}, and must be {' or '.join(_ENGINES)}.")
    return importlib.import_module(f"lanewise.gemm.{engine}")
