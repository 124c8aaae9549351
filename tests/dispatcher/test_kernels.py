"""On the cpu engine, every kernel here also runs under the checkers."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support.dispatching import (
    ATOMIC,
    FNUZ_BF8,
    FNUZ_FP8_TREE,
    GROUPED,
    INT8_ATOMIC,
    OCP_FP8_LINEAR,
    PERSISTENT,
    SKINNY_BF16,
    built,
    check_products,
    config,
    device,
    expected,
    operands,
)

from lanewise.dispatcher import GemmKernelConfig, GemmRunner, GroupedGemmProblem, GroupedGemmRunner

# Partial tiles with whole vectors, lines that cut a vector, and the smallest.
SIZES = [(80, 144, 272), (67, 131, 77), (1, 1, 1), (70, 70, 0), (0, 3, 4)]
MEM, INTERWAVE, COMPV3 = (
    {"pipeline": "mem"},
    {"pipeline": "mem", "scheduler": "interwave"},
    {"pipeline": "compv3"},
)
DIRECT = {"epilogue": "default"}
LINEAR = {"variant": "stream_k", "reduction_strategy": "linear"}
UNPADDED = {"pad_m": False, "pad_n": False, "pad_k": False}
DEEP = {"tile": (32, 32, 128), "warp": (16, 16, 64)}


def name(config):
    return f"{config.gfx_arch}-{config.name}"


@pytest.mark.parametrize(
    "chosen",
    [
        GemmKernelConfig(gfx_arch="gfx942"),
        FNUZ_BF8,
        config("gfx942", "fp16", "crc", tile=(4, 256, 32), wave=(1, 4, 1), warp=(4, 64, 16), **COMPV3),
        config("gfx950", "fp16", "rrc", tile=(192, 64, 16), warp=(32, 32, 16), **COMPV3),
        SKINNY_BF16,
    ],
    ids=name,
)
def test_a_padded_kernel_is_right_at_any_size(chosen, engine):
    check_products(chosen, engine, SIZES)


@pytest.mark.parametrize("pipeline", ["mem", "compv3", "compv4"])
def test_a_pipeline_is_right_for_fewer_steps_than_it_prefetches(pipeline, engine):
    check_products(
        config(pipeline=pipeline, **UNPADDED), engine, [(32, 64, 32 * steps) for steps in range(8)]
    )


@pytest.mark.parametrize(
    ("target", "dtype", "layout", "free"),
    [
        ("gfx942", "fp16", "rcr", "M"),
        ("gfx942", "int8", "crr", "K"),
        ("gfx950", "int8", "ccc", "N"),
        ("gfx1201", "fp16", "rcc", "N"),
        ("gfx1201", "int8", "rrc", ""),
    ],
)
def test_without_padding_only_a_contiguous_axis_must_fill_its_tiles(target, dtype, layout, free, engine):
    chosen = config(target, dtype, layout, **UNPADDED)
    check_products(chosen, engine, [(32, 64, 64)])
    runner = GemmRunner(built(chosen), device(target, engine))
    for axis, sizes in {"M": (37, 64, 64), "N": (32, 69, 64), "K": (32, 64, 45)}.items():
        if axis == free:
            check_products(chosen, engine, [sizes])
        else:
            result = runner.run(*operands(*sizes))
            assert (result.status, result.time_ms, result.output, result.success) == (-2, -1, None, False)
            assert result.message.startswith(f"{axis} is ")
            assert f"pad_{axis.lower()} is off" in result.message


@pytest.mark.parametrize("k", [48, 45])
def test_padding_does_not_read_the_next_rows_nan(k, engine):
    a, b = (each.astype(np.float32) for each in operands(4, 8, k))
    a[1], b[:, 1] = np.nan, np.inf
    output = GemmRunner(built(PERSISTENT), device("gfx942", engine)).run(a, b).output
    np.testing.assert_array_equal(output[::2, ::2], a[::2] @ b[:, ::2])
    assert np.isnan(output[1]).all()


@pytest.mark.parametrize("workgroups", [None, 1, 4])
def test_a_persistent_grid_covers_every_tile(workgroups, engine):
    check_products(PERSISTENT, engine, SIZES, workgroups=workgroups)


@pytest.mark.parametrize(
    "chosen",
    [
        ATOMIC,
        FNUZ_FP8_TREE,
        config("gfx950", "fp8", "rrr", (64, 64, 128), (4, 4, 1), (16, 16, 128), **LINEAR, **DIRECT),
        INT8_ATOMIC,
        OCP_FP8_LINEAR,
        config("gfx1250", "bf8", variant="stream_k", reduction_strategy="tree", **DEEP),
    ],
    ids=name,
)
def test_stream_k_is_right_however_the_steps_are_dealt(chosen, engine):
    for workgroups in (None, 2, 5, 11):
        check_products(chosen, engine, [*SIZES, (32, 64, 352)], workgroups=workgroups)


def test_stream_k_rounds_only_the_total(engine):
    a, b = np.zeros((1, 96)), np.ones((96, 1))
    a[0, ::32] = 60000, 1, -60000
    runner = GemmRunner(built(ATOMIC), device("gfx942", engine), workgroups=3)
    assert runner.run(a, b).output == 1


@pytest.mark.parametrize(
    ("chosen", "workgroups"),
    [
        (GROUPED, None),
        (config("gfx1100", "bf16", "crc", variant="grouped", persistent=True, **DIRECT), 3),
    ],
)
def test_a_group_has_products_of_any_sizes(chosen, workgroups, engine):
    sizes = [(0, 5, 5), *SIZES, (33, 64, 32), (4, 0, 4)]
    groups = [operands(*each) for each in sizes]
    runner = GroupedGemmRunner(built(chosen), device(chosen.gfx_arch, engine), workgroups=workgroups)
    result = runner.run(*zip(*groups, strict=True), GroupedGemmProblem(sizes))
    for (a, b), output in zip(groups, result.outputs, strict=True):
        np.testing.assert_array_equal(output, expected(a, b, "bf16"))
    assert not runner.device.findings
    assert runner.run([], []).outputs == []


@pytest.mark.parametrize(
    "chosen",
    [
        config("gfx942", "bf16", "rcc", (32, 384, 8), (1, 4, 1), (32, 32, 8), pad_m=False, pad_n=False,
               persistent=True, variant="grouped", **MEM, **DIRECT),
        config("gfx1250", "fp16", "rcc", (96, 16, 64), (2, 1, 1), (16, 16, 64), pad_n=False,
               persistent=True, **COMPV3, **DIRECT),
    ],
    ids=name,
)  # fmt: skip
def test_the_hazards_that_llvm_misses_are_covered(chosen):
    sizes = [(chosen.tile_m * 2, chosen.tile_n, chosen.tile_k * steps) for steps in (3, 4, 5)]
    if chosen.variant == "standard":
        check_products(chosen, "cpu", [*sizes, (7, 16, 67)], workgroups=1)
        return
    runner = GroupedGemmRunner(built(chosen), device(chosen.gfx_arch, "cpu"), workgroups=1)
    groups = [operands(*each) for each in [*sizes, (32, 5, 21)]]
    for (a, b), output in zip(groups, runner.run(*zip(*groups, strict=True)).outputs, strict=True):
        np.testing.assert_array_equal(output, expected(a, b, "bf16"))
    assert not runner.device.findings


def test_registers_past_256_survive_a_barrier():
    chosen = config("gfx1250", "int8", "rcc", (48, 96, 128), (1, 2, 2), (16, 16, 64), **MEM)
    chosen = replace(chosen, persistent=True, **LINEAR)
    assert built(chosen).vgprs > 256
    check_products(chosen, "cpu", [(48, 96, 512), (50, 99, 131)])


def mnemonics(**fields):
    return re.findall(r"(?m)^ +(\w+)", built(config(**UNPADDED, **fields)).isa)


def count(prefix, listing):
    return sum(each.startswith(prefix) for each in listing)


def test_the_pipelines_differ_in_buffers_barriers_and_loads_in_flight():
    mem, compv3, compv4 = (mnemonics(pipeline=each) for each in ("mem", "compv3", "compv4"))
    one, two = (built(config(pipeline=each, **UNPADDED)).lds_bytes for each in ("compv3", "compv4"))
    assert two == 2 * one
    assert count("s_barrier", compv4) == count("s_barrier", compv3) - 1
    # A step is one load of A and one of B: three steps ahead and three in the loop, against two and one.
    assert (count("buffer_load", mem), count("buffer_load", compv3)) == (12, 6)


def test_only_interwave_raises_the_priority_of_its_matrix_instructions():
    interwave = mnemonics(**INTERWAVE)
    start = interwave.index("s_setprio")
    assert count("v_mfma", interwave[start : interwave.index("s_setprio", start + 1)]) == 4
    assert "s_setprio" not in mnemonics(**MEM)


def test_intrawave_puts_loads_between_matrix_instructions():
    listing = re.findall(r"(?m)^ +(v_mfma|buffer_load)", built(GemmKernelConfig(gfx_arch="gfx942")).isa)
    assert " ".join(listing).count("v_mfma buffer_load") >= 3


def test_only_cshuffle_passes_the_result_through_lds():
    def after_the_cast(listing):
        return listing[next(i for i, each in enumerate(listing) if each.startswith("v_cvt_f16")) :]

    assert count("ds_write", after_the_cast(mnemonics())) > 0
    assert count("ds_", mnemonics(**DIRECT)) < count("ds_", mnemonics())
    assert count("s_barrier", mnemonics(**DIRECT)) == count("s_barrier", mnemonics()) - 4


def test_only_the_atomic_reduction_adds_floats_in_memory_and_never_waits():
    atomic, tree = built(ATOMIC).isa, built(FNUZ_FP8_TREE).isa
    assert ("global_atomic_add_f32" in atomic, "s_sleep" in atomic) == (True, False)
    assert ("global_atomic_add_f32" in tree, "s_sleep" in tree) == (False, True)
