"""hipcc: every C++ file is HIP, the default is -O3, and a link includes the HIP runtime."""

import os
from collections.abc import Sequence

from lanewise.rocm.tools import driver
from lanewise.rocm.tools.command_line import words_of


def main(argv: Sequence[str]) -> int:
    """Run hipcc with `argv`, which does not hold the program's name. A failure returns 2."""
    appended = [
        word
        for variable in ("HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND")
        for word in words_of(os.environ.get(variable, ""), variable)
    ]
    return driver.run("hipcc", ["-O3", "--hip-link", *argv, *appended], cxx_language="hip")
