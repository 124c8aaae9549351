"""A kernel on `ir`, with one thread for each item of work."""

import dataclasses
import functools
import inspect
import itertools
import operator
import struct
from collections.abc import Callable
from typing import Any

from lanewise import ir
from lanewise.host.cuda import assemble_ptx, gpu
from lanewise.host.nvrtc import CudaKernel
from lanewise.host.ptx import NVIDIA, special_register
from lanewise.ir import f64, u64

BLOCK_THREADS = 256
SHARED_BYTES = 64
_HOPPER_ARCHITECTURE = 90
HOPPER = dataclasses.replace(NVIDIA, cpu=f"sm_{_HOPPER_ARCHITECTURE}")
"""It has a conversion to fp8."""


def thread_number() -> u64:
    return special_register("ctaid.x").to(u64) * BLOCK_THREADS + special_register("tid.x").to(u64)


def _flattened(code: Callable[..., None]) -> Callable[..., None]:
    kinds = [kind for name, kind in inspect.get_annotations(code).items() if name != "return"]
    scalars = [[u64] * len(kind._fields) if issubclass(kind, tuple) else [kind] for kind in kinds]

    def entry(*arguments: Any) -> None:
        rest = iter(arguments)
        code(
            *(
                kind(*itertools.islice(rest, len(kind._fields))) if issubclass(kind, tuple) else next(rest)
                for kind in kinds
            )
        )

    entry.__annotations__ = {str(place): kind for place, kind in enumerate(itertools.chain(*scalars))}
    return entry


class Kernel:
    """Its parameters are pointers, u64, f64, or named tuples of u64, whose fields a launch lists."""

    def __init__(self, code: Callable[..., None]) -> None:
        self._code, self._name = _flattened(code), f"lanewise_{code.__name__}"
        kinds = self._code.__annotations__.values()
        self._packers = [struct.Struct("d" if kind is f64 else "Q").pack for kind in kinds]

    def cubin(self, architecture: int) -> bytes:
        """This needs no GPU."""
        module = ir.Module(HOPPER if architecture >= _HOPPER_ARCHITECTURE else NVIDIA)
        attributes = f'"nvvm.maxntid"="{BLOCK_THREADS}"'
        module.define(self._code, self._name, prefix="ptx_kernel", attributes=attributes)
        return assemble_ptx(ir.assembly(module, ir.Effort.MEDIUM), architecture)

    @functools.cached_property
    def _loaded(self) -> CudaKernel:
        return CudaKernel(self.cubin(gpu().architecture), self._name, SHARED_BYTES)

    def launch(self, threads: int, stream: int, *arguments: float) -> None:
        """Threads past the last item run too, up to a whole block."""
        if threads:
            gpu().enter()
            parameters = list(map(operator.call, self._packers, arguments))
            self._loaded.launch(-(-threads // BLOCK_THREADS), BLOCK_THREADS, stream, parameters)
