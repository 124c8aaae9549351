"""A plain Triton matmul, c = a × bᵀ, built for an AMD target. It needs Triton, but no AMD GPU."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

from lanewise.targets import find_target


@triton.jit
def matmul(a, b, c, m, n, k, TILE: tl.constexpr, TILE_K: tl.constexpr):
    rows = tl.program_id(1) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(0) * TILE + tl.arange(0, TILE)
    depths = tl.arange(0, TILE_K)
    a += rows[:, None] % m * k + depths[None, :]
    b += columns[None, :] % n * k + depths[:, None]
    sums = tl.zeros((TILE, TILE), tl.float32)
    for done in range(0, k, TILE_K):
        left = tl.load(a + done, depths[None, :] < k - done, 0)
        sums = tl.dot(left, tl.load(b + done, depths[:, None] < k - done, 0), sums)
    tl.store(c + rows[:, None] * n + columns[None, :], sums, (rows[:, None] < m) & (columns[None, :] < n))


def build(target, tile, tile_k=64, waves=4):
    """The code object, and its bytes of LDS. The hints are those that Triton finds for ordinary tensors."""
    types = {"a": "*fp16", "b": "*fp16", "c": "*fp32", "m": "i32", "n": "i32", "k": "i32"}
    hints = {
        (place,): [["tt.divisibility", 16], *[["tt.pointer_range", 32]] * kind.startswith("*")]
        for place, kind in enumerate(types.values())
    }
    constants = {"TILE": tile, "TILE_K": tile_k}
    source = triton.compiler.ASTSource(
        matmul, types | dict.fromkeys(constants, "constexpr"), constants, hints
    )
    built = triton.compile(
        source, GPUTarget("hip", target, find_target(target).wave_size), {"num_warps": waves}
    )
    return built.asm["hsaco"], built.metadata.shared
