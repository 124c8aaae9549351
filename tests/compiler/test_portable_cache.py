import importlib.metadata
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import lanewise
from lanewise.compiler import compile_device, compile_with_log, zig
from lanewise.compiler.program import build_program
from lanewise.errors import CompileError
from lanewise.isa.code_object import CodeObject

SOURCE = '#include "value.h"\n__device__ int value = VALUE;\n'


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def value(*options, source=SOURCE):
    code = CodeObject.read(compile_device(source, "gfx942", options))
    return code.image(0)[code.variable("value").address]


def test_the_version_in_keys_is_the_pinned_one():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    assert f"ziglang=={zig.ZIGLANG_VERSION}" in project["dependencies"]
    assert importlib.metadata.version("ziglang") == zig.ZIGLANG_VERSION
    assert f"clang version {zig.CLANG_VERSION}" in zig.clang("--version")


def test_each_content_of_a_nested_header_has_its_own_entry(monkeypatch):
    write("my $headers #1/value.h", '#include "../inner.h"')
    for number in (1, 2):
        write("inner.h", f"#define VALUE {number}")
        assert value("-Imy $headers #1") == number
    write("inner.h", "#define VALUE 1")
    monkeypatch.setitem(sys.modules, "ziglang", None)
    assert value("-I", "my $headers #1") == 1


def test_no_name_of_a_folder_hides_an_edit_to_a_nested_header(monkeypatch):
    wide_spaces = "新しい\u3000no\xa0break"
    for folder in wide_spaces, "back\\slash", 'a "quoted" word':
        source = f"{SOURCE}// {folder}."
        write(f"{folder}/value.h", '#include "inner.h"')
        for number in (1, 2):
            write(f"{folder}/inner.h", f"#define VALUE {number}")
            assert value("-I", folder, source=source) == number
    monkeypatch.setitem(sys.modules, "ziglang", None)
    assert value("-I", wide_spaces, source=f"{SOURCE}// {wide_spaces}.") == 2


def test_a_new_header_that_hides_another_is_seen():
    write("second/value.h", "#define VALUE 2")
    assert value("-Ifirst", "-Isecond") == 2
    write("first/value.h", "#define VALUE 1")
    assert value("-Ifirst", "-Isecond") == 1


def test_a_new_header_that_has_include_asked_for_is_seen():
    source = "#if __has_include(<extra.h>)\n#define VALUE 1\n#else\n#define VALUE 2\n#endif\n"
    source += "__device__ int value = VALUE;"
    assert value("-Iextras", source=source) == 2
    write("extras/extra.h", "")
    assert value("-Iextras", source=source) == 1


def test_a_forced_include_is_tracked():
    for number in (1, 2):
        write("forced/config.h", f"#define VALUE {number}")
        assert value("-include", "forced/config.h", source="__device__ int value = VALUE;") == number


def test_search_paths_in_the_environment_are_no_hidden_input(tmp_path, monkeypatch):
    write("elsewhere/value.h", "#define VALUE 1")
    monkeypatch.setenv("CPATH", str(tmp_path / "elsewhere"))
    with pytest.raises(CompileError, match=r"'value\.h' file not found"):
        value()


def test_an_include_of_the_parent_folder_does_not_reach_temporary_files(tmp_path, monkeypatch):
    write("temporary/value.h", "#define VALUE 2")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    write("project/value.h", "#define VALUE 1")
    write("project/sources/other.h", "")
    assert value("-Iproject/sources", source=SOURCE.replace("value.h", "../value.h")) == 1


def test_a_header_that_reads_the_clock_is_not_cached(monkeypatch):
    write("value.h", "#define VALUE __TIME__[7]")
    for second in (1, 2):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", str(second))
        assert chr(value()) == str(second)


def test_cached_warnings_name_the_folder_in_use(monkeypatch):
    write("old/value.h", "#warning careful\n#define VALUE 1")
    assert "old/value.h:1:2: warning: careful" in compile_with_log(SOURCE, "gfx942", ["-Iold"]).log
    Path("old").rename("new")
    monkeypatch.setitem(sys.modules, "ziglang", None)
    assert "\nnew/value.h:1:2: warning: careful" in compile_with_log(SOURCE, "gfx942", ["-Inew"]).log


def test_no_path_reaches_the_output(tmp_path):
    write("include/value.h", "#define VALUE 1\n__device__ char file[] = __FILE__;")
    write("program.hip", SOURCE + "int main() { return __FILE__[0]; }")
    data = build_program(tmp_path / "program.hip", "gfx942", ["-g", "-O0", f"-I{tmp_path}/include"])
    for folder in (tmp_path, Path(lanewise.__file__).parent, zig.directory()):
        assert bytes(folder) not in data


def test_bitcode_is_reproducible(tmp_path):
    def bitcode():
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        return compile_device(SOURCE, "gfx942", ["-fgpu-rdc", "-g"], headers={"value.h": "#define VALUE 1"})

    assert bitcode() == bitcode()


def test_a_miss_with_no_compiler_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(CompileError, match="not in the cache, and the compiler is not installed"):
        compile_device("", "gfx942")


def test_a_moved_checkout_and_cache_need_no_compiler(tmp_path):
    here, there = tmp_path / "here", tmp_path / "some where" / "else"
    shutil.copytree(Path(lanewise.__file__).parent, here / "lanewise")
    write(here / "include/value.h", "#include <stdio.h>\n#define VALUE 1")
    write(here / "program.hip", SOURCE + "int main() {}")

    def digest(folder, *flags):
        script = Path(__file__).parent / "programs/build_everything.py"
        environment = os.environ | {"PYTHONPATH": str(folder), "LANEWISE_CACHE_DIR": str(folder / "cache")}
        return subprocess.check_output([sys.executable, script, folder, *flags], env=environment, cwd=folder)

    built = digest(here)
    there.parent.mkdir()
    here.rename(there)
    assert digest(there, "--no-tools") == built
