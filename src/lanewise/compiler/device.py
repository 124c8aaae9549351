"""Device code alone: HIP or assembly text to a linked code object."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from lanewise import cache
from lanewise.compiler import headers as header_sets
from lanewise.compiler import passes, portable, zig
from lanewise.compiler.options import Options
from lanewise.compiler.passes import TargetId
from lanewise.compiler.portable import Output
from lanewise.errors import CompileError, UsageError
from lanewise.targets import Target

# Device code sees the same host types and headers everywhere, so one cache entry serves any machine.
_HOST_MACHINE = "x86_64"
_RUNTIME_HEADER = ("-include", str(header_sets.INCLUDE_DIRECTORY / "hip/hip_runtime.h"))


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
) -> Output:
    """As `compile_device`, with the compiler's warnings."""
    target_id = TargetId.parse(target)
    parsed = Options.parse(options)
    text = _encode(source)
    named = {header: _encode(content) for header, content in sorted(headers.items())}
    search = portable.Search([Path(name).parent, *parsed.folders])

    def build() -> tuple[Output, list[Path]]:
        with zig.scratch_folder() as scratch:
            main = scratch / ".source"
            main.write_bytes(_line_marker(Path(name).absolute()) + text)
            log = zig.clang(
                *passes.STRICT_FLAGS,
                *_named_header_flags(named, scratch),
                *("-iquote", Path(name).parent.absolute(), "-fuse-cuid=none"),
                *passes.device_flags(target_id, [*_RUNTIME_HEADER, *parsed.arguments]),
                *("-isystem", header_sets.INCLUDE_DIRECTORY),
                *header_sets.bundled_flags(_HOST_MACHINE, cxx=True),
                *search.anonymising_flags(scratch),
                *portable.dependency_flags(scratch / ".dependencies"),
                *("-c", "-fhip-emit-relocatable", main, "-o", scratch / ".object"),
            )
            data = passes.link_device([scratch / ".object"], scratch / ".linked")
            return Output(data, log), portable.read_dependencies(
                scratch / ".dependencies", ignoring=[scratch]
            )

    key = portable.key(
        "device",
        header_sets.fingerprint(),
        str(target_id),
        Path(name).name,
        text,
        cache.key(*parsed.portable),
        cache.key(*named, *named.values()),
    )
    return portable.cached(key, search, [text, *named.values()], build)


def assemble(text: str, target: str | Target, wave_size: int | None = None) -> bytes:
    """The code object of assembly source. `wave_size` defaults to the target's."""
    target_id = TargetId.parse(target)
    sizes = target_id.target.wave_sizes
    if wave_size is not None and wave_size not in sizes:
        raise UsageError(f"{target_id} has waves of {' or '.join(map(str, sizes))} lanes, not {wave_size}.")
    flags = [f"--target={passes.DEVICE_TRIPLE}", f"-mcpu={target_id}"]
    if wave_size not in (None, sizes[0]):
        flags.append(f"-mwavefrontsize{wave_size}")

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


def _named_header_flags(named: Mapping[str, bytes], scratch: Path) -> list[str]:
    """Show clang the headers in a virtual folder, where any name is harmless, `../x.h` too."""
    if not named:
        return []
    entries = []
    for index, (name, content) in enumerate(named.items()):
        file = scratch / f".header{index}"
        file.write_bytes(_line_marker(Path(name)) + content)
        entries.append(
            {"type": "file", "name": os.path.normpath(scratch / name), "external-contents": str(file)}
        )
    overlay = scratch / ".overlay"
    description = {"version": 0, "use-external-names": False, "roots": entries}
    overlay.write_bytes(_encode(json.dumps(description, ensure_ascii=False)))
    return ["-ivfsoverlay", str(overlay), "-I", str(scratch)]
