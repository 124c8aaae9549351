"""A kernel that is compiled for one target."""

import inspect
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from lanewise.errors import LaunchError, TargetMismatchError, TrapError, UsageError
from lanewise.isa.code_object import CodeObject
from lanewise.isa.decoding.listing import disassemble
from lanewise.runtime.device import Device
from lanewise.runtime.module import Function
from lanewise.targets import Target
from lanewise.tile.parameters import Parameter
from lanewise.tile.trace import Trace
from lanewise.tile.traps import explained


def device_and_grid(name: str, key: Any) -> tuple[Device, Any]:
    if not isinstance(key, tuple) or len(key) != 2 or not isinstance(key[0], Device):
        raise LaunchError(f"Launch a tile kernel as {name}[device, grid](...), where grid counts workgroups.")
    return key


class Resources:
    """What a code object says of one of its kernels."""

    name: str
    target: Target
    code_object: bytes

    @cached_property
    def _parsed(self) -> CodeObject:
        return CodeObject.read(self.code_object, self.target)

    @cached_property
    def _metadata(self) -> Mapping[str, Any]:
        return self._parsed._metadata.kernels[self.name]  # type: ignore[no-any-return]

    @property
    def vgprs(self) -> int:
        """Accumulation registers included."""
        return int(self._metadata[".vgpr_count"])

    @property
    def sgprs(self) -> int:
        return int(self._metadata[".sgpr_count"])

    @property
    def lds_bytes(self) -> int:
        return int(self._metadata[".group_segment_fixed_size"])

    @property
    def scratch_bytes(self) -> int:
        """For each lane. More than zero usually means that registers spill."""
        return int(self._metadata[".private_segment_fixed_size"])

    @cached_property
    def isa(self) -> str:
        return "\n".join(disassemble(self._parsed))


class CompiledKernel(Resources):
    """`compiled[device, grid](arguments)` runs it. Its Const parameters are settled, and are left out."""

    def __init__(
        self,
        name: str,
        code: bytes,
        trace: Trace,
        parameters: Sequence[Parameter],
        signature: inspect.Signature,
    ) -> None:
        self.name, self.code_object = name, code
        self.target, self.threads, self.wave_size = trace.target, trace.threads, trace.wave_size
        self._traps, self._parameters, self._signature = trace.traps, parameters, signature
        self._loaded: weakref.WeakKeyDictionary[Device, Function] = weakref.WeakKeyDictionary()

    def __repr__(self) -> str:
        return (
            f"<tile kernel {self.name} for {self.target}: {self.vgprs} VGPRs, {self.lds_bytes} bytes of LDS>"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the code object, which `Device.load` and `hipModuleLoad` take."""
        try:
            Path(path).write_bytes(self.code_object)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}.") from error

    def __call__(self, *_: object, **__: object) -> None:
        device_and_grid(self.name, None)

    def __getitem__(self, key: tuple[Device, Any]) -> Callable[..., None]:
        device, grid = device_and_grid(self.name, key)
        if device.target is not self.target:
            raise TargetMismatchError(
                f"{self.name} is compiled for {self.target}, and the device is {device.target}."
            )
        if device not in self._loaded:
            self._loaded[device] = device.load(self.code_object)[self.name]
        run = self._loaded[device][grid, self.threads]

        def launch(*arguments: Any, **named: Any) -> None:
            given = bind(self.name, self._signature, arguments, named)
            try:
                checked = [each.argument(given[each.name], device) for each in self._parameters]
            except UsageError as error:
                raise UsageError(f"In {self.name}, {error}") from None
            try:
                run(*checked)
            except TrapError as error:
                raise explained(error, self._parsed, self.name, self._traps) from None

        return launch


def bind(
    name: str, signature: inspect.Signature, arguments: Sequence[Any], named: Mapping[str, Any]
) -> dict[str, Any]:
    try:
        bound = signature.bind(*arguments, **named)
    except TypeError as error:
        raise UsageError(f"{name} takes ({', '.join(signature.parameters)}): {error}.") from None
    bound.apply_defaults()
    return bound.arguments
