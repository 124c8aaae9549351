"""What the tests of memory instructions share."""

import re

import numpy as np

from lanewise.isa.decoding import mnemonics
from lanewise.targets import find_target

# Some lanes of every group of eight are inactive, and so is all of one group.
EXEC = 0xF7BD_00FE_7FDB_EEDD


def active(mask, lanes):
    return np.array([mask >> lane & 1 for lane in range(lanes)], bool)


def matching(target, pattern):
    return sorted(name for name in mnemonics(find_target(target)) if re.fullmatch(pattern, name))


def names_first_seen_on(target, pattern):
    """Those that no earlier target has."""
    targets = ["gfx950", "gfx1100", "gfx1201", "gfx1250"]
    seen = {name for other in targets[: targets.index(target)] for name in matching(other, pattern)}
    return [name for name in matching(target, pattern) if name not in seen]


def sampled(wave, cases, step=13):
    """Fused code is slow to compile and shares none of it among names, so it runs some of a long list."""
    return cases[::step] if getattr(wave.engine, "fuse_after", None) == 0 else cases


def registers(file, first, count):
    return f"{file}{first}" if count == 1 else f"{file}[{first}:{first + count - 1}]"


def named(file, first, rows):
    return {f"{file}{first + number}": row for number, row in enumerate(rows)}


def gathered(after, file, first, count):
    """[lane, dword] for vector registers, and [dword] for scalar ones."""
    return np.stack([getattr(after, f"{file}{first + number}") for number in range(count)], -1)


def random_dwords(seed, *shape):
    return np.random.default_rng(seed).integers(0, 2**32, shape, dtype=np.uint32)


def resource(target, records=2**31, stride=0, high=0, last=None):
    """Assembly that makes s[8:11] describe the test's memory. `high` is or-ed into the second dword."""
    if find_target(target).wide_addressing:
        bits = records << 57 | stride << 108 | (last or 0) << 96
        dwords = [bits >> shift & 0xFFFF_FFFF for shift in (32, 64, 96)]
        return "s_mov_b32 s8, s88\ns_or_b32 s9, s89, {}\ns_mov_b32 s10, {}\ns_mov_b32 s11, {}\n".format(
            *dwords
        )
    if last is None:
        last = 0x0002_0000 if find_target(target).generation == 9 else 0x3100_4000
    return (
        f"s_mov_b32 s8, s88\ns_or_b32 s9, s89, {stride << 16 | high}\n"
        f"s_mov_b32 s10, {records}\ns_mov_b32 s11, {last}\n"
    )


def copy_to(space, size, start=0):
    """Assembly that copies `size` bytes for each lane, from memory at v20 to `space` at v21."""
    return "".join(
        f"global_load_dwordx4 v[24:27], v20, s[88:89] offset:{start + at}\n"
        + ("ds_write_b128 v21, v[24:27]" if space == "lds" else "scratch_store_dwordx4 v21, v[24:27], off")
        + f" offset:{at}\n"
        for at in range(0, size, 16)
    )


def segments(lds_bytes=0, scratch_bytes=0):
    return {
        "group_segment_fixed_size": lds_bytes,
        "private_segment_fixed_size": scratch_bytes,
        "enable_private_segment": 1,
    }
