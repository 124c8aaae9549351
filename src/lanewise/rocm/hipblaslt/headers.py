"""The C headers that are made from the enums and the declarations."""

import textwrap
from collections.abc import Iterable
from pathlib import Path

from lanewise.compiler.headers import INCLUDE_DIRECTORY
from lanewise.rocm.hipblaslt import enums, name_header
from lanewise.rocm.hipblaslt.api import VERSION, c_api
from lanewise.rocm.hipblaslt.enums import CEnum, ComputeType, DataType, Operation, Status
from lanewise.rocm.includes import HIPBLASLT_INCLUDE_DIRECTORY

_COMMON = (Status, Operation, ComputeType)
_OLDER_SPELLINGS = (DataType.R_6F_E2M3, DataType.R_6F_E3M2, DataType.R_4F_E2M1)


def generated_files(notice: str) -> dict[Path, str]:
    own = [kind for kind in CEnum.__subclasses__() if kind.c_type.startswith("hipblasLt")]
    constants = [
        f"#define HIPBLASLT_DATATYPE_INVALID (({DataType.c_type}){enums.DATATYPE_INVALID})",
        f"#define HIPBLASLT_OPERATION_INVALID (({Operation.c_type}){enums.OPERATION_INVALID})",
        f"#define HIPBLASLT_COMPUTE_TYPE_INVALID (({ComputeType.c_type}){enums.COMPUTE_TYPE_INVALID})",
        *(f"#define {member.c_name}_EXT {member.c_name}" for member in _OLDER_SPELLINGS),
    ]
    parts = zip(("MAJOR", "MINOR", "PATCH"), VERSION, strict=True)
    folder = HIPBLASLT_INCLUDE_DIRECTORY
    bodies = {
        INCLUDE_DIRECTORY / "hip/library_types.h": _enums([DataType]),
        folder / "hipblas-common/hipblas-common.h": ["#include <hip/library_types.h>", "", *_enums(_COMMON)],
        folder / "hipblaslt/detail/api_enums.h": [*constants, "", *_enums(own)],
        folder / "hipblaslt/detail/functions.h": _functions(),
        folder / "hipblaslt/hipblaslt-version.h": [
            f"#define HIPBLASLT_VERSION_{name} {n}" for name, n in parts
        ],
    }
    texts = {
        path: "\n".join([f"// {notice}", "#pragma once", "", *lines, ""]) for path, lines in bodies.items()
    }
    return texts | name_header.generated_files(notice)


def _enums(kinds: Iterable[type[CEnum]]) -> list[str]:
    lines = []
    for kind in kinds:
        members = (f"  {member.c_name} = {member.value}," for member in kind)
        lines += ["", f"typedef enum {kind.c_type} {{", *members, f"}} {kind.c_type};"]
    return lines[1:]


def _functions() -> list[str]:
    lines = [
        "#include <hipblaslt/detail/api_types.h>",
        "",
        "#ifdef __cplusplus",
        'extern "C" {',
        "#endif",
        "",
    ]
    for _, entry in sorted(c_api.entries.items(), key=lambda item: (item[0].startswith("_"), item[0])):
        lines += textwrap.wrap(f"{entry.signature.in_c()};", 110, subsequent_indent="    ")
    return [*lines, "", "#ifdef __cplusplus", "}", "#endif"]
