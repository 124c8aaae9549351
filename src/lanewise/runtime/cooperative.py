"""Launches whose workgroups may all wait for each other."""

import dataclasses
import struct
from collections.abc import Sequence

import numpy as np

from lanewise.engines.protocol import HostArray
from lanewise.host.arrays import address_of
from lanewise.isa.launch import Launch
from lanewise.runtime import occupancy
from lanewise.runtime.image import Image
from lanewise.runtime.memory import Owned

_ARGUMENT = "hidden_multigrid_sync_arg"
# What ROCm's device library reads: the other grids' barrier, this grid's number, the count of grids, the
# threads before this grid and in all, two words for this grid's barrier, and its count of workgroups.
_GRID_INFO = struct.Struct("<QIIQQ8xI4x")


def resident_blocks(launch: Launch) -> int:
    kernel = launch.kernel
    each = occupancy.blocks_per_multiprocessor(kernel, launch.threads_per_workgroup, launch.dynamic_lds_bytes)
    return each * occupancy.multiprocessors(kernel.target)


def run(image: Image, launch: Launch, arrays: Sequence[HostArray], any_host_memory: bool) -> None:
    blocks = launch.workgroup_count
    info = np.frombuffer(_GRID_INFO.pack(0, 0, 1, 0, blocks * launch.threads_per_workgroup, blocks), np.uint8)
    memory = Owned(image.engine, info.nbytes, "the grid's barrier")
    image.engine.copy(memory.address, address_of(info), info.nbytes)
    launch = dataclasses.replace(launch, hidden={_ARGUMENT: memory.address}, cooperative=True)
    image.run(launch, arrays, any_host_memory)
