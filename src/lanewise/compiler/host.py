"""The host's side of a build: which C and C++ libraries it uses, and how it links."""

import contextlib
import ctypes
import functools
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from lanewise import cache
from lanewise.compiler import headers, portable, zig
from lanewise.compiler.options import split
from lanewise.errors import CompileError

MACHINE = platform.machine()
TRIPLE = f"{MACHINE}-unknown-linux-gnu"
SUPPORT_DIRECTORY = Path(__file__).parent / "support"
SYSTEM_PREFIX = Path("/usr")

# Whatever runs numpy has all of these. Before glibc 2.34, the last three held part of the C library.
_RUNTIME_LIBRARIES = (
    *("libstdc++.so.6", "libgcc_s.so.1", "libm.so.6", "libc.so.6"),
    *("libpthread.so.0", "libdl.so.2", "librt.so.1"),
)
_RTLD_DI_LINKMAP = 2
_COMPILING_OPTION = re.compile(r"-(O|m|f(?!openmp|sanitize)|-?std|X(?!linker)|no-hip|-hip|-rocm|-gpu|nogpu)")


@functools.cache
def support_fingerprint() -> str:
    return cache.key(MACHINE, headers.tree_fingerprint(SUPPORT_DIRECTORY))


def gcc_installation(options: Sequence[str] = ()) -> Path | None:
    """The newest GCC whose libstdc++ can be built against. None means zig's libc++."""
    chosen = [option for option in options if option.startswith("-stdlib=")]
    if chosen[-1:] == ["-stdlib=libc++"]:
        return None
    # clang would take the newest GCC even where it lacks the C++ headers.
    found = [
        library.parent
        for library in SYSTEM_PREFIX.glob(f"lib*/gcc/{MACHINE}-*linux*/*/libstdc++.*")
        if (SYSTEM_PREFIX / "include/c++" / library.parent.name / "vector").exists()
    ]
    if chosen and not found:
        raise CompileError(f"{chosen[-1]} needs libstdc++'s headers, which are not installed. g++ has them.")
    return max(
        found, key=lambda folder: [int(part) for part in re.findall(r"\d+", folder.name)], default=None
    )


def header_flags(options: Sequence[str] = (), *, cxx: bool = True) -> list[str]:
    """Flags to follow the user's `options`: our headers, then the C and C++ libraries'."""
    flags = ["-isystem", str(headers.INCLUDE_DIRECTORY)]
    if gcc := gcc_installation(options):
        return [*flags, f"--target={TRIPLE}", f"--gcc-install-dir={gcc}"]
    third_party = (SYSTEM_PREFIX / "local/include", SYSTEM_PREFIX / "include")
    return [*flags, *headers.bundled_flags(MACHINE, cxx=cxx), *(f"-idirafter{path}" for path in third_party)]


def is_standard_header(path: Path) -> bool:
    """Whether the system's C or C++ library owns this header. Cache keys leave those out."""
    system = SYSTEM_PREFIX / "include"
    resolved = Path(os.path.normpath(path))
    if not resolved.is_relative_to(system):
        return resolved.is_relative_to(SYSTEM_PREFIX / "lib")
    parts = resolved.relative_to(system).parts
    if parts[0].startswith(MACHINE) or parts[0] in ("c++", "bits", "gnu", "pstl"):
        return True
    return any(folder.joinpath(*parts).exists() for folder in headers.bundled_folders(MACHINE, cxx=False))


def support_object(name: str, folder: Path) -> Path:
    """Compile one file of support/ into `folder`."""
    output = folder / f"lanewise-{name}.o"

    def build() -> bytes:
        flags = ("-O2", "-fPIC", "-fvisibility=hidden", *headers.bundled_flags(MACHINE, cxx=False))
        zig.clang(*flags, "-c", SUPPORT_DIRECTORY / f"{name}.c", "-o", output)
        return output.read_bytes()

    output.write_bytes(cache.cached(portable.key("support", name, support_fingerprint()), build))
    return output


def link_shared(objects: Sequence[Path], output: Path, flags: Sequence[str] = ()) -> dict[str, str]:
    """Link against the libraries that this process runs on, which needs no development files.

    Returns the linker's report on each symbol left undefined.
    """
    log = zig.lld(
        *("-shared", "--eh-frame-hdr", "-z", "defs", "--warn-unresolved-symbols", "--error-limit=0"),
        *flags,
        *objects,
        "--start-lib",
        *(support_object(name, output.parent) for name in ("exit_handlers", "half_conversions")),
        "--end-lib",
        "--as-needed",
        *_runtime_libraries(),
        *("-o", output),
    )
    reports = re.finditer(r"(?m)undefined (?:hidden )?symbol: (.*)(?:\n>>> .*)*", log)
    return {report[1]: report[0] for report in reports}


def link(arguments: Sequence[str], output: Path) -> str:
    """Link as a C++ compiler driver given `arguments` would. Returns what it printed."""
    gcc = gcc_installation(arguments)
    if gcc is None:
        return _link_with_libcxx(arguments, output)
    with zig.scratch_folder() as scratch:
        support = str(support_object("half_conversions", scratch))
        plan = zig.clang(
            *("-###", "--driver-mode=g++", "-Qunused-arguments", f"--target={TRIPLE}"),
            *(f"--gcc-install-dir={gcc}", "--rtlib=libgcc", f"--ld-path={zig.directory() / 'zig'}"),
            *("-Wl,--start-lib", support, "-Wl,--end-lib", *arguments, "-o", str(output)),
        )
        command = _last_command(plan)[1:]
        # CMake learns the libraries that a compiler links from this line.
        echo = f"ld.lld {subprocess.list2cmdline(command)}\n" if "-v" in arguments else ""
        return echo + zig.lld(*command)


def _link_with_libcxx(arguments: Sequence[str], output: Path) -> str:
    target = f"{MACHINE}-linux-gnu.{platform.libc_ver()[1]}"
    built = cache.folder("zig", cache.key(zig.ZIGLANG_VERSION, target))
    marker, bytes_before = built / "libc++ is built", cache.disk_bytes(built)
    first_time = not marker.exists()
    if first_time:
        print("Building the C++ standard library. This is done once, and takes minutes.", file=sys.stderr)
    folders = dict.fromkeys(f"-L{library.parent}" for library in _runtime_libraries())
    # zig refuses device options, and builds its libraries anew for other -O and -m options.
    kept = [option for option in split(arguments) if not _COMPILING_OPTION.match(option[0])]
    words = [word for option in kept for word in option]
    # zig draws its progress on a terminal, so the first time it writes to ours.
    finished = subprocess.run(
        [zig.directory() / "zig", "c++", "-target", target, "-O2", "-w", *words, *folders, "-o", output],
        stderr=None if first_time else subprocess.PIPE,
        errors="replace",
        env=zig.environment() | dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(built)),
    )
    cache.count_written(max(cache.disk_bytes(built) - bytes_before, 0))
    if finished.returncode:
        raise CompileError(finished.stderr or "The link failed.")
    with contextlib.suppress(OSError):
        marker.touch()
    return finished.stderr or ""


def _last_command(plan: str) -> list[str]:
    """The last job that `clang -###` printed."""
    job = plan[plan.rindex('\n "') :]
    return [re.sub(r"\\(.)", r"\1", word) for word in re.findall(r'"((?:[^"\\]|\\.)*)"', job)]


class _LinkMap(ctypes.Structure):
    _fields_ = (("address", ctypes.c_void_p), ("name", ctypes.c_char_p))


def _runtime_libraries() -> Iterable[Path]:
    loader = {"x86_64": "ld-linux-x86-64.so.2"}.get(MACHINE, f"ld-linux-{MACHINE}.so.1")
    for name in (*_RUNTIME_LIBRARIES, loader):
        try:
            handle = ctypes.c_void_p(ctypes.CDLL(name)._handle)
        except OSError as error:
            raise CompileError(f"Linking host code needs {name}: {error}") from None
        entry = ctypes.POINTER(_LinkMap)()
        ctypes.CDLL(None).dlinfo(handle, _RTLD_DI_LINKMAP, ctypes.byref(entry))
        yield Path(os.fsdecode(entry.contents.name))
