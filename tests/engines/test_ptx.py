"""With or without a GPU, kernels become PTX that NVIDIA's assembler accepts."""

import random
from pathlib import Path

import llvmlite.binding
import pytest
from support.random_instructions import samples
from support.wave import kernel_code

from lanewise.compiler import compile_device
from lanewise.engines.cuda.context import Shape
from lanewise.engines.cuda.ptx import emit, translate
from lanewise.errors import UnsupportedError
from lanewise.host.cuda import assemble_ptx
from lanewise.isa.code_object import CodeObject
from lanewise.isa.decoding import decode, mnemonics
from lanewise.isa.effects import effects
from lanewise.isa.instruction import Flow
from lanewise.targets import TARGETS, find_target

EXAMPLES = Path(__file__).parents[2] / "examples"
SHAPE = Shape((256, 1, 1), scratch_bytes=1024, lds_bytes=None)
# With random operands, these would change what the instructions after them mean.
SETS_STATIC_STATE = (
    "s_setreg",
    "s_set_gpr_idx",
    "s_set_vgpr",
    "s_setvskip",
    "s_round_mode",
    "s_denorm_mode",
    "s_trap",
    "s_code_end",
)


def code_object(path, target):
    return CodeObject.read(compile_device(path.read_text(), find_target(target), [f"-I{path.parent}"]))


@pytest.mark.parametrize("target", ["gfx942", "gfx1201", "gfx1250"])
def test_ordinary_kernels_assemble(target):
    compiled = code_object(Path(__file__).parent / "kernels/ordinary.hip", target)
    for name in compiled.kernel_names:
        assert assemble_ptx(translate(compiled.kernel(name), SHAPE).ptx, 80).startswith(b"\x7fELF")


@pytest.mark.parametrize(
    "name, target",
    [("mfma_gemm", "gfx942"), ("wmma_gemm", "gfx1100"), ("wmma_gemm", "gfx1201"), ("wmma_gemm", "gfx1250")],
)
def test_the_examples_use_tensor_cores(name, target):
    ptx = translate(code_object(EXAMPLES / f"{name}.hip", target).kernel(name), SHAPE).ptx
    assert "mma.sync.aligned.m16n8k16" in ptx
    assert assemble_ptx(ptx, 90).startswith(b"\x7fELF")


def test_a_16x16x16_mfma_needs_no_shuffle():
    code = kernel_code(
        "v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[0:1], 0\nglobal_store_dwordx4 v0, v[4:7], s[0:1]", "gfx942"
    )
    ptx = translate(CodeObject.read(code).kernel("test"), SHAPE).ptx
    assert (ptx.count("mma.sync"), ptx.count("shfl")) == (2, 0)


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_every_instruction_that_has_a_meaning_is_emitted(target):
    """A name that targets share is tried on the first of them. LLVM checks that the result is well formed."""
    earlier = {name for other in TARGETS[: TARGETS.index(target)] for name in mnemonics(other)}
    lines, refused = {}, set()
    for _, data in samples(target, target.wave_size, random.Random(3)):
        instruction = decode(data, 0, target, target.wave_size)
        name = instruction.mnemonic
        if name in earlier or name in lines or name.startswith(SETS_STATIC_STATE):
            continue
        try:
            effects(instruction, target, target.wave_size)  # This is all that the cpu engine asks of it.
        except UnsupportedError:
            refused.add(name)
            continue
        if instruction.flow is Flow.NEXT:
            lines[name] = ".byte " + ", ".join(map(str, data))
    assert len(lines) > 30 and len(refused - lines.keys()) < 80
    kernel = CodeObject.read(kernel_code("\n".join(lines.values()), target)).kernel("test")
    assert {instruction.mnemonic for instruction in kernel.instructions} >= lines.keys()
    llvmlite.binding.parse_assembly(str(emit(kernel, SHAPE)[0])).verify()
