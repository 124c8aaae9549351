"""A mistake raises at the line marked `here`, and says what would work."""

import linecache
import re

import numpy as np
import pytest

import lanewise as lw
from lanewise import tile
from lanewise.errors import TileError, TrapError
from lanewise.tile import Const, Ptr, f16, f32, fp4, i8, i32, u32

MISTAKES, TRAPS = [], []
COUNT = 0


def refused(message, target="gfx942"):
    return lambda body: MISTAKES.append(pytest.param(body, message, target, id=body.__name__))


def trapped(message):
    return lambda body: TRAPS.append((body, message))


@refused(r"gfx1100 has no 32x32x8 matrix .* gfx942 and gfx950 can do it.*wave=\(16, 16, 16\)", "gfx1100")
def shape_the_target_lacks(x, n):
    tile.tiled_mma(f16, f16, f32, wave=(32, 32, 8))  # here


@refused("gfx942 has no .* fp4 × fp4 .* scaled in blocks of 32; gfx950 and gfx1250 can")
def types_the_target_lacks(x, n):
    tile.tiled_mma(fp4, fp4, f32, scale_block=32)  # here


@refused("gfx950 does.\nFor 16x16 fp8 on gfx942, use v_mfma_f32_16x16x32_fp8_fp8")
def instruction_the_target_lacks(x, n):
    tile.instruction("v_mfma_f32_16x16x128_f8f6f4")  # here


@refused("not established. Use v_swmmac_f32_16x16x64_bf16", "gfx1250")
def instruction_with_an_unknown_result(x, n):
    tile.instruction("v_swmmac_bf16f32_16x16x64_bf16")  # here


@refused("gfx1100 has no fp8", "gfx1100")
def format_the_target_lacks(x, n):
    tile.cast(x[0], tile.fp8)  # here


@refused("gfx942 has no transposing load of f16; gfx950 and gfx1250 can do it. Use load")
def transpose_the_target_lacks(x, n):
    tile.smem(f16, 256).tr_load(0)  # here


@refused("An e8m0 is a power of two, not 127. A scale of one is 1", "gfx950")
def scale_given_as_its_code(x, n):
    tile.tiled_mma(fp4, fp4, f32, scale_block=32)(1, 1, a_scale=127, b_scale=127)  # here


@refused("f32 is due here, not one wave's partial sums .* mma.sum_over_k gives their total")
def partial_sums_are_stored(x, n):
    mma = tile.tiled_mma(f16, f16, f32, tile=(1, 1, 2), wave_id=n)
    x.store(mma(1, 1), mma.partition_c())  # here


@refused("mma.sum_over_k gives their total")
def partial_sums_are_computed_with(x, n):
    return tile.tiled_mma(f16, f16, f32, tile=(1, 1, 2), wave_id=n)(1, 1) + 1  # here


@refused("`is` compares Python objects, so a run-time boolean is never True. Use ==")
def identity_of_a_run_time_value(x, n):
    return (n > 1) is True  # here


@refused(r"== takes numbers, not \[0, 1\]. Use tile.f32")
def vector_compared_with_a_list(x, n):
    return x.load(0, vec=2) == [0, 1]  # here


@refused(r"takes 4 waves, and the kernel has 1. Use @tile.kernel\(waves=4\)")
def too_few_waves(x, n):
    tile.tiled_mma(f16, f16, f32, tile=(2, 2, 1))  # here


@refused(r"`a` must be f16\[4\], and this is a run-time f32\[4\]")
def operand_of_another_type(x, n):
    tile.tiled_mma(f16, f16, f32)(x.load(0, vec=4), 0)  # here


@refused("vec=4 does not divide the 6 elements that a thread holds. Use vec=1, 2 or 3")
def width_that_does_not_divide(x, n):
    x.load(tile.layout(6), vec=4)  # here


@refused("vec=2 needs .* side by side.* Use vec=1")
def width_across_a_stride(x, n):
    x.load(tile.layout(4, stride=n), vec=2)  # here


@refused("vec=4 is 16 bytes of f32, and this access moves 4. Use vec=1")
def async_width_the_target_lacks(x, n):
    tile.gmem(x).async_load(tile.smem(f32, 256), 0, 0, vec=4)  # here


@refused(
    "40000 bytes of LDS, and gfx942 has 25536 .* at most 6384 elements, or compile for gfx950 or gfx1250"
)
def too_much_lds(x, n):
    tile.smem(f32, 10000)
    tile.smem(f32, 10000)  # here


@refused("outside its 8 elements of LDS")
def past_the_end_of_lds(x, n):
    (tile.smem(f32, 8) + 6).load(0, vec=4)  # here


@refused(r"p factors \[8, 4\] cover 32 threads, and the workgroup has 64")
def adaptor_for_other_threads(x, n):
    tile.Adaptor([tile.p(8)], [tile.p(4)]).layout()  # here


@refused("must be known at compile time.*Const parameter")
def run_time_size(x, n):
    tile.smem(f32, n)  # here


@refused("does not mix f32 and i32. Use tile.cast")
def mixed_types(x, n):
    x[0] + n  # here


@refused("does not mix i32 and u32")
def mixed_signs(x, n):
    x[0] = n < u32(n)  # here


@refused("0.5 is a float, and i32 is due")
def float_with_an_integer(x, n):
    n * 0.5  # here


@refused("takes floats, not i32.*//")
def true_division(x, n):
    n / 2  # here


@refused("4294967296 does not fit i32")
def constant_too_large(x, n):
    n + 2**32  # here


@refused(r"f32 is due here, and this is a run-time f16. Use tile.cast\(value, tile.f32\)")
def store_of_another_type(x, n):
    x[0] = f16(1)  # here


@refused(r"A vector of 4 is due here, or a scalar, and this is a run-time f32\[2\]")
def lengths_differ(x, n):
    x.load(0, vec=4) + x.load(0, vec=2)  # here


@refused(r"no end to count from, so \[-1\]")
def negative_index(x, n):
    x[-1] = 0  # here


@refused(r"v = v.replace\(index, value\)")
def assignment_into_a_vector(x, n):
    f32.zeros(4)[0] = 1  # here


@refused("`value` is not set on every path through the run-time `if`")
def set_in_one_branch(x, n):
    if n:
        value = 1.0
    x[0] = value  # here


@refused("`i` is not set on every path through the run-time `for`")
def set_only_in_a_loop(x, n):
    for i in range(n):
        x[i] = 0
    x[i] = 1  # here


@refused("`value` differs .* does not mix f32 and i32")
def branches_give_two_types(x, n):
    if n:  # noqa: SIM108
        value = x[0]
    else:
        value = n
    x[0] = value  # here


@refused(r"`best` differs .* tile.f32\(0\)")
def loop_changes_a_type(x, n):
    best = 0
    for i in range(n):  # here
        if best == 0:
            x[1] = 1
        best = x[i]


@refused("`mode` differs .* 'a' on one")
def python_object_chosen_at_run_time(x, n):
    mode = "b"
    if n:
        mode = "a"
    x[0] = mode == "a"  # here


@refused("`items` is a Python object, and changes inside the run-time `if`")
def list_grows_in_a_branch(x, n):
    items = []
    if n:
        items.append(1)  # here


@refused("`sums` is a Python object, and changes inside the run-time `for`.*tile.unroll")
def list_element_set_in_a_loop(x, n):
    sums = [[f32(0)]]
    for i in range(n):
        sums[0][0] += x[i]  # here


@refused("`items` is a Python object")
def list_shrinks_in_a_conditional_expression(x, n):
    items = [1, 2]
    x[0] = items.pop() if n else 0  # here


@refused("`items` .* changes inside code that the run-time `break` at line")
def list_grows_after_a_break(x, n):
    items = []
    for j in tile.unroll(4):
        if j == n:
            break
        items.append(j)  # here


@refused("`items` .* changes inside code that the run-time `return` at line")
def list_grows_after_a_return(x, n):
    def collect(items):
        if n:
            return
        items.append(1)  # here

    items = []
    collect(items)


@refused("`items` .* changes inside the `else` of the run-time `for`")
def list_grows_in_a_loops_else(x, n):
    items = []
    for _ in range(n):
        break
    else:
        items.append(1)  # here


@refused(r"A list that run-time control flow has chosen cannot change. Change a copy: list\(")
def chosen_list_changes(x, n):
    first = chosen = [1, 2]
    if n:
        chosen = [3, 4]
    chosen[0] = 9  # here
    x[0] = first[0]


@refused("`items` .* the run-time `break`")
def list_changes_after_a_break_took_it(x, n):
    items = [0]
    for i in range(n):
        items = [0]
        if x[i]:
            break
        items[0] = 1  # here
    x[0] = items[0]


class State:
    count = 0


@refused("`state` is a Python object")
def attribute_set_in_a_branch(x, n):
    state = State()
    if n:
        state.count = 1  # here


@refused("`table` is a Python object")
def array_changed_in_a_branch(x, n):
    table = np.zeros(2)
    if n:
        table[0] = 1  # here


@refused("`COUNT` is a Python object")
def global_set_in_a_branch(x, n):
    global COUNT
    if n:  # here
        COUNT = object()


@refused("`total` is a Python object")
def closure_sets_a_variable_in_a_loop(x, n):
    total = 0

    def add():
        nonlocal total
        total += 1  # here

    for _ in range(n):
        add()


@refused("iterator was made outside the run-time `for`")
def iterator_advances_in_a_loop(x, n):
    weights = iter((1, 2))
    for i in range(n):
        x[i] = next(weights)  # here


@refused("raised under a run-time condition")
def exception_caught_around_a_branch(x, n):
    try:
        if n:
            raise KeyError  # here
    except KeyError:
        x[0] = 1


@refused("through a `finally`")
def return_through_finally(x, n):
    try:  # here
        return
    finally:
        x[0] = 1


@refused("Python needs a number here.*tile.unroll")
def list_indexed_at_run_time(x, n):
    for i in range(2):
        x[i] = [1, 2][i]  # here


@refused("Python needs the truth of a run-time boolean")
def comprehension_filtered_at_run_time(x, n):
    return [i for i in range(4) if i < n]  # here


@refused(r"truth of a run-time boolean\[4\] is ambiguous")
def vector_as_a_test(x, n):
    if x.load(0, vec=4) > 0:  # here
        pass


@tile.kernel
def call(x: Ptr[f32], n: i32, body: Const[object]):
    body(x, n)


@pytest.mark.parametrize("body, message, target", MISTAKES)
def test_a_mistake_is_refused_at_its_line(body, message, target):
    with pytest.raises(TileError, match=message) as raised:
        call.compile(target, body=body)
    error = raised.value
    assert str(error).startswith(f"{__file__}:{error.line}: ")
    assert linecache.getline(error.file, error.line).endswith("# here\n")


# In these, n is 3.


@trapped("i32 overflows")
def product_overflows(x, n):
    x[0] = f32(n * 2**30)  # here


@trapped("u32 overflows")
def unsigned_goes_below_zero(x, n):
    x[0] = f32(u32(n) - 4)  # here


@trapped("i32 overflows")
def shift_loses_bits(x, n):
    x[0] = f32(n << 30)  # here


@trapped("does not fit i8")
def cast_loses_bits(x, n):
    x[0] = f32(i8(n * 100))  # here


@trapped("does not fit i32")
def infinity_to_an_integer(x, n):
    x[0] = f32(i32(1 / f32(n - 3)))  # here


@trapped("divided by zero")
def zero_divisor(x, n):
    x[0] = f32(7 % (tile.thread_id() - n))  # here


@trapped("outside a vector of 2")
def index_past_a_vector(x, n):
    x[0] = x.load(0, vec=2)[n]  # here


@trapped("outside a vector of 4")
def constant_index_past_a_vector_ahead_of_another_check(x, n):
    x[0] = f32(x.view(i32).load(0, vec=4)[i32(7)] + n)  # here


@trapped("the assertion fails")
def false_assertion(x, n):
    assert tile.thread_id() != n  # here


@trapped("`where` splits a vector of 4")
def predicate_cuts_a_vector(x, n):
    x.store(0, 0, vec=4, where=lambda i: i < n)  # here


@trapped("`where` splits a vector of 4")
def predicate_has_a_gap_inside_a_vector(x, n):
    x.store(0, 0, vec=4, where=lambda i: i != n - 1)  # here


@trapped("a thread's elements in gmem span 1 GiB")
def rows_so_far_apart_that_they_would_wrap(x, n):
    tile.gmem(x, 4).store(0, tile.layout(2, stride=(n - 2) << 30))  # here


@trapped("an end of gmem cuts a vector of 2")
def range_starts_inside_a_vector(x, n):
    x[0] = tile.gmem(x + 1).load(n - 4, vec=2)[1]  # here


@trapped("an end of gmem cuts a vector of 4")
def range_cuts_a_vector(x, n):
    x[0] = f32(tile.gmem(x.view(f16), n).load(0, vec=4)[2])  # here


@trapped("an end of gmem cuts a vector of 4")
def range_cuts_a_misaligned_vector(x, n):
    x[0] = f32(tile.gmem(x.view(f16), 8).load(n + 2, vec=4)[2])  # here


@trapped("splits a byte")
def odd_offset_into_fp4(x, n):
    x[0] = f32(x.view(fp4).load(n, vec=2))[0]  # here


@trapped("wave_max needs every lane")
def reduction_in_part_of_a_wave(x, n):
    if tile.lane_id() < n:
        x[0] = tile.wave_max(x[1])  # here


@trapped("a matrix instruction needs every lane")
def product_in_part_of_a_wave(x, n):
    for _ in range(tile.lane_id(), n):
        x[0] = tile.tiled_mma(f16, f16, f32)(f16(x[1]), 1)[0]  # here


@tile.kernel
def call_one(x: Ptr[f32], n: i32, chosen: i32):
    for number, (body, _) in enumerate(TRAPS):
        if chosen == number:
            body(x, n)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_a_run_time_check_names_its_line_and_reason(target):
    for number, (body, message) in enumerate(TRAPS):
        with pytest.raises(TrapError, match=f"{re.escape(message)}.*\n.*# here") as raised:
            call_one[lw.Device(target), 1](np.zeros(4, np.float32), 3, number)
        assert str(raised.value).startswith(f"{__file__}:"), body


def test_cdna_cannot_scatter_an_async_load():
    def scatter(x, n):
        tile.gmem(x).async_load(tile.smem(f32, 256), 0, tile.thread_id() * n)

    with pytest.raises(TrapError, match="side by side"):
        call[lw.Device("gfx942"), 1](np.zeros(4, np.float32), 3, scatter)


def test_integers_wrap_where_that_is_asked_for(engine):
    @tile.kernel
    def mix(out: Ptr[u32], n: u32):
        with tile.wrapping():
            out[0] = n * 2654435761 + u32(-i32(n))

    @tile.kernel(checked=False)
    def unchecked(out: Ptr[u32], n: u32):
        out[0] = n * 2654435761 + u32(-i32(n))

    for kernel in mix, unchecked:
        out = np.zeros(1, np.uint32)
        kernel[lw.Device(engine=engine), 1](out, 1000)
        assert out[0] == (1000 * 2654435761 - 1000) % 2**32
        assert "s_trap" not in kernel.compile("gfx942").isa
