import numpy as np
import pytest
from support.memory import random_dwords, segments


@pytest.mark.parametrize("stem", ["global", "cluster"])
def test_a_load_to_a_place_beyond_lds_fetches_nothing(wave, stem):
    lane, words = np.arange(32), random_dwords(0, 32)
    wanted = lane % 3 != 0
    after = wave.run(
        f"ds_store_b32 v0, v3\n{stem}_load_async_to_lds_b32 v1, v2, s[88:89]\nds_load_b32 v4, v0",
        target="gfx1250",
        memory=words,
        directives=segments(128),
        v0=4 * lane,
        v1=np.where(wanted, 4 * lane, 0x7FFF_FFFF),
        v2=np.where(wanted, 4 * lane, 1 << 30),
        v3=7,
    )
    np.testing.assert_array_equal(after.v4, np.where(wanted, words, 7))
