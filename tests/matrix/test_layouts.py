"""Every element of every row against formulas in plain arithmetic, and the rows against LLVM's assembler."""

import itertools

import numpy as np
import pytest

from lanewise.compiler import assemble
from lanewise.errors import UsageError
from lanewise.formats.rows import F16
from lanewise.matrix import Operand, convert_fragment, instruction, instructions
from lanewise.targets import TARGETS

WAVES = [(target.name, size) for target in TARGETS for size in target.wave_sizes]


def deal(i, k, rows, groups, run):
    return i + rows * (k // run % groups), run * (k // (run * groups)) + k % run


def moved_up(op, place, slots, bits):
    """From gfx1201's wave32 layout to its wave64 one."""
    lane, slot = place
    if op.wave_size == 32 or slots * bits == 32:
        return place
    return lane + 32 * (slot // (slots // 2)), slot % (slots // 2)


def input_place(op, side, block, i, k):
    """The lane and slot of A's or B's element. A sparse A counts k over the kept elements."""
    bits, target = op.operands[side].format.bits, op.target.name
    depth = op.k // 2 if op.index and side == "a" else op.k
    double = 2 if op.index and side == "b" else 1
    if target == "gfx1100":
        return i, k
    if target == "gfx1201":
        run = min({16: 4, 8: 8, 4: 16}[bits] * double, depth // 2)
        return moved_up(op, deal(i, k, 16, 2, run), depth // 2, bits)
    if target == "gfx1250":
        lane, slot = deal(i % 16, k, 16, 2, {32: 2, 16: 8, 8: 16, 6: 32, 4: 32}[bits] * double)
        return lane, slot + 64 * (i // 16)
    run = depth * op.m * op.blocks // 64
    if run * bits == 256:  # Eight registers are two rounds of four.
        return deal(i, k, op.m, 64 // op.m, run // 2)
    return i + op.m * (block + op.blocks * (k // run)), k % run


def result_place(op, block, m, n):
    if op.target.name == "gfx1100":
        groups = op.wave_size // 16
        return n + 16 * (m % groups), m // groups * (32 // op.d.format.bits)
    if op.target.name in ("gfx1201", "gfx1250"):
        return moved_up(op, (n + 16 * (m // 8 % 2), m % 8 + 8 * (m // 16)), 8, 16)
    if op.d.format.bits == 64:
        return (n + 16 * (m % 4), m // 4) if op.m == 16 else (n + 4 * block + 16 * m, 0)
    if op.m == 32:
        return n + 32 * (m // 4 % 2), 16 * block + 4 * (m // 8) + m % 4
    return (n + 16 * (m // 4), 4 * block + m % 4) if op.m == 16 else (n + 4 * block, m)


def expected_place(op, name, block, row, column):
    i, k = (column, row) if name.startswith("b") else (row, column)
    if name in ("c", "d"):
        return result_place(op, block, row, column)
    if name in ("a", "b"):
        return input_place(op, name, block, i, k)
    if name == "index":
        return deal(i, k, 16, 2, op.k // 4) if op.target.name == "gfx1250" else input_place(op, "a", 0, i, k)
    return (i, k) if op.target.name == "gfx1250" else (i + op.m * k, 0)


def with_narrow_formats(target, wave_size):
    for op in instructions(target, wave_size):
        yield op
        if op.name.endswith("f8f6f4"):
            yield instruction(op.name, target, a_format="e2m3", b_format="e2m1")
            yield instruction(op.name, target, a_format="e2m1", b_format="e3m2")


@pytest.mark.parametrize("target, wave_size", WAVES)
def test_every_element_is_where_the_formulas_put_it(target, wave_size):
    seen = set()
    for op in with_narrow_formats(target, wave_size):
        for name, operand in op.operands.items():
            layout = name, operand.format.bits, str(operand.axes), bool(op.index)
            if layout in seen:
                continue
            seen.add(layout)
            for index in np.ndindex(operand.shape):
                lane, slot = expected_place(op, name, *(0, *index)[-3:])
                expected = (lane, *divmod(slot * operand.format.bits, 32))
                assert operand.locate(*index)[:3] == expected, (op, name, index)
                assert operand.element(*expected) == index


def assembly_of(op):
    first = itertools.count(0, 32)

    def registers(count):
        start = next(first)
        return f"v[{start}:{start + count - 1}]"

    # A sparse form accumulates in place.
    names = ["c", "a", "b", "index"] if op.index else ["d", "a", "b", "c", "a_scale", "b_scale"]
    operands = [registers(op.operands[name].registers) for name in names if name in op.operands]
    codes = [
        ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1"].index(each.format.name)
        for each in (op.a, op.b)
        if "f8f6f4" in op.name
    ]
    fields = ("cbsz", "blgp") if "mfma" in op.name else ("matrix_a_fmt", "matrix_b_fmt")
    modifiers = [f"{field}:{code}" for field, code in zip(fields, codes, strict=False)]
    return " ".join([op.name, ", ".join(operands), *modifiers])


@pytest.mark.parametrize("target, wave_size", WAVES)
def test_llvm_takes_every_name_with_these_register_counts(target, wave_size):
    lines = map(assembly_of, with_narrow_formats(target, wave_size))
    assert assemble("\n".join(lines), target, wave_size).startswith(b"\x7fELF")


@pytest.mark.parametrize(
    "target, name, modifiers, operand, index, expected",
    [
        ("gfx1100", "wmma_f16_16x16x16_f16", {"op_sel": 4}, "d", (3, 2), (18, 1, 16, 16)),
        (
            "gfx950",
            "mfma_scale_f32_16x16x128_f8f6f4",
            {"op_sel": 1, "op_sel_hi": 2},
            "a_scale",
            (1, 2),
            (33, 0, 8, 8),
        ),
        (
            "gfx950",
            "mfma_scale_f32_16x16x128_f8f6f4",
            {"op_sel": 1, "op_sel_hi": 2},
            "b_scale",
            (2, 1),
            (33, 0, 16, 8),
        ),
        (
            "gfx1250",
            "wmma_scale16_f32_16x16x128_f8f6f4",
            {"matrix_b_scale": 1},
            "b_scale",
            (5, 3),
            (19, 1, 8, 8),
        ),
        ("gfx942", "smfmac_f32_16x16x32_f16", {"abid": 3}, "index", (0, 1), (0, 0, 26, 2)),
        ("gfx942", "smfmac_f32_16x16x32_f16", {"abid": 3, "cbsz": 1}, "index", (0, 1), (0, 0, 2, 2)),
        ("gfx1201", "swmmac_f32_16x16x32_f16", {"index_key": 1}, "index", (0, 4), (16, 0, 16, 2)),
    ],
)
def test_selectors_move_an_operand(target, name, modifiers, operand, index, expected):
    assert instruction(name, target, **modifiers).operands[operand].locate(*index) == expected


def test_copies_and_unused_bits():
    op = instruction("v_wmma_f16_16x16x16_f16", "gfx1100", 64)
    assert [each.lane for each in op.a.locations(5, 3)] == [5, 21, 37, 53]
    assert op.a.element(37, 1, 16) == (5, 3)
    assert op.d.element(0, 0, 16) is None


@pytest.mark.parametrize(
    "target, name, modifiers",
    [
        ("gfx942", "v_mfma_f64_4x4x4_4b_f64", {}),
        ("gfx950", "v_mfma_scale_f32_32x32x64_f8f6f4", {"a_format": "e2m3", "b_format": "e2m1", "op_sel": 3}),
        ("gfx1100", "v_wmma_bf16_16x16x16_bf16", {"op_sel": 4}),
        ("gfx1201", "v_wmma_i32_16x16x16_iu4", {"wave_size": 64, "a_format": "i4"}),
    ],
)
def test_pack_puts_each_code_at_its_location(target, name, modifiers):
    for operand in instruction(name, target, **modifiers).operands.values():
        format = operand.format
        codes = np.random.default_rng(0).integers(0, 1 << format.bits, operand.shape, format.code_dtype)
        lanes = [0] * operand.wave_size
        for index in np.ndindex(operand.shape):
            for at in operand.locations(*index):
                lanes[at.lane] |= int(codes[index]) << 32 * at.register + at.first_bit
        expected = [
            [lane >> 32 * register & 0xFFFFFFFF for lane in lanes] for register in range(operand.registers)
        ]
        registers = operand.pack(codes.view(format.dtype))
        assert registers.tolist() == expected
        assert operand.unpack(registers).tobytes() == codes.tobytes()


def test_a_gfx11_fragment_becomes_gfx12s():
    old, new = (instruction("v_wmma_f32_16x16x16_f16", target) for target in ("gfx1100", "gfx1201"))
    half = np.random.default_rng(0).integers(0, 1 << 32, (8, 16), np.uint32)
    expected = np.hstack([half[[0, 1, 4, 5]], half[[2, 3, 6, 7]]])
    assert np.array_equal(convert_fragment(np.hstack([half, half]), old.a, new.a), expected)
    assert np.array_equal(convert_fragment(expected, new.a, old.a), np.hstack([half, half]))
    with pytest.raises(UsageError, match="Lanes 0 and 16 must hold the same"):
        convert_fragment(np.hstack([half, ~half]), old.a, new.a)
    with pytest.raises(UsageError, match="16×16 f16 is not one of 16×16 f32"):
        convert_fragment(np.hstack([half, half]), old.a, new.d)


@pytest.mark.parametrize("k", ["l5 e2 e0", "l4 e1 e0", "l6 e1 e0"])
def test_a_layout_with_a_gap_or_a_clash_is_refused(k):
    with pytest.raises(UsageError, match="must name each"):
        Operand(F16, m="l4 l3 l2 l1 l0", k=k)
