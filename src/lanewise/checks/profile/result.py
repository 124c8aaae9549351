"""What a profile holds, and how it is shown."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

from lanewise.isa.code_object import plain_name

PROFILE_VERSION = 1
_SHOWN_ROWS = 12


@dataclass(frozen=True)
class Occupancy:
    """What one compute unit of the chip, or on RDNA one workgroup processor, could hold at once."""

    workgroups: int
    waves: int
    max_waves: int
    workgroup_threads: int
    vgprs: int
    lds_bytes: int


@dataclass(frozen=True)
class KernelProfile:
    kernel: str
    target: str
    launches: int
    instructions: Counter[str]
    """How often a wave executed each mnemonic."""
    matrix_flops: int
    bytes_read: Counter[str]
    bytes_written: Counter[str]
    """In `global`, `lds` and `scratch`, by the active lanes of vector instructions. Atomics are writes."""
    lds_passes: Counter[str]
    """By source line: those that its accesses would take with no bank conflict."""
    bank_conflicts: Counter[str]
    """By source line: the passes that conflicts add."""
    occupancy: Occupancy
    caveats: dict[str, str]
    """By mnemonic: why an executed instruction's results may differ from the chip's."""

    def __add__(self, other: "KernelProfile") -> "KernelProfile":
        sums = {
            name: value + getattr(other, name)
            for name, value in vars(self).items()
            if isinstance(value, int | Counter)
        }
        return replace(self, caveats=self.caveats | other.caveats, **sums)

    def to_json(self) -> str:
        return json.dumps({"version": PROFILE_VERSION, **vars(self), "occupancy": asdict(self.occupancy)})

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        total, held = self.instructions.total(), self.occupancy
        launches = "1 launch" if self.launches == 1 else f"{self.launches:,} launches"
        name = plain_name(self.kernel) + f" ({self.kernel})" * (plain_name(self.kernel) != self.kernel)
        yield f"{name}: {total:,} wave instructions in {launches} on {self.target}"
        yield from (f"{n:>14,} {n / total:6.1%}  {name}" for name, n in self.instructions.most_common())
        if self.matrix_flops:
            yield f"  matrix FLOPs: {self.matrix_flops:,}"
        for space in sorted(self.bytes_read | self.bytes_written):
            yield f"  {space} bytes: {self.bytes_read[space]:,} read, {self.bytes_written[space]:,} written"
        yield (
            f"  occupancy: {held.waves} of {held.max_waves} waves, in {held.workgroups} workgroups of "
            f"{held.workgroup_threads} threads with {held.vgprs} VGPRs and {held.lds_bytes:,} bytes of LDS"
        )
        if self.lds_passes:
            extra, least = self.bank_conflicts.total(), self.lds_passes.total()
            yield f"  LDS bank conflicts: {extra:,} passes on top of {least:,}"
        for place, extra in self.bank_conflicts.most_common(_SHOWN_ROWS):
            yield f"{extra:>14,} {1 + extra / self.lds_passes[place]:5.1f}×  {place}"
        if len(self.bank_conflicts) > _SHOWN_ROWS:
            yield f"{'':23}and {len(self.bank_conflicts) - _SHOWN_ROWS} more places"
        if self.caveats:
            yield "  may differ from the chip:"
        yield from (f"    {name}: {why}" for name, why in self.caveats.items())


def add_to(profiles: list[KernelProfile], new: KernelProfile) -> None:
    """A kernel's launches share a profile if their workgroups are alike."""
    for index, other in enumerate(profiles):
        if (other.kernel, other.occupancy) == (new.kernel, new.occupancy):
            profiles[index] += new
            return
    profiles.append(new)
