"""Run a built kernel on logical arrays."""

import numbers
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.dispatcher import choice, launch
from lanewise.dispatcher.building import GemmKernel, build, load
from lanewise.dispatcher.config import GemmKernelConfig
from lanewise.dispatcher.kernels.plan import Shape, Tiling
from lanewise.dispatcher.problems import (
    DOES_NOT_FIT,
    SUCCESS,
    GemmProblem,
    GemmResult,
    GroupedGemmProblem,
    GroupedGemmResult,
)
from lanewise.errors import TargetMismatchError, UsageError
from lanewise.formats.casting import cast
from lanewise.formats.rows import BF16
from lanewise.host.arrays import to_host, to_numpy
from lanewise.runtime.device import Device
from lanewise.runtime.memory import DeviceArray

Array = NDArray[Any]
Source = GemmKernel | GemmKernelConfig | str | os.PathLike[str]


def _require(what: str, value: object, kind: type) -> None:
    if value is not None and not isinstance(value, kind):
        raise UsageError(f"{what} must be a {kind.__name__}, not {value!r}.")


def _kernel_of(source: Source, device: Device | None) -> GemmKernel:
    if isinstance(source, GemmKernelConfig):
        arch = source.gfx_arch or (device.target.name if device else None)
        return build(replace(source, gfx_arch=arch))
    if isinstance(source, str | os.PathLike):
        return load(source)
    if not isinstance(source, GemmKernel):
        raise UsageError(
            f"A runner takes a kernel, a configuration or a saved kernel's path, not {source!r}."
        )
    return source


def _operands(a: Any, b: Any, stated: Sequence[int] | None) -> tuple[Array, Array, Shape]:
    a, b = to_numpy(to_host(a)), to_numpy(to_host(b))
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise UsageError(
            f"A must be M × K and B K × N, whatever the layout. They are {a.shape} and {b.shape}."
        )
    problem = Shape(a.shape[0], b.shape[1], a.shape[1])
    if stated is not None and not np.array_equal(stated, problem):
        raise UsageError(f"The problem has M, N and K {stated}, and the arrays have {tuple(problem)}.")
    return a, b, problem


def _as_lines(matrix: Array, tiling: Tiling) -> Array:
    return matrix if tiling.fast_axis else matrix.T


class _Runner:
    _is_grouped: bool

    def __init__(
        self, kernel: Source, device: Device | None = None, *, workgroups: int | None = None
    ) -> None:
        """`workgroups` stands for the count of compute units, in a persistent or stream-K kernel's grid."""
        _require("`device`", device, Device)
        self.kernel = _kernel_of(kernel, device)
        self.kernel_name, config = self.kernel.name, self.kernel.config
        if (config.variant == "grouped") != self._is_grouped:
            wanted = "GemmRunner" if self._is_grouped else "GroupedGemmRunner"
            raise UsageError(f"{self.kernel_name} is a {config.variant} kernel, and needs a {wanted}.")
        self._plan = choice.plan(config, self.kernel.target)
        if workgroups is not None:
            if not (self._plan.is_persistent or self._plan.reduction):
                raise UsageError("Only a persistent or stream-K kernel has a choice of `workgroups`.")
            if not isinstance(workgroups, numbers.Integral) or workgroups < 1:
                raise UsageError(f"`workgroups` is {workgroups!r}, and must be a whole number above zero.")
        self._workgroups = workgroups and int(workgroups)
        self.device = device or Device(self.kernel.target)
        if self.device.target is not self.kernel.target:
            raise TargetMismatchError(
                f"The kernel is built for {self.kernel.target}, and the device is {self.device.target}."
            )
        self._function = self.device.load(self.kernel.code_object)[self.kernel_name]

    def _encoded(self, name: str, matrix: Array, tiling: Tiling) -> DeviceArray:
        format = tiling.dtype.format
        try:
            codes = cast(matrix, format, saturate=format.bits == 8 and not format.is_integer)
        except UsageError as error:
            raise UsageError(f"In {name}: {error}") from None
        return self.device.array(_as_lines(codes, tiling))

    def _upload(self, a: Array, b: Array) -> list[DeviceArray]:
        plan = self._plan
        # All ones is a NaN, so an element that the kernel missed would show.
        c = np.full((len(a), b.shape[1]), -1, f"i{plan.c.dtype.format.bits // 8}").view(
            plan.c.dtype.format.dtype
        )
        return [
            self._encoded("A", a, plan.a),
            self._encoded("B", b.T, plan.b),
            self.device.array(_as_lines(c, plan.c)),
        ]

    def _download(self, c: DeviceArray) -> Array:
        dtype = np.float32 if self._plan.c.dtype.format is BF16 else c.dtype
        return np.ascontiguousarray(_as_lines(c.read(), self._plan.c), dtype)

    def _timed(self, described: launch.Launch, flops: float) -> tuple[float, int, float, str]:
        start = time.perf_counter()
        if described.workgroups:
            self._function[described.workgroups, self._plan.threads](*described.arguments)
        seconds = max(time.perf_counter() - start, 1e-9)
        return seconds * 1e3, SUCCESS, flops / seconds / 1e12, self.kernel_name


class GemmRunner(_Runner):
    """For a standard or stream-K kernel, its configuration, or the path that it was saved to."""

    _is_grouped = False

    def run(self, A: Any, B: Any, problem: GemmProblem | None = None) -> GemmResult:
        """A is M × K and B is K × N, of any number type. They are encoded and laid out for the kernel."""
        _require("`problem`", problem, GemmProblem)
        a, b, sizes = _operands(A, B, (problem.M, problem.N, problem.K) if problem else None)
        if reason := launch.refusal(self._plan, sizes):
            return GemmResult(None, -1.0, DOES_NOT_FIT, 0.0, self.kernel_name, message=reason)
        matrices = self._upload(a, b)
        described = launch.single(self._plan, self.device, matrices, sizes, self._workgroups)
        outcome = self._timed(described, GemmProblem(*sizes).flops)
        return GemmResult(self._download(matrices[2]), *outcome)


class GroupedGemmRunner(_Runner):
    """For a grouped kernel, which computes products of any sizes in one launch."""

    _is_grouped = True

    def run(
        self, A_list: Sequence[Any], B_list: Sequence[Any], problem: GroupedGemmProblem | None = None
    ) -> GroupedGemmResult:
        _require("`problem`", problem, GroupedGemmProblem)
        stated: Sequence[Any] = problem.groups if problem else [None] * len(A_list)
        if not len(A_list) == len(B_list) == len(stated):
            raise UsageError(f"There are {len(A_list)} As and {len(B_list)} Bs for {len(stated)} groups.")
        groups = []
        for number, group in enumerate(zip(A_list, B_list, stated, strict=True)):
            try:
                groups.append(_operands(*group))
            except UsageError as error:
                raise UsageError(f"Group {number}: {error}") from None
        problems = [sizes for _, _, sizes in groups]
        for number, sizes in enumerate(problems):
            if reason := launch.refusal(self._plan, sizes):
                message = f"Group {number}: {reason}"
                return GroupedGemmResult(None, -1.0, DOES_NOT_FIT, 0.0, self.kernel_name, message)
        matrices = [self._upload(a, b) for a, b, _ in groups]
        described = launch.grouped(self._plan, self.device, matrices, problems, self._workgroups)
        outcome = self._timed(described, GroupedGemmProblem(problems).flops)
        return GroupedGemmResult([self._download(c) for _, _, c in matrices], *outcome)
