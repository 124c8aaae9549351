"""A built kernel, and its file."""

import io
import json
import os
import secrets
import zipfile
import zlib
from pathlib import Path

from lanewise import tile
from lanewise.checks.hazards import suspects
from lanewise.checks.hazards.rules import RULES
from lanewise.dispatcher import choice
from lanewise.dispatcher.config import GemmKernelConfig
from lanewise.dispatcher.kernels.variants import VARIANTS
from lanewise.dispatcher.validation import target_of, validate
from lanewise.errors import CodeObjectError, CompileError, UnsupportedError, UsageError
from lanewise.host.files import read_file
from lanewise.isa.code_object import CodeObject
from lanewise.targets import Target
from lanewise.tile.compiled import Resources

VERSION = 1
"""Of the file, and of the kernels' parameters."""
_DESCRIPTION, _CODE = "kernel.json", "kernel.hsaco"
_MOST_BYTES = 256 << 20
_IDLE_FOR_ONE = {"s_nop": "s_nop 0", "v_nop": "v_nop"}


def require_valid(config: GemmKernelConfig) -> None:
    result = validate(config)
    if not result.is_valid:
        fixes = ", ".join(f"{field}={value!r}" for field, value in result.suggested_fixes.items())
        raise UsageError("\n".join([*result.errors, f"This would work: {fixes}."]))


class GemmKernel(Resources):
    """`build` and `load` make one. All that a runner needs follows from its name and its target."""

    def __init__(self, name: str, target: Target, code_object: bytes) -> None:
        self.name, self.target, self.code_object = name, target, code_object

    def __repr__(self) -> str:
        return f"<GEMM kernel {self.name} for {self.target}>"

    @property
    def config(self) -> GemmKernelConfig:
        return GemmKernelConfig.from_name(self.name, self.target.name)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a zip file of the code object and its description. An older file stays if that fails."""
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as archive:
            description = {"version": VERSION, "name": self.name, "target": self.target.name}
            archive.writestr(zipfile.ZipInfo(_DESCRIPTION), json.dumps(description))
            archive.writestr(zipfile.ZipInfo(_CODE), self.code_object)
        write_file(Path(path), data.getvalue())


def write_file(path: Path, data: bytes) -> None:
    """All at once, so that neither a failure nor a reader meets half a file."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)
            return
        partial = path.resolve().with_name(f".{secrets.token_hex(8)}")
        try:
            partial.write_bytes(data)
            partial.replace(path.resolve())
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error


def build(config: GemmKernelConfig) -> GemmKernel:
    """Compile it for its `gfx_arch`, or else for LANEWISE_TARGET. No device is needed."""
    require_valid(config)
    target = target_of(config)
    plan = choice.plan(config, target)
    # The launcher's limits rule out what the run-time checks would find.
    make = tile.kernel(threads=plan.threads, name=config.name, checked=False)
    traced, rules = make(VARIANTS[config.variant]), RULES[target]
    # LLVM 22 misses some hazards across branches. On a second attempt, none reaches a branch.
    for _ in range(2):
        code = traced.compile(target, plan=plan).code_object
        kernel = CodeObject.read(code, target).kernel(config.name)
        if not suspects.find(kernel)[0]:
            return GemmKernel(config.name, target, code)
        idling = (_IDLE_FOR_ONE[rules.filler],) * max(map(rules.reach, kernel.instructions))
        plan = plan._replace(idling=idling)
    raise CompileError(f"clang leaves a hazard beside a matrix instruction of {config.name}.")


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """zipfile bounds what it inflates, but not what its other methods unpack."""
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is neither stored nor deflated.")
    if entry.file_size > _MOST_BYTES:
        raise ValueError(f"{name} has {entry.file_size} bytes, and the limit is {_MOST_BYTES}.")
    with archive.open(entry) as file:
        return file.read(entry.file_size + 1)


def load(path: str | os.PathLike[str]) -> GemmKernel:
    """Reopen what `GemmKernel.save` wrote."""
    data = read_file(Path(path), _MOST_BYTES)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            description = json.loads(_member(archive, _DESCRIPTION))
            if description["version"] != VERSION:
                raise UnsupportedError(
                    f"{path} has version {description['version']!r} of the format, and this lanewise reads "
                    f"version {VERSION}. Build the kernel again."
                )
            config = GemmKernelConfig.from_name(description["name"], str(description["target"]))
            require_valid(config)
            kernel = GemmKernel(config.name, target_of(config), _member(archive, _CODE))
        CodeObject.read(kernel.code_object, kernel.target).kernel(kernel.name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, TypeError, ValueError) as error:
        raise CodeObjectError(f"{path} is not a saved GEMM kernel, or is damaged: {error}") from error
    return kernel
