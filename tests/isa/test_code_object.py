import hashlib
import io
import struct
import zlib
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from support.sample_object import sample_bytes
from support.wave import kernel_code

from lanewise.compiler import assemble
from lanewise.errors import CodeObjectError, TargetMismatchError, UnknownSymbolError, UsageError
from lanewise.host.files import read_file
from lanewise.isa.bundle import MAX_UNCOMPRESSED_BYTES, byte_length, write_bundle
from lanewise.isa.code_object import CodeObject
from lanewise.isa.decoding import disassemble
from lanewise.isa.instruction import Mode
from lanewise.targets import GFX942, GFX950, GFX1100, GFX1201, GFX1250, TARGETS


def two_chips():
    return write_bundle({GFX1100: sample_bytes(GFX1100), "gfx942:xnack-": sample_bytes()})


def compressed(contents, method, version, stated_bytes=None):
    zstandard = pytest.importorskip("zstandard")
    stream = (zlib.compress, zstandard.compress)[method](contents)
    size = stated_bytes or len(contents)
    sizes = [(), ("<I", size), ("<II", 24 + len(stream), size), ("<QQ", 32 + len(stream), size)][version]
    digest = hashlib.md5(contents).digest()[:8]
    return b"CCOB" + struct.pack("<HH", version, method) + struct.pack(*sizes) + digest + stream


def patched(data, offset, new):
    return data[:offset] + new + data[offset + len(new) :]


@pytest.mark.parametrize("version", [4, 5, 6])
def test_a_kernels_arguments_and_limits_are_those_of_its_source(version):
    code_object = CodeObject.read(sample_bytes(version=version))
    kernel = code_object.kernel("scale_rows")
    assert code_object.version == version
    layout = [(argument.offset, argument.size, argument.is_pointer) for argument in kernel.arguments]
    assert layout == [(0, 8, True), (8, 1, False), (16, 8, False)]
    assert (kernel.max_workgroup_threads, kernel.descriptor.lds_bytes) == (128, 400)


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_symbols_and_memory_agree_with_pyelftools(target):
    code_object, reference = CodeObject.read(sample_bytes(target)), ELFFile(io.BytesIO(sample_bytes(target)))
    symbols = {symbol.name: symbol for symbol in reference.get_section_by_name(".symtab").iter_symbols()}
    text = reference.get_section_by_name(".text")
    assert code_object.target is target
    assert code_object.kernel("scale_rows").entry == symbols["scale_rows"]["st_value"]
    assert code_object.variable("zeros") == (symbols["zeros"]["st_value"], 100_000)
    assert code_object.image(0)[text["sh_addr"] :].startswith(text.data())


def test_an_image_holds_pointers_for_its_load_address():
    code_object = CodeObject.read(sample_bytes())
    base, table, zeros = 0x7F12_3456_0000, code_object.variable("table"), code_object.variable("zeros")
    image = code_object.image(base)
    assert len(image) == code_object.image_bytes
    assert struct.unpack_from("<4i", image, table.address) == (1, 2, 3, 4)
    assert struct.unpack_from("<Q", image, code_object.variable("second").address) == (
        base + table.address + 4,
    )
    assert image[zeros.address :].startswith(bytes(100_000))


def test_a_kernel_is_found_by_its_cpp_name_and_located_by_it():
    code_object = CodeObject.read(sample_bytes())
    kernel = code_object.kernel("_ZN4demo6directEPi")
    assert code_object.kernel("direct") is code_object.kernel("demo::direct") is kernel
    assert code_object.locate(kernel.entry + 0x14) == "demo::direct+0x14"


@pytest.mark.parametrize(
    "name, message",
    [
        ("scale_row", "Did you mean scale_rows"),
        ("overloaded", "_Z10overloadedPi"),
        ("q", "It has demo::direct"),
    ],
)
def test_an_unknown_or_ambiguous_kernel_name_is_answered_with_choices(name, message):
    with pytest.raises(UnknownSymbolError, match=message):
        CodeObject.read(sample_bytes()).kernel(name)


def test_printf_formats_are_keyed_by_their_numbers():
    formats = "['0:0:1f2e,a: %d, b', '7:2:4:8:x:%s']"
    note = f"---\namdhsa.version: [1, 2]\namdhsa.kernels: []\namdhsa.printf: {formats}\n..."
    code_object = CodeObject.read(assemble(f".amdgpu_metadata\n{note}\n.end_amdgpu_metadata\n", GFX942))
    assert code_object.printf_formats == {0x1F2E: "a: %d, b", 7: "x:%s"}


def test_a_descriptor_says_what_its_directives_did():
    directives = {"user_sgpr_dispatch_ptr": 1, "user_sgpr_kernarg_preload_length": 3}
    directives |= {"user_sgpr_kernarg_preload_offset": 1, "system_sgpr_workgroup_id_z": 1, "accum_offset": 40}
    directives |= {"system_vgpr_workitem_id": 1, "uses_dynamic_stack": 1, "private_segment_fixed_size": 24}
    directives |= {"float_round_mode_32": 2, "float_denorm_mode_32": 1, "ieee_mode": 0, "fp16_overflow": 1}
    code_object = CodeObject.read(kernel_code(".fill 64, 4, 0xbf800000", GFX942, **directives))
    kernel = code_object.kernel("test")
    found = kernel.descriptor
    assert found.user_sgprs == (("dispatch_ptr", 2), ("kernarg_segment_ptr", 2))
    assert (found.preload_dwords, found.preload_offset_dwords, found.user_sgpr_count) == (3, 1, 7)
    assert (found.workgroup_id_sgprs, found.workitem_id_dimensions) == ((True, False, True), 2)
    assert (found.vgpr_count, found.accum_offset, found.scratch_bytes, found.dynamic_stack) == (
        256,
        40,
        24,
        True,
    )
    assert found.mode == Mode(round_f32=2, denormals_f32=1, ieee=False, fp16_overflow=True)
    assert code_object.locate(kernel.entry) == "test+0x100"


@pytest.mark.parametrize(
    "target, wave_size", [(GFX1100, 32), (GFX1100, 64), (GFX1201, 32), (GFX1201, 64)], ids=str
)
def test_a_descriptor_gives_the_wave_size(target, wave_size):
    found = CodeObject.read(kernel_code("", target, wave_size)).kernel("test").descriptor
    assert (found.wave_size, found.vgpr_count, found.mode) == (wave_size, 256, Mode())


@pytest.mark.parametrize("target", [GFX942, GFX1100], ids=str)
@pytest.mark.parametrize("method, version", [(None, None), (0, 1), (0, 2), (1, 2), (1, 3)])
def test_a_bundle_gives_the_code_object_for_the_target(target, method, version):
    data = two_chips() if method is None else compressed(two_chips(), method, version)
    assert CodeObject.read(data, target).data == sample_bytes(target)


def test_a_generic_code_object_serves_its_whole_family():
    generic = patched(sample_bytes(), 48, b"\x5f")
    assert CodeObject.read(write_bundle({"gfx9-4-generic": generic}), GFX950).target is GFX950


@pytest.mark.parametrize("make", [sample_bytes, two_chips, lambda: compressed(two_chips(), 1, 3)])
def test_the_length_is_found_without_reading_past_the_end(make):
    data = make()

    def read(offset, size):
        assert offset + size <= len(data)
        return data[offset : offset + size]

    assert byte_length(read) == len(data)


@pytest.mark.parametrize("make", [sample_bytes, two_chips])
def test_a_mismatch_names_both_chips(make):
    with pytest.raises(TargetMismatchError, match=r"gfx942.*gfx1201"):
        CodeObject.read(make(), GFX1201)


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda data: b"", "empty"),
        (lambda data: b"__global__ void f() {}", "neither an ELF code object nor an offload bundle"),
        (lambda data: data[:1000], "truncated: it has 1000 bytes"),
        (lambda data: patched(data, 18, b"\x3e\0"), "not an AMDGPU code object"),
        (lambda data: patched(data, 8, b"\1"), "version 3"),
        (lambda data: patched(data, 16, b"\1"), "not linked"),
        (lambda data: patched(data, 48, b"\x3f"), "gfx90a"),
        (lambda data: write_bundle({}), "no AMDGPU code object"),
        (lambda data: compressed(two_chips(), 0, 3, MAX_UNCOMPRESSED_BYTES + 1), "limit"),
        (lambda data: compressed(two_chips(), 1, 3, 100), "size or checksum"),
    ],
)
def test_bad_input_is_refused_with_its_cause(spoil, message):
    with pytest.raises(CodeObjectError, match=message):
        CodeObject.read(spoil(sample_bytes()))


@pytest.mark.parametrize("make", [sample_bytes, two_chips, lambda: compressed(two_chips(), 1, 2)])
def test_every_truncation_is_refused(make):
    data = make()
    for size in [*range(100), *range(100, len(data), 97), len(data) - 1]:
        with pytest.raises(CodeObjectError):
            CodeObject.read(data[:size], GFX942)


def test_a_segment_may_not_ask_for_memory_that_no_section_needs():
    file = ELFFile(io.BytesIO(sample_bytes()))
    last = max(number for number, each in enumerate(file.iter_segments()) if each["p_type"] == "PT_LOAD")
    spoiled = patched(sample_bytes(), file["e_phoff"] + 56 * last + 40, struct.pack("<Q", 3 << 30))
    with pytest.raises(CodeObjectError, match="nothing in it needs"):
        CodeObject.read(spoiled)


def test_a_length_past_the_limit_is_refused_before_it_is_read(tmp_path):
    claim = patched(two_chips(), 40, struct.pack("<Q", 1 << 40))
    with pytest.raises(CodeObjectError, match="The limit is 2147483648"):
        byte_length(lambda offset, size: claim[offset : offset + size])
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(1 << 40)
    with pytest.raises(UsageError, match="the limit is 2147483648 bytes"):
        read_file(tmp_path / "sparse")
    with pytest.raises(UsageError, match="too large"):
        read_file(Path("/dev/zero"), 3 << 20)


def test_gfx1250_is_read_and_decoded():
    assert "s_endpgm" in "".join(disassemble(CodeObject.read(sample_bytes(GFX1250))))
