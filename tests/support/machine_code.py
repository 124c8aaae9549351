"""The bytes that LLVM's assembler makes of some lines."""

from lanewise.compiler import assemble
from lanewise.isa.code_object import CodeObject


def assemble_lines(lines, target, wave_size=None):
    """The bytes of each line, from one run of the assembler."""
    source = "".join(
        f".type f{number},@function\nf{number}:\n{line}\n.size f{number}, .-f{number}\n"
        for number, line in enumerate(lines)
    )
    code_object = CodeObject.read(assemble(f".text\n{source}", target, wave_size))
    symbols = (code_object.functions[f"f{number}"] for number in range(len(lines)))
    return [code_object.code[address : address + size] for address, size in symbols]
