"""The kernel being traced: its target, its LDS, its run-time checks, and where each instruction came from."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.ir import text
from lanewise.targets import Target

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
_FIRST_NODE = 100
"""Metadata below this number is the module's own."""


class Place(NamedTuple):
    file: str
    line: int


def is_users(frame: FrameType) -> bool:
    return not frame.f_code.co_filename.startswith(_OWN_FILES)


def users_place() -> Place:
    frame = sys._getframe(1)
    while frame.f_back and not is_users(frame):
        frame = frame.f_back
    return Place(frame.f_code.co_filename, frame.f_lineno or 0)


class Trace(text.Body):
    def __init__(self, target: Target, wave_size: int, threads: int, checked: bool, module: str) -> None:
        super().__init__(ir.Machine(TRIPLE, target.name, "", 4, 256, native_half=True), {})
        self.target, self.wave_size, self.threads, self.checked = target, wave_size, threads, checked
        self.module = module
        """The name of the kernel's Python module."""
        self.wraps = not checked
        self.lds_bytes = 0
        self.instructions = 0
        self.watches: list[Watch] = []
        """One for each run-time branch or loop that is open."""
        self.abandoned: BaseException | None = None
        """An exception that left one of those half traced."""
        self.places: dict[Place, int] = {}
        """The metadata node of each."""
        self.traps: dict[Place, dict[str, None]] = {}
        """Why a line may stop the kernel."""
        self.batch: ir.Variable[ir.Bool] | None = None

    def fresh_name(self) -> str:
        return super().fresh_name() + "."  # No parameter has such a name.

    def append(self, line: str) -> None:
        self.instructions += 1
        node = self.places.setdefault(users_place(), _FIRST_NODE + len(self.places))
        instruction, newline, label = line.partition("\n")
        super().append(f"{instruction}, !dbg !{node}{newline}{label}")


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
    listed = ", ".join(map(str, arguments))
    return returns.emitted(f"call {returns.type_text(width)} @llvm.amdgcn.{name}({listed})", width)


def effect(name: str, *arguments: ir.Value) -> None:
    text.emit(f"call void @llvm.amdgcn.{name}({', '.join(map(str, arguments))})")


def lanes_where(condition: ir.Bool) -> ir.Int:
    return intrinsic("ballot", ir.UNSIGNED[current().wave_size], condition)


def trap_if(condition: ir.Bool, reason: str) -> None:
    """Stop the kernel. The whole wave branches, so that the code which follows stays uniform."""
    trace = current()
    trace.traps.setdefault(users_place(), {})[reason] = None
    if trace.batch is not None:
        trace.batch.value |= condition.any()
    else:
        _trap_if(condition.any())


def _trap_if(condition: ir.Bool) -> None:
    with ir.when(lanes_where(condition) != 0):
        text.emit("call void @llvm.trap() nomerge")  # Merged traps would lose their lines.


@contextlib.contextmanager
def one_trap() -> Iterator[None]:
    """The checks inside share one branch, which comes after them all."""
    trace = current()
    if trace.batch is not None or not trace.checked:
        yield
        return
    trace.batch = failed = ir.Variable(ir.Bool(False))
    known = {place: len(reasons) for place, reasons in trace.traps.items()}
    try:
        yield
    finally:
        trace.batch = None
    for place, reasons in list(trace.traps.items()):
        if len(reasons) != known.get(place):
            trace.traps.setdefault(users_place(), {}).update(dict(reasons))
    _trap_if(failed.value)


@contextlib.contextmanager
def wrapping() -> Iterator[None]:
    """Inside `with wrapping():`, integer arithmetic and casts keep the low bits, and do not trap."""
    trace = current()
    outer, trace.wraps = trace.wraps, True
    try:
        yield
    finally:
        trace.wraps = outer
