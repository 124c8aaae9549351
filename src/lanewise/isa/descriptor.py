"""The 64-byte record that tells the chip how to start a kernel. Fields follow LLVM's AMDGPUUsage."""

import struct
from dataclasses import dataclass, field

from lanewise.isa.instruction import BANK_VGPRS, NAMED_BARRIERS, Mode
from lanewise.targets import Target

_LAYOUT = struct.Struct("<II8xq20xIIIHH4x")
DESCRIPTOR_BYTES = _LAYOUT.size
_USER_SGPRS = (
    ("private_segment_buffer", 4),
    ("dispatch_ptr", 2),
    ("queue_ptr", 2),
    ("kernarg_segment_ptr", 2),
    ("dispatch_id", 2),
    ("flat_scratch_init", 2),
    ("private_segment_size", 1),
)
# The size of the blocks in which VGPRs are counted, by generation and wave size.
_VGPR_BLOCKS = {(9, 64): 8, (11, 32): 8, (11, 64): 4, (12, 32): 8, (12, 64): 4}
_BANKED_VGPR_BLOCK = 16


@dataclass(frozen=True)
class Descriptor:
    lds_bytes: int
    scratch_bytes: int
    """For each lane, without the dynamic stack."""
    dynamic_stack: bool
    wave_size: int
    mode: Mode
    vgpr_count: int
    """Accumulation registers included."""
    accum_offset: int
    """How many of those are ordinary VGPRs."""
    user_sgprs: tuple[tuple[str, int], ...]
    """The name and dwords of each enabled one, from s0 on. Preloaded arguments follow them."""
    preload_dwords: int
    preload_offset_dwords: int
    user_sgpr_count: int
    workgroup_id_sgprs: tuple[bool, bool, bool]
    workgroup_info_sgpr: bool
    workitem_id_dimensions: int
    """1 to 3."""
    named_barriers: int = 0
    cluster: tuple[int, ...] | None = None
    """The workgroups of a cluster along x, y and z, if the kernel's metadata asks for more than one."""
    code_offset: int = field(default=0, compare=False)
    """From the descriptor to the kernel's code."""

    @classmethod
    def read(cls, data: bytes, target: Target, cluster: tuple[int, ...] | None = None) -> "Descriptor":
        lds_bytes, scratch_bytes, code_offset, rsrc3, rsrc1, rsrc2, properties, preload = _LAYOUT.unpack(data)
        wave_size = 32 if properties >> 10 & 1 and 32 in target.wave_sizes else target.wave_sizes[-1]
        has_banks = target.addressable_vgprs > BANK_VGPRS
        block = _BANKED_VGPR_BLOCK if has_banks else _VGPR_BLOCKS[target.generation, wave_size]
        vgpr_count = ((rsrc1 & 63) + 1) * block
        # gfx12 gives the bits of these two switches other uses, and behaves as if both were on.
        switches = rsrc1 if target.generation < 12 else -1
        return cls(
            lds_bytes=lds_bytes,
            scratch_bytes=scratch_bytes,
            dynamic_stack=bool(properties >> 11 & 1),
            wave_size=wave_size,
            mode=Mode(
                round_f32=rsrc1 >> 12 & 3,
                round_f16_f64=rsrc1 >> 14 & 3,
                denormals_f32=rsrc1 >> 16 & 3,
                denormals_f16_f64=rsrc1 >> 18 & 3,
                dx10_clamp=bool(switches >> 21 & 1),
                ieee=bool(switches >> 23 & 1),
                fp16_overflow=bool(rsrc1 >> 26 & 1),
            ),
            vgpr_count=vgpr_count,
            accum_offset=((rsrc3 & 63) + 1) * 4 if target.generation == 9 else vgpr_count,
            user_sgprs=tuple(row for bit, row in enumerate(_USER_SGPRS) if properties >> bit & 1),
            preload_dwords=preload & 127,
            preload_offset_dwords=preload >> 7,
            user_sgpr_count=rsrc2 >> 1 & (63 if has_banks else 31),
            workgroup_id_sgprs=(bool(rsrc2 >> 7 & 1), bool(rsrc2 >> 8 & 1), bool(rsrc2 >> 9 & 1)),
            workgroup_info_sgpr=bool(rsrc2 >> 10 & 1),
            workitem_id_dimensions=min(rsrc2 >> 11 & 3, 2) + 1,
            named_barriers=min(4 * (rsrc3 >> 14 & 7), NAMED_BARRIERS) if target.has_clusters else 0,
            cluster=cluster if target.has_clusters else None,
            code_offset=code_offset,
        )
