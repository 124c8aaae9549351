"""libhipblaslt and its headers, as programs build with them and as AMD's own bindings load them."""

import ctypes
import functools
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.command import lanewise
from support.hipblaslt_names import Scope, cases, is_prefix

from lanewise.rocm import hipblaslt as lt
from lanewise.rocm.hipblaslt.enums import CEnum
from lanewise.rocm.root import root

HERE = Path(__file__).parent
PROGRAM = HERE / "programs/library.hip"
CASES = [*re.findall(r"CASE\((\w+)\)", PROGRAM.read_text()), "names"]
SQUARED = "7 10 15 22\n"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """One build serves all, and on the CPU the checkers watch."""
    folder = tmp_path_factory.mktemp("calls")
    (folder / "calls.inc").write_text("".join(f"SHOW({call})\n" for call, _ in cases()))

    @functools.cache
    def finished(engine, *chosen):
        flags = (
            "--target=gfx942",
            "-O0",
            f"-I{folder}",
            f"--engine={engine}",
            *["--check"] * (engine == "cpu"),
        )
        return lanewise("run", *flags, PROGRAM, *chosen)

    return finished


@pytest.mark.parametrize("case", CASES)
def test_case(run, engine, case):
    # A failure ends the shared run, so a case that did not pass there runs alone.
    finished = run(engine, *CASES)
    if f"ok {case}\n" not in finished.stdout:
        finished = run(engine, case)
    assert f"ok {case}\n" in finished.stdout, finished.stdout + finished.stderr


def test_the_checkers_know_that_d_was_written(run):
    finished = run("cpu", *CASES)
    assert finished.returncode == 0, finished.stderr


def test_the_names_in_cxx(run):
    (*lines, traced, empty), scope = re.findall("(?m)^= (.*)", run("cpu", *CASES).stdout), Scope()
    expected = {call: str(eval(result, {}, scope)) for call, result in cases()}
    assert dict(zip((call for call, _ in cases()), lines, strict=True)) == expected
    assert is_prefix(traced, "Trace", "caller")
    assert is_prefix(empty, "", "")


def output(*command):
    finished = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def test_hipcc_links_it(tmp_path):
    pytest.importorskip("ziglang")
    flags = "-Wall", "-Werror", f"-I{root()}/include", "-x", "c++", HERE / "project/main.c", "-lhipblaslt"
    output(root() / "bin/hipcc", *flags, "-o", tmp_path / "square")
    assert output(tmp_path / "square") == SQUARED


def test_cmake_finds_it_for_a_c_compiler(tmp_path):
    cmake = shutil.which("cmake", path=Path(sys.executable).parent)
    if not (cmake and shutil.which("cc") and shutil.which("make")):
        pytest.skip("needs cmake, make and a C compiler")
    output(cmake, "-S", HERE / "project", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={root()}")
    output(cmake, "--build", tmp_path)
    assert output(tmp_path / "square") == SQUARED


def test_no_function_crashes_or_succeeds_in_error_on_nulls(on_engine, capfd):
    library, zeros = lt.LIBRARY.load(), [ctypes.c_size_t(0)] * 20
    names = [name for name, entry in lt.c_api.entries.items() if entry.signature.result == "hipblasStatus_t"]
    assert len(names) > 40
    assert {name: status for name in names if (status := library[name](*zeros)) not in (1, 3, 7)} == {}
    assert "Traceback" not in capfd.readouterr().err


@pytest.fixture(scope="module")
def amd():
    return pytest.importorskip("rocm.bindings.hipblaslt")


def test_every_function_of_amds_bindings_is_exported(amd):
    theirs = [name for name in dir(amd) if re.fullmatch(r"hipblasLt[A-Z][A-Za-z]+", name)]
    functions = [name for name in theirs if not isinstance(getattr(amd, name), type)]
    assert len(functions) > 25
    assert [name for name in functions if not hasattr(lt.LIBRARY.load(), name)] == []


def test_enums_have_amds_members(amd):
    from rocm.bindings import hip, hipblas

    compared = 0
    for kind in CEnum.__subclasses__():
        if theirs := next(
            (getattr(m, kind.c_type) for m in (amd, hipblas, hip) if hasattr(m, kind.c_type)), None
        ):
            ours = {member.c_name: member.value for member in kind if member.name != "R_8F_E5M3_EXT"}
            assert ours == {name: member.value for name, member in theirs.__members__.items()}
            compared += 1
    assert compared == 14


def test_amds_bindings_run_a_matmul(amd, engine):
    finished = lanewise("run", "--engine", engine, sys.executable, HERE / "programs/through_amd_bindings.py")
    assert finished.stdout == "version 100401, largest error 0.0\n", finished.stderr
