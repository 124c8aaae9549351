"""Relocatable device code (-fgpu-rdc): finding its bitcode, and linking that into a code object."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from lanewise import cache
from lanewise.compiler import options as option_syntax
from lanewise.compiler import passes, portable, zig
from lanewise.compiler.passes import TargetId
from lanewise.errors import CompileError, UsageError
from lanewise.isa import bundle, elf
from lanewise.targets import Target

_BITCODE_MAGIC = b"BC\xc0\xde"
_ARCHIVE_MAGIC = b"!<arch>\n"
_MEMBER_HEADER_BYTES = 60
_MEMBER_SIZE_FIELD = slice(48, 58)
# Where clang's -fembed-offload-object puts its file. Linkers leave the section out.
_BUNDLE_SECTION = ".llvm.offloading"
_LEVELS = {"-O0": 0, "-O": 1, "-O1": 1, "-Og": 1, "-O2": 2, "-Os": 2, "-Oz": 2, "-O3": 3, "-Ofast": 3}


def link_bitcode(inputs: Sequence[bytes], target: str | Target, options: Sequence[str] = ()) -> bytes:
    """One code object from bitcode files, bundles of them, `hipcc -fgpu-rdc` objects and archives of those.

    The options are -O levels, -mllvm, -Xoffload-linker and -mwavefrontsize64.
    """
    target_id = TargetId.parse(target)
    flags = _linker_flags(target_id, options)
    modules = [module for data in inputs for module in _modules(data, target_id)]
    if not modules:
        raise UsageError("There is no bitcode to link. Compile the sources with -fgpu-rdc.")

    def build() -> bytes:
        with zig.scratch_folder() as scratch:
            files = [scratch / f"input{index}.bc" for index in range(len(modules))]
            for file, module in zip(files, modules, strict=True):
                file.write_bytes(module)
            try:
                for file in files:
                    _check_target(file, target_id)
                return passes.link_device(files, scratch / "linked", *flags)
            except CompileError as error:
                raise CompileError(str(error).replace(f"{scratch}/", "")) from None

    return cache.cached(portable.key("bitcode", cache.key(*flags), *modules), build)


def is_link_option(option: option_syntax.Option) -> bool:
    return option[0] in (*_LEVELS, "-mllvm", "-Xoffload-linker", "-mwavefrontsize64", "-fgpu-rdc")


def embedding_flags(file: Path) -> list[str]:
    """Flags with which a host pass keeps a bundle of bitcode in its object, for the final link."""
    return ["-Xclang", f"-fembed-offload-object={file}"]


def embedded_bundles(data: bytes) -> Iterator[tuple[bytes, list[str]]]:
    """Each bundle in an object or archive, with the symbols that its object leaves undefined."""
    if bundle.MAGIC not in data:
        return
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    for member in _members(data):
        if not member.startswith(elf.MAGIC):
            continue
        file = ELFFile(io.BytesIO(member))
        section, table = map(file.get_section_by_name, (_BUNDLE_SECTION, ".symtab"))
        if section and isinstance(table, SymbolTableSection):
            undefined = [symbol.name for symbol in table.iter_symbols() if symbol["st_shndx"] == "SHN_UNDEF"]
            yield section.data(), undefined


def _members(data: bytes) -> Iterator[bytes]:
    """The files of an archive, or else `data` itself."""
    if not data.startswith(_ARCHIVE_MAGIC):
        yield data
        return
    position = len(_ARCHIVE_MAGIC)
    while position < len(data):
        start = position + _MEMBER_HEADER_BYTES
        size = data[position:start][_MEMBER_SIZE_FIELD].strip()
        if not size.isdigit() or start + int(size) > len(data):
            raise CompileError(f"An archive is damaged at byte {position}.")
        yield data[start : start + int(size)]
        position = start + int(size) + int(size) % 2


def _modules(data: bytes, target: TargetId) -> Iterator[bytes]:
    if not data.startswith((_BITCODE_MAGIC, _ARCHIVE_MAGIC, elf.MAGIC)) and not bundle.is_bundle(data):
        raise UsageError(
            f"A link input is not bitcode, a bundle or an archive. It starts with {data[:16]!r}."
        )
    for member in _members(data):
        if member.startswith(_BITCODE_MAGIC):
            yield member
            continue
        bundles = [member] if bundle.is_bundle(member) else [found for found, _ in embedded_bundles(member)]
        for entries in map(bundle.read_bundle, bundles):
            if target.target.name not in entries:
                raise CompileError(
                    f"An input has device code for {', '.join(entries)}, but not for {target}."
                )
            yield entries[target.target.name]


def _check_target(file: Path, target: TargetId) -> None:
    """lld would compile each function for the chip that it names, and label the whole with `target`."""
    text = zig.clang(
        f"--target={passes.DEVICE_TRIPLE}", "-nogpulib", "-w", "-S", "-emit-llvm", file, "-o", "-"
    )
    if others := set(re.findall(r'"target-cpu"="([^"]+)"', text)) - {target.target.name}:
        raise CompileError(f"An input has device code for {', '.join(sorted(others))}, but not for {target}.")


def _linker_flags(target: TargetId, options: Sequence[str]) -> list[str]:
    level = 3
    features = [feature[-1] + feature[:-1] for feature in target.features]
    flags = ["-m", "elf64_amdgpu", f"-plugin-opt=mcpu={target.target}", "-mllvm=-amdgpu-internalize-symbols"]
    flags += passes.WORKAROUNDS.get(target.target, ())
    for option in option_syntax.split(options):
        if not is_link_option(option):
            raise UsageError(f"The option {' '.join(option)} has no meaning in a link of device code.")
        level = _LEVELS.get(option[0], level)
        if option[0] == "-mllvm":
            flags += option
        elif option[0] == "-Xoffload-linker":
            flags.append(option[1])
        elif option[0] == "-mwavefrontsize64":
            features.append("+wavefrontsize64")
    if features:
        flags.append(f"-mllvm=-mattr={','.join(features)}")
    return [*flags, f"--lto-O{level}", f"--lto-CGO{level}"]
