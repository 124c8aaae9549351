"""The link step of a compiler command."""

import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from lanewise.compiler import bitcode, host, passes, zig
from lanewise.compiler.passes import TargetId
from lanewise.rocm.root import root
from lanewise.rocm.tools.command_line import Command, Input
from lanewise.rocm.tools.compilation import only_target, pack

_BUNDLE_SYMBOL = "__hip_fatbin"
_HANDLE_SYMBOL = "__hip_gpubin_handle"
_BUNDLE_SOURCE = Path(__file__).with_name("shared_bundle.S")


def link_host(command: Command, objects: Mapping[Input, Path], output: Path, scratch: Path) -> None:
    """`objects` holds the object of each input that was a source."""
    arguments: list[str] = []
    for item in command.items:
        if isinstance(item, Input):
            arguments.append(str(objects.get(item, item.path).absolute()))
        else:
            arguments += item
    if relocatable := _link_relocatable(command, objects, scratch):
        arguments.append(str(relocatable))
    if command.hip_link or any(source.language == "hip" for source in objects):
        libraries = root() / "lib"
        arguments.append(f"-L{libraries}")
        if not command.has("-no-hip-rt") and not command.has("-r"):
            arguments += ["-Xlinker", "-rpath", "-Xlinker", str(libraries)]
            arguments += ["-Wl,--as-needed", "-lamdhip64", "-lhiprtc", "-Wl,--no-as-needed"]
    print(host.link(arguments, output), end="", file=sys.stderr)


def archive(command: Command, objects: Mapping[Input, Path], output: Path, scratch: Path) -> None:
    """A static library that any host linker can use, so its device code is linked already."""
    members = [objects.get(item, item.path).absolute() for item in command.inputs]
    if relocatable := _link_relocatable(command, objects, scratch):
        members.append(relocatable)
    zig.run("ar", "qcsD", scratch / "library.a", *members)
    shutil.copyfile(scratch / "library.a", output)


def link_device(command: Command, objects: Mapping[Input, Path], scratch: Path) -> bytes:
    """Link inputs that are all device code, such as assembly or bitcode, into a module."""
    if passes.is_relocatable(command.arguments):
        code = _link_bitcode(command, [path.read_bytes() for path in _static_inputs(command, objects)])
    else:
        code = {
            only_target(command, "A link of device code"): _link_device_objects(command, objects, scratch)
        }
    if command.bundled and not command.host:
        return pack(command, code)
    return code[only_target(command, "Output with no bundle")]


def _link_device_objects(command: Command, objects: Mapping[Input, Path], scratch: Path) -> bytes:
    flags = [option[1] for option in command.options if option[0] in ("-Xlinker", "-Xoffload-linker")]
    flags += [word for flag in command.arguments if flag.startswith("-Wl,") for word in flag.split(",")[1:]]
    files = [objects.get(item, item.path).absolute() for item in command.inputs]
    return passes.link_device(files, scratch / "linked", *flags)


def _link_bitcode(command: Command, inputs: Sequence[bytes]) -> dict[TargetId, bytes]:
    options = [word for option in command.options if bitcode.is_link_option(option) for word in option]
    return {target: bitcode.link_bitcode(inputs, str(target), options) for target in command.targets}


def _link_relocatable(command: Command, objects: Mapping[Input, Path], scratch: Path) -> Path | None:
    """Link the bitcode in the inputs, and return the host object that holds the result."""
    files = dict.fromkeys(path.resolve() for path in _static_inputs(command, objects))
    found = [entry for path in files for entry in bitcode.embedded_bundles(path.read_bytes())]
    if not found:
        return None
    code = _link_bitcode(command, [data for data, _ in found])
    (scratch / "shared.bundle").write_bytes(pack(command, code))

    # Each object knows the bundle and its handle by a name of its own.
    wanted = sorted({symbol for _, undefined in found for symbol in undefined})
    aliases = [
        f".globl {symbol}\n.hidden {symbol}\n.set {symbol}, {prefix}\n"
        for symbol in wanted
        for prefix in (_BUNDLE_SYMBOL, _HANDLE_SYMBOL)
        if symbol.startswith(f"{prefix}_")
    ]
    (scratch / "aliases.s").write_text("".join(aliases))
    output = scratch / "shared_bundle.o"
    zig.clang(f"--target={host.TRIPLE}", f"-I{scratch}", "-c", _BUNDLE_SOURCE, "-o", output)
    return output


def _static_inputs(command: Command, objects: Mapping[Input, Path]) -> Iterator[Path]:
    """The objects and archives that the link reads, those named by -l too."""
    for item in command.inputs:
        if item in objects or ".so" not in item.path.suffixes:
            yield objects.get(item, item.path)
    folders = [Path(option[1]) for option in command.options if option[0] == "-L"]
    for name in (option[1] for option in command.options if option[0] == "-l"):
        names = [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"]
        library = next(
            (path for folder in folders for name in names if (path := folder / name).exists()), None
        )
        if library and library.suffix == ".a":
            yield library
