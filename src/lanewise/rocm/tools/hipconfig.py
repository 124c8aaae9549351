"""hipconfig: what build systems ask about the HIP installation."""

import argparse
import shlex
import sys
from collections.abc import Callable, Sequence

from lanewise.rocm.root import root
from lanewise.rocm.tools import machine

_FACTS: dict[tuple[str, ...], tuple[str, Callable[[], object]]] = {
    ("--version", "-v"): ("HIP version", lambda: machine.HIP_VERSION),
    ("--path", "-p"): ("HIP_PATH", root),
    ("--rocmpath", "-R"): ("ROCM_PATH", root),
    ("--compiler", "-c"): ("HIP_COMPILER", lambda: "clang"),
    ("--platform", "-P"): ("HIP_PLATFORM", lambda: "amd"),
    ("--runtime", "-r"): ("HIP_RUNTIME", lambda: "rocclr"),
    ("--hipclangpath", "-l"): ("HIP_CLANG_PATH", lambda: root() / "bin"),
    ("--cpp_config", "-C"): (
        "CPP_CONFIG",
        lambda: shlex.join(["-D__HIP_PLATFORM_AMD__=", f"-I{root() / 'include'}"]),
    ),
}


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="hipconfig", description=__doc__)
    for flags, fact in _FACTS.items():
        parser.add_argument(*flags, dest="facts", action="append_const", const=fact, help=f"print {fact[0]}")
    parser.add_argument("--full", "-f", action="store_true", help="print everything, which is the default")
    parser.add_argument("--newline", "-n", action="store_true", help="end with a line break")
    asked = parser.parse_args(argv)
    if asked.full or not asked.facts:
        for label, value in _FACTS.values():
            print(f"{label:<15}: {value()}")
    else:
        # Scripts take the output as it is, so there is no line break unless a person reads it.
        end = "\n" if asked.newline or sys.stdout.isatty() else ""
        print(*(value() for _, value in asked.facts), sep="\n", end=end)
    return 0
