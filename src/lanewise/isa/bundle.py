"""Clang's offload bundles, which hold one code object for each chip."""

import hashlib
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lanewise.errors import CodeObjectError
from lanewise.host.files import MAX_FILE_BYTES
from lanewise.isa import elf
from lanewise.targets import Target

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"
MAX_UNCOMPRESSED_BYTES = MAX_FILE_BYTES
MAX_ENTRIES = 1024
_MAX_NAME_BYTES = 1024
_DEVICE_TRIPLE = "amdgcn-amd-amdhsa-"
_ALIGNMENT = 4096
_COUNT = struct.Struct("<Q")
_ENTRY = struct.Struct("<QQQ")
# By version: the method, the size of the file (from version 2) and the size of the contents.
_COMPRESSED_HEADERS = {
    1: struct.Struct("<6xHI8x"),
    2: struct.Struct("<6xHII8x"),
    3: struct.Struct("<6xHQQ8x"),
}
_ZLIB, _ZSTD = 0, 1


class _Entry(NamedTuple):
    name: str
    offset: int
    size: int


class _Compression(NamedTuple):
    method: int
    header_bytes: int
    file_bytes: int | None
    content_bytes: int


def write_bundle(code_objects: Mapping[Target, bytes] | Mapping[str, bytes]) -> bytes:
    """A key is a target, or its name with features, as in `gfx942:xnack-`."""
    contents = {b"host-x86_64-unknown-linux-gnu-": b""}
    contents |= {f"hipv4-{_DEVICE_TRIPLE}-{target}".encode(): data for target, data in code_objects.items()}
    index = MAGIC + _COUNT.pack(len(contents))
    index_bytes = len(index) + sum(_ENTRY.size + len(name) for name in contents)
    body = b""
    for name, data in contents.items():
        body += bytes(-(index_bytes + len(body)) % _ALIGNMENT)
        index += _ENTRY.pack(index_bytes + len(body), len(data), len(name)) + name
        body += data
    return index + body


def is_bundle(data: bytes) -> bool:
    return data.startswith((MAGIC, COMPRESSED_MAGIC))


def read_bundle(data: bytes) -> dict[str, bytes]:
    """The code objects by processor name. Features such as `:xnack-` change no result, and are dropped."""
    if data.startswith(COMPRESSED_MAGIC):
        data = _decompress(data)
    if not data.startswith(MAGIC):
        raise CodeObjectError("The compressed data is not an offload bundle.")
    read = elf.reader(data, "offload bundle")
    found = {}
    for entry in _entries(read):
        _, triple, rest = entry.name.partition(_DEVICE_TRIPLE)
        if triple:
            found[rest.removeprefix("unknown").lstrip("-").partition(":")[0]] = entry
    if sum(entry.size for entry in found.values()) > len(data):
        raise CodeObjectError(f"The offload bundle is truncated: its entries exceed its {len(data)} bytes.")
    return {processor: read(entry.offset, entry.size) for processor, entry in found.items()}


def byte_length(read: elf.Reader) -> int:
    """The size of the code object or bundle whose bytes `read(offset, size)` gives."""
    return checked_length(_stated_length(read))


def checked_length(size: int) -> int:
    if size > MAX_FILE_BYTES:
        raise CodeObjectError(f"The code object or bundle has {size} bytes. The limit is {MAX_FILE_BYTES}.")
    return size


def _stated_length(read: elf.Reader) -> int:
    start = read(0, 4)
    if start == elf.MAGIC:
        return elf.byte_length(read)
    if start == COMPRESSED_MAGIC:
        file_bytes = _compression(read).file_bytes
        if file_bytes is None:
            raise CodeObjectError("A version 1 compressed bundle does not state its size. Load it as a file.")
        return file_bytes
    if MAGIC.startswith(start) and read(0, len(MAGIC)) == MAGIC:
        return max((entry.offset + entry.size for entry in _entries(read)), default=len(MAGIC) + _COUNT.size)
    raise not_a_code_object(start)


def not_a_code_object(data: bytes) -> CodeObjectError:
    found = f"It starts with {data[:16]!r}" if data else "It is empty"
    return CodeObjectError(f"This is neither an ELF code object nor an offload bundle. {found}.")


def _entries(read: elf.Reader) -> Iterator[_Entry]:
    (count,) = _COUNT.unpack(read(len(MAGIC), _COUNT.size))
    if count > MAX_ENTRIES:
        raise CodeObjectError(f"The offload bundle claims {count} entries. The limit is {MAX_ENTRIES}.")
    position = len(MAGIC) + _COUNT.size
    for _ in range(count):
        offset, size, name_bytes = _ENTRY.unpack(read(position, _ENTRY.size))
        if name_bytes > _MAX_NAME_BYTES:
            raise CodeObjectError(f"The offload bundle is corrupt: an entry's name has {name_bytes} bytes.")
        yield _Entry(read(position + _ENTRY.size, name_bytes).decode(errors="replace"), offset, size)
        position += _ENTRY.size + name_bytes


def _compression(read: elf.Reader) -> _Compression:
    version = int.from_bytes(read(4, 2), "little")
    if version not in _COMPRESSED_HEADERS:
        raise CodeObjectError(f"The compressed bundle has version {version}. Versions 1 to 3 are read.")
    layout = _COMPRESSED_HEADERS[version]
    method, *file_bytes, content_bytes = layout.unpack(read(0, layout.size))
    return _Compression(method, layout.size, file_bytes[0] if file_bytes else None, content_bytes)


def _decompress(data: bytes) -> bytes:
    import zstandard

    read = elf.reader(data, "compressed bundle")
    method, header_bytes, file_bytes, content_bytes = _compression(read)
    if content_bytes > MAX_UNCOMPRESSED_BYTES:
        raise CodeObjectError(
            f"The compressed bundle expands to {content_bytes} bytes. The limit is {MAX_UNCOMPRESSED_BYTES}."
        )
    stream = read(0, file_bytes or len(data))[header_bytes:]
    try:
        if method == _ZLIB:
            contents = zlib.decompressobj().decompress(stream, content_bytes + 1)
        elif method == _ZSTD:
            contents = zstandard.ZstdDecompressor().stream_reader(stream).read(content_bytes + 1)
        else:
            raise CodeObjectError(f"The bundle's compression method is {method}, neither zlib nor zstd.")
    except (zlib.error, zstandard.ZstdError) as error:
        raise CodeObjectError(f"The compressed bundle is corrupt: {error}.") from error
    # Clang stores the first eight bytes of the contents' MD5 digest.
    digest = hashlib.md5(contents, usedforsecurity=False).digest()[:8]
    if len(contents) != content_bytes or digest != data[header_bytes - 8 : header_bytes]:
        raise CodeObjectError("The compressed bundle is corrupt: its size or checksum is not the stated one.")
    return contents
