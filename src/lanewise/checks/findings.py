"""What the checkers report: each fault once, at its source line."""

import json
import re
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise import ir
from lanewise.engines.cpu.observer import Site
from lanewise.engines.faults import Place
from lanewise.engines.translation import located
from lanewise.errors import DeadlockError, IllegalAddressError, KernelError, TrapError
from lanewise.ir import Array, Field, Int, Pointer, Struct, u32, u64
from lanewise.isa.instruction import Instruction
from lanewise.isa.kernel import Kernel
from lanewise.isa.lines import SourceLine

REPORT_VERSION = 1
_FAILED_ASSERTION = re.compile(r"(?m)^(?P<file>.*?):(?P<line>\d+): .*?(?P<message>Device-side assertion .*)")


class Kind(StrEnum):
    OUT_OF_BOUNDS = "out-of-bounds"
    USE_AFTER_FREE = "use-after-free"
    UNINITIALIZED = "uninitialized"
    RACE = "race"
    MISSING_WAIT = "missing-wait"
    HAZARD = "hazard"
    BARRIER_DIVERGENCE = "barrier-divergence"
    DEADLOCK = "deadlock"
    ASSERT = "assert"


@dataclass(frozen=True)
class Finding:
    """The first time that a fault was seen."""

    kind: str
    kernel: str
    file: str | None
    line: int | None
    """These two are None for code without line information."""
    instruction: str
    """Its symbol, offset and text."""
    workgroup: tuple[int, ...]
    wave: int
    lane: int | None
    """None where the whole wave is at fault."""
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.file else ""
        lane = "" if self.lane is None else f", lane {self.lane}"
        what, newline, details = self.message.partition("\n")
        return (
            f"{place}{self.kind}: {what}\n"
            f"  kernel {self.kernel}, workgroup {self.workgroup}, wave {self.wave}{lane}\n"
            f"  {self.instruction}{newline}{details}"
        )

    def to_json(self) -> str:
        return json.dumps({"version": REPORT_VERSION, **asdict(self)})


class Who(NamedTuple):
    workgroup: Iterable[int]
    wave: int
    lane: int | None = None


class Findings:
    """Those of one device, in order."""

    def __init__(self, announce: Callable[[Finding], None] = lambda _: None) -> None:
        self.found: list[Finding] = []
        self._announce = announce
        self._by_key: dict[Hashable, Finding] = {}
        self._strays: dict[tuple[str, int], Finding] = {}
        """The latest bad access by each kernel's instruction."""
        self._lock = threading.Lock()

    def add(
        self, kind: Kind, kernel: Kernel, instruction: Instruction, who: Who, message: str,
        related: Sequence[tuple[str, Instruction]] = (), line: SourceLine | None = None,
    ) -> Finding:  # fmt: skip
        """`related` has the other instructions that take part, each with a label such as "the load".

        A repeat has the same kind and source lines, in any order, as one that is still in `found`.
        """
        lines = kernel.code_object.lines
        involved = (instruction, *(other for _, other in related))
        places = frozenset(lines.frames(each.address) or located(kernel, each) for each in involved)
        key = (kind, kernel.name, kernel.target.name, line, places)
        own = line or lines.own_line(instruction.address)
        finding = Finding(
            kind.value,
            kernel.plain_name,
            own.file if own else None,
            own.line if own else None,
            located(kernel, instruction, own_line=False),
            tuple(map(int, who.workgroup)),
            int(who.wave),
            None if who.lane is None else int(who.lane),
            "\n".join([message, *(f"  {label}: {located(kernel, other)}" for label, other in related)]),
        )
        with self._lock:
            if kind in (Kind.OUT_OF_BOUNDS, Kind.USE_AFTER_FREE):
                self._strays[kernel.name, instruction.address] = finding
            if key in self._by_key and self._by_key[key] in self.found:
                return finding
            self._by_key[key] = finding
            self.found.append(finding)
        self._announce(finding)
        return finding

    def add_stop(self, kernel: Kernel, error: KernelError, printed: str) -> None:
        """Some errors are findings too. `printed` is what the kernel wrote to stderr."""
        if not isinstance(place := error.place, Place):
            return
        instruction, who = place.instruction, Who(place.workgroup, place.wave)
        if isinstance(error, DeadlockError):
            error.finding = self.add(Kind.DEADLOCK, kernel, instruction, who, place.message)
        elif isinstance(error, TrapError):
            # An assert knows its own line, whereas the compiler may let several share one trap.
            failed = _FAILED_ASSERTION.search(printed)
            line = SourceLine(failed["file"], int(failed["line"])) if failed else None
            message = failed["message"] if failed else place.message
            error.finding = self.add(Kind.ASSERT, kernel, instruction, who, message, line=line)
        elif isinstance(error, IllegalAddressError):
            # The engine knows only the nearest live allocation, and the checker the one that was meant.
            error.finding = self._strays.get((kernel.name, instruction.address))
            error.args = (str(error.finding or error),)


class Sighting(Struct):
    """How emitted code tells Python of a fault. Keep a table of them in an observer's thread memory."""

    seen = Field(u32)
    workgroup = Array(u32, 3)
    wave = Field(u32)
    lane = Field(u32)
    details = Array(u64, 5)

    @classmethod
    def note(cls, site: Site, table: Pointer, row: Int, lane: u32 | int = 0, *details: Int) -> None:
        """Only the first in each row is kept."""
        self = cls.element(table, row)
        with ir.when(self.seen == 0):
            self.seen, self.wave, self.lane = 1, site.wave.state.index, lane
            self.workgroup.store(site.wave.workgroup.id.load(u32, 3))
            for number, detail in enumerate(details):
                (self.details + 8 * number).store(detail.to(u64))

    @classmethod
    def gather(cls, tables: Iterable[NDArray[np.uint8]]) -> list[tuple[int, Who, list[int]]]:
        """The row, the wave and the details of each. The lowest workgroup stands for all threads."""
        first: dict[int, Any] = {}
        for table in tables:
            rows: Any = table.view(cls.dtype)
            for row in np.flatnonzero(rows["seen"]).tolist():
                seen = (first.get(row, rows[row]), rows[row])
                first[row] = min(seen, key=lambda each: each["workgroup"][::-1].tolist())
        return [
            (row, Who(each["workgroup"].tolist(), each["wave"], each["lane"]), each["details"].tolist())
            for row, each in sorted(first.items())
        ]
