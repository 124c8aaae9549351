"""From a valid configuration and a target to the kernel's plan. Pure arithmetic."""

import math
from typing import Any

from lanewise import tile
from lanewise.dispatcher.config import TILE, WARP_TILE, WAVE, GemmKernelConfig
from lanewise.dispatcher.kernels.epilogues import EPILOGUES
from lanewise.dispatcher.kernels.pipelines import PIPELINES, SCHEDULERS
from lanewise.dispatcher.kernels.plan import ACCESS_BYTES, Plan, Shape, Tiling
from lanewise.dispatcher.kernels.reductions import REDUCTIONS
from lanewise.formats.rows import Format
from lanewise.targets import Target
from lanewise.tile.values import BY_FORMAT

INPUT_DTYPES = ("fp16", "bf16", "fp8", "bf8", "int8")
_PLAIN_TYPES = {"fp16": tile.f16, "bf16": tile.bf16, "fp32": tile.f32, "int8": tile.i8, "int32": tile.i32}


def format_on(target: Target, dtype: str) -> Format | None:
    """None if the target has no such type."""
    if dtype in _PLAIN_TYPES:
        return _PLAIN_TYPES[dtype].format
    return {"fp8": target.fp8, "bf8": target.bf8}[dtype]


def shape(config: GemmKernelConfig, fields: tuple[str, ...]) -> Shape:
    return Shape(*(int(getattr(config, field)) for field in fields))


def plan(config: GemmKernelConfig, target: Target) -> Plan:
    block, waves, warp_tile = (shape(config, fields) for fields in (TILE, WAVE, WARP_TILE))
    threads, pipeline = math.prod(waves) * target.wave_size, PIPELINES[config.pipeline]
    operand, output, accumulator = (
        _element(target, dtype) for dtype in (config.dtype_a, config.dtype_c, config.dtype_acc)
    )
    a_layout, b_layout, c_layout = list(config.layout)
    slab = waves.m * warp_tile.m, waves.n * warp_tile.n
    a = _tiling(operand, (block.m, block.k), (config.pad_m, config.pad_k), a_layout == "r", threads)
    b = _tiling(operand, (block.n, block.k), (config.pad_n, config.pad_k), b_layout == "c", threads)
    c = _tiling(output, slab, (config.pad_m, config.pad_n), c_layout == "r", threads)

    rows = pipeline.lds_buffers * (block.m + block.n)
    operand_pitch = _pitch(rows, block.k, operand, target)
    slab_pitch = _pitch(c.lines, c.length, output, target)
    # The main loop, the sum over the waves along k and the epilogue take turns with one allocation.
    lds_bytes = max(
        rows * operand_pitch * _bytes(operand),
        math.prod(slab) * waves.k * _bytes(accumulator) * (waves.k > 1),
        c.lines * slab_pitch * _bytes(output) * (config.epilogue == "cshuffle"),
    )
    return Plan(
        block, waves, warp_tile, threads, a, b, c, accumulator,
        lds_bytes, operand_pitch, slab_pitch,
        pipeline.loop, SCHEDULERS[config.scheduler], EPILOGUES[config.epilogue],
        REDUCTIONS[config.reduction_strategy] if config.variant == "stream_k" else None,
        bool(config.persistent),
    )  # fmt: skip


def _element(target: Target, dtype: str) -> Any:
    format = format_on(target, dtype)
    assert format is not None
    return BY_FORMAT[format]


def _bytes(dtype: Any) -> int:
    return int(dtype.format.bits) // 8


def _pitch(rows: int, length: int, dtype: Any, target: Target) -> int:
    """Where there is room, a gap after each row spreads a column over LDS's banks."""
    padded = length + ACCESS_BYTES // _bytes(dtype)
    return padded if rows * padded * _bytes(dtype) <= target.lds_bytes else length


def _tiling(
    dtype: Any, extents: tuple[int, int], pads: tuple[bool, bool], is_second_fast: bool, threads: int
) -> Tiling:
    """The widest vectors that keep every thread busy, or else the widest."""
    fast_axis, options = int(is_second_fast), []
    lines, length = extents[1 - fast_axis], extents[fast_axis]
    for size in (ACCESS_BYTES, ACCESS_BYTES // 2, ACCESS_BYTES // 4):
        vec = math.gcd(length, size // _bytes(dtype))
        across = math.gcd(length // vec, threads)
        each = next(n for n in range(1, lines + 1) if lines % n == 0 and n * threads >= lines * across)
        options.append(Tiling(dtype, fast_axis, bool(pads[fast_axis]), lines, length, vec, across, each))
    busy = (t for t in options if t.lines_per_thread * threads == lines * t.threads_per_line)
    return next(busy, options[0])
