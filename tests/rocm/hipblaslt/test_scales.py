"""Scale modes, packed elements and tiled orders. Each layout is built here from its formula."""

import ml_dtypes
import numpy as np
import pytest
from support.hipblaslt_faces import Matrix, integers, pinned

from lanewise.rocm.hipblaslt import MatmulDesc, MatrixLayout

M, N, K = 130, 20, 160
A, B = integers(M, K, limit=2), integers(N, K, limit=2)
ENCODERS = {
    "f32": lambda powers: (2.0**powers).astype(np.float32),
    "e8m0": lambda powers: (powers + 127).astype(np.uint8),
    "e4m3": lambda powers: (powers + 7).astype(np.uint8) << 3 | np.uint8(powers % 2 * 128),  # With any sign.
    "e5m3": lambda powers: (powers + 15).astype(np.uint8) << 3,
}
BLOCKS = {
    "VEC32_UE8M0": ("e8m0", 1, 32), "VEC16_UE8M0": ("e8m0", 1, 16), "VEC16_UE4M3": ("e4m3", 1, 16),
    "VEC32_UE4M3": ("e4m3", 1, 32), "VEC16_UE5M3": ("e5m3", 1, 16), "VEC32_UE5M3": ("e5m3", 1, 32),
    "VEC128_32F": ("f32", 1, 128), "BLK128x128_32F": ("f32", 128, 128), "BLK32_UE8M0_32_8": ("e8m0", 1, 32),
}  # fmt: skip


def block_scales(mode, values):
    """The codes, with K last, and the scaled values."""
    (kind, rows, depth), (*batch, height, k) = BLOCKS[mode], values.shape
    powers = integers(*batch, -(-height // rows), -(-k // depth), limit=2)
    factors = (2.0**powers).repeat(rows, -2).repeat(depth, -1)[..., :height, :k]
    return ENCODERS[kind](powers), values * factors


def multiply(handle, desc, a, b, *batch):
    d = Matrix(np.zeros((*batch, M, N)))
    handle.matmul(desc, 1, *a, *b, 0, *d, *d)
    return d.values


def test_scalar_scales(handle):
    names = (f"{letter}_scale_pointer" for letter in "abcd")
    desc = MatmulDesc(**{name: pinned([x], "f4") for name, x in zip(names, (2, 3, 5, 0.5), strict=True)})
    d = Matrix(c := integers(M, N))
    handle.matmul(desc, 1, *Matrix(A, "e4m3fnuz"), *Matrix(B.T, "e4m3fnuz"), 1, *d, *d)
    assert (d.values == (6 * A @ B.T + 5 * c) / 2).all()


def test_an_fp8_output_saturates_and_amax_is_taken_before_its_scale(handle):
    amax, d = pinned([0], "f4"), Matrix(np.zeros((M, N)), "e4m3fnuz")
    desc = MatmulDesc(d_scale_pointer=pinned([8], "f4"), amax_d_pointer=amax)
    handle.matmul(desc, 1, *Matrix(A, "e4m3fnuz"), *Matrix(B.T, "e4m3fnuz"), 0, *d, *d)
    assert amax[0] == abs(A @ B.T).max() > 30
    assert (d.values == np.clip(8 * A @ B.T, -240, 240).astype(ml_dtypes.float8_e4m3fnuz).astype(float)).all()


def test_vector_scales_of_which_a_null_one_is_1(handle):
    down, across, a, b = integers(M), integers(N), Matrix(A, "e4m3"), Matrix(B.T, "e4m3")
    desc = MatmulDesc(
        a_scale_mode="outer_vec_32f", b_scale_mode="outer_vec_32f", a_scale_pointer=pinned(down, "f4")
    )
    assert (multiply(handle, desc, a, b) == down[:, None] * (A @ B.T)).all()
    desc.b_scale_pointer = pinned(across, "f4")
    assert (multiply(handle, desc, a, b) == np.outer(down, across) * (A @ B.T)).all()


@pytest.mark.parametrize(
    "modes", [*((mode, mode) for mode in list(BLOCKS)[:-1]), ("BLK128x128_32F", "VEC128_32F")]
)
def test_block_scales_lie_as_their_matrices_do(handle, modes):
    """A is contiguous along M, and B along K."""
    (a_codes, a), (b_codes, b) = block_scales(modes[0], A), block_scales(modes[1], B)
    desc = MatmulDesc(
        a_scale_mode=modes[0],
        b_scale_mode=modes[1],
        a_scale_pointer=pinned(a_codes.T),
        b_scale_pointer=pinned(b_codes),
    )
    assert (multiply(handle, desc, Matrix(A, "e4m3"), Matrix(B.T, "e4m3")) == a @ b.T).all()


def test_each_batch_has_its_scales_unless_the_matrix_is_shared(handle):
    (a_codes, a), (b_codes, b) = (
        block_scales("VEC32_UE8M0", np.stack([A, -A])),
        block_scales("VEC32_UE8M0", B),
    )
    shared = Matrix(B.T, "e4m3")
    shared.layout.batch_count, shared.layout.strided_batch_offset = 2, 0
    desc = MatmulDesc(
        a_scale_mode=2, b_scale_mode=2, a_scale_pointer=pinned(a_codes), b_scale_pointer=pinned(b_codes)
    )
    assert (multiply(handle, desc, Matrix([A, -A], "e4m3", "row"), shared, 2) == a @ b.T).all()


def packed(values, dtype):
    bits = ml_dtypes.finfo(dtype).bits
    codes = values.astype(dtype).view(np.uint8).reshape(-1, 1)
    return pinned(np.packbits(np.unpackbits(codes, axis=1, count=bits, bitorder="little"), bitorder="little"))


def swizzled(codes):
    (f, s), blocks = np.indices(codes.shape), codes.shape[1] + -codes.shape[1] % 8
    stored = np.full((len(codes) + -len(codes) % 32) * blocks, 127, np.uint8)
    stored[f // 32 * 32 * blocks + s // 8 * 256 + s % 4 * 64 + f % 16 * 4 + s % 8 // 4 * 2 + f % 32 // 16] = (
        codes
    )
    return stored


@pytest.mark.parametrize(
    "dtype, mode",
    [
        (ml_dtypes.float4_e2m1fn, "VEC32_UE8M0"),
        (ml_dtypes.float4_e2m1fn, "BLK32_UE8M0_32_8"),
        (ml_dtypes.float6_e2m3fn, "VEC32_UE8M0"),
        (ml_dtypes.float6_e3m2fn, "VEC32_UE8M0"),
    ],
)
def test_mx_operands(handle, dtype, mode):
    (a_codes, a), (b_codes, b) = block_scales(mode, A), block_scales(mode, B)
    a_scales, b_scales = (pinned(swizzled(codes) if "BLK" in mode else codes) for codes in (a_codes, b_codes))
    desc = MatmulDesc(
        transa="T", a_scale_mode=mode, b_scale_mode=mode, a_scale_pointer=a_scales, b_scale_pointer=b_scales
    )
    operands = ((packed(x, dtype), MatrixLayout(dtype, K, len(x), K)) for x in (A, B))
    assert (multiply(handle, desc, *operands) == a @ b.T).all()


def tiled(values, dtype, depth):
    (f, k), padded = np.indices(values.shape), K + -K % (4 * depth)
    stored = np.zeros((len(values) + -len(values) % 16) * padded)
    stored[f // 16 * 16 * padded + k // depth * 16 * depth + f % 16 * depth + k % depth] = values
    data = packed(stored, dtype) if depth == 32 else pinned(stored, dtype)
    return data, MatrixLayout(dtype, K, len(values), 0, f"COL16_4R{depth}")


@pytest.mark.parametrize(
    "dtype, depth",
    [(np.float32, 4), (np.float16, 8), (ml_dtypes.float8_e4m3fnuz, 16), (ml_dtypes.float4_e2m1fn, 32)],
)
def test_tiled_orders(handle, dtype, depth):
    assert (
        multiply(handle, MatmulDesc(transa="T"), tiled(A, dtype, depth), tiled(B, dtype, depth)) == A @ B.T
    ).all()
