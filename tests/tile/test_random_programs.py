import itertools
import runpy

import numpy as np
import pytest
from support import random_programs

import lanewise as lw
from lanewise import tile
from lanewise.targets import TARGETS
from lanewise.tile import Const, Ptr, i32

PAIRS = np.array(list(itertools.product(range(-8, 8), range(-4, 4))), np.int32)


@tile.kernel(threads=len(PAIRS))
def apply(pairs: Ptr[i32], out: Ptr[i32], y_of_all: i32, function: Const[object], is_uniform: Const[bool]):
    x, y = pairs.load(2 * tile.thread_id(), vec=2)
    out.store(i32(function(x, y_of_all if is_uniform else y)), 2 * tile.thread_id(), vec=2)


@pytest.mark.parametrize("seed", range(10))
def test_a_random_program_computes_what_python_does(seed, engine, tmp_path):
    path = tmp_path / "program.py"
    path.write_text(random_programs.source([seed]))
    function, is_uniform = runpy.run_path(str(path))[f"f{seed}"], seed % 3 == 0
    out = np.zeros_like(PAIRS)
    apply[lw.Device(TARGETS[seed % len(TARGETS)], engine=engine), 1](PAIRS, out, -3, function, is_uniform)
    assert out.tolist() == [list(function(x, -3 if is_uniform else y)) for x, y in PAIRS.tolist()]
