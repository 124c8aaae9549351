"""Defining, launching and saving kernels."""

import io
import linecache
import runpy
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import lanewise as lw
from lanewise import tile
from lanewise.compiler import zig
from lanewise.errors import LaunchError, TargetMismatchError, TileError, UsageError
from lanewise.tile import Const, Ptr, boolean, f32, i32


def doubled(value):
    return value * 2


@tile.kernel(threads=64)
def scale(x: Ptr[f32], n: i32, factor: f32 = 1, *, twice: boolean = False, offset: Const[int] = 0):
    if tile.thread_id() < n:
        value = x[tile.thread_id()] * factor + offset
        x[tile.thread_id()] = doubled(value) if twice else value


def test_arguments_go_by_position_name_or_default(engine):
    device, x = lw.Device(engine=engine), np.ones(3, np.float32)
    scale[device, 1](x, 3)
    scale[device, 1](x, factor=3, n=np.int64(2), offset=1)
    scale.compile(device.target, offset=1)[device, 1](x, 1, twice=True)
    assert x.tolist() == [10, 4, 1]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((np.ones(3), 3), r"argument `x` is Ptr\[f32\], and the array holds float64"),
        ((np.ones(3, np.int32), 3), "the array holds int32, not float32"),
        (([1.0], 1), "takes an array, not a value of type list"),
        ((np.ones((3, 3), np.float32).T, 3), "argument `x` is not contiguous"),
        ((None, 1.5), "argument `n` is i32, and was given 1.5"),
        ((None, 2**31), "2147483648 is out of that range"),
        ((None, 1, 1e39), "argument `factor` holds"),
        ((None,), "missing a required argument: 'n'"),
    ],
)
def test_an_argument_of_the_wrong_type_is_refused(arguments, message):
    with pytest.raises(UsageError, match=message):
        scale[lw.Device(), 1](*arguments)


def test_fp8_arrays_must_be_the_targets_own(engine):
    filler = runpy.run_path(str(Path(__file__).with_name("postponed.py")))["filler"]
    fill, device = filler(tile.fp8), lw.Device("gfx942", engine=engine)
    out = np.zeros(64, ml_dtypes.float8_e4m3fnuz)
    fill[device, 1](out, 1.5)
    assert (out == 1.5).all()
    with pytest.raises(UsageError, match=r"In fill, .* holds float8_e4m3fn, not float8_e4m3fnuz"):
        fill[device, 1](np.zeros(64, ml_dtypes.float8_e4m3fn), 1.5)


@pytest.mark.parametrize("target, expected", [("gfx942", [1, 0, 9]), ("gfx1201", [0, 1, 12])])
def test_the_target_equals_its_name(target, expected):
    @tile.kernel
    def where(out: Ptr[i32]):
        own = tile.target()
        out.store(i32([own == "gfx942", own in {"gfx1100", "gfx1201"}, {"gfx942": 9, "gfx1201": 12}[own]]))

    out = np.zeros(3, np.int32)
    where[lw.Device(target), 1](out)
    assert out.tolist() == expected


def test_a_launch_or_a_definition_that_makes_no_sense_is_refused():
    with pytest.raises(LaunchError, match=r"scale\[device, grid\]"):
        scale[1, 64]
    with pytest.raises(TargetMismatchError):
        scale.compile("gfx942")[lw.Device("gfx950"), 1]
    with pytest.raises(UsageError, match="Did you mean offset"):
        scale.compile("gfx942", ofset=1)
    with pytest.raises(UsageError, match=r"Const\[int\], and was given 1.5"):
        scale.compile("gfx942", offset=1.5)
    with pytest.raises(TileError, match="Parameter `n` must be"):

        @tile.kernel
        def untyped(n: int): ...

    with pytest.raises(TileError, match="from 1 to 16, not 32"):
        tile.kernel(waves=32)(scale.__wrapped__).compile("gfx942")
    with pytest.raises(UsageError, match="only inside a function marked with"):
        tile.thread_id()


def test_a_saved_kernel_is_an_ordinary_code_object(tmp_path, engine):
    compiled, x = scale.compile("gfx942"), np.ones(2, np.float32)
    compiled.save(tmp_path / "scale.hsaco")
    module = lw.Device("gfx942", engine=engine).load(tmp_path / "scale.hsaco")
    module["scale"][1, compiled.threads](x, 2, 3.0, True)
    assert x.tolist() == [6, 6]
    assert 0 < compiled.vgprs < 16
    assert (compiled.lds_bytes, compiled.scratch_bytes) == (0, 0)


def test_the_line_table_points_at_the_python_source():
    compiled = scale.compile("gfx942")
    dwarf = ELFFile(io.BytesIO(compiled.code_object)).get_dwarf_info()
    program = dwarf.line_program_for_CU(next(dwarf.iter_CUs()))
    rows = [entry.state for entry in program.get_entries() if entry.state]

    def source_of(mnemonic):
        (line,) = (line for line in compiled.isa.splitlines() if mnemonic in line)
        address = int(line.partition("// ")[2].partition(":")[0], 16)
        row = [row for row in rows if row.address <= address][-1]
        assert program["file_entry"][row.file].name == b"test_kernels.py"
        return linecache.getline(__file__, row.line).strip()

    assert source_of("global_load").startswith("value = x[")
    assert source_of("global_store").startswith("x[tile.thread_id()] =")


def test_a_cached_kernel_needs_no_compiler(monkeypatch):
    built = scale.compile("gfx942").code_object
    monkeypatch.setattr(zig, "run", None)
    assert tile.kernel(threads=64)(scale.__wrapped__).compile("gfx942").code_object == built


CELL = """\
def clipped(x):
    if x > LIMIT:
        return LIMIT
    return x

@tile.kernel
def clip(x: tile.Ptr[tile.i32]):
    x[tile.thread_id()] = clipped(x[tile.thread_id()])
"""


def test_a_kernel_in_a_notebook_cell_follows_its_globals(monkeypatch):
    # This is all that IPython does to keep a cell's source.
    name = "<ipython-input-1-5f2e>"
    monkeypatch.setitem(linecache.cache, name, (len(CELL), None, CELL.splitlines(keepends=True), name))
    notebook = {"__name__": "__main__", "tile": tile, "LIMIT": 9}
    exec(compile(CELL, name, "exec"), notebook)

    x, device = np.arange(64, dtype=np.int32), lw.Device("gfx942")
    notebook["clip"][device, 1](x)
    assert x.tolist() == [min(i, 9) for i in range(64)]
    assert notebook["clip"].compile("gfx942") is notebook["clip"].compile("gfx942")
    notebook["LIMIT"] = 4
    notebook["clip"][device, 1](x)
    assert x.max() == 4


def test_a_run_time_test_needs_source():
    namespace = {"tile": tile, "LIMIT": 9}
    exec(CELL, namespace)
    with pytest.raises(TileError, match=r"<string>:2: .* whose source can be read"):
        namespace["clip"].compile("gfx942")


def test_a_file_edited_after_its_import_is_not_mistaken_for_the_kernel(tmp_path):
    path = tmp_path / "cell.py"
    path.write_text(CELL)
    namespace = {"tile": tile, "LIMIT": 9}
    exec(compile(CELL, str(path), "exec"), namespace)
    path.write_text(CELL.replace("x > LIMIT", "x <= LIMIT"))
    linecache.checkcache()
    with pytest.raises(TileError, match="has changed since clipped was defined"):
        namespace["clip"].compile("gfx942")
