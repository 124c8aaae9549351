"""Codes of 4 or 6 bits, one a byte, to rows of bits and back. The first code takes the lowest bits."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise import ir
from lanewise.formats.loops import in_shares, vectors
from lanewise.host.arrays import address_of
from lanewise.ir import Pointer, i64, u8, u16, u32

_WIDTH = 32


def packed_bytes(count: int, bits: int) -> int:
    return -(-count * bits // 8)


def pack_codes(codes: NDArray[Any], bits: int) -> NDArray[np.uint8]:
    """Along the last axis. Each row starts on a byte, and its unused bits are zero."""
    return _repack(codes, codes.shape[-1], 8, bits)


def unpack_codes(packed: NDArray[Any], bits: int, count: int) -> NDArray[np.uint8]:
    return _repack(packed, count, bits, 8)


def _repack(source: NDArray[Any], count: int, source_bits: int, target_bits: int) -> NDArray[np.uint8]:
    assert source.itemsize == 1 and source.shape[-1] == packed_bytes(count, source_bits)
    source = np.ascontiguousarray(source)
    target = np.empty((*source.shape[:-1], packed_bytes(count, target_bits)), np.uint8)
    kernel = functools.partial(
        _kernel(source_bits, target_bits), address_of(source), address_of(target), count
    )
    in_shares(kernel, math.prod(source.shape[:-1]), count)
    return target


@functools.cache
def _kernel(source_bits: int, target_bits: int) -> Callable[..., None]:
    bits = min(source_bits, target_bits)
    # A word holds the fewest codes that fill whole bytes once packed.
    word, codes = (u16, 2) if bits == 4 else (u32, 4)
    filled = codes * bits // 8

    def repack(source: Pointer, target: Pointer, count: i64, first: i64, stop: i64) -> None:
        with ir.loop(stop, start=first) as row:
            reading = source + row * (count * source_bits + 7 >> 3)
            writing = target + row * (count * target_bits + 7 >> 3)
            with vectors(_WIDTH, count, reading, source_bits, writing, target_bits) as step:
                data = step.source.load(u8, _WIDTH * source_bits // 8)
                if source_bits < 8:
                    data = data.shuffle(
                        [i // codes * filled + min(i % codes, filled - 1) for i in range(_WIDTH)]
                    )
                words: ir.Int = data.view(word)
                moved: ir.Int = word(0)
                for place in range(codes):
                    moved |= (words >> place * source_bits & (1 << bits) - 1) << place * target_bits
                data = moved.view(u8)
                if target_bits < 8:
                    data = data.shuffle([i for i in range(_WIDTH) if i % codes < filled])
                step.target.store(data)

    return ir.jit(repack)
