import numpy as np
import pytest

import lanewise as lw
from lanewise import tile
from lanewise.targets import TARGETS
from lanewise.tile import Const, Ptr, bf16, f16, f32, i32, p, u8, u32, y

every_target = pytest.mark.parametrize("target", [target.name for target in TARGETS])


def numbers(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(1, 100, shape).astype(dtype)


@tile.kernel(threads=64)
def vector_add(a: Ptr[f32], b: Ptr[f32], c: Ptr[f32], n: i32):
    a, b, c = (tile.gmem(each, n) for each in (a, b, c))
    step = tile.grid_size() * 256
    for first in range(tile.block_id() * 256, n, step):
        at = first + 4 * tile.thread_id()
        c.store(a.load(at, vec=4) + b.load(at, vec=4), at, vec=4)


@every_target
def test_vector_add(target, engine):
    a, b, c = numbers(1000), numbers(1, 1000)[0], np.zeros(1100, np.float32)
    vector_add[lw.Device(target, engine=engine), 3](a, b, c, 1000)
    assert c.tolist() == [*(a + b), *[0] * 100]
    assert "x4 " in vector_add.compile(target).isa or "buffer_load_b128" in vector_add.compile(target).isa


@tile.kernel(threads=64)
def predicated(x: Ptr[f16], flat: Ptr[f16], padded: Ptr[f16], clipped: Ptr[f16], rows: i32, columns: i32):
    """`x` is rows × columns, and the others 16 × 32."""
    source = tile.gmem(x, rows * columns)
    line = tile.layout(8).at(8 * tile.thread_id())
    tile.gmem(flat).store(
        source.load(line + 2, vec=2, where=lambda i: i < 100), line, vec=2, where=lambda i: i >= 10
    )

    adaptor = tile.Adaptor([y(2), p(8)], [p(8), y(4)])
    inside = adaptor.layout(stride=(columns, 1))
    block = source.load(inside, where=lambda i, j: j < columns)
    padded.store(block, inside.with_stride((32, 1)), vec=4)

    # The same tile, as OPUS spells it.
    coord = adaptor.unfold_p_coord(divmod(tile.thread_id(), 8))
    unfolded = tile.layout((2, 8, 8, 4), adaptor.unfold_x_stride((32, 1)), coord)
    again = x.load(inside, where=lambda i, j: i < rows and j < columns)
    clipped.store(again, unfolded, where=block > 50)


@every_target
def test_predicated_loads_and_stores(target, engine):
    x = numbers(13, 27, dtype=np.float16)
    flat, padded, clipped = (np.full((16, 32), -1, np.float16) for _ in range(3))
    predicated[lw.Device(target, engine=engine), 1](x, flat, padded, clipped, *x.shape)
    assert flat.ravel().tolist() == [*[-1] * 10, *x.ravel()[12:102], *[0] * 412]
    np.testing.assert_array_equal(padded, np.pad(x, ((0, 3), (0, 5))))
    np.testing.assert_array_equal(clipped, np.where(padded > 50, padded, -1))


@tile.kernel(threads=128)
def through_lds(x: Ptr[f32], out: Ptr[f32], n: i32, wanted: i32, vec: Const[int]):
    lds, part = tile.smem(f32, 1024), tile.Adaptor([y(8 // vec), p(128), y(vec)]).layout()
    lds.store(-1, part)
    tile.barrier()
    tile.gmem(x, n).async_load(lds, part + 4, part, vec, where=lambda i: i >= wanted)
    tile.wait_async()
    tile.barrier()
    for i in range(tile.thread_id(), 1024, 128):
        out[i] = lds[1023 - i]


@pytest.mark.parametrize(
    "target, vec, instruction",
    [
        ("gfx942", 1, " lds"),
        ("gfx950", 4, " lds"),
        ("gfx1100", 4, "ds_store"),
        ("gfx1201", 2, "ds_store"),
        ("gfx1250", 4, "global_load_async_to_lds_b128"),
    ],
)
def test_async_load_with_a_range_and_a_predicate(target, vec, instruction, engine):
    x, out = numbers(1000), np.empty(1024, np.float32)
    through_lds[lw.Device(target, engine=engine), 1](x, out, 1000, 20, vec)
    assert out[::-1].tolist() == [*[0] * 20, *x[24:], *[0] * 28]
    assert instruction in through_lds.compile(target, vec=vec).isa


@pytest.mark.parametrize(
    "target, dtype, wave",
    [("gfx950", "f16", (32, 32, 16)), ("gfx950", "fp8", (16, 16, 32)), ("gfx1250", "f16", (16, 16, 32))],
)
def test_a_transposing_load_feeds_b_from_a_k_by_n_tile(target, dtype, wave, engine):
    m, n, k = wave
    element = getattr(tile, dtype)

    @tile.kernel
    def product(a: Ptr[element], b: Ptr[element], c: Ptr[f32]):
        mma, lds = tile.tiled_mma(element, element, f32, wave=wave), tile.smem(element, k * n)
        vec = 32 // tile.finfo(element).bits
        part = tile.Adaptor([y(k * n // vec // tile.wave_size()), p(tile.wave_size()), y(vec)]).layout()
        tile.gmem(b).async_load(lds, part, part, vec)
        tile.wait_async()
        tile.barrier()
        c.store(mma(a.load(mma.partition_a()), lds.tr_load(mma.partition_b((1, n)))), mma.partition_c())

    a, b = ((numbers(*shape) % 9).astype(lw.finfo(dtype, target).dtype) for shape in ((m, k), (k, n)))
    c = np.empty((m, n), np.float32)
    product[lw.Device(target, engine=engine), 1](a, b, c)
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b.astype(np.float32))
    assert "_tr" in product.compile(target).isa


@tile.kernel(threads=64)
def atomics(floats: Ptr[f32], halves: Ptr[f16], brains: Ptr[bf16], words: Ptr[i32], tickets: Ptr[i32]):
    me, lds = tile.thread_id(), tile.smem(i32, 1)
    tile.gmem(floats, 3).atomic_add(f32(me), me % 4)
    floats.atomic("max", f32(me), 4)
    halves.atomic_add(f16([1, 2]), 0, vec=2)
    brains.atomic_add(1, me % 2)
    tickets[tile.block_id() * 64 + me] = words.atomic_add(1, 0)
    words.atomic("min", -me, 1)
    words.view(u32).atomic("max", i32(-me).view(u32), 2)
    words.atomic("or", 1 << me % 8, 3, where=me % 2 == 0)
    if words.atomic_compare_exchange(0, 7, 4, order="acq_rel") == 0:
        words.atomic_add(1, 5)
    if me == 0:
        lds.atomic_store(0)
    tile.barrier()
    lds.atomic_add(me)
    tile.barrier()
    words.atomic("exchange", lds.atomic_load(order="acquire"), 6)


@every_target
def test_atomics(target, engine):
    floats, halves, brains = (
        np.zeros(5, np.float32),
        np.zeros(2, np.float16),
        np.zeros(2, lw.finfo("bf16").dtype),
    )
    words, tickets = np.zeros(7, np.int32), np.zeros(128, np.int32)
    atomics[lw.Device(target, engine=engine), 2](floats, halves, brains, words, tickets)
    assert floats.tolist() == [*(2 * sum(range(i, 64, 4)) for i in range(3)), 0, 63]
    assert (halves.tolist(), brains.tolist()) == ([128, 256], [64, 64])
    assert words.tolist() == [128, -63, -1, 0x55, 7, 1, sum(range(64))]
    assert sorted(tickets) == list(range(128))


def test_pointers_come_from_memory(engine):
    @tile.kernel(threads=64)
    def gather(tables: Ptr[Ptr[f32]], addresses: Ptr[tile.u64], out: Ptr[f32]):
        row, me = tile.block_id(), tile.thread_id()
        table = tables[row]
        if table.address != 0:
            out[row * 64 + me] = tile.gmem(tile.uniform(table), 60)[me] + Ptr[f32](addresses[0])[1]

    device, rows = lw.Device(engine=engine), numbers(2, 60)
    tables, out = [device.array(row) for row in rows], np.zeros((3, 64), np.float32)
    gather[device, 3]([*tables, None], np.array([tables[1].address], np.uint64), out)
    np.testing.assert_array_equal(out[:2], np.pad(rows, ((0, 0), (0, 4))) + rows[1, 1])
    assert not out[2].any()


def test_layouts_take_run_time_extents(engine):
    @tile.kernel
    def offsets(out: Ptr[i32], rows: i32, columns: i32):
        cube = tile.layout((rows, columns, 4))
        row = tile.layout((rows, columns), coord=(2, None))
        split = tile.Adaptor([p(rows), y(2)], [y(3), p(columns)]).layout(coord=(1, 2))
        out.store(i32([cube(1, 2, 3), (row + 100)(3), split(1, 2), *split.points()[-1]]))

    out = np.zeros(5, np.int32)
    offsets[lw.Device(engine=engine), 1](out, 5, 7)
    assert out.tolist() == [np.ravel_multi_index((1, 2, 3), (5, 7, 4)), 117, 3 * 21 + 16, 3, 16]


def test_a_negative_size_or_offset_is_out_of_range(engine):
    @tile.kernel
    def read(x: Ptr[u8], out: Ptr[u8], size: i32):
        out[tile.thread_id()] = tile.gmem(x + 8, size)[tile.thread_id() - 2]

    x, out, device = numbers(64, dtype=np.uint8), np.ones(64, np.uint8), lw.Device(engine=engine)
    read[device, 1](x, out, 3)
    assert out.tolist() == [0, 0, *x[8:11], *[0] * 59]
    read[device, 1](x, out, -3)
    assert not out.any()


@pytest.mark.parametrize("checked", [True, False])
@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_a_uniform_buffer_stays_in_scalar_registers(target, checked):
    @tile.kernel(checked=checked)
    def copy(x: Ptr[f16], out: Ptr[u8], rows: i32, columns: i32):
        row, me = tile.block_id() * 64, tile.thread_id()
        source = tile.gmem(x + row * columns, (rows - row) * columns)
        tile.gmem(out, min(rows - row, 64))[me] = source[me].view(u8)[0]

    assert "v_readfirstlane" not in copy.compile(target).isa


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "gfx1250"])
def test_an_offset_gibibytes_out_of_range_stays_out(target, engine):
    @tile.kernel(threads=64)
    def probe(x: Ptr[f32], out: Ptr[f32], far: i32):
        me, memory = tile.thread_id(), tile.gmem(x, 64)
        line, rows = tile.layout(1).at(me), tile.layout((1, 1), stride=(far, 1))
        for number, at in enumerate([me + far, line + far, line - far, rows.at(4, me), rows.at(-1, me)]):
            out[number * 64 + me] = memory[at]
            memory.store(-1, at)
            memory.atomic_add(1, at)

    x, out = numbers(64), np.ones((5, 64), np.float32)
    probe[lw.Device(target, engine=engine), 1](x, out, 1 << 30)
    assert not out.any()
    np.testing.assert_array_equal(x, numbers(64))


@pytest.mark.parametrize("seed", range(3))
def test_random_layouts_with_run_time_strides_address_what_numpy_does(seed, engine):
    random, cases = np.random.default_rng(seed), []
    for _ in range(8):
        vec = int(random.choice([1, 2, 4]))
        shape = (*random.integers(1, 4, 2).tolist(), vec * int(random.integers(1, 3)))
        # Two strides, a corner and a move. Each is known either at compile time or at run time.
        cases.append((shape, vec, (vec * random.integers(-9, 10, 6)).tolist(), random.random(6) < 0.5))

    @tile.kernel
    def gather(x: Ptr[f16], given: Ptr[i32], out: Ptr[f16]):
        for row, (shape, vec, known, is_run_time) in enumerate(cases):
            *stride, i, j, k, move = (given[6 * row + n] if is_run_time[n] else known[n] for n in range(6))
            at = tile.layout(shape, (*stride, 1)).at(i, j, k) + move + 200
            out.store(tile.gmem(x, 400).load(at, vec), 72 * row)

    x, out = numbers(400, dtype=np.float16), np.zeros((8, 72), np.float16)
    gather[lw.Device(TARGETS[2 * seed], engine=engine), 1](x, np.int32([each[2] for each in cases]), out)
    for row, (shape, _, (*stride, i, j, k, move), _) in zip(out, cases, strict=True):
        offsets = (np.indices(shape).reshape(3, -1).T + np.array([i, j, k])) @ [*stride, 1] + move + 200
        assert row[: offsets.size].tolist() == [x[at] if 0 <= at < 400 else 0 for at in offsets]
