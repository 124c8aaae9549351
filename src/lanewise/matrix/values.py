"""Arrays of values as the codes that an operand stores."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lanewise.formats.rows import Format


def codes_of(matrix: ArrayLike, format: Format) -> NDArray[Any]:
    return np.asarray(matrix).astype(format.dtype).view(format.code_dtype)
