"""Name conversions, status maps and log strings in Python. test_library.py has the same cases in C++."""

import os

import pytest
from support.hipblaslt_names import Scope, cases, is_prefix

from lanewise.errors import StatusError, UsageError
from lanewise.rocm.hipblaslt import names, status_maps
from lanewise.rocm.hipblaslt.internals import InternalStatus


def test_every_case_in_python():
    scope = Scope()
    assert {call: eval(call, {}, scope) for call, _ in cases()} == {
        call: eval(result, {}, scope) for call, result in cases()
    }


def test_the_prefix_names_this_process():
    assert is_prefix(names.prefix("Api", "caller"), "Api", "caller", os.getpid())
    assert is_prefix(names.prefix("", ""), "", "")


def test_an_unknown_name_is_refused_with_the_known_ones():
    with pytest.raises(UsageError, match=r"'f33_r' is no hipDataType. Did you mean .*f32_r"):
        names.string_to_hip_datatype_assert("f33_r")


def test_a_status_without_a_public_twin_is_an_invalid_enum():
    with pytest.raises(StatusError) as raised:
        status_maps.RocBlasLtStatusToHIPStatus(999)
    assert raised.value.status == 10


def test_exceptions_become_statuses():
    errors = None, StatusError(InternalStatus.NOT_INITIALIZED, ""), MemoryError(), KeyError()
    assert list(map(status_maps.exception_to_rocblaslt_status, errors)) == [0, 10, 5, 6]
