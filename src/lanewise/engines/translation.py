"""Messages about a kernel's instructions, worded alike by all engines."""

from collections.abc import Iterator
from contextlib import contextmanager

from lanewise.errors import UnsupportedError
from lanewise.isa.decoding import text
from lanewise.isa.instruction import Instruction
from lanewise.isa.kernel import Kernel


def located(kernel: Kernel, instruction: Instruction, *, own_line: bool = True) -> str:
    """Its symbol, offset, text and source lines. `own_line` is false where that line is stated already."""
    code_object, address = kernel.code_object, instruction.address
    words = f"{code_object.locate(address)}: {text(instruction, kernel.target, kernel.wave_size)}"
    frames = code_object.lines.frames(address)
    if not frames or (len(frames) == 1 and not own_line):
        return words
    # A template library inlines through many lines of one header, of which the first says enough.
    shown = [frame for at, frame in enumerate(frames) if frame.file == frames[-1].file or at == 0]
    return f"{words}  ({', inlined at '.join(map(str, shown))})"


@contextmanager
def translating(kernel: Kernel, instruction: Instruction) -> Iterator[None]:
    """Add the place to an UnsupportedError."""
    try:
        yield
    except UnsupportedError as error:
        raise UnsupportedError(
            f"{error}\n  kernel {kernel.plain_name}\n  {located(kernel, instruction)}"
        ) from None
