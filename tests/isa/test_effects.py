import pytest
from support.wave import kernel_code

from lanewise.isa.code_object import CodeObject
from lanewise.isa.effects import effects
from lanewise.isa.instruction import File
from lanewise.isa.wave import Space
from lanewise.targets import GFX942

SPECIAL = {106: "vcc_lo", 107: "vcc_hi", 124: "m0", 126: "exec_lo", 127: "exec_hi", 253: "scc"}


def effects_of(line):
    return effects(CodeObject.read(kernel_code(line, GFX942)).kernel("test").instructions[0], GFX942, 64)


def names(registers):
    return {f"v{n}" if file is File.VECTOR else SPECIAL.get(n, f"s{n}") for file, n in registers}


@pytest.mark.parametrize(
    "line, reads, writes",
    [
        ("s_addc_u32 s0, s1, 5", "s1 scc", "s0 scc"),
        ("v_fmac_f32 v0, s1, v2", "s1 v2 v0 exec_lo exec_hi", "v0"),
        ("v_div_fmas_f32 v0, v1, v2, v3", "v1 v2 v3 vcc_lo vcc_hi exec_lo exec_hi", "v0"),
        ("s_and_saveexec_b64 s[0:1], vcc", "vcc_lo vcc_hi exec_lo exec_hi", "s0 s1 exec_lo exec_hi scc"),
        ("v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], 0", "v0 v1 v2 v3", "v4 v5 v6 v7"),
    ],
)
def test_implicit_registers_are_included(line, reads, writes):
    found = effects_of(line)
    assert (names(found.reads), names(found.writes)) == (set(reads.split()), set(writes.split()))


def test_a_flat_load_may_touch_any_space():
    found = effects_of("flat_load_dword v0, v[2:3]")
    assert (found.loads, found.stores) == (set(Space), set())
