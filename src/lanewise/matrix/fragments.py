"""Move a matrix's registers from one instruction's layout to another's."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lanewise.errors import UsageError
from lanewise.matrix.operand import Operand


def convert_fragment(registers: ArrayLike, source: Operand, destination: Operand) -> NDArray[np.uint32]:
    """The same matrix, bit for bit, as `destination` holds it: gfx1100's A as gfx1201's, for example."""
    if (source.format, source.shape) != (destination.format, destination.shape):
        first, second = (f"{'×'.join(map(str, each.shape))} {each.format}" for each in (source, destination))
        raise UsageError(f"A fragment of {first} is not one of {second}.")
    words = source.checked(registers)
    for bit in source.copies:
        partners = np.arange(source.wave_size) ^ 1 << bit.place
        for *_, register, lane in np.argwhere(words != words[..., partners])[:1].tolist():
            raise UsageError(
                f"Lanes {lane} and {partners[lane]} must hold the same elements, but v{register} differs."
            )
    return destination.pack_codes(source.unpack(words).view(source.format.code_dtype))
