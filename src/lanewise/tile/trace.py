"""The kernel being traced: its target, its LDS, its run-time checks, and where each instruction came from."""

import contextlib
import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType, FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.ir import text
from lanewise.targets import Target
from lanewise.tile.divergence import lanes_may_part

if TYPE_CHECKING:
    from lanewise.tile.frontend.watch import Watch

V = TypeVar("V", bound=ir.Value)

TRIPLE = "amdgcn-amd-amdhsa"
_PACKAGE = Path(__file__).parents[1]
_OWN_FILES = (
    *(f"{_PACKAGE / layer}/" for layer in ("tile", "ir", "formats", "matrix")),
    *(str(_PACKAGE / name) for name in ("targets.py", "errors.py")),
    contextlib.__file__,
    functools.__file__,
)
# Assembly, since llvm.trap gives the kernel more exits, which LLVM 22 tangles, or on gfx11 fails to compile.
# gfx11 may ignore s_trap, so there the wave also interrupts its queue with the code for an abort.
_TRAP = ("s_trap 2", "s_endpgm")
_GFX11_TRAP = (
    "s_trap 2",
    "s_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_DOORBELL)",
    "s_waitcnt lgkmcnt(0)",
    "s_and_b32 s0, s0, 0x3ff",
    "s_or_b32 m0, s0, 0x400",
    "s_sendmsg sendmsg(MSG_INTERRUPT)",
    "s_endpgm",
)
_FIRST_NODE = 100
"""Metadata below this number is the module's own."""
_HAS_NO_EFFECT = re.compile(r"%v\d+\. = (?!load|atomic|cmpxchg|call .*amdgcn\.(?!work|make\.buffer))")


class Place(NamedTuple):
    file: str
    line: int


def is_users(frame: FrameType) -> bool:
    return _is_users(frame.f_code.co_filename)


@functools.cache
def _is_users(file: str) -> bool:
    return not file.startswith(_OWN_FILES)


class Trace(text.Body):
    def __init__(
        self, target: Target, wave_size: int, threads: int, checked: bool, kernel: FunctionType
    ) -> None:
        super().__init__(ir.Machine(TRIPLE, target.name, "", 4, 256, native_half=True), {})
        self.target, self.wave_size, self.threads, self.checked = target, wave_size, threads, checked
        self.module = kernel.__module__ or ""
        self.start = Place(kernel.__code__.co_filename, kernel.__code__.co_firstlineno)
        self.root: FrameType | None = None
        """The frame that calls the kernel's function."""
        self.wraps = not checked
        self.lds_bytes = 0
        self.instructions = 0
        self.watches: list[Watch] = []
        """One for each reason why the code being traced may not run exactly once."""
        self.chosen: list[tuple[Any, tuple[Any, ...]]] = []
        """Lists and dicts that a merge copied, and their copies, each with what it held."""
        self.abandoned: BaseException | None = None
        """An exception that left such code half traced."""
        self.places: dict[Place, int] = {}
        """The metadata node of each."""
        self.traps: dict[Place, dict[str, None]] = {}
        """Why a line may stop the kernel."""
        self.batch: _Batch | None = None
        self.last_trap: _Trap | None = None
        self.parting_checks: list[ir.Fragment] = []
        """Code that is needed only if the lanes of a wave can take different paths."""

    def users_frames(self) -> Iterator[FrameType]:
        """From the innermost to the kernel's own."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame is not self.root:
            if is_users(frame):
                yield frame
            frame = frame.f_back

    def place(self) -> Place:
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame is not self.root:  # Every instruction comes this way.
            if _is_users(file := frame.f_code.co_filename):
                return Place(file, frame.f_lineno or 0)
            frame = frame.f_back
        return self.start

    def fresh_name(self) -> str:
        return super().fresh_name() + "."  # No parameter has such a name.

    def append(self, line: str) -> None:
        self.instructions += 1
        node = self.places.setdefault(self.place(), _FIRST_NODE + len(self.places))
        instruction, newline, label = line.partition("\n")
        super().append(f"{instruction}, !dbg !{node}{newline}{label}")

    def finished_lines(self) -> list[str]:
        if self.parting_checks and not lanes_may_part(self.code.flatten()):
            for fragment in self.parting_checks:
                fragment.lines.clear()
        return list(self.code.flatten())


def current() -> Trace:
    try:
        body = text.body()
    except RuntimeError:
        body = None
    if not isinstance(body, Trace):
        raise UsageError("This works only inside a function marked with @tile.kernel, as it is compiled.")
    return body


def target() -> Target:
    """The target that the kernel is being compiled for."""
    return current().target


def intrinsic(name: str, returns: type[V], *arguments: ir.Value, width: int = 1) -> V:
    """A call to `llvm.amdgcn.<name>`. LLVM works out an overloaded one's suffix, and declares it."""
    current()
    listed = ", ".join(map(str, arguments))
    return returns.emitted(f"call {returns.type_text(width)} @llvm.amdgcn.{name}({listed})", width)


def effect(name: str, *arguments: ir.Value) -> None:
    current().append(f"call void @llvm.amdgcn.{name}({', '.join(map(str, arguments))})")


def lanes_where(condition: ir.Bool) -> ir.Int:
    return intrinsic("ballot", ir.UNSIGNED[current().wave_size], condition)


def trap_if(condition: ir.Bool, reason: str) -> None:
    """Stop the kernel. The whole wave branches, so that the code which follows stays uniform."""
    trace = current()
    if trace.batch is None:
        trace.traps.setdefault(trace.place(), {})[reason] = None
        _trap_if(condition.any())
    else:
        trace.batch.add(condition.any(), reason)


def _either(earlier: ir.Bool, later: ir.Bool) -> ir.Bool:
    """Once the earlier check has failed, the later one may be poison, which `|` would pass on."""
    return ir.select(earlier, ir.Bool(True), later)


class _Batch:
    def __init__(self) -> None:
        self._start = ir.Fragment().place()
        self.reasons: dict[str, None] = {}

    def add(self, condition: ir.Bool, reason: str) -> None:
        if not self.reasons:
            with self._start.extend():
                self.failed = ir.Variable(ir.Bool(False))
        self.reasons[reason] = None
        self.failed.value = _either(self.failed.value, condition)


class _Trap(NamedTuple):
    code: ir.Fragment
    condition: ir.Bool
    place: Place


def _can_wait(trap: _Trap) -> bool:
    """Whether nothing that shows has happened since."""
    for line in reversed(current().cursor.lines):
        if not isinstance(line, str) or not _HAS_NO_EFFECT.match(line):
            return line is trap.code
    return False


def _trap_if(condition: ir.Bool) -> None:
    """The checks of one line share a branch where they can, since branches are slow to compile."""
    trace = current()
    place, last = trace.place(), trace.last_trap
    if last is not None and last.place == place and _can_wait(last):
        last.code.lines.clear()
        condition = _either(last.condition, condition)
    trace.last_trap = _Trap(ir.Fragment().place(), condition, place)
    code = r"\0A".join(_GFX11_TRAP if trace.target.generation == 11 else _TRAP)
    with trace.last_trap.code.extend(), ir.when(lanes_where(condition) != 0, likely=False):
        text.emit(f'call void asm sideeffect "{code}", ""() nomerge')  # Merged traps would lose their lines.


def only_if_lanes_part() -> contextlib.AbstractContextManager[None]:
    """The code inside is dropped from a kernel in which no branch depends on the lane."""
    current().parting_checks.append(fragment := ir.Fragment().place())
    return fragment.extend()


@contextlib.contextmanager
def one_trap() -> Iterator[None]:
    """The checks inside share one branch, which comes after them all."""
    trace = current()
    if trace.batch is not None or not trace.checked:
        yield
        return
    trace.batch = batch = _Batch()
    try:
        yield
    finally:
        trace.batch = None
    if batch.reasons:
        trace.traps.setdefault(trace.place(), {}).update(batch.reasons)
        _trap_if(batch.failed.value)


@contextlib.contextmanager
def wrapping() -> Iterator[None]:
    """Inside `with wrapping():`, integer arithmetic and casts keep the low bits, and do not trap."""
    trace = current()
    outer, trace.wraps = trace.wraps, True
    try:
        yield
    finally:
        trace.wraps = outer
