"""Each function here runs as plain Python and inside a kernel, and the two must agree."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

import lanewise as lw
from lanewise import tile
from lanewise.tile import Const, Ptr, f32, i32


def division(x, y):
    return (
        x // (y or 3) * 1000
        + x % (y or -3) * 100
        + x // 4
        + x % 8
        + x // 7
        + x % 7
        + x // -2
        + divmod(9, y or 1)[1]
    )


def shifts(x, y):
    return (
        (x >> 40) + (x >> abs(y) * 9) + (x << abs(y)) + (1 << abs(y)) + (~x & 6 ^ y | 16) + (0 << abs(x) * 9)
    )


def branches(x, y):
    if x < 0:
        result = 1
    elif x == y:
        result = y
    elif not x & 1:
        return -7
    else:
        result = 2
    return result


def boolean_operators(x, y):
    return (x and y) * 100 + (x or y) * 10 + (y != 0 and x // y > 1) + (not x) + (x > 0) + (y > 0) + bool(x)


def conditional_expressions(x, y):
    return (x // y if y else 99) + (5 if -3 < x <= y < 4 else 6 if x and y > 1 else 7)


def early_exits(x, y):
    total = 0
    for i in range(x + 9):
        if i == y:
            continue
        for j in range(i):
            if j > 3:
                break
            total += j
        else:
            total += 100
        if total > 420:
            return -total
        if i > 10:
            break
    else:
        total += 1000
    return total


def ranges(x, y):
    total = last = 0
    for i in range(x, y, -2):
        total += i
    for last in range(y, x * 3, y or 5):
        total += last
    for i in range(2**31 - 3, 2**31 - 1, 5):
        total += i & 1
    return total * 100 + last


def counter_is_assigned(x, y):
    total = 0
    for i in range(x):
        i *= 2
        x -= 1
        total += i
    return total + x + y


def collatz(x, y):
    steps, x = 0, abs(x * y) + 1
    while x != 1:
        x = x // 2 if x % 2 == 0 else 3 * x + 1
        steps += 1
    return steps


def whiles(x, y):
    done, count = False, 0
    while not done:
        count += 1
        done = count > x
    while True:
        count += 2
        if count > y:
            break
    i = 0
    while i < 100:
        count += x
        i += 1
    while (y := y - 1) > 0:
        count += y
    else:  # noqa: PLW0120, RUF100
        count += y
    return count


def unrolled_with_exits(x, y):
    total = 0
    for weight in (3, 5, 7, 11):
        if weight == 5:
            continue
        if x > weight - 4:
            continue
        if y > weight - 6:
            break
        total += weight
    return total


class Pair(NamedTuple):
    low: int
    high: int


def structures(x, y):
    pair, listed, named = Pair(x, 1), [0, y], {"a": 1}
    for _ in range(y):
        pair = Pair(pair.high, pair.low + pair.high)
        listed = [item + 1 for item in listed]
        named = {"a": named["a"] * 2}
    return pair.low + listed[0] * 10 + listed[1] + named["a"]


def swaps(x, y):
    for _ in range(abs(x)):
        x, y = y, x
    return x * 10 + y


def temporaries_may_change_type(x, y):
    scratch = "text"
    for i in range(x):
        scratch = (i, i)
        y += scratch[1]
    if x:
        scratch = 1.5
    return y


def closures(x, y):
    total = 0

    def add(amount):
        nonlocal total
        if amount > 0:
            total += amount

    def read():
        return total

    add(x)
    add(y)
    for _ in range(3):
        total = total + read()
    return total


class Clamp:
    def __init__(self, limit):
        self.__limit = limit

    def __call__(self, x):
        if x > self.__limit:
            return self.__limit
        return x

    def negative(self, x):
        return self(x) if x < 0 else 0


class Doubled(Clamp):
    def negative(self, x):
        if x == -1:
            return 50
        return 2 * super().negative(x)


sign = lambda x: -1 if x < 0 else 1  # noqa: E731


def callables(x, y):
    return Clamp(2)(x) + Doubled(-3).negative(y) * 10 + functools.partial(branches, x)(y) + sign(y)


def power(x, exponent):
    return 1 if exponent == 0 else x * power(x, exponent - 1)


def builtins(x, y):
    return (
        min(x, y, 2)
        + 10 * max([x, 0])
        + any(v > 2 for v in (x, y))
        + all([x, y])
        + sum([x, y])
        + x**2
        + power(y, 3)
    )


def local_lists(x, y):
    if x > y:
        items = []
        for weight in (1, 2):
            items.append(weight * x)
        y = sum(items)
    return y


def local_list_after_a_return(x, y):
    items = [x]
    if y < 0:
        return 0
    items.append(y)
    return sum(items)


def handled_at_compile_time(x, y):
    try:
        if x > 0:
            return 1
    except BaseException:
        return 2
    try:
        return {}["absent"]
    except KeyError:
        return y


CASES = [
    division, shifts, branches, boolean_operators, conditional_expressions, early_exits, ranges,
    counter_is_assigned, collatz, whiles, unrolled_with_exits, structures, swaps, temporaries_may_change_type,
    closures, callables, builtins, local_lists, local_list_after_a_return, handled_at_compile_time,
]  # fmt: skip
PAIRS = list(itertools.product(range(-8, 8), range(-4, 4)))


@tile.kernel(threads=len(PAIRS))
def apply(pairs: Ptr[i32], out: Ptr[i32], functions: Const[tuple]):
    x, y = pairs.load(2 * tile.thread_id(), vec=2)
    for row, function in enumerate(functions):
        out[row * len(PAIRS) + tile.thread_id()] = function(x, y)


def test_a_kernel_computes_what_python_does(engine):
    out = np.zeros((len(CASES), len(PAIRS)), np.int32)
    apply[lw.Device(engine=engine), 1](np.array(PAIRS, np.int32), out, tuple(CASES))
    for function, row in zip(CASES, out, strict=True):
        assert row.tolist() == [function(*pair) for pair in PAIRS], function.__name__


def test_memory_and_layouts_can_be_chosen_at_run_time(engine):
    @tile.kernel(threads=64)
    def rotate(x: Ptr[f32], y: Ptr[f32], rounds: i32):
        me = tile.thread_id()
        front, back = tile.smem(f32, 64), tile.smem(f32, 64)
        source = tile.gmem(x, 64) if rounds % 2 else tile.gmem(y, 64)
        place, held = tile.layout(1).at(me), f32.zeros(4)
        front.store(source.load(place), place)
        for i in range(rounds):
            tile.barrier()
            back[me] = front[(me + 1) % 64]
            front, back = back, front
            place += 64
            held = held.replace(i, held[i - 1] + 1)
        y.store(front[me] + held[rounds - 1] * 1000, place)

    x, y = np.arange(64, dtype=np.float32), np.zeros((4, 64), np.float32)
    rotate[lw.Device(engine=engine), 1](x, y, 3)
    assert y[3].tolist() == (np.roll(x, -3) + 3000).tolist()
    assert not y[:3].any()


def test_the_test_of_a_while_runs_once_a_round(engine):
    @tile.kernel
    def drain(counter: Ptr[i32], taken: Ptr[i32]):
        if tile.thread_id() > 0:
            return
        while (ticket := counter.atomic_add(1)) < 5:
            taken[ticket] = 1

    counter, taken = np.zeros(1, np.int32), np.zeros(6, np.int32)
    drain[lw.Device(engine=engine), 1](counter, taken)
    assert (counter[0], taken.tolist()) == (6, [1, 1, 1, 1, 1, 0])


def test_a_variable_passes_hundreds_of_branches_unread():
    @tile.kernel
    def last_below(out: Ptr[i32], n: i32):
        best = -1
        for j in tile.unroll(300):
            if j < n:
                best = j
        out[0] = best

    out = np.zeros(1, np.int32)
    last_below[lw.Device(), 1](out, 123)
    assert out[0] == 122
