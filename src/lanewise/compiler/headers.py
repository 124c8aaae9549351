"""Where headers come from: the product's own HIP headers, and zig's C and C++ libraries."""

import functools
from pathlib import Path

from lanewise import cache
from lanewise.compiler import zig

INCLUDE_DIRECTORY = Path(__file__).parent / "include"
MATH_LIBRARY_DIRECTORY = Path(__file__).parent / "math_library"

_GLIBC_FOLDER_PREFIX = {"x86_64": "x86"}
# What `zig c++` defines in place of libc++'s __config_site.
_LIBCXX_CONFIGURATION = (
    "ABI_VERSION=1",
    "ABI_NAMESPACE=__1",
    "HAS_THREADS=1",
    "HAS_MONOTONIC_CLOCK=1",
    "HAS_TERMINAL=1",
    "HAS_MUSL_LIBC=0",
    "DISABLE_VISIBILITY_ANNOTATIONS=1",
    "HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0",
    "HAS_FILESYSTEM=1",
    "HAS_RANDOM_DEVICE=1",
    "HAS_LOCALIZATION=1",
    "HAS_UNICODE=1",
    "HAS_WIDE_CHARACTERS=1",
    "HAS_NO_STD_MODULES=1",
    "HAS_TIME_ZONE_DATABASE=1",
    "PSTL_BACKEND_SERIAL=1",
    "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
)


def tree_fingerprint(folder: Path, pattern: str = "*") -> str:
    """A digest of the names and contents of the files under `folder`, wherever it lies."""
    files = sorted(path for path in folder.rglob(pattern) if path.is_file())
    return cache.key(*(part for path in files for part in (str(path.relative_to(folder)), path.read_bytes())))


@functools.cache
def fingerprint() -> str:
    return cache.key(*map(tree_fingerprint, (INCLUDE_DIRECTORY, MATH_LIBRARY_DIRECTORY)))


def bundled_folders(machine: str, *, cxx: bool) -> list[Path]:
    prefix = _GLIBC_FOLDER_PREFIX.get(machine, machine)
    libc = (f"{prefix}-linux-gnu", "generic-glibc", f"{prefix}-linux-any", "any-linux-any")
    names = ["libcxx/include", "libcxxabi/include"] if cxx else []
    names += ["include", *(f"libc/include/{name}" for name in libc), "libunwind/include"]
    return [zig.directory() / "lib" / name for name in names]


def bundled_flags(machine: str, *, cxx: bool) -> list[str]:
    """Flags that select zig's glibc and libc++ headers, and none of the system's."""
    flags = [f"--target={machine}-unknown-linux-gnu", "-nostdinc", "-D__GLIBC_MINOR__=31"]
    flags += [f"-isystem{folder}" for folder in bundled_folders(machine, cxx=cxx)]
    if cxx:
        flags += ["-D_LIBCXXABI_DISABLE_VISIBILITY_ANNOTATIONS"]
        flags += [f"-D_LIBCPP_{setting}" for setting in _LIBCXX_CONFIGURATION]
    return flags
