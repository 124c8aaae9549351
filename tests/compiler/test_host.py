import ctypes
import io
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from lanewise.compiler import host
from lanewise.compiler.library import build_library
from lanewise.compiler.program import build_program, build_program_with_log
from lanewise.errors import CompileError, UsageError
from lanewise.isa.code_object import CodeObject

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture
def load(tmp_path):
    def load(data):
        (tmp_path / "built.so").write_bytes(data)
        return ctypes.CDLL(tmp_path / "built.so")

    return load


@pytest.fixture
def source(tmp_path):
    def write(text, name="program.hip"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def test_a_program_holds_its_kernel_and_leaves_the_runtime_undefined(source):
    path = source("#include <hip/hip_runtime.h>\n__global__ void k(int) {}\nint main() { k<<<1, 1>>>(1); }")
    file = ELFFile(io.BytesIO(build_program(path, "gfx1100")))
    sections = {
        symbol.name: symbol["st_shndx"] for symbol in file.get_section_by_name(".dynsym").iter_symbols()
    }
    assert (
        sections["hipLaunchKernel"] == sections["__hipRegisterFatBinary"] == "SHN_UNDEF" != sections["main"]
    )
    code = CodeObject.read(file.get_section_by_name(".hip_fatbin").data())
    assert (code.target.name, code.kernel_names) == ("gfx1100", ("_Z1ki",))


def test_a_file_as_windows_saves_it_builds(source, load):
    source("\ufeff#define SEVEN \\\r\n 7\r\n", "größe.h")
    path = source(
        '\ufeff// größe\r\n#include "größe.h"\r\nint main() { return SIX * SEVEN; }\r\n', "mein größtes.cu"
    )
    assert load(build_program(path, "gfx942", ["-DSIX=6"])).main() == 42


def test_a_programs_own_function_wins_over_the_c_librarys(source, load):
    path = source('extern "C" int nice(int) { return 42; }\nint main() { return nice(0); }')
    assert load(build_program(path, "gfx942", ["-O0"])).main() == 42


def test_a_program_needs_no_system_compiler_or_headers(load, tmp_path, monkeypatch):
    monkeypatch.setattr(host, "SYSTEM_PREFIX", tmp_path)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(tmp_path))
    assert load(build_program(PROGRAMS / "containers.hip", "gfx942")).main() == 42


@pytest.mark.skipif(not host.gcc_installation(), reason="libstdc++'s headers are not installed")
def test_a_program_may_use_the_systems_cxx_library(load):
    assert load(build_program(PROGRAMS / "streams.hip", "gfx942")).main() == 42


def test_a_warning_of_both_passes_shows_once(source):
    log = build_program_with_log(source("int main() { int idle; }"), "gfx942", ["-Wall"]).log
    assert log.count("program.hip:1:18: warning: unused variable 'idle'") == 1


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("int helper(int); int main() { return helper(1); }", [], r"undefined symbol: helper\(int\)"),
        ("int helper() { return 1; }", [], "defines no `main`"),
        ("int main() {\nreturn x; }", [], r"program\.hip:2:8: error"),
        ("int main() {}", ["-lfoo"], "-lfoo: 'linker' input unused"),
    ],
)
def test_a_program_that_cannot_run_says_why(source, text, options, message):
    with pytest.raises(CompileError, match=message):
        build_program(source(text), "gfx942", options)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"absent\.hip: No such file"):
        build_program(tmp_path / "absent.hip", "gfx942")


def test_a_library_has_its_soname_and_exports_only_what_its_script_lists(load):
    sources = {
        "six.h": "#define SIX 6",
        "answer.c": '#include "six.h"\nint seven(void);\nint answer(void) { return SIX * seven(); }',
        "seven.ll": "define i32 @seven() { ret i32 7 }",
    }
    data = build_library(sources, soname="libanswer.so.3", version_script="V3 { global: answer; local: *; };")
    (tag,) = ELFFile(io.BytesIO(data)).get_section_by_name(".dynamic").iter_tags("DT_SONAME")
    library = load(data)
    assert (tag.soname, library.answer(), hasattr(library, "seven")) == ("libanswer.so.3", 42, False)


def around_every_tie(narrow, wide):
    with np.errstate(invalid="ignore"):
        codes = np.arange(1 << 16, dtype=np.uint16).view(narrow).astype(np.float64)
        # The last of these is halfway from the largest value to the next power of two.
        largest = float(ml_dtypes.finfo(narrow).max)
        ties = np.append((codes[:-1] + codes[1:]) / 2, (largest + 2 ** np.ceil(np.log2(largest))) / 2).astype(
            wide
        )
    scattered = np.random.default_rng(0).bytes(1 << 18)
    neighbours = [np.nextafter(ties, wide(side)) for side in (-np.inf, np.inf)]
    return np.concatenate([codes.astype(wide), ties, *neighbours, np.frombuffer(scattered, wide)])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (np.float16, np.float32),
        (np.float16, np.float64),
        (np.float32, np.float16),
        (np.float64, np.float16),
        (np.float32, ml_dtypes.bfloat16),
    ],
)
def test_host_code_converts_halves_as_numpy_does(load, given, wanted):
    library = load(build_library({"halves.c": (PROGRAMS / "halves.c").read_text()}, soname="libhalves.so"))
    values = (
        np.arange(1 << 16, dtype=np.uint16).view(given)
        if given is np.float16
        else around_every_tie(wanted, given)
    )
    expected = values.astype(wanted)
    actual = np.empty_like(expected)
    pointers = (ctypes.c_void_p(array.ctypes.data) for array in (values, actual))
    library[f"{given.__name__}_{wanted.__name__}"](*pointers, ctypes.c_long(values.size))
    numbers = ~np.isnan(values)
    assert actual[numbers].tobytes() == expected[numbers].tobytes()
    assert np.isnan(actual[~numbers]).all()
