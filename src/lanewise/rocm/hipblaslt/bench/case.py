"""From flags to a descriptor and four layouts, for each product that they ask for."""

from collections.abc import Mapping
from dataclasses import dataclass

from lanewise.errors import UnsupportedError, UsageError
from lanewise.formats.rows import FNUZ_FAMILY, OCP_FAMILY
from lanewise.gemm.problem import Activation, BiasGradient, Problem
from lanewise.rocm.hipblaslt import names
from lanewise.rocm.hipblaslt.bench.flags import Options, scale_mode
from lanewise.rocm.hipblaslt.descriptors import MatmulDesc, MatrixLayout
from lanewise.rocm.hipblaslt.enums import (
    BatchMode,
    ComputeType,
    DataType,
    Epilogue,
    Order,
    PointerMode,
)
from lanewise.rocm.hipblaslt.internals import InternalComputeType
from lanewise.rocm.hipblaslt.products import Product
from lanewise.rocm.hipblaslt.translation import TILE_LINE_BITS, Layouts, dense_stride, lines_of, stored_shape
from lanewise.targets import Target

Addresses = Mapping[str, int]
"""By role: a matrix's letter, "alpha", or the descriptor's attribute that takes it."""

_PER_PRODUCT = ("sizem", "sizen", "sizek", *(f"{name}{x}" for name in ("ld", "stride_") for x in "abcde"))
_DEFAULT_COMPUTE_TYPES = {DataType.R_64F: ComputeType.COMPUTE_64F, DataType.R_8I: ComputeType.COMPUTE_32I}
# The compute types that only rocBLASLt has, and logs, with what they narrow A and B to.
_OCP_NARROWINGS = {
    InternalComputeType.F32_FAST_F8: (DataType.R_8F_E4M3, DataType.R_8F_E4M3),
    InternalComputeType.F32_FAST_BF8: (DataType.R_8F_E5M2, DataType.R_8F_E5M2),
    InternalComputeType.F32_FAST_F8BF8: (DataType.R_8F_E4M3, DataType.R_8F_E5M2),
    InternalComputeType.F32_FAST_BF8F8: (DataType.R_8F_E5M2, DataType.R_8F_E4M3),
}


@dataclass(frozen=True)
class Case:
    options: Options
    desc: MatmulDesc
    """It has no pointers yet."""
    layouts: Layouts
    """They are strided, whatever the batch mode."""
    roles: tuple[str, ...]

    @classmethod
    def all_of(cls, options: Options, target: Target) -> list["Case"]:
        given = {name: getattr(options, name) for name in _PER_PRODUCT}
        count = max(map(len, given.values()))
        for name, values in given.items():
            if len(values) > 1 and not options.grouped_gemm:
                raise UsageError(f"--{name} has {len(values)} values, which needs --grouped_gemm.")
            if 1 < len(values) < count:
                raise UsageError(f"--{name} has {len(values)} values, and the group has {count} products.")
        return [
            cls._of(
                options,
                target,
                {name: values[place % len(values)] for name, values in given.items() if values},
            )
            for place in range(count)
        ]

    @classmethod
    def _of(cls, options: Options, target: Target, sizes: Mapping[str, int]) -> "Case":
        m, n, k = (sizes[f"size{letter}"] for letter in "mnk")
        shapes = {
            "a": stored_shape(options.transA, m, k),
            "b": stored_shape(options.transB, k, n),
            **dict.fromkeys("cde", (m, n)),
        }
        a, b, c, d, e = (_layout(options, target, letter, shape, sizes) for letter, shape in shapes.items())
        desc = _descriptor(options, target, a.type, e)
        wanted = {
            "alpha": options.scaleAlpha_vector,
            "bias_pointer": options.bias_vector,
            "epilogue_aux_pointer": desc.epilogue.uses_aux,
            "amax_d_pointer": options.amaxD,
            **{f"{x.lower()}_scale_pointer": getattr(options, f"scale{x}") for x in "ABCD"},
        }
        for letter in "AB":
            if getattr(options, f"amaxScale{letter}") and getattr(options, f"scale{letter}") != 1:
                raise UsageError(f"--amaxScale{letter} needs --scale{letter} 1.")
        if options.c_equal_d and c != d:
            raise UsageError(f"--c_equal_d needs one layout, and C is {c} and D is {d}.")
        roles = (*("abd" if options.c_equal_d else "abcd"), *(role for role in wanted if wanted[role]))
        return cls(options, desc, Layouts(a, b, c, d), roles)

    def product(self, at: Addresses, *, tables: bool = False) -> Product:
        """With `tables`, the matrices' addresses are those of pointer arrays."""
        pointers = {role: address for role, address in at.items() if role.endswith("_pointer")}
        layouts = self.layouts
        if tables:
            layouts = Layouts(*(layout.copy(batch_mode=BatchMode.POINTER_ARRAY) for layout in layouts))
        matrices = at["a"], at["b"], at.get("c", at["d"]), at["d"]
        alpha = at.get("alpha", self.options.alpha)
        return Product.of(self.desc.copy(**pointers), layouts, alpha, self.options.beta, matrices)

    def outline(self) -> Product:
        """With made-up addresses, each role's place in `roles` plus 1, and with every operand in use."""
        product = self.product({role: place + 1 for place, role in enumerate(self.roles)})
        product.call = product.call._replace(alpha=1.0, beta=1.0)
        return product

    @property
    def problem(self) -> Problem:
        return self.outline().problem


def _data_type(flag: str, name: str | None, target: Target) -> DataType | None:
    if name is None:
        return None
    if name.endswith("_c"):
        raise UnsupportedError(f"--{flag} is {name}, and lanewise does not support complex types.")
    try:
        found = DataType.of(name)
    except UsageError:
        raise UsageError(
            f"--{flag}: {name!r} is none of {', '.join(names.string_to_hip_datatype.rows)}."
        ) from None
    # A log has these two names for both families.
    if name in ("f8_r", "bf8_r") and target.fp8 in FNUZ_FAMILY:
        return DataType.of(FNUZ_FAMILY[OCP_FAMILY.index(found.format)])
    return found


def _layout(
    options: Options, target: Target, letter: str, shape: tuple[int, int], sizes: Mapping[str, int]
) -> MatrixLayout:
    """As in hipblaslt-bench, a stride that is too small is raised."""
    flag = f"{letter}_type" if getattr(options, f"{letter}_type", None) else "precision"
    if (kind := _data_type(flag, getattr(options, flag), target)) is None:
        raise UsageError(f"--{flag} names no type.")
    order = getattr(options, f"order{letter.upper()}", options.orderD)
    made = MatrixLayout(kind, *shape, 0, order, options.batch_count)
    made.ld = max(sizes.get(f"ld{letter}", 0), lines_of(made).length, 1)
    if getattr(options, f"swizzle{letter.upper()}", False):
        depth = TILE_LINE_BITS // kind.format.bits
        if (tiled := next((order for order in Order if order.tile_depth == depth), None)) is None:
            raise UnsupportedError(f"--swizzle{letter.upper()}: {kind.format} has no tiled order.")
        made.order = tiled
    stride = sizes.get(f"stride_{letter}", -1)
    if stride < 0 or not options.any_stride or options.batch_mode is BatchMode.POINTER_ARRAY:
        stride = max(stride, dense_stride(made))
    return made.copy(strided_batch_offset=stride)


def _descriptor(options: Options, target: Target, a_type: DataType, e: MatrixLayout) -> MatmulDesc:
    def kind(flag: str, otherwise: DataType | None = None) -> DataType | None:
        found = _data_type(flag, getattr(options, flag), target)
        return otherwise if found is None else found

    compute_type = options.compute_type
    narrowed = _OCP_NARROWINGS.get(compute_type, (None, None))
    if compute_type is None or compute_type in _OCP_NARROWINGS:
        compute_type = _DEFAULT_COMPUTE_TYPES.get(a_type, ComputeType.COMPUTE_32F)
    vector = PointerMode.ALPHA_DEVICE_VECTOR_BETA_HOST
    return MatmulDesc(
        compute_type,
        kind("scale_type"),
        transa=options.transA,
        transb=options.transB,
        epilogue=_epilogue(options),
        pointer_mode=vector if options.scaleAlpha_vector else PointerMode.HOST,
        bias_data_type=kind("bias_type") if options.bias_vector else None,
        bias_batch_stride=options.bias_stride,
        a_scale_mode=scale_mode(options.scaleA),
        b_scale_mode=scale_mode(options.scaleB),
        epilogue_aux_ld=e.ld,
        epilogue_aux_batch_stride=e.strided_batch_offset,
        epilogue_aux_data_type=kind("aux_type") if options.use_e or options.gradient else None,
        epilogue_act_arg0=options.activation_arg1,
        epilogue_act_arg1=options.activation_arg2,
        compute_input_type_a=kind("compute_input_typeA", narrowed[0]),
        compute_input_type_b=kind("compute_input_typeB", narrowed[1]),
        sm_count_target=options.sm_count_target,
        streamk_tile_scheduling=options.streamk_tile_scheduling,
    )


def _epilogue(options: Options) -> Epilogue:
    activation, has_bias = options.activation_type, options.bias_vector
    is_derivative = options.gradient and activation is not Activation.NONE
    summed = BiasGradient(options.bias_source) if options.gradient and has_bias else None
    if has_bias and not options.gradient and options.bias_source != "d":
        raise UsageError(f"--bias_source {options.bias_source} needs --gradient.")
    wanted = activation, options.gradient, has_bias, summed, options.use_e or is_derivative
    for kind in Epilogue:
        is_backward = kind.is_gradient or kind.bias_gradient is not None
        if (kind.activation, is_backward, kind.uses_bias, kind.bias_gradient, kind.uses_aux) == wanted:
            return kind
    switches = [f"--{name}" for name in ("gradient", "use_e", "bias_vector") if getattr(options, name)]
    switches += [f"--bias_source {summed.value}"] if summed else []
    raise UsageError(
        f"hipBLASLt has no epilogue for --activation_type {activation.value} {' '.join(switches)}."
    )
