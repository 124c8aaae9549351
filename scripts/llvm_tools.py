"""LLVM 22's AMDGPU disassembler and assembler, from the packages libllvm22 and llvm-22."""

import ctypes
import re
import subprocess
from collections.abc import Sequence

from lanewise.targets import Target

_TRIPLE = "amdgcn-amd-amdhsa"
_LIBRARY = "libLLVM-22.so"
_ASSEMBLER = "llvm-mc-22"


def _features(target: Target, wave_size: int) -> str:
    return f"+wavefrontsize{wave_size}" + ",+real-true16" * (target.generation >= 11)


class Disassembler:
    def __init__(self, target: Target, wave_size: int) -> None:
        library = ctypes.CDLL(_LIBRARY)
        for part in "TargetInfo", "Target", "TargetMC", "Disassembler":
            library[f"LLVMInitializeAMDGPU{part}"]()
        create = library.LLVMCreateDisasmCPUFeatures
        create.restype = ctypes.c_void_p
        names = (_TRIPLE, target.name, _features(target, wave_size))
        self._context = ctypes.c_void_p(create(*map(str.encode, names), None, 0, None, None))
        self._decode = library.LLVMDisasmInstruction
        self._decode.argtypes = [ctypes.c_void_p, *[ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64]
        self._decode.argtypes += (ctypes.c_char_p, ctypes.c_size_t)
        self._text = ctypes.create_string_buffer(1024)

    def __call__(self, bits: int) -> str | None:
        """The text of the instruction that starts at bit 0, or None if LLVM finds fault with it."""
        size = self._decode(self._context, bits.to_bytes(32, "little"), 32, 0, self._text, len(self._text))
        text = " ".join(self._text.value.decode().split())
        return text if size and "/*" not in text and ";" not in text else None


def assemble_each(lines: Sequence[str], target: Target, wave_size: int) -> list[int | None]:
    """The bits of each line, or None where LLVM refuses it."""
    options = [f"-triple={_TRIPLE}", f"-mcpu={target}", f"-mattr={_features(target, wave_size)}"]
    result = subprocess.run(
        [_ASSEMBLER, *options, "-show-encoding"], input="\n".join(lines), capture_output=True, text=True
    )
    refused = {int(number) - 1 for number in re.findall(r"^<stdin>:(\d+):\d+: error", result.stderr, re.M)}
    encoded = iter(re.findall(r"encoding: \[(.*)\]", result.stdout))
    return [
        None
        if number in refused
        else int.from_bytes([int(x, 16) for x in next(encoded).split(",")], "little")
        for number in range(len(lines))
    ]
