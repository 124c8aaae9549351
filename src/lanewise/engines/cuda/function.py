"""A kernel, translated and loaded on the GPU."""

import weakref
from typing import Any

from lanewise.engines.cuda.context import Shape
from lanewise.engines.cuda.ptx import ENTRY, translate, with_resident_blocks
from lanewise.engines.cuda.shared_memory import register_limit
from lanewise.host.cuda import Gpu
from lanewise.isa.kernel import Kernel

# The assembler can usually do with this share of the registers that it takes when left alone.
_SQUEEZE = 0.85
_HARMLESS_SPILL_BYTES = 64


class Function:
    def __init__(self, gpu: Gpu, kernel: Kernel, shape: Shape) -> None:
        self._gpu, self._shape, self.threads = gpu, shape, shape.threads(kernel.wave_size)
        ptx, self.own_shared_bytes = translate(kernel, shape)
        self.handle = self._load(ptx)

        # A multiprocessor idles while its only blocks wait at barriers, so one more is worth much.
        if shape.fills_gpu and (blocks := self.resident_blocks(shape.lds_bytes or 0)) <= 2:
            limit = register_limit((blocks + 1) * self.threads)
            if (
                _SQUEEZE * self._attribute(self.handle, "NUM_REGS")
                <= limit
                < self._attribute(self.handle, "NUM_REGS")
            ):
                squeezed = self._load(with_resident_blocks(ptx, blocks + 1))
                before, after = (
                    self._attribute(each, "LOCAL_SIZE_BYTES") for each in (self.handle, squeezed)
                )
                self.handle = squeezed if after <= before + _HARMLESS_SPILL_BYTES else self.handle

    def resident_blocks(self, lds_bytes: int) -> int:
        """On one multiprocessor."""
        shared_bytes = lds_bytes + self.own_shared_bytes
        return int(
            self._gpu.call(
                "cuOccupancyMaxActiveBlocksPerMultiprocessor", self.handle, self.threads, shared_bytes
            )
        )

    def _load(self, ptx: str) -> Any:
        """The driver assembles and caches it as a whole program.

        nvJitLink would leave calls to its routines for division, after which it no longer knows that a
        warp's threads are together.
        """
        call, driver = self._gpu.call, self._gpu.driver
        module = call("cuModuleLoadData", ptx.encode() + b"\0")
        weakref.finalize(self, driver.cuModuleUnload, module).atexit = False
        handle = call("cuModuleGetFunction", module, ENTRY.encode())
        attribute = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        call("cuFuncSetAttribute", handle, attribute, self._shape.shared_limit)
        return handle

    def _attribute(self, handle: Any, name: str) -> int:
        which = getattr(self._gpu.driver.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
        return int(self._gpu.call("cuFuncGetAttribute", which, handle))
