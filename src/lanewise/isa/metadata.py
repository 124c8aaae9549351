"""The MessagePack note in which a code object describes its kernels."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

import msgpack

from lanewise.errors import CodeObjectError
from lanewise.isa.kernel import Argument
from lanewise.targets import MAX_WORKGROUP_THREADS

MAX_KERNARG_BYTES = 1 << 20
_LARGEST_CLUSTER = 16
_Value = TypeVar("_Value")


class KernelMetadata(NamedTuple):
    descriptor_symbol: str
    arguments: tuple[Argument, ...]
    kernarg_bytes: int
    max_workgroup_threads: int
    required_block: tuple[int, ...] | None
    cluster: tuple[int, ...] | None


class Metadata:
    def __init__(self, notes: Iterable[bytes]) -> None:
        """The linker keeps one note for each object that it joins."""
        self.kernels: dict[str, Any] = {}
        self.printf_formats: dict[int, str] = {}
        for note in notes:
            try:
                root = msgpack.unpackb(note, unicode_errors="surrogateescape")
            except (ValueError, TypeError) as error:
                raise _corrupt("it is not MessagePack") from error
            self.kernels |= {_get(row, ".name", str): row for row in _get(root, "amdhsa.kernels", list, [])}
            self.printf_formats.update(map(_printf_format, _get(root, "amdhsa.printf", list, [])))

    def kernel(self, name: str) -> KernelMetadata:
        row = self.kernels[name]
        arguments = tuple(
            Argument(
                _get(item, ".name", str, ""),
                _size(item, ".offset"),
                _size(item, ".size"),
                _get(item, ".value_kind", str),
            )
            for item in _get(row, ".args", list, [])
        )
        return KernelMetadata(
            _get(row, ".symbol", str),
            arguments,
            max([_size(row, ".kernarg_segment_size"), *(item.offset + item.size for item in arguments)]),
            min(_get(row, ".max_flat_workgroup_size", int, MAX_WORKGROUP_THREADS), MAX_WORKGROUP_THREADS),
            tuple(_get(row, ".reqd_workgroup_size", list, [])) or None,
            _cluster(_get(row, ".cluster_dims", list, [1, 1, 1])),
        )


def _cluster(sizes: list[Any]) -> tuple[int, ...] | None:
    if len(sizes) != 3 or not all(isinstance(size, int) and size > 0 for size in sizes):
        raise _corrupt(f".cluster_dims is {sizes}")
    if math.prod(sizes) > _LARGEST_CLUSTER:
        raise _corrupt(f"a cluster of {sizes} has more than {_LARGEST_CLUSTER} workgroups")
    return tuple(sizes) if math.prod(sizes) > 1 else None


def _printf_format(entry: object) -> tuple[int, str]:
    """HIP writes `0:0:hash,format`, and OpenCL `id:count:size:...:format`."""
    try:
        number, count, rest = str(entry).split(":", 2)
        if number == "0":
            digest, text = rest.split(",", 1)
            return int(digest, 16), text
        return int(number), rest.split(":", int(count))[-1]
    except (ValueError, OverflowError) as error:
        raise _corrupt(f"{entry!r} is no printf format") from error


def _get(row: object, key: str, kind: type[_Value], default: _Value | None = None) -> _Value:
    value = row.get(key, default) if isinstance(row, dict) else None
    if not isinstance(value, kind):
        raise _corrupt(f"{key} is missing or has the wrong type")
    return value


def _size(row: object, key: str) -> int:
    size = _get(row, key, int)
    if not 0 <= size <= MAX_KERNARG_BYTES:
        raise _corrupt(f"{key} is {size}, outside 0 to {MAX_KERNARG_BYTES}")
    return size


def _corrupt(reason: str) -> CodeObjectError:
    return CodeObjectError(f"The code object's metadata is corrupt: {reason}.")
