"""Runs a GEMM case on either engine, and checks its outputs and its guard bytes."""

import ctypes
import importlib
import mmap

import numpy as np
from support.gemm_problems import GUARD_BYTES, round_up

from lanewise.gemm import reference
from lanewise.gemm.problem import (
    Call,
)


class HostMemory:
    """With `fenced`, each buffer ends where an unreadable page starts."""

    stream = 0

    def __init__(self, fenced=False):
        self.fenced, self.arrays = fenced, {}

    def put(self, data, end=None):
        kept = len(data) if end is None or not self.fenced else end
        size = round_up(kept, mmap.PAGESIZE)
        pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
        ctypes.CDLL(None).mprotect(
            ctypes.c_void_p(pages.ctypes.data + size), ctypes.c_size_t(mmap.PAGESIZE), 0
        )
        array = pages[size - kept : size] if self.fenced else pages[:kept]
        array[:] = data[:kept]
        self.arrays[array.ctypes.data] = array
        return array.ctypes.data

    def get(self, address):
        return self.arrays[address]

    def free(self):
        self.arrays.clear()


class GpuMemory:
    def __init__(self):
        from lanewise.host.cuda import gpu

        self.gpu, self.sizes = gpu(), {}
        self.handle = self.gpu.stream()
        self.stream = int(self.handle)

    def put(self, data, end=None):
        address = int(self.gpu.call("cuMemAlloc", max(len(data), 1)))
        self.gpu.call("cuMemcpyHtoDAsync", address, data.ctypes.data, len(data), self.handle)
        self.gpu.wait(self.handle)
        self.sizes[address] = len(data)
        return address

    def get(self, address):
        data = np.empty(self.sizes[address], np.uint8)
        self.gpu.call("cuMemcpyDtoHAsync", data.ctypes.data, address, len(data), self.handle)
        self.gpu.wait(self.handle)
        return data

    def free(self):
        for address in self.sizes:
            self.gpu.driver.cuMemFree(address)


def place(case, memory):
    """Copy a case's buffers into `memory`. Returns its call, and each buffer with the address of its copy."""
    addresses, placed = {}, []
    for name, buffers in case.buffers.items():
        bases = [memory.put(buffer.data, buffer.start + buffer.size) for buffer in buffers]
        placed += [(name, *pair) for pair in zip(buffers, bases, strict=True)]
        starts = [base + buffer.start for buffer, base in zip(buffers, bases, strict=True)]
        addresses[name] = (
            memory.put(np.array(starts, np.uint64).view(np.uint8)) if case.is_table(name) else starts[0]
        )
    if case.in_place:
        addresses["c"] = addresses["d"]
    return Call(**addresses, **case.numbers, stream=memory.stream), placed


def algorithms(engine):
    """The module that has `ALGORITHMS` and `ranked`."""
    return importlib.import_module(f"lanewise.gemm.{engine}")


def run(case, engine="cpu", algorithm=None, *, fenced=False, repeats=1):
    """Run the case, by default with the best algorithm, and assert that it is right. Returns D's error.

    With `repeats`, it runs again on the same workspace, which only suits a case whose D is not its C.
    """
    problem, host = case.problem, HostMemory()
    algorithm = algorithm or algorithms(engine).ranked(problem)[0]
    host_call, on_host = place(case, host)
    narrow_sum = reference.tensor_core_sum(problem) if engine == "cuda" else None
    expected = reference.evaluate(problem, host_call, narrow_sum)
    about = f"\n{algorithm.name}: {case}"

    memory = GpuMemory() if engine == "cuda" else HostMemory(fenced)
    try:
        call, placed = place(case, memory)
        size, start = algorithm.workspace_bytes(problem), GUARD_BYTES + case.misaligned
        workspace = memory.put(np.full(start + size + GUARD_BYTES, 0xFF, np.uint8))
        plan = algorithm.plan(problem)
        for _ in range(repeats):
            plan(call._replace(workspace=workspace + start if size else 0))
        after = memory.get(workspace)
        assert (np.delete(after, np.s_[start : start + size]) == 0xFF).all(), (
            "Wrote past the workspace." + about
        )
        for (name, buffer, address), (*_, host_address) in zip(placed, on_host, strict=True):
            after = memory.get(address)
            stray = np.flatnonzero((after != buffer.data[: len(after)]) & ~buffer.writable[: len(after)])
            assert not stray.size, (
                f"Wrote {stray.size} stray bytes, from {name}{stray[0] - buffer.start:+}." + about
            )
            host.get(host_address)[: len(after)] = after
    finally:
        memory.free()
    verdict = reference.check(problem, host_call, expected)
    assert verdict.failure is None, verdict.failure + about
    return verdict.error
