"""hipblaslt-bench's columns."""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.rocm.hipblaslt import names, translation
from lanewise.rocm.hipblaslt.algorithms import Algo
from lanewise.rocm.hipblaslt.bench.case import Case
from lanewise.rocm.hipblaslt.bench.checking import Check


class Result(NamedTuple):
    place: int
    algo: Algo
    seconds: float
    """For one call."""
    check: Check | None
    reference_seconds: float

    @property
    def has_failed(self) -> bool:
        return bool(self.check and self.check.failure)


def block(cases: Sequence[Case], result: Result, *, is_named: bool) -> str:
    """A column in which a group's products differ has a value for each, with a slash between."""
    described = [_problem_columns(case) for case in cases]
    columns = {}
    for name in described[0]:
        found = (row[name] for row in described)
        values = [str(int(value) if isinstance(value, bool) else value) for value in found]
        columns[name] = "/".join(values if len(set(values)) > 1 else values[:1])
    columns |= _measured_columns(cases, result)
    lines = [f"[{result.place}]:{','.join(columns)}", ",".join(columns.values())]
    if is_named:
        algo = result.algo
        lines += (
            f"--Solution index: {algo.index}",
            f"--Solution name:  {algo.name}",
            f"--kernel name:    {algo.name}",
        )
    return "\n    ".join(lines)


def _problem_columns(case: Case) -> dict[str, object]:
    options, desc, problem, (a, b, c, d) = case.options, case.desc, case.problem, case.layouts
    type_name = names.hip_datatype_to_string
    return {
        **({"function": options.function} if options.log_function_name else {}),
        "transA": desc.transa.name,
        "transB": desc.transb.name,
        "grouped_gemm": options.grouped_gemm,
        "batch_count": problem.batch,
        "m": problem.m,
        "n": problem.n,
        "k": problem.k,
        "alpha": f"{options.alpha:g}",
        "lda": a.ld,
        "stride_a": a.strided_batch_offset,
        "beta": f"{options.beta:g}",
        "ldb": b.ld,
        "stride_b": b.strided_batch_offset,
        "ldc": c.ld,
        "stride_c": c.strided_batch_offset,
        "ldd": d.ld,
        "stride_d": d.strided_batch_offset,
        **{f"{x}_type": type_name(layout.type) for x, layout in zip("abcd", case.layouts, strict=True)},
        "compute_type": names.rocblaslt_compute_type_string(desc.compute_type),
        **{name: getattr(options, name) for name in ("scaleA", "scaleB", "scaleC", "scaleD", "amaxD")},
        "swizzle_a": options.swizzleA,
        "swizzle_b": options.swizzleB,
        "activation_type": options.activation_type.value,
        "bias_vector": options.bias_vector,
        "bias_type": type_name(translation.bias_type(desc, case.layouts)),
        "aux_type": type_name(d.type if desc.epilogue_aux_data_type is None else desc.epilogue_aux_data_type),
        "rotating_buffer": options.rotating,
        "flush": options.flush,
        "use_gpu_timer": options.use_gpu_timer,
    }


def _measured_columns(cases: Sequence[Case], result: Result) -> dict[str, str]:
    operations = bits = 0
    for case in cases:
        p = case.problem
        operations += 2 * p.batch * p.m * p.n * p.k
        inputs = (p.m * p.a.layout.format.bits + p.n * p.b.layout.format.bits) * p.k
        bits += p.batch * (inputs + p.m * p.n * p.d.format.bits * (1 + bool(case.options.beta)))
    seconds = max(result.seconds, 1e-9)
    figures = {
        "hipblaslt-Gflops": operations / 1e9 / seconds,
        "hipblaslt-GB/s": bits / 8e9 / seconds,
        "us": seconds * 1e6,
    }
    if check := result.check:
        figures |= {
            "CPU-Gflops": operations / 1e9 / result.reference_seconds,
            "CPU-us": result.reference_seconds * 1e6,
            "norm_error": check.norm_error,
            "atol": check.atol,
            "rtol": check.rtol,
        }
    columns = {name: f"{figure:g}" for name, figure in figures.items()}
    return columns | dict.fromkeys(("atol", "rtol") if result.has_failed else (), "failed")
