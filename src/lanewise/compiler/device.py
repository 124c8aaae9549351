"""Device code alone: HIP or assembly text to a linked code object."""

import json
import os
import re
import urllib.parse
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from lanewise import cache
from lanewise.compiler import device_math, passes, portable, precompiled, zig
from lanewise.compiler import headers as header_sets
from lanewise.compiler.options import Options
from lanewise.compiler.passes import TargetId
from lanewise.compiler.portable import Output
from lanewise.errors import CompileError, UsageError
from lanewise.targets import Target

# Device code sees the same host types and headers everywhere, so one cache entry serves any machine.
_HOST_MACHINE = "x86_64"
_RUNTIME_HEADER = ("-include", str(header_sets.INCLUDE_DIRECTORY / "hip/detail/device_only.h"))
_TYPE_HEADERS = ("-include", str(header_sets.INCLUDE_DIRECTORY / "hip/detail/device_only_types.h"))
# clang looks beside the source first, where "../x.h" must not reach other people's temporary files.
_SOURCE_FOLDER = Path(*"_" * 8)
_UNKNOWN_NAME = re.compile(
    r"error: (?:unknown type name|use of undeclared identifier|expected namespace name).*"
)


def compile_device(
    source: str,
    target: str | Target,
    options: Sequence[str] = (),
    *,
    name: str = "kernel.hip",
    headers: Mapping[str, str] = {},
) -> bytes:
    """The code object of `source`, which needs no include for HIP's types and device functions.

    `name` is the file name in messages, and `headers` maps include names to their text.
    """
    return compile_with_log(source, target, options, name=name, headers=headers).data


def compile_with_log(
    source: str,
    target: str | Target,
    options: Sequence[str] = (),
    *,
    name: str = "kernel.hip",
    headers: Mapping[str, str] = {},
    name_expressions: Sequence[str] = (),
) -> Output:
    """As `compile_device`, with the compiler's warnings and the symbols of `name_expressions`.

    A name expression, such as `scale<float>` or `&table`, names a kernel or variable and instantiates it.
    With -fgpu-rdc the result is bitcode, which `link_bitcode` takes.
    """
    parsed = Options.parse(options, target)
    text = _encode(source)
    named = {header: _encode(content) for header, content in sorted(headers.items())}
    expressions = list(dict.fromkeys(name_expressions))
    search = portable.Search([Path(name).parent, *parsed.folders])
    key = portable.key(
        "device",
        header_sets.fingerprint(),
        Path(name).name,
        text,
        cache.key(*parsed.portable),
        cache.key(*named, *named.values()),
        cache.key(*expressions),
    )

    def build(*included: str) -> tuple[Output, list[Path]]:
        relocatable, built_in = passes.is_relocatable(parsed.arguments), [*_RUNTIME_HEADER, *included]
        with zig.scratch_folder() as scratch:
            folder = scratch / _SOURCE_FOLDER
            folder.mkdir(parents=True)
            main, output, dependencies = folder / ".source", scratch / ".output", scratch / ".dependencies"
            main.write_bytes(_line_marker(Path(name).absolute()) + text + _uses(expressions))
            flags = [
                *passes.STRICT_FLAGS,
                # Bitcode holds the source's name as it is given, so that name must be relative.
                f"-working-directory={folder}",
                *_named_header_flags(named, folder),
                f"-iquote{Path(name).parent.absolute()}",
                f"-cuid={key[:16]}" if relocatable else "-fuse-cuid=none",
                *passes.device_flags(parsed.target, parsed.arguments),
                *precompiled.header_flags(parsed.target, built_in, parsed.arguments, _HOST_MACHINE, scratch),
                f"-isystem{header_sets.INCLUDE_DIRECTORY}",
                *header_sets.bundled_flags(_HOST_MACHINE, cxx=True),
                *search.anonymising_flags(scratch),
            ]
            outputs = [*portable.dependency_flags(dependencies), *passes.device_output_flags(relocatable)]
            log = device_math.run_pass([*flags, *outputs, main.name], output)
            data = output.read_bytes() if relocatable else passes.link_device([output], scratch / ".linked")
            files = portable.read_dependencies(dependencies, ignoring=[scratch])
            return Output(data, log, _lowered_names(expressions, main, flags)), files

    return portable.cached(key, search, [text, *named.values()], lambda: _with_types_if_needed(build))


def _with_types_if_needed(build: Callable[..., tuple[Output, list[Path]]]) -> tuple[Output, list[Path]]:
    """The headers of half, fp8 and the like are slow to read, so a source gets them if it misses a name."""
    try:
        return build()
    except CompileError as first:
        unknown = _UNKNOWN_NAME.search(str(first))
        if unknown is None:
            raise
        try:
            return build(*_TYPE_HEADERS)
        except CompileError as second:
            raise (first if unknown[0].partition(";")[0] in str(second) else second) from None


def _address(expression: str) -> str:
    return f"(const void*)&{expression.strip().removeprefix('&')}"


def _uses(expressions: Sequence[str]) -> bytes:
    """A use in host code makes the device pass emit a template's instance, and keep a static variable."""
    if not expressions:
        return b""
    uses = "".join(f"\n(void){_address(expression)};" for expression in expressions)
    return _encode(f'\n\n#line 0 "<name expressions>"\n[[maybe_unused]] void __lanewise_uses() {{{uses}}}\n')


def _lowered_names(expressions: Sequence[str], main: Path, flags: Sequence[str]) -> dict[str, str]:
    """Have the front end store each address, and read which symbols it stored."""
    if not expressions:
        return {}
    with main.open("ab") as file:
        for index, expression in enumerate(expressions):
            file.write(_encode(f"__device__ const void* __lanewise_name{index} = {_address(expression)};\n"))
    module = zig.clang(*flags, "-w", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", main, "-o", "-")
    stored = dict(re.findall(r'(?m)^@__lanewise_name(\d+) = [^@\n]*@("[^"]*"|[\w.$]+)', module))
    return {expression: _unquote(stored[str(index)]) for index, expression in enumerate(expressions)}


def _unquote(symbol: str) -> str:
    """LLVM quotes a name that is not plain ASCII, and writes its bytes in hex."""
    return urllib.parse.unquote(symbol.strip('"').replace("\\", "%"))


def assemble(text: str, target: str | Target, wave_size: int | None = None) -> bytes:
    """The code object of assembly source. `wave_size` defaults to the target's."""
    target_id = TargetId.parse(target)
    sizes = target_id.target.wave_sizes
    if wave_size is not None and wave_size not in sizes:
        raise UsageError(f"{target_id} has waves of {' or '.join(map(str, sizes))} lanes, not {wave_size}.")
    flags = [f"--target={passes.DEVICE_TRIPLE}", f"-mcpu={target_id}"]
    if wave_size not in (None, sizes[0]):
        flags.append(f"-mwavefrontsize{wave_size}")
    if target_id.target.generation >= 12:
        # Half registers, such as v1.h, are on by default only for gfx11.
        flags += ["-Xclangas", "-target-feature", "-Xclangas", "+real-true16"]

    def build() -> bytes:
        with zig.scratch_folder() as scratch:
            (scratch / "kernel.s").write_bytes(_encode(text))
            try:
                zig.clang(*flags, "-c", scratch / "kernel.s", "-o", scratch / "kernel.o")
                return passes.link_device([scratch / "kernel.o"], scratch / "kernel.hsaco")
            except CompileError as error:
                raise CompileError(str(error).replace(f"{scratch}/", "")) from None

    return cache.cached(portable.key("assembly", text, *flags), build)


def _encode(text: str) -> bytes:
    return text.removeprefix("\ufeff").encode(errors="surrogateescape")


def _line_marker(path: Path) -> bytes:
    escaped = "".join(f"\\{byte:03o}" if byte < 32 or byte in b'"\\?' else chr(byte) for byte in bytes(path))
    return f'#line 1 "{escaped}"\n'.encode("latin-1")


def _named_header_flags(named: Mapping[str, bytes], folder: Path) -> list[str]:
    """Show clang the headers in a virtual folder, where any name is harmless, `../x.h` too."""
    if not named:
        return []
    entries = []
    for index, (name, content) in enumerate(named.items()):
        file = folder / f".header{index}"
        file.write_bytes(_line_marker(Path(name)) + content)
        entries.append(
            {"type": "file", "name": os.path.normpath(folder / name), "external-contents": str(file)}
        )
    overlay = folder / ".overlay"
    description = {"version": 0, "use-external-names": False, "roots": entries}
    overlay.write_bytes(_encode(json.dumps(description, ensure_ascii=False)))
    return ["-ivfsoverlay", str(overlay), "-I", str(folder)]
