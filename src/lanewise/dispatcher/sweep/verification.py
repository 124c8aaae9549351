"""Build one kernel, and compare its results with exact ones."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lanewise.compiler.headers import tree_fingerprint
from lanewise.dispatcher import choice, launch
from lanewise.dispatcher.building import GemmKernel, build
from lanewise.dispatcher.config import GemmKernelConfig
from lanewise.dispatcher.kernels.plan import Plan, Shape
from lanewise.dispatcher.runner import GemmRunner, GroupedGemmRunner
from lanewise.errors import UnsupportedError
from lanewise.runtime.device import Device

# Fewer than the four tiles, so that a persistent kernel loops; and enough for five to share a tile.
_PERSISTENT_WORKGROUPS, _STREAM_K_WORKGROUPS = 3, (3, 19)


class Job(NamedTuple):
    """With `fingerprint`, all that decides the outcome."""

    name: str
    target: str
    engine: str
    check: bool
    fingerprint: str


class Outcome(NamedTuple):
    result: str
    """pass, wrong, finding or failed."""
    error: float | None = None
    """The largest difference from the exact product, over that product's largest element."""
    vgprs: int | None = None
    sgprs: int | None = None
    lds_bytes: int | None = None
    scratch_bytes: int | None = None
    message: str = ""


@functools.cache
def fingerprint() -> str:
    """Of all of lanewise's code, which pins the compiler, and holds the emulator that gives the verdict."""
    return tree_fingerprint(Path(__file__).parents[2], "*.py")


def examine(job: Job) -> Outcome:
    if job.fingerprint != fingerprint():
        raise UnsupportedError(
            "The worker's lanewise differs from this one. Install the same version on both."
        )
    kernel = build(GemmKernelConfig.from_name(job.name, job.target))
    return verify(kernel, _device(job.target, job.engine, job.check))


@functools.cache
def _device(target: str, engine: str, check: bool) -> Device:
    threads = 1 if engine == "cpu" else None
    return Device(target, engine=engine, check=check, exact=False, profile=False, threads=threads)


def problems(plan: Plan) -> list[Shape]:
    """Two tiles by two, of five steps. Where the kernel allows, the last is partial, and then also ragged."""
    whole, exact = Shape(2 * plan.tile.m, 2 * plan.tile.n, 5 * plan.tile.k), launch.exact_axes(plan)
    found = []
    for is_ragged in (False, True):
        cuts = (3 if is_ragged else 16 * (size >= 32) for size in plan.tile)
        found.append(
            Shape(
                *(
                    size - cut * (axis not in exact)
                    for axis, size, cut in zip("mnk", whole, cuts, strict=True)
                )
            )
        )
    return list(dict.fromkeys(found))


def verify(kernel: GemmKernel, device: Device) -> Outcome:
    """The inputs and the sums are exact in every type, so C must be the exact product, rounded once."""
    plan, random = choice.plan(kernel.config, kernel.target), np.random.default_rng(0)
    unit = 1 if plan.a.dtype.format.is_integer else 1 / 8
    inputs = [
        (random.integers(-8, 9, (m, k)) * float(unit), random.integers(-8, 9, (k, n)) * float(unit))
        for m, n, k in problems(plan)
    ]
    device.findings.clear()
    result, message, errors = "pass", "", []
    for (a, b), output in _outputs(kernel, plan, device, inputs):
        exact = a @ b
        errors.append(np.abs(output - exact).max() / np.abs(exact).max())
        wanted = exact.astype(plan.c.dtype.format.dtype).astype(output.dtype)
        if not message and len(wrong := np.argwhere(output != wanted)):
            i, j = wrong[0]
            result = "wrong"
            message = (
                f"For {len(a)}x{b.shape[1]}x{len(b)}, C[{i}, {j}] is {output[i, j]}, not {wanted[i, j]}."
            )
    if device.findings and not message:
        result, message = "finding", str(device.findings[0])
    error = float(np.max(errors))
    resources = kernel.vgprs, kernel.sgprs, kernel.lds_bytes, kernel.scratch_bytes
    return Outcome(result, error if np.isfinite(error) else None, *resources, message)


def _outputs(kernel: GemmKernel, plan: Plan, device: Device, inputs: list[Any]) -> list[tuple[Any, Any]]:
    workgroups = _PERSISTENT_WORKGROUPS if plan.is_persistent else None
    if kernel.config.variant == "grouped":
        grouped, inputs = GroupedGemmRunner(kernel, device, workgroups=workgroups), [*inputs, inputs[0]]
        outputs = grouped.run([a for a, _ in inputs], [b for _, b in inputs]).outputs
        return list(zip(inputs, outputs or (), strict=True))
    counts = _STREAM_K_WORKGROUPS if plan.reduction else [workgroups]
    runners = [GemmRunner(kernel, device, workgroups=count) for count in counts]
    return [((a, b), runner.run(a, b).output) for runner in runners for a, b in inputs]
