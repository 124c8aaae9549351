"""clang++, which CMake wants in place of hipcc. Only .hip and .cu files are HIP unless `-x hip` says so."""

from collections.abc import Sequence

from lanewise.rocm.tools import driver


def main(argv: Sequence[str]) -> int:
    return driver.run("clang++", ["-O0", *argv], cxx_language="c++")
