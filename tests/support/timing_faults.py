"""Run code under the wait and hazard checkers alone, and change its bytes."""

import functools
import re
from pathlib import Path

import numpy as np
from support.wave import kernel_code

from lanewise.checks.findings import Findings
from lanewise.checks.hazards import HazardChecker
from lanewise.checks.waits import WaitChecker
from lanewise.compiler import compile_device
from lanewise.engines.cpu import CpuEngine
from lanewise.isa.code_object import CodeObject
from lanewise.isa.decoding import text
from lanewise.runtime.module import Module
from lanewise.targets import TARGETS

ALL = [target.name for target in TARGETS]
CDNA = ["gfx942", "gfx950"]
KERNELS = Path(__file__).parents[1] / "checks/kernels"
EXAMPLES = Path(__file__).parents[2] / "examples"


def findings_of(code, name, threads, *arguments, lds_bytes=0):
    findings = Findings()
    engine = CpuEngine(threads=1, observers=[WaitChecker(findings), HazardChecker(findings)])
    Module(engine, CodeObject.read(code), findings)[name][1, threads, lds_bytes](*arguments)
    return findings.found


def findings_of_assembly(body, target, threads=32):
    """`body` starts with an array's address in s[4:5], another's in s[6:7], and 4 × the thread in v1."""
    start = "s_load_dwordx4 s[4:7], s[0:1], 0\ns_waitcnt 0\nv_lshlrev_b32 v1, 2, v0\n"
    if target.startswith("gfx12"):
        start = start.replace("s_waitcnt", "s_wait_kmcnt")
    code = kernel_code(start + body.replace(";", "\n"), target)
    return findings_of(code, "test", threads, *np.zeros((2, 1024), np.uint32), lds_bytes=4096)


@functools.cache
def compiled(path, target):
    return compile_device(path.read_text("utf-8"), target, ["-gline-tables-only"], name=str(path))


def marked_line(path, mark):
    """The number of the one line that ends in a comment with this word."""
    lines = path.read_text("utf-8").splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if re.search(rf"//.* {mark}\b", line)]
    return number


def listing(code, name):
    """Each instruction's address and text."""
    kernel = CodeObject.read(code).kernel(name)
    return {each.address: text(each, kernel.target, kernel.wave_size) for each in kernel.instructions}


def patched(code, name, replacements):
    """With other bytes at some addresses."""
    code_object = CodeObject.read(code)
    entry = code_object.kernel(name).entry
    shift = code.index(code_object.code[entry : code_object.code_ranges[-1].stop]) - entry
    result = bytearray(code)
    for address, new in replacements.items():
        result[address + shift : address + shift + len(new)] = new
    return bytes(result)


@functools.cache
def example_gemm(target):
    """The kernel's name and code, without the host program."""
    name = "mfma_gemm" if target in CDNA else "wmma_gemm"
    common = (EXAMPLES / "gemm_common.h").read_text("utf-8")
    source = (EXAMPLES / f"{name}.hip").read_text("utf-8").partition("int main(")[0]
    headers = {"common.h": common[common.index("using f16") : common.index("#define CHECK")]}
    return name, compile_device(source.replace("gemm_common.h", "common.h"), target, headers=headers)


def findings_of_gemm(name, code):
    """Two turns of the main loop, in one workgroup."""
    a, c = np.zeros((128, 64), np.float16), np.zeros((128, 128), np.float32)
    return findings_of(code, name, 256, a, a, c, 128, 128, 64)
