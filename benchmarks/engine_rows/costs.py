"""What the cpu engine costs before it gets going, and in memory. Each is measured in a new process."""

import functools
import os
import re
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import native
import numpy as np

import lanewise as lw
from engine_rows import problems
from engine_rows.table import Row, ms, seconds_of, time_row
from lanewise.compiler import compile_device, zig
from lanewise.isa.code_object import CodeObject

LONG_SOURCE = (native.KERNELS / "long.hip").read_text()
ROUNDS = int(re.search(r"ROUNDS = (\d+)", LONG_SOURCE)[1])
LAUNCHES = 100_000
GEMM_SIZE = 2048
MIB = 1 << 20


def rows():
    yield first_launch_row()
    yield start_up_row()
    (extra,) = in_new_process(extra_memory)
    case = f"CPU, memory beyond the arrays, {GEMM_SIZE}³ GEMM"
    yield Row(case, "", f"{extra / MIB:.0f} MiB at the peak", "under 300 MiB", extra < 300 * MIB)
    growth, seconds = in_new_process(repeated_launches)
    measured = f"{growth / MIB:.2f} MiB, {seconds / LAUNCHES * 1e6:.0f} µs a launch"
    yield Row(f"CPU, growth over {LAUNCHES:,} launches", "", measured, "under 1 MiB", growth < MIB)


def in_new_process(function):
    """The numbers that it returns."""
    script = (
        f"import sys; sys.path[:0] = sys.argv[1:]; import {__name__} as m; print(*m.{function.__name__}())"
    )
    return [float(word) for word in output_of("-c", script, Path(__file__).parents[1]).split()]


def output_of(*arguments, environment=None):
    words = [sys.executable, *arguments]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout


def first_launch_row():
    count = len(CodeObject.read(compile_device(LONG_SOURCE, "gfx942")).kernel("mix").instructions)
    case = f"CPU, first launch of {count:,} instructions"
    seconds = min(in_new_process(first_launch)[0] for _ in range(3))
    if not zig.is_installed():
        return Row(case, "needs clang", ms(seconds), "within 1×", None)
    unseen = [f"{LONG_SOURCE}// {uuid.uuid4()}" for _ in range(3)]
    peer = min(seconds_of(lambda source=source: compile_device(source, "gfx942")) for source in unseen)
    return time_row(case, "Compiling it", seconds, peer, 1)


def first_launch():
    """Loading counts. Another kernel has run, so importing does not."""
    device, code = lw.Device("gfx942", engine="cpu"), compile_device(LONG_SOURCE, "gfx942")
    words, out = problems.random.integers(0, 2**32, (ROUNDS, 64), np.uint32), np.zeros(64, np.uint32)
    device.load(code)["increment"][1, 64](out)
    seconds = seconds_of(lambda: device.load(code)["mix"][1, 64](words, out))
    a, b = words[0], np.ones(64, np.uint32)
    for round in range(ROUNDS):
        a = (a ^ b >> round % 31 + 1) * (2 * round + 1001)
        b += np.maximum(a, words[round]) + round
    assert np.array_equal(out, b)
    return [seconds]


def start_up_row():
    commands = ("-m", "lanewise", "run", native.KERNELS / "one_launch.hip"), ("-c", "import numpy")
    # Both get Python's bytecode cache, as installed packages have, even where it is switched off.
    with tempfile.TemporaryDirectory() as bytecode:
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
        runs = [functools.partial(output_of, *words, environment=environment) for words in commands]
        times = [[seconds_of(run) for run in runs] for _ in range(6)]
    return time_row("`lanewise run`, a small cached program", "`import numpy`", *np.min(times, axis=0), 5)


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1])


def extra_memory():
    """That of the whole process, Python and the compiled code included."""
    device, shape = lw.Device("gfx942", engine="cpu"), (GEMM_SIZE, GEMM_SIZE)
    gemm = problems.gemm_kernel(device, problems.EXAMPLES / "mfma_gemm.hip", GEMM_SIZE)
    arrays = np.ones(shape, np.float16), np.ones(shape, np.float16), np.empty(shape, np.float32)
    for _ in range(2):
        gemm(*arrays, GEMM_SIZE, GEMM_SIZE, GEMM_SIZE)
    assert arrays[2].min() == arrays[2].max() == GEMM_SIZE
    return [resident_bytes("VmHWM") - sum(array.nbytes for array in arrays)]


def repeated_launches():
    device = lw.Device("gfx942", engine="cpu")
    kernel, counts = device.compile(LONG_SOURCE)["increment"], device.zeros(64, np.uint32)

    def launch(count):
        for _ in range(count):
            kernel[1, 64](counts)

    # This makes the kernel hot, so that compiling it does not count as growth.
    kernel[LAUNCHES, 64](device.zeros(64, np.uint32))
    launch(1000)
    before = resident_bytes("VmRSS")
    seconds = seconds_of(lambda: launch(LAUNCHES))
    growth = resident_bytes("VmRSS") - before
    assert (counts.read() == LAUNCHES + 1000).all()
    return growth, seconds
