"""The device math library: one bitcode file for all targets, of which a device pass links what it calls."""

import functools
from collections.abc import Sequence
from pathlib import Path

from lanewise import cache
from lanewise.compiler import headers, passes, zig

_SYMBOL_PREFIX = b"__lanewise_math_"
# With no chip, code object version or subnormal mode of its own, the library takes those of its user.
_BUILD_FLAGS = (
    *(f"--target={passes.DEVICE_TRIPLE}", "-nogpulib", "-nostdinc", "-std=c++20", "-O2", "-ffp-contract=off"),
    *("-fdenormal-fp-math=dynamic", "-Xclang", "-mcode-object-version=none", "-c", "-emit-llvm"),
)


def run_pass(arguments: Sequence[str | Path], output: Path) -> str:
    """Run a device pass with the library at hand, and return its log. `output` lies in a scratch folder."""
    library = output.with_name(".math.bc")
    if bitcode := cache.load(_key()):
        library.write_bytes(bitcode)
    else:
        # The library takes seconds to build, which a source that never calls it is spared.
        log = zig.clang(*arguments, "-o", output)
        if not output.exists() or _SYMBOL_PREFIX not in output.read_bytes():
            return log
        library.write_bytes(_build())
        cache.store(_key(), library.read_bytes())
    return zig.clang(*arguments, "-Xclang", "-mlink-builtin-bitcode", "-Xclang", library, "-o", output)


@functools.cache
def _key() -> str:
    return cache.key("math library", zig.ZIGLANG_VERSION, headers.fingerprint(), *_BUILD_FLAGS)


@functools.cache
def _build() -> bytes:
    with zig.scratch_folder() as scratch:
        source, output = headers.MATH_LIBRARY_DIRECTORY / "exports.cpp", scratch / "math.bc"
        zig.clang(*_BUILD_FLAGS, f"-I{headers.INCLUDE_DIRECTORY}", source, "-o", output)
        return output.read_bytes()
