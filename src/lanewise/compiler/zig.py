"""Running clang and lld, both of which live inside the `ziglang` package's one binary."""

import contextlib
import importlib.util
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lanewise.errors import CompileError

ZIGLANG_VERSION = "0.17.1"
"""The pinned version. Cache keys hold this constant, so that a hit needs no ziglang."""
CLANG_VERSION = "22.1.8"

# clang and zig read these, and a cached result must depend only on what its key holds.
_HIDDEN_INPUTS = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS"),
    *("ROCM_PATH", "HIP_PATH", "ZIG_LIB_DIR", "ZIG_LIBC"),
)


def is_installed() -> bool:
    return importlib.util.find_spec("ziglang") is not None


def directory() -> Path:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise CompileError(
            "This build is not in the cache, and the compiler is not installed. "
            f"Install it with `pip install ziglang=={ZIGLANG_VERSION}`, "
            "or point LANEWISE_CACHE_DIR at a cache that holds the build."
        )
    return Path(spec.origin).parent


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _HIDDEN_INPUTS}


def run(*arguments: str | Path) -> str:
    """Run one of zig's tools and return what it printed. A failure raises with that text."""
    finished = subprocess.run(
        [directory() / "zig", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment(),
    )
    log = re.sub(r"(?m)^zig: ", "clang: ", finished.stdout.decode(errors="replace"))
    if finished.returncode:
        raise CompileError(log.strip() or f"{arguments[0]} stopped with status {finished.returncode}.")
    return log


def clang(*arguments: str | Path) -> str:
    """Run clang's driver for a single job. It cannot start a linker, so links go through `lld`."""
    fixed = ("--no-default-config", "-fno-crash-diagnostics", "-resource-dir", directory() / "lib")
    return run("clang", *fixed, *arguments)


def lld(*arguments: str | Path) -> str:
    return run("ld.lld", *arguments)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
        yield Path(folder)
