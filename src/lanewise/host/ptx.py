"""What IR for an NVIDIA GPU is written with: the machine, and a warp's own operations."""

from lanewise import ir
from lanewise.host.cuda import OLDEST_ARCHITECTURE
from lanewise.ir import u32

NVIDIA = ir.Machine(
    "nvptx64-nvidia-cuda",
    f"sm_{OLDEST_ARCHITECTURE}",
    "+ptx78",
    vector_bytes=4,
    vector_registers=255,
    native_half=True,
)
WARP_SIZE = 32
THREAD_BITS = 5
WHOLE_WARP = u32(0xFFFF_FFFF)


def special_register(name: str) -> u32:
    return ir.call(f"llvm.nvvm.read.ptx.sreg.{name}", u32)


def exchange(value: u32, thread_bit: int) -> u32:
    """The value of the thread that differs from this one in that bit."""
    return ir.call(
        "llvm.nvvm.shfl.sync.bfly.i32", u32, WHOLE_WARP, value, u32(1 << thread_bit), u32(WARP_SIZE - 1)
    )
