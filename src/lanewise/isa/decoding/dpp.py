"""The values of DPP16's `dpp_ctrl`, by their names in assembly."""

from collections.abc import Mapping
from functools import cache


@cache
def controls(generation: int) -> Mapping[int, str]:
    names = {n: f"quad_perm:[{n & 3},{n >> 2 & 3},{n >> 4 & 3},{n >> 6}]" for n in range(256)}
    for first, name in (0x100, "row_shl"), (0x110, "row_shr"), (0x120, "row_ror"):
        names |= {first + n: f"{name}:{n}" for n in range(1, 16)}
    names |= {0x140: "row_mirror", 0x141: "row_half_mirror"}
    if generation >= 11:
        names |= {0x150 + n: f"row_share:{n}" for n in range(16)}
        return names | {0x160 + n: f"row_xmask:{n}" for n in range(16)}
    names |= {0x130: "wave_shl:1", 0x134: "wave_rol:1", 0x138: "wave_shr:1", 0x13C: "wave_ror:1"}
    names |= {0x142: "row_bcast:15", 0x143: "row_bcast:31"}
    return names | {0x150 + n: f"row_newbcast:{n}" for n in range(16)}
