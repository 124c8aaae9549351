"""Which problems are supported. Each engine has an algorithm for every problem that `check` accepts."""

from collections.abc import Iterator

from lanewise.errors import UnsupportedError, UsageError
from lanewise.formats import rows
from lanewise.formats.rows import BF16, E8M0, F16, F32, F64, I4, I8, I32, U4, U8, XF32, Format
from lanewise.gemm.problem import UE4M3, Activation, BiasGradient, Call, Epilogue, Layout, Operand, Problem

MAX_EXTENT = (1 << 31) - 1
_MAX_SPAN_BITS = 1 << 62

_FP8 = (*rows.OCP_FAMILY, *rows.FNUZ_FAMILY)
_FLOATS = (F32, F16, BF16, *_FP8)
ELEMENTS = {
    F32: (*_FLOATS, XF32, rows.E2M3, rows.E3M2, rows.E2M1, I8, U8, I4, U4),
    F64: (F64,),
    I32: (I8,),
}
"""The formats of A and B, in any mix, for each accumulator."""
OUTPUTS = (F64, *_FLOATS, I32, I8)
"""The formats of D and of everything in the epilogue."""
_SCALES = (*_FLOATS, E8M0, UE4M3, rows.UE5M3)
_NARROWED = (XF32, F16, BF16, *_FP8)
GRADIENTS = (Activation.RELU, Activation.GELU)


def check(problem: Problem) -> None:
    """Raise UsageError if the problem makes no sense, and UnsupportedError if no engine solves it."""
    for name in ("batch", "m", "n", "k"):
        extent = getattr(problem, name)
        if extent < 0:
            raise UsageError(f"{name} is {extent}, and must be 0 or more.")
        if extent > MAX_EXTENT:
            raise UnsupportedError(f"{name} is {extent}, and the limit is {MAX_EXTENT}.")
    _check_format("The accumulator", problem.accumulator, tuple(ELEMENTS))
    _check_operand("A", problem.a, problem, problem.m)
    _check_operand("B", problem.b, problem, problem.n)
    shape = problem.batch, problem.m, problem.n
    for name, layout in (("D", problem.d), *_epilogue_layouts(problem.epilogue)):
        _check_format(name, layout.format, OUTPUTS)
        _check_strides(name, layout, shape)
    check_distinct("D", problem.d[1:], (1, problem.m, problem.n) if problem.indirect else shape)
    _check_epilogue(problem.epilogue, shape)


def check_call(problem: Problem, call: Call) -> None:
    """Raise UsageError if an address that may be used is null. An alpha in memory excuses none."""
    epilogue = problem.epilogue
    if epilogue.activation is Activation.CLAMP and not call.clamp_low <= call.clamp_high:
        raise UsageError(f"The clamp's lower bound, {call.clamp_low}, is not below {call.clamp_high}.")
    for name, address in _addresses_used(problem, call):
        if not address:
            raise UsageError(f"{name} is null, and this product needs it.")


def _addresses_used(problem: Problem, call: Call) -> Iterator[tuple[str, int]]:
    epilogue = problem.epilogue
    if epilogue.amax:
        yield "amax", call.amax
    if not (problem.batch and problem.m and problem.n):
        yield from _addresses_summed(problem, call)
        return
    yield "D", call.d
    for name, operand, elements, scales, matrix_scale, summed in (
        ("A", problem.a, call.a, call.a_scales, call.a_matrix_scale, BiasGradient.A),
        ("B", problem.b, call.b, call.b_scales, call.b_matrix_scale, BiasGradient.B),
    ):
        if problem.k and (call.alpha or epilogue.bias_gradient is summed):
            yield name, elements
        if problem.k and call.alpha and operand.scales:
            yield f"The address of {name}'s scales", scales
        if problem.k and call.alpha and operand.matrix_scale:
            yield f"{name}'s scale", matrix_scale
    for name, _ in _epilogue_layouts(epilogue):
        if call.beta or name not in ("C", "C's scale"):
            yield name, getattr(call, _EPILOGUE[name][1])


def _addresses_summed(problem: Problem, call: Call) -> Iterator[tuple[str, int]]:
    """A bias gradient can have elements even though D has none."""
    bias, source = problem.epilogue.bias, problem.epilogue.bias_gradient
    if not (bias and source):
        return
    by_column = source is BiasGradient.B or (source is BiasGradient.D and bias.column)
    if (problem.n if by_column else problem.m) and (problem.batch or not bias.batch):
        yield "bias", call.bias
        if problem.batch and problem.k and source is not BiasGradient.D:
            yield source.name, getattr(call, source.value)


# What a message calls each part of the epilogue, with its field there and in the call.
_EPILOGUE = {
    "alpha": ("alpha", "alpha_address"),
    "beta": ("beta", "beta_address"),
    "C": ("c", "c"),
    "C's scale": ("c_scale", "c_scale"),
    "bias": ("bias", "bias"),
    "aux": ("aux", "aux"),
    "aux's scale": ("aux_scale", "aux_scale"),
    "amax": ("amax", "amax"),
    "D's scale": ("d_scale", "d_scale"),
}


def _epilogue_layouts(epilogue: Epilogue) -> Iterator[tuple[str, Layout]]:
    for name, (field, _) in _EPILOGUE.items():
        if (layout := getattr(epilogue, field)) is not None:
            yield name, layout


def _check_operand(name: str, operand: Operand, problem: Problem, height: int) -> None:
    accumulator, scales = problem.accumulator, operand.scales
    condition = f" with an {accumulator} accumulator"
    _check_format(name, operand.layout.format, ELEMENTS[accumulator], condition)
    _check_strides(name, operand.layout, (problem.batch, height, problem.k))
    if operand.tile_depth < 0:
        raise UsageError(f"{name}'s tiles are {operand.tile_depth} deep.")
    if accumulator is not F32 and operand.narrowed:
        raise UnsupportedError(f"{name} cannot be narrowed to {operand.narrowed}{condition}.")
    if operand.narrowed:
        _check_format(f"{name}, once narrowed,", operand.narrowed, _NARROWED)
    factors = (*_SCALES, F64) if accumulator is not F32 else _SCALES
    if operand.matrix_scale:
        _check_format(f"{name}'s scale", operand.matrix_scale.format, factors, condition)
        _check_strides(f"{name}'s scale", operand.matrix_scale, (problem.batch, 1, 1))
    if scales is None:
        return
    if scales.rows < 1 or scales.depth < 1:
        raise UsageError(f"{name}'s scales are for blocks of {scales.rows} × {scales.depth}, which is empty.")
    if accumulator is not F32 and scales.depth < problem.k:
        raise UnsupportedError(f"{name}'s scales change along K, which needs an f32 accumulator.")
    if scales.swizzled and (scales.layout.format, scales.rows, scales.depth) != (E8M0, 1, 32):
        raise UnsupportedError(
            f"{name}'s scales are swizzled, which only e8m0 scales of 1 × 32 blocks can be."
        )
    _check_format(f"Each of {name}'s scales", scales.layout.format, factors, condition)
    blocks = problem.batch, -(-height // scales.rows), -(-problem.k // scales.depth)
    _check_strides(f"The layout of {name}'s scales", scales.layout, blocks)


def _check_epilogue(epilogue: Epilogue, shape: tuple[int, int, int]) -> None:
    if epilogue.gradient and epilogue.activation not in GRADIENTS:
        raise UnsupportedError(
            f"Only relu and gelu have a gradient. The activation is {epilogue.activation.value}."
        )
    if epilogue.gradient and epilogue.aux is None:
        raise UsageError("An activation's gradient needs aux, the activation's input.")
    if epilogue.bias_gradient and epilogue.bias is None:
        raise UsageError("A bias gradient needs a bias to be written to.")
    if epilogue.aux and not epilogue.gradient:
        check_distinct("aux", epilogue.aux[1:], shape)
    for name, layout in (("beta", epilogue.beta), ("amax", epilogue.amax)):
        if layout and any(stride and extent > 1 for stride, extent in zip(layout[1:], shape, strict=True)):
            raise UsageError(f"{name} is one number, and its layout has several.")
    if (bias := epilogue.bias) and epilogue.bias_gradient:
        by_row, by_column = bias.row and shape[1] > 1, bias.column and shape[2] > 1
        if by_row and by_column:
            raise UsageError("A bias gradient is a vector, and the bias is a matrix.")
        if epilogue.bias_gradient is BiasGradient.A and shape[1] > 1 and not by_row:
            raise UsageError("A's bias gradient needs a bias with a place for each row of D.")
        if epilogue.bias_gradient is BiasGradient.B and shape[2] > 1 and not by_column:
            raise UsageError("B's bias gradient needs a bias with a place for each column of D.")


def _check_format(name: str, found: Format, allowed: tuple[Format, ...], condition: str = "") -> None:
    if found not in allowed:
        raise UnsupportedError(f"{name} is {found}, and{condition} it can be {', '.join(map(str, allowed))}.")


def _check_strides(name: str, layout: Layout, shape: tuple[int, int, int]) -> None:
    strides, bits = layout[1:], layout.format.bits
    if min(strides) < 0:
        raise UsageError(f"{name} has a negative stride.")
    if bits >= 8 and any(stride % bits for stride in strides):
        raise UsageError(f"{name} has a stride that is no multiple of its elements' {bits // 8} bytes.")
    if (
        sum(stride * max(extent - 1, 0) for stride, extent in zip(strides, shape, strict=True))
        > _MAX_SPAN_BITS
    ):
        raise UsageError(f"{name}'s strides reach past any address.")


def check_distinct(name: str, strides: tuple[int, ...], shape: tuple[int, ...]) -> None:
    """Each axis must step over all the shorter ones, so that no two results share a place."""
    if 0 in shape:
        return
    reach = 0
    for stride, extent in sorted(zip(strides, shape, strict=True)):
        if extent > 1 and stride <= reach:
            raise UsageError(f"{name}'s strides make its rows, columns or batches overlap.")
        reach += stride * (extent - 1)
