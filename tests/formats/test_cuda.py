"""The GPU gives the CPU's bits, which the other tests check against exact arithmetic."""

import numpy as np
import pytest
from support.tensors import fetched, placed, torch_on

import lanewise as lw
from lanewise.errors import UsageError
from lanewise.formats import rows
from lanewise.formats.conversion import Rounding
from lanewise.formats.cuda import kernels
from lanewise.formats.cuda.chunks import Walk
from lanewise.formats.scaling import ScaleRule

TARGETS = [row for row in rows.FORMATS if not (row.is_integer and row.bits > 32)]
ROUNDINGS = [mode.value for mode in Rounding]


@pytest.fixture
def torch():
    return torch_on("cuda")


def assert_same_bits(on_gpu, on_cpu):
    assert on_gpu.is_cuda and (on_gpu.dtype, on_gpu.shape) == (on_cpu.dtype, on_cpu.shape)
    np.testing.assert_array_equal(*(fetched(x).view(f"u{x.itemsize}") for x in (on_gpu, on_cpu)))


def both(function, array, *arguments, **options):
    return [function(placed(array, place), *arguments, **options) for place in ("cuda", "cpu")]


def codes_of(format, seed=0):
    """Every code, or for a wide format every top half with bottoms near the ties."""
    if format.bits <= 16:
        codes = np.arange(1 << format.bits).astype(format.code_dtype)
    else:
        low = format.bits - 16
        bottoms = [0, 0, 1, (1 << low) - 1, 1 << low - 1, 1 << low - 4, 0x1234]
        bottom = np.random.default_rng(seed).choice(np.array(bottoms, format.code_dtype), 1 << 16)
        codes = np.arange(1 << 16, dtype=format.code_dtype) << low | bottom
    return np.concatenate([codes, codes[:2]])


def weights(shape, format="bf16", seed=0):
    random = np.random.default_rng(seed)
    return lw.cast(random.standard_normal(shape) * 4.0 ** random.integers(-3, 3, (*shape[:-1], 1)), format)


@pytest.mark.parametrize("architecture", [80, 90])
def test_the_kernels_assemble_without_a_gpu(architecture):
    pytest.importorskip("cuda.bindings")
    job = kernels.Quantizing(rows.BF16, ScaleRule(rows.E2M3, rows.E8M0, "ocp"), Rounding.UP, False, False)
    casting = kernels.Casting(rows.F32, rows.E4M3FNUZ, Rounding.NEAREST_EVEN, True, False)
    wide, ragged = Walk(8, True, True), Walk(4, False, False)
    for kernel in (
        kernels.cast(casting, 8, wide),
        kernels.repack(6, 8, ragged),
        kernels.dequantize(rows.E2M1, rows.E4M3, rows.F32, rows.BF16, ragged),
        kernels.quantize_runs(job, 256, False),
        kernels.find_largest(job, wide),
        kernels.choose_scales(rows.F32, job.rule, True, 1),
        kernels.divide(job, ragged),
    ):
        assert kernel.cubin(architecture).startswith(b"\x7fELF")


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_casts_to_each_format(torch, target):
    random = np.random.default_rng(target.bits + target.exponent)
    for source, rounding in (rows.F32, "nearest_even"), (rows.F64, random.choice(ROUNDINGS)):
        options = {"rounding": rounding, "saturate": target.is_integer or source is rows.F64}
        options |= {"seed": 3} if rounding == "stochastic" else {}
        options |= {} if target.has_nan else {"nan": 1.5}
        assert_same_bits(*both(lw.cast, codes_of(source)[: 1 << 16].view(source.dtype), target, **options))


@pytest.mark.parametrize("source", rows.FORMATS, ids=str)
def test_casts_from_each_format(torch, source):
    codes = codes_of(source)[:-2]
    assert_same_bits(*both(lw.cast, codes, "f64" if source.bits % 16 else "f32", source=source))


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_each_rounding_with_an_odd_count(torch, rounding):
    options = {"rounding": rounding, "source": "bf16"} | ({"seed": 1} if rounding == "stochastic" else {})
    assert_same_bits(*both(lw.cast, codes_of(rows.BF16), "e4m3fnuz", **options))


@pytest.mark.parametrize(
    "target, options", [("e5m2", {}), ("fp4", {}), ("e4m3", {"rounding": "stochastic", "seed": 5})]
)
def test_casts_of_any_strides(torch, target, options):
    values = weights((6, 10, 34), "f32")
    for view in (
        lambda x: x.permute(2, 0, 1),
        lambda x: x[::2, 1:, 2:],
        lambda x: x.flatten()[1:-1],
        lambda x: x[:1].expand(3, 10, 34),
        lambda x: x[:0],
    ):
        assert_same_bits(*(lw.cast(view(placed(values, at)), target, **options) for at in ("cuda", "cpu")))


def test_a_value_that_does_not_fit_is_refused_as_on_the_cpu(torch):
    values = torch.tensor([1, 300, float("nan"), 0], device="cuda")
    with pytest.raises(UsageError, match=r"no NaN.*\(2,\)"):
        lw.cast(values, "fp4")
    with pytest.raises(UsageError, match="-128 to 127"):
        lw.cast(values, "i8", nan=0)
    with pytest.raises(UsageError, match="below 16"):
        lw.pack(torch.full((2,), 16, dtype=torch.uint8, device="cuda"), source="fp4")
    assert lw.cast(values[:1], "i8").tolist() == [1]


@pytest.mark.parametrize("format", ["e2m1", "e3m2"])
@pytest.mark.parametrize("columns", [7, 64])
def test_packing(torch, format, columns):
    codes = np.random.default_rng(0).integers(0, 1 << lw.finfo(format).bits, (3, 5, columns), np.uint8)
    on_gpu, on_cpu = both(lw.pack, codes, source=format)
    assert_same_bits(on_gpu, on_cpu)
    np.testing.assert_array_equal(fetched(lw.unpack(on_gpu, format, columns=columns)), codes)


@pytest.mark.parametrize(
    "scheme, shape, source, options",
    [
        ("mxfp4", (3, 33, 96), "bf16", {}),
        ("mxfp4", (5, 45), "f32", {"scale_rule": "even"}),
        ("mxfp6", (70, 64), "f16", {"scale_rule": "up"}),
        ("mxfp6_e3m2", (3, 37), "f64", {"nan": 2}),
        ("mxfp8", (40, 160), "f32", {"rounding": "stochastic", "seed": 9}),
        ("nvfp4", (2, 19, 48), "bf16", {}),
        ("nvfp4", (19, 50), "f64", {}),
        ("e4m3fnuz", (300, 512), "bf16", {}),
        ("e4m3fnuz", (7, 33), "f32", {}),
        ("e4m3", (9, 4112), "bf16", {"block": "row"}),
        ("e5m2", (9, 48), "f64", {"block": "row", "scale_format": "f64"}),
        ("e4m3", (2, 130, 272), "bf16", {"block": (128, 128)}),
        ("e5m2fnuz", (3, 20, 32), "f16", {"block": "matrix", "scale_format": "bf16", "scale_rule": "up"}),
        ("i8", (17, 256), "f32", {"block": 128}),
        ("i4", (4, 21), "i32", {"block": (3, 5), "scale_format": "ue5m3"}),
        ("e2m1", (100,), "bf16", {"block": 16, "rounding": "stochastic", "seed": 1}),
        ("mxfp4", (0, 64), "bf16", {}),
        ("e4m3", (4, 0), "bf16", {}),
    ],
)
def test_quantizing_and_back(torch, scheme, shape, source, options):
    values = weights(shape, source)
    if values.size and source != "i32":
        values.reshape(-1)[:32] = 0
        if scheme.startswith(("e4", "e5", "mxfp8")) or "nan" in options:
            values.reshape(-1)[-2:] = np.nan, -np.nan
    on_gpu, on_cpu = both(lw.quantize, values, scheme, **options)
    assert (on_gpu.shape, on_gpu.block) == (on_cpu.shape, on_cpu.block)
    for name in "scales", "codes", *["tensor_scale"] * (scheme == "nvfp4"):
        assert_same_bits(getattr(on_gpu, name), getattr(on_cpu, name))
    target = "f32" if source == "i32" else source
    got, expected = (fetched(tensor.T.dequantize(target)).astype("f8") for tensor in (on_gpu, on_cpu))
    np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("scheme, bad", [("mxfp4", "nan"), ("mxfp8", "inf")])
def test_a_block_that_no_scale_fits_becomes_nan(torch, scheme, bad):
    values = torch.ones(2, 64, device="cuda", dtype=torch.bfloat16)
    values[1, 40] = float(bad)
    expected = np.ones((2, 64), "f4")
    expected[1, 32:] = np.nan
    np.testing.assert_array_equal(fetched(lw.quantize(values, scheme).dequantize()), expected)


@pytest.mark.parametrize("format", ["e4m3", "e4m3fnuz"])
@pytest.mark.parametrize("saturate", [False, True])
def test_the_gpus_own_fp8_conversion_at_and_next_to_every_tie(torch, format, saturate):
    codes = (np.arange(1 << 16, dtype="u4") << 16) + np.uint32([[0], [1], [0xFFFF]])
    for values in codes.view("f4"), np.random.default_rng(0).permutation(codes.ravel()).view("f4"):
        assert_same_bits(*both(lw.cast, values, format, saturate=saturate))


@pytest.mark.parametrize("power", [-100, -59, 0, 59, 100])
def test_quotients_next_to_a_tie_round_as_on_the_cpu(torch, power):
    random = np.random.default_rng(0)
    largest = np.float32(random.uniform(448, 896, (2000, 1)) * 2.0**power)
    table = lw.decode_table("e4m3")[:127].astype("f8")
    ties = np.float32((table[1:] + table[:-1]) / 2 * (largest / np.float32(448)))
    near = (ties.view("i4") + random.integers(-1, 2, ties.shape, "i4")).view("f4")
    values = np.hstack([largest, largest * -0.0, near]) * random.choice(np.float32([-1, 1]), (2000, 128))
    assert_same_bits(*(q.codes for q in both(lw.quantize, values, "e4m3", block="row")))


@pytest.mark.parametrize("format", ["e4m3", "e5m2fnuz", "e3m2"])
def test_every_code_in_sixteen_bits(torch, format):
    codes = np.tile(codes_of(lw.finfo(format))[:-2], (200, 1))
    assert_same_bits(*both(lw.cast, codes, "bf16", source=format))
    stored = codes if format != "e3m2" else lw.pack(codes, source=format)
    tensor = lw.Quantized(stored, np.float32(2.0 ** np.arange(-140, 110, 1.25)), format)
    for target in "bf16", "f16":
        got, expected = fetched(tensor.to("cuda").dequantize(target)), tensor.dequantize(target)
        np.testing.assert_array_equal(got.astype("f4"), expected.astype("f4"))


def test_existing_tensors_are_wrapped_indexed_moved_and_saved(torch, tmp_path):
    random = np.random.default_rng(0)
    codes, scales = random.integers(0, 256, (3, 8, 32), np.uint8), random.integers(1, 99, (1, 8, 8), np.uint8)
    factors = np.float32([1, 2, 3])
    host = lw.Quantized(codes, scales[..., ::2], "nvfp4", tensor_scale=factors)
    parts = [placed(part, "cuda") for part in (codes, scales[..., ::2], factors)]
    tensor = lw.Quantized(*parts[:2], "nvfp4", tensor_scale=parts[2])
    for view in lambda q: q, lambda q: q[1].T, lambda q: q[::2], lambda q: q.to("cpu").to("cuda"):
        np.testing.assert_array_equal(fetched(view(tensor).dequantize()), fetched(view(host).dequantize()))
    assert tensor[1].codes.data_ptr() == parts[0][1].data_ptr()
    lw.save(tmp_path / "file", {"w": tensor})
    assert lw.compare(tensor, lw.load(tmp_path / "file")["w"]).different == 0
    with pytest.raises(UsageError, match="one device"):
        lw.Quantized(parts[0], scales[..., ::2], "nvfp4")


@pytest.mark.parametrize("format", [*rows.OCP_FAMILY, *rows.FNUZ_FAMILY], ids=str)
@pytest.mark.parametrize(
    "shape, block, grid",
    [
        ((2, 9, 70), (4, 16), (2, 3, 5)),
        ((2, 9, 70), "row", (1, 9, 1)),
        ((700,), 32, (22,)),
        ((0, 8), "tensor", ()),
    ],
)
def test_fp8_changes_family_on_the_gpu(torch, format, shape, block, grid):
    codes = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    tensor = lw.Quantized(codes, np.full(grid, 3, "f4"), format, block=block, tensor_scale=np.float32(2))
    on_gpu, on_cpu = both(lw.to_fnuz if format in rows.OCP_FAMILY else lw.to_ocp, tensor)
    assert on_gpu.changed == on_cpu.changed
    assert_same_bits(on_gpu.tensor.codes, on_cpu.tensor.codes)
    assert_same_bits(on_gpu.tensor.scales, on_cpu.tensor.scales)


def test_a_graph_replays_on_new_values(torch):
    def work(x):
        parts = [lw.quantize(x, scheme).dequantize("bf16") for scheme in ("mxfp4", "nvfp4", "e4m3fnuz")]
        return [*parts, lw.cast(x, "e4m3fnuz")]

    x, graph = torch.zeros(300, 512, dtype=torch.bfloat16, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = work(x)
        with pytest.raises(UsageError, match="nan=0"):
            lw.cast(x, "fp4")
    for seed in 1, 2:
        new = placed(weights((300, 512), seed=seed), "cpu") / seed
        x.copy_(new)
        graph.replay()
        for got, expected in zip(results, work(new), strict=True):
            assert_same_bits(got, expected)
