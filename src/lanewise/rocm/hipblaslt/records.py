"""What is noted of each matmul: its lines in the log, and the figures that the `hipblasltGet*` calls give."""

import atexit
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lanewise.gemm.algorithm import Algorithm
from lanewise.gemm.problem import Activation, Problem
from lanewise.rocm.hip.api import system
from lanewise.rocm.hipblaslt import logs, names, translation
from lanewise.rocm.hipblaslt.enums import LogLayer, Order
from lanewise.rocm.hipblaslt.products import Product
from lanewise.runtime import occupancy

_TILE, _WAVES_PER_TILE, _SIMDS = 128, 4, 4
_PROFILES = LogLayer.PROFILE | LogLayer.EXTENDED_PROFILE
Flag = tuple[str, object]
"""hipblaslt-bench's name for it, and its value. A switch is True or False."""

bench_settings: dict[str, int] = {"flush": False, "rotating": 0, "cold_iters": 0, "iters": 0}
"""Echoed at the end of each bench line."""
_profile: Counter[str] = Counter()
_latest: list[tuple[Problem, int]] = []


class Granularity(NamedTuple):
    """How evenly a problem would fill the emulated chip, in tiles of 128 × 128. Each is 1 with no waste."""

    total: float = 0.0
    tiles_per_cu: float = 0.0
    tile0: float = 0.0
    tile1: float = 0.0
    cu: float = 0.0
    wave: float = 0.0
    cus: int = 0
    read_bytes: int = 0
    write_bytes: int = 0


def measure(problem: Problem, sm_count_target: int) -> None:
    _latest[:] = [(problem, sm_count_target)]


def granularity() -> Granularity:
    """Of the latest problem that was given to the heuristic or run. All zeros before the first."""
    if not _latest or not (_latest[0][0].m and _latest[0][0].n):
        return Granularity()
    ((problem, target),) = _latest
    batch, m, n, k = problem.batch, problem.m, problem.n, problem.k
    cus = occupancy.multiprocessors(system().settings.target)
    cus = min(target or cus, cus)
    per_cu = batch * math.ceil(m / _TILE) * math.ceil(n / _TILE) / cus
    tile0, tile1, cu = (count / math.ceil(count) for count in (m / _TILE, n / _TILE, per_cu))
    wave = min(1.0, math.ceil(per_cu) * _WAVES_PER_TILE / _SIMDS)
    read_bits = k * (m * problem.a.layout.format.bits + n * problem.b.layout.format.bits)
    sizes = batch * read_bits // 8, batch * m * n * problem.d.format.bits // 8
    return Granularity(tile0 * tile1 * cu * wave, per_cu, tile0, tile1, cu, wave, cus, *sizes)


def write_matmul(products: Sequence[Product], algorithm: Algorithm, sm_count_target: int) -> None:
    measure(products[0].problem, products[0].desc.sm_count_target or sm_count_target)
    if not (layers := logs.layers()):
        return
    for product in products:
        desc, (a, b, c, d), call = product.desc, product.layouts, product.call
        operands = f"A={call.a:#x} {a} B={call.b:#x} {b} C={call.c:#x} {c} D={call.d:#x} {d}"
        factors = f"alpha={call.alpha} beta={call.beta} algo={algorithm.index} ({algorithm.name})"
        logs.write(LogLayer.TRACE, "hipblasLtMatmul", f"{operands} {desc} {factors}")
        if (b.rows, b.cols) != translation.stored_shape(desc.transb, product.problem.k, product.problem.n):
            hint = f"B is transposed, so it is read as {b.cols} × {b.rows}, unlike its layout."
            logs.write(LogLayer.HINTS, "hipblasLtMatmul", hint)
    flags = [(name, value) for name, value in _flags(products, algorithm) if value is not False]
    if LogLayer.BENCH in layers:
        words = (
            f"{'-' * min(len(name), 2)}{name}{'' if value is True else f' {value}'}"
            for name, value in (*flags, *bench_settings.items())
            if value is not False
        )
        logs.write_line(f"hipblaslt-bench {' '.join(words)}")
    if layers & _PROFILES:
        flags += [("solution_name", algorithm.name)] * (LogLayer.EXTENDED_PROFILE in layers)
        _profile[", ".join(f"{name}: {'true' if value is True else value}" for name, value in flags)] += 1


@atexit.register
def write_profile() -> None:
    """Each distinct call so far, with its count."""
    for text in list(_profile):
        logs.write_line(f"- {{ function: matmul, {text}, call_count: {_profile.pop(text)} }}")


def _flags(products: Sequence[Product], algorithm: Algorithm) -> Iterator[Flag]:
    """The members of a group have their own sizes, and the first one's other flags."""
    yield "api_method", products[0].api_method
    for product in products:
        yield from _sizes(product)
    yield "grouped_gemm", len(products) > 1
    yield from _operands(products[0])
    yield from (("algo_method", "index"), ("solution_index", algorithm.index))
    desc = products[0].desc
    yield "activation_type", desc.epilogue.activation.value
    if desc.epilogue.activation is Activation.CLAMP:
        yield from (("activation_arg1", desc.epilogue_act_arg0), ("activation_arg2", desc.epilogue_act_arg1))
    yield "any_stride", True


def _sizes(product: Product) -> Iterator[Flag]:
    problem, layouts = product.problem, dict(zip("abcd", product.layouts, strict=True))
    if product.desc.epilogue.uses_aux:
        layouts["e"] = translation.aux_layout(product.desc, product.layouts.d)
    yield from (("m", problem.m), ("n", problem.n), ("k", problem.k))
    yield from ((f"ld{letter}", layout.ld) for letter, layout in layouts.items())
    yield from ((f"stride_{letter}", layout.strided_batch_offset) for letter, layout in layouts.items())


def _operands(product: Product) -> Iterator[Flag]:
    from lanewise.rocm.hipblaslt.bench.flags import SCALE_MODES

    desc, layouts, problem, parts = product.desc, product.layouts, product.problem, product.problem.epilogue
    yield from (("alpha", product.call.alpha), ("alphai", 0), ("beta", product.call.beta), ("betai", 0))
    yield from (("transA", desc.transa.name), ("transB", desc.transb.name))
    yield from (("batch_count", problem.batch), ("batch_mode", int(layouts.d.batch_mode)))
    numbers = {mode: number for number, mode in SCALE_MODES.items()}
    for letter, operand, mode in ("A", problem.a, desc.a_scale_mode), ("B", problem.b, desc.b_scale_mode):
        is_scaled = operand.scales or operand.matrix_scale
        yield f"scale{letter}", numbers.get(mode, getattr(mode, "name", 0)) if is_scaled else 0
    yield from (("scaleC", bool(parts.c_scale)), ("scaleD", bool(parts.d_scale)), ("amaxD", bool(parts.amax)))
    yield from (("swizzleA", problem.a.tile_depth > 0), ("swizzleB", problem.b.tile_depth > 0))
    yield "scaleAlpha_vector", bool(parts.alpha and parts.alpha.row)
    yield from (("gradient", bool(parts.gradient or parts.bias_gradient)), ("use_e", bool(parts.aux)))
    if parts.bias:
        source = parts.bias_gradient.value if parts.bias_gradient else "d"
        yield from (("bias_vector", True), ("bias_source", source), ("bias_stride", desc.bias_batch_stride))
    types = {f"{letter}_type": layout.type for letter, layout in zip("abcd", layouts, strict=True)}
    types |= {"scale_type": desc.alpha_type, "bias_type": translation.bias_type(desc, layouts)}
    optional = {
        "aux_type": translation.aux_layout(desc, layouts.d).type if parts.aux else None,
        "compute_input_typeA": desc.compute_input_type_a,
        "compute_input_typeB": desc.compute_input_type_b,
    }
    for name, kind in (types | optional).items():
        if kind is not None:
            yield name, names.hipDataType_to_bench_string(kind)
    yield "compute_type", names.rocblaslt_compute_type_string(desc.compute_type)
    for letter, layout in zip("ABCD", layouts, strict=True):
        yield f"order{letter}", layout.order is Order.ROW and "row"
