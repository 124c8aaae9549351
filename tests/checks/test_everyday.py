from pathlib import Path

import numpy as np
import pytest
from support.timing_faults import ALL, listing

import lanewise as lw
from lanewise.compiler import compile_device
from lanewise.runtime.memory import DeviceArray

SOURCE = Path(__file__).parent / "kernels/everyday.hip"


@pytest.mark.parametrize(("target", "level"), [*((target, "-O3") for target in ALL), ("gfx1100", "-O0")])
def test_everyday_kernels_are_silent(target, level):
    device = lw.Device(target, engine="cpu", check=True)
    module = device.compile(SOURCE.read_text("utf-8"), [level])
    numbers = np.random.default_rng(0).integers(1000, size=4096, dtype=np.int32)
    assert len(module.kernel_names) >= 6
    for name in module.kernel_names:
        new = DeviceArray.allocate(device._engine, 4096, np.int32)
        module[name][4, 256](numbers, new, device.zeros(4096, np.int32), 1000)
    assert [str(finding) for finding in device.findings] == []


def test_atomic_stores_of_too_small_a_scope_race():
    source = (
        "__global__ void k(int* x) { __hip_atomic_store(x, blockIdx.x, 0, __HIP_MEMORY_SCOPE_WORKGROUP); }"
    )
    device = lw.Device("gfx942", engine="cpu", check=True, threads=1)
    device.compile(source)["k"][2, 1](np.zeros(1, np.int32))
    assert [finding.kind for finding in device.findings] == ["race"]


def test_gfx1250_code_has_no_dual_instructions_whose_hazards_llvm_misses():
    def has_duals(*options):
        code = compile_device(SOURCE.read_text("utf-8"), "gfx1250", options)
        return any("v_dual" in line for line in listing(code, "odd_even_sort").values())

    assert has_duals("-mllvm", "-amdgpu-enable-vopd=1") and not has_duals()


def test_a_far_stray_is_measured_from_where_the_other_lanes_went():
    device = lw.Device("gfx942", engine="cpu", check=True)
    kernel = device.compile("__global__ void k(int* near, int* other) { near[threadIdx.x << 20] = 1; }")["k"]
    with pytest.raises(lw.errors.IllegalAddressError) as caught:
        kernel[1, 2](device.zeros(4, np.int32), device.zeros(4, np.int32))
    assert f"starts {(4 << 20) - 16} bytes past the end of argument `near`" in device.findings[0].message
    assert str(caught.value) == str(device.findings[0])
