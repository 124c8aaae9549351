"""The tile language against its peers, on examples/tiled_gemm.py.

Compile time: from a function to a code object, against Triton's matmul with the same block, if Triton is
installed. Each figure is processor time, the compiler's child processes included, and the best of two new
processes with empty caches. A trivial kernel is compiled first, so that no start-up counts.

Inner loop: its instructions, against those of the same kernel in HIP C++. Both results are checked.
"""

import importlib.util
import multiprocessing
import os
import resource
import runpy
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import lanewise as lw
from lanewise import targets, tile
from lanewise.compiler import compile_device
from lanewise.isa.code_object import CodeObject
from lanewise.targets import find_target

KERNELS = Path(__file__).parent / "kernels"
EXAMPLE = str(Path(__file__).parents[1] / "examples/tiled_gemm.py")
TARGETS = [target.name for target in targets.TARGETS]


@tile.kernel
def fill(out: tile.Ptr[tile.f32]):
    out[tile.thread_id()] = 1


def processor_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def cold_seconds(language, target):
    if language == "tile":
        warm_up, build = fill.compile, runpy.run_path(EXAMPLE)["gemm"].compile
    else:
        peer = runpy.run_path(str(KERNELS / "triton_matmul.py"))
        warm_up, build = peer["compile_fill"], peer["compile_matmul"]
    with tempfile.TemporaryDirectory() as empty:
        os.environ.update(LANEWISE_CACHE_DIR=empty, TRITON_CACHE_DIR=empty)
        warm_up(find_target(target))
        started = processor_seconds()
        build(find_target(target))
        return processor_seconds() - started


def compile_seconds():
    """Ours and Triton's for each target. The processes fork before this one has compiled anything."""
    from triton.runtime.cache import triton_key

    warnings.filterwarnings("ignore", module="triton")
    triton_key()  # It hashes all of Triton, which takes seconds, and is no part of a compilation.
    jobs = [(language, target) for target in TARGETS for language in ("tile", "triton") * 2]
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        return np.reshape(pool.starmap(cold_seconds, jobs, chunksize=1), (-1, 2, 2)).min(axis=1)


def loop_instructions(code):
    """Of every block on a cycle through the matrix instructions."""
    blocks = CodeObject.read(code).kernel("gemm").blocks

    def reached_from(start):
        found, waiting = set(), list(blocks[start].successors)
        while waiting:
            if (address := waiting.pop()) not in found:
                found.add(address)
                waiting += blocks[address].successors
        return found

    def multiplies(address):
        return any(each.mnemonic.startswith(("v_mfma", "v_wmma")) for each in blocks[address].instructions)

    (core,) = filter(multiplies, blocks)
    return sum(len(blocks[each].instructions) for each in reached_from(core) if core in reached_from(each))


def check(code, target):
    m, n, k = 100, 150, 96
    random = np.random.default_rng(0)
    a, b = (random.standard_normal(shape).astype(np.float16) for shape in ((m, k), (n, k)))
    c = np.empty((m, n), np.float32)
    lw.Device(target).load(code)["gemm"][(2, 3), 4 * find_target(target).wave_size](a, b, c, m, n, k)
    np.testing.assert_allclose(c, np.float64(a) @ np.float64(b).T, atol=1e-4)


def main():
    times = compile_seconds() if importlib.util.find_spec("triton") else None
    print(f"{'inner loop, instructions':26}{'tile':>8}{'HIP C++':>9}{'ratio':>7}")
    gemm = runpy.run_path(EXAMPLE)["gemm"]
    for target in TARGETS:
        codes = (
            gemm.compile(target).code_object,
            compile_device((KERNELS / "tiled_gemm.hip").read_text(), target),
        )
        for code in codes:
            check(code, target)
        ours, theirs = map(loop_instructions, codes)
        print(f"{target:26}{ours:8}{theirs:9}{ours / theirs:7.2f}")

    if times is None:
        print("\nTriton is not installed, so compile times are not compared.")
        return
    print(f"\n{'compile time, ms':26}{'tile':>8}{'Triton':>9}{'ratio':>7}")
    for target, (ours, theirs) in zip(TARGETS, times, strict=True):
        print(f"{target:26}{1e3 * ours:8.0f}{1e3 * theirs:9.0f}{ours / theirs:7.2f}")


if __name__ == "__main__":
    main()
