import struct
from pathlib import Path

import pytest

from lanewise.compiler import assemble, compile_device, compile_with_log, link_bitcode
from lanewise.errors import CompileError, UsageError
from lanewise.isa.code_object import CodeObject
from lanewise.targets import TARGETS

KERNEL = 'extern "C" __global__ void fill(float* x) { x[threadIdx.x] = x[0] * x[1] + x[2]; }\n'
EXAMPLES = Path(__file__).parents[2] / "examples"
ABI_VERSION_BYTE, FLAGS_OFFSET = 8, 48


def mnemonics(source, options=()):
    kernel = CodeObject.read(compile_device(source, "gfx942", options)).kernel("fill")
    return " ".join(instruction.mnemonic for instruction in kernel.instructions)


def value_of(data, variable):
    code = CodeObject.read(data)
    symbol = code.variable(variable)
    return code.image(0)[symbol.address : symbol.address + symbol.size]


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_hip_needs_no_include(target):
    code = CodeObject.read(compile_device(KERNEL, target))
    assert (code.target, code.kernel("fill").wave_size) == (target, target.wave_size)


@pytest.mark.parametrize(("name", "target"), [("mfma_gemm", "gfx950"), ("wmma_gemm", "gfx1100")])
def test_an_example_compiles_as_device_code_alone(name, target):
    path = EXAMPLES / f"{name}.hip"
    kernel = CodeObject.read(compile_device(path.read_text("utf-8"), target, name=str(path))).kernel(name)
    assert [argument.size for argument in kernel.arguments] == [8, 8, 8, 4, 4, 4]
    assert kernel.descriptor.scratch_bytes == 0


def test_the_defaults_are_cxx17_and_code_object_version_6():
    data = compile_device("static_assert(__cplusplus == 201703 && __OPTIMIZE__);" + KERNEL, "gfx942")
    # The ELF header counts from version 2.
    assert data[ABI_VERSION_BYTE] + 2 == 6
    assert compile_device(KERNEL, "gfx942", ["-mcode-object-version=4"])[ABI_VERSION_BYTE] + 2 == 4


def test_products_fuse_unless_told_not_to():
    assert "v_fma" in mnemonics(KERNEL)
    assert "v_fma" not in mnemonics(KERNEL, ["-ffp-contract=off"])


def test_division_is_correctly_rounded_unless_told_not_to():
    source = KERNEL.replace("* x[1]", "/ x[1]")
    assert "v_div_fixup" in mnemonics(source)
    assert "v_div_fixup" not in mnemonics(source, ["-ffast-math"])


@pytest.mark.parametrize(
    ("options", "lanes"),
    [
        ("-mwavefrontsize64", 64),
        ("-Xarch_gfx1201 -mwavefrontsize64", 64),
        ("-Xarch_gfx1100 -mwavefrontsize64 -Qunused-arguments", 32),
        ("-Xclang -target-feature -Xclang +wavefrontsize64", 64),
    ],
)
def test_warp_size_is_the_kernels_however_that_is_chosen(options, lanes):
    data = compile_device(KERNEL + "__device__ char lanes = warpSize;", "gfx1201", options.split())
    assert (CodeObject.read(data).kernel("fill").wave_size, *value_of(data, "lanes")) == (lanes, lanes)


@pytest.mark.parametrize(
    ("target", "options"), [("gfx942:xnack-", []), ("gfx942", ["--offload-arch=gfx942:xnack-"])]
)
def test_a_target_feature_is_recorded(target, options):
    (flags,) = struct.unpack_from("<I", compile_device(KERNEL, target, options), FLAGS_OFFSET)
    assert flags & 0x300 == 0x200  # EF_AMDGPU_FEATURE_XNACK_OFF_V4


@pytest.mark.parametrize(
    "option", ["-fno-such-thing", "-Wno-such-thing", "-lm", "stray", "-S", "-o", "--offload-arch=gfx950"]
)
def test_an_option_that_would_do_nothing_is_refused(option):
    with pytest.raises((CompileError, UsageError), match=option):
        compile_device(KERNEL, "gfx942", [option])


def test_one_string_is_not_a_list_of_options():
    with pytest.raises(UsageError, match="list of strings"):
        compile_device(KERNEL, "gfx942", "-O2 -g")


@pytest.mark.parametrize(
    ("name", "nearest"),
    [("gfx90a", "gfx942"), ("gfx1030", "gfx1100"), ("gfx1151", "gfx1100"), ("gfx1200", "gfx1201")],
)
def test_an_unsupported_target_names_the_nearest(name, nearest):
    with pytest.raises(UsageError, match=f"nearest is {nearest}"):
        compile_device(KERNEL, name)


@pytest.mark.parametrize("name", ["mine.hip", 'a folder/ö "quoted".hip'])
def test_an_error_names_the_file_and_line(name):
    with pytest.raises(CompileError) as raised:
        compile_device("\n\n__global__ void k() { missing(); }", "gfx942", name=name)
    assert str(raised.value).startswith(f"{name}:3:23: error: use of undeclared identifier 'missing'")


def test_an_undefined_device_function_is_an_error():
    with pytest.raises(CompileError, match=r"undefined.* absent\(\)"):
        compile_device("__device__ void absent(); __global__ void k() { absent(); }", "gfx942")


def test_a_byte_order_mark_crlf_and_accents_change_nothing():
    saved = "\ufeff// größe\r\n" + KERNEL.replace("\n", "\r\n")
    assert compile_device(saved, "gfx942") == compile_device(KERNEL, "gfx942")


def test_a_header_may_have_any_name(tmp_path):
    absolute = tmp_path / "never written.h"
    headers = {"a.h": "#define A 1", "deep/b.h": "#define B 20", "../c.h": "#define C 300"}
    headers[str(absolute)] = "\ufeff#define D 4000"
    source = f'#include "a.h"\n#include <deep/b.h>\n#include "../c.h"\n#include "{absolute}"\n'
    data = compile_device(source + "__device__ int sum = A + B + C + D;", "gfx942", headers=headers)
    assert value_of(data, "sum") == struct.pack("<i", 4321)
    assert not absolute.exists()


def test_an_error_in_a_named_header_names_it():
    with pytest.raises(CompileError, match=r"(?m)^deep/b\.h:2:2: error: here"):
        compile_device("#include <deep/b.h>", "gfx942", headers={"deep/b.h": "\n#error here"})


def test_name_expressions_instantiate_and_give_the_itanium_names():
    source = """
        template <class T, int N> __global__ void scale(T*) {}
        namespace space { __constant__ int table[4]; }
        extern "C" __global__ void größe() {}
    """
    expected = {
        "scale<float, 3>": "_Z5scaleIfLi3EEvPT_",
        "&space::table": "_ZN5space5tableE",
        "größe": "größe",
    }
    output = compile_with_log(source, "gfx942", ["-Wall"], name_expressions=list(expected))
    code = CodeObject.read(output.data)
    assert (output.lowered_names, output.log) == (expected, "")
    assert sorted(code.kernel_names) == ["_Z5scaleIfLi3EEvPT_", "größe"]
    assert code.variable("_ZN5space5tableE").size == 16


def test_bitcode_links_across_sources():
    caller = '__device__ int answer(); extern "C" __global__ void ask(int* x) { *x = answer() + 1; }'
    parts = [
        compile_device(source, "gfx942", ["-fgpu-rdc"])
        for source in (caller, "__device__ int answer() { return 0x12345677; }")
    ]
    assert parts[0].startswith(b"BC")
    assert struct.pack("<I", 0x12345678) in link_bitcode(parts, "gfx942")
    with pytest.raises(CompileError, match=r"undefined.* answer\(\)"):
        link_bitcode(parts[:1], "gfx942")
    with pytest.raises(CompileError, match="gfx942"):
        link_bitcode(parts, "gfx1100")
    with pytest.raises(UsageError, match="not bitcode"):
        link_bitcode([b"text"], "gfx942")


def test_assembly_follows_the_wave_size():
    compare = "v_cmp_eq_u32 vcc, v0, v1"
    assert struct.pack("<I", 0x7C940300) in assemble(compare, "gfx1100", 64)
    with pytest.raises(CompileError, match=r"^kernel\.s:1:1: error"):
        assemble(compare, "gfx1100")
    with pytest.raises(UsageError, match="waves of 64"):
        assemble(compare, "gfx942", 32)
