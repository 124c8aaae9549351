"""The flags of clang's two passes over a HIP source, and the link of device code."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lanewise.compiler import zig
from lanewise.compiler.headers import INCLUDE_DIRECTORY
from lanewise.errors import CompileError, UsageError
from lanewise.targets import GFX1250, TARGETS, Target, find_target

DEVICE_TRIPLE = "amdgcn-amd-amdhsa"
STRICT_FLAGS = ("-Werror=unknown-warning-option", "-Werror=unused-command-line-argument")
"""Without these, clang only warns of some options that it then ignores."""
# LLVM 22 lets a dual instruction overwrite what a WMMA still uses. Its pull request 183573 fixed that.
WORKAROUNDS = {GFX1250: ("-mllvm", "-amdgpu-enable-vopd=0")}
"""Flags that keep the code generator from making unsafe code."""
_WAVE64_OPTIONS = {"-mwavefrontsize64": True, "+wavefrontsize64": True, "-mno-wavefrontsize64": False}


@dataclass(frozen=True)
class TargetId:
    """A target with its feature settings, as in `gfx942:sramecc+:xnack-`."""

    target: Target
    features: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: "str | Target | TargetId") -> "TargetId":
        if isinstance(text, TargetId):
            return text
        name, *features = str(text).strip().lower().split(":")
        try:
            return cls(find_target(name), tuple(sorted(features)))
        except UsageError as error:
            raise UsageError(f"{error}{_nearest_target(name)}") from None

    def __str__(self) -> str:
        return ":".join((self.target.name, *self.features))


def _nearest_target(name: str) -> str:
    """A name is gfx, a decimal generation, and two hex digits. A generic one ends after its generation."""

    def number(name: str) -> int:
        digits, generic, _ = name.removeprefix("gfx").partition("-")
        return int(digits) << 8 if generic else int(digits[:-2]) << 8 | int(digits[-2:], 16)

    try:
        wanted = number(name)
    except ValueError:
        return ""
    return f" The nearest is {min(TARGETS, key=lambda target: abs(number(target.name) - wanted))}."


def _hip_flags(target: Target, options: Sequence[str]) -> list[str]:
    """Our headers need two facts for which clang has no macro."""
    wave_size, version = target.wave_size, "6"
    for before, option in itertools.pairwise(("", *options)):
        if before.startswith("-Xarch_") and before not in ("-Xarch_device", f"-Xarch_{target.name}"):
            continue
        if option in _WAVE64_OPTIONS:
            wave_size = 64 if _WAVE64_OPTIONS[option] else target.wave_size
        elif option.startswith("-mcode-object-version="):
            version = option.partition("=")[2]
    return [
        *("-x", "hip", "-O3", "-nogpulib", "-nogpuinc", "-fdeclspec", "-D__HIP_PLATFORM_AMD__=1"),
        f"-D__AMDGCN_WAVEFRONT_SIZE__={wave_size}",
        f"-D__AMDGCN_WAVEFRONT_SIZE={wave_size}",
        f"-D__LANEWISE_CODE_OBJECT_VERSION__={version}",
        *("-include", str(INCLUDE_DIRECTORY / "hip/detail/prelude.h")),
    ]


def device_flags(target: TargetId, options: Sequence[str]) -> list[str]:
    """Our flags and then the user's `options`, which may override them."""
    return [
        *_hip_flags(target.target, options),
        f"--offload-arch={target}",
        "--offload-device-only",
        "--no-gpu-bundle-output",
        "-mprintf-kind=buffered",
        *WORKAROUNDS.get(target.target, ()),
        *options,
    ]


def host_flags(target: TargetId, options: Sequence[str]) -> list[str]:
    return [*_hip_flags(target.target, options), f"--offload-arch={target}", "--offload-host-only", *options]


def is_relocatable(options: Sequence[str]) -> bool:
    """Whether device code stays bitcode, to be linked with that of other files."""
    return [option for option in options if option in ("-fgpu-rdc", "-fno-gpu-rdc")][-1:] == ["-fgpu-rdc"]


def device_output_flags(relocatable: bool) -> list[str]:
    """Stop a device pass short of its link, which clang cannot start."""
    return ["-c", "-emit-llvm" if relocatable else "-fhip-emit-relocatable"]


def embedding_flags(bundle: Path) -> list[str]:
    """Flags with which the host pass holds `bundle` and registers it at start-up."""
    return ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", str(bundle)]


def refuse_unused_options(source: Path, target: TargetId, options: Sequence[str]) -> None:
    """Each pass ignores the other's options, so ask the driver to plan both."""
    flags = [*_hip_flags(target.target, options), f"--offload-arch={target}"]
    flags += [option for option in options if not option.startswith("-stdlib=")]
    try:
        zig.clang("-###", *STRICT_FLAGS, *flags, "-c", source)
    except CompileError as error:
        raise CompileError("\n".join(re.findall(r"(?m)^clang: .*", str(error))) or str(error)) from None


def merge_logs(logs: Iterable[str]) -> str:
    """Every pass reads the same source, so most of them say the same."""
    trimmed = (re.sub(r"(?m)^\d+ warnings? generated.*\n", "", log) for log in logs)
    return "".join(dict.fromkeys(trimmed))


def link_device(objects: Sequence[Path], output: Path, *flags: str) -> bytes:
    zig.lld("-shared", "--no-undefined", *flags, *objects, "-o", output)
    return output.read_bytes()
