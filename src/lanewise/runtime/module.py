"""Loaded code, as Python programs use it: `module["saxpy"][grid, block](2.0, x, y, n)`."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lanewise.checks.findings import Findings
from lanewise.engines.protocol import Engine
from lanewise.errors import LaunchError, UsageError
from lanewise.isa.code_object import CodeObject
from lanewise.isa.kernel import Kernel
from lanewise.isa.launch import Launch
from lanewise.runtime.arguments import Packer
from lanewise.runtime.image import Image
from lanewise.runtime.memory import DeviceArray, element_type

Sizes = int | Sequence[int]


class Module:
    """A code object on a device. Its variables keep their values from launch to launch."""

    def __init__(self, engine: Engine, code_object: CodeObject, findings: Findings) -> None:
        self._image = Image(engine, code_object, findings)
        self._functions: dict[str, Function] = {}

    @property
    def kernel_names(self) -> tuple[str, ...]:
        return self._image.code_object.kernel_names

    def __getitem__(self, name: str) -> "Function":
        """The kernel with this symbol, or the only one that has this name in C++."""
        if name not in self._functions:
            if not isinstance(name, str):
                raise UsageError(
                    f"A kernel's name comes first, as in module['name'][grid, block], not {name!r}."
                )
            self._functions[name] = Function(self._image, self._image.code_object.kernel(name))
        return self._functions[name]

    def variable(self, name: str, dtype: DTypeLike = np.uint8) -> DeviceArray:
        """A `__device__` or `__constant__` variable, seen as a row of `dtype`."""
        address, size = self._image.variable(name)
        element = element_type(dtype)
        if size % element.itemsize:
            raise UsageError(f"{name} has {size} bytes, which is no whole number of {element} values.")
        return DeviceArray(self._image.engine, address, (size // element.itemsize,), element, self._image)

    def __repr__(self) -> str:
        return f"<Module for {self._image.code_object.target}: {', '.join(self.kernel_names)}>"


class Function:
    """A kernel. Index it with the grid in blocks, the block in threads and, optionally, dynamic LDS bytes."""

    def __init__(self, image: Image, kernel: Kernel) -> None:
        self._image = image
        self._kernel = kernel
        self._packer = Packer(kernel, image.engine.name)

    def __getitem__(self, shape: tuple[Sizes, Sizes] | tuple[Sizes, Sizes, int]) -> Callable[..., None]:
        if not isinstance(shape, tuple) or len(shape) not in (2, 3):
            raise self._error(f"it takes [grid, block] or [grid, block, lds_bytes], not {shape!r}")
        grid, block = self._sizes("grid", shape[0]), self._sizes("block", shape[1])
        lds_bytes = self._whole("dynamic LDS size", shape[2]) if len(shape) == 3 else 0

        checked: Launch | None = None

        def launch(*arguments: object, **named: object) -> None:
            nonlocal checked
            if named:
                raise self._error(f"it takes its arguments in order, not by name as in {min(named)}=")
            packed = self._packer.pack(arguments)
            data = bytes(packed.data)
            checked = checked or Launch(self._kernel, self._image.base, grid, block, data, lds_bytes)
            self._image.run(checked.with_arguments(data), packed.arrays, packed.may_hold_addresses)

        return launch

    def __call__(self, *_: object) -> None:
        raise self._error("it needs a grid and a block, as in kernel[grid, block](arguments)")

    def _sizes(self, what: str, given: Sizes) -> tuple[int, int, int]:
        sizes = given if isinstance(given, tuple | list) else (given,)
        if not 1 <= len(sizes) <= 3:
            raise self._error(f"its {what} is {given!r}, and needs one to three sizes")
        x, y, z, *_ = *(self._whole(what, size) for size in sizes), 1, 1
        return x, y, z

    def _whole(self, what: str, value: Any) -> int:
        try:
            return operator.index(value)
        except TypeError:
            raise self._error(f"its {what} has {value!r}, which is not an integer") from None

    def _error(self, reason: str) -> LaunchError:
        return LaunchError(f"Cannot launch {self._kernel.plain_name}: {reason}.")

    def __repr__(self) -> str:
        return repr(self._kernel)
