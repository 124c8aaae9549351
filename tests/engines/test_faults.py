"""A kernel that goes wrong gives one clear error, and leaves the process usable."""

import ctypes
import mmap
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from support.wave import kernel_code

import lanewise as lw
from lanewise.errors import IllegalAddressError, KernelTimeoutError, TrapError, UnsupportedError

SOURCE = Path(__file__).parent / "kernels/faulty.hip"


def faulty(engine="cpu", **settings):
    return lw.Device("gfx942", engine=engine, **settings).compile(SOURCE.read_text())


def test_a_store_past_an_array_names_the_argument_the_lane_and_the_instruction():
    whole = np.zeros(128, np.int32)
    with pytest.raises(IllegalAddressError) as caught:
        faulty()["store_at"][1, 64](whole[:64], 10)
    assert caught.match(r"Store of 4 bytes starts 0 bytes past the end of argument `out` \(256 bytes\)")
    assert caught.match(r"kernel store_at, workgroup \(0, 0, 0\), wave 0, lane 54")
    assert caught.match(r"store_at\+0x\w+: global_store_dword")
    assert not whole[64:].any()


@pytest.mark.parametrize("index", [-1, 1 << 12, 1 << 28, -(1 << 30), 1 << 45, -(1 << 60)])
def test_a_wild_address_is_an_error(index):
    device = lw.Device("gfx942", engine="cpu")
    kernels, memory = device.compile(SOURCE.read_text()), device.zeros(64, np.int32)
    with pytest.raises(IllegalAddressError, match="Store of 4 bytes"):
        kernels["store_at"][1, 64](memory, index)
    with pytest.raises(IllegalAddressError, match="Load of 4 bytes"):
        kernels["load_at"][1, 64](memory, memory, index)


def test_a_read_just_past_an_allocation_is_allowed(engine):
    device = lw.Device("gfx942", engine=engine)
    out = np.zeros(64, np.int32)
    device.compile(SOURCE.read_text())["load_at"][1, 64](
        device.array(np.arange(1024, dtype=np.int32)), out, 961
    )
    assert out[:63].tolist() == list(range(961, 1024))


def test_freed_memory_is_out_of_reach():
    device = lw.Device("gfx942", engine="cpu")
    kernels, stale = device.compile(SOURCE.read_text()), device.zeros(64).address
    with pytest.raises(IllegalAddressError):
        kernels["store_at"][1, 64](stale, 0)


def test_a_read_only_array_is_not_written():
    values = np.zeros(64, np.int32)
    values.flags.writeable = False
    with pytest.raises(IllegalAddressError, match="read-only"):
        faulty()["store_at"][1, 64](values, 0)


def test_a_raw_host_pointer_has_its_pages_permissions():
    pages = np.frombuffer(mmap.mmap(-1, 3 * mmap.PAGESIZE), np.int32).reshape(3, -1)
    pages[1] = 5
    writable, readable, closed = (page.ctypes.data for page in pages)
    for address, permission in (readable, mmap.PROT_READ), (closed, 0):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), mmap.PAGESIZE, permission) == 0
    kernels = faulty()
    kernels["load_at"][1, 64](readable, writable, 0)
    assert (pages[0, :64] == 5).all()
    with pytest.raises(IllegalAddressError, match="Store"):
        kernels["store_at"][1, 64](readable, 0)
    with pytest.raises(IllegalAddressError, match="Load"):
        kernels["load_at"][1, 64](closed - 130, writable, 0)


def test_a_trap_names_its_workgroup(engine):
    with pytest.raises(TrapError, match=r"workgroup \(5, 0, 0\)"):
        faulty(engine)["trap_in_group"][9, 64](5)


def test_a_jump_to_nowhere(engine):
    with pytest.raises(IllegalAddressError, match="Jump to 0x1230"):
        faulty(engine)["call_through"][1, 64](0x1230)


def test_a_stack_overflow(engine):
    with pytest.raises(IllegalAddressError, match=r"stack may have overflowed.*hipLimitStackSize"):
        faulty(engine)["overflow_stack"][1, 1](np.zeros(1, np.int32), 1_000_000)


def test_an_unimplemented_instruction_is_refused_before_anything_runs(engine):
    body = """s_load_dwordx2 s[4:5], s[0:1], 0
        v_mov_b32 v1, 0
        global_store_dword v1, v1, s[4:5]
        s_rfe_b64 s[4:5]"""
    out = np.ones(1, np.int32)
    with pytest.raises(UnsupportedError, match=r"s_rfe_b64 is not implemented(.|\n)*test\+0x14"):
        lw.Device("gfx942", engine=engine).load(kernel_code(body, "gfx942"))["test"][1, 64](out, out)
    assert out == 1


def test_a_timeout_stops_an_endless_kernel(engine):
    kernels = faulty(engine, timeout=0.2)
    with pytest.raises(KernelTimeoutError, match=r"0\.2 s"):
        kernels["forever"][20, 64](np.zeros(1, np.int32))
    kernels["forever"][20, 64](np.ones(1, np.int32))


def test_ctrl_c_stops_an_endless_kernel(engine):
    kernel = faulty(engine)["forever"][20, 64]
    kernel(np.ones(1, np.int32))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            kernel(np.zeros(1, np.int32))
    finally:
        signal.signal(signal.SIGINT, handler)
    kernel(np.ones(1, np.int32))


@pytest.mark.parametrize("engine", ["cuda"], indirect=True)
def test_the_gpu_refuses_a_raw_host_pointer(engine):
    values = np.zeros(64, np.int32)
    with pytest.raises(IllegalAddressError, match="host memory"):
        faulty(engine)["store_at"][1, 64](values.ctypes.data, 0)


@pytest.mark.parametrize("engine", ["cuda"], indirect=True)
def test_a_wild_address_on_the_gpu_suggests_the_cpu_engine(engine):
    program = (
        "import sys, pathlib, lanewise\n"
        "device = lanewise.Device('gfx942', engine='cuda')\n"
        "device.compile(pathlib.Path(sys.argv[1]).read_text())['store_at'][1, 64](device.zeros(64), 1 << 40)"
    )
    done = subprocess.run([sys.executable, "-c", program, SOURCE], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("lanewise.errors.IllegalAddressError")
    assert "--engine cpu --check" in done.stderr
