"""The programs in the ROCm folder's bin/. Each module has a `main(argv) -> int`."""

from lanewise.host.system import require_linux

require_linux()

PROGRAMS = {
    "hipcc": "hipcc",
    **dict.fromkeys(("clang", "clang++", "amdclang", "amdclang++"), "clang"),
    "hipblaslt-bench": "hipblaslt_bench",
    "hipconfig": "hipconfig",
    "rocminfo": "rocminfo",
    "rocm_agent_enumerator": "agent_enumerator",
}
"""Each program's module."""
