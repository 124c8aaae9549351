"""The HIP runtime API. Functions, types and constants have HIP's names."""

from typing import Any

from lanewise.rocm.abi import from_python

# Importing each of these declares its functions.
from lanewise.rocm.hip import (  # noqa: F401
    copies,
    devices,
    graphs,
    launches,
    library,
    memory,
    modules,
    pools,
    properties,
    registration,
    streams,
    unsupported,
)
from lanewise.rocm.hip.api import c_api as c_api
from lanewise.rocm.hip.library import LIBRARY as LIBRARY


def __getattr__(name: str) -> Any:
    # The list is made on first use too, since it takes a reading of the headers.
    globals()[name] = __dir__() if name == "__all__" else from_python.attribute(c_api, name)
    return globals()[name]


def __dir__() -> list[str]:
    return from_python.public_names(c_api, "hip(?!blas|rtc)|dim3")
