"""HIP's headers, parsed once for each target and set of options. They take longer than a small kernel."""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from lanewise import cache
from lanewise.compiler import headers, options, passes, portable, zig
from lanewise.compiler.passes import TargetId

_CONDITION = re.compile(r"(?m)^\s*#\s*(?:el)?if(?:.*\\\n)*.*")


def header_flags(
    target: TargetId, included: Sequence[str], arguments: Sequence[str], machine: str, scratch: Path
) -> list[str]:
    """Flags that give a device pass with the user's `arguments` what the flags in `included` would."""
    relevant = [word for option in options.split(arguments) if _affects_headers(option) for word in option]
    flags = [
        *passes.STRICT_FLAGS,
        "-fuse-cuid=none",
        *passes.device_flags(target, [*included, *relevant]),
        f"-isystem{headers.INCLUDE_DIRECTORY}",
        *headers.bundled_flags(machine, cxx=True),
        *("-S", "-Xclang", "-emit-pch", "-Xclang", "-fno-pch-timestamp"),
    ]
    file = scratch / ".precompiled"

    def build() -> bytes:
        zig.clang(*flags, *portable.Search([]).anonymising_flags(scratch), os.devnull, "-o", file)
        return file.read_bytes()

    # It holds this machine's paths.
    key = cache.machine_key(portable.key("precompiled", headers.fingerprint(), *flags))
    file.write_bytes(cache.cached(key, build))
    return ["-Xclang", "-include-pch", "-Xclang", str(file)]


def _affects_headers(option: options.Option) -> bool:
    """The user's files and own macros do not, so a sweep over -D values shares one entry."""
    if option[0] in ("-D", "-U"):
        name = re.split(r"[=(]", option[1])[0]
        return name.startswith("_") or name in _tested_macros()
    return option[0] not in (*options.FOLDER_FLAGS, *options.FILE_FLAGS)


@functools.cache
def _tested_macros() -> frozenset[str]:
    text = "\n".join(path.read_text("utf-8") for path in headers.INCLUDE_DIRECTORY.rglob("*.h"))
    return frozenset(re.findall(r"\w+", " ".join(_CONDITION.findall(text))))
