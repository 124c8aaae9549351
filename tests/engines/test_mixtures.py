"""Mixtures of instructions, in which one of the cuda engine's shortcuts could upset another."""

import os

import numpy as np
import pytest
from support.matrix_registers import found, given, span
from support.memory import random_dwords, segments
from support.wave import WaveRunner

from lanewise import matrix
from lanewise.engines.cpu import CpuEngine

SEEDS = range(int(os.environ.get("LANEWISE_TEST_SEEDS", "2")))
WAVES, DATA_REGISTERS, REGION_BYTES = 6, 32, 2048
# With the registers of D and of A. Integer sums are exact, whatever the bits.
PRODUCTS = {
    ("gfx950", 64): [
        ("v_mfma_i32_32x32x32_i8", 16, 4),
        ("v_mfma_i32_16x16x64_i8", 4, 4),
        ("v_mfma_i32_16x16x32_i8", 4, 2),
    ],
    ("gfx1201", 32): [("v_wmma_i32_16x16x16_iu8", 8, 2)],
    ("gfx1201", 64): [("v_wmma_i32_16x16x16_iu8", 4, 1)],
    ("gfx1250", 32): [("v_wmma_i32_16x16x64_iu8", 8, 8)],
}


class Mixer:
    """v40 and v41 are addresses, which no two lanes share. v42 is a lane's number, shuffled."""

    def __init__(self, target, size, seed):
        self.random, self.size, self.products = np.random.default_rng(seed), size, PRODUCTS[target, size]
        self.exec, self.vcc = ("exec", "vcc") if size == 64 else ("exec_lo", "vcc_lo")
        self.share_from_lds = 0.3
        if seed % 2:  # The lanes are then dealt to suit ldmatrix.
            self.products, self.share_from_lds = self.products[:1], 1

    def registers(self, count):
        first = count * self.random.integers(DATA_REGISTERS // count)
        return f"v[{first}:{first + count - 1}]" if count > 1 else f"v{first}"

    def product(self):
        name, sums, factors = self.products[self.random.integers(len(self.products))]
        d, a, b = self.registers(sums), self.registers(factors), self.registers(factors)
        lines = []
        for operand in a, b:
            if factors >= 4 and self.random.random() < self.share_from_lds:
                first = int(operand[2:].partition(":")[0])
                lines += [
                    f"ds_read_b128 v[{row}:{row + 3}], v41 offset:{16 * self.random.integers(3)}"
                    for row in range(first, first + factors, 4)
                ]
        lines += self.other() * self.random.integers(2)
        return [*lines, f"{name} {d}, {a}, {b}, {self.random.choice([d, d, self.registers(sums), '0'])}"]

    def other(self):
        v, address = self.registers, self.random.choice(["v40", "v41"])
        choices = [
            [f"v_xor_b32 {v(1)}, {v(1)}, {v(1)}"],
            [f"v_mov_b32_dpp {v(1)}, {v(1)} row_shr:3"],
            [f"v_readlane_b32 s20, {v(1)}, 19", f"v_writelane_b32 {v(1)}, s20, 6"],
            [f"v_readfirstlane_b32 s20, {v(1)}", f"v_xor_b32 {v(1)}, s20, {v(1)}"],
            [f"v_cmp_lt_u32 {self.vcc}, {v(1)}, {v(1)}", f"v_xor_b32 {v(1)}, vcc_lo, {v(1)}"],
            [f"ds_bpermute_b32 {v(1)}, v42, {v(1)}"],
            [f"ds_write_b128 {address}, {v(4)}"],
            [f"ds_add_rtn_u32 {v(1)}, {address}, {v(1)}"],
            [
                f"global_store_dwordx4 v43, {v(4)}, s[88:89]",
                f"global_load_dwordx2 {v(2)}, v44, s[88:89]",
                f"ds_write_b64 v40, {v(2)}",
                f"global_load_dwordx4 {v(4)}, v44, s[88:89]",
            ],
        ]
        return choices[self.random.integers(len(choices))]

    def region(self, depth):
        lines, label, bits = [], 10 + depth, f"b{self.size}"
        saved = f"s[{10 + 2 * depth}:{11 + 2 * depth}]" if self.size == 64 else f"s{10 + depth}"
        for kind in self.random.integers(0 if depth < 2 else 3, 10, 4):
            inner = self.region(depth + 1) if kind < 3 else []
            if kind == 0:
                lines += [f"s_mov_b32 s{4 + depth}, 2", f"{label}:", *inner]
                lines += [f"s_sub_u32 s{4 + depth}, s{4 + depth}, 1", f"s_cbranch_scc0 {label}b"]
            elif kind == 1:
                lines += [f"s_bitcmp1_b32 s8, {self.random.integers(32)}", f"s_cbranch_scc0 {label}f"]
                lines += [*inner, f"{label}:"]
            elif kind == 2:
                lines += [f"v_cmp_lt_u32 {self.vcc}, {self.registers(1)}, {self.registers(1)}"]
                lines += [f"s_and_saveexec_{bits} {saved}, {self.vcc}", *inner]
                lines += [f"s_or_{bits} {self.exec}, {self.exec}, {saved}"]
            else:
                lines += self.product() if kind < 7 else self.other()
        return lines


def assert_as_when_stepping(runner, snippets, **values):
    stepping = CpuEngine()
    stepping.fuse_after = 2**32 - 1
    runs = (each.run_each(snippets, **values) for each in (runner, WaveRunner(stepping)))
    for snippet, result, expected in zip(snippets, *runs, strict=True):
        for name in (name for name in values if name[0] == "v"):
            assert np.array_equal(getattr(result, name), getattr(expected, name)), f"{name} after\n{snippet}"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("target, size", PRODUCTS)
def test_products_may_share_registers_with_anything(new_runner, target, size, seed):
    mixer = Mixer(target, size, seed)
    fill = [f"ds_write_b128 v40, v[{4 * n}:{4 * n + 3}] offset:{16 * size * n}" for n in range(2)]
    snippets = ["\n".join(["// v[0:31] v[40:44] s8", *fill, *mixer.region(0)]) for _ in range(2)]
    lanes = np.tile(np.arange(size, dtype=np.uint32), (WAVES, 1))
    shuffled = mixer.random.permuted(lanes, axis=1)
    regions = REGION_BYTES * np.arange(WAVES, dtype=np.uint32)[:, None]
    misalignments = np.array([[0], [0], [0], [0], [4], [8]], np.uint32)
    assert_as_when_stepping(
        new_runner(),
        snippets,
        target=target,
        wave_size=size,
        directives=segments(32 * size),
        memory=random_dwords(seed, WAVES * REGION_BYTES // 4),
        s8=random_dwords(seed, WAVES),
        v40=16 * lanes,
        v41=16 * shuffled + misalignments,
        v42=4 * shuffled,
        v43=regions + 16 * lanes,
        v44=regions + 16 * shuffled + misalignments,
        **{f"v{n}": row for n, row in enumerate(random_dwords(seed, DATA_REGISTERS, WAVES, size))},
    )


@pytest.mark.parametrize(
    "name, target, modifier",
    [("v_mfma_f32_16x16x16_bf16", "gfx942", ""), ("v_wmma_f32_16x16x32_bf16", "gfx1250", "neg_hi:[1,0,0]")],
)
def test_a_negated_infinity_leaves_the_factor_beside_it_alone(new_runner, name, target, modifier):
    """Read as one f32, the two would be a NaN. A is cleared, so that only the product sees its bits."""
    op = matrix.instruction(name, target)
    a, b = np.ones(op.a.shape), np.ones(op.b.shape)
    a[:, 1] = np.inf
    lines = [] if modifier else [f"v_xor_b32 v{n}, 0x80000000, v{n}" for n in range(op.a.registers)]
    lines += [f"{name} {span(16, op.d)}, {span(0, op.a)}, {span(8, op.b)}, 0 {modifier}"]
    lines += [f"v_mov_b32 v{n}, 0" for n in range(op.a.registers)]
    after = new_runner().run("\n".join(lines), target=target, **given(0, op.a, a) | given(8, op.b, b))
    assert (found(after, 16, op.d) == -np.inf).all()


SIGN_CHANGES = [
    "v_add_f16 v2, v0, v1\nv_xor_b32 v2, 0x8000, v2",
    "v_add_f16 v2, v0, v1\nv_and_b32 v2, 0x7fff, v2",
    "v_add_f16 v2, v0, v1\nv_pack_b32_f16 v2, -v2, |v0|",
    "v_pk_add_f16 v2, v0, v1\nv_xor_b32 v2, 0x80008000, v2",
    "v_add_f32 v2, v0, v1\nv_or_b32 v2, 0x80000000, v2",
    "v_add_f32 v2, v0, v1\nv_cndmask_b32 v2, -v2, -|v0|, vcc",
    "v_add_f64 v[2:3], v[0:1], v[0:1]\nv_xor_b32 v3, 0x80000000, v3",
    "v_add_f64 v[2:3], v[0:1], v[0:1]\nv_and_b32 v3, 0x7fffffff, v3",
]


@pytest.mark.parametrize("change", SIGN_CHANGES)
def test_a_change_of_sign_keeps_a_nans_other_bits(new_runner, change):
    nans = random_dwords(0, 2, 64) | np.array([0x7FF0_7C00, 0] * 32, np.uint32)
    snippets = [f"// v[0:3]\n{change}"]
    assert_as_when_stepping(new_runner(), snippets, v0=nans[0], v1=nans[1], v2=0, v3=0, vcc=0xFFFF_FFFF)
