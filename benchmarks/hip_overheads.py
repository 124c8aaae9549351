"""The fixed costs of the HIP libraries: a small hipRTC compile, one launch from C, and starting a program.

Each figure is the best of several runs. Run it with `python benchmarks/hip_overheads.py`.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from lanewise.compiler import zig
from lanewise.rocm import hip, hiprtc

REPEATS = 7
KERNELS = Path(__file__).with_name("kernels")
RUN = (sys.executable, "-m", "lanewise", "run")
SCALE = """extern "C" __attribute__((global)) void scale(float* x) {{
  x[__builtin_amdgcn_workitem_id_x()] *= {};
}}"""


def seconds(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def with_hiprtc(source):
    program = hiprtc.hiprtcCreateProgram(source)
    hiprtc.hiprtcCompileProgram(program)
    return hiprtc.hiprtcGetCode(program)


def with_bare_clang(source, folder):
    """No headers, no cache: one compile and one link."""
    (folder / "scale.hip").write_text(source)
    target = hip.hipGetDeviceProperties(0).gcnArchName.decode()
    zig.clang(
        *("-O3", "-nogpulib", "-nogpuinc", f"--offload-arch={target}", "--offload-device-only"),
        *(
            "--no-gpu-bundle-output",
            "-fhip-emit-relocatable",
            "-c",
            folder / "scale.hip",
            "-o",
            folder / "scale.o",
        ),
    )
    zig.lld("-shared", folder / "scale.o", "-o", folder / "scale.hsaco")


def check_scales_by(code, factor):
    function = hip.hipModuleGetFunction(hip.hipModuleLoadData(code), "scale")
    values = np.ones(1, np.float32)
    hip.hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, [values])
    hip.hipDeviceSynchronize()
    assert values[0] == factor


def compiles(folder):
    times = []
    for factor in range(2, 2 + REPEATS):
        source = SCALE.format(factor)
        times.append(
            [seconds(with_bare_clang, source, folder), *(seconds(with_hiprtc, source) for _ in range(2))]
        )
        check_scales_by(with_hiprtc(source), factor)
    bare, new, cached = 1000 * np.min(times, axis=0)
    print(f"hipRTC compile   {new:7.1f} ms, {new / bare:.2f} x clang's {bare:.1f} ms; {cached:.1f} ms cached")


def launches():
    queued, burst, waited = np.loadtxt(output_of(*RUN, KERNELS / "launch_cost.hip").splitlines()).min(axis=0)
    print(
        f"launch from C    {queued:7.1f} µs to queue; {burst:.1f} with its run; {waited:.1f} with a wait too"
    )


def start_up():
    commands = ((sys.executable, "-c", "import numpy"), (*RUN, KERNELS / "one_launch.hip"))
    peer, ours = 1000 * np.min(
        [[seconds(output_of, *words) for words in commands] for _ in range(REPEATS)], axis=0
    )
    print(f"lanewise run     {ours:7.1f} ms when cached, {ours / peer:.2f} x `import numpy`'s {peer:.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LANEWISE_CACHE_DIR"] = scratch
        compiles(Path(scratch))
        launches()
        start_up()
