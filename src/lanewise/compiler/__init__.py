"""HIP source to code objects and host objects."""

from lanewise.compiler.bitcode import link_bitcode
from lanewise.compiler.device import assemble, compile_device, compile_with_log
from lanewise.compiler.library import build_library
from lanewise.compiler.portable import Output
from lanewise.compiler.program import build_program, build_program_with_log

__all__ = [
    "Output",
    "assemble",
    "build_library",
    "build_program",
    "build_program_with_log",
    "compile_device",
    "compile_with_log",
    "link_bitcode",
]
