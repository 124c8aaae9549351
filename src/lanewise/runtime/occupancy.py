"""How many workgroups the chip could hold at once, limited by waves, VGPRs and LDS."""

from lanewise.isa.kernel import Kernel
from lanewise.targets import Target

_SIMDS_PER_MULTIPROCESSOR = 4


def multiprocessors(target: Target) -> int:
    return target.compute_units // target.compute_units_per_multiprocessor


def waves_per_multiprocessor(target: Target) -> int:
    return target.waves_per_compute_unit * target.compute_units_per_multiprocessor


def registers_per_multiprocessor(target: Target) -> int:
    return target.vgpr_bytes_per_compute_unit * target.compute_units_per_multiprocessor // 4


def blocks_per_multiprocessor(kernel: Kernel, threads: int, dynamic_lds_bytes: int) -> int:
    target, descriptor = kernel.target, kernel.descriptor
    lds_bytes = descriptor.lds_bytes + dynamic_lds_bytes
    if threads > kernel.max_workgroup_threads or lds_bytes > target.lds_bytes:
        return 0
    registers_per_simd = registers_per_multiprocessor(target) // _SIMDS_PER_MULTIPROCESSOR
    waves_per_simd = registers_per_simd // (descriptor.vgpr_count * kernel.wave_size)
    waves = min(waves_per_simd * _SIMDS_PER_MULTIPROCESSOR, waves_per_multiprocessor(target))
    blocks = waves // -(-threads // kernel.wave_size)
    if lds_bytes:
        blocks = min(blocks, target.lds_bytes * target.compute_units_per_multiprocessor // lds_bytes)
    return blocks


def best_block(kernel: Kernel, dynamic_lds_bytes: int, thread_limit: int) -> tuple[int, int]:
    """The blocks that fill the chip, and the largest size that keeps the most threads resident."""
    largest = min(kernel.max_workgroup_threads, thread_limit or kernel.max_workgroup_threads)
    sizes = [*range(kernel.wave_size, largest, kernel.wave_size), largest]
    blocks = {size: blocks_per_multiprocessor(kernel, size, dynamic_lds_bytes) for size in sizes}
    best = max(sizes, key=lambda size: (size * blocks[size], size))
    return blocks[best] * multiprocessors(kernel.target), best
