"""Messages about a kernel's instructions, worded alike by all engines."""

from collections.abc import Iterator
from contextlib import contextmanager

from lanewise.errors import UnsupportedError
from lanewise.isa.decoding import text
from lanewise.isa.instruction import Instruction
from lanewise.isa.kernel import Kernel


def located(kernel: Kernel, instruction: Instruction) -> str:
    place = kernel.code_object.locate(instruction.address)
    return f"{place}: {text(instruction, kernel.target, kernel.wave_size)}"


@contextmanager
def translating(kernel: Kernel, instruction: Instruction) -> Iterator[None]:
    """Add the place to an UnsupportedError."""
    try:
        yield
    except UnsupportedError as error:
        raise UnsupportedError(
            f"{error}\n  kernel {kernel.plain_name}\n  {located(kernel, instruction)}"
        ) from None
