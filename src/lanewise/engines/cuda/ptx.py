"""A whole kernel as PTX. This needs no GPU."""

from lanewise import ir
from lanewise.engines.cuda.analysis import Analysis
from lanewise.engines.cuda.wave import Context, CudaWave, Shape, Status
from lanewise.host.ptx import NVIDIA, special_register
from lanewise.ir import GlobalPointer, u32, u64
from lanewise.isa.forms.registry import execute
from lanewise.isa.instruction import Flow, Instruction, Unit
from lanewise.isa.kernel import Kernel
from lanewise.isa.startup import Start, start_wave

ENTRY = "kernel"


def translate(kernel: Kernel, shape: Shape) -> str:
    """Raises UnsupportedError for any instruction that is not implemented."""
    analysis = Analysis(kernel)

    def entry(
        status: u64,
        dispatch: u64,
        kernarg: u64,
        image_base: u64,
        lds_bytes: u32,
        first_x: u32,
        first_y: u32,
        first_z: u32,
    ) -> None:
        x, y, z = (special_register(f"ctaid.{axis}") for axis in "xyz")
        workgroup = x + first_x, y + first_y, z + first_z
        lds = lds_bytes if shape.has_dynamic_lds else u32(kernel.descriptor.lds_bytes)
        wave = CudaWave(
            kernel, analysis, shape, Context(Status(GlobalPointer.at(status)), image_base, lds, workgroup)
        )
        width, height, depth = map(u32, shape.block)
        wave.begin(Instruction("start", "", Unit.CONTROL))
        start = Start(
            kernarg, dispatch, u32(shape.scratch_bytes), (width, height, depth), workgroup, wave.index
        )
        start_wave(wave, kernel.descriptor, start)
        wave.go_to(kernel.entry)

        for address, block in kernel.blocks.items():
            wave.begin_block(address)
            for instruction in block.instructions:
                wave.prepare(instruction)
                execute(wave, instruction)
                wave.conclude(instruction)
            last = block.instructions[-1]
            if last.flow in (Flow.NEXT, Flow.BRANCH) and last.address + last.size in kernel.blocks:
                wave.go_to(last.address + last.size)
            wave.end()

    module = ir.Module(NVIDIA)
    module.define(
        entry, ENTRY, prefix="ptx_kernel", attributes=f'"nvvm.maxntid"="{shape.threads(kernel.wave_size)}"'
    )
    return ir.assembly(module, ir.Effort.MEDIUM)
