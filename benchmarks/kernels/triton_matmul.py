"""examples/tiled_gemm.py in Triton, with the same block, for the compile-time benchmark."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def fill(out):
    tl.store(out + tl.arange(0, 64), 1.0)


@triton.jit
def matmul(a, b, c, m, n, k):
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    columns = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    along = tl.arange(0, 32)
    sums = tl.zeros((64, 64), tl.float32)
    for k0 in range(0, k, 32):
        a_part = tl.load(a + rows * k + k0 + along[None, :], mask=rows < m, other=0.0)
        b_part = tl.load(b + columns * k + k0 + along[:, None], mask=columns < n, other=0.0)
        sums = tl.dot(a_part, b_part, sums)
    tl.store(c + rows * n + columns, sums, mask=(rows < m) & (columns < n))


def compile_fill(target):
    return triton.compile(ASTSource(fill, {"out": "*fp32"}), GPUTarget("hip", target.name, target.wave_size))


def compile_matmul(target):
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp32", "m": "i32", "n": "i32", "k": "i32"}
    aligned = {(place,): [["tt.divisibility", 16]] for place in (0, 1, 2, 5)}
    source = ASTSource(matmul, signature, attrs=aligned)
    return triton.compile(source, GPUTarget("hip", target.name, target.wave_size)).asm["hsaco"]
