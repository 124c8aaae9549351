"""HIP source to code objects and host objects. Only the names here are public."""

from lanewise.compiler.bitcode import link_bitcode
from lanewise.compiler.device import assemble, compile_device, compile_with_log
from lanewise.compiler.portable import Output

__all__ = [
    "Output",
    "assemble",
    "compile_device",
    "compile_with_log",
    "link_bitcode",
]
