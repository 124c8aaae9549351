"""Integer intrinsics, vector types and complex numbers."""

import operator

import numpy as np
import pytest
from support.expressions import check

WORD, WIDE = 2**32 - 1, 2**64 - 1


def signed(x, bits=32):
    return (x + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def nth_set_bit(mask, base, offset):
    places = range(base, 32) if offset > 0 else range(base, -1, -1) if offset else [base]
    found = [place for place in places if mask >> place & 1]
    return found[max(abs(offset), 1) - 1] if len(found) >= max(abs(offset), 1) else -1


def joined(low, high):
    return (high & WORD) << 32 | low & WORD


INTRINSICS = {
    "__popc(a)": lambda a, b, c: (a & WORD).bit_count(),
    "__popcll(a)": lambda a, b, c: a.bit_count(),
    "__clz(a)": lambda a, b, c: 32 - (a & WORD).bit_length(),
    "__clzll(a)": lambda a, b, c: 64 - a.bit_length(),
    "__ffs(a)": lambda a, b, c: (a & -a & WORD).bit_length(),
    "__ffsll(a)": lambda a, b, c: (a & -a).bit_length(),
    "__brev(a)": lambda a, b, c: int(f"{a & WORD:032b}"[::-1], 2),
    "__brevll(a)": lambda a, b, c: int(f"{a:064b}"[::-1], 2),
    "__fns(a, b % 32, int(c % 15) - 7)": lambda a, b, c: nth_set_bit(a, b % 32, c % 15 - 7),
    "__bitextract_u32(a, b, c)": lambda a, b, c: ((a & WORD) >> b % 32) % 2 ** (c % 32),
    "__bitextract_u64(a, b, c)": lambda a, b, c: (a >> b % 64) % 2 ** (c % 64),
    "__bitinsert_u32(a, b, 8, 12)": lambda a, b, c: a & 0xFFF0_00FF | (b & 0xFFF) << 8,
    "__funnelshift_l(a, b, c % 40)": lambda a, b, c: joined(a, b) << c % 40 % 32 >> 32 & WORD,
    "__funnelshift_lc(a, b, c % 40)": lambda a, b, c: joined(a, b) << min(c % 40, 32) >> 32 & WORD,
    "__funnelshift_r(a, b, c % 40)": lambda a, b, c: joined(a, b) >> c % 40 % 32 & WORD,
    "__funnelshift_rc(a, b, c % 40)": lambda a, b, c: joined(a, b) >> min(c % 40, 32) & WORD,
    "__byte_perm(a, b, c)": lambda a, b, c: int.from_bytes(
        [joined(a, b).to_bytes(8, "little")[c >> 4 * n & 7] for n in range(4)], "little"
    ),
    "__hadd(int(a), int(b))": lambda a, b, c: (signed(a) + signed(b)) // 2,
    "__rhadd(a, b)": lambda a, b, c: (signed(a) + signed(b) + 1) // 2,
    "__uhadd(a, b)": lambda a, b, c: ((a & WORD) + (b & WORD)) // 2,
    "__urhadd(a, b)": lambda a, b, c: ((a & WORD) + (b & WORD) + 1) // 2,
    "__sad(a, b, c)": lambda a, b, c: abs(signed(a) - signed(b)) + c & WORD,
    "__usad(a, b, c)": lambda a, b, c: abs((a & WORD) - (b & WORD)) + c & WORD,
    "__mul24(a, b)": lambda a, b, c: signed(signed(a, 24) * signed(b, 24)),
    "__umul24(a, b)": lambda a, b, c: signed((a & 0xFF_FFFF) * (b & 0xFF_FFFF)),
    "__mulhi(a, b)": lambda a, b, c: signed(a) * signed(b) >> 32,
    "__umulhi(a, b)": lambda a, b, c: (a & WORD) * (b & WORD) >> 32,
    "__mul64hi(a, b)": lambda a, b, c: signed(a, 64) * signed(b, 64) >> 64,
    "__umul64hi(a, b)": lambda a, b, c: a * b >> 64,
}


@pytest.mark.parametrize("target", ["gfx942", "gfx1201", "gfx1250"])
def test_integer_intrinsics(engine, target):
    inputs = np.random.default_rng(1).integers(0, 2**64, (3, 256), np.uint64)
    edges = np.array([0, 1, 2**23, 2**31, WORD, 2**32, 2**63, WIDE], np.uint64)
    inputs[:2, :64] = np.array(np.meshgrid(edges, edges)).reshape(2, -1)
    cases = {
        expression: np.array([function(*values) & WIDE for values in inputs.T.tolist()], np.uint64)
        for expression, function in INTRINSICS.items()
    }
    check(target, engine, "uint64_t", inputs, cases, np.uint64)


def test_vector_operators_work_on_each_element(engine):
    a, b, c = inputs = np.random.default_rng(2).integers(1, 16, (3, 128), np.int32)
    names = ("add", "sub", "mul", "floordiv", "mod", "and_", "or_", "xor", "lshift", "rshift")
    cases = {}
    for sign, name in zip(("+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"), names, strict=True):
        function = getattr(operator, name)
        cases |= {
            f"(make_int4(1, 1, 1, a) {sign} int4(c, c, c, b)).w": function(a, b),
            f"(make_int3(c, c, a) {sign} b).z": function(a, b),
            f"(a {sign} make_int2(c, b)).y": function(a, b),
            f"AFTER(make_int1(a), v {sign}= b).x": function(a, b),
        }
    cases |= {
        "(-float2{a, b}).y": -b,
        "(~make_uchar2(a, b))[1]": 255 - b,
        "AFTER(make_short2(a, b), ++v; v++; v--).y": b + 1,
        "double2(make_int2(a, b)).y": b,
        "float4(a).z": a,
        "(make_float2(a, b) * 0.5).y": b / 2,
        "make_int2(a, b) == make_int2(a, c)": b == c,
        "make_int2(a, b) != a": a != b,
    }
    check("gfx942", engine, "int", inputs, cases)


def test_complex_numbers(engine):
    a, b, c = inputs = np.random.default_rng(3).integers(1, 50, (3, 128)).astype(float)
    z, w = a + b * 1j, c + a * 1j
    results = {"hipCadd(Z, W)": z + w, "hipCsub(Z, W)": z - w, "hipCmul(Z, W)": z * w, "hipConj(Z)": z.conj()}
    results |= {"hipCfma(Z, W, Z)": z * w + z, "hipCdiv(hipCmul(Z, W), W)": z}
    cases = {f"hipCreal({text})": value.real for text, value in results.items()}
    cases |= {f"hipCimag({text})": value.imag for text, value in results.items()}
    cases |= {"hipCabs(Z)": np.sqrt(a * a + b * b), "hipCsqabsf(hipComplexDoubleToFloat(Z))": a * a + b * b}
    pairs = {"Z": "make_hipDoubleComplex(a, b)", "W": "make_hipDoubleComplex(c, a)"}
    spelled = {text.translate(str.maketrans(pairs)): value for text, value in cases.items()}
    check("gfx942", engine, "double", inputs, spelled)
