"""Other systems, imitated by taking Linux's calls away. This shows which calls are made, and no more."""

import importlib.metadata
import subprocess
import sys

from support.command import lanewise

ELSEWHERE = """
import mmap, os, sys
import llvmlite.binding, numpy, platformdirs, rich.console, tempfile, typer, concurrent.futures.thread, random
import zoneinfo
sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource"]))
for name in "sched_getaffinity memfd_create register_at_fork geteuid sysconf RTLD_LOCAL RTLD_GLOBAL".split():
    delattr(os, name)
del mmap.MAP_PRIVATE, mmap.MADV_DONTNEED
import lanewise as lw
from lanewise.cli import main
"""


def elsewhere(code, *arguments):
    return subprocess.run(
        [sys.executable, "-c", ELSEWHERE + code, *arguments], capture_output=True, text=True
    )


def test_formats_layouts_and_matmul_make_no_call_of_linuxs_own():
    finished = elsewhere(
        "x = numpy.ones((8, 64), 'f4')\n"
        "a, b = lw.cast(x, 'e4m3'), lw.quantize(x, 'mxfp4')\n"
        "print(lw.matmul(a, b.T, out_dtype='f32', algorithm='tune')[0, 0])\n"
        "main()",
        *("layout", "v_mfma_f32_16x16x16_f16"),
    )
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.startswith("64.0\n")


def test_all_else_says_that_it_needs_linux():
    commands = ["run x.hip", "probe", "root", "hipcc x.hip", "gemm", "sweep x.json"]
    names = [
        "lw.Device",
        "__import__('lanewise.rocm.hip')",
        "__import__('lanewise.dispatcher').dispatcher.build",
    ]
    finished = elsewhere(
        f"for command in {commands}:\n"
        "    sys.argv[1:] = command.split()\n"
        "    try: main()\n"
        "    except SystemExit as ending: assert ending.code\n"
        f"for name in {names}:\n"
        "    try: eval(name)\n"
        "    except lw.errors.EngineUnavailableError as error: print(error, file=sys.stderr)"
    )
    assert finished.stderr.count("needs Linux on") == len(commands) + len(names), finished.stderr


def test_the_version_is_the_installed_packages():
    assert lanewise("--version").stdout == f"lanewise {importlib.metadata.version('lanewise')}\n"
