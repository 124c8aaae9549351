"""The registers with which a wave starts, as LLVM's AMDGPU user guide describes them."""

import math
from typing import NamedTuple

from lanewise.ir import Bool, select, u32, u64
from lanewise.isa.descriptor import Descriptor
from lanewise.isa.instruction import TTMP0_INDEX, File, Operand
from lanewise.isa.wave import VSKIP, Wave

CLUSTER_IDS = Operand(File.SCALAR, TTMP0_INDEX + 6)
"""Four bits each: the workgroup's x, y and z in its cluster, the highest of each, and the highest number."""


class Start(NamedTuple):
    """Where a wave stands in its launch."""

    kernarg_address: u64
    dispatch_address: u64
    scratch_bytes: u32
    block: tuple[u32, u32, u32]
    workgroup: tuple[u32, u32, u32]
    wave_index: u32


def start_wave(wave: Wave, descriptor: Descriptor, start: Start) -> None:
    threads = start.block[0] * start.block[1] * start.block[2]
    first_thread = start.wave_index * wave.size
    wave.write_scc(Bool(False))
    wave.write(VSKIP, u32(0))
    _set_user_sgprs(wave, descriptor, start)
    _set_system_sgprs(wave, descriptor, start, waves=(threads + (wave.size - 1)) // wave.size)

    present = threads - first_thread
    wave.write_wide(wave.exec, select(present >= 64, -1, (u64(1) << present) - 1))

    width, height = start.block[:2]
    by_width, by_height = _Divider(width), _Divider(height)
    for lanes in wave.lanes(everyone=True):
        thread = first_thread + lanes.id
        row = by_width(thread)
        ids = thread - row * width
        if descriptor.workitem_id_dimensions > 1:
            z = by_height(row)
            ids |= (row - z * height) << 10
            if descriptor.workitem_id_dimensions > 2:
                ids |= z << 20
        lanes.write(Operand(File.VECTOR, 0), ids)


def _set_user_sgprs(wave: Wave, descriptor: Descriptor, start: Start) -> None:
    known = {
        "dispatch_ptr": start.dispatch_address,
        "kernarg_segment_ptr": start.kernarg_address,
        "private_segment_size": start.scratch_bytes.to(u64),
    }
    values = []
    for name, dwords in descriptor.user_sgprs:
        value = known.get(name, u64(0))
        values += [value.to(u32), (value >> 32).to(u32), u32(0), u32(0)][:dwords]
    for dword in range(descriptor.preload_dwords):
        values += wave.load(start.kernarg_address + 4 * (descriptor.preload_offset_dwords + dword), 4)
    for index, dword_value in enumerate(values):
        wave.write(Operand(File.SCALAR, index), dword_value)


def _set_system_sgprs(wave: Wave, descriptor: Descriptor, start: Start, waves: u32) -> None:
    values = [id for id, wanted in zip(start.workgroup, descriptor.workgroup_id_sgprs, strict=True) if wanted]
    if descriptor.workgroup_info_sgpr:
        values.append((start.wave_index == 0).to(u32) << 31 | start.wave_index << 20 | waves)
    for index, value in enumerate(values, descriptor.user_sgpr_count):
        wave.write(Operand(File.SCALAR, index), value)

    if wave.target.workgroup_ids_in_ttmp:
        x, y, z = start.workgroup
        cluster_ids = u32(0)
        if sizes := descriptor.cluster:
            # ttmp7 and ttmp9 then count clusters.
            places = [id % size for id, size in zip(start.workgroup, sizes, strict=True)]
            highest = [u32(count - 1) for count in (*sizes, math.prod(sizes))]
            for place, field in enumerate(places + highest):
                cluster_ids |= field << 4 * place
            x, y, z = (id // size for id, size in zip(start.workgroup, sizes, strict=True))
        wave.write(CLUSTER_IDS, cluster_ids)
        for ttmp, value in {7: y | z << 16, 8: start.wave_index << 25, 9: x}.items():
            wave.write(Operand(File.SCALAR, TTMP0_INDEX + ttmp), value)


class _Divider:
    """Division by a multiplication, which is exact while both numbers are at most 1024."""

    def __init__(self, divisor: u32) -> None:
        self._reciprocal = (divisor + ((1 << 20) - 1)) // divisor

    def __call__(self, number: u32) -> u32:
        return number * self._reciprocal >> 20
