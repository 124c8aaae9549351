"""What hipcc and clang++ share: running a whole command."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path

from lanewise.compiler import host, passes, zig
from lanewise.errors import CompileError, LanewiseError, UsageError
from lanewise.rocm.root import root
from lanewise.rocm.tools import command_line, linking, machine
from lanewise.rocm.tools.command_line import Command, Input, Stage
from lanewise.rocm.tools.compilation import Compilation, is_device_code

_QUERIES = ("-v", "-dump", "-print-", "--print-", "--help", "-help")
_STANDARD_STREAM = "-"


def run(program: str, argv: Sequence[str], *, cxx_language: str) -> int:
    try:
        command = command_line.parse(argv, cxx_language)
        if command.has("--version") or not command.inputs:
            _answer(program, command)
        else:
            with zig.scratch_folder() as scratch:
                _build(command, scratch)
    except CompileError as error:
        print(error, file=sys.stderr)
    except LanewiseError as error:
        print(f"{program}: error: {error}", file=sys.stderr)
    except OSError as error:
        print(f"{program}: error: {error.filename}: {error.strerror}.", file=sys.stderr)
    else:
        return 0
    return 2


def _answer(program: str, command: Command) -> None:
    """Run a command that asks about the compiler."""
    if command.has("--version"):
        if program == "hipcc":
            print(f"HIP version: {machine.HIP_VERSION}")
        print(f"clang version {zig.CLANG_VERSION} (lanewise)\nTarget: {host.TRIPLE}\nThread model: posix")
    elif any(word.startswith(_QUERIES) for word in command.arguments):
        if command.has("-v"):
            print(f"Found HIP installation: {root()}, version {machine.HIP_VERSION}", file=sys.stderr)
        print(zig.clang(f"--target={host.TRIPLE}", "-Qunused-arguments", *command.arguments), end="")
    else:
        raise UsageError("There are no input files.")


def _build(command: Command, scratch: Path) -> None:
    if command.has("-###"):
        raise UsageError("-### is not supported. -v shows the host's commands as they run.")
    command.items = [_readable(item, scratch) if isinstance(item, Input) else item for item in command.items]
    sources = [item for item in command.inputs if item.language]
    device_link = (not command.host and passes.is_relocatable(command.arguments)) or all(
        is_device_code(command, item) or (not command.host and not item.language) for item in command.inputs
    )
    if command.stage is not Stage.LINK or not (command.host or device_link):
        _compile_each(command, sources, scratch)
        return

    output = _destination(command, "a.out")
    if not device_link and (mixed := [item for item in sources if is_device_code(command, item)]):
        raise UsageError(f"{mixed[0].path} is device code. Build it alone, and load it with hipModuleLoad.")
    objects = {source: scratch / f"{index}-{source.path.stem}.o" for index, source in enumerate(sources)}
    for source, file in objects.items():
        file.write_bytes(Compilation(command, source, output, scratch).run())
    if device_link:
        _write(output, linking.link_device(command, objects, scratch))
    elif command.static_library:
        linking.archive(command, objects, output, scratch)
    else:
        linking.link_host(command, objects, output, scratch)


def _compile_each(command: Command, sources: Sequence[Input], scratch: Path) -> None:
    if unused := [item for item in command.inputs if not item.language]:
        raise UsageError(f"{unused[0].path} is not a source file that is known by its suffix. Use -x.")
    if command.output and len(sources) > 1 and command.stage is not Stage.CHECK:
        raise UsageError(f"-o names one file, but there are {len(sources)} sources and no link.")
    for source in sources:
        destination = _destination(command, _default_output(command, source))
        data = Compilation(command, source, destination, scratch).run()
        if command.stage is not Stage.CHECK:
            _write(destination, data)


def _readable(item: Input, scratch: Path) -> Input:
    """Every pass reads the source, so standard input is saved first."""
    if str(item.path) != _STANDARD_STREAM:
        item.path.stat()
        return item
    (scratch / "stdin").write_bytes(sys.stdin.buffer.read())
    return dataclasses.replace(item, path=scratch / "stdin", language=item.language or "c++")


def _default_output(command: Command, source: Input) -> str:
    if command.stage in (Stage.DEPENDENCIES, Stage.PREPROCESS):
        return _STANDARD_STREAM
    if command.stage is Stage.ASSEMBLY:
        return source.path.stem + (".ll" if command.has("-emit-llvm") else ".s")
    if command.has("-emit-llvm"):
        return f"{source.path.stem}.bc"
    return source.path.stem + (".o" if command.stage is Stage.OBJECT else ".hsaco")


def _destination(command: Command, default: str) -> Path:
    path = Path(command.output or default)
    if path.is_file() and any(path.samefile(item.path) for item in command.inputs):
        raise UsageError(f"The output {path} would overwrite an input.")
    return path


def _write(destination: Path, data: bytes) -> None:
    if str(destination) == _STANDARD_STREAM:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    else:
        destination.write_bytes(data)
