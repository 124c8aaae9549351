"""A whole HIP program as a shared object, which a process loads in order to call its `main`."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

from lanewise import cache
from lanewise.compiler import device_math, headers, host, passes, portable, zig
from lanewise.compiler.options import Options
from lanewise.compiler.passes import TargetId
from lanewise.compiler.portable import Output
from lanewise.errors import CompileError, UsageError
from lanewise.isa.bundle import write_bundle
from lanewise.targets import Target

_RUNTIME_SYMBOL = re.compile(r"(__)?hip(rtc|blas|blaslt)?[A-Z]\w*")
# The process that loads the program has many names already, and the program's own must win.
_OWN_SYMBOLS_FIRST = "-Bsymbolic"


def build_program(path: Path, target: str | Target, options: Sequence[str] = ()) -> bytes:
    """A shared object that exports `main`, and leaves the HIP API for the loading process to supply."""
    return build_program_with_log(path, target, options).data


def build_program_with_log(path: Path, target: str | Target, options: Sequence[str] = ()) -> Output:
    """As `build_program`, with the compiler's warnings."""
    parsed = Options.parse(options, target)
    try:
        text = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    search = portable.Search([path.parent, *parsed.folders])
    key = portable.key(
        "program",
        headers.fingerprint(),
        host.support_fingerprint(),
        path.name,
        text,
        cache.key(*parsed.portable),
    )

    def build() -> tuple[Output, list[Path]]:
        with zig.scratch_folder() as scratch:
            arguments = [
                "-fPIC",
                f"-cuid={key[:16]}",
                *parsed.arguments,
                *host.header_flags(parsed.arguments),
                *search.anonymising_flags(scratch),
            ]
            log = _compile(path.absolute(), parsed.target, arguments, scratch)
            data = _link(path, scratch, arguments)
            files = [
                file for side in ("device", "host") for file in portable.read_dependencies(scratch / side)
            ]
        if path.read_bytes() != text:
            raise CompileError(f"{path} changed while it was being compiled. Build it again.")
        return Output(data, log), [file for file in dict.fromkeys(files) if not host.is_standard_header(file)]

    return portable.cached(key, search, [text], build)


def _compile(source: Path, target: TargetId, arguments: Sequence[str], scratch: Path) -> str:
    passes.refuse_unused_options(source, target, arguments)
    common = ("-Werror=unknown-warning-option", "-Qunused-arguments", "-fno-gpu-rdc", "-c", source)
    device_flags = [*passes.device_flags(target, arguments), *portable.dependency_flags(scratch / "device")]
    device_log = device_math.run_pass(
        [*device_flags, *common, "-fhip-emit-relocatable"], scratch / "device.o"
    )
    code_object = passes.link_device([scratch / "device.o"], scratch / "device.hsaco")
    (scratch / "bundle").write_bytes(write_bundle({str(target): code_object}))
    host_log = zig.clang(
        *passes.host_flags(target, arguments),
        *passes.embedding_flags(scratch / "bundle"),
        *portable.dependency_flags(scratch / "host"),
        *(*common, "-o", scratch / "host.o"),
    )
    return passes.merge_logs([device_log, host_log])


def _link(path: Path, scratch: Path, arguments: Sequence[str]) -> bytes:
    from elftools.elf.elffile import ELFFile

    objects, output = [scratch / "host.o"], scratch / "program.so"
    undefined = host.link_shared(objects, output, [_OWN_SYMBOLS_FIRST])
    missing = {name: report for name, report in undefined.items() if not _RUNTIME_SYMBOL.fullmatch(name)}
    # libc++'s compiled part is slow to build, so it is linked only where the program needs it.
    from_libcxx = [name for name in missing if re.match(r"([\w ]+ )?std::", name)]
    if host.gcc_installation(arguments):
        from_libcxx = []
    if reports := [report for name, report in missing.items() if name not in from_libcxx]:
        message = "\n".join(f"error: {report}" for report in reports)
        raise CompileError(message.replace(str(objects[0]), path.name))
    if from_libcxx:
        host.link(["-stdlib=libc++", "-shared", f"-Wl,{_OWN_SYMBOLS_FIRST}", *map(str, objects)], output)

    data = output.read_bytes()
    symbols = ELFFile(io.BytesIO(data)).get_section_by_name(".dynsym")
    if not symbols.get_symbol_by_name("main"):  # type: ignore[union-attr]
        raise CompileError(
            f"{path} defines no `main` with default visibility, so it cannot run as a program."
        )
    return data
