import numpy as np
import pytest
from support.memory import EXEC, active, random_dwords, sampled

A, B, OLD, PICKS = random_dwords(1, 4, 64)
MASKS = [2**64 - 1, EXEC]
"""Each test runs one wave for each."""


def run(wave, cases, target="gfx942", size=64, **values):
    """`cases` gives each snippet's v2, from a lane and who is active. None is the old value."""
    cases = {snippet: cases[snippet] for snippet in sampled(wave, list(cases)[::-1], 4)[::-1]}
    inputs = {"v0": A[:size], "v1": B[:size], "v2": OLD[:size], "v3": PICKS[:size], "exec": MASKS}
    results = wave.run_each(list(cases), target=target, wave_size=size, **inputs | values)
    for (snippet, reference), after in zip(cases.items(), results, strict=True):
        for mask, got in zip(MASKS, after.v2, strict=True):
            on = active(mask, size)
            wanted = [reference(lane, on) if on[lane] else None for lane in range(size)]
            expected = [OLD[lane] if value is None else value % 2**32 for lane, value in enumerate(wanted)]
            np.testing.assert_array_equal(got, expected, snippet)
    return results


def reading(source, otherwise=0):
    """A lane gets A from lane `source(lane)`, or `otherwise` if that is inactive or None."""
    return lambda lane, on: (
        otherwise if source(lane) is None or not on[source(lane)] else int(A[source(lane)])
    )


@pytest.mark.parametrize("target, size", [("gfx942", 64), ("gfx1100", 32)])
def test_single_lanes_are_read_and_written_whatever_exec_is(wave, target, size):
    read, first, written = wave.run_each(
        ["v_readlane_b32 s1, v0, s0", "v_readfirstlane_b32 s1, v0", "v_writelane_b32 v0, s2, m0"],
        target=target,
        v0=A[:size],
        s0=[3, 17, 100, 31],
        m0=[3, 17, 100, 31],
        s2=7,
        exec=[0, 0b1100, 1 << size - 1, 1],
    )
    lanes = np.array([3, 17, 100, 31]) % size
    np.testing.assert_array_equal(read.s1, A[lanes])
    np.testing.assert_array_equal(first.s1, A[[0, 2, size - 1, 0]])
    np.testing.assert_array_equal(written.v0, np.where(np.arange(size) == lanes[:, None], 7, A[:size]))


def test_mbcnt_counts_the_mask_bits_below_a_lane(wave):
    def counting(shift):
        return lambda lane, on: ((int(A[lane]) << shift) % 2**lane).bit_count() + int(B[lane])

    run(wave, {"v_mbcnt_lo_u32_b32 v2, v0, v1": counting(0), "v_mbcnt_hi_u32_b32 v2, v0, v1": counting(32)})


@pytest.mark.parametrize(
    "target, size, reach", [("gfx942", 64, 64), ("gfx1100", 32, 32), ("gfx1100", 64, 32), ("gfx1201", 64, 64)]
)
def test_lds_permutes_address_lanes_by_the_byte(wave, target, size, reach):
    def addressed(lane):
        return lane // reach * reach + (int(PICKS[lane]) + 6) // 4 % reach

    def pushed(lane, on):
        return ([0] + [int(A[sender]) for sender in range(size) if on[sender] and addressed(sender) == lane])[
            -1
        ]

    cases = {
        "ds_bpermute_b32 v2, v3, v0 offset:6": reading(addressed),
        "ds_permute_b32 v2, v3, v0 offset:6": pushed,
    }
    if target == "gfx1201":
        cases["ds_bpermute_fi_b32 v2, v3, v0 offset:6"] = lambda lane, on: int(A[addressed(lane)])
    run(wave, cases, target, size)


def test_swizzles_do_what_their_names_in_assembly_say(wave):
    sources = {
        "QUAD_PERM,2,0,3,3": lambda lane: lane // 4 * 4 + (2, 0, 3, 3)[lane % 4],
        "SWAP,4": lambda lane: lane + 4 if lane % 8 < 4 else lane - 4,
        "REVERSE,16": lambda lane: lane // 16 * 16 + 15 - lane % 16,
        "BROADCAST,8,5": lambda lane: lane // 8 * 8 + 5,
        'BITMASK_PERM,"i01pp"': lambda lane: lane & 0b100011 | ~lane & 16 | 4,
        "ROTATE,0,3": lambda lane: lane // 32 * 32 + (lane + 3) % 32,
        "ROTATE,1,5": lambda lane: lane // 32 * 32 + (lane - 5) % 32,
        "FFT,0": lambda lane: lane // 32 * 32 + int(f"{lane % 32:05b}"[::-1], 2),
        "FFT,16": lambda lane: lane // 16 * 16 + int(f"{lane % 16:04b}"[::-1], 2),
    }
    run(wave, {f"ds_swizzle_b32 v2, v0 offset:swizzle({name})": reading(at) for name, at in sources.items()})


@pytest.mark.parametrize("size", [32, 64])
def test_permlanes_pick_within_a_row_or_from_its_neighbour(wave, size):
    nibbles = [9, 3, 3, 15, 0, 1, 14, 7, 2, 12, 8, 5, 5, 10, 4, 6]
    cases = {"v_permlane64_b32 v2, v0": lambda lane, on: int(A[(lane + 32) % 64]) if size == 64 else None}
    for x, rows in ("", (0, 16, 32, 48)), ("x", (16, 0, 48, 32)):
        for operands, columns in ("b32 v2, v0, s0, s1", nibbles * 4), ("var_b32 v2, v0, v3", PICKS % 16):
            sources = [rows[lane // 16] + columns[lane] for lane in range(64)]
            line = f"v_permlane{x}16_{operands}"
            cases[line] = reading(sources.__getitem__, None)
            cases[f"{line} op_sel:[0,1]"] = reading(sources.__getitem__, 0)
            cases[f"{line} op_sel:[1,0]"] = lambda lane, on, sources=sources: int(A[sources[lane]])
    run(wave, cases, "gfx1201", size, s0=np.uint64(sum(n << 4 * at for at, n in enumerate(nibbles))))


def test_permlane_swaps_exchange_odd_runs_of_one_register_with_even_runs_of_another(wave):
    results = wave.run_each(
        [
            "v_permlane16_swap_b32 v0, v1",
            "v_permlane32_swap_b32 v0, v1",
            "v_permlane32_swap_b32_e64 v0, v1 fi:1",
        ],
        target="gfx950",
        v0=A,
        v1=B,
    )
    for length, after in zip((16, 32, 32), results, strict=True):
        first, second = A.reshape(-1, length).copy(), B.reshape(-1, length).copy()
        first[1::2], second[::2] = second[::2].copy(), first[1::2].copy()
        np.testing.assert_array_equal([after.v0, after.v1], [first.ravel(), second.ravel()])


def test_a_permlane_swap_with_an_inactive_partner_follows_fi_and_bound_ctrl(wave):
    def arriving(lane, on, otherwise):
        if lane < 32:
            return None
        return int(A[lane - 32]) if on[lane - 32] else otherwise

    line = "v_permlane32_swap_b32_e64 v2, v0"
    cases = {
        line: lambda lane, on: arriving(lane, on, None),
        f"{line} bound_ctrl:1": lambda lane, on: arriving(lane, on, 0),
        f"{line} fi:1": lambda lane, on: arriving(lane, [True] * 64, None),
    }
    run(wave, cases, "gfx950")


def in_row(column):
    return lambda lane: lane // 16 * 16 + column(lane % 16) if 0 <= column(lane % 16) < 16 else None


COMMON_CONTROLS = {
    "quad_perm:[3,0,0,2]": lambda lane: lane // 4 * 4 + (3, 0, 0, 2)[lane % 4],
    "row_shl:3": in_row(lambda column: column + 3),
    "row_shr:5": in_row(lambda column: column - 5),
    "row_ror:7": in_row(lambda column: (column - 7) % 16),
    "row_mirror": in_row(lambda column: 15 - column),
    "row_half_mirror": in_row(lambda column: column // 8 * 8 + 7 - column % 8),
}
CONTROLS = {
    "gfx942": COMMON_CONTROLS
    | {
        "wave_shl:1": lambda lane: lane + 1 if lane < 63 else None,
        "wave_shr:1": lambda lane: lane - 1 if lane else None,
        "wave_rol:1": lambda lane: (lane + 1) % 64,
        "wave_ror:1": lambda lane: (lane - 1) % 64,
        "row_bcast:15": lambda lane: (None, 15, 31, 47)[lane // 16],
        "row_bcast:31": lambda lane: (None, 31)[lane // 32],
        "row_newbcast:9": in_row(lambda column: 9),
    },
    "gfx1100": {"row_share:4": in_row(lambda column: 4), "row_xmask:6": in_row(lambda column: column ^ 6)},
}


@pytest.mark.parametrize("target, size", [("gfx942", 64), ("gfx1100", 32)])
def test_each_dpp_control_reads_its_lane(wave, target, size):
    run(
        wave,
        {f"v_mov_b32 v2, v0 {name}": reading(at, None) for name, at in CONTROLS[target].items()},
        target,
        size,
    )


def test_dpp_masks_and_bounds_decide_who_is_written(wave):
    source = COMMON_CONTROLS["row_shr:5"]
    zero_filled = reading(source)

    def masked(lane, on):
        return zero_filled(lane, on) if lane // 16 in (0, 3) and lane % 16 // 4 in (1, 2) else None

    cases = {
        "v_mov_b32 v2, v0 row_shr:5 row_mask:0x9 bank_mask:0x6 bound_ctrl:1": masked,
        "v_sub_u32 v2, v0, v1 row_shr:5 bound_ctrl:1": lambda lane, on: zero_filled(lane, on) - int(B[lane]),
        "v_mov_b32 v2, v2 row_mirror": lambda lane, on: int(OLD[lane ^ 15]) if on[lane ^ 15] else None,
        "v_mov_b64 v[2:3], v[0:1] row_newbcast:2": reading(in_row(lambda column: 2), None),
    }
    wide = run(wave, cases)[-1]
    np.testing.assert_array_equal(wide.v3[0], B[2::16].repeat(16))


def test_dpp_on_rdna_can_read_inactive_lanes(wave):
    picks = (7, 1, 1, 0, 5, 2, 6, 3)
    line = f"v_mov_b32 v2, v0 dpp8:[{','.join(map(str, picks))}]"
    cases = {
        line: reading(lambda lane: lane // 8 * 8 + picks[lane % 8]),
        f"{line} fi:1": lambda lane, on: int(A[lane // 8 * 8 + picks[lane % 8]]),
        "v_mov_b32 v2, v0 row_shl:1 fi:1": lambda lane, on: int(A[lane + 1]) if lane % 16 < 15 else None,
        "v_add3_u32_e64_dpp v2, v0, v1, v3 row_mirror fi:1": lambda lane, on: (
            int(A[lane ^ 15]) + int(B[lane]) + int(PICKS[lane])
        ),
    }
    run(wave, cases, "gfx1201", 64)


def test_dpp_applies_source_modifiers_to_the_moved_value(wave):
    x, y = np.random.default_rng(2).standard_normal((2, 64)).astype(np.float32)
    after = wave.run("v_add_f32 v2, -|v0|, v1 row_ror:1", v0=x, v1=y)
    np.testing.assert_array_equal(after.v2.view(np.float32), y - abs(np.roll(x.reshape(4, 16), 1, 1).ravel()))


def test_sdwa_picks_and_places_bytes_and_words(wave):
    def part(values, lane, name, signed=False):
        size, index = {"BYTE": 1, "WORD": 2}[name[:4]], int(name[-1])
        return int(values[lane : lane + 1].view(f"{'i' if signed else 'u'}{size}")[index])

    def placed(value, lane, name, unused):
        size, index = {"BYTE": 1, "WORD": 2}[name[:4]], int(name[-1])
        data = (value % 256**size).to_bytes(size, "little")
        fill = b"\xff" if unused == "SEXT" and data[-1] >= 128 else b"\0"
        result = bytearray(OLD[lane].tobytes() if unused == "PRESERVE" else bytes(size * index) + fill * 4)[
            :4
        ]
        result[size * index : size * index + size] = data
        return int.from_bytes(result, "little")

    cases = {}
    for name in "BYTE_0", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1":
        cases[f"v_add_u32_sdwa v2, sext(v0), v1 src0_sel:{name} src1_sel:{name}"] = (
            lambda lane, on, name=name: part(A, lane, name, signed=True) + part(B, lane, name)
        )
    for name in "BYTE_1", "WORD_0", "WORD_1":
        for unused in "PAD", "SEXT", "PRESERVE":
            cases[f"v_mov_b32_sdwa v2, v0 dst_sel:{name} dst_unused:UNUSED_{unused}"] = (
                lambda lane, on, name=name, unused=unused: placed(int(A[lane]), lane, name, unused)
            )
    cases["v_or_b32_sdwa v2, s0, v1 src0_sel:BYTE_1 src1_sel:DWORD"] = lambda lane, on: 0x56 | int(B[lane])
    run(wave, cases, s0=0x1234_5678)


def test_sdwa_serves_halves_and_comparisons(wave):
    x, y = np.random.default_rng(3).standard_normal((2, 64, 2)).astype(np.float16)
    added, compared = wave.run_each(
        [
            "v_add_f16_sdwa v2, -v0, |v1| dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE "
            "src0_sel:WORD_1 src1_sel:WORD_0",
            "v_cmp_lt_u32_sdwa s[0:1], v0, v1 src0_sel:BYTE_0 src1_sel:BYTE_2",
        ],
        v0=x.view(np.uint32)[:, 0],
        v1=y.view(np.uint32)[:, 0],
        v2=OLD,
    )
    sums = (abs(y[:, 0]) - x[:, 1]).view(np.uint16).astype(np.uint32)
    np.testing.assert_array_equal(added.v2, sums << 16 | OLD & 0xFFFF)
    np.testing.assert_array_equal(
        active(int(compared.pair("s0")), 64), x.view(np.uint8)[:, 0] < y.view(np.uint8)[:, 2]
    )


@pytest.mark.parametrize("amount, width", [(3, 8), (13, 32)])
def test_shuffles_within_groups(wave, amount, width):
    values = 100 + np.arange(32).reshape(-1, width)
    expected = {
        "bcast": values[:, [amount] * width],
        "xor": values[:, np.arange(width) ^ amount],
        "up": np.hstack([values[:, :amount], values[:, :-amount]]),
        "down": np.hstack([values[:, amount:], values[:, -amount:]]),
    }
    snippets = [f"v_permlane_{name}_b32 v1, v0, s0, s1" for name in expected]
    results = wave.run_each(snippets, target="gfx1250", v0=values.ravel(), s0=amount, s1=width)
    assert [after.v1.tolist() for after in results] == [each.ravel().tolist() for each in expected.values()]
