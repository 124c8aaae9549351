"""Load compiled code into this process."""

import ctypes
import functools
import itertools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as binding
import numpy as np

from lanewise.ir.llvm import Effort, host_machine, object_code, target_machine
from lanewise.ir.memory import Pointer, numpy_dtype
from lanewise.ir.module import Module
from lanewise.ir.values import Value

_library_numbers = itertools.count()


class Library:
    """A module's exported functions. Their code is freed with this object."""

    def __init__(self, module: Module, effort: Effort = Effort.FULL) -> None:
        self._functions = module.exported
        builder = binding.JITLibraryBuilder().add_object_img(object_code(module, effort))
        builder.add_current_process()
        for name in self._functions:
            builder.export_symbol(name)
        self._linked = builder.link(_session(), f"lanewise.{next(_library_numbers)}")

    def address(self, name: str) -> int:
        return int(self._linked[name])

    def __getitem__(self, name: str) -> Callable[..., Any]:
        """The function for Python, with pointers as integers. It runs without the GIL."""
        function = self._functions[name]
        signature = ctypes.CFUNCTYPE(*map(_ctype, (function.returns, *function.parameters)))
        native = signature(self.address(name))
        vars(native)["library"] = self
        return native


def jit(code: Callable[..., Any], effort: Effort = Effort.FULL) -> Callable[..., Any]:
    """Compile one emitting function for this machine. See `Module.define`."""
    module = Module(host_machine())
    module.define(code, "entry")
    return Library(module, effort)["entry"]


def _ctype(kind: type[Value] | None) -> Any:
    if kind is None:
        return None
    return ctypes.c_void_p if kind is Pointer else np.ctypeslib.as_ctypes_type(numpy_dtype(kind))


@functools.cache
def _session() -> Any:
    # JITLink keeps an object's sections together. The default linker may put them out of each other's reach.
    return binding.create_lljit_compiler(target_machine(host_machine()), use_jit_link=True)
