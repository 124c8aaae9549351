import re

import numpy as np
import pytest
from support.machine_code import assemble_lines
from support.random_kernels import INPUTS, OUTPUTS, function
from support.timing_faults import (
    ALL,
    CDNA,
    KERNELS,
    compiled,
    example_gemm,
    findings_of,
    findings_of_assembly,
    findings_of_gemm,
    listing,
    marked_line,
    patched,
)

from lanewise.compiler import compile_device

SOURCE = KERNELS / "waits.hip"
COPYING = [*CDNA, "gfx1250"]
FAULTS = [
    # kernel, use, load, the counter before gfx12 and on it
    *(("global", "global_use", "global_load", "vmcnt", "loadcnt", target) for target in ALL),
    *(("overwritten", "overwritten_use", "overwritten_load", "vmcnt", "loadcnt", target) for target in ALL),
    *(("scalar", "scalar_use", "scalar_load", "lgkmcnt", "kmcnt", target) for target in ALL),
    *(("shared", "shared_use", "shared_load", "lgkmcnt", "dscnt", target) for target in ALL),
    *(("barrier_overtakes_write", "lds_read", "lds_write", "lgkmcnt", "dscnt", target) for target in ALL),
    *(("barrier_overtakes_read", "refill", "slow_read", "lgkmcnt", "dscnt", target) for target in ALL),
    *(("write_overtakes_write", "second_write", "first_write", "lgkmcnt", "dscnt", target) for target in ALL),
    *(
        (kernel, "lds_read", "dma" if target in CDNA else "async", "vmcnt", "asynccnt", target)
        for kernel in ("own_copy", "wait_after_barrier")
        for target in COPYING
    ),
]


@pytest.mark.parametrize(("kernel", "use", "load", "old", "new", "target"), FAULTS)
def test_a_missing_wait_names_the_use_the_load_and_the_cure(kernel, use, load, old, new, target):
    def run(fixed):
        data = np.zeros(128, np.int32)
        return findings_of(compiled(SOURCE, target), kernel, 128, data, np.int32(fixed), lds_bytes=512)

    (finding,) = run(False)
    assert (finding.kind, finding.file, finding.line) == (
        "missing-wait",
        SOURCE.name,
        marked_line(SOURCE, use),
    )
    assert f"({SOURCE.name}:{marked_line(SOURCE, load)}" in finding.message
    assert (f"s_wait_{new} 0" if target.startswith("gfx12") else f"s_waitcnt {old}(0)") in finding.message
    assert run(True) == []


def test_atomics_may_pass_each_other_at_a_barrier():
    code, data = compiled(SOURCE, "gfx942"), np.zeros(128, np.int32)
    assert findings_of(code, "atomics_around_barrier", 128, data, np.int32(0), lds_bytes=512) == []


LOAD, OTHER_LOAD = "global_load_dword v2, v1, s[4:5];", "global_load_dword v3, v1, s[4:5];"
STORE, USE = "global_store_dword v1, v0, s[6:7];", "v_mov_b32 v9, v2"
READ, OTHER_READ, SCALAR = "ds_read_b32 v2, v1;", "ds_read_b32 v3, v1;", "s_load_dword s8, s[4:5], 0;"
IN_MEMORY = "v_mov_b32 v4, s4; v_mov_b32 v5, s5;"
IN_LDS = "s_mov_b64 s[8:9], src_shared_base; v_mov_b32 v4, 0; v_mov_b32 v5, s9;"
FLAT, OTHER_FLAT = "flat_load_dword v2, v[4:5];", "flat_load_dword v3, v[4:5];"
DMA = "s_mov_b32 m0, 0; global_load_lds_dword v1, s[4:5];"
OTHER_DMA = "s_mov_b32 m0, 1024; global_load_lds_dword v1, s[4:5];"
ASYNC_STORE = "global_store_async_from_lds_b32 v1, v1, s[4:5];"
# One row of 32 dwords from s[4:5] to the start of LDS.
TENSOR = """s_mov_b32 s8, 1; s_mov_b32 s9, 0; s_mov_b32 s10, s4; s_or_b32 s11, s5, 0x80000000
    s_mov_b32 s12, 0x20000; s_mov_b32 s13, 0x200000; s_mov_b32 s14, 0x10000; s_mov_b32 s15, 0x200000
    s_mov_b32 s16, 1; s_mov_b32 s17, 32; s_mov_b64 s[18:19], 0; tensor_load_to_lds s[8:11], s[12:19];"""
COUNTING = {
    # target, code, and the wait that is asked for
    "a younger load may stay": ("gfx942", f"{LOAD}{OTHER_LOAD} s_waitcnt vmcnt(1); {USE}", None),
    "a count that is too high": ("gfx942", f"{LOAD}{OTHER_LOAD} s_waitcnt vmcnt(2); {USE}", "vmcnt(1)"),
    "the wrong counter": ("gfx942", f"{LOAD} s_waitcnt lgkmcnt(0); {USE}", "vmcnt(0)"),
    "gfx9 counts stores with loads": ("gfx942", f"{LOAD}{STORE} s_waitcnt vmcnt(1); {USE}", None),
    "gfx11 counts them apart": ("gfx1100", f"{LOAD}{STORE} s_waitcnt vmcnt(1); {USE}", "vmcnt(0)"),
    "gfx11's long form": ("gfx1100", f"{LOAD} s_waitcnt_vmcnt null, 0; {USE}", None),
    "both halves of gfx12's": ("gfx1201", f"{LOAD}{OTHER_LOAD} s_wait_loadcnt_dscnt 0x100; {USE}", None),
    "those halves swapped": ("gfx1201", f"{READ} s_wait_loadcnt_dscnt 0x001; {USE}", "dscnt 0"),
    "scalar loads keep no order": (
        "gfx942", f"{SCALAR} s_load_dword s9, s[4:5], 0; s_waitcnt lgkmcnt(1); s_not_b32 s8, s8", "lgkmcnt(0)"
    ),
    "one may finish before LDS": ("gfx942", f"{READ}{SCALAR} s_waitcnt lgkmcnt(1); {USE}", "lgkmcnt(0)"),
    "but LDS keeps its order": ("gfx942", f"{SCALAR}{READ}{OTHER_READ} s_waitcnt lgkmcnt(1); {USE}", None),
    "14 younger reads": ("gfx942", READ + 14 * OTHER_READ + USE, "lgkmcnt(14)"),
    "15 fill gfx9's counter": ("gfx942", READ + 15 * OTHER_READ + USE, None),
    "and not gfx11's": ("gfx1100", READ + 15 * OTHER_READ + USE, "lgkmcnt(15)"),
    "63 younger loads": ("gfx942", LOAD + 63 * OTHER_LOAD + USE, None),
    "loads fill a register in order": ("gfx1100", LOAD + LOAD, None),
    "but not on gfx12": ("gfx1201", LOAD + LOAD, "loadcnt 0"),
    "nor from two queues": ("gfx942", LOAD + READ, "vmcnt(0)"),
    "the other half": ("gfx1100", "global_load_d16_hi_b16 v2, v1, s[4:5]; v_mov_b16 v9.l, v2.l", None),
    "the same half": ("gfx1100", "global_load_d16_hi_b16 v2, v1, s[4:5]; v_mov_b16 v9.l, v2.h", "vmcnt(0)"),
    "flat to memory": ("gfx942", f"{IN_MEMORY}{FLAT} s_waitcnt vmcnt(0); {USE}", None),
    "flat to LDS": ("gfx942", f"{IN_LDS}{FLAT} s_waitcnt vmcnt(0); {USE}", "lgkmcnt(0)"),
    "flat to LDS on gfx1250": ("gfx1250", f"{IN_LDS}{FLAT} s_wait_loadcnt 0; {USE}", "dscnt 0"),
    "flat keeps none": ("gfx942", f"{IN_MEMORY}{READ}{OTHER_FLAT} s_waitcnt lgkmcnt(1); {USE}", "lgkmcnt(0)"),
    "but not on gfx11": ("gfx1100", f"{IN_MEMORY}{READ}{OTHER_FLAT} s_waitcnt lgkmcnt(1); {USE}", None),
    "a path that is not taken": ("gfx942", f"{LOAD} s_cbranch_execz 1f; s_waitcnt 0; 1: {USE}", None),
    "one that is": ("gfx942", f"{LOAD} s_cbranch_execnz 1f; s_waitcnt 0; 1: {USE}", "vmcnt(0)"),
    "the next turn of a loop": (
        "gfx942", f"s_mov_b32 s8, 1; 1: {USE}; {LOAD} s_sub_u32 s8, s8, 1; s_cbranch_scc0 1b", "vmcnt(0)"
    ),
    "a load for no lane": ("gfx942", f"s_mov_b64 exec, 0; {LOAD} s_mov_b64 exec, -1; {USE}", None),
    "the buffer that has arrived": ("gfx942", f"{DMA}{OTHER_DMA} s_waitcnt vmcnt(1); {READ}", None),
    "the one that has not": ("gfx942", f"{OTHER_DMA}{DMA} s_waitcnt vmcnt(1); {READ}", "vmcnt(0)"),
    "a write under a copy": ("gfx942", f"{DMA}{OTHER_DMA} ds_write_b32 v1, v0", "vmcnt(1)"),
    "a read beside an async store": ("gfx1250", ASYNC_STORE + READ, None),
    "a write under one": ("gfx1250", f"{ASYNC_STORE} ds_write_b32 v1, v0", "asynccnt 0"),
    "a tensor load": ("gfx1250", f"{TENSOR} s_wait_asynccnt 0; {READ}", "tensorcnt 0"),
    "its wait": ("gfx1250", f"{TENSOR} s_wait_tensorcnt 0; {READ}", None),
}  # fmt: skip


@pytest.mark.parametrize(("target", "body", "cure"), COUNTING.values(), ids=COUNTING)
def test_counters_follow_the_targets_rules(target, body, cure):
    cures = [
        re.search("`s_wait(?:cnt |_)(.*)`", each.message)[1] for each in findings_of_assembly(body, target)
    ]
    assert cures == ([cure] if cure else [])


def test_code_without_lines_is_reported_by_symbol_and_offset():
    (finding,) = findings_of_assembly(LOAD + USE, "gfx942")
    assert (finding.file, finding.line, finding.instruction) == (
        None,
        None,
        "test+0x18: v_mov_b32_e32 v9, v2",
    )
    assert "load: test+0x10: global_load_dword v2" in finding.message


def counts_in(line):
    if found := re.fullmatch(r"s_wait_loadcnt_dscnt (\w+)", line):
        return dict(zip(("loadcnt", "dscnt"), divmod(int(found[1], 0), 256), strict=True))
    pairs = re.findall(r"(vmcnt|lgkmcnt|loadcnt|dscnt|kmcnt)[( ](\w+)", line) if "s_wait" in line else []
    return {name: int(count, 0) for name, count in pairs}


def wait_with(counts):
    if counts.keys() == {"loadcnt", "dscnt"}:
        return f"s_wait_loadcnt_dscnt {256 * counts['loadcnt'] + counts['dscnt']}"
    if counts.keys() <= {"vmcnt", "lgkmcnt"}:
        return "s_waitcnt " + " ".join(f"{name}({count})" for name, count in counts.items())
    return "s_wait_{} {}".format(*next(iter(counts.items())))


def registers_in(text):
    names = set(re.findall(r"\b[vas]\d+\b", text))
    for file, first, last in re.findall(r"\b([vas])\[(\d+):(\d+)\]", text):
        names |= {f"{file}{number}" for number in range(int(first), int(last) + 1)}
    return names


def goes_wrong(lines):
    """Reads the text of a kernel with one loop, and delivers each load as late as its counter allows."""
    (end,) = [at for at, line in lines.items() if re.fullmatch(r"s_cbranch\w+ -\d+", line)]
    start = end + 4 + 4 * int(lines[end].split()[1])
    path = [at for at in lines if at <= end] + [at for at in lines if at >= start]
    late = {"global": [], "ds": [], "s": []}
    families = {
        "vmcnt": ["global"],
        "loadcnt": ["global"],
        "lgkmcnt": ["ds", "s"],
        "dscnt": ["ds"],
        "kmcnt": ["s"],
    }
    for line in (lines[at] for at in path):
        for name, count in counts_in(line).items():
            for family in families[name]:
                if family != "s" or count == 0:
                    del late[family][: max(len(late[family]) - count, 0)]
        touched = registers_in(line) | ({"lds"} if re.match("s_barrier( |$|_signal)", line) else set())
        if any(touched & filled for queue in late.values() for filled in queue):
            return True
        if found := re.match(r"(global|ds|s)_(?:load|read)\S* (\S+)", line):
            late[found[1]].append(registers_in(found[2]))
        elif re.match("ds_(write|store)", line):
            late["ds"].append({"lds"})
    return False


@pytest.mark.parametrize("target", ALL)
def test_each_needed_wait_of_the_example_gemm_is_missed_when_deleted_or_loosened(target):
    name, code = example_gemm(target)
    lines = listing(code, name)
    assert not goes_wrong(lines)
    assert findings_of_gemm(name, code) == []

    waits = {at: counts for at, line in lines.items() if (counts := counts_in(line))}
    changes = [(at, "s_nop 0") for at in waits]
    changes += [(at, wait_with(counts | {n: counts[n] + 1})) for at, counts in waits.items() for n in counts]
    needed = 0
    for (at, line), new in zip(changes, assemble_lines([line for _, line in changes], target), strict=True):
        kinds = {finding.kind for finding in findings_of_gemm(name, patched(code, name, {at: new}))}
        is_needed = goes_wrong(lines | {at: line})
        assert ("missing-wait" in kinds) == is_needed, f"{lines[at]} at {at:#x} made {line}"
        needed += is_needed
    assert needed > 0.8 * len(changes) > 10


@pytest.mark.parametrize(("seed", "target"), [(0, "gfx1250"), (1, "gfx942"), (2, "gfx1100")])
def test_random_compiled_code_is_silent(seed, target):
    """Unoptimised code calls functions with its loads still outstanding."""
    header = (KERNELS.parents[1] / "engines/kernels/differential.h").read_text("utf-8")
    options = ["-w", f"-DINPUTS={INPUTS}", f"-DOUTPUTS={OUTPUTS}", "-DBLOCK=64", "-O3" if seed else "-O0"]
    code = compile_device(header + function("run", seed), target, options)
    inputs = np.random.default_rng(seed).integers(2**63, size=(64, INPUTS))
    assert (
        findings_of(code, "run", 64, inputs, inputs, np.zeros((64, OUTPUTS), np.uint64), np.int32(64)) == []
    )
