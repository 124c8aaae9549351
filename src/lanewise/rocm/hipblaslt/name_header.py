"""The C++ form of the tables in `names` and `status_maps`, with the enums that they take."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from lanewise.rocm.hipblaslt import names, status_maps
from lanewise.rocm.hipblaslt.enums import CEnum, Epilogue, LayoutAttribute, LogLayer, MatmulAttribute
from lanewise.rocm.hipblaslt.internals import InternalComputeType, InternalStatus
from lanewise.rocm.hipblaslt.tables import Table
from lanewise.rocm.includes import HIPBLASLT_INCLUDE_DIRECTORY

_PATH = HIPBLASLT_INCLUDE_DIRECTORY / "hipblaslt/detail/name_tables.hpp"


def generated_files(notice: str) -> dict[Path, str]:
    return {_PATH: "\n".join([f"// {notice}", *_lines(), ""])}


def _lines() -> Iterator[str]:
    yield from ("#pragma once", "", "#include <hipblaslt/hipblaslt.h>", "", "#include <string_view>")
    layers = {f"rocblaslt_layer_mode_log_{name.lower()}": bit for name, bit in LogLayer.__members__.items()}
    enums: dict[str, Mapping[str, int]] = {
        InternalStatus.c_type: _members(InternalStatus),
        InternalComputeType.c_type: _members(InternalComputeType),
        "rocblaslt_layer_mode": {"rocblaslt_layer_mode_none": 0, **layers},
        "rocblaslt_epilogue": _members(Epilogue),
        "rocblaslt_matmul_desc_attributes": _members(MatmulAttribute),
        "rocblaslt_matrix_layout_attribute": {
            **_members(LayoutAttribute),
            "ROCBLASLT_MATRIX_LAYOUT_MAX": names.LAYOUT_ATTRIBUTE_MAX,
        },
    }
    for c_type, members in enums.items():
        yield from ("", f"typedef enum {c_type}_ : int {{")
        yield from (f"  {name} = {number:d}," for name, number in members.items())
        yield f"}} {c_type};"
    for name, table in (vars(names) | vars(status_maps)).items():
        if isinstance(table, Table):
            yield from ("", *table.in_cxx(name))


def _members(kind: type[CEnum]) -> dict[str, int]:
    return {member.c_name.replace("HIPBLASLT_", "ROCBLASLT_"): member for member in kind}
