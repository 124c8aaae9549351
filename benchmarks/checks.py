"""What --check costs in time and in memory. Each result is checked, and must come with no finding.

python benchmarks/checks.py [TARGET]

Times are the process's CPU time, the best of several. Memory is the growth of the process's peak size
while the arrays are put on the device and the kernel runs, over the size of those arrays.
"""

import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import lanewise as lw

HERE = Path(__file__).parent
EXAMPLES = HERE.parent / "examples"
BLOCK = 256
random = np.random.default_rng(0)


class Case(NamedTuple):
    name: str
    source: Path
    grid: int | tuple[int, int]
    arguments: list
    is_right: Callable[[list], bool]
    """Given the arguments after one launch."""


def saxpy(count):
    x, y = random.standard_normal((2, count), np.float32)
    arguments = [0.5, x, y, count]
    source = HERE / "kernels/checked.hip"
    return Case("saxpy", source, count // BLOCK, arguments, lambda a: (a[2].read() == y + 0.5 * x).all())


def reduction(count):
    x = random.integers(-1000, 1000, (count // BLOCK, BLOCK), np.int32)
    arguments = [x, np.zeros(len(x), np.int32)]
    source = HERE / "kernels/checked.hip"
    return Case("reduce", source, len(x), arguments, lambda a: (a[1].read() == x.sum(1)).all())


def gemm(name, size):
    a, b = random.integers(-4, 5, (2, size, size)).astype(np.float16)
    product = a.astype(np.float32) @ b.astype(np.float32).T
    arguments = [a, b, np.zeros_like(product), size, size, size]
    grid = (size // 128,) * 2
    return Case(name, EXAMPLES / f"{name}.hip", grid, arguments, lambda a: (a[2].read() == product).all())


def status_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(target, case, check):
    """Seconds, and memory as a multiple of the arrays'."""
    device = lw.Device(target, engine="cpu", check=check)
    launch = device.compile(case.source.read_text(), [f"-I{EXAMPLES}"])[case.name][case.grid, BLOCK]

    def placed():
        return [device.array(each) if isinstance(each, np.ndarray) else each for each in case.arguments]

    arguments = placed()
    launch(*arguments)
    assert case.is_right(arguments)
    times = []
    while len(times) < 3 or sum(times) < 1:
        began = time.process_time()
        launch(*arguments)
        times.append(time.process_time() - began)
    del arguments

    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak.
    before = status_bytes("VmRSS")
    launch(*placed())
    array_bytes = sum(each.nbytes for each in case.arguments if isinstance(each, np.ndarray))
    assert not (check and device.findings), device.findings[0]
    return min(times), (status_bytes("VmHWM") - before) / array_bytes


def main(target="gfx942"):
    is_cdna = target.startswith("gfx9")
    cases = [saxpy(1 << 24), reduction(1 << 22), gemm("mfma_gemm" if is_cdna else "wmma_gemm", 1024)]
    plain = [measure(target, case, check=False) for case in cases]
    assert "lanewise.checks.memory" not in sys.modules
    print(f"{lw.Device(target, engine='cpu')}. A plain run loads no checker and has none in its handlers.")
    for case, (plain_seconds, plain_memory) in zip(cases, plain, strict=True):
        seconds, memory = measure(target, case, check=True)
        print(
            f"  {case.name:<10} plain {plain_seconds * 1e3:7.1f} ms, {plain_memory:.1f}× memory    "
            f"checked {seconds * 1e3:7.1f} ms, {memory:.1f}× memory    {seconds / plain_seconds:.1f}× slower"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
