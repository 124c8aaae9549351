"""One launch of a kernel, checked, and the bytes through which the kernel learns of it."""

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field

from lanewise.errors import LaunchError
from lanewise.isa.instruction import PRIVATE_APERTURE, SHARED_APERTURE
from lanewise.isa.kernel import Kernel

DEFAULT_STACK_BYTES = 4096
MAX_SCRATCH_BYTES = 1 << 18
# The dispatch packet counts a grid's threads in 32 bits, and ttmp7 holds two workgroup ids.
_MAX_GRID_THREADS = (1 << 32) - 1
_MAX_PACKED_WORKGROUPS = 1 << 16
_MAX_WORKGROUPS = (1 << 63) - 1
_MAX_CLUSTERED_WORKGROUPS = 1 << 28  # The engines keep a word for each.
_WIDEST_SCALAR_LOAD_BYTES = 64
_PACKET = struct.Struct("<5H2x5I8xQ16x")
_KERNEL_DISPATCH = 2


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    image_base: int
    grid: tuple[int, int, int]
    """In workgroups."""
    block: tuple[int, int, int]
    arguments: bytes
    """The explicit arguments, each at its offset."""
    dynamic_lds_bytes: int = 0
    stack_bytes: int = DEFAULT_STACK_BYTES
    """For each lane, if the compiler could not bound the kernel's stack."""
    hidden: Mapping[str, int] = field(default_factory=dict)
    """Values of further hidden arguments, by kind. Those not given are zero."""
    cooperative: bool = False
    """All its workgroups must run at once."""

    def __post_init__(self) -> None:
        self._check_shape()
        self._check_memory()

    def with_arguments(self, arguments: bytes) -> "Launch":
        """As `dataclasses.replace`, several times faster, since the shape is not checked again."""
        launch = object.__new__(Launch)
        vars(launch).update(vars(self), arguments=arguments)
        if len(arguments) < len(self.arguments):
            launch._check_memory()
        return launch

    @property
    def lds_bytes(self) -> int:
        return self.kernel.descriptor.lds_bytes + self.dynamic_lds_bytes

    @property
    def scratch_bytes(self) -> int:
        """For each lane."""
        descriptor = self.kernel.descriptor
        return descriptor.scratch_bytes + (self.stack_bytes if descriptor.dynamic_stack else 0)

    @property
    def threads_per_workgroup(self) -> int:
        return math.prod(self.block)

    @property
    def waves_per_workgroup(self) -> int:
        return -(-self.threads_per_workgroup // self.kernel.wave_size)

    @property
    def workgroup_count(self) -> int:
        return math.prod(self.grid)

    def kernarg_segment(self) -> bytes:
        """All arguments, then padding, as compilers round the last load up to a power of two."""
        kernel = self.kernel
        descriptor = kernel.descriptor
        preloaded_bytes = 4 * (descriptor.preload_offset_dwords + descriptor.preload_dwords)
        size = max(kernel.kernarg_bytes, len(self.arguments), preloaded_bytes)
        segment = bytearray(size + -size % 16 + _WIDEST_SCALAR_LOAD_BYTES)
        # A caller's padding must not reach the hidden arguments.
        explicit = self.arguments[: kernel.explicit_bytes] if kernel.hidden_arguments else self.arguments
        segment[: len(explicit)] = explicit
        if kernel.hidden_arguments:
            values = self._hidden_values()
            for _, offset, size, kind in kernel.hidden_arguments:
                if kind in values:
                    value = values[kind] & (1 << 8 * size) - 1
                    segment[offset : offset + size] = value.to_bytes(size, "little")
        return bytes(segment)

    def dispatch_packet(self, kernarg_address: int) -> bytes:
        """HSA's `hsa_kernel_dispatch_packet_t`."""
        threads = [count * size for count, size in zip(self.grid, self.block, strict=True)]
        sizes = (*self.block, *threads, self.scratch_bytes, self.lds_bytes)
        return _PACKET.pack(_KERNEL_DISPATCH, self._dimensions(), *sizes, kernarg_address)

    def _dimensions(self) -> int:
        return 3 if self.grid[2] * self.block[2] > 1 else 2 if self.grid[1] * self.block[1] > 1 else 1

    def _hidden_values(self) -> dict[str, int]:
        return {
            "hidden_block_count_x": self.grid[0],
            "hidden_block_count_y": self.grid[1],
            "hidden_block_count_z": self.grid[2],
            "hidden_group_size_x": self.block[0],
            "hidden_group_size_y": self.block[1],
            "hidden_group_size_z": self.block[2],
            "hidden_grid_dims": self._dimensions(),
            "hidden_dynamic_lds_size": self.dynamic_lds_bytes,
            "hidden_private_base": PRIVATE_APERTURE,
            "hidden_shared_base": SHARED_APERTURE,
            **self.hidden,
        }

    def _check_shape(self) -> None:
        kernel, grid, block = self.kernel, self.grid, self.block
        for what, sizes in ("grid", grid), ("block", block):
            if len(sizes) != 3 or min(sizes) < 1:
                raise self._error(f"its {what} is {sizes}, and needs three sizes of at least 1")
        if self.threads_per_workgroup > kernel.max_workgroup_threads:
            raise self._error(
                f"a block of {block} has {self.threads_per_workgroup} threads, "
                f"and the kernel allows at most {kernel.max_workgroup_threads}"
            )
        if kernel.required_block not in (None, tuple(block)):
            raise self._error(f"its block is {block}, and the kernel requires {kernel.required_block}")
        cluster = kernel.descriptor.cluster
        if cluster and any(count % size for count, size in zip(grid, cluster, strict=True)):
            raise self._error(f"its grid is {grid}, which is not made of whole clusters of {cluster}")
        for axis, count, size in zip("xyz", grid, block, strict=True):
            if int(count) * int(size) > _MAX_GRID_THREADS:
                raise self._error(
                    f"a grid of {grid} blocks of {block} has {int(count) * int(size)} threads along {axis}, "
                    f"and the limit is {_MAX_GRID_THREADS}"
                )
        most = _MAX_CLUSTERED_WORKGROUPS if cluster else _MAX_WORKGROUPS
        if math.prod(map(int, grid)) > most:
            raise self._error(f"its grid is {grid}, and the limit is {most} blocks in all")
        if kernel.target.workgroup_ids_in_ttmp and max(grid[1:]) > _MAX_PACKED_WORKGROUPS:
            raise self._error(
                f"its grid is {grid}, and {kernel.target} allows {_MAX_PACKED_WORKGROUPS} along y and z"
            )

    def _check_memory(self) -> None:
        kernel = self.kernel
        for what, size in ("dynamic LDS", self.dynamic_lds_bytes), ("stack", self.stack_bytes):
            if size < 0:
                raise self._error(f"its {what} size is {size} bytes")
        if self.lds_bytes > kernel.target.lds_bytes:
            raise self._error(
                f"it needs {self.lds_bytes} bytes of LDS ({self.dynamic_lds_bytes} of them dynamic), "
                f"and {kernel.target} has {kernel.target.lds_bytes}"
            )
        if self.scratch_bytes > MAX_SCRATCH_BYTES:
            raise self._error(
                f"each lane needs {self.scratch_bytes} bytes of scratch, and the limit is {MAX_SCRATCH_BYTES}"
            )
        if len(self.arguments) < kernel.explicit_bytes:
            raise self._error(
                f"its arguments take {kernel.explicit_bytes} bytes, and {len(self.arguments)} were given"
            )

    def _error(self, reason: str) -> LaunchError:
        return LaunchError(f"Cannot launch {self.kernel.plain_name}: {reason}.")
