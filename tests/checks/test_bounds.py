import numpy as np
import pytest
from support.memory_faults import COUNT, assert_found, findings_of, loaded, on_every_target

from lanewise.errors import IllegalAddressError

FAULTS = {
    "store_past_end": "Store of 4 bytes starts 0 bytes past the end of argument",
    "load_before_start": "Load of 4 bytes starts 4 bytes before argument",
    "one_byte_past_end": "Load of 1 byte starts 0 bytes past the end of argument",
    "vector_across_end": "Load of 16 bytes ends 4 bytes past the end of argument",
    "atomic_past_end": "Atomic of 4 bytes starts 0 bytes past the end of argument",
    "scalar_past_end": "Load of 4 bytes starts 0 bytes past the end of argument",
    "scalar_pair_across_end": "Load of 4 bytes starts 0 bytes past the end of argument",
    "lds_past_end": "Store of 4 bytes starts 0 bytes past the end of the workgroup's LDS (512 bytes)",
    "scratch_past_end": "bytes past the end of the lane's scratch",
    "variable_past_end": "Store of 4 bytes starts 0 bytes past the end of variable `counts` (512 bytes)",
    "constant_past_end": "Load of 4 bytes starts 0 bytes past the end of variable `primes` (20 bytes)",
}


@on_every_target
@pytest.mark.parametrize("name", FAULTS)
def test_a_stray_access_is_found_with_its_distance(target, name):
    (finding,) = found = findings_of(target, name, fixed=False)
    assert_found(found, "out-of-bounds", name)
    assert FAULTS[name] in finding.message
    assert not findings_of(target, name, fixed=True)


@pytest.mark.parametrize("name", list(FAULTS)[:7])
def test_host_arrays_are_bounded_too(name):
    memory = np.zeros(4 * COUNT, np.int32)
    arrays = memory[100 : 100 + COUNT], memory[2000 : 2000 + COUNT]
    (finding,) = found = findings_of("gfx942", name, *arrays, fixed=False)
    assert_found(found, "out-of-bounds", name)
    assert FAULTS[name] in finding.message
    assert not findings_of("gfx942", name, *arrays, fixed=True)


def test_running_into_the_next_argument_is_found():
    memory = np.zeros(2 * COUNT, np.int32)
    (finding,) = findings_of("gfx942", "store_past_end", memory[COUNT:], memory[:COUNT], fixed=False)
    assert finding.message == "Store of 4 bytes starts 0 bytes past the end of argument `out` (4096 bytes)."
    assert (finding.workgroup, finding.wave, finding.lane) == ((0, 0, 0), 1, 63)


@on_every_target
@pytest.mark.parametrize("name, size", [("widened_scalar_load", 12), ("widened_short_load", 2)])
def test_a_load_that_the_compiler_widened_is_no_fault(target, name, size):
    device, _ = loaded(target)
    assert not findings_of(target, name, device.zeros(size, np.uint8), device.zeros(COUNT, np.int32))


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1100", "gfx1201"])
def test_a_buffer_load_beyond_its_range_is_no_fault(target):
    out = np.ones(128, np.int32)
    assert not findings_of(target, "range_checked_buffer", np.full(COUNT, 7, np.int32), out)
    assert out.tolist() == [7] * 64 + [0] * 64


@on_every_target
@pytest.mark.parametrize("name", ["masked_by_lds_address", "unnamed_constants"])
def test_what_a_compiler_does_on_purpose_is_no_fault(target, name):
    assert not findings_of(target, name)


@on_every_target
def test_use_after_free_is_found_though_others_were_allocated_since(target):
    device, _ = loaded(target)
    stale = device.zeros(COUNT, np.int32).address
    later = [device.zeros(COUNT, np.int32) for _ in range(20)]
    with pytest.raises(IllegalAddressError):
        findings_of(target, "copy", stale + 16, later[0])
    assert_found(device.findings, "use-after-free", "copy")
    assert "16 bytes into the allocation that argument `data` points" in device.findings[0].message
    assert not findings_of(target, "copy", later[1].address + 16, later[0])


def test_a_null_pointer_is_out_of_bounds():
    device, _ = loaded("gfx942")
    with pytest.raises(IllegalAddressError):
        findings_of("gfx942", "copy", None, np.zeros(COUNT, np.int32))
    assert_found(device.findings, "out-of-bounds", "copy")


def test_host_memory_that_is_passed_by_address_is_no_fault():
    data, out = np.arange(COUNT, dtype=np.int32), np.zeros(COUNT, np.int32)
    assert not findings_of("gfx942", "copy", data.ctypes.data, out)
    assert out[127] == 127
