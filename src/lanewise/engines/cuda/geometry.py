"""What follows from a launch apart from its arguments. The next launch is often alike, and reuses it."""

import itertools
import math

from lanewise.engines.cuda.context import ALIGNMENT, Shape
from lanewise.engines.cuda.ptx import cuda_grid
from lanewise.isa.launch import Launch

_CUDA_GRID_LIMITS = (2**31 - 1, 65535, 65535)
# Tiles come in whole KiB, and their size as a constant lets range checks go. Other sizes may be many.
_CONSTANT_LDS_STEP = 1024
_WORKGROUPS_THAT_FILL = 128


class Geometry:
    def __init__(self, launch: Launch, exact: bool, shared_limit: int) -> None:
        kernel = launch.kernel
        self.key = self.key_of(launch)
        self.lds_bytes = launch.lds_bytes
        self.signal_bytes = 4 * launch.workgroup_count if kernel.descriptor.cluster else 0
        self._segment = launch.kernarg_segment()
        self._explicit_bytes = kernel.explicit_bytes if kernel.hidden_arguments else len(launch.arguments)
        fills_gpu = launch.workgroup_count >= _WORKGROUPS_THAT_FILL
        lds_bytes = self.lds_bytes if launch.dynamic_lds_bytes % _CONSTANT_LDS_STEP == 0 else None
        self._shape = Shape(launch.block, launch.scratch_bytes, lds_bytes, exact, shared_limit, fills_gpu)
        self._watched = [
            each.offset for each in kernel.arguments if each.is_pointer or (fills_gpu and each.size in (4, 8))
        ]

        # The chip allows larger grids than CUDA does, so one may go in several parts.
        cluster, (widest, *others) = kernel.descriptor.cluster, _CUDA_GRID_LIMITS
        limits = widest - widest % math.prod(cluster or ()), *others
        self._axes = [
            [(first, min(limit, size - first)) for first in range(0, size, limit)]
            for size, limit in zip(cuda_grid(launch.grid, cluster), limits, strict=True)
        ]

    @staticmethod
    def key_of(launch: Launch) -> tuple[object, ...]:
        sizes = launch.dynamic_lds_bytes, launch.stack_bytes, len(launch.arguments)
        return launch.grid, launch.block, sizes, dict(launch.hidden)

    def parts(self) -> "itertools.product[tuple[tuple[int, int], ...]]":
        """For each axis of each, its first block and its count."""
        return itertools.product(*self._axes)

    def kernarg_segment(self, arguments: bytes) -> bytearray:
        segment = bytearray(self._segment)
        segment[: self._explicit_bytes] = arguments[: self._explicit_bytes]
        return segment

    def shape(self, arguments: bytes) -> Shape:
        """To spare translations, a small launch counts only its pointers, and only if all are aligned."""
        aligned = [offset for offset in self._watched if arguments[offset] % ALIGNMENT == 0]
        if self._shape.fills_gpu or aligned == self._watched:
            return Shape(*self._shape[:-1], frozenset(aligned))
        return self._shape
