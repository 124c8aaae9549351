"""The records in device memory from which a grouped GEMM can take its sizes and operands."""

import operator
from typing import Any

import numpy as np

from lanewise.errors import UsageError
from lanewise.gemm.problem import Activation
from lanewise.rocm.hipblaslt import translation
from lanewise.rocm.hipblaslt.enums import DataType, Epilogue, PointerMode
from lanewise.rocm.hipblaslt.products import Product

_FIELDS = (
    ("m n batch k", "u4"),
    ("d c a b", "u8"),
    ("strideD1 strideD2 strideC1 strideC2 strideA1 strideA2 strideB1 strideB2", "u4"),
    ("alpha beta", "16u1"),
    ("scaleA scaleB scaleC scaleD scaleAlphaVec bias", "u8"),
    ("biasType", "i4"),
    ("reserved", "u4"),
    ("e", "u8"),
    ("strideE1 strideE2", "u4"),
    ("act0 act1", "f4"),
    ("activationType", "i4"),
)
USER_ARGUMENTS = np.dtype([(name, kind) for names, kind in _FIELDS for name in names.split()])
"""`hipblaslt_ext::UserArguments`. A stride numbered 1 is a leading dimension, and 2 is between batches."""

_DESC_FIELDS = {
    "scaleA": "a_scale_pointer",
    "scaleB": "b_scale_pointer",
    "scaleC": "c_scale_pointer",
    "scaleD": "d_scale_pointer",
    "bias": "bias_pointer",
    "e": "epilogue_aux_pointer",
    "strideE1": "epilogue_aux_ld",
    "strideE2": "epilogue_aux_batch_stride",
    "act0": "epilogue_act_arg0",
    "act1": "epilogue_act_arg1",
}
# Tensile's numbers. Those of the bias's types and of the last two activations are assumed.
_BIAS_TYPES = {0: DataType.R_32F, 1: DataType.R_64F, 4: DataType.R_16F, 6: DataType.R_32I, 7: DataType.R_16BF}
_ACTIVATIONS = {
    0: (Activation.NONE, False),
    3: (Activation.GELU, False),
    5: (Activation.RELU, False),
    6: (Activation.SIGMOID, False),
    8: (Activation.GELU, True),
    10: (Activation.SWISH, False),
    12: (Activation.CLAMP, False),
    13: (Activation.RELU, True),
}
_AS_SET = -1
_memory_used = operator.attrgetter("uses_bias", "bias_gradient", "uses_aux")


def record_of(product: Product) -> Any:
    desc, problem, call = product.desc, product.problem, product.call
    if desc.pointer_mode is PointerMode.DEVICE:
        raise UsageError("User arguments hold alpha and beta themselves, and the pointer mode is DEVICE.")
    values = {name: getattr(desc, field) for name, field in _DESC_FIELDS.items()}
    values |= {"m": problem.m, "n": problem.n, "k": problem.k, "batch": problem.batch}
    for letter, layout in zip("ABCD", product.layouts, strict=True):
        values |= {f"stride{letter}1": layout.ld, f"stride{letter}2": layout.strided_batch_offset}
    values |= {
        **{letter: getattr(call, letter) for letter in "abcd"},
        "scaleAlphaVec": call.alpha_address,
        "biasType": _number(_BIAS_TYPES, translation.bias_type(desc, product.layouts)),
        "activationType": _number(_ACTIVATIONS, (desc.epilogue.activation, desc.epilogue.is_gradient)),
    }
    record = np.zeros((), USER_ARGUMENTS)
    for name, value in values.items():
        try:
            record[name] = int(value) if isinstance(value, int) else value
        except OverflowError:
            raise UsageError(f"{name} is {value}, which a user argument cannot hold.") from None
    for name, factor in ("alpha", call.alpha), ("beta", call.beta):
        record[name].view(desc.alpha_type.format.dtype)[0] = factor
    return record


def product_with(product: Product, record: Any) -> Product:
    """The types, transposes, orders and scale modes stay as they were set."""
    values = dict(zip(USER_ARGUMENTS.names or (), record.tolist(), strict=True))
    # An address that is unchanged may be a Python array's, whose extent is known.
    known = {address: address for address in product.call if isinstance(address, int)}
    values |= {name: known.get(value, value) for name, value in values.items() if isinstance(value, int)}
    desc = product.desc.copy(**{field: values[name] for name, field in _DESC_FIELDS.items()})
    desc.pointer_mode, desc.epilogue = PointerMode.HOST, _epilogue(desc.epilogue, values["activationType"])
    if values["biasType"] != _AS_SET and desc.epilogue.uses_bias:
        desc.bias_data_type = _meaning(_BIAS_TYPES, "biasType", values["biasType"])
    shapes = translation.stored_shapes(desc, values["m"], values["n"], values["k"])
    layouts = (
        layout.copy(
            rows=rows,
            cols=cols,
            batch_count=values["batch"],
            ld=values[f"stride{letter}1"],
            strided_batch_offset=values[f"stride{letter}2"],
        )
        for letter, layout, (rows, cols) in zip("ABCD", product.layouts, shapes, strict=True)
    )
    alpha, beta = (record[name].view(desc.alpha_type.format.dtype)[0].item() for name in ("alpha", "beta"))
    matrices = values["a"], values["b"], values["c"], values["d"]
    return Product.of(desc, translation.Layouts(*layouts), alpha, beta, matrices, values["scaleAlphaVec"])


def _number(table: dict[int, Any], meaning: object) -> int:
    return next((number for number, other in table.items() if other == meaning), _AS_SET)


def _meaning(table: dict[int, Any], name: str, number: int) -> Any:
    if number not in table:
        raise UsageError(f"{name} is {number}, and can be {', '.join(map(str, table))}.")
    return table[number]


def _epilogue(current: Epilogue, activation_type: int) -> Epilogue:
    """With another activation, and the same use of the bias and of aux."""
    wanted = _meaning(_ACTIVATIONS, "activationType", activation_type)
    for kind in Epilogue:
        if (kind.activation, kind.is_gradient) == wanted and _memory_used(kind) == _memory_used(current):
            return kind
    raise UsageError(f"No epilogue is {current.name} with activationType {activation_type}.")
