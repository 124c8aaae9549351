"""Machine code to instructions, and instructions to text."""

from lanewise.isa.decoding.decoder import decode, mnemonics
from lanewise.isa.decoding.listing import disassemble
from lanewise.isa.decoding.syntax import text

__all__ = ["decode", "disassemble", "mnemonics", "text"]
