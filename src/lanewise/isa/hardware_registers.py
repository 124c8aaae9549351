"""How s_getreg and s_setreg name a field, and where MODE keeps its own. The numbers are LLVM's."""

from typing import NamedTuple

from lanewise.isa.instruction import Instruction, Mode
from lanewise.targets import Target

MODE = 1

# The first bit and the width of each field of Mode.
_MODE_FIELDS = {
    "round_f32": (0, 2),
    "round_f16_f64": (2, 2),
    "denormals_f32": (4, 2),
    "denormals_f16_f64": (6, 2),
    "fp16_overflow": (23, 1),
}
_MODE_FIELDS_BEFORE_GFX12 = _MODE_FIELDS | {"dx10_clamp": (8, 1), "ieee": (9, 1)}


class RegisterField(NamedTuple):
    register: int
    start: int
    bits: int

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1 << self.start & 0xFFFF_FFFF

    def __str__(self) -> str:
        return f"hwreg({self.register}, {self.start}, {self.bits})"


def selected_field(instruction: Instruction) -> RegisterField:
    selector = instruction.modifier("simm16")
    return RegisterField(selector & 63, selector >> 6 & 31, (selector >> 11) + 1)


def followed_mode_bits(target: Target) -> int:
    """The bits of MODE that a `Mode` holds."""
    return sum((1 << bits) - 1 << start for start, bits in _mode_fields(target).values())


def mode_bits(mode: Mode, target: Target) -> int:
    return sum(getattr(mode, name) << start for name, (start, _) in _mode_fields(target).items())


def mode_with(mode: Mode, register: int, target: Target) -> Mode:
    """`mode`, with each field that the target has taken from the register's bits."""
    fields = mode._asdict()
    for name, (start, bits) in _mode_fields(target).items():
        value = register >> start & (1 << bits) - 1
        fields[name] = bool(value) if bits == 1 else value
    return Mode(**fields)


def _mode_fields(target: Target) -> dict[str, tuple[int, int]]:
    return _MODE_FIELDS if target.generation >= 12 else _MODE_FIELDS_BEFORE_GFX12
