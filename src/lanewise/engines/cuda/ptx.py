"""A whole kernel as PTX. This needs no GPU."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

from lanewise import cache, ir
from lanewise.engines.cuda.analysis import Analysis
from lanewise.engines.cuda.context import DISPATCH_OFFSET, KERNARG_OFFSET, Context, Shape
from lanewise.engines.cuda.passes import loads, nans, ranges
from lanewise.engines.cuda.shared_memory import SharedLayout, register_limit
from lanewise.engines.cuda.wave import CudaWave
from lanewise.host.ptx import NVIDIA, WARP_SIZE, special_register
from lanewise.ir import GlobalPointer, u32, u64
from lanewise.isa.instruction import Flow, Instruction, Unit
from lanewise.isa.kernel import Kernel
from lanewise.isa.startup import Start, start_wave

ENTRY = "kernel"


class Translation(NamedTuple):
    ptx: str
    own_shared_bytes: int
    """What it needs besides the LDS."""


def translate(kernel: Kernel, shape: Shape) -> Translation:
    """Raises UnsupportedError for any instruction that is not implemented."""
    module, own_shared_bytes = emit(kernel, shape)
    ptx = ir.rewritten_assembly(
        module, (ranges.fold, lambda text: loads.gather(nans.relax(text))), _passes_version()
    )
    return Translation(ptx, own_shared_bytes)


def with_resident_blocks(ptx: str, blocks: int) -> str:
    """Ask the assembler to leave registers for this many blocks on a multiprocessor."""
    return re.sub(r"(\.maxntid .*\n)(\.minnctapersm .*\n)?", rf"\1.minnctapersm {blocks}\n", ptx)


@functools.cache
def _passes_version() -> str:
    return cache.key(*(path.read_bytes() for path in sorted(Path(ranges.__file__).parent.glob("*.py"))))


def emit(kernel: Kernel, shape: Shape) -> tuple[ir.Module, int]:
    analysis = Analysis(kernel, shape.exact)
    layout = SharedLayout.of(kernel, analysis, shape)
    module = ir.Module(NVIDIA)
    module.declarations |= nans.DECLARATIONS

    def entry(buffer: u64, image_base: u64, lds_bytes: u32, first_x: u32, first_y: u32, first_z: u32) -> None:
        x, y, z = (special_register(f"ctaid.{axis}") for axis in "xyz")
        workgroup = _workgroup(x + first_x, y + first_y, z + first_z, kernel.descriptor.cluster)
        lds = lds_bytes if shape.lds_bytes is None else u32(shape.lds_bytes)
        context = Context(GlobalPointer.at(buffer), image_base, lds, workgroup, zero=lds_bytes >> 31)
        wave = CudaWave(module, kernel, analysis, shape, layout, context)
        width, height, depth = map(u32, shape.block)
        wave.begin(Instruction("start", "", Unit.CONTROL))
        kernarg, dispatch = buffer + KERNARG_OFFSET, buffer + DISPATCH_OFFSET
        start = Start(
            kernarg, dispatch, u32(shape.scratch_bytes), (width, height, depth), workgroup, wave.index
        )
        start_wave(wave, kernel.descriptor, start)
        wave.assume_launch()
        wave.go_to(kernel.entry)

        for address, block in kernel.blocks.items():
            wave.begin_block(address)
            for instruction in block.instructions:
                wave.emit(instruction)
            last = block.instructions[-1]
            if last.flow in (Flow.NEXT, Flow.BRANCH) and last.address + last.size in kernel.blocks:
                wave.go_to(last.address + last.size)
            ir.leave()

    attributes = f'"nvvm.maxntid"="{shape.threads(kernel.wave_size)}"'
    if kernel.descriptor.vgpr_count * kernel.wave_size // WARP_SIZE > register_limit(
        shape.threads(kernel.wave_size)
    ):
        # An assembler that must spill anyway may otherwise settle for 32 registers.
        attributes += ' "nvvm.minctasm"="1"'
    module.define(entry, ENTRY, prefix="ptx_kernel", attributes=attributes)
    return module, layout.lds_start


def cuda_grid(grid: tuple[int, int, int], cluster: tuple[int, ...] | None) -> tuple[int, int, int]:
    """A cluster's workgroups follow each other along x, so that the GPU starts them together."""
    _, height, depth = cluster or (1, 1, 1)
    return grid[0] * height * depth, grid[1] // height, grid[2] // depth


def _workgroup(x: u32, y: u32, z: u32, cluster: tuple[int, ...] | None) -> tuple[u32, u32, u32]:
    """From a block of `cuda_grid`."""
    width, height, depth = cluster or (1, 1, 1)
    rows = x // width
    return (
        rows // (height * depth) * width + x % width,
        y * height + rows % height,
        z * depth + rows // height % depth,
    )
