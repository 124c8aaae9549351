import sys
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise.errors import UsageError


@pytest.mark.parametrize("value", [3.4e38, 1e39, -sys.float_info.max])
def test_a_number_past_the_largest_bfloat_is_refused(value):
    module = lw.Device("gfx942", engine="cpu").compile(Path(__file__).with_name("kernels.hip").read_text())
    with pytest.raises(UsageError, match="out of its range"):
        module["bfloat_bits"][1, 1](np.zeros(1, np.uint16), value)
