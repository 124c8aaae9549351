"""Tensor DMA, against copying element by element."""

import itertools
import math
import random
from dataclasses import dataclass, replace

import numpy as np
import pytest
from support.memory import named, segments
from support.wave import WaveRunner

from lanewise.engines.cpu import CpuEngine
from lanewise.errors import IllegalAddressError, KernelError

LDS_BYTES, TENSOR_BYTES = 8192, 1 << 16
# The memory holds what LDS starts with, room for what it ends with, and the tensor.
MEMORY = np.random.default_rng(0).integers(1, 256, 2 * LDS_BYTES + TENSOR_BYTES, np.uint8)
COPY_LDS = """
  s_mov_b32 exec_lo, -1
  v_mbcnt_lo_u32_b32 v0, -1, 0
  v_lshlrev_b32 v0, 4, v0
  .rept 16
  {}
  v_add_nc_u32 v0, 512, v0
  .endr
"""
FILL = COPY_LDS.format("global_load_async_to_lds_b128 v0, v0, s[88:89]")
DUMP = COPY_LDS.format("global_store_async_from_lds_b128 v0, v0, s[30:31]")


@dataclass(frozen=True)
class Transfer:
    """Sizes start with the contiguous axis, and strides with the next."""

    tile: tuple = (16, 2)
    tensor: tuple = (16, 2)
    strides: tuple = (16,)
    element_bytes: int = 1
    lds_start: int = 0
    pad: tuple = ()
    """After so many dwords, so many more."""
    indices: tuple = ()
    index_bits: int = 16
    count: int = 1
    flags: int = 0
    barrier: int = 0

    def dwords(self):
        tile, tensor, strides = ((*sizes, 0, 0, 0, 0, 0) for sizes in (self.tile, self.tensor, self.strides))
        first = self.count | bool(self.indices) << 31 | (self.index_bits == 32) << 30 | self.lds_start << 32
        first |= 2 * LDS_BYTES << 64 | 2 << 126
        second = self.flags | self.element_bytes.bit_length() - 1 << 16 | self.barrier // 8 << 32
        if self.pad:
            second |= 1 << 20 | self.pad[0].bit_length() - 2 << 22 | self.pad[1] - 1 << 25
        second |= tensor[0] << 48 | tensor[1] << 80 | tile[0] << 112 | tile[1] << 128 | tile[2] << 144
        second |= strides[0] << 160 | strides[1] << 208
        rest = tensor[2] | tensor[3] << 32 | strides[2] << 64 | tile[3] << 112
        rest |= (strides[3] | tensor[4] << 48 | tile[4] << 80) << 128
        if self.indices:
            rest = sum(index << self.index_bits * place for place, index in enumerate(self.indices))
        return np.frombuffer((first | second << 128 | rest << 384).to_bytes(80, "little"), np.uint32)

    def expected(self, loads):
        """The memory after it."""
        memory, size = MEMORY.copy(), self.element_bytes
        lds, tensor = memory[LDS_BYTES : 2 * LDS_BYTES], memory[2 * LDS_BYTES :]
        lds[:] = memory[:LDS_BYTES]
        axes = (
            [range(self.tile[0]), self.indices] if self.indices else [range(length) for length in self.tile]
        )
        for number, backwards in enumerate(itertools.product(*axes[::-1])):
            position, near = backwards[::-1], number * size
            near += self.lds_start + (
                near // (4 * self.pad[0]) * 4 * self.pad[1] if self.pad and loads else 0
            )
            far = size * sum(map(math.prod, zip(position, (1, *self.strides), strict=True)))
            inside = all(at < length for at, length in zip(position, self.tensor, strict=True))
            if loads:
                lds[near : near + size] = tensor[far : far + size] if inside else 0
            elif inside:
                tensor[far : far + size] = lds[near : near + size]
        return memory

    def run(self, runner, loads):
        groups = "s[0:3], s[4:11]" + ", s[12:15], s[16:19]" * (len(self.tile) > 2 or bool(self.indices))
        snippet = f"""{FILL}
            s_add_nc_u64 s[2:3], s[2:3], s[88:89]
            s_add_nc_u64 s[30:31], s[88:89], {LDS_BYTES}
            s_mov_b32 exec_lo, 0
            tensor_{"load_to" if loads else "store_from"}_lds {groups}
            s_wait_tensorcnt 0
            {DUMP}"""
        options = {"target": "gfx1250", "memory": MEMORY, "directives": segments(LDS_BYTES)}
        return runner.run(snippet, **options, **named("s", 0, self.dwords())).memory


def random_transfer(seed):
    draw = random.Random(seed)
    size, rank = draw.choice([1, 2, 4, 8]), 1 + seed % 5
    width = draw.choice([draw.randint(1, 9), 16, 32]) if rank > 2 else draw.choice([5, 32, 64, 600 // size])
    tile = (
        width // (1 + (size == 8)) + (width == 1),
        *(draw.randint(1, 4 if rank == 2 else 2) for _ in range(rank - 1)),
    )
    tensor = tuple(max(1, length + draw.choice([0, 0, 2, -1, -length // 3])) for length in tile)
    strides = tuple(
        itertools.accumulate((length + draw.randint(0, 1) for length in tensor[:-1]), int.__mul__)
    )
    transfer = Transfer(tile, tensor, strides, size, lds_start=8 * draw.randint(0, 9))
    if draw.random() < 0.6:
        transfer = replace(transfer, pad=(draw.choice([2, 4, 32]), draw.choice([1, 2])))
    if rank == 2 and seed % 2:
        bits, rows = draw.choice([(16, 11), (32, 7)])
        indices = tuple(draw.sample(range(20), rows))
        tile, tensor = (min(tile[0], 24), rows), (tensor[0], 16)
        transfer = replace(transfer, tile=tile, tensor=tensor, indices=indices, index_bits=bits)
    return transfer


@pytest.mark.parametrize("loads", [True, False], ids=["load", "store"])
def test_random_tiles(new_runner, loads):
    runner = new_runner()
    for transfer in map(random_transfer, range(100)):
        np.testing.assert_array_equal(transfer.run(runner, loads), transfer.expected(loads), str(transfer))


@pytest.mark.parametrize("transfer", [Transfer(count=0, flags=1 << 19), Transfer(tile=(0, 2))])
def test_an_empty_transfer_moves_nothing(new_runner, transfer):
    np.testing.assert_array_equal(transfer.run(new_runner(), True), Transfer(tile=(0, 0)).expected(True))


@pytest.mark.parametrize("loads", [True, False], ids=["load", "store"])
def test_a_tile_with_no_third_axis_ignores_the_last_two_groups(new_runner, loads):
    flat = Transfer(tile=(16, 3), tensor=(16, 8), strides=(40,))
    littered = Transfer((16, 3, 0, 31, 2), (16, 8, 0, 99, 9), (40, 7, 1 << 40, 1 << 41), index_bits=32)
    np.testing.assert_array_equal(littered.run(new_runner(), loads), flat.expected(loads))


def test_a_transfer_can_arrive_at_a_barrier_in_lds(new_runner):
    transfer = Transfer(flags=1 << 18, barrier=128)
    expected = transfer.expected(True)
    state = expected[LDS_BYTES + 128 :].view(np.uint32)
    assert 0 < state[0] % 2**29 < 2**28
    state[0] -= 1
    np.testing.assert_array_equal(transfer.run(new_runner(), True), expected)


@pytest.mark.parametrize(
    "transfer",
    [
        Transfer(flags=1 << 19),
        Transfer(count=2),
        Transfer(tile=(4, 0, 2)),
        Transfer(tile=(4, 2, 2, 0, 2)),
        Transfer(tile=(4, 9), indices=(1,), index_bits=32),
        Transfer(tile=(60000, 60000, 60000)),
    ],
    ids=["iterating", "count", "gap", "later gap", "indices", "huge"],
)
def test_what_is_not_implemented_stops_the_kernel(new_runner, transfer):
    with pytest.raises(KernelError, match=r"(?s)not implemented.*tensor_load_to_lds"):
        transfer.run(new_runner(), True)


def test_a_tensor_beyond_its_allocation_is_an_illegal_address():
    with pytest.raises(IllegalAddressError, match="Store of 16 bytes"):
        Transfer(strides=(1 << 40,)).run(WaveRunner(CpuEngine()), False)
