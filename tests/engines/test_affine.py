"""Wherever the conditions of an affine form hold, it must give what the vector code itself computes."""

import operator

import numpy as np
import pytest

from lanewise import ir
from lanewise.engines.cpu.traces.affine import Affine, Analysis
from lanewise.ir import Bool, Fragment, Pointer, i32, i64, select, u32, u64

LANES, SCALARS, EXPRESSIONS, CASES = 32, 3, 60, 600
CONSTANTS = [0, 1, 2, 3, 4, 5, 8, 31, 32, 63, 255, 1023, 0xFF_FFFF, 0xFFFF_FF00, 0xFFFF_FFFF]
OPERATIONS = [
    operator.add,
    operator.add,
    operator.sub,
    operator.mul,
    operator.and_,
    operator.or_,
    operator.xor,
]
OPERATIONS += [operator.lshift, operator.rshift, lambda a, b: a.min(b), lambda a, b: a.max(b)]


def expression(random, lane, scalars, depth):
    """A u32. Most of it depends on the lane."""
    if depth == 0:
        return lane + random.choice(scalars)
    a = expression(random, lane, scalars, depth - 1)
    b = random.choice(
        [
            u32(int(random.choice(CONSTANTS))),
            u32(int(random.integers(6))),
            random.choice(scalars),
            lane + scalars[0],
        ]
    )
    a, b = (b, a) if random.random() < 0.2 else (a, b)
    operation, kind = random.choice(OPERATIONS), random.choice([u32, i32])
    match random.integers(5):
        case 0:
            pair = (scalars[1].to(u64) | scalars[2].to(u64) << 32).view(random.choice([u64, i64]))
            wide = operation(a.view(kind).to(type(pair)), b.to(type(pair))) + pair
            return (wide >> int(random.choice([0, 32]))).to(u32)
        case 1:
            relation = random.choice([operator.lt, operator.ge, operator.eq])
            return select(relation(a.view(kind), b.view(kind)), a, a + 7)
    return operation(a.view(kind), b.view(kind)).view(u32)


class Choices:
    """numpy's `choice` would try to iterate over IR values."""

    def __init__(self, seed):
        generator = np.random.default_rng(seed)
        self.integers, self.random = generator.integers, generator.random

    def choice(self, options):
        return options[self.integers(len(options))]


@pytest.mark.parametrize("seed", range(4))
def test_a_form_is_right_where_its_conditions_hold(seed):
    choices, strides = Choices(seed), []

    def evaluate(inputs: Pointer, outputs: Pointer) -> None:
        scalars = [(inputs + 4 * number).load(u32) for number in range(SCALARS)]
        while len(strides) < EXPRESSIONS:
            lane, loop = u32(range(LANES)) + 0, Fragment().place()
            analysis = Analysis(LANES, Fragment(), loop)
            analysis.assume(lane, Affine(u32(0), 1))
            with loop.extend():
                value = expression(choices, lane, scalars, choices.integers(1, 4)).splat(LANES)
            if form := analysis.form_of(value):
                holds = Bool(True)
                for condition in form.conditions:
                    holds &= condition
                row = outputs + 4 * (LANES + 2) * len(strides)
                row.store(holds.to(u32))
                (row + 4).store(form.first)
                (row + 8).store(value)
                strides.append(form.stride)

    run, random = ir.jit(evaluate, ir.Effort.LIGHT), np.random.default_rng(seed)
    edges = random.choice([0, 0, 64, 1024, 1 << 24, 1 << 30, 1 << 31], (CASES, SCALARS))
    inputs = (edges + random.integers(-40, 40, edges.shape) * random.integers(0, 2, edges.shape)).astype(
        np.uint32
    )
    outputs = np.zeros((CASES, EXPRESSIONS, LANES + 2), np.uint32)
    for case, output in zip(inputs, outputs, strict=True):
        run(case.ctypes.data, output.ctypes.data)

    holds = outputs[..., 0] == 1
    claimed = (outputs[..., 1:2] + np.outer(strides, range(LANES))).astype(np.uint32)
    assert 0.3 < holds.mean() < 1
    np.testing.assert_array_equal(claimed[holds], outputs[..., 2:][holds])
