"""A problem in the form that the kernels take."""

from dataclasses import replace

from lanewise.formats.rows import E8M0, F32, F64, I32, Format
from lanewise.gemm.cpu.decoding import is_dense_along_columns
from lanewise.gemm.cpu.lines import transposed
from lanewise.gemm.problem import BiasGradient, Epilogue, Layout, Operand, Problem

_OPPOSITE = {BiasGradient.A: BiasGradient.B, BiasGradient.B: BiasGradient.A, BiasGradient.D: BiasGradient.D}


class Arrangement:
    """D's lines run along its columns, and scales that are the same all along K wait for the epilogue."""

    def __init__(self, problem: Problem) -> None:
        self.names = "a", "b"
        """The fields of `Call` for what are now A and B."""
        bias, gradient = problem.epilogue.bias, problem.epilogue.bias_gradient
        self.bias_per_row = gradient is BiasGradient.A or (
            gradient is BiasGradient.D and bias is not None and not bias.column
        )
        if not is_dense_along_columns(problem.d, problem.m, problem.n):
            problem, self.names, self.bias_per_row = _transposed(problem), ("b", "a"), not self.bias_per_row
        a, a_factors = _split(problem.a, self.names[0], problem.m, problem.k)
        b, b_factors = _split(problem.b, self.names[1], problem.n, problem.k)
        self.problem = replace(problem, a=a, b=b)
        self.factors = a_factors + [(transposed(layout), field) for layout, field in b_factors]
        self.in_integers = problem.accumulator is I32 and not (a.scales or b.scales)
        """If so, short sums are exact in f32, and are added as integers."""
        self.sum_kind: Format = F32 if problem.accumulator is F32 else F64
        self.product_kind: Format = F32 if self.in_integers else self.sum_kind


def _transposed(problem: Problem) -> Problem:
    parts = (transposed(part) if isinstance(part, Layout) else part for part in problem.epilogue)
    epilogue = Epilogue._make(parts)
    epilogue = epilogue._replace(bias_gradient=epilogue.bias_gradient and _OPPOSITE[epilogue.bias_gradient])
    return replace(
        problem,
        m=problem.n,
        n=problem.m,
        a=problem.b,
        b=problem.a,
        d=transposed(problem.d),
        epilogue=epilogue,
    )


def _split(operand: Operand, name: str, rows: int, k: int) -> tuple[Operand, list[tuple[Layout, str]]]:
    """The operand without the factors that can be applied to the sums, and those."""
    factors: list[tuple[Layout, str]] = []
    if operand.narrowed:
        return operand, factors
    scales = operand.scales
    # An E8M0 scale stays with its elements, since one side's may overflow a sum that the other's brings back.
    if scales and scales.depth >= k and scales.layout.format is not E8M0 and not 1 < scales.rows < rows:
        row = scales.layout.row if scales.rows == 1 else 0
        factors.append((scales.layout._replace(row=row, column=0), f"{name}_scales"))
        scales = None
    if operand.matrix_scale:
        factors.append((operand.matrix_scale._replace(row=0, column=0), f"{name}_matrix_scale"))
    return operand._replace(scales=scales, matrix_scale=None), factors
