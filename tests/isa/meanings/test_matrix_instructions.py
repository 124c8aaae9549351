"""Every row of the catalogue as machine code: decoded, given its modifiers, and run."""

import numpy as np
import pytest
from support import matrix_rules
from support.matrix_registers import FIRST, assembly, found, given

from lanewise import matrix
from lanewise.errors import UnsupportedError
from lanewise.isa.meanings.matrix import UNSETTLED
from lanewise.targets import TARGETS


def problem(op, seed=0):
    """The registers' contents, and D by plain arithmetic."""
    random = np.random.default_rng(seed)
    values = {
        role: random.integers(-2 * op.operands[role].format.signed, 3, op.operands[role].shape)
        for role in "abc"
    }
    a, b = values["a"].astype(float), values["b"].astype(float)
    if op.index:
        pairs = np.sort(random.permuted(np.tile(range(4), (op.m, op.k // 4, 1)), axis=-1)[..., :2])
        values["index"] = pairs.reshape(op.m, -1)
        a = np.zeros((op.m, op.k))
        np.put_along_axis(a, np.arange(op.k // 2) // 2 * 4 + values["index"], values["a"], 1)
    if op.scale_run:
        values |= {
            role: 2.0 ** random.integers(-2, 3, op.operands[role].shape) for role in ("a_scale", "b_scale")
        }
        a, b = a * values["a_scale"].repeat(op.scale_run, 1), b * values["b_scale"].repeat(op.scale_run, 0)
    registers = {}
    for role, value in values.items():
        registers |= given(FIRST["d" if role == "c" and op.index else role], op.operands[role], value)
    return registers, a @ b + values["c"]


def check(runner, cases):
    """Each case has a wave of its own, so that one kernel serves them all."""
    ops = [op for op, _ in cases]
    problems = [problem(op) for op in ops]
    names = {name for registers, _ in problems for name in registers}
    blank = np.zeros(ops[0].wave_size, np.uint32)
    values = {name: np.stack([registers.get(name, blank) for registers, _ in problems]) for name in names}
    results = runner.run_each(
        [assembly(*case) for case in cases], target=ops[0].target, wave_size=ops[0].wave_size, **values
    )
    for number, (op, after, (_, expected)) in enumerate(zip(ops, results, problems, strict=True)):
        d = found(after, FIRST["d"], op.d).astype(float)
        assert np.array_equal(d[number] if len(ops) > 1 else d, expected), op


def batches():
    """A row that two targets share in the same formats runs on the first."""
    seen = set()
    for target in TARGETS:
        ops = [op for op in matrix.instructions(target) if (op.name, op.a, op.b) not in seen]
        ops = [op for op in ops if op.name not in UNSETTLED]
        seen |= {(op.name, op.a, op.b) for op in ops}
        for start in range(0, len(ops), 12):
            yield pytest.param(ops[start : start + 12], id=f"{target}-{ops[start].name}")


@pytest.fixture
def runner(new_runner):
    return new_runner()


@pytest.mark.parametrize("ops", list(batches()))
def test_each_row_multiplies(runner, ops):
    check(runner, [(op, "") for op in ops])


VARIANTS = {
    "gfx950": [
        ("v_mfma_f32_16x16x128_f8f6f4", "cbsz:4 blgp:2", {"a_format": "e2m1", "b_format": "e2m3"}),
        (
            "v_mfma_scale_f32_32x32x64_f8f6f4",
            "op_sel:[1,0,0] op_sel_hi:[1,1,0] cbsz:1",
            {"op_sel": 1, "op_sel_hi": 3, "a_format": "e5m2"},
        ),
        ("v_smfmac_f32_16x16x32_f16", "abid:2", {"abid": 2}),
    ],
    "gfx1100": [
        ("v_wmma_i32_16x16x16_iu8", "neg_lo:[1,0,0]", {"a_format": "i8"}),
        ("v_wmma_f16_16x16x16_f16", "op_sel:[0,0,1]", {"op_sel": 4}),
    ],
    "gfx1201": [
        ("v_wmma_i32_16x16x32_iu4", "neg_lo:[0,1,0]", {"b_format": "i4"}),
        ("v_swmmac_f32_16x16x32_f16", "index_key:1", {"index_key": 1}),
    ],
    "gfx1250": [
        (
            "v_wmma_f32_16x16x128_f8f6f4",
            "matrix_a_fmt:MATRIX_FMT_FP4 matrix_b_fmt:MATRIX_FMT_BF6",
            {"a_format": "e2m1", "b_format": "e3m2"},
        ),
        ("v_wmma_scale_f32_16x16x128_f8f6f4", "matrix_b_scale:MATRIX_SCALE_ROW1", {"matrix_b_scale": 1}),
    ],
}


@pytest.mark.parametrize("target", VARIANTS)
def test_modifiers_reach_the_catalogue(runner, target):
    check(
        runner, [(matrix.instruction(name, target, **asked), text) for name, text, asked in VARIANTS[target]]
    )


@pytest.mark.parametrize(
    "name, target, line, factor",
    [
        # LLVM 22 does not assemble a constant scale here. This one is 4.0.
        (
            "v_mfma_scale_f32_16x16x128_f8f6f4",
            "gfx950",
            ".long 0xd3ac0000, 0x304f6, 0xd3ad0860, 0x2024100",
            4,
        ),
        ("v_wmma_scale_f32_16x16x128_f8f6f4", "gfx1250", "0", 1),
        ("v_wmma_scale_f32_16x16x128_f8f6f4", "gfx1250", "s0", 8),
    ],
)
def test_a_scale_that_is_the_same_for_all_lanes(runner, name, target, line, factor):
    op = matrix.instruction(name, target)
    ones = {role: np.ones(op.operands[role].shape) for role in ("a", "b", "b_scale")}
    registers = {k: v for role in ones for k, v in given(FIRST[role], op.operands[role], ones[role]).items()}
    snippet = f"{line} // {assembly(op)}" if line.startswith(".") else assembly(op, a_scale=line, c="0")
    after = runner.run(snippet, target=target, s0=0x8282_8282, **registers)
    assert (found(after, FIRST["d"], op.d) == 128 * factor).all()


@pytest.mark.parametrize(
    "name, target",
    [
        ("v_mfma_f32_16x16x16_f16", "gfx942"),
        ("v_wmma_f32_16x16x16_f16", "gfx1100"),
        ("v_wmma_f32_16x16x16_f16", "gfx1201"),
    ],
)
def test_exact_mode_follows_the_chips_rule(new_runner, name, target):
    op, random = matrix.instruction(name, target), np.random.default_rng(2)
    a, b = (random.standard_normal((2, 16, 16)) * 4.0 ** random.integers(-3, 4, (2, 16, 16))).astype(
        np.float16
    )
    registers = given(FIRST["a"], op.a, a) | given(FIRST["b"], op.b, b)
    after = new_runner(exact=True).run(assembly(op, c="0"), target=target, **registers)
    expected = [
        [matrix_rules.accumulate(target, ("f16", "f16", "f32"), row, column, 0) for column in b.T.tolist()]
        for row in a.tolist()
    ]
    assert found(after, FIRST["d"], op.d).view(np.uint32).tolist() == expected


def test_exact_mode_is_refused_where_the_rule_is_unknown(new_runner):
    with pytest.raises(UnsupportedError, match="gfx1250"):
        new_runner(exact=True).run("s_nop 0", target="gfx1250")
