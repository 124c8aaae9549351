import ctypes

import numpy as np
import pytest
from support.memory_faults import COUNT, assert_found, findings_of, loaded, on_every_target

from lanewise.checks.memory.marks import PATTERN
from lanewise.runtime.memory import DeviceArray

FAULTS = {
    "lds_to_global": "Read of 4 bytes at byte 508 of LDS before any write. The value reaches global memory.",
    "lds_to_address": "goes into an address",
    "lds_to_branch": "decides a branch",
    "lds_through_minimum": "reaches global memory",
    "lds_through_lanes": "reaches global memory",
    "lds_through_lds": "reaches global memory",
    "lds_counter": "reaches global memory",
    "one_byte_of_lds": "Read of 1 byte at byte 127 of LDS",
    "scratch_to_global": "of scratch",
    "through_matrix": "reaches global memory",
}


def unwritten(target):
    return DeviceArray.allocate(loaded(target)[0]._engine, COUNT, np.int32)


def zeros():
    return np.zeros(COUNT, np.int32)


@on_every_target
@pytest.mark.parametrize("name", FAULTS)
def test_an_undefined_value_is_reported_at_its_load(target, name):
    (finding,) = found = findings_of(target, name, fixed=False)
    assert_found(found, "uninitialized", name)
    assert FAULTS[name] in finding.message
    assert not findings_of(target, name, fixed=True)


@on_every_target
@pytest.mark.parametrize("name", ["selected_away", "masked_away", "inactive_at_atomic", "padded_structure"])
def test_an_undefined_value_that_does_not_matter_is_no_fault(target, name):
    assert not findings_of(target, name)


@on_every_target
@pytest.mark.parametrize("name", ["increment", "count_in_first"])
def test_new_device_memory_is_undefined(target, name):
    assert_found(findings_of(target, name, unwritten(target), zeros()), "uninitialized", name)


@on_every_target
def test_a_kernel_defines_only_the_bytes_that_it_writes(target):
    data = unwritten(target)
    assert not findings_of(target, "write_all_but_last_byte", data, zeros())
    (finding,) = findings_of(target, "increment", data, zeros())
    assert "byte 508 of argument `data`" in finding.message


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1250"])
def test_an_undefined_value_is_followed_through_a_copy_to_lds(target):
    data = unwritten(target)
    findings_of(target, "write_all_but_last_byte", data, zeros())
    found = findings_of(target, "copied_to_lds", data, zeros(), fixed=False)
    assert_found(found, "uninitialized", "copied_to_lds")
    assert not findings_of(target, "copied_to_lds", data, zeros(), fixed=True)


def test_an_undefined_value_is_followed_through_a_transpose():
    assert_found(findings_of("gfx950", "transposed", fixed=False), "uninitialized", "transposed")
    assert not findings_of("gfx950", "transposed", fixed=True)


def test_padding_stays_undefined_when_it_is_copied():
    pairs = unwritten("gfx942")
    assert not findings_of("gfx942", "padded_structure", zeros(), pairs)
    assert_found(findings_of("gfx942", "increment", pairs, zeros()), "uninitialized", "increment")


def test_a_copy_defines_memory_whatever_it_holds():
    data = unwritten("gfx942")
    data.write(np.full(COUNT // 2, PATTERN, np.uint64).view(np.int32))
    assert not findings_of("gfx942", "increment", data, zeros())


@pytest.mark.parametrize("byte", [0, 0xFF, PATTERN & 0xFF])
def test_a_write_that_bypasses_the_engine_defines_memory(byte):
    data = unwritten("gfx942")
    ctypes.memset(data.address, byte, 504)
    assert "byte 504 of" in findings_of("gfx942", "increment", data, zeros())[0].message
    ctypes.memset(data.address + 504, byte, 8)
    assert not findings_of("gfx942", "increment", data, zeros())
