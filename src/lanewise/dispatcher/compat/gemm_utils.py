"""Composable Kernel's `gemm_utils`, on `lanewise.dispatcher`. `lanewise run` puts it on Python's path."""

import functools
import re
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import lanewise as lw
from lanewise import cache
from lanewise.dispatcher import (
    GemmKernelConfig,
    GemmProblem,
    GemmResult,
    GroupedGemmProblem,
    GroupedGemmResult,
    GroupedGemmRunner,
    build,
    building,
    expand_sweep,
)
from lanewise.dispatcher import GemmRunner as GpuGemmRunner
from lanewise.dispatcher import validate as validate_kernel_config
from lanewise.dispatcher.config import output_dtype as _output_dtype
from lanewise.errors import LanewiseError, UsageError
from lanewise.host.threads import core_count

__all__ = [
    "GemmKernelConfig",
    "GemmProblem",
    "GemmResult",
    "GpuGemmRunner",
    "GpuGroupedGemmRunner",
    "GroupedGemmProblem",
    "GroupedGemmResult",
    "_bf8_u8_to_fp32",
    "_bf16_u16_to_fp32",
    "_dtype_from_kernel_name",
    "_fnuz_decode_table",
    "_fp8_u8_to_fp32",
    "_fp32_to_bf8_u8",
    "_fp32_to_bf16_u16",
    "_fp32_to_fp8_u8",
    "_layout_from_kernel_name",
    "_output_dtype",
    "expand_sweep",
    "setup_multiple_gemm_dispatchers",
    "validate_kernel_config",
]


def _encode(format: str, values: ArrayLike) -> NDArray[Any]:
    row = lw.finfo(format)
    codes: NDArray[Any] = lw.cast(np.asarray(values, np.float32), row, saturate=not row.has_infinity)
    return codes.view(row.code_dtype)


def _decode(format: str, codes: ArrayLike) -> NDArray[np.float32]:
    values: NDArray[np.float32] = lw.cast(
        np.asarray(codes, lw.finfo(format).code_dtype), "f32", source=format
    )
    return values


_fp32_to_bf16_u16 = functools.partial(_encode, "bf16")
_bf16_u16_to_fp32 = functools.partial(_decode, "bf16")
_fp32_to_fp8_u8 = functools.partial(_encode, "e4m3fnuz")
_fp8_u8_to_fp32 = functools.partial(_decode, "e4m3fnuz")
_fp32_to_bf8_u8 = functools.partial(_encode, "e5m2fnuz")
_bf8_u8_to_fp32 = functools.partial(_decode, "e5m2fnuz")


@functools.cache
def _fnuz_decode_table(exp_bits: int, mant_bits: int) -> NDArray[np.float32]:
    table = lw.decode_table(f"e{exp_bits}m{mant_bits}fnuz")
    table.flags.writeable = False
    return table


def _dtype_from_kernel_name(name: str) -> str:
    return [*name.split("_"), "fp16"][1]


def _layout_from_kernel_name(name: str) -> str:
    found = re.match("[^_]*_[^_]*_([rc]{3})(_|$)", name)
    return found[1] if found else "rcr"


def setup_multiple_gemm_dispatchers(
    configs: Sequence[GemmKernelConfig], verbose: bool = True, max_workers: int | None = None
) -> list[Path | None]:
    """The path of a saved kernel for each configuration, or None where it cannot be built."""

    def saved(config: GemmKernelConfig) -> Path | None:
        try:
            kernel = build(config)
        except LanewiseError as error:
            if verbose:
                print(f"lanewise: cannot build a kernel. {error}", file=sys.stderr)
            return None
        # The name leaves out the target, and another version of lanewise may build other code.
        name = f"lib{kernel.name}.so"
        key = cache.key(name, kernel.code_object, cache.source_key(building.__file__))
        return cache.folder("kernels", key, lambda folder: kernel.save(folder / name)) / name

    # One is built alone, to finish the late imports. Under pytest they parse source, as tracing does, and
    # Python 3.11 cannot do that in two threads at once.
    paths, rest = [], iter(configs)
    for config in rest:
        paths.append(path := saved(config))
        if path:
            break
    with ThreadPoolExecutor(max_workers or core_count()) as threads:
        return [*paths, *threads.map(saved, rest)]


class GpuGroupedGemmRunner(GroupedGemmRunner):
    def __init__(self, lib_path: str | Path, dtype: str | None = None, layout: str | None = None) -> None:
        """The kernel's name already has the type and the layout, so those given must agree with it."""
        super().__init__(lib_path)
        config = self.kernel.config
        for given, own in ((dtype, config.dtype_a), (layout, config.layout)):
            if given is not None and given.lower() != own:
                raise UsageError(f"{self.kernel_name} is built for {own}, not {given}.")
