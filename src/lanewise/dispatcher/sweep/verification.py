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
from lanewise.formats.rows import F32
from lanewise.runtime.device import Device

# Unequal, so that a kernel which mistakes M for N is wrong.
_TILES = Shape(2, 3, 5)
_PERSISTENT_WORKGROUPS = 4
# Whole tiles beyond the shared ones; shares that cross a tile's end; and five workgroups to a tile.
_STREAM_K_WORKGROUPS = 2, 4, 30
_FLOAT8_BITS = 3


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


def _problems(plan: Plan) -> list[Shape]:
    """Where the kernel allows, the last tiles are partial, and then also ragged."""
    whole = {axis: count * size for axis, count, size in zip("mnk", _TILES, plan.tile, strict=True)}
    free = whole.keys() - launch.exact_axes(plan)
    found = [
        Shape(*(size - cut * (axis in free) for (axis, size), cut in zip(whole.items(), cuts, strict=True)))
        for cuts in ([16 * (size >= 32) for size in plan.tile], [3, 3, 3])
    ]
    return list(dict.fromkeys(found))


def _inputs(plan: Plan, problem: Shape, random: np.random.Generator) -> tuple[Any, Any]:
    """With as many bits as keep every sum exact in the accumulator, so that a narrower one would show."""
    format, spare = plan.a.dtype.format, F32.mantissa + 1 - problem.k.bit_length()
    if format.is_integer:
        most, unit = 1 << format.bits - 1, 1
    else:
        # NVIDIA's tensor cores keep fewer bits of a sum of 8-bit floats.
        bits = _FLOAT8_BITS if format.bits == 8 else min(format.mantissa + 1, spare // 2)
        most, unit = 1 << bits, 2**-bits
    m, n, k = problem
    return random.integers(-most, most, (m, k)) * float(unit), random.integers(-most, most, (k, n)) * float(
        unit
    )


def verify(kernel: GemmKernel, device: Device) -> Outcome:
    """The inputs and the sums are exact, so C must be the exact product, rounded once."""
    plan, random = choice.plan(kernel.config, kernel.target), np.random.default_rng(0)
    inputs = [_inputs(plan, problem, random) for problem in _problems(plan)]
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
