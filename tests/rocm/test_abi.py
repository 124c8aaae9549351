"""The libraries' interface, against AMD's own Python bindings where they are installed."""

import ctypes
import io
import re
import sys
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from support.command import lanewise

from lanewise import rocm
from lanewise.rocm import hip, hiprtc, reference
from lanewise.rocm.abi import types
from lanewise.rocm.abi.types import C


@pytest.fixture(scope="module")
def amd():
    return pytest.importorskip("rocm.bindings.hip")


def test_generated_files_are_current():
    stale = [path for path, text in reference.generated_files().items() if path.read_text("utf-8") != text]
    assert not stale, "Run `python -m lanewise.rocm.reference`."


def test_every_name_that_the_bodies_use_exists():
    source = "".join(path.read_text("utf-8") for path in Path(rocm.__file__).parent.glob("hip*/*.py"))
    source += Path(hiprtc.__file__).read_text("utf-8")
    used = {*re.findall(r"\bC\.(\w+)", source), *re.findall(r'"(hipError[A-Z]\w+|HIPRTC_\w+)"', source)}
    assert len(used) > 50
    assert [name for name in used if not hasattr(C, name)] == []


def test_symbols_have_rocms_versions():
    file = ELFFile(io.BytesIO(hip.LIBRARY.build()))
    names = {
        node["vd_ndx"]: next(aux).name
        for node, aux in file.get_section_by_name(".gnu.version_d").iter_versions()
    }
    versions = {
        symbol.name: names.get(symbol["ndx"])
        for symbol in file.get_section_by_name(".gnu.version").iter_symbols()
    }
    assert names[1] == "libamdhip64.so.7"
    assert versions["hipMalloc"] == versions["__hipRegisterFatBinary"] == "hip_4.2"
    assert versions["hipMallocAsync"] == "hip_5.1"
    assert versions["hipLaunchKernel_spt"] == "hip_5.2"
    assert versions["hipGetDevicePropertiesR0600"] == "hip_6.0"


def test_no_exception_crosses_into_c_whatever_is_null():
    """In another process, since some of these calls change the device's state."""
    script = Path(__file__).with_name("programs") / "all_null.py"
    finished = lanewise("run", sys.executable, script)
    assert finished.returncode == 0, finished.stderr
    assert int(finished.stdout) > 200
    assert not re.findall(r".*(?:hipErrorUnknown|INTERNAL_ERROR|Traceback).*", finished.stderr)


def test_enumerators_have_amds_values(amd):
    enums = [name for name in dir(C) if types.is_enum(name) and hasattr(amd, name)]
    assert len(enums) > 20
    for name in enums:
        theirs = getattr(amd, name).__members__
        # AMD has hipBLASLt's one extra type as a constant beside the enum.
        ours = {key: member for key, member in getattr(C, name).__members__.items() if "E5M3" not in key}
        assert {key: theirs[key].value for key in ours} == ours


@pytest.mark.parametrize(
    "name",
    [
        *(
            "hipDeviceProp_t",
            "hipPointerAttribute_t",
            "hipFuncAttributes",
            "hipMemcpy3DParms",
            "hip_Memcpy2D",
        ),
        *("HIP_MEMCPY3D", "hipMemPoolProps", "hipLaunchConfig_t", "HIP_LAUNCH_CONFIG", "hipPitchedPtr"),
    ],
)
def test_structs_have_amds_layouts(amd, name):
    ours, theirs = getattr(C, name)(), getattr(amd, name)()
    assert ctypes.sizeof(ours) == theirs.c_sizeof()
    numbers = [
        field for field, kind in ours._fields_ if kind in (ctypes.c_int, ctypes.c_uint, ctypes.c_size_t)
    ]
    for value, field in enumerate(numbers, 1):
        setattr(ours, field, value)
    ctypes.memmove(int(theirs), ctypes.addressof(ours), ctypes.sizeof(ours))
    compared = 0
    for value, field in enumerate(numbers, 1):
        try:
            found = getattr(theirs, field)
        except (
            AttributeError,
            ValueError,
        ):  # The bindings hide some pointers, and refuse unknown enumerators.
            continue
        assert int(found) == value, field
        compared += 1
    assert compared >= len(numbers) // 2


def test_hip_python_compiles_loads_and_launches(amd):
    script = Path(__file__).with_name("programs") / "through_hip_python.py"
    finished = lanewise("run", "--target", "gfx1201", sys.executable, script)
    assert finished.stdout == "gfx1201 32 0.0 3.0 6.0 9.0\n", finished.stderr
