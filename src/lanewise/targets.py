"""The chips, as rows. Figures are LLVM's, and those of each target's best-known product."""

from dataclasses import dataclass

from lanewise.errors import UsageError
from lanewise.formats.rows import E4M3, E4M3FNUZ, E5M2, E5M2FNUZ, Format, find_format

MAX_WORKGROUP_THREADS = 1024


@dataclass(frozen=True, repr=False, eq=False)
class Target:
    name: str
    product: str
    generation: int
    """LLVM's major ISA version, which picks the instruction encodings."""
    elf_machine: int
    """EF_AMDGPU_MACH in a code object's header."""
    wave_sizes: tuple[int, ...]
    """The compiler's default comes first."""
    lds_bytes: int
    compute_units: int
    waves_per_compute_unit: int = 32
    vgpr_bytes_per_compute_unit: int = 512 << 10
    compute_units_per_multiprocessor: int = 1
    """HIP counts a workgroup processor, where there is one, as a multiprocessor."""
    workgroup_ids_in_ttmp: bool = False
    sram_ecc: bool = False
    addressable_vgprs: int = 256
    """Past 256, s_set_vgpr_msb gives the high bits of a register's number."""
    has_64_bit_literals: bool = False
    has_clusters: bool = False
    wide_addressing: bool = False
    """Lanes' offsets are signed, their scratch has unlike flat addresses, and buffers have 45-bit sizes."""
    fp8: Format | None = E4M3
    """What the chip's instructions mean by fp8, if it has any."""
    bf8: Format | None = E5M2
    has_e5m3: bool = False
    bf16_constants_are_high: bool = False
    """An inline constant is an f32 to a bf16 operand, so its value is in the high half."""

    @property
    def wave_size(self) -> int:
        return self.wave_sizes[0]

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        """It prints as its name, so `target == "gfx942"` must not be quietly false."""
        return other == self.name if isinstance(other, str) else other is self

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[object, ...]:
        return find_target, (self.name,)  # Rows are compared by identity.


# fmt: off
GFX942  = Target("gfx942",  "Instinct MI300X",   9,  0x4C, (64,),    lds_bytes=64 << 10,  compute_units=304,
                 sram_ecc=True, fp8=E4M3FNUZ, bf8=E5M2FNUZ)
GFX950  = Target("gfx950",  "Instinct MI355X",   9,  0x4F, (64,),    lds_bytes=160 << 10, compute_units=256,
                 sram_ecc=True)
GFX1100 = Target("gfx1100", "Radeon RX 7900 XTX", 11, 0x41, (32, 64), lds_bytes=64 << 10,  compute_units=96,
                 vgpr_bytes_per_compute_unit=384 << 10, compute_units_per_multiprocessor=2,
                 fp8=None, bf8=None)
GFX1201 = Target("gfx1201", "Radeon RX 9070 XT", 12, 0x4E, (32, 64), lds_bytes=64 << 10,  compute_units=64,
                 vgpr_bytes_per_compute_unit=384 << 10, compute_units_per_multiprocessor=2,
                 workgroup_ids_in_ttmp=True)
# gfx1250's count of compute units, and their size, are assumed.
GFX1250 = Target("gfx1250", "Instinct MI450",    12, 0x49, (32,),    lds_bytes=320 << 10, compute_units=256,
                 workgroup_ids_in_ttmp=True, addressable_vgprs=1024, has_64_bit_literals=True,
                 has_clusters=True, wide_addressing=True, has_e5m3=True, bf16_constants_are_high=True)
# fmt: on

TARGETS = (GFX942, GFX950, GFX1100, GFX1201, GFX1250)
DEFAULT_TARGET = GFX942


def find_target(name: str | Target) -> Target:
    """The target called `name`, in any letter case."""
    if isinstance(name, Target):
        return name
    for target in TARGETS:
        if target.name == str(name).strip().lower():
            return target
    raise UsageError(f"There is no target {name!r}. The targets are {', '.join(map(str, TARGETS))}.")


def finfo(format: object, target: str | Target | None = None) -> Format:
    """A number format with its limits, by name or dtype. `target` settles a bare "fp8" or "bf8"."""
    return find_format(format, None if target is None else find_target(target).fp8)
