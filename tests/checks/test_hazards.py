import re

import numpy as np
import pytest
from support.machine_code import assemble_lines
from support.timing_faults import (
    ALL,
    CDNA,
    KERNELS,
    compiled,
    findings_of,
    findings_of_assembly,
    listing,
    marked_line,
    patched,
)

from lanewise.isa.code_object import CodeObject

SOURCE = KERNELS / "hazards.hip"


@pytest.mark.parametrize("target", ALL)
def test_a_product_that_is_used_too_soon_is_reported_at_both_lines(target):
    (finding,) = findings_of(compiled(SOURCE, target), "chain", 64, np.int32(0))
    assert (finding.kind, finding.line) == ("hazard", marked_line(SOURCE, "second"))
    assert f"({SOURCE.name}:{marked_line(SOURCE, 'first')})" in finding.message
    assert findings_of(compiled(SOURCE, target), "chain", 64, np.int32(1)) == []


@pytest.mark.parametrize("target", ALL)
def test_clang_leaves_no_hazard_and_each_of_its_nops_is_needed(target):
    """One wait state is taken from each nop that follows a matrix instruction."""
    code, shortened = compiled(SOURCE, target), 0
    nops = assemble_lines([f"s_nop {count}" for count in range(16)], target)
    arrays = np.zeros((3, 64, 32), np.float32)
    for name in set(CodeObject.read(code).kernel_names) - {"chain"}:
        assert findings_of(code, name, 32, *arrays) == [], name
        lines = listing(code, name)
        for before, (at, line) in zip(lines.values(), list(lines.items())[1:], strict=False):
            if re.match("v_s?(mfma|wmma|swmmac)", before) and re.fullmatch(r"v_nop|s_nop [1-9]\d*", line):
                shorter = nops[0 if line == "v_nop" else int(line.split()[1]) - 1]
                kinds = [
                    each.kind for each in findings_of(patched(code, name, {at: shorter}), name, 32, *arrays)
                ]
                assert kinds == ["hazard"], f"{name}: {line} after {before}"
                shortened += 1
    assert shortened >= (20 if target in CDNA else 1)


MFMA = "v_mfma_f32_32x32x8_f16 v[16:31], v[4:5], v[6:7], v[32:47];"
WMMA = "v_wmma_f32_16x16x32_f16 v[16:23], v[24:31], v[32:39], 0;"
# LLVM's figures for an MFMA of eight passes, and for a WMMA of eight cycles.
DISTANCES = {
    "a result read": ("gfx942", MFMA, "v_mov_b32 v2, v31", 11),
    "a result read on gfx950": ("gfx950", MFMA, "v_mov_b32 v2, v31", 12),
    "a result stored": ("gfx942", MFMA, "ds_write_b32 v1, v16", 11),
    "a result overwritten": ("gfx942", MFMA, "v_mov_b32 v16, 0", 11),
    "C overwritten": ("gfx942", MFMA, "v_mov_b32 v32, 0", 7),
    "A overwritten": ("gfx942", MFMA, "v_mov_b32 v4, 0", 0),
    "the whole result as C": ("gfx942", MFMA, MFMA.replace("32:47", "16:31"), 0),
    "part of it as C": ("gfx942", MFMA, "v_mfma_f32_16x16x16_f16 v[8:11], v[4:5], v[6:7], v[16:19]", 9),
    "a fresh operand": ("gfx942", "v_mov_b32 v4, 0;", MFMA, 2),
    "a fresh EXEC": ("gfx942", "v_cmpx_eq_u32 vcc, v0, v0;", MFMA, 4),
    "a WMMA's result read": ("gfx1250", WMMA, "v_mov_b32 v2, v16", 4),
    "a WMMA's A overwritten": ("gfx1250", WMMA, "v_mov_b32 v24, 0", 4),
    "a WMMA's result as A": ("gfx1250", WMMA, "v_wmma_f32_16x16x32_f16 v[40:47], v[16:23], v[32:39], 0", 5),
}


@pytest.mark.parametrize(("target", "first", "second", "distance"), DISTANCES.values(), ids=DISTANCES)
def test_the_distance_is_llvms(target, first, second, distance):
    def run(between):
        filler = "s_nop 0;" if target in CDNA else "v_nop; s_nop 3;"
        return findings_of_assembly("s_nop 7;" + first + between * filler + second, target)

    assert run(distance) == []
    if distance:
        (finding,) = run(distance - 1)
        assert re.search(f"needs {distance} .* has {distance - 1}", finding.message)


@pytest.mark.parametrize(("branch", "count"), [("s_cbranch_execz", 0), ("s_cbranch_execnz", 1)])
def test_a_short_path_counts_only_if_it_is_taken(branch, count):
    assert len(findings_of_assembly(f"{MFMA} {branch} 1f; s_nop 15; 1: v_mov_b32 v2, v16", "gfx942")) == count
