"""What each target offers a kernel, besides its matrix instructions. The facts are LLVM's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from lanewise.targets import GFX942, GFX950, GFX1100, GFX1201, GFX1250
from lanewise.tile import trace


class Transpose(NamedTuple):
    intrinsic: str
    lanes: int
    """How many neighbouring lanes trade elements."""
    elements: int
    """How many each lane gets."""


@dataclass(frozen=True)
class Features:
    buffer_flags: int
    """The last word of a descriptor whose size counts bytes."""
    async_bytes: tuple[int, ...] = ()
    """The sizes of a lane's copy from global memory straight to LDS."""
    async_follows_lanes: bool = False
    """A wave gives one LDS address, and its lanes' data lie in order from there."""
    transposes: Mapping[int, Transpose] = field(default_factory=dict)
    """By the bits of an element."""
    converts_fp4_pairs: bool = False
    has_packed_bf16_cast: bool = False
    overlaps_wmma: bool = False
    """Vector instructions run beside a WMMA, and must leave its operands alone meanwhile."""


_CDNA4_TRANSPOSES = {bits: Transpose(f"ds.read.tr{bits}.b64", 16, 64 // bits) for bits in (16, 8, 4)}
# fmt: off
FEATURES = {
    GFX942:  Features(0x0002_0000, async_bytes=(4,), async_follows_lanes=True),
    GFX950:  Features(0x0002_0000, async_bytes=(4, 16), async_follows_lanes=True,
                      transposes=_CDNA4_TRANSPOSES, converts_fp4_pairs=True, has_packed_bf16_cast=True),
    GFX1100: Features(0x3100_4000),
    GFX1201: Features(0x3100_4000),
    GFX1250: Features(0, async_bytes=(1, 4, 8, 16), transposes={16: Transpose("ds.load.tr16.b128", 8, 8)},
                      has_packed_bf16_cast=True, overlaps_wmma=True),
}
# fmt: on


def features() -> Features:
    return FEATURES[trace.target()]
