import io
import struct
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from support.command import lanewise

from lanewise.isa import bundle
from lanewise.isa.code_object import CodeObject
from lanewise.rocm.tools import clang, hipcc
from lanewise.targets import find_target

FACTOR = struct.pack("<I", 0x13579BDF)


def build(*arguments):
    assert hipcc.main(arguments) == 0


def embedded(path):
    return ELFFile(io.BytesIO(Path(path).read_bytes())).get_section_by_name(".hip_fatbin").data()


def test_an_object_holds_a_code_object_for_each_target():
    build("-c", "kernel.hip", "--offload-arch=gfx950:xnack-,gfx1100", "--offload-arch=gfx1201")
    data = embedded("kernel.o")
    assert b"hipv4-amdgcn-amd-amdhsa--gfx950:xnack-" in data
    assert list(bundle.read_bundle(data)) == ["gfx950", "gfx1100", "gfx1201"]
    for name in bundle.read_bundle(data):
        assert CodeObject.read(data, find_target(name)).kernel_names == ("scale",)


def test_the_default_target_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("LANEWISE_TARGET", "gfx1201")
    build("--genco", "kernel.hip", "-o", "kernel.co")
    assert list(bundle.read_bundle(Path("kernel.co").read_bytes())) == ["gfx1201"]


@pytest.mark.parametrize(
    ("flags", "magic"),
    [
        ([], b"__CLANG_OFFLOAD_BUNDLE__"),
        (["--offload-compress"], b"CCOB"),
        (["--no-gpu-bundle-output"], b"\x7fELF"),
    ],
)
def test_genco_writes_a_loadable_module(flags, magic):
    build("--genco", "kernel.hip", *flags, "-o", "kernel.co")
    data = Path("kernel.co").read_bytes()
    assert data.startswith(magic)
    assert FACTOR in CodeObject.read(data).image(0)


def test_device_assembly_builds_into_the_same_code():
    def kernel_of(name):
        code = CodeObject.read(Path(name).read_bytes())
        span = code.code_ranges[0]
        return code.image(0)[span.start : span.stop], code.kernel("scale").arguments

    build("--genco", "kernel.hip", "-o", "direct.co")
    build("-S", "--cuda-device-only", "kernel.hip")
    for flags in [], ["--genco"], ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx942"]:
        build(*flags, "kernel.s", "-o", "assembled.co")
        assert kernel_of("assembled.co") == kernel_of("direct.co")


def test_genco_links_relocatable_sources_and_objects_into_one_module():
    build("-fgpu-rdc", "-c", "callee.hip")
    build("--genco", "-fgpu-rdc", "caller.hip", "callee.o", "-o", "both.co")
    code = CodeObject.read(Path("both.co").read_bytes())
    assert len(code.kernel_names) == 2
    assert code.image(0)[code.variable("offset").address] == 20


def test_assembly_output_shows_both_sides():
    build("-S", "kernel.hip", "-o", "both.s")
    device, host = Path("both.s").read_text().split("# __CLANG_OFFLOAD_BUNDLE____START__ ")[1:]
    assert "s_endpgm" in device
    assert "hipLaunchKernel" in host


def test_save_temps_keeps_the_device_assembly():
    build("-c", "--save-temps", "kernel.hip")
    assert "s_endpgm" in Path("kernel-hip-amdgcn-amd-amdhsa-gfx942.s").read_text()


def test_preprocessing_reads_standard_input_and_a_response_file(monkeypatch, capfd):
    Path("flags").write_text('\ufeff-D "GREETING=good day"\r\n-E\r\n')
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"GREETING __gfx942__")))
    build("@flags", "-x", "hip", "-")
    printed = capfd.readouterr().out
    assert "good day 1" in printed
    assert "good day __gfx942__" in printed


@pytest.mark.parametrize(
    ("flags", "file", "target"),
    [
        (["-c", "-MMD"], "kernel.d", "kernel.o"),
        (["-c", "-MD", "-MT", "goal", "-MF", "listed", "-o", "out.o"], "listed", "goal"),
        (["--genco", "-MMD", "-o", "out.co"], "out.d", "out.co"),
        (["-MM", "-o", "listed"], "listed", "kernel.o"),
    ],
)
def test_a_dependency_file_lists_the_headers(flags, file, target):
    build("kernel.hip", *flags)
    words = Path(file).read_text().split()
    assert words[0] == f"{target}:"
    assert {"kernel.hip", "factor.h"} <= set(words)


def test_letter_case_in_a_suffix_or_a_target_changes_nothing():
    Path("KERNEL.HIP").write_bytes(Path("kernel.hip").read_bytes())
    for target in "--offload-arch=GFX942", "--offload-arch=NATIVE", "-mcpu=GFX942":
        build("--genco", "KERNEL.HIP", target, "-o", "kernel.co")
        assert FACTOR in CodeObject.read(Path("kernel.co").read_bytes(), find_target("gfx942")).image(0)


@pytest.mark.parametrize("file", ["kernel.hip", "factor.h", "flags"])
def test_a_file_in_utf_16_is_named(file, capfd):
    Path("flags").write_text("-O2")
    Path(file).write_text(Path(file).read_text(), "utf-16")
    assert hipcc.main(["--genco", "kernel.hip", "@flags"]) == 2
    assert any(file in line and "UTF-16" in line for line in capfd.readouterr().err.splitlines())


def test_an_open_quote_in_the_appended_flags_is_named(monkeypatch):
    monkeypatch.setenv("HIPCC_COMPILE_FLAGS_APPEND", '-DNAME="a')
    finished = lanewise("hipcc", "-c", "kernel.hip")
    assert finished.returncode == 2
    assert "HIPCC_COMPILE_FLAGS_APPEND is malformed" in finished.stderr


def test_a_cpp_file_is_hip_to_hipcc_but_not_to_clang():
    Path("which.cpp").write_text("#ifndef __HIP__\n#error plain\n#endif\n")
    assert hipcc.main(["-fsyntax-only", "which.cpp"]) == 0
    assert clang.main(["-fsyntax-only", "which.cpp"]) == 2
    assert clang.main(["-fsyntax-only", "-x", "hip", "which.cpp"]) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-c kernel.hip --offload-arch=gfx90a", "The nearest is gfx942"),
        ("-c kernel.hip --offload-arch=gfx1100:xnack+", "gfx1100:xnack+"),
        ("-c kernel.hip -fno-such-thing", "unknown argument: '-fno-such-thing'"),
        ("-c kernel.hip -Dscale=1", "kernel.hip:5:"),
        ("-c absent.hip", "absent.hip: No such file"),
        ("-c kernel.hip -o absent/kernel.o", "absent/kernel.o: No such file"),
        ("-c kernel.hip callee.hip -o both.o", "there are 2 sources"),
        ("-c kernel.hip -o kernel.hip", "would overwrite an input"),
        ("-c kernel.hip -I", "-I needs a value"),
        ("-c kernel.hip -g -gsplit-dwarf", "asks for a .dwo file"),
        ("-c kernel.hip -ftime-trace", "asks for a .json file"),
        ("-c caller.hip", "twice(int)"),
        ("-O2", "no input files"),
    ],
)
def test_a_bad_command_says_why_and_writes_nothing(arguments, message, capfd, project):
    def files():
        return {path: path.read_bytes() for path in project.iterdir() if path.is_file()}

    before = files()
    assert hipcc.main(arguments.split()) == 2
    assert message in capfd.readouterr().err
    assert files() == before


def test_every_pass_tells_a_program_to_leave_its_texture_code_out(run):
    run("hipcc", "-fsyntax-only", "-Werror", "--offload-arch=gfx942,gfx1201", "no_images.hip")
