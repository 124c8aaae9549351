import functools
from pathlib import Path

from lanewise.compiler import compile_device
from lanewise.targets import GFX942


@functools.cache
def sample_bytes(target=GFX942, version=6):
    """The code object of tests/isa/programs/sample.hip."""
    source = (Path(__file__).parents[1] / "isa/programs/sample.hip").read_text()
    return compile_device(source, target, ["-O2", f"-mcode-object-version={version}"])
