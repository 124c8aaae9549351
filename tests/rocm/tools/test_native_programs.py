"""Executables that the tools build, run as processes of their own."""

import shutil
from pathlib import Path

import pytest

from lanewise.compiler import host, zig
from lanewise.rocm.root import root

SQUARES = "0 1 4 9 16\n"

pytestmark = pytest.mark.skipif(
    not (host.gcc_installation() and shutil.which("g++")),
    reason="g++ is not installed, and zig's libc++ takes minutes to build",
)


def test_hipcc_builds_an_executable_for_several_targets(run, monkeypatch):
    run(
        "hipcc", "main.cpp", "squares.hip", "--offload-arch=gfx942", "--offload-arch=gfx1201", "-o", "squares"
    )
    for target in ("gfx942", "gfx1201"):
        monkeypatch.setenv("LANEWISE_TARGET", target)
        assert run("./squares") == SQUARES


def test_gxx_links_libraries_from_hipcc_through_std_string(run, project):
    run("hipcc", "-fPIC", "-c", "squares.hip")
    runtime = [f"-I{root()}/include", f"-L{root()}/lib", f"-Wl,-rpath,{root()}/lib", "-lamdhip64"]
    run("g++", "-c", "main.cpp", runtime[0])
    for kind, library in ("-shared", "squares.so"), ("--emit-static-lib", "squares.a"):
        run("hipcc", kind, "squares.o", "-o", library)
        run("g++", "main.o", str(project / library), *runtime, "-o", "squares")
        assert run("./squares") == SQUARES


def test_halves_that_are_built_apart_link_through_an_embedded_bundle(run):
    run("hipcc", "--genco", "squares.hip", "-o", "squares.bundle")
    run("hipcc", "-c", "--cuda-host-only", "squares.hip")
    run(root() / "llvm/bin/clang", "-c", "embedded.s")
    run("hipcc", "main.cpp", "squares.o", "embedded.o", "-o", "squares")
    assert run("./squares") == SQUARES


def test_relocatable_device_code_links_from_an_object_and_an_archive(run):
    run("hipcc", "-fgpu-rdc", "-c", "caller.hip", "callee.hip")
    zig.run("ar", "rcs", "libcallee.a", "callee.o")
    run("hipcc", "-fgpu-rdc", "caller.o", "-L.", "-lcallee", "-o", "program")
    assert run("./program") == "41\n"


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
@pytest.mark.parametrize(("name", "flags"), [("language", []), ("package", ["-DCMAKE_CXX_COMPILER=hipcc"])])
def test_a_cmake_project_builds_and_runs(run, name, flags):
    cmake = Path(pytest.importorskip("cmake").CMAKE_BIN_DIR) / "cmake"
    run(cmake, "-S", name, "-B", "build", f"-DCMAKE_PREFIX_PATH={root()}", *flags)
    run(cmake, "--build", "build")
    assert run("build/squares") == SQUARES
