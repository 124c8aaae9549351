"""What hipBLASLt's name conversions, status maps and log strings give, for Python and C++ alike."""

import re

from lanewise.rocm.abi.types import C
from lanewise.rocm.hipblaslt import enums, internals, names, status_maps

TYPES = {
    "R_32F": "f32_r", "R_64F": "f64_r", "R_16F": "f16_r", "R_16BF": "bf16_r", "R_8I": "i8_r",
    "R_32I": "i32_r",
    "R_8F_E4M3": "f8_r", "R_8F_E5M2": "bf8_r", "R_8F_E4M3_FNUZ": "f8_fnuz_r", "R_8F_E5M2_FNUZ": "bf8_fnuz_r",
    "R_6F_E2M3": "f6_r", "R_6F_E3M2": "bf6_r", "R_4F_E2M1": "f4_r",
}  # fmt: skip
COMPUTE = [
    ("16F", "f16", "f16_r", "16F"),
    ("32F", "f32", "f32_r", "32F"),
    ("32F_FAST_TF32", "f32_fast_xf32", "xf32_r", "32XF"),
    ("64F", "f64", "f64_r", "64F"),
    ("32I", "i32", "i32_r", "32I"),
    ("32F_FAST_16F", "f32_fast_f16", "f32_f16_r", "32F_16F"),
    ("32F_FAST_16BF", "f32_fast_bf16", "f32_bf16_r", "32F_16BF"),
]
PLAIN_EPILOGUES = ["DEFAULT", "BIAS", "BGRADA", "BGRADB"]
LAYERS = {
    "none": "None", "log_error": "Error", "log_trace": "Trace", "log_hints": "Hints", "log_info": "Info",
    "log_api": "Api", "log_bench": "Bench", "log_profile": "Profile",
    "log_extended_profile": "ExtendedProfile",
}  # fmt: skip
PUBLIC_STATUSES = {
    "SUCCESS": "success",
    "NOT_INITIALIZED": "invalid_handle",
    "INTERNAL_ERROR": "not_implemented internal_error",
    "INVALID_VALUE": "invalid_pointer invalid_size invalid_value",
    "ALLOC_FAILED": "memory_error",
    "ARCH_MISMATCH": "arch_mismatch",
}
HIP_ERRORS = {
    "success": "hipSuccess",
    "memory_error": "hipErrorMemoryAllocation hipErrorLaunchOutOfResources",
    "invalid_pointer": "hipErrorInvalidDevicePointer",
    "invalid_handle": "hipErrorInvalidDevice hipErrorInvalidResourceHandle",
    "internal_error": "hipErrorInvalidValue hipErrorNoDevice hipErrorUnknown hipError_t(999)",
}


def cases():
    """Pairs of expressions that are equal, and are written alike in both languages."""
    for status in enums.Status:
        yield f"hipblas_status_to_string(HIPBLAS_STATUS_{status.name})", f'"HIPBLAS_STATUS_{status.name}"'
    yield "hipblas_status_to_string(hipblasStatus_t(12))", '"<undefined hipblasStatus_t value>"'
    for letter in "NTC":
        yield f"hipblas_operation_to_string(HIPBLAS_OP_{letter})", f'"{letter}"'
        yield f"hipblasOperation_to_string(HIPBLAS_OP_{letter})", f'"OP_{letter}"'
        yield f"char_to_hipblas_operation('{letter}')", f"HIPBLAS_OP_{letter}"
        yield f"char_to_hipblas_operation('{letter.lower()}')", f"HIPBLAS_OP_{letter}"
    yield "hipblas_operation_to_string(hipblasOperation_t(114))", '"invalid"'
    yield "hipblasOperation_to_string(hipblasOperation_t(999))", '"Invalid"'
    yield "char_to_hipblas_operation('X')", "0"
    for kind, name in TYPES.items():
        yield f"hip_datatype_to_string(HIP_{kind})", f'"{name}"'
        yield f'string_to_hip_datatype("{name}")', f"HIP_{kind}"
        yield f'string_to_hip_datatype_assert("{name}")', f"HIP_{kind}"
        yield f"hipDataType_to_string(HIP_{kind})", f'"{kind}"'
        yield f"hipDataType_to_bench_string(HIP_{kind})", f'"{TYPES[kind.removesuffix("_FNUZ")]}"'
    yield 'string_to_hip_datatype("")', "255"
    yield "hipDataType_to_string(hipDataType(999))", '"Invalid"'
    yield "hipDataType_to_bench_string(hipDataType(34))", '"invalid"'
    for public, internal, name, logged in COMPUTE:
        yield f"hipblas_computetype_to_string(HIPBLAS_COMPUTE_{public})", f'"{name}"'
        yield f'string_to_hipblas_computetype("{name}")', f"HIPBLAS_COMPUTE_{public}"
        yield f"rocblaslt_compute_type_string(rocblaslt_compute_{internal})", f'"{name}"'
        yield f"rocblaslt_compute_type_to_string(rocblaslt_compute_{internal})", f'"COMPUTE_{logged}"'
    for kind in ("f8", "f8_fnuz", "bf8", "bf8_fnuz", "f8bf8", "f8bf8_fnuz", "bf8f8", "bf8f8_fnuz"):
        name = {"bf8": "bf8_fnuz", "bf8_fnuz": "bf8"}.get(kind, kind)
        yield f"rocblaslt_compute_type_string(rocblaslt_compute_f32_fast_{kind})", f'"f32_{name}_r"'
    yield "hipblas_computetype_to_string(HIPBLAS_COMPUTE_64F_PEDANTIC)", '"non-supported compute type"'
    yield 'string_to_hipblas_computetype("")', "0"
    yield 'string_to_hipblas_computetype_assert("xf32_r")', "6"
    yield "rocblaslt_compute_type_string(rocblaslt_compute_type(999))", '"invalidType"'
    yield "rocblaslt_compute_type_to_string(rocblaslt_compute_type(999))", '"Invalid"'
    for name in enums.Epilogue.__members__:
        yield f'string_to_epilogue_type("HIPBLASLT_EPILOGUE_{name}")', f"HIPBLASLT_EPILOGUE_{name}"
        yield f"rocblaslt_epilogue_to_string(ROCBLASLT_EPILOGUE_{name})", f'"EPILOGUE_{name}"'
        yield f"is_act_enabled(ROCBLASLT_EPILOGUE_{name})", str(int(name not in PLAIN_EPILOGUES))
    yield 'string_to_epilogue_type("test")', "0"
    yield 'string_to_epilogue_type_assert("HIPBLASLT_EPILOGUE_GELU")', "32"
    yield "rocblaslt_epilogue_to_string(rocblaslt_epilogue(999))", '"Invalid epilogue"'
    for name in ("BATCH_COUNT", "STRIDED_BATCH_OFFSET", "TYPE", "ORDER", "ROWS", "COLS", "LD", "MAX"):
        full = f"ROCBLASLT_MATRIX_LAYOUT_{name}"
        yield f"rocblaslt_matrix_layout_attributes_to_string({full})", f'"{full[10 * ("BATCH" in name) :]}"'
    yield "rocblaslt_matrix_layout_attributes_to_string(rocblaslt_matrix_layout_attribute_(999))", '"Invalid"'
    for name in list(enums.MatmulAttribute.__members__)[:-1]:
        short = f"MATMUL_DESC_{name}"
        yield f"rocblaslt_matmul_desc_attributes_to_string(ROCBLASLT_{short})", f'"{short}"'
    yield "rocblaslt_matmul_desc_attributes_to_string(rocblaslt_matmul_desc_attributes(999))", '"Invalid"'
    for layer, name in LAYERS.items():
        yield f"rocblaslt_layer_mode2string(rocblaslt_layer_mode_{layer})", f'"{name}"'
    yield "rocblaslt_layer_mode2string(rocblaslt_layer_mode(999))", '"Invalid"'
    for public, sources in PUBLIC_STATUSES.items():
        for source in sources.split():
            yield f"RocBlasLtStatusToHIPStatus(rocblaslt_status_{source})", f"HIPBLAS_STATUS_{public}"
    for internal, sources in HIP_ERRORS.items():
        for source in sources.split():
            yield f"get_rocblaslt_status_for_hip_status({source})", f"rocblaslt_status_{internal}"
    for pattern, found in ("", 1), (r"\\d", 1), ("^94[0-2]", 1), ("950", 0), ("gfx", 0):
        yield f'gpu_arch_match("gfx942:xnack-", "{pattern}")', str(found)
    for batches in 0, 1:
        yield f"layout(HIP_R_64F, 3, 5, 7, {batches}, 40)", '"[type=R_64F rows=3 cols=5 ld=7]"'
    yield (
        "layout(HIP_R_8F_E4M3_FNUZ, 3, 5, 7, 2, 5000000000)",
        '"[type=R_8F_E4M3_FNUZ rows=3 cols=5 ld=7 batch_count=2 batch_stride=5000000000]"',
    )
    start, aux = (
        "[computeType=COMPUTE_32F_16BF scaleType=R_32I transA=OP_C transB=OP_T",
        "0xabc0 epilogueAuxLd=48",
    )
    for epilogue, bias_type, aux_type, end in (
        ("DEFAULT", 255, 0, ""),
        ("RELU_BIAS", 2, 255, " biasType=R_16F"),
        ("DGELU_BGRAD", 255, 255, f" epilogueAuxPointer={aux}"),
        ("DRELU_BGRAD", 255, 255, f" epilogueAuxPointer={aux}"),
        ("GELU_AUX_BIAS", 1, 0, f" epilogueAuxPointer={aux} epilogueAuxDataType=R_32F biasType=R_64F"),
    ):
        yield (
            f"descriptor(ROCBLASLT_EPILOGUE_{epilogue}, hipDataType({bias_type}), hipDataType({aux_type}))",
            f'"{start} epilogue=EPILOGUE_{epilogue} biasPointer=0x0{end}]"',
        )


def descriptor(epilogue, bias_type, aux_type):
    more = {"bias_type": bias_type, "aux": 0xABC0, "aux_ld": 48, "aux_type": aux_type}
    return names.rocblaslt_matmul_desc_to_string(5, 10, 113, 112, epilogue, **more)


class Scope(dict):
    """C++'s names, with their meaning in Python. A name that is not here is a type."""

    def __init__(self):
        kinds = [kind for kind in (vars(enums) | vars(internals)).values() if hasattr(kind, "c_type")]
        members = {member.c_name: member for kind in kinds for member in kind}
        super().__init__(vars(names) | vars(status_maps) | members)
        self |= {name.replace("HIPBLASLT", "ROCBLASLT"): member for name, member in members.items()}
        self |= {f"rocblaslt_layer_mode_{name}": 1 << place >> 1 for place, name in enumerate(LAYERS)}
        self |= {"layout": names.rocblaslt_matrix_layout_to_string, "descriptor": descriptor}
        self["ROCBLASLT_MATRIX_LAYOUT_MAX"] = 8

    def __missing__(self, name):
        return getattr(C, name) if re.match("hipSuccess|hipError[A-Z]", name) else int


def is_prefix(text, layer, caller, process=r"\d+"):
    return re.fullmatch(
        rf"\[\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d]\[HIPBLASLT]\[{process}]\[{layer}]\[{caller}]", text
    )
