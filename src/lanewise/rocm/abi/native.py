"""An API as a shared library: a stub for each function, which hands its arguments to loader.c."""

import ctypes
import functools
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lanewise.compiler.library import build_library
from lanewise.errors import CompileError
from lanewise.rocm.abi import types
from lanewise.rocm.abi.api import Api
from lanewise.rocm.abi.from_c import PER_THREAD_SUFFIX, TEXT
from lanewise.rocm.abi.signature import Parameter, Signature
from lanewise.rocm.includes import HIPBLASLT_INCLUDE_DIRECTORY

_LOADER = (Path(__file__).with_name("loader.c"), Path(__file__).with_name("loader.h"))
# Python keeps pointers into the library, and the library's own calls must not reach another copy of it.
_LINK_OPTIONS = ("-z", "nodelete", "-Bsymbolic")


@dataclass(frozen=True, eq=False)
class Library:
    api: Api
    soname: str
    header: str
    failure: str
    """The status when Python cannot be reached."""
    first_version: str | None = None
    """Of the symbols, such as `hip_4.2`, if they have versions."""
    extra_sources: tuple[Path, ...] = ()
    options: tuple[str, ...] = ()
    extra_headers: tuple[str, ...] = ()
    """Those of hipBLASLt's that `header` needs, by the names that include them."""

    def symbols(self) -> Iterator[tuple[Signature, str | None, bool]]:
        """Each export, its version, and whether its body is in Python."""
        for name, entry in self.api.entries.items():
            yield entry.signature, entry.since, entry.body is not None
            if entry.per_thread_since:
                yield entry.signature._replace(name=name + PER_THREAD_SUFFIX), entry.per_thread_since, True

    def sources(self) -> dict[str, str]:
        lines = [f"#include <{self.header}>", '#include "loader.h"']
        lines.append(f'const char python_module[] = "{self.api.module}";')
        lines += [self._stub(signature) for signature, _, in_python in self.symbols() if in_python]
        files = {file.name: file.read_text("utf-8") for file in (*_LOADER, *self.extra_sources)}
        for name in self.extra_headers:
            files[name] = (HIPBLASLT_INCLUDE_DIRECTORY / name).read_text("utf-8")
        return {**files, "exports.c": "\n".join(lines) + "\n"}

    def version_script(self) -> str:
        names = defaultdict(list)
        prefix, _, first = (self.first_version or "").partition("_")
        for signature, since, _ in self.symbols():
            names[since or first].append(f"{signature.name};")
        nodes = (
            f"{prefix + '_' + version if version else ''} {{ global: {' '.join(names[version])} local: *; }};"
            for version in sorted(names)
        )
        return "\n".join(nodes)

    def build(self) -> bytes:
        return build_library(
            self.sources(),
            soname=self.soname,
            version_script=self.version_script(),
            options=self.options,
            link_options=_LINK_OPTIONS,
        )

    @functools.cache  # noqa: B019
    def load(self) -> ctypes.CDLL:
        """The copy that this process has, or else a new one. Its symbols become global."""
        try:
            return ctypes.CDLL(self.soname, os.RTLD_NOLOAD | os.RTLD_GLOBAL)
        except OSError:
            return load_bytes(self.build(), self.soname, os.RTLD_GLOBAL)

    def _stub(self, signature: Signature) -> str:
        words = [word for parameter in signature.parameters for word in _words(parameter)]
        failure = self.failure if signature.result == self.api.status_type else "0"
        if signature.result == TEXT:
            failure = '(uint64_t)"lanewise cannot reach Python"'
        finish = "(void)" if signature.result == "void" else f"return ({signature.result})"
        call = f"call_python(&entry, (uint64_t[]){{{', '.join(words) or 0}}}, {len(words)})"
        if signature.result == "double":
            call = f"(Word){{.bits = {call}}}.real"
        return (
            f'{signature.in_c()} {{ static Function entry = {{"{signature.name}", {failure}}}; '
            f"{finish}{call}; }}"
        )


def _words(parameter: Parameter) -> list[str]:
    if parameter.c_type == "dim3":
        return [f"{parameter.name}.{axis}" for axis in "xyz"]
    if parameter.c_type in types.REALS:
        return [f"(Word){{.real = {parameter.name}}}.bits"]
    return [f"(uint64_t){'&' * types.is_struct(parameter.c_type)}{parameter.name}"]


def load_bytes(data: bytes, name: str, mode: int = os.RTLD_LOCAL) -> ctypes.CDLL:
    """Load a shared object that has no file."""
    # The descriptor stays open: the loader knows a library by its path, which the next one would share.
    descriptor = os.memfd_create(name[:200])
    with os.fdopen(descriptor, "wb", closefd=False) as file:
        file.write(data)
    path = f"/proc/self/fd/{descriptor}"
    try:
        return ctypes.CDLL(path, mode)
    except OSError as error:
        raise CompileError(f"Cannot load {name}: {str(error).removeprefix(path + ': ')}.") from None
