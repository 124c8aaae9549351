"""The engines beside their peers and goals. Results are checked, and each time is the best of several.

python benchmarks/engines.py [cpu] [costs] [gpu]
"""

import importlib
import sys

from engine_rows import table

import lanewise as lw

GROUPS = ("cpu", "costs", "gpu")

if __name__ == "__main__":
    chosen = sys.argv[1:] or GROUPS
    if unknown := set(chosen) - set(GROUPS):
        sys.exit(f"There is no group {unknown.pop()!r}. Choose from {', '.join(GROUPS)}.")
    print(lw.Device("gfx942", engine="cpu"))
    table.show(*table.HEADING)
    for group in chosen:
        for row in importlib.import_module(f"engine_rows.{group}").rows():
            row.show()
