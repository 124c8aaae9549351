"""With or without a GPU, kernels become PTX that NVIDIA's assembler accepts."""

from pathlib import Path

import pytest
from support.wave import kernel_code

from lanewise.compiler import compile_device
from lanewise.engines.cuda.ptx import translate
from lanewise.engines.cuda.wave import Shape
from lanewise.errors import UnsupportedError
from lanewise.host.cuda import assemble_ptx
from lanewise.isa.code_object import CodeObject
from lanewise.targets import find_target

EXAMPLES = Path(__file__).parents[2] / "examples"
SHAPE = Shape((256, 1, 1), scratch_bytes=1024, has_dynamic_lds=True)


def code_object(path, target):
    return CodeObject.read(compile_device(path.read_text(), find_target(target), [f"-I{path.parent}"]))


@pytest.mark.parametrize("target", ["gfx942", "gfx1201", "gfx1250"])
def test_ordinary_kernels_assemble(target):
    compiled = code_object(Path(__file__).parent / "kernels/ordinary.hip", target)
    for name in compiled.kernel_names:
        assert assemble_ptx(translate(compiled.kernel(name), SHAPE), 80).startswith(b"\x7fELF")


@pytest.mark.parametrize(
    "name, target",
    [("mfma_gemm", "gfx942"), ("wmma_gemm", "gfx1100"), ("wmma_gemm", "gfx1201"), ("wmma_gemm", "gfx1250")],
)
def test_the_examples_use_tensor_cores(name, target):
    ptx = translate(code_object(EXAMPLES / f"{name}.hip", target).kernel(name), SHAPE)
    assert "mma.sync.aligned.m16n8k16" in ptx
    assert assemble_ptx(ptx, 90).startswith(b"\x7fELF")


def test_a_16x16x16_mfma_needs_no_shuffle():
    code = kernel_code(
        "v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[0:1], 0\nglobal_store_dwordx4 v0, v[4:7], s[0:1]", "gfx942"
    )
    ptx = translate(CodeObject.read(code).kernel("test"), SHAPE)
    assert (ptx.count("mma.sync"), ptx.count("shfl")) == (2, 0)


def test_a_matrix_instruction_without_a_translation_is_refused_by_name():
    code = kernel_code("v_mfma_f64_16x16x4_f64 v[8:15], v[0:1], v[2:3], 0", "gfx942")
    with pytest.raises(UnsupportedError, match="cuda engine does not implement v_mfma_f64_16x16x4_f64"):
        translate(CodeObject.read(code).kernel("test"), SHAPE)


@pytest.mark.parametrize(
    "line", ["tensor_load_to_lds s[0:3], s[4:11]", "s_barrier_join 1", "s_barrier_wait -3"]
)
def test_what_only_the_cpu_engine_has_is_refused_by_name(line):
    with pytest.raises(UnsupportedError, match=f"{line.split()[0]} runs only on the cpu engine"):
        translate(CodeObject.read(kernel_code(line, "gfx1250")).kernel("test"), SHAPE)
