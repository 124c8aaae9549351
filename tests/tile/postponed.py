"""A kernel whose annotations are strings, and name a variable of the enclosing function."""

from __future__ import annotations

from lanewise import tile


def filler(dtype):
    @tile.kernel(name="fill")
    def kernel(out: tile.Ptr[dtype], value: dtype):
        out[tile.thread_id()] = value

    return kernel
