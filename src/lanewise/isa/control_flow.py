"""Finding a kernel's instructions by following its jumps and calls."""

from lanewise.errors import UnsupportedError
from lanewise.isa.kernel import Kernel, Program


def trace(kernel: Kernel) -> Program:
    raise UnsupportedError(f"There is no decoder for {kernel.target}.")
