"""Write docs/coverage.md. Run it as `python scripts/generate_coverage.py`."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from lanewise.errors import UnsupportedError
from lanewise.isa.decoding import mnemonics
from lanewise.isa.decoding.tables import table
from lanewise.isa.decoding.traits import is_graphics
from lanewise.isa.forms.registry import meaning_of
from lanewise.isa.instruction import Unit
from lanewise.targets import TARGETS, Target

OUTPUT = Path(__file__).parents[1] / "docs/coverage.md"
LINE_COLUMNS = 115
INTRODUCTION = """\
<!-- Written by scripts/generate_coverage.py. -->
# Instruction coverage

Each cell gives the mnemonics that are implemented, out of those that LLVM 22 knows for the target. The
`_e32`, `_e64`, DPP and SDWA forms of an instruction count as one. An implemented instruction may still refuse
a modifier or an operand whose effect is not established.

A kernel that can reach an instruction which is not implemented raises `UnsupportedError` before it starts,
with the instruction's name and place.
"""
OUT_OF_SCOPE = """\
## Out of scope

Image, export and interpolation instructions are not counted above, and are refused by name in the same way.
"""
ASSUMPTIONS = """\
## Assumptions

No result here was checked on a chip. Where the sources are silent or disagree, these choices were made.

| Case | What lanewise does |
|---|---|
| `HW_ID`, `HW_ID1`, `XCC_ID` | Every wave is on compute unit 0 of die 0. Reading its slot there is refused |
| gfx9's high half | `v_mac_f16`, `v_madak_f16` and `v_madmk_f16` keep it, as LLVM and Mesa say |
| The same, in forms that take `op_sel` | It is kept, as Mesa says. rocjitsu clears it |
| `v_ashr_pk_*` | The high half is cleared on gfx950, and kept on gfx1250 |
| Permlane swaps | Without `fi`, an inactive partner gives no write, or 0 with `bound_ctrl` |
| `ds_swizzle_b32` | The rotate and FFT modes agree with other emulators, and rest on no recording |
| `s_max_i32`, `s_max_u32` | A tie sets SCC |
| `v_lshl_add_u64` | A constant shift above 4 is refused. Of one in a register, three bits count |
| Loads of three dwords to LDS | Lanes are 16 bytes apart, and each fourth dword keeps its value |
| Transposed loads | A kernel that runs one with only some lanes active is stopped |
| Buffer ranges | gfx942 has gfx950's rules |

[Matrix instructions](matrix.md) have a list of their own. Comments in `isa/meanings/` mark the lesser cases.
"""
FAMILIES = {
    "Scalar ALU": Unit.SALU,
    "Control": Unit.CONTROL,
    "Vector ALU": Unit.VALU,
    "Comparisons": "v_cmp",
    "Conversions": "v_cvt",
    "Transcendental": Unit.TRANSCENDENTAL,
    "Dual issue": "v_dual",
    "Matrix": Unit.MATRIX,
    "Scalar memory": Unit.SCALAR_MEMORY,
    "Global, flat, scratch and tensor": Unit.VECTOR_MEMORY,
    "Buffer": "t?buffer",
    "LDS": Unit.LDS,
}


def is_implemented(mnemonic: str) -> bool:
    try:
        meaning_of(mnemonic)
    except UnsupportedError:
        return False
    return True


def families(target: Target) -> dict[str, list[str]]:
    units = {row.mnemonic: row.unit for row in table(target, target.wave_size)}
    by_unit = {key: name for name, key in FAMILIES.items()}
    found = defaultdict(list)
    for mnemonic in sorted(mnemonics(target)):
        if not is_graphics(mnemonic):
            by_name = (
                name for name, key in FAMILIES.items() if isinstance(key, str) and re.match(key, mnemonic)
            )
            # A scaled matrix instruction has no row, as it is made of two.
            found[next(by_name, by_unit[units.get(mnemonic, Unit.MATRIX)])].append(mnemonic)
    return found


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def heading(*cells: object) -> str:
    return f"{row(*cells)}\n{'|---' * len(cells)}|"


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def counted(names: list[str]) -> str:
    return f"{sum(map(is_implemented, names)):,} / {len(names):,}" if names else ""


def lines() -> Iterator[str]:
    grouped = {target: families(target) for target in TARGETS}
    whole = [[name for names in groups.values() for name in names] for groups in grouped.values()]
    yield INTRODUCTION
    yield heading("Family", *TARGETS)
    for family in FAMILIES:
        yield row(family, *(counted(groups[family]) for groups in grouped.values()))
    yield row("**All**", *map(counted, whole))
    yield row("**Share**", *(f"{sum(map(is_implemented, names)) / len(names):.1%}" for names in whole))
    yield "\n## Not implemented"
    for target, groups in grouped.items():
        yield f"\n### {target}\n\n{heading('Family', 'Mnemonics')}"
        for family in FAMILIES:
            if missing := [name for name in groups[family] if not is_implemented(name)]:
                yield row(family, quoted(missing))
    yield f"\n{ASSUMPTIONS}\n{OUT_OF_SCOPE}"
    for target in TARGETS:
        graphics = sorted(filter(is_graphics, mnemonics(target)))
        images = [name for name in graphics if name.startswith("image_")]
        others = quoted(name for name in graphics if name not in images)
        listed = f"{len(images)} named `image_*`, and {others}" if graphics else "none"
        yield textwrap.fill(f"- {target}: {listed}.", LINE_COLUMNS, subsequent_indent="  ")


def page() -> str:
    return "".join(f"{line}\n" for line in lines())


if __name__ == "__main__":
    OUTPUT.write_text(page())
