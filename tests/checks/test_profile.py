import numpy as np
import pytest
from support.timing_faults import ALL, example_gemm
from support.wave import kernel_code

import lanewise as lw
from lanewise.engines.cpu import CpuEngine

COUNTDOWN = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_mov_b32 s6, 100
    v_lshlrev_b32 v1, 2, v0
    1: s_nop 0
    v_add_u32 v2, 1, v2
    s_sub_u32 s6, s6, 1
    s_cmp_lg_u32 s6, 0
    s_cbranch_scc1 1b
    s_mov_b64 exec, 7
    global_store_dword v1, v0, s[4:5]
"""


def profile_of(body, target, grid=1, threads=None, **settings):
    device = lw.Device(target, engine="cpu", check=False, profile=True, **settings)
    kernel = device.load(kernel_code(body, target))["test"]
    kernel[grid, threads or device.target.wave_size, 1 << 15](*np.zeros((2, 128), np.uint32))
    (profile,) = device.profiles
    return profile


@pytest.mark.parametrize("fuse_after", [0, 1000, 2**32 - 1])
def test_every_executed_instruction_is_counted_once(fuse_after, monkeypatch):
    monkeypatch.setattr(CpuEngine, "fuse_after", fuse_after)
    profile = profile_of(COUNTDOWN, "gfx942", 300, 128)
    waves = 600
    once = ["s_load_dwordx2", "s_mov_b32", "v_lshlrev_b32", "s_mov_b64", "global_store_dword", "s_endpgm"]
    looped = ["s_nop", "v_add_u32", "s_sub_u32", "s_cmp_lg_u32", "s_cbranch_scc1"]
    assert profile.instructions == dict.fromkeys(once, waves) | dict.fromkeys(looped, 100 * waves)
    assert (profile.bytes_read, profile.bytes_written) == ({}, {"global": waves * 3 * 4})
    assert str(profile).startswith("test: 303,600 wave instructions")


@pytest.mark.parametrize("target", ALL)
def test_a_gemm_has_the_flops_and_bytes_of_its_shape(target):
    name, code = example_gemm(target)
    device = lw.Device(target, engine="cpu", check=False, profile=True)
    a, c = np.zeros((128, 64), np.float16), np.zeros((128, 128), np.float32)
    device.load(code)[name][1, 256](a, a, c, 128, 128, 64)
    (profile,) = device.profiles
    assert profile.matrix_flops == 2 * 128 * 128 * 64
    assert profile.bytes_read["global"] == profile.bytes_written["lds"] == 2 * a.nbytes
    assert profile.bytes_written["global"] == c.nbytes
    assert [name[:6] for name in profile.caveats] in (["v_mfma"], ["v_wmma"])


def test_occupancy_is_what_lds_allows():
    held = profile_of("", "gfx942", threads=128).occupancy
    assert (held.workgroups, held.waves, held.max_waves) == (64 // 32, 4, 32)


def test_approximate_instructions_are_listed_only_if_they_ran():
    body = "v_rcp_f32 v1, v0\ns_cbranch_execnz 1f\nv_exp_f32 v1, v0\n1: v_add_f32 v1, v0, v0\n"
    body += "v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[0:1], 0"
    assert list(profile_of(body, "gfx942", exact=True).caveats) == ["v_rcp_f32"]
    assert list(profile_of(body, "gfx950", exact=True).caveats) == ["v_rcp_f32", "v_mfma_f32_16x16x16_f16"]


def runs(*starts, length):
    return [lane for start in starts for lane in range(start, start + length)]


def both_halves(*groups):
    return [[lane + half for lane in group] for half in (0, 32) for group in groups]


def consecutive(count, lanes):
    return [range(start, start + count) for start in range(0, lanes, count)]


# The groups are written out as their measurers published them.
SERVICES = [
    ("gfx942", "ds_read_b32 v2, v1", 1, 32, consecutive(32, 64)),
    ("gfx942", "ds_read_b64 v[2:3], v1", 2, 32, consecutive(16, 64)),
    ("gfx942", "ds_write_b128 v1, v[4:7]", 4, 32, consecutive(8, 64)),
    ("gfx942", "ds_read_b128 v[4:7], v1", 4, 32,
     both_halves(*(runs(*starts, length=4) for starts in ((0, 20), (4, 16), (8, 28), (12, 24))))),
    ("gfx950", "ds_read_b128 v[4:7], v1", 4, 64,
     both_halves(runs(0, 12, 20, 24, length=4), runs(4, 8, 16, 28, length=4))),
    ("gfx950", "ds_read_b64 v[2:3], v1", 2, 64, consecutive(32, 64)),
    ("gfx950", "ds_write_b64 v1, v[2:3]", 2, 32, consecutive(16, 64)),
    ("gfx1100", "ds_load_b32 v2, v1", 1, 32, consecutive(32, 32)),
    ("gfx1201", "ds_load_b128 v[4:7], v1", 4, 32, consecutive(8, 32)),
    ("gfx1250", "ds_load_b128 v[4:7], v1", 4, 64, consecutive(16, 32)),
]  # fmt: skip


@pytest.mark.parametrize(("target", "line", "dwords", "banks", "groups"), SERVICES)
def test_bank_conflicts_of_random_addresses(target, line, dwords, banks, groups):
    device = lw.Device(target, engine="cpu", check=False, profile=True)
    body = (
        f"s_load_dwordx2 s[4:5], s[0:1], 0\nv_lshlrev_b32 v1, 2, v0\nglobal_load_dword v1, v1, s[4:5]\n{line}"
    )
    kernel, chance = device.load(kernel_code(body, target))["test"], np.random.default_rng(0)
    for spread in 1, 8, 64, 512, 512, 512:
        first = dwords * chance.integers(spread, size=device.target.wave_size, dtype=np.uint32)
        kernel[1, len(first), 1 << 15](4 * first, 0)
        asked = [{first[lane] + n for lane in group for n in range(dwords)} for group in groups]
        extra = sum(np.bincount(np.array(list(each)) % banks).max() - 1 for each in asked)
        profile = device.profiles[-1]
        assert (profile.lds_passes.total(), profile.bank_conflicts.total()) == (len(groups), extra)


def test_conflicts_are_by_source_line():
    source = """extern "C" __global__ void transpose(float* x) {
      __shared__ volatile float tile[32][32];
      tile[0][threadIdx.x] = 1;
      x[threadIdx.x] = tile[threadIdx.x][0];
    }"""
    device = lw.Device("gfx1100", engine="cpu", check=False, profile=True)
    device.compile(source)["transpose"][1, 32](np.zeros(32, np.float32))
    assert device.profiles[0].bank_conflicts == {"kernel.hip:4": 31}
