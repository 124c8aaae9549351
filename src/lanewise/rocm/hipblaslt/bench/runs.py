"""One command: choose the algorithms, then check and time each."""

import itertools
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lanewise.errors import UnsupportedError, UsageError
from lanewise.gemm import tuning
from lanewise.gemm.problem import Problem
from lanewise.rocm.hip.api import current_device, device_numbered, system, thread
from lanewise.rocm.hipblaslt import algorithms, logs, records
from lanewise.rocm.hipblaslt.algorithms import Algo
from lanewise.rocm.hipblaslt.bench import data, flags, report, timing, ways
from lanewise.rocm.hipblaslt.bench.case import Case
from lanewise.rocm.hipblaslt.bench.checking import Checker
from lanewise.rocm.hipblaslt.bench.data import DeviceData, HostData
from lanewise.rocm.hipblaslt.bench.flags import Options
from lanewise.rocm.hipblaslt.bench.report import Result
from lanewise.rocm.hipblaslt.handle import Handle
from lanewise.runtime.memory import Owned

_CALLS_AT_ONCE = 1000


class Bench:
    def __init__(self, *, is_replay: bool) -> None:
        self._is_replay = is_replay
        self._tuning_file = logs.variable("TUNING_FILE")
        self.is_tuning = bool(self._tuning_file)
        self.foreign_indices = 0
        """How many logged commands named an algorithm that is not here."""
        print(f"{system().settings.target} on {system().engine.describe()}")

    @property
    def has_fault(self) -> bool:
        return bool(system().faults)

    def run(self, given: Mapping[str, Any]) -> bool:
        """Whether every check passed."""
        options = flags.with_defaults(given, is_tuning=self.is_tuning)
        if options.function_filter.lower() not in options.function:
            print(f"--function_filter leaves out {options.function}.")
            return True
        thread.device = device_numbered(options.device).ordinal
        records.bench_settings |= {name: getattr(options, name) for name in records.bench_settings}
        cases = Case.all_of(options, system().settings.target)
        problems = [case.problem for case in cases]
        algos = self._algos(options, problems)
        data.refuse_if_too_large(cases)
        print(f"Solutions: {len(algos)}", flush=True)
        with Handle() as handle:
            results = _Trial(handle, cases, algos).run()
        if passed := [result for result in results if not result.has_failed]:
            winner = min(passed, key=lambda result: result.seconds)
            if len(algos) > 1:
                print(f"Winner:\n{report.block(cases, winner, is_named=True)}", flush=True)
            if self.is_tuning:
                largest, path = algorithms.largest(problems), Path(self._tuning_file).expanduser()
                tuning.record(largest, system().settings.engine, winner.algo.name, winner.seconds, path)
        return len(passed) == len(results)

    def _algos(self, options: Options, problems: Sequence[Problem]) -> list[Algo]:
        ranked = [
            algorithms.described(found, problems) for found in algorithms.ranked(problems, options.workspace)
        ]
        if not ranked:
            raise UnsupportedError(f"No algorithm solves this in a --workspace of {options.workspace} bytes.")
        try:
            return _chosen(options, problems, ranked)
        except UsageError:
            if not (self._is_replay and options.algo_method == "index"):
                raise
        self.foreign_indices += 1
        return ranked[:1]


def _chosen(options: Options, problems: Sequence[Problem], ranked: list[Algo]) -> list[Algo]:
    if any(options.wgm):
        raise UsageError("--wgm belongs to AMD's kernels. Here it can only be 0.")
    if options.algo_method == "index":
        listed = ", ".join(f"{algo.index} ({algo.name})" for algo in ranked)
        if not (ranked := [algo for algo in ranked if algo.index == options.solution_index]):
            raise UsageError(
                f"--solution_index is {options.solution_index}, and the indices for this problem are "
                f"{listed}. AMD's mean nothing here: add --algo_method heuristic."
            )
    elif options.algo_method == "all":
        ranked = sorted(ranked)
    if options.requested_solution == 0:
        raise UsageError("--requested_solution is 0. Ask for at least 1, or for all with -1.")
    is_limited = options.algo_method == "heuristic" and options.requested_solution > 0
    ranked = ranked[: options.requested_solution] if is_limited else ranked
    cuts = (algorithms.checked(algo, problems, parts) for algo in ranked for parts in options.splitk or [0])
    found = [algorithms.described(algorithm, problems) for algorithm in dict.fromkeys(cuts)]
    if not (fitting := [algo for algo in found if algo.workspace_size <= options.workspace]):
        raise UsageError(f"This --splitk needs a --workspace of {found[0].workspace_size} bytes.")
    return fitting


class _Trial:
    def __init__(self, handle: Handle, cases: Sequence[Case], algos: Sequence[Algo]) -> None:
        self._handle, self._cases, self._algos = handle, cases, algos
        self._options = options = cases[0].options
        hosts = [HostData(case, seed) for seed, case in enumerate(cases)]
        size = sum(array.size for host in hosts for array in host.bytes.values())
        count = min(math.ceil((options.rotating << 20) / size), options.cold_iters + options.iters)
        self._copies = [[DeviceData(host) for host in hosts] for _ in range(max(count, 1))]
        self._workspace = Owned(system().engine, max(algo.workspace_size for algo in algos), "the workspace")
        self._checker = Checker(hosts) if options.verify else None
        self._flush = timing.Flusher() if options.flush else None

    def run(self) -> list[Result]:
        results: list[Result] = []
        for place, algo in enumerate(self._algos):
            best = min((result.seconds for result in results if not result.has_failed), default=math.inf)
            if (result := self._measure(place, algo, best)) is None:
                print(f"[{place}]: {algo.name} is skipped as slow.", flush=True)
                continue
            results.append(result)
            print(report.block(self._cases, result, is_named=self._options.print_kernel_info), flush=True)
            if result.check and result.has_failed:
                print(
                    f"VERIFICATION FAILED for {algo.name}: {result.check.failure}",
                    file=sys.stderr,
                    flush=True,
                )
        return results

    def _measure(self, place: int, algo: Algo, best: float) -> Result | None:
        options, workspace, first = self._options, self._workspace.address, self._copies[0]
        groups = [[device.product for device in copy] for copy in self._copies]
        steps = [ways.through_api(self._handle, options, group, algo, workspace) for group in groups]
        for device in first:
            device.reset_outputs()
        steps[0]()  # This call also compiles.
        current_device().scheduler.synchronize()
        check = self._checker.check(first) if self._checker else None
        if options.use_gpu_timer:
            steps = [ways.kernels_alone(group, algo, workspace) for group in groups]
        turns = itertools.cycle(steps)
        cold = self._mean(turns, options.cold_iters)
        if cold * options.skip_slow_solution_ratio > best and not (check and check.failure):
            return None
        return Result(
            place,
            algo,
            self._mean(turns, options.iters),
            check,
            self._checker.seconds if self._checker else 0,
        )

    def _mean(self, turns: Iterator[timing.Step], count: int) -> float:
        on_gpu = self._options.use_gpu_timer and not system().shares_host_memory
        at_once, seconds = 1 if self._flush else _CALLS_AT_ONCE, 0.0
        for done in range(0, count, at_once):
            if self._flush:
                self._flush()
            steps = list(itertools.islice(turns, min(at_once, count - done)))
            seconds += (timing.on_gpu if on_gpu else timing.on_host)(steps)
        return seconds / max(count, 1)
