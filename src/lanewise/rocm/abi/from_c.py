"""Calls from C. The library passes a function's arguments as 64-bit words, and no exception goes back."""

import ctypes
import functools
import importlib
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.errors import UsageError
from lanewise.rocm.abi import types
from lanewise.rocm.abi.api import Api, Entry
from lanewise.rocm.abi.signature import Parameter
from lanewise.runtime import process
from lanewise.runtime.process import MEMORY

PER_THREAD_SUFFIX = "_spt"
TEXT = "const char*"
# Below this nothing is mapped, and a pointer there comes from adding an offset to null.
_LOWEST_ADDRESS = 4096
_ADDRESS_TYPES = ("void*", "hipDeviceptr_t")

Words = Sequence[int]


def resolve(module: str, name: str) -> Callable[[bytes], int]:
    """What the library calls for the function `name`. It asks once."""
    api: Api = importlib.import_module(module).c_api
    entry = api.entries[name.removesuffix(PER_THREAD_SUFFIX)]
    call = _caller(api, entry)
    if name in api.entries:
        return call
    within = api.with_per_thread_stream
    assert within is not None
    return lambda data: int(within(lambda: call(data)))


def _caller(api: Api, entry: Entry) -> Callable[[bytes], int]:
    signature, body = entry.signature, entry.body
    assert body is not None
    places, codes = {}, ""
    for parameter in signature.parameters:
        places[parameter.name] = len(codes)
        codes += _word_codes(parameter)
    unpack = struct.Struct(codes).unpack
    inputs, outputs = (signature.inputs, signature.outputs) if entry.is_supported else ([], [])
    readers = [_reader(api, parameter, places) for parameter in inputs]
    writers = [_writer(api, parameter, places) for parameter in outputs]
    required = [(places[output.name], output.name) for output in outputs if not output.is_optional]
    allocated = [places[output.name] for output in outputs if output.type in _ADDRESS_TYPES]
    returns_status = signature.result == api.status_type
    on_call, input_names = api.on_call, [parameter.name for parameter in inputs]
    encode_result = _word_encoder(api, signature.result)

    def call(data: bytes) -> int:
        try:
            words = unpack(data)
            for place, name in required:
                _check_pointer(words[place], name)
            arguments = [read(words) for read in readers]
            if on_call:
                on_call(signature.name, zip(input_names, arguments, strict=True))
            result = body(*arguments)
            if writers:
                for write, value in zip(writers, result if len(writers) > 1 else (result,), strict=True):
                    write(words, value)
                return 0
            return 0 if result is None else encode_result(result)
        except Exception as error:
            if signature.result == TEXT:
                return _lasting_text("unknown error")
            if isinstance(error, MemoryError):
                for place in allocated:
                    _store_null(unpack(data)[place])
            status = int(api.status_of(error, entry))
            api.on_failure(signature.name, error, status)
            return status if returns_status else 0

    return call


def _store_null(address: int) -> None:
    """As ROCm's allocators do. Some programs test the pointer, and not the status."""
    if address:
        ctypes.c_void_p.from_address(address).value = None


def _word_codes(parameter: Parameter) -> str:
    if parameter.c_type == "dim3":
        return "QQQ"
    if parameter.c_type in types.REALS:
        return "d"
    return "q" if types.ctype(parameter.c_type) in (ctypes.c_int, ctypes.c_int64) else "Q"


def _check_pointer(address: int, name: str) -> None:
    if address < _LOWEST_ADDRESS:
        raise UsageError(f"`{name}` is a null pointer.")


def _reader(api: Api, parameter: Parameter, places: dict[str, int]) -> Callable[[Words], Any]:
    place = places[parameter.name]
    if parameter.length:
        return functools.partial(
            _read_list, parameter, decoder(api, parameter), place, places[parameter.length]
        )
    if parameter.type == "dim3":
        return operator.itemgetter(slice(place, place + 3))
    decode = decoder(api, parameter)
    if parameter.is_out:
        stored = types.ctype(parameter.type).from_address
        return lambda words: (decode or int)(stored(words[place]).value)
    return operator.itemgetter(place) if decode is None else lambda words: decode(words[place])


def _read_list(
    parameter: Parameter, decode: Callable[[int], Any] | None, place: int, count_place: int, words: Words
) -> list[Any]:
    count, element = words[count_place], types.ctype(parameter.type.removesuffix(" const"))
    if count < 0:
        raise UsageError(f"`{parameter.length}` is {count}.")
    if count == 0:
        return []
    data = process.read(words[place], count * ctypes.sizeof(element), f"list `{parameter.name}`")
    items = list((element * count).from_buffer_copy(data))
    return list(map(decode, items)) if decode else items


def decoder(api: Api, parameter: Parameter) -> Callable[[int], Any] | None:
    """From a word to what the body takes, or None if that is the word itself."""
    name, type_name = parameter.name, parameter.type.removesuffix(" const")
    pointee = type_name.removeprefix("const ").removesuffix("*")
    decode: Callable[[int], Any]
    if type_name in api.converters:
        decode = api.converters[type_name].read
    elif type_name == TEXT:
        decode = functools.partial(_read_text, name)
    elif types.is_enum(type_name):
        decode = functools.partial(_read_enum, name, type_name)
    elif types.is_struct(pointee):
        decode = functools.partial(_read_struct, name, types.ctype(pointee))
    else:
        return None
    return (lambda word: decode(word) if word else None) if parameter.is_optional else decode


def _read_text(name: str, address: int) -> str:
    _check_pointer(address, name)
    return ctypes.string_at(address).decode(errors="surrogateescape")


def _read_enum(name: str, type_name: str, value: int) -> Any:
    try:
        return types.enum(type_name)(value)
    except ValueError:
        raise EnumError(f"`{name}` is {value}, which is no {type_name}.") from None


class EnumError(UsageError):
    """A number that names no member of its enum."""


def _read_struct(name: str, kind: Any, address: int) -> Any:
    _check_pointer(address, name)
    return kind.from_buffer_copy(MEMORY[address : address + ctypes.sizeof(kind)])


def _writer(api: Api, parameter: Parameter, places: dict[str, int]) -> Callable[[Words, Any], None]:
    place = places[parameter.name]
    encode, is_real = _word_encoder(api, parameter.type), parameter.type in types.REALS

    def write(words: Words, value: Any) -> None:
        if parameter.length:
            if (room := words[places[parameter.length]]) < 1:
                raise UsageError(f"`{parameter.length}` is {room}, which leaves no room for any text.")
            data = value.encode()[: room - 1] + b"\0"
        elif parameter.length is not None or types.is_struct(parameter.type):
            data = bytes(value)
        else:
            data = bytes(types.ctype(parameter.type)(value if is_real else encode(value)))
        if address := words[place]:
            MEMORY[address : address + len(data)] = data

    return write


def _word_encoder(api: Api, type_name: str) -> Callable[[Any], int]:
    if type_name in api.converters:
        return api.converters[type_name].write
    if type_name == "double":
        return lambda value: int.from_bytes(struct.pack("<d", value), "little")
    return _lasting_text if type_name == TEXT else int


def _lasting_text(text: str) -> int:
    return ctypes.addressof(_text_buffer(text))


@functools.cache
def _text_buffer(text: str) -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(text.encode(errors="surrogateescape"))
