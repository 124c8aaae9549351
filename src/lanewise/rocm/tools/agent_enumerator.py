"""rocm_agent_enumerator: the target of each device, one to a line."""

import argparse
from collections.abc import Sequence

from lanewise.rocm.tools import machine

_CPU = "gfx000"


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="rocm_agent_enumerator", description=__doc__)
    parser.add_argument(
        "-t", type=str.upper, choices=("GPU", "CPU", "ALL"), default="GPU", help="which agents"
    )
    parser.add_argument("-name", action="store_true", help="with target features, of which devices have none")
    kind = parser.parse_args(argv).t
    if kind != "GPU":
        print(_CPU)
    if kind != "CPU":
        print(*machine.devices(), sep="\n")
    return 0
