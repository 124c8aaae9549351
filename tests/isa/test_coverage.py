import re
import runpy
from pathlib import Path

import pytest

from lanewise.errors import UnsupportedError
from lanewise.targets import TARGETS

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/coverage.md").read_text()


def test_the_page_is_current():
    generator = runpy.run_path(str(ROOT / "scripts/generate_coverage.py"))
    assert generator["page"]() == PAGE, "Run scripts/generate_coverage.py."


def test_each_target_has_95_percent_of_its_compute_instructions():
    (totals,) = (line for line in PAGE.splitlines() if "**All**" in line)
    counts = re.findall(r"(\d+) / (\d+)", totals.replace(",", ""))
    assert [int(have) >= 0.95 * int(valid) for have, valid in counts] == [True] * len(TARGETS)


@pytest.mark.parametrize(
    "line",
    [
        "image_load v0, v0, s[0:7] dmask:1 dim:SQ_RSRC_IMG_1D",
        "exp mrt0 v0, v0, v0, v0",
        "v_interp_p10_f32 v0, v1, v2, v3",
    ],
)
def test_graphics_instructions_are_refused_by_name(wave, line):
    with pytest.raises(UnsupportedError, match=f"^{line.split()[0]} is not implemented: image, export"):
        wave.run(line, target="gfx1100")
