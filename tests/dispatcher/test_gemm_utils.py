import itertools
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from support.command import lanewise
from support.dispatching import config, operands

from lanewise import dispatcher

utils = SimpleNamespace(**runpy.run_path(Path(dispatcher.__file__).parent / "compat" / "gemm_utils.py"))
FNUZ = [
    (utils._fp32_to_fp8_u8, utils._fp8_u8_to_fp32, (4, 3), ml_dtypes.float8_e4m3fnuz, 240),
    (utils._fp32_to_bf8_u8, utils._bf8_u8_to_fp32, (5, 2), ml_dtypes.float8_e5m2fnuz, 57344),
]


def test_it_is_importable_under_lanewise_run(tmp_path):
    program = "import gemm_utils, os; print(gemm_utils._output_dtype('int8'), os.environ['PYTHONPATH'])"
    finished = lanewise("run", sys.executable, "-c", program, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)})
    assert finished.stdout.startswith("int32 "), finished.stderr
    assert finished.stdout.endswith(f":{tmp_path}\n")


def test_bf16_rounds_every_tie_to_even_and_keeps_every_code():
    codes = np.arange(0x7F80, dtype=np.uint32)
    for sign in (0, 0x8000):
        for low, wanted in ((0, codes), (0x7FFF, codes), (0x8000, codes + codes % 2), (0x8001, codes + 1)):
            values = ((codes | sign) << 16 | low).view(np.float32)
            np.testing.assert_array_equal(
                utils._fp32_to_bf16_u16(values), (wanted | sign).astype(np.uint16), strict=True
            )
        decoded = utils._bf16_u16_to_fp32((codes | sign).astype(np.uint16))
        np.testing.assert_array_equal(decoded.view(np.uint32), (codes | sign) << 16)


def test_bf16_keeps_infinities_and_any_nan():
    special = np.uint32([0x7F80_0000, 0xFF80_0000, 0x7FC0_0000, 0x7F80_0001, 0xFFFF_FFFF]).view(np.float32)
    np.testing.assert_array_equal(utils._bf16_u16_to_fp32(utils._fp32_to_bf16_u16(special)), special)


@pytest.mark.parametrize(("encode", "decode", "bits", "dtype", "largest"), FNUZ)
def test_fnuz_bytes_agree_with_ml_dtypes(encode, decode, bits, dtype, largest):
    codes, table = np.arange(256, dtype=np.uint8), utils._fnuz_decode_table(*bits)
    np.testing.assert_array_equal(table, codes.view(dtype).astype(np.float32), strict=True)
    assert (table[0], np.nanmax(table), np.nanmin(table)) == (0, largest, -largest)
    assert np.isnan(table).nonzero()[0].tolist() == [0x80]
    assert table is utils._fnuz_decode_table(*bits)
    assert not table.flags.writeable
    np.testing.assert_array_equal(decode(codes), table, strict=True)
    np.testing.assert_array_equal(encode(table), codes, strict=True)
    values = np.random.default_rng(0).standard_normal(5000).astype(np.float32) / 10
    np.testing.assert_array_equal(encode(values), values.astype(dtype).view(np.uint8))
    assert decode(encode([1e30, -1e30, np.inf])).tolist() == [largest, -largest, largest]
    assert encode([-1e-20]).tolist() == [0]


def test_the_parsers_recover_the_type_and_the_layout():
    outputs = {"fp16": "fp16", "bf16": "bf16", "fp8": "fp16", "bf8": "fp16", "int8": "int32"}
    for (dtype, output), *letters in itertools.product(outputs.items(), "rc", "rc", "rc"):
        name = config(dtype=dtype, layout=letters).name
        assert (utils._dtype_from_kernel_name(name), utils._output_dtype(dtype)) == (dtype, output)
        assert utils._layout_from_kernel_name(name) == "".join(letters)


@pytest.mark.parametrize(
    ("name", "dtype", "layout"),
    [
        ("gemm", "fp16", "rcr"),
        ("gemm_bf8_abc_mem", "bf8", "rcr"),
        ("gemm_fp8_ccr", "fp8", "ccr"),
        ("gemm_fp8_cccc", "fp8", "rcr"),
    ],
)
def test_the_parsers_take_partial_names(name, dtype, layout):
    assert (utils._dtype_from_kernel_name(name), utils._layout_from_kernel_name(name)) == (dtype, layout)


def test_building_gives_a_path_or_none_for_each_and_the_runners_take_them(engine, monkeypatch, capsys):
    monkeypatch.setenv("LANEWISE_ENGINE", engine)
    monkeypatch.setenv("LANEWISE_CHECK", str(engine == "cpu"))
    configs = [
        config(persistent=True),
        config(pipeline="compv6"),
        config("gfx942", "bf16", variant="grouped"),
    ]
    single, missing, grouped = utils.setup_multiple_gemm_dispatchers(configs)
    assert (single.name, missing) == (f"lib{configs[0].name}.so", None)
    assert "compv6" in capsys.readouterr().err
    a, b = operands(9, 7, 5)
    problem = utils.GemmProblem.from_dict(utils.GemmProblem(9, 7, 5).to_dict())
    np.testing.assert_array_equal(utils.GpuGemmRunner(single).run(a, b, problem).output, a @ b)
    groups = utils.GroupedGemmProblem.from_dict(utils.GroupedGemmProblem.uniform(2, 9, 7, 5).to_dict())
    result = utils.GpuGroupedGemmRunner(grouped, dtype="bf16").run([a, -a], [b, b], groups)
    np.testing.assert_array_equal(result.outputs, [a @ b, -a @ b])
    with pytest.raises(ValueError, match="built for rcr, not rrr"):
        utils.GpuGroupedGemmRunner(grouped, layout="rrr")
