import math
import operator

import numpy as np
import pytest

from lanewise import ir
from lanewise.ir import Pointer, f32, f64, i32, i64, u8, u32, u64


def apply(function, kinds, result, *arrays, width=8):
    """`function` over arrays, `width` elements at a time."""
    inputs = [np.array(array, ir.numpy_dtype(kind)) for array, kind in zip(arrays, kinds, strict=True)]
    output = np.zeros(len(inputs[0]), ir.numpy_dtype(result))

    def each(table: Pointer, out: Pointer, count: i64) -> None:
        with ir.loop(count, step=width) as i:
            places = [(table + 8 * n).load(Pointer) + i * (kind.bits // 8) for n, kind in enumerate(kinds)]
            values = [place.load(kind, width) for place, kind in zip(places, kinds, strict=True)]
            (out + i * (result.bits // 8)).store(function(*values))

    table = np.array([array.ctypes.data for array in inputs], np.uint64)
    ir.jit(each)(table.ctypes.data, output.ctypes.data, len(output))
    return output.tolist()


@pytest.mark.parametrize("width", [1, 8])
@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.xor])
def test_integer_arithmetic_wraps(operation, width):
    a, b = np.random.default_rng(0).integers(0, 2**32, (2, 64)).tolist()
    expected = [operation(x, y) % 2**32 for x, y in zip(a, b, strict=True)]
    assert apply(operation, [u32, u32], u32, a, b, width=width) == expected


def test_a_shift_takes_its_amount_modulo_the_size():
    amounts = [0, 1, 31, 32, 33, 63, 64, 2**32 - 1]
    assert apply(lambda n: 3 << n, [u32], u32, amounts) == [(3 << n % 32) % 2**32 for n in amounts]


def test_division_never_traps():
    a, b = [7, -7, 7, -(2**31)], [2, 2, 0, -1]
    assert apply(operator.floordiv, [i32, i32], i32, a, b, width=1) == [3, -3, 7, -(2**31)]


@pytest.mark.parametrize("source", [f32, f64])
@pytest.mark.parametrize("kind", [u8, i32, u32, i64, u64])
def test_float_to_integer_truncates_and_saturates(source, kind):
    finite = [-1.75, 200.5, 2.0**31, -(2.0**63), 2.0**64]
    expected = [min(max(int(x), kind.lowest), kind.highest) for x in finite]
    values = [*finite, math.inf, -math.inf, math.nan]
    assert apply(lambda x: x.to(kind), [source], kind, values) == [*expected, kind.highest, kind.lowest, 0]


def test_a_product_is_not_fused_into_a_sum():
    x = [1 + 2.0**-12] * 8
    assert apply(lambda a: a * a - 1, [f32], f32, x)[0] == 2.0**-11
    assert apply(lambda a: a.fma(a, -1), [f32], f32, x)[0] == 2.0**-11 + 2.0**-24


def test_vectors_concatenate_in_order():
    def rotate(v):
        return ir.concatenate([v.shuffle([2, 3]), v.shuffle([4, 5]), ir.concatenate([v[0], v[1]])])

    assert apply(rotate, [u32], u32, range(6), width=6) == [2, 3, 4, 5, 0, 1]


def test_types_do_not_mix_silently():
    with pytest.raises(TypeError, match="Expected u32, got i32"):
        apply(operator.add, [u32, i32], u32, [0], [0], width=1)


def test_branches_and_variables():
    def collatz_steps(start: u64) -> u32:
        n, steps = ir.Variable(start), ir.Variable(u32(0))
        with ir.forever() as loop:
            loop.exit_if(n.value == 1)
            with ir.when(n.value.bit(0)) as odd:
                n.value = 3 * n.value + 1
            with odd.otherwise():
                n.value //= 2
            steps.value += 1
        return steps.value

    assert ir.jit(collatz_steps)(27) == 111


def test_python_and_emitted_code_agree_on_a_struct():
    class Sample(ir.Struct):
        flag = ir.Field(u8)
        total = ir.Field(f64)
        parts = ir.Array(u32, 3)

    def add(samples: Pointer) -> None:
        second = Sample.element(samples, 1)
        second.total += (second.parts + 8).load(u32).to(f64)

    samples = np.zeros(2, Sample.dtype)
    samples[1] = (1, 0.5, [1, 2, 3])
    ir.jit(add)(samples.ctypes.data)
    assert samples["total"].tolist() == [0, 3.5]


def test_a_call_to_an_unlisted_function_is_refused():
    def sine(x: f32) -> f32:
        return ir.call("sinf", f32, x)

    with pytest.raises(RuntimeError, match="needs sinf"):
        ir.jit(sine)
