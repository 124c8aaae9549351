"""The folder that serves as ROCM_PATH, built on first use."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path

from lanewise import cache
from lanewise.compiler.headers import INCLUDE_DIRECTORY
from lanewise.rocm import tools
from lanewise.rocm.includes import HIPBLASLT_INCLUDE_DIRECTORY
from lanewise.rocm.tools.machine import HIP_VERSION

_CMAKE_PACKAGES = Path(tools.__file__).parent / "cmake"
# The headers are linked, not copied: `#pragma once` would take a copy for another file.
_LINKS = {
    **{
        f"include/{folder.name}": str(folder)
        for parent in (INCLUDE_DIRECTORY, HIPBLASLT_INCLUDE_DIRECTORY)
        for folder in sorted(parent.iterdir())
    },
    "lib/llvm/bin": "../../bin",
    "llvm": "lib/llvm",
}


def root() -> Path:
    """A folder with ROCm's bin/, include/ and lib/. Its name changes whenever its contents would."""
    # Imported late, since it brings the whole runtime, and most runs of the tools only compile.
    from lanewise.rocm import libraries

    texts = _texts()
    name = cache.key(libraries.fingerprint(), *texts, *texts.values(), *_LINKS, *_LINKS.values())
    return cache.folder("rocm", name, lambda folder: _fill(folder, texts, libraries.install))


def _texts() -> dict[str, str]:
    texts = {".info/version": f"{HIP_VERSION}\n"}
    for program in tools.PROGRAMS:
        # -P keeps the modules of the user's working folder from shadowing ours.
        command = shlex.join([sys.executable, "-P", "-m", tools.__name__, program])
        texts[f"bin/{program}"] = f'#!/bin/sh\nexec {command} "$@"\n'
    for file in sorted(_CMAKE_PACKAGES.glob("*/*.cmake")):
        text = file.read_text(encoding="utf-8").replace("@HIP_VERSION@", HIP_VERSION)
        texts[f"lib/cmake/{file.relative_to(_CMAKE_PACKAGES)}"] = text
    return texts


def _fill(folder: Path, texts: dict[str, str], install_libraries: Callable[[Path], None]) -> None:
    for name in (*texts, *_LINKS):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", errors="surrogateescape")
    for program in (folder / "bin").iterdir():
        program.chmod(0o755)
    for name, destination in _LINKS.items():
        (folder / name).symlink_to(destination)
    install_libraries(folder / "lib")
