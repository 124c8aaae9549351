import numpy as np
import pytest
from support.wave import WaveRunner, kernel_code

from lanewise.engines.cpu import CpuEngine

# Each wave reads the tile, and at once starts to refill it. No barrier comes between.
READ_THEN_REFILL = """
  s_load_dwordx4 s[4:7], s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  v_and_b32 v2, 255, v1
  v_mov_b32 v3, 7
  s_mov_b32 m0, 0
  ds_write_b32 v2, v3
  s_waitcnt 0
  s_barrier
  ds_read_b32 v3, v2
  s_waitcnt 0
  {refill}
  s_waitcnt 0
  s_barrier
  ds_read_b32 v4, v2
  s_waitcnt 0
  v_add_u32 v3, v3, v4
  global_store_dword v1, v3, s[4:5]
"""


@pytest.mark.parametrize(
    "lines",
    [
        "global_load_lds_dword v2, s[6:7]",
        "global_load_dword v4, v2, s[6:7]\ns_waitcnt 0\nds_write_b32 v2, v4",
    ],
)
def test_a_write_to_lds_lands_after_the_earlier_reads_of_the_other_waves(lines):
    sums, refill = np.zeros((4, 64), np.uint32), 100 * np.arange(64, dtype=np.uint32)
    code = kernel_code(READ_THEN_REFILL.format(refill=lines), "gfx942", group_segment_fixed_size=256)
    WaveRunner(CpuEngine()).launch(code, 1, 256, sums, refill)
    np.testing.assert_array_equal(sums, np.tile(7 + refill, (4, 1)))
