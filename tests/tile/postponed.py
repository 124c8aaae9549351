"""A kernel whose annotations are strings, and name a variable of the enclosing function."""

from __future__ import annotations

from lanewise import tile


def filler(dtype):
    @tile.kernel(name="fill")
    def kernel(out: tile.Ptr[dtype], value: dtype):
        def put(place: Undefined) -> None:  # noqa: F821
            out[place] = value

        put(tile.thread_id())

    return kernel
