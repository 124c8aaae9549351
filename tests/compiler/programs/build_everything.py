"""Prints a digest of one build of each kind. With --no-tools, there is no ziglang, g++ or subprocess."""

import hashlib
import subprocess
import sys
from pathlib import Path

from lanewise import compiler
from lanewise.compiler.library import build_library
from lanewise.compiler.program import build_program

folder = Path(sys.argv[1])
assert Path(compiler.__file__).is_relative_to(folder)
if "--no-tools" in sys.argv:
    sys.modules["ziglang"] = None
    subprocess.Popen = None
    compiler.host.SYSTEM_PREFIX = folder / "nothing"

program, options = folder / "program.hip", ["-g", f"-I{folder}/include"]
bitcode = compiler.compile_device(program.read_text(), "gfx942", [*options, "-fgpu-rdc"], name=str(program))
outputs = [
    compiler.link_bitcode([bitcode], "gfx942"),
    compiler.compile_device(program.read_text(), "gfx942", options, name=str(program)),
    build_program(program, "gfx942", options),
    compiler.assemble("s_endpgm", "gfx942"),
    build_library({"one.c": "int one(void) { return 1; }"}, soname="libone.so"),
]
print(hashlib.sha256(b"".join(outputs)).hexdigest())
