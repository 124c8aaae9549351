"""What surrounds a meaning: its operands, their types and modifiers, and the table of all meanings."""

from lanewise.isa.forms.kinds import Clamp, LaneBit, Scc, Vcc, bf16, f16
from lanewise.isa.forms.registry import idle, meaning
from lanewise.isa.forms.scalar import salu
from lanewise.isa.forms.vector import packed, valu

__all__ = ["Clamp", "LaneBit", "Scc", "Vcc", "bf16", "f16", "idle", "meaning", "packed", "salu", "valu"]
