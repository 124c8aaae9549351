"""Kernels that end in a deadlock, a failed assert, a timeout or Ctrl-C. None of this needs `check`."""

import signal
import threading
import time

import numpy as np
import pytest
from support.timing_faults import ALL, KERNELS, compiled, marked_line
from support.wave import kernel_code

import lanewise as lw
from lanewise.engines.cpu import spinning
from lanewise.errors import DeadlockError, KernelTimeoutError, TrapError

SOURCE = KERNELS / "stops.hip"


@pytest.fixture(autouse=True)
def short_patience(monkeypatch):
    monkeypatch.setattr(spinning, "GRACE_SECONDS", 0.05)
    monkeypatch.setattr(spinning, "BUSY_GRACE_SECONDS", 0.05)
    monkeypatch.setattr(spinning, "_FIRST_TRIAL_SECONDS", 0.01)


def load(target="gfx942", timeout=60):
    device = lw.Device(target, engine="cpu", check=False, timeout=timeout)
    return device, device.load(compiled(SOURCE, target))


def at(mark):
    return f"{SOURCE.name}:{marked_line(SOURCE, mark)})"


@pytest.mark.parametrize("target", ALL)
def test_a_failed_assert_is_a_finding_at_its_own_line(target):
    device, kernels = load(target)
    kernels["asserts"][1, 64](np.zeros(64, np.int32))
    assert device.findings == []
    with pytest.raises(TrapError):
        kernels["asserts"][1, 64](np.arange(64, dtype=np.int32))
    (finding,) = device.findings
    assert (finding.kind, finding.file) == ("assert", SOURCE.name)
    assert finding.line == marked_line(SOURCE, "second_assert")
    assert "values[threadIdx.x] < 5" in finding.message


@pytest.mark.parametrize("target", ALL)
def test_waiting_for_a_workgroup_that_does_not_exist_is_a_deadlock(target):
    device, kernels = load(target)
    kernels["meets"][5, 128](device.zeros(1, np.int32), 5)
    assert device.findings == []
    with pytest.raises(DeadlockError) as caught:
        kernels["meets"][5, 128](device.zeros(1, np.int32), 6)
    (finding,) = device.findings
    assert (finding.kind, finding.line, finding.wave) == ("deadlock", marked_line(SOURCE, "poll"), 0)
    assert caught.match("wave 0 and 4 more, running at") and at("barrier") in str(caught.value)


@pytest.mark.parametrize("target", ALL)
def test_spinning_on_lds_is_a_deadlock(target):
    device, kernels = load(target)
    kernels["spins_on_lds"][1, 64](1)
    with pytest.raises(DeadlockError):
        kernels["spins_on_lds"][1, 64](0)
    assert [(each.kind, each.line) for each in device.findings] == [
        ("deadlock", marked_line(SOURCE, "lds_poll"))
    ]


def test_a_barrier_that_lacks_a_member_is_a_deadlock():
    body = "s_mov_b32 m0, 0x20001\ns_barrier_init m0\ns_barrier_join 1\ns_barrier_signal 1\ns_barrier_wait 1"
    device = lw.Device("gfx1250", engine="cpu", check=False)
    kernel = device.load(kernel_code(body, "gfx1250", named_barrier_count=1))["test"]
    with pytest.raises(DeadlockError, match="cannot open"):
        kernel[1, 32](0, 0)
    (finding,) = device.findings
    assert finding.kind == "deadlock" and finding.instruction.endswith("s_barrier_wait 1")


@pytest.mark.parametrize("kernel", ["counts_in_memory", "gives_up_one_day"])
def test_a_loop_that_changes_something_is_left_to_the_timeout(kernel):
    device, kernels = load(timeout=0.7)
    with pytest.raises(KernelTimeoutError):
        kernels[kernel][1, 64](device.zeros(2, np.int32))
    assert device.findings == []


def test_an_array_that_another_thread_may_write_is_waited_for(monkeypatch):
    monkeypatch.setattr(spinning, "BUSY_GRACE_SECONDS", 60)
    _, kernels = load()
    arrived = np.zeros(1, np.int32)
    threading.Timer(0.7, arrived.fill, [9]).start()
    kernels["meets"][1, 64](arrived, 9)


def test_a_timeout_says_where_the_waves_were(monkeypatch):
    monkeypatch.setattr(spinning, "GRACE_SECONDS", 60)
    device, kernels = load(timeout=0.3)
    with pytest.raises(KernelTimeoutError) as caught:
        kernels["meets"][1, 256](device.zeros(1, np.int32), 2)
    _, waiting, barrier, running, poll = str(caught.value).splitlines()
    assert waiting.endswith("wave 1 and 2 more, waiting at") and barrier.endswith(at("barrier"))
    assert running.endswith("wave 0, running at") and poll.endswith(at("poll"))


def test_ctrl_c_says_where_the_waves_were_and_leaves_the_device_usable(monkeypatch):
    monkeypatch.setattr(spinning, "GRACE_SECONDS", 60)
    device, kernels = load()
    kernels["meets"][1, 64](device.zeros(1, np.int32), 1)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    arrived = np.zeros(1, np.int32)

    def interrupt_once_it_runs():
        while not arrived[0]:
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt_once_it_runs, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            kernels["meets"][1, 64](arrived, 2)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert caught.value.__notes__[0].endswith(at("poll"))
    kernels["meets"][3, 64](device.zeros(1, np.int32), 3)
