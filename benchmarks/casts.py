"""`lw.cast` against ml_dtypes' `astype` on one core, and `lw.quantize`. Run: python benchmarks/casts.py"""

import argparse
import functools
import os
import time
import tracemalloc

import numpy as np

import lanewise as lw

FORMATS = ("e4m3fnuz", "e5m2fnuz", "e4m3", "e5m2", "e2m3", "e2m1", "bf16", "f16")
LAYOUTS = {
    "dense": lambda wide: wide[:, : wide.shape[1] // 2].copy(),
    "transposed": lambda wide: wide[:, : wide.shape[1] // 2].copy().T,
    "half rows": lambda wide: wide[:, : wide.shape[1] // 2],
    "every other": lambda wide: wide[:, ::2],
}


def best_seconds(calls, rounds):
    """The least CPU time of each call. They take turns, so that a busy machine slows them alike."""
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        for place, call in enumerate(calls):
            for _ in range(5):
                start = time.process_time()
                call()
                best[place] = min(best[place], time.process_time() - start)
    return best


def extra_bytes(call):
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak - result.nbytes


def measure(array, format, rounds):
    ours = functools.partial(lw.cast, array, format)
    theirs = functools.partial(array.astype, lw.finfo(format).dtype)
    assert ours().tobytes() == theirs().tobytes()
    our_time, their_time = best_seconds([ours, theirs], rounds)
    return f"{array.size / our_time / 1e9:6.2f} {their_time / our_time:6.1f}x {extra_bytes(ours):6}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=4)
    rounds = parser.parse_args().rounds
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    wide = np.random.default_rng(0).standard_normal((1024, 2048), np.float32)

    print(
        "2^20 elements: G elements/s, ratio to ml_dtypes (numpy, for f16), and bytes used beyond the result"
    )
    print(f"{'':22} {'from f32':21}   to f32")
    for layout, view in LAYOUTS.items():
        for format in FORMATS if layout == "dense" else ("e4m3fnuz", "e2m1"):
            narrow = wide.astype(lw.finfo(format).dtype)
            print(
                f"{format:9} {layout:12}",
                measure(view(wide), format, rounds),
                " ",
                measure(view(narrow), "f32", rounds),
            )

    print(f"\n{'G elements/s':22} quantize dequantize  relative error")
    array = LAYOUTS["dense"](wide)
    for scheme, block in [("mxfp8", None), ("mxfp4", None), ("nvfp4", None), ("e4m3", (128, 128))]:
        quantize = functools.partial(lw.quantize, array, scheme, block=block)
        tensor = quantize()
        error = np.linalg.norm(tensor.dequantize() - array) / np.linalg.norm(array)
        assert error < tensor.format.eps / 2
        rates = [
            array.size / seconds / 1e9 for seconds in best_seconds([quantize, tensor.dequantize], rounds)
        ]
        print(f"{scheme:9} {block or ''!s:12} {rates[0]:8.2f} {rates[1]:10.2f} {error:15.4f}")


if __name__ == "__main__":
    main()
