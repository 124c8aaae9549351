"""rocminfo: the host and the devices, under the labels that scripts search for."""

import argparse
import os
import platform
from collections.abc import Mapping, Sequence

from lanewise.rocm.tools import machine
from lanewise.targets import MAX_WORKGROUP_THREADS, Target


def main(argv: Sequence[str]) -> int:
    argparse.ArgumentParser(prog="rocminfo", description=__doc__).parse_args(argv)
    agents = [_host(), *map(_device, machine.devices())]
    print("==========\nHSA Agents\n==========")
    for node, agent in enumerate(agents):
        print(f"*******\nAgent {node + 1}\n*******")
        for label, value in {**agent, "Node": node}.items():
            print(f"  {label + ':':<25}{value}")
        if node:
            print(f"  ISA Info:\n    ISA 1\n      {'Name:':<25}amdgcn-amd-amdhsa--{agent['Name']}")
    print("*** Done ***")
    return 0


def _host() -> Mapping[str, object]:
    name = f"{platform.machine()} host"
    return {"Name": name, "Marketing Name": name, "Device Type": "CPU", "Compute Unit": os.cpu_count()}


def _device(target: Target) -> Mapping[str, object]:
    def with_hex(number: int) -> str:
        return f"{number}({number:#x})"

    return {
        "Name": target.name,
        "Marketing Name": f"AMD {target.product} (emulated by lanewise)",
        "Vendor Name": "AMD",
        "Feature": "KERNEL_DISPATCH",
        "Device Type": "GPU",
        "Compute Unit": target.compute_units,
        "Wavefront Size": with_hex(target.wave_size),
        "Workgroup Max Size": with_hex(MAX_WORKGROUP_THREADS),
        "Max Waves Per CU": with_hex(target.waves_per_compute_unit),
        "Group Segment Size": f"{with_hex(target.lds_bytes >> 10)} KB",
    }
