"""Small configurations for the dispatcher, and products whose answers are known exactly."""

import functools

import ml_dtypes
import numpy as np

import lanewise as lw
from lanewise.dispatcher import GemmKernelConfig, GemmRunner, build

OUTPUTS = {
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp8": np.float16,
    "bf8": np.float16,
    "int8": np.int32,
}


def config(
    target="gfx942",
    dtype="fp16",
    layout="rcr",
    tile=(32, 64, 32),
    wave=(2, 2, 1),
    warp=(16, 16, 32),
    **others,
):
    fields = {"dtype_a": dtype, "dtype_b": dtype, "dtype_acc": "int32" if dtype == "int8" else "fp32"}
    fields["dtype_c"] = {"int8": "int32", "bf16": "bf16"}.get(dtype, "fp16")
    fields |= dict(zip(("layout_a", "layout_b", "layout_c"), layout, strict=True))
    for part, sizes in (("tile", tile), ("wave", wave), ("warp_tile", warp)):
        fields |= {f"{part}_{axis}": size for axis, size in zip("mnk", sizes, strict=True)}
    return GemmKernelConfig(gfx_arch=target, **fields | others)


# Building is most of the tests' time, so these serve several.
PERSISTENT = config(persistent=True)
GROUPED = config(dtype="bf16", variant="grouped")
ATOMIC = config(variant="stream_k")
FNUZ_FP8_TREE = config(
    "gfx942", "fp8", "crr", variant="stream_k", reduction_strategy="tree", persistent=True, pipeline="compv3"
)
OCP_FP8_LINEAR = config(
    "gfx1201",
    "fp8",
    "rrc",
    variant="stream_k",
    reduction_strategy="linear",
    persistent=True,
    epilogue="default",
)
INT8_ATOMIC = config(
    "gfx1100", "int8", variant="stream_k", persistent=True, wave=(1, 2, 2), warp=(16, 16, 16)
)
FNUZ_BF8 = config(
    "gfx942", "bf8", "ccr", (48, 16, 64), (1, 1, 1), pipeline="mem", scheduler="interwave", epilogue="default"
)
SKINNY_BF16 = config("gfx950", "bf16", "ccc", (128, 8, 32), (2, 1, 2), (64, 4, 16), epilogue="default")


@functools.cache
def _built(name, target):
    return build(GemmKernelConfig.from_name(name, target))


def built(config):
    return _built(config.name, config.gfx_arch)


@functools.cache
def device(target, engine):
    """With the checkers, where the engine has them."""
    return lw.Device(target, engine=engine, check=engine == "cpu", exact=False, timeout=600)


def operands(m, n, k):
    """Every type holds these exactly."""
    random = np.random.default_rng([m, n, k])
    return random.integers(-4, 5, (m, k)), random.integers(-4, 5, (k, n))


def expected(a, b, dtype):
    return (a @ b).astype(np.float32).astype(OUTPUTS[dtype]).astype(np.float32)


def check_products(config, engine, sizes, **options):
    runner = GemmRunner(built(config), device(config.gfx_arch, engine), **options)
    runner.device.findings.clear()
    for m, n, k in sizes:
        a, b = operands(m, n, k)
        result = runner.run(a, b)
        assert result.success, result.message
        np.testing.assert_array_equal(result.output, expected(a, b, config.dtype_a), f"{m} x {n} x {k}")
        assert not runner.device.findings, runner.device.findings[0]
