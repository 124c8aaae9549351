"""The tensor DMA builtins, with clang 22's four descriptor groups and clang 23's five."""

import numpy as np
import pytest
from support.expressions import KERNELS

import lanewise as lw
from lanewise.compiler import compile_device
from lanewise.errors import CompileError
from lanewise.isa.code_object import CodeObject

SOURCE = (KERNELS / "tensor_builtins.hip").read_text()
FOUR, FIVE = "-DFIFTH=", "-DFIFTH=Eight{},"
# A function-like macro leaves a name in parentheses alone, so this calls clang's own builtin.
CLANGS_OWN = SOURCE.replace("__builtin_amdgcn_tensor_load_to_lds", "(__builtin_amdgcn_tensor_load_to_lds)")


def loads(source, options):
    kernel = CodeObject.read(compile_device(source, "gfx1250", options)).kernel("copy")
    return [item.modifiers for item in kernel.instructions if item.mnemonic == "tensor_load_to_lds"]


@pytest.mark.parametrize(("form", "level"), [(FOUR, "-O3"), (FIVE, "-O3"), (FIVE, "-O0")])
def test_either_form_moves_the_tile(engine, form, level):
    if (engine, level) == ("cuda", "-O0"):
        pytest.skip("Unoptimised, it has 17,000 instructions, which take minutes to translate for a GPU.")
    source, destination = np.arange(1, 81, dtype=np.int32), np.zeros(80, np.int32)
    module = lw.Device("gfx1250", engine=engine).compile(SOURCE, options=[form, level, "-DPOLICY=0"])
    module["copy"][1, 32](source, destination)
    assert destination.tolist() == [*range(1, 65), *[0] * 16]


@pytest.mark.parametrize("policy", [1, 22, 59])
def test_the_cache_policy_reaches_the_instruction(policy):
    option = f"-DPOLICY={policy}"
    assert loads(SOURCE, [FIVE, option]) == loads(CLANGS_OWN, [FOUR, option])
    assert loads(SOURCE, [FIVE, option]) != loads(SOURCE, [FIVE, "-DPOLICY=0"])


@pytest.mark.parametrize(
    ("target", "policy", "message"),
    [
        ("gfx1250", "64", "constant from 0 to 63"),
        ("gfx1250", "*source", "constant from 0 to 63"),
        ("gfx942", "0", "needs target feature"),
    ],
)
def test_a_call_that_cannot_be_encoded_is_refused(target, policy, message):
    pytest.importorskip("ziglang")
    source = SOURCE.replace("__builtin_amdgcn_s_wait_tensorcnt(0);", "")
    with pytest.raises(CompileError, match=message):
        compile_device(source, target, [FIVE, f"-DPOLICY={policy}"])
