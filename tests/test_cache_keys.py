"""What decides a result is in its key. tests/compiler/test_portable_cache.py has headers and flags."""

import dataclasses
import functools

import llvmlite
import pytest

from lanewise import cache, ir, targets
from lanewise.compiler import compile_device, portable
from lanewise.compiler.options import Options
from lanewise.ir import llvm
from lanewise.isa import bundle


@pytest.fixture
def entries(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: len(list(cache.items()))


def edit(monkeypatch, module):
    """As if an upgrade had changed that module's code."""
    real = cache.source_key
    monkeypatch.setattr(cache, "source_key", lambda file: real(file) + "new" * (file == module.__file__))
    monkeypatch.setattr(portable, "_own_version", functools.cache(portable._own_version.__wrapped__))


def native_code(addend=1, effort=ir.Effort.LIGHT, **machine):
    def add(x: ir.u32) -> ir.u32:
        return x + addend

    module = ir.Module(dataclasses.replace(ir.host_machine(), **machine))
    module.define(add)
    return llvm.object_code(module, effort)


def test_native_code_is_keyed_on_its_ir_the_cpu_llvm_and_the_passes(entries, monkeypatch):
    changes = [
        lambda: native_code(),
        lambda: native_code(addend=2),
        lambda: native_code(effort=ir.Effort.FULL),
        lambda: native_code(features=""),
        lambda: native_code(cpu="generic"),
        lambda: (monkeypatch.setattr(llvmlite, "__version__", "next"), native_code()),
        lambda: (monkeypatch.setattr(llvm.binding, "llvm_version_info", (99, 0, 0)), native_code()),
        lambda: (edit(monkeypatch, llvm), native_code()),
    ]
    for count, change in enumerate(changes, 1):
        change()
        native_code()
        assert entries() == count


@pytest.mark.parametrize("triple", ["arm64-apple-darwin", "x86_64-pc-windows-msvc"])
def test_native_code_need_not_be_elf(triple):
    assert not native_code(triple=triple, cpu="generic", features="").startswith(b"\x7fELF")


@pytest.mark.parametrize("module", [targets, bundle])
def test_builds_are_keyed_on_the_code_that_the_compiler_uses(monkeypatch, module):
    before = portable.key("a build")
    edit(monkeypatch, module)
    assert portable.key("a build") != before


def test_only_a_native_build_is_keyed_on_the_cpu(monkeypatch):
    def keys():
        return [
            Options.parse([option], "gfx942").portable for option in ("-march=native", "-DX=native", "-O2")
        ]

    here, other = keys(), dataclasses.replace(ir.host_machine(), features="")
    monkeypatch.setattr(ir, "host_machine", lambda: other)
    assert [a == b for a, b in zip(here, keys(), strict=True)] == [False, True, True]


def test_a_file_that_an_option_names_is_part_of_the_key(tmp_path):
    keys = set()
    for text in "one", "two":
        (tmp_path / "profile").write_text(text)
        keys.add(Options.parse([f"-fprofile-use={tmp_path / 'profile'}"], "gfx942").portable)
    assert len(keys) == 2


def test_the_environment_does_not_reach_a_cached_build(entries, monkeypatch):
    pytest.importorskip("ziglang")
    monkeypatch.setenv("CCC_OVERRIDE_OPTIONS", "+-DOUTSIDE")
    assert compile_device("#ifdef OUTSIDE\n#error\n#endif", "gfx942")
