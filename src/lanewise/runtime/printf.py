"""The host's side of device printf, in the format of clang's `-mprintf-kind=buffered`.

The buffer holds the count of bytes used and its own size, as u32, then records. A record has a u32 of
flags and size, the format or its hash, and the arguments: strings in place, and the rest as 8 bytes.
"""

import contextlib
import ctypes
import functools
import itertools
import re
import struct
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from lanewise.engines.protocol import Engine
from lanewise.errors import KernelError, LanewiseError
from lanewise.host.arrays import address_of
from lanewise.isa.kernel import Kernel
from lanewise.runtime.memory import Owned
from lanewise.runtime.process import LIBC

ARGUMENT = "hidden_printf_buffer"
BUFFER_BYTES = 16 << 20
STDOUT, STDERR = 1, 2

Writer = Callable[[int, bytes], None]
"""Shows text on STDOUT or STDERR."""

_HEADER = struct.Struct("<II")
_TO_STDERR, _HASHED_FORMAT, _SIZE_SHIFT = 1, 2, 2
# A full buffer refuses records without a trace, so one that is this close to full may have lost some.
_NEARLY_FULL_BYTES = 4096
_MAX_FIELD_BYTES = 1 << 20
# Each string more doubles the search for those that were null.
_MAX_SEARCHED_STRINGS = 6
_CONVERSION = re.compile(
    rb"%(?P<flags>[-+ #0']*)(?P<width>\*|\d*)(?:\.(?P<precision>\*|\d*))?"
    rb"(?P<length>hh|ll|[hljztL]?)(?P<letter>[diuoxXcspfFeEgGaAn%])"
)


def write_to_python(stream: int, text: bytes) -> None:
    print(
        text.decode(errors="replace"), end="", file=sys.stderr if stream == STDERR else sys.stdout, flush=True
    )


def is_used_by(kernel: Kernel) -> bool:
    return any(argument.kind == ARGUMENT for argument in kernel.hidden_arguments)


class Buffer:
    """What a launch prints. Flushing empties it for the next."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._memory = Owned(engine, BUFFER_BYTES, "the printf buffer")
        self.address = self._memory.address
        self._clear()

    def flush(self, formats: Mapping[int, str], write: Writer) -> None:
        used, capacity = _HEADER.unpack(self._read(self.address, _HEADER.size))
        if not used:
            return
        records = self._read(self.address + _HEADER.size, min(used, BUFFER_BYTES - _HEADER.size))
        self._engine.fill(self.address + _HEADER.size, b"\0", len(records))
        self._clear()
        pending, current = bytearray(), STDOUT
        try:
            for stream, text in render(records, formats, self._string_at):
                if stream != current and pending:
                    write(current, bytes(pending))
                    pending.clear()
                current = stream
                pending += text
        finally:
            if pending:
                write(current, bytes(pending))
        if used > capacity - _NEARLY_FULL_BYTES:
            notice = (
                f"lanewise: the kernel filled its printf buffer of {BUFFER_BYTES} bytes. The rest is lost.\n"
            )
            write(STDERR, notice.encode())

    def salvage(self, formats: Mapping[int, str], write: Writer) -> None:
        """After a fault, which may have left a record half written or the engine unusable."""
        with contextlib.suppress(LanewiseError):
            self.flush(formats, write)

    def _clear(self) -> None:
        header = np.array([0, BUFFER_BYTES - _HEADER.size], np.uint32)
        self._engine.copy(self.address, address_of(header), header.nbytes)

    def _read(self, address: int, size: int) -> bytes:
        host = np.empty(size, np.uint8)
        if size:
            self._engine.copy(address_of(host), address, size)
        return host.tobytes()

    def _string_at(self, address: int) -> bytes:
        allocation = self._engine.allocations.find(address)
        if allocation is None:
            return b"(string at %#x)" % address if address else b"(null)"
        return self._read(address, min(allocation.end - address, _MAX_FIELD_BYTES)).partition(b"\0")[0]


def render(
    records: bytes, formats: Mapping[int, str], string_at: Callable[[int], bytes]
) -> Iterator[tuple[int, bytes]]:
    """The stream and the text of each record."""
    position = 0
    while position < len(records):
        control = int.from_bytes(records[position : position + 4], "little")
        size = control >> _SIZE_SHIFT
        if size < 4:
            # A fault stopped its wave between reserving a record and writing it.
            position += 4
            continue
        record = _Record(records[position + 4 : position + size])
        if control & _HASHED_FORMAT:
            known = formats.get(record.word())
            if known is None:
                raise KernelError("The printf buffer is corrupt: a record names an unknown format.")
            format = known.encode(errors="surrogateescape")
            nulls = _null_strings(format, record.rest)
            if nulls is None:
                control |= _TO_STDERR
                text = b"lanewise: printf(%a) had a null string or too few arguments.\n" % known
            else:
                text = _format(format, record, record.strings(nulls).__next__)
        else:
            # clang cannot tell which arguments are strings without the format, so it stores their addresses.
            text = _format(record.string(), record, lambda: string_at(record.word()))  # noqa: B023
        yield STDERR if control & _TO_STDERR else STDOUT, text
        position += size


class _Record:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    @property
    def rest(self) -> bytes:
        return self._data[self._position :]

    def word(self) -> int:
        return int.from_bytes(self._take(8), "little")

    def string(self) -> bytes:
        text = self.rest.partition(b"\0")[0]
        self._take(len(text) + 8 - len(text) % 8)
        return text

    def strings(self, nulls: Iterable[bool]) -> Iterator[bytes]:
        return (b"(null)" if null else self.string() for null in nulls)

    def _take(self, size: int) -> bytes:
        self._position += size
        if self._position > len(self._data):
            raise EOFError
        return self._data[self._position - size : self._position]


@functools.lru_cache(maxsize=256)
def _takes_string(format: bytes) -> tuple[bool, ...]:
    """For each argument of a format, whether it is a string."""
    kinds: list[bool] = []
    for found in _CONVERSION.finditer(format):
        if found["letter"] != b"%":
            kinds += [False] * found[0].count(b"*") + [found["letter"] == b"s"]
    return tuple(kinds)


def _null_strings(format: bytes, arguments: bytes) -> tuple[bool, ...] | None:
    """For each string, whether it was null, or None if there is no telling.

    clang stores no bytes for a null string, so the only trace of one is a record that is too short.
    """
    kinds = _takes_string(format)
    count = sum(kinds)

    def left_over(nulls: tuple[bool, ...]) -> bytes | None:
        record = _Record(arguments)
        strings = record.strings(nulls)
        try:
            for is_string in kinds:
                next(strings) if is_string else record.word()
        except EOFError:
            return None
        return record.rest

    none = (False,) * count
    if not count or left_over(none) is not None:
        return none
    if count > _MAX_SEARCHED_STRINGS:
        return None
    fitting = [nulls for nulls in itertools.product((False, True), repeat=count) if left_over(nulls) == b""]
    return fitting[0] if len(fitting) == 1 else None


def _format(text: bytes, record: _Record, next_string: Callable[[], bytes]) -> bytes:
    def convert(found: re.Match[bytes]) -> bytes:
        letter = found["letter"]
        if letter == b"%":
            return letter
        try:
            stars = [ctypes.c_int(record.word()) for part in ("width", "precision") if found[part] == b"*"]
            value = next_string() if letter == b"s" else record.word()
        except EOFError:
            return found[0]
        if letter == b"n":
            return b""
        length, argument = b"", ctypes.c_char_p(value) if isinstance(value, bytes) else ctypes.c_uint64(value)
        if letter in b"diuoxX":
            length = found["length"]
        specification = found[0][: found.start("length") - found.start()] + length + letter
        if letter in b"fFeEgGaA":
            return _snprintf(specification, *stars, ctypes.c_double.from_buffer(argument))
        return _snprintf(specification, *stars, argument)

    return _CONVERSION.sub(convert, text)


def _snprintf(specification: bytes, *arguments: object) -> bytes:
    size = 64
    while True:
        field = ctypes.create_string_buffer(size)
        needed = LIBC.snprintf(field, ctypes.c_size_t(size), specification, *arguments)
        if needed < size or size > _MAX_FIELD_BYTES:
            return field.raw[: max(0, min(needed, size - 1))]
        size = min(needed, _MAX_FIELD_BYTES) + 1
