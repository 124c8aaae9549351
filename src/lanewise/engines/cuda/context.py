"""What a translated kernel takes from its launch."""

import math
from typing import NamedTuple

from lanewise import ir
from lanewise.host.ptx import WARP_SIZE
from lanewise.ir import GlobalPointer, u32, u64

ALIGNMENT = 16


class Shape(NamedTuple):
    """The constants. A kernel is translated once for each."""

    block: tuple[int, int, int]
    scratch_bytes: int
    lds_bytes: int | None
    """None if it comes at run time."""
    exact: bool = False
    shared_limit: int = 0
    """The bytes of shared memory that the GPU gives a block at most."""
    fills_gpu: bool = False
    """Whether the launch is large enough to be worth more time in translation."""
    aligned_arguments: frozenset[int] = frozenset()
    """The offsets of those that are multiples of ALIGNMENT, which lets checks of addresses go."""

    def waves(self, wave_size: int) -> int:
        return -(-math.prod(self.block) // wave_size)

    def threads(self, wave_size: int) -> int:
        """In the CUDA block that stands for a workgroup."""
        return self.waves(wave_size) * WARP_SIZE


class Header(ir.Struct):
    """The start of a launch's buffer on the GPU."""

    stop = ir.Field(u32, volatile=True)
    """Set by the host, or by the first wave to fault."""
    fault = ir.Field(u64)
    """The address of a FaultRecord in the host's memory, which thus needs no copy after each launch."""
    cluster_signals = ir.Field(u64)


DISPATCH_OFFSET, KERNARG_OFFSET = 128, 256
"""In the same buffer."""


class Context(NamedTuple):
    """The values that come at run time."""

    buffer: GlobalPointer
    image_base: u64
    lds_bytes: u32
    workgroup: tuple[u32, u32, u32]
    zero: u32
    """A zero that no compiler can see through."""
