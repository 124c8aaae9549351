"""Random inputs, with what they must give."""

import functools
from pathlib import Path

import native
import numpy as np

import lanewise as lw
from engine_rows.table import best_seconds

EXAMPLES = Path(__file__).parents[2] / "examples"
BLOCK = 256
GEMM_TILE = 128
random = np.random.default_rng(0)


def saxpy_arguments(count):
    return [0.5, *random.standard_normal((2, count), np.float32), count]


def mandelbrot_arguments(count):
    """An image of the set, with each point moved at random inside its pixel."""
    side = round(count**0.5)
    points = (np.indices((side, side)) + random.random((2, side, side))).reshape(2, count) / side
    imaginary, real = (points * 2.5 - [[1.25], [2.0]]).astype(np.float32)
    return [real, imaginary, np.zeros(count, np.int32), count]


def element_kernel(device, name):
    options = ["-ffp-contract=off", f"-I{native.KERNELS}"]
    return device.compile((native.KERNELS / "gpu.cu").read_text(), options)[name]


def placed(arguments, place):
    return [place(argument) if isinstance(argument, np.ndarray) else argument for argument in arguments]


@functools.cache
def gemm_problem(size, format):
    """A, B, their product, and a bound on each element's error."""
    a, b = lw.cast(random.standard_normal((2, size, size), np.float32), format)
    wide_a, wide_b = a.astype(np.float32), b.astype(np.float32)
    # Each of `size` additions may be off by an ulp of a sum that is at most the sum of magnitudes.
    return a, b, wide_a @ wide_b.T, size * 2.0**-23 * (abs(wide_a) @ abs(wide_b.T))


def gemm_kernel(device, path, size, tile=GEMM_TILE):
    return device.compile(path.read_text(), [f"-I{EXAMPLES}"])[path.stem][(size // tile,) * 2, BLOCK]


def gemm_seconds(device, kernel, size, format):
    a, b, expected, bound = gemm_problem(size, format)
    operands = device.array(a.view(np.uint8)), device.array(b.view(np.uint8)), device.zeros((size, size))
    seconds = best_seconds(lambda: kernel(*operands, size, size, size), runs=4, at_least=1)
    assert (abs(operands[2].read() - expected) <= bound).all()
    return seconds
