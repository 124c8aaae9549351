"""Cases that the cuda engine's shortcuts could get wrong. They hold on both engines."""

import contextlib

import numpy as np
import pytest
from support.matrix_registers import found, given, span
from support.memory import segments
from support.wave import WaveRunner, kernel_code

import lanewise as lw
from lanewise import matrix
from lanewise.engines.cpu import CpuEngine
from lanewise.errors import UnsupportedError

ROW_BYTES, LDS_BYTES = 16, 16384


@pytest.mark.parametrize(
    "name, target, size",
    [
        ("v_mfma_f32_16x16x32_bf16", "gfx950", 64),
        ("v_mfma_f32_32x32x16_f16", "gfx950", 64),
        ("v_mfma_i32_16x16x64_i8", "gfx950", 64),
        ("v_mfma_f32_16x16x128_f8f6f4", "gfx950", 64),
        ("v_wmma_f32_16x16x16_f16", "gfx1100", 32),
        ("v_wmma_f32_16x16x16_f16", "gfx1100", 64),
        ("v_wmma_f32_16x16x16_f16", "gfx1201", 32),
        ("v_wmma_f32_16x16x64_fp8_bf8", "gfx1250", 32),
        ("v_wmma_f32_32x16x128_f4", "gfx1250", 32),
    ],
)
def test_factors_may_come_straight_from_lds(new_runner, name, target, size):
    """The second wave's rows are misaligned, the third loads with no lane, and the fourth past the LDS."""
    op, random = matrix.instruction(name, target, size), np.random.default_rng(0)
    a, b = (random.integers(-3, 4, operand.shape) for operand in (op.a, op.b))
    rows = [*range(0, op.a.registers, 4), *range(16, 16 + op.b.registers, 4)]
    store, load = (
        ("ds_write_b128", "ds_read_b128")
        if size == 64 and "mfma" in name
        else ("ds_store_b128", "ds_load_b128")
    )
    places = {row: f"offset:{ROW_BYTES * (size + 1) * number}" for number, row in enumerate(rows)}
    mask = "s_mov_b64 exec, {}" if size == 64 else "s_mov_b32 exec_lo, {}"
    lines = [f"{store} v80, v[{row}:{row + 3}] {place}" for row, place in places.items()]
    lines += [mask.format("s[0:1]" if size == 64 else "s0")]
    lines += [f"{load} v[{32 + row}:{35 + row}], v80 {place}" for row, place in places.items()]
    lines += [mask.format(-1), f"{name} {span(64, op.d)}, {span(32, op.a)}, {span(48, op.b)}, 0"]
    after = new_runner().run(
        "\n".join(lines),
        target=target,
        wave_size=size,
        directives=segments(LDS_BYTES),
        v80=(ROW_BYTES * np.arange(size) + [[0], [2], [0], [LDS_BYTES]]).astype(np.uint32),
        s0=np.array([-1, -1, 0, -1]),
        **given(0, op.a, a) | given(16, op.b, b) | given(32, op.a, -a) | given(48, op.b, b),
    )
    assert np.array_equal(found(after, 64, op.d), [a @ b, a @ b, -a @ b, 0 * a @ b])


def test_a_loop_may_have_more_sums_than_a_thread_has_registers(new_runner):
    op, random = matrix.instruction("v_mfma_f32_32x32x8_f16"), np.random.default_rng(1)
    a, b = (random.integers(-3, 4, operand.shape) for operand in (op.a, op.b))
    sums = random.integers(-99, 100, (9, *op.c.shape))
    values = given(0, op.a, a) | given(2, op.b, b)
    lines = ["1:"]
    for number, c in enumerate(sums, 1):
        values |= given(16 * number, op.c, c)
        lines += [f"{op.name} {span(16 * number, op.d)}, v[0:1], v[2:3], {span(16 * number, op.c)}"]
    lines += ["s_sub_u32 s0, s0, 1", "s_cbranch_scc0 1b"]
    after = new_runner().run("\n".join(lines), s0=2, **values)
    assert np.array_equal([found(after, 16 * number, op.d) for number in range(1, 10)], sums + 3 * a @ b)


FORMS = [
    "v_add_f32 {v}, {v}, {v}",
    "v_fma_f32 {v}, -{v}, {v}, |{v}|",
    "v_mul_f32 {v}, {v}, {v}",
    "v_mov_b32 {v}, {v}",
    "v_mov_b32 {v}, 1.0",
    "v_xor_b32 {v}, 0x80000000, {v}",
    "v_and_b32 {v}, 0x7fffffff, {v}",
    "v_cndmask_b32 {v}, {v}, {v}, vcc",
    "v_cmp_nlt_f32 vcc, {v}, {v}",
    "s_andn2_b64 vcc, exec, vcc",
]


def random_region(random, depth):
    """Statements, among them loops, and branches on a lane's own values."""
    lines, saved, label = [], f"s[{10 + 2 * depth}:{11 + 2 * depth}]", 10 + depth
    for _ in range(random.integers(3, 7)):
        kind = random.integers(0, 8) if depth < 3 else -1
        inner = random_region(random, depth + 1) if 0 <= kind < 3 else []
        if kind == 0:
            lines += [f"s_mov_b32 s{4 + depth}, 2", f"{label}:", *inner]
            lines += [f"s_sub_u32 s{4 + depth}, s{4 + depth}, 1", f"s_cbranch_scc0 {label}b"]
        elif inner:
            lines += [f"v_cmp_lt_u32 vcc, v4, v{5 + depth}", f"s_and_saveexec_b64 {saved}, vcc"]
            lines += [f"s_cbranch_execz {label}f", *inner, f"{label}:"]
            if kind == 2:
                lines += [f"s_xor_b64 exec, exec, {saved}", *random_region(random, 3)]
            lines += [f"s_or_b64 exec, exec, {saved}"]
        else:
            first, *rest = random.choice(FORMS).split("{v}")
            lines += [first + "".join(f"v{random.integers(4)}{text}" for text in rest)]
    return lines


def test_nans_have_the_same_bits_through_loops_and_branches(new_runner):
    random = np.random.default_rng(4)
    clear = [f"v_mov_b32 v{number}, 0" for number in range(4)]
    snippets = [
        "\n".join(["// v[0:7]", *random_region(random, 0), *random.choice(clear, 2)]) for _ in range(10)
    ]
    bits = [0x7F80_0000, 0xFF80_0000, 0xFFC1_2345, 0x7F80_0001, 0, 0x3FC0_0000, 0xC020_0000]
    values = {f"v{n}": random.choice(np.array(bits, np.uint32), (4, 64)) for n in range(4)}
    values |= {f"v{n}": random.integers(0, 8, (4, 64), np.uint32) for n in range(4, 8)}
    stepping = CpuEngine()
    stepping.fuse_after = 2**32 - 1
    runs = (runner.run_each(snippets, **values) for runner in (new_runner(), WaveRunner(stepping)))
    for snippet, result, expected in zip(snippets, *runs, strict=True):
        for name in *values, "vcc":
            assert np.array_equal(getattr(result, name), getattr(expected, name)), f"{name} after\n{snippet}"


STRIDED_COPY = """
struct __attribute__((packed)) Row { unsigned words __attribute__((ext_vector_type(4))); };
extern "C" __global__ void copy(const char* from, char* to, int stride) {
  const int at = (blockIdx.x * blockDim.x + threadIdx.x) * stride;
  ((Row*)(to + at))->words = ((const Row*)(from + at))->words;
}"""


@pytest.mark.parametrize("workgroups", [2, 200])
def test_one_kernel_takes_aligned_arguments_and_then_others(engine, workgroups):
    copy = lw.Device("gfx942", engine=engine).compile(STRIDED_COPY)["copy"][workgroups, 64]
    data = np.random.default_rng(2).integers(1, 256, 64 * workgroups * 32 + 64, np.uint8)
    for skipped, stride in (0, 32), (0, 20), (3, 32), (8, 17):
        source = data[-data.ctypes.data % 16 + skipped :][: 64 * workgroups * stride]
        copied = np.zeros_like(source)
        copy(source, copied, stride)
        assert np.array_equal(copied, source * (np.arange(source.size) % stride < 16))


def refused_on_a_gpu(engine, message):
    return pytest.raises(UnsupportedError, match=message) if engine == "cuda" else contextlib.nullcontext()


def test_more_lds_than_the_gpu_has_is_refused(engine):
    kernel = lw.Device("gfx1250", engine=engine).load(kernel_code("", "gfx1250"))["test"]
    with refused_on_a_gpu(engine, r"needs 327680 bytes of LDS.*room for \d+"):
        kernel[1, 32, 320 << 10](0, 0)


def test_more_scratch_than_the_gpu_has_is_refused(engine):
    code = kernel_code("", "gfx942", **segments(scratch_bytes=256 << 10))
    with refused_on_a_gpu(engine, r"needs 262144 bytes of scratch.*room for \d+"):
        lw.Device("gfx942", engine=engine).load(code)["test"][1, 64](0, 0)
